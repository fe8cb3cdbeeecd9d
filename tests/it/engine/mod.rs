//! Turns, steering, questions, tasks and compaction.

mod approvals;
mod attachments;
mod batch;
mod cancelling;
mod compaction;
mod endings;
mod environment;
mod images;
#[cfg(target_os = "linux")]
mod isolated;
mod loops;
mod moving;
mod new;
mod planning;
mod prompt;
mod steering;
mod surveys;
mod tasks;
mod telling;
mod turns;
mod until;
mod usage;
mod waking;
mod window;

use crate::support::model::{Step, runs};
use crate::support::scratch::eventually;
use crate::support::terminal::Terminal;

/// A command that makes `started`, and then runs until the test makes `release`.
const HELD: &str = "touch started; until [ -e release ]; do sleep 0.02; done; echo released";

fn runs_held() -> Step {
    runs(HELD)
}

impl Terminal {
    #[track_caller]
    fn wait_until_held(&mut self) -> &mut Self {
        assert!(eventually(|| self.scratch.exists("started")), "the command never ran:\n{}", self.screen());
        self
    }

    fn release(&mut self) -> &mut Self {
        self.scratch.write("release", "");
        self
    }
}
