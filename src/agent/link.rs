//! The channel from a run to the engine, which owns the conversation and decides where each report goes.

use tokio::sync::{mpsc, oneshot, watch};

use crate::model::Charge;
use crate::protocol::{ApprovalRequest, Decision, Event, Outcome, TaskId};
use crate::session::conversation::{Change, Conversation, ToolResult, UserMessage};
use crate::tools::ask_user::Survey;
use crate::tools::task::TaskRequest;
use crate::tools::{BackgroundJob, ToolError, Unanswered};

/// Identifies a run within this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunId(pub u64);

/// Identifies a waiting message. The message stays in the engine's queue until the run has accepted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageId(pub u64);

/// What a run tells or asks the engine. If the engine drops the sender in a report, the run takes that as a cancel.
pub enum RunReport {
    /// Asks what to do next. It is sent before each request.
    Next(oneshot::Sender<NextStep>),
    /// Asks to go on with a tool call. A pause holds the run here.
    BeforeTool(oneshot::Sender<()>),
    /// The message may join the conversation, followed by what hooks added.
    MessageAccepted {
        message_id: MessageId,
        context: Vec<String>,
    },
    /// A hook keeps this steer out, and the run goes on without it.
    MessageBlocked {
        message_id: MessageId,
        reason: String,
    },
    Record(Change),
    /// What one request used. For a reply, this follows the reply's own record.
    Used(Charge),
    Event(Event),
    /// Here and below, a call is named by its index in the last reply.
    CallStarted(usize),
    CallOutput(usize, String),
    UserCommandEnded(ToolResult),
    Approve(usize, ApprovalRequest, oneshot::Sender<Result<Decision, Unanswered>>),
    Survey(usize, Survey, oneshot::Sender<Result<ToolResult, ToolError>>),
    Tasks(TaskRequest, oneshot::Sender<Result<String, ToolError>>),
    /// Asks for the id and description of each running task that this run may follow.
    RunningTasks(oneshot::Sender<Vec<(TaskId, String)>>),
    /// Asks to keep a job as a task. A cancelled run gets the job back, and has to stop it.
    Adopt(BackgroundJob, oneshot::Sender<Result<TaskId, BackgroundJob>>),
    /// What a job has to tell the user, such as where its server is.
    TaskNotice(String),
    /// The run works in this copy of the workspace from now on.
    Relocated(Box<crate::workspace::Workspace>),
    /// The run has left its copy. The folder is gone if it held no change.
    CopySettled {
        folder: Option<std::path::PathBuf>,
        files: Vec<String>,
    },
    /// Sent before Stop hooks run. The reply is the run's task id, or `None` in the foreground.
    /// If a steer is queued, the sender is dropped and the hooks are skipped.
    Stopping(oneshot::Sender<Option<TaskId>>),
    Checked(Box<super::CheckResult>),
    Ended(Outcome),
}

/// The engine's answer to a run that asks what to do next.
pub enum NextStep {
    /// A waiting message. The run accepts or blocks it, and then asks again.
    Message {
        message_id: MessageId,
        text: Option<String>,
        is_steer: bool,
    },
    /// The run has a finish line. It runs this command, reports the result, and then asks again.
    Check {
        shell: std::sync::Arc<crate::tools::shell::Shell>,
        command: String,
    },
    Round(Round),
    Done,
    Limited(String),
}

/// What a run needs for one request to the model.
pub struct Round {
    pub conversation: Conversation,
    /// How much of the context window it takes.
    pub tokens: u64,
    /// Set by `/compact`, to what the summary should keep.
    pub compact: Option<String>,
}

/// A run's end of the channel to the engine.
#[derive(Clone)]
pub struct EngineLink {
    pub run: RunId,
    pub reports: mpsc::UnboundedSender<(RunId, RunReport)>,
    /// False while the front end is behind.
    pub room: watch::Receiver<bool>,
}

impl EngineLink {
    pub fn report(&self, report: RunReport) {
        // This fails only during a shutdown, when the report no longer matters.
        let _ = self.reports.send((self.run, report));
    }

    pub async fn request<T>(&self, report: impl FnOnce(oneshot::Sender<T>) -> RunReport) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        self.report(report(sender));
        answer.await.ok()
    }

    pub fn emit(&self, event: Event) {
        self.report(RunReport::Event(event));
    }

    pub fn record(&self, change: Change) {
        self.report(RunReport::Record(change));
    }

    pub fn note(&self, text: impl Into<String>) {
        self.record(Change::User(UserMessage::note(text)));
    }

    pub async fn wait_for_room(&self) {
        let _ = self.room.clone().wait_for(|room| *room).await;
    }
}
