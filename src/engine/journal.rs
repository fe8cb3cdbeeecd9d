//! The session's log, as the actor writes it: records gather during a step, and go to disk at its end.

use std::path::PathBuf;

use super::Engine;
use crate::disk::blocking;
use crate::protocol::{SessionId, TaskId};
use crate::store::sessions::{Fact, Log, Record};

pub struct Journal {
    pub id: SessionId,
    pub path: PathBuf,
    /// Away while a write is under way.
    log: Option<Log>,
    unwritten: Vec<Record>,
    is_failing: bool,
}

impl Journal {
    pub fn new(log: Log) -> Self {
        Self { id: log.id().clone(), path: log.path().into(), log: Some(log), unwritten: Vec::new(), is_failing: false }
    }

    pub fn note(&mut self, task: Option<TaskId>, fact: Fact) {
        self.unwritten.push(Record { task, fact });
    }
}

impl Engine {
    pub(super) async fn write_log(&mut self) {
        let journal = &mut self.session.journal;
        let Some(mut log) = journal.log.take_if(|_| !journal.unwritten.is_empty()) else { return };
        let records = std::mem::take(&mut journal.unwritten);
        let (written, log) = blocking(move || (log.append(&records), log)).await;
        journal.log = Some(log);
        match (std::mem::replace(&mut journal.is_failing, written.is_err()), written) {
            (false, Err(error)) => {
                let path = journal.path.display().to_string();
                self.warn(format!("The session can't be saved to {path}: {error}. The conversation goes on, and is saved once that is mended."));
            }
            (true, Ok(())) => self.tell("The session is saved again, with nothing missing."),
            _ => {}
        }
    }
}
