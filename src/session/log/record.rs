//! What a session log remembers. `format` says how it is written.

use crate::protocol::{Outcome, TaskId, TaskStatus, Usage};
use crate::session::conversation::Change;

/// One line of a session's log.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The task whose run this belongs to; none for the foreground.
    pub task: Option<TaskId>,
    pub event: LogEvent,
}

/// Something that happened in a session, and that its log keeps.
#[derive(Clone, Debug, PartialEq)]
pub enum LogEvent {
    Change(Change),
    /// Of one request. `cost` is in US dollars, where the price was known.
    Usage {
        usage: Usage,
        cost: Option<f64>,
        /// The provider gave no final count.
        is_estimate: bool,
    },
    TurnEnded(Outcome),
    /// Waiting messages that were handed back with nobody there to see it. A resume shows them.
    Dropped(Vec<String>),
    /// `at` is in seconds since 1970.
    TaskStarted {
        description: String,
        at: i64,
    },
    TaskEnded {
        status: TaskStatus,
        output: String,
        at: i64,
    },
    /// The foreground conversation has been given the task's result.
    TaskReported,
}

impl From<Change> for LogEvent {
    fn from(change: Change) -> Self {
        Self::Change(change)
    }
}
