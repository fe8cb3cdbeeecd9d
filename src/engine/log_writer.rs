//! Writes the session's log off the actor. Records gather during a step, and the write starts at its end.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::protocol::{Event, SessionId};
use crate::session::log::{LogEvent, Record, SessionLog};
use crate::util::disk::blocking;

/// How long a slow disk may hold up the end of cancelled work.
const WAIT_AFTER_CANCEL: Duration = Duration::from_millis(250);

/// The actor's handle on the session's log.
pub struct LogWriter {
    pub id: SessionId,
    pub path: PathBuf,
    /// `None` while `write` has it.
    log: Option<SessionLog>,
    write: Option<BoxFuture<'static, (io::Result<()>, SessionLog)>>,
    unwritten: Vec<Record>,
    wait: WriteWait,
    is_failing: bool,
    /// The latest sync to the disk, which nothing but closing waits for.
    sync: Option<JoinHandle<()>>,
    /// Whether the write under way ends a turn or a task, and so is to be synced.
    needs_sync: bool,
}

/// Whether the actor still waits for the records that are not yet on disk.
#[derive(Clone, Copy, PartialEq)]
enum WriteWait {
    UntilWritten,
    Until(Instant),
    GivenUp,
}

impl LogWriter {
    pub fn new(log: SessionLog) -> Self {
        Self {
            id: log.id().clone(),
            path: log.path().into(),
            log: Some(log),
            write: None,
            unwritten: Vec::new(),
            wait: WriteWait::UntilWritten,
            is_failing: false,
            sync: None,
            needs_sync: false,
        }
    }

    pub fn push(&mut self, record: Record) {
        self.unwritten.push(record);
    }

    /// Starts writing what has gathered, unless a write is under way.
    pub fn start_write(&mut self) {
        if let Some(mut log) = self.log.take_if(|_| !self.unwritten.is_empty()) {
            let records = std::mem::take(&mut self.unwritten);
            self.needs_sync = records
                .iter()
                .any(|record| matches!(record.event, LogEvent::TurnEnded(_) | LogEvent::TaskEnded { .. }));
            self.write = Some(Box::pin(blocking(move || (log.append(&records), log))));
        } else if self.write.is_none() {
            self.wait = WriteWait::UntilWritten;
        }
    }

    pub fn is_written(&self) -> bool {
        self.write.is_none() && self.unwritten.is_empty()
    }

    /// Whether events and runs should wait. That way, whatever the user has seen, and every call that has begun,
    /// is in the log if steerline is killed.
    pub fn holds_back(&self) -> bool {
        !self.is_written() && self.wait != WriteWait::GivenUp
    }

    /// Limits how much longer the log holds things back, so that a stalled disk can't hide the end of a cancel.
    pub fn hurry(&mut self) {
        if self.wait == WriteWait::UntilWritten {
            self.wait = WriteWait::Until(Instant::now() + WAIT_AFTER_CANCEL);
        }
    }

    /// Waits until the write ends or is given up on. Returns a notice if saving has begun to fail, or works again.
    /// Safe to drop.
    pub async fn progress(&mut self) -> Option<Event> {
        let Some(write) = &mut self.write else { return std::future::pending().await };
        let finished = match self.wait {
            WriteWait::Until(deadline) => tokio::time::timeout_at(deadline, write).await.ok(),
            WriteWait::UntilWritten | WriteWait::GivenUp => Some(write.await),
        };
        let Some((written, log)) = finished else {
            self.wait = WriteWait::GivenUp;
            return None;
        };
        (self.log, self.write) = (Some(log), None);
        if self.needs_sync && written.is_ok() {
            let path = self.path.clone();
            self.sync = Some(tokio::task::spawn_blocking(move || {
                if let Err(error) = std::fs::File::open(&path).and_then(|file| file.sync_data()) {
                    tracing::warn!(?path, %error, "can't sync the session's log");
                }
            }));
        }
        match (std::mem::replace(&mut self.is_failing, written.is_err()), written) {
            (false, Err(error)) => Some(Event::warning(format!(
                "The session can't be saved to {}: {error}. The conversation goes on, and is saved once that is fixed.",
                self.path.display()
            ))),
            (true, Ok(())) => Some(Event::info("The session is saved again, with nothing missing.")),
            _ => None,
        }
    }

    /// Closes the file off the actor, since closing retries a write that has failed.
    pub fn close(&mut self) -> JoinHandle<()> {
        let (log, sync) = (self.log.take(), self.sync.take());
        tokio::spawn(async move {
            blocking(move || drop(log)).await;
            if let Some(sync) = sync {
                sync.await.ok();
            }
        })
    }
}
