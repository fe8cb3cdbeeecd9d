//! A run's line to the engine, which owns the conversation and decides where reports go.

use tokio::sync::{mpsc, oneshot, watch};

use crate::conversation::{Change, Conversation, ToolResult, UserMessage};
use crate::protocol::{Event, Outcome, TaskId, Usage};
use crate::tools::ask_user::Survey;
use crate::tools::task::TaskRequest;
use crate::tools::{Approval, Approved, Job, ToolError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunId(pub u64);

/// Names a waiting message, which stays in the engine's queue until the run has cleared it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(pub u64);

/// Where a report holds a sender, dropping it tells the run that it is cancelled.
pub enum Report {
    /// A boundary before a request.
    Next(oneshot::Sender<Next>),
    /// A boundary before a tool, where a pause holds the run.
    Gate(oneshot::Sender<()>),
    /// The message may join the conversation, followed by what hooks added.
    Cleared {
        ticket: Ticket,
        context: Vec<String>,
    },
    /// A hook keeps this steer out, and the run goes on without it.
    Blocked {
        ticket: Ticket,
        reason: String,
    },
    Record(Change),
    /// `fills` is set where the request held the whole conversation.
    Used {
        usage: Usage,
        cost: Option<f64>,
        fills: bool,
    },
    Event(Event),
    /// Calls go by their index in the last reply.
    CallStarted(usize),
    CallOutput(usize, String),
    ShellEnded(ToolResult),
    Approve(Approval, oneshot::Sender<Approved>),
    Survey(usize, Survey, oneshot::Sender<Result<ToolResult, ToolError>>),
    Tasks(TaskRequest, oneshot::Sender<Result<String, ToolError>>),
    Adopt(Job, oneshot::Sender<TaskId>),
    /// The model has stopped. Answered with the task that the run is by now, unless a steer waits.
    Stopping(oneshot::Sender<Option<TaskId>>),
    Ended(Outcome),
}

pub enum Next {
    /// To be cleared or blocked, before the run asks again.
    Message {
        ticket: Ticket,
        text: Option<String>,
        is_steer: bool,
    },
    Round(Round),
    Done,
    Limited(String),
}

pub struct Round {
    pub conversation: Conversation,
    /// How much of the context window it takes.
    pub tokens: u64,
    /// Set by `/compact`, to what the summary should keep.
    pub compact: Option<String>,
}

#[derive(Clone)]
pub struct Link {
    pub run: RunId,
    pub reports: mpsc::UnboundedSender<(RunId, Report)>,
    /// False while the front end is behind.
    pub room: watch::Receiver<bool>,
}

impl Link {
    pub fn report(&self, report: Report) {
        // The engine outlives its runs, but for a shutdown, and then nobody is listening.
        let _ = self.reports.send((self.run, report));
    }

    pub async fn request<T>(&self, report: impl FnOnce(oneshot::Sender<T>) -> Report) -> Option<T> {
        let (sender, answer) = oneshot::channel();
        self.report(report(sender));
        answer.await.ok()
    }

    pub fn emit(&self, event: Event) {
        self.report(Report::Event(event));
    }

    pub fn record(&self, change: Change) {
        self.report(Report::Record(change));
    }

    pub fn note(&self, text: impl Into<String>) {
        self.record(Change::User(UserMessage::note(text)));
    }

    pub async fn wait_for_room(&self) {
        let _ = self.room.clone().wait_for(|room| *room).await;
    }
}
