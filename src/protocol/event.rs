//! What the engine tells a front end. Text in an event is raw: whoever prints it makes it safe.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    ApprovalSubject, Call, CallNumber, Delivery, EditMode, MarkdownMode, Mode, OnHangup, Origin, Question, QuestionId,
    SessionId, StopKey, TaskId, TaskStatus, ToolStatus, ToolView, Usage,
};

use crate::util::text::{count, one_line, some_of};

/// One piece of news from the engine to a front end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// A conversation begins: at start-up, and after `/new` or `/resume`.
    /// Set-up may send notices, questions, progress, status and `Exit` before the first one.
    Started(Box<SessionInfo>),
    /// Past exchanges of a resumed session, to be shown and not acted on.
    History(Vec<Event>),
    /// Sent whenever it changes, after the events that changed it.
    Status(Status),

    /// `waits` is `None` when the message starts a turn at once.
    Accepted {
        text: String,
        origin: Origin,
        waits: Option<Delivery>,
        waiting: Waiting,
    },
    /// Not sent: the text goes back to its sender.
    Refused {
        text: String,
        origin: Origin,
        reason: String,
    },
    /// A message that waited is now with the model.
    Delivered {
        text: String,
        delivery: Delivery,
    },
    /// Messages that will never be sent, oldest first.
    Dropped(Vec<String>),

    TurnStarted,
    Text(String),
    Reasoning(String),
    /// The model is writing a call, whose arguments have this size so far. `path` is empty until they name a file.
    CallStreaming {
        tool: String,
        path: String,
        bytes: usize,
    },
    /// The reply that was streaming is whole.
    ReplyEnded,
    /// The reply so far is void, and the request goes out again after the wait.
    Retrying {
        reason: String,
        wait: Duration,
    },
    ToolStarted(Call),
    /// More output of a running call.
    ToolOutput {
        number: CallNumber,
        text: String,
    },
    ToolEnded {
        call: Call,
        status: ToolStatus,
        view: ToolView,
    },
    /// Also ends other foreground work, such as `!COMMAND` or `/compact`.
    TurnEnded(TurnReport),

    /// Takes the place of any question that is open.
    Asked(Question),
    /// The question is no longer open. A half-typed answer is not a message.
    Settled(QuestionId),

    TaskStarted {
        id: TaskId,
        description: String,
    },
    /// A message waits for a task. `is_resumed` is set if the task had ended, and now runs again.
    TaskTold {
        id: TaskId,
        text: String,
        origin: Origin,
        is_resumed: bool,
    },
    /// A call of a task needs approval, so it was refused. `/allow` can still grant it.
    TaskBlocked {
        id: TaskId,
        subject: ApprovalSubject,
    },
    /// The model goes on by itself, because these tasks of its own have ended.
    Woken {
        by: Vec<TaskId>,
    },
    TaskEnded {
        id: TaskId,
        status: TaskStatus,
        summary: String,
    },

    Notice {
        level: Level,
        text: String,
    },
    ModeChanged(Mode),
    /// The whole list of custom commands, sent when the prompts of an MCP server may have changed.
    CommandsChanged(Vec<CustomCommand>),
    /// `is_delayed` is set while a turn runs, since that turn keeps its model.
    ModelChanged {
        model: String,
        is_delayed: bool,
    },
    /// `None` leaves the effort to the server. `is_delayed` is as for a model.
    EffortChanged {
        effort: Option<String>,
        is_delayed: bool,
    },
    /// Lines that the user asked for, such as `/tasks`.
    Listing(String),
    /// What a call printed, for `/output`. The call is given where its own line may not have shown all of it.
    Output {
        call: Option<Call>,
        text: String,
    },
    /// A unified diff that the user asked for.
    Diff(String),
    /// A diff to open in the user's editor. The front end answers with `Command::EditedDiff`.
    EditDiff(String),
    /// Text for the user's draft, which is not sent.
    Draft(String),
    /// A download, in bytes. Shown on the live row until the next `Status`.
    Progress {
        label: String,
        done: u64,
        total: u64,
    },

    Synced,
    /// The last event: all work has ended, and the process exits with this code.
    Exit(u8),
}

