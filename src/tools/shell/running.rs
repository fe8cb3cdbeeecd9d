//! A command while it runs: its output is read, shown and kept, in the foreground or as a task.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::capture::{OutputCapture, printable, starting_cleanly, whole_characters};
use super::spill::SpillFile;
use crate::tools::{BackgroundJob, ToolContext, ToolHost};
use crate::workspace::process::{Child, ProcessExit, Survivors, widen_pipe};

/// Live output is shown this often at most, and only its latest part. A quick command shows none.
const SHOW_EVERY: Duration = Duration::from_millis(100);
const SHOW_BYTES: usize = 2_000;
/// Time for the likes of `> >(tee log)` to finish after the shell, before they count as left behind.
const STRAGGLER_WAIT: Duration = Duration::from_millis(150);
/// What a pipe holds.
const READ_BYTES: usize = 64 * 1024;
/// What a pipe can be made to hold. Anything beyond it is from a process that is still writing.
const DRAIN_BYTES: usize = 1024 * 1024;
/// A wide pipe lets a command write on between our reads. A user has a quota of them, so only this much output gets one.
const WIDE_PIPE_BYTES: usize = 256 * 1024;

/// How the wait for a command in the foreground ended.
#[derive(Clone, Copy)]
pub enum CommandOutcome {
    Exited(ProcessExit),
    /// The shell has exited, and processes that it started run on.
    LeftBehind(ProcessExit),
    TimedOut(Duration),
    Cancelled,
}

/// A command that has been started, with the output that it has written so far.
pub struct RunningCommand {
    child: Child,
    output: OutputReader,
}

impl RunningCommand {
    pub fn new(mut child: Child) -> Self {
        let output =
            OutputReader { pipe: child.stdout.take(), buffer: Vec::with_capacity(READ_BYTES), capture: Arc::default() };
        Self { child, output }
    }

    /// Follows the command in the foreground. It is the caller's to stop or adopt whatever still runs.
    pub async fn follow(&mut self, timeout: Duration, spill: &mut SpillFile, context: &ToolContext) -> CommandOutcome {
        let deadline = sleep(timeout);
        tokio::pin!(deadline);
        let (mut shown, mut show_at) = (0, None);
        let mut exit = None;
        let outcome = loop {
            let next_end =
                async { if exit.is_none() { self.child.wait().await } else { self.child.wait_for_all().await } };
            tokio::select! {
                biased;
                () = context.cancel.cancelled() => break CommandOutcome::Cancelled,
                ended = next_end => match exit.replace(ended) {
                    Some(_) => break CommandOutcome::Exited(ended),
                    None => deadline.as_mut().reset(Instant::now() + STRAGGLER_WAIT),
                },
                () = &mut deadline => break exit.map_or(CommandOutcome::TimedOut(timeout), CommandOutcome::LeftBehind),
                () = at(show_at) => (shown, show_at) = (self.output.show_since(shown, &*context.host), None),
                () = self.output.read() => show_at = show_at.or_else(|| Some(Instant::now() + SHOW_EVERY)),
            }
            let piece = lock(&self.output.capture).take_piece();
            if let Some(piece) = piece {
                spill.append(piece).await;
            }
        };
        self.output.drain();
        outcome
    }

    pub async fn stop(&mut self) -> Result<(), Survivors> {
        let stopped = self.output.read_during(self.child.stop()).await;
        self.output.drain();
        stopped
    }

    /// The output so far. From here on only an excerpt's worth is kept.
    pub fn take_output(&mut self) -> OutputCapture {
        let mut capture = lock(&self.output.capture);
        let small = capture.shrunk();
        std::mem::replace(&mut capture, small)
    }

    /// With `judge_exit`, the task fails if the command does.
    pub fn into_job(mut self, description: String, judge_exit: bool) -> BackgroundJob {
        let (capture, stop) = (self.output.capture.clone(), CancellationToken::new());
        let stopped = stop.clone();
        let ended = async move {
            let exit = stopped.run_until_cancelled(self.output.read_during(self.child.wait_for_all())).await;
            self.stop().await.map_err(|survivors| survivors.to_string())?;
            match exit {
                Some(exit) if judge_exit && !exit.success() => Err(exit.to_string()),
                _ => Ok(()),
            }
        };
        BackgroundJob {
            description,
            output: Arc::new(move || lock(&capture).excerpt("")),
            stop,
            ended: Box::pin(ended),
        }
    }
}

struct OutputReader {
    /// `None` after its end.
    pipe: Option<pipe::Receiver>,
    buffer: Vec<u8>,
    capture: Arc<Mutex<OutputCapture>>,
}

impl OutputReader {
    /// Reads once. After the pipe's end it never returns. Safe to drop.
    async fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else { return std::future::pending().await };
        match pipe.read_buf(&mut self.buffer).await {
            Ok(0) | Err(_) => self.pipe = None,
            Ok(_) => self.keep(),
        }
    }

    /// A process with a full pipe can't even finish dying, so reading goes on through every wait.
    async fn read_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::pin!(work);
        loop {
            tokio::select! {
                biased;
                value = &mut work => return value,
                () = self.read() => {}
            }
        }
    }

    /// Takes what is in the pipe now, which the runtime may not have noticed yet.
    fn drain(&mut self) {
        let mut taken = 0;
        while taken < DRAIN_BYTES
            && let Some(pipe) = &self.pipe
            && let Ok(count @ 1..) = rustix::io::read(pipe, rustix::buffer::spare_capacity(&mut self.buffer))
        {
            taken += count;
            self.keep();
        }
    }

    fn keep(&mut self) {
        let mut capture = lock(&self.capture);
        let is_flood = |capture: &OutputCapture| capture.total() > WIDE_PIPE_BYTES as u64;
        let was_flood = is_flood(&capture);
        capture.push(&self.buffer);
        self.buffer.clear();
        if let Some(pipe) = self.pipe.as_ref().filter(|_| !was_flood && is_flood(&capture)) {
            widen_pipe(pipe, WIDE_PIPE_BYTES);
        }
    }

    /// Shows what came after the first `shown` bytes, and returns the new count.
    fn show_since(&self, shown: u64, host: &dyn ToolHost) -> u64 {
        let capture = lock(&self.capture);
        let fresh = capture.total() - shown;
        let latest = capture.last(fresh.min(SHOW_BYTES as u64) as usize);
        let whole = whole_characters(&latest);
        if fresh > latest.len() as u64 {
            host.show(&format!("\n{}", printable(starting_cleanly(whole))));
        } else if !whole.is_empty() {
            host.show(&printable(whole));
        }
        capture.total() - (latest.len() - whole.len()) as u64
    }
}

async fn at(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}

fn lock(capture: &Mutex<OutputCapture>) -> MutexGuard<'_, OutputCapture> {
    capture.lock().unwrap_or_else(PoisonError::into_inner)
}
