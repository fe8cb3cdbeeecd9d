//! This module lets a call follow a command that runs as a task, until its output pauses.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::capture::OutputCapture;
use super::report;
use super::running::CommandOutcome;
use crate::session::conversation::ToolResult;
use crate::util::sync::lock;
use crate::util::text::safe::safe;
use crate::workspace::process::ProcessExit;

/// Output that stops in the middle of a line for this long is taken for a prompt.
const PROMPT_PAUSE: Duration = Duration::from_millis(200);
const LINE_PAUSE: Duration = Duration::from_millis(700);

/// This is the output of a task's command, with how much of it the model has been given.
pub struct TaskOutput {
    capture: Arc<Mutex<OutputCapture>>,
    /// It signals each new piece of output, and holds the exit once the command has ended.
    progress: watch::Receiver<Option<ProcessExit>>,
    seen: AtomicU64,
    is_terminal: bool,
}

/// This says how long to wait for a command's answer.
#[derive(Clone, Copy)]
pub struct OutputWait {
    longest: Duration,
    /// The wait ends when whole lines are followed by this much silence.
    line_pause: Duration,
}

impl OutputWait {
    pub fn brief(longest: Duration) -> Self {
        Self { longest, line_pause: LINE_PAUSE }
    }

    pub fn until_prompt(longest: Duration) -> Self {
        Self { longest, line_pause: longest }
    }
}

impl TaskOutput {
    pub fn new(
        capture: Arc<Mutex<OutputCapture>>,
        progress: watch::Receiver<Option<ProcessExit>>,
        is_terminal: bool,
    ) -> Self {
        Self { capture, progress, seen: AtomicU64::new(0), is_terminal }
    }

    /// A program on a terminal colours its text and moves the cursor, which is only noise to a model.
    pub fn readable(&self, text: String) -> String {
        if self.is_terminal { safe(&text) } else { text }
    }

    pub fn printed(&self) -> u64 {
        lock(&self.capture).total()
    }

    pub fn seen(&self) -> u64 {
        self.seen.load(Ordering::Relaxed)
    }

    /// Waits until the command ends, or has printed more than `printed_before` bytes and then paused.
    pub async fn settle(&self, printed_before: u64, wait: OutputWait, cancel: &CancellationToken) {
        let mut progress = self.progress.clone();
        let until_pause = async {
            while progress.borrow_and_update().is_none() {
                let pause = match lock(&self.capture) {
                    capture if capture.total() == printed_before => wait.longest,
                    capture if capture.last(1) == b"\n" => wait.line_pause,
                    _ => PROMPT_PAUSE,
                };
                if !matches!(timeout(pause, progress.changed()).await, Ok(Ok(()))) {
                    break;
                }
            }
        };
        cancel.run_until_cancelled(timeout(wait.longest, until_pause)).await;
    }

    /// Returns the output that the model has not had from here yet.
    pub fn take_unseen_text(&self) -> String {
        let capture = lock(&self.capture);
        self.readable(capture.since(self.seen.swap(capture.total(), Ordering::Relaxed)))
    }

    /// Returns that output, and how the command ended if it has.
    pub fn take_unseen(&self) -> ToolResult {
        // The exit is read first, so that a command which has ended is never reported without its last output.
        let (exit, text) = (*self.progress.borrow(), self.take_unseen_text());
        let Some(exit) = exit else { return ToolResult::done(text) };
        let mut result = report::of(CommandOutcome::Exited(exit), text);
        report::note(&mut result, "the task has ended");
        result
    }
}