impl Event {
    pub fn info(text: impl Into<String>) -> Self {
        Self::Notice { level: Level::Info, text: text.into() }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self::Notice { level: Level::Warning, text: text.into() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self::Notice { level: Level::Error, text: text.into() }
    }
}

/// How serious a notice is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// What a front end needs to know about a conversation when it begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: SessionId,
    pub model: String,
    pub effort: Option<String>,
    pub mode: Mode,
    pub folder: PathBuf,
    /// Instruction files and the like, named at start-up.
    pub loaded: Vec<String>,
    pub commands: Vec<CustomCommand>,
    pub preferences: Preferences,
}

impl SessionInfo {
    /// Keeps this up to date with a change of mode, model or effort.
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::ModeChanged(mode) => self.mode = *mode,
            Event::CommandsChanged(commands) => self.commands.clone_from(commands),
            Event::ModelChanged { model, .. } => self.model.clone_from(model),
            Event::EffortChanged { effort, .. } => self.effort.clone_from(effort),
            _ => {}
        }
    }
}

/// The name of a command that is an MCP server's prompt starts with this.
pub const MCP_PREFIX: &str = "mcp__";

/// A slash command or skill from the user's files, or the prompt of an MCP server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CustomCommand {
    /// Without the slash.
    pub name: String,
    pub argument_hint: String,
    pub description: String,
}

/// The settings that front ends act on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    pub markdown: MarkdownMode,
    /// `None` leaves it to the user's `.inputrc`.
    pub edit_mode: Option<EditMode>,
    pub bell: bool,
    pub timestamps: bool,
    /// `None` leaves it to the terminal, which knows whether it is reached over ssh.
    pub esc_timeout_ms: Option<u64>,
    pub on_hangup: OnHangup,
}

/// What the foreground is doing, and how many messages wait for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub activity: Activity,
    pub waiting: Waiting,
    pub wake: WakeState,
}

/// Whether the model will go on by itself when a task of its own ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WakeState {
    #[default]
    None,
    /// Such a task is running. A cancel ends the waiting.
    Waiting,
    /// Such a task has ended. The front end sends `Command::Wake` once the user is not typing.
    Due,
}

/// What the foreground is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    #[default]
    Idle,
    Working,
    Paused,
    /// Cancelled, and not yet ended.
    Stopping,
}

/// How many messages wait in each of the two queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiting {
    pub steered: usize,
    pub queued: usize,
}

/// The summary of a turn that has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnReport {
    pub outcome: Outcome,
    /// The text of the last reply.
    pub answer: String,
    /// Zero where no model was asked, and then not worth a line.
    pub usage: Usage,
    pub elapsed: Duration,
    #[serde(default)]
    pub spending: Spending,
    #[serde(default)]
    pub changes: super::TurnChanges,
    /// Set if the turn had a finish line.
    pub check: Option<CheckReport>,
}

/// How the command of a finish line ended. It displays as one line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckReport {
    pub command: String,
    pub passed: bool,
    /// How often the model stopped and was checked.
    pub attempts: u32,
    /// Changed files that look like tests. Changing those is how a model can pass without doing the work.
    pub changed_tests: Vec<String>,
}

impl std::fmt::Display for CheckReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` {}", one_line(&self.command, 60), if self.passed { "passed" } else { "did not pass" })?;
        match self.attempts {
            0 => f.write_str(".")?,
            attempts => write!(f, " after {}.", count(attempts as usize, "attempt"))?,
        }
        some_of(self.changed_tests.clone()).map_or(Ok(()), |names| write!(f, " Tests were changed: {names}"))
    }
}

/// How full the context is after a turn, and what that turn has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub context_tokens: u64,
    /// `None` where nothing has stated the model's context window yet.
    pub window: Option<u64>,
    /// In dollars. `None` where the model has no known price.
    pub cost: Option<f64>,
}

/// How a turn or a task ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    /// `None` when it was not a key but `/new`, `/exit` or a signal.
    Interrupted(Option<StopKey>),
    Failed(String),
    /// Stopped by a limit, or no answer came after a refused tool.
    Limited(String),
    Moved(TaskId),
}
