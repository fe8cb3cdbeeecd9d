//! A command while it runs: its output is read, shown and kept, in the foreground or as a task.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::capture::{OutputCapture, printable, starting_cleanly, whole_characters};
use super::confined::ConfinedCommand;
use super::spill::SpillFile;
use super::stages::PipelineStages;
use super::task_output::TaskOutput;
use crate::tools::{BackgroundJob, ToolContext, ToolHost};
use crate::util::sync::{lock, until};
use crate::workspace::process::{Child, ProcessExit, Survivors, widen_pipe};
use crate::workspace::sandbox::ProtectedPathWatch;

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
    /// Keeps the protected paths watched for as long as the command runs.
    pub watch: Option<ProtectedPathWatch>,
    confined: Option<ConfinedCommand>,
}

impl RunningCommand {
    pub fn new(mut child: Child, stages: Option<PipelineStages>, confined: Option<ConfinedCommand>) -> Self {
        let output = OutputReader {
            pipe: child.stdout.take(),
            buffer: Vec::with_capacity(READ_BYTES),
            capture: Arc::default(),
            progress: watch::Sender::default(),
            report_pipe: child.stderr.take(),
            stages,
        };
        Self { child, watch: None, output, confined }
    }

    /// This is `None` unless the command runs on a terminal.
    pub fn take_keyboard(&mut self) -> Option<pipe::Sender> {
        self.child.stdin.take()
    }

    pub fn task_output(&self) -> TaskOutput {
        TaskOutput::new(self.output.capture.clone(), self.output.progress.subscribe(), self.child.stdin.is_some())
    }

    /// Returns a note on each earlier stage of a pipeline that has failed.
    pub fn failed_stages(&self, output: &str) -> Vec<String> {
        self.output.stages.as_ref().map(|stages| stages.notes(output)).unwrap_or_default()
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
                () = &mut deadline => match (exit, self.confined.as_ref().and_then(ConfinedCommand::take_time_asking)) {
                    (Some(exit), _) => break CommandOutcome::LeftBehind(exit),
                    (None, Some(asking)) => deadline.as_mut().reset(Instant::now() + asking),
                    (None, None) => break CommandOutcome::TimedOut(timeout),
                },
                () = until(show_at) => (shown, show_at) = (self.output.show_since(shown, &*context.host), None),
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
        let (stopped, confined) = (stop.clone(), self.confined.take());
        let taken_back = self.watch.as_ref().map(ProtectedPathWatch::subscribe);
        let ended = async move {
            let exit = stopped.run_until_cancelled(self.output.read_during(self.child.wait_for_all())).await;
            self.stop().await.map_err(|survivors| survivors.to_string())?;
            if judge_exit {
                let mut capture = lock(&self.output.capture);
                for note in self.failed_stages(&capture.excerpt("")) {
                    let line_break = if capture.last(1).iter().all(|byte| *byte == b'\n') { "" } else { "\n" };
                    capture.push(format!("{line_break}[{note}]\n").as_bytes());
                }
            }
            self.output.progress.send_replace(exit);
            match exit {
                Some(exit) if judge_exit && !exit.success() => Err(exit.to_string()),
                _ => Ok(()),
            }
        };
        let job = BackgroundJob {
            description,
            notices: None,
            output: Arc::new(move || lock(&capture).excerpt("")),
            stop,
            ended: Box::pin(ended),
            is_intended: judge_exit,
        };
        match confined {
            Some(confined) => confined.follow(job, taken_back),
            None => job,
        }
    }
}

struct OutputReader {
    /// `None` after its end.
    pipe: Option<pipe::Receiver>,
    buffer: Vec<u8>,
    capture: Arc<Mutex<OutputCapture>>,
    progress: watch::Sender<Option<ProcessExit>>,
    /// The stages of pipelines report on this. It is `None` if there are none, and after its end.
    report_pipe: Option<pipe::Receiver>,
    stages: Option<PipelineStages>,
}

impl OutputReader {
    /// Reads once. After the end of both pipes it never returns. Safe to drop.
    async fn read(&mut self) {
        let mut reports = Vec::new();
        tokio::select! {
            biased;
            () = read_from(&mut self.report_pipe, &mut reports) => self.take_reports(&reports),
            () = read_from(&mut self.pipe, &mut self.buffer) => self.keep(),
        }
    }

    fn take_reports(&mut self, bytes: &[u8]) {
        if let Some(stages) = &mut self.stages {
            lock(&self.capture).push(&stages.receive(bytes));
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
        if let Some(pipe) = &self.report_pipe {
            let mut reports = Vec::with_capacity(READ_BYTES);
            rustix::io::read(pipe, rustix::buffer::spare_capacity(&mut reports)).ok();
            self.take_reports(&reports);
        }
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
        self.progress.send_modify(|_| ());
        if let Some(pipe) = self.pipe.as_ref().filter(|_| !was_flood && is_flood(&capture)) {
            widen_pipe(pipe, WIDE_PIPE_BYTES);
            self.buffer.reserve(WIDE_PIPE_BYTES);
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

async fn read_from(slot: &mut Option<pipe::Receiver>, buffer: &mut Vec<u8>) {
    let Some(pipe) = slot else { return std::future::pending().await };
    if !matches!(pipe.read_buf(buffer).await, Ok(1..)) {
        *slot = None;
    }
}
