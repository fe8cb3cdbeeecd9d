//! What a session log remembers. `format` says how it is written.

use crate::protocol::{ApprovalRequest, CheckReport, Mode, Outcome, TaskId, TaskStatus, Usage};
use crate::session::conversation::{Change, UserKind, UserMessage};
use serde::{Deserialize, Serialize};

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
    /// How the finish line stood at the end of the turn whose `TurnEnded` follows.
    Checked(CheckReport),
    TurnEnded(Outcome),
    /// These hold from here until a turn is done, or has moved to the background.
    TurnTerms(TurnTerms),
    /// Waiting messages that were handed back with nobody there to see it. A resume shows them.
    Dropped(Vec<String>),
    Settings(KeptSettings),
    /// A message has been accepted, and waits. It is logged so that a crash can't lose it.
    Queued {
        id: u64,
        text: String,
    },
    /// That message has been delivered or handed back.
    Dequeued {
        id: u64,
    },
    /// `at` is in seconds since 1970. Logs of 0.2.0 have no `origin`.
    TaskStarted {
        description: String,
        at: i64,
        origin: Option<TaskOrigin>,
    },
    /// A task that had ended is running again.
    TaskResumed {
        at: i64,
    },
    /// A call of the task was refused for want of approval.
    TaskBlocked(ApprovalRequest),
    /// The user has decided about the first so many of the task's blocked calls.
    TaskReviewed {
        calls: usize,
    },
    TaskEnded {
        status: TaskStatus,
        /// The line that the user was shown. Logs of 0.2.0 have none.
        summary: Option<String>,
        output: String,
        files: Vec<String>,
        at: i64,
    },
    /// The foreground conversation has been given the task's result.
    TaskReported,
}

/// How a task began, which is all that is needed to restart it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskOrigin {
    pub kind: TaskKind,
    /// The named agent that it plays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// It never runs in a wider mode than this.
    pub mode: Mode,
    /// The command of its finish line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// The name of its own copy of the workspace, if it is isolated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<String>,
}

/// The settings that a session comes back with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptSettings {
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    pub mode: Mode,
}

/// What the user has set for one turn. If the turn is stopped, fails or is killed, `/continue` keeps to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnTerms {
    /// The command of its finish line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
    /// The request, if the turn may only plan it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
}

/// What kind of work a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    Agent,
    /// A turn that Ctrl+B moved. Its conversation begins as a copy of the foreground's.
    Moved,
    Command,
}

impl Record {
    /// The message, if it is one that the user sent to the foreground. `/rewind` counts these.
    pub fn user_message(&self) -> Option<&UserMessage> {
        let LogEvent::Change(Change::User(message)) = &self.event else { return None };
        (self.task.is_none() && matches!(message.kind, UserKind::Prompt | UserKind::Steer)).then_some(message)
    }
}

impl From<Change> for LogEvent {
    fn from(change: Change) -> Self {
        Self::Change(change)
    }
}
