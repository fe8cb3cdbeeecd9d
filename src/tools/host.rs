//! How a running tool reaches the engine.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::ToolError;
use super::ask_user::{self, Survey};
use super::task::{self, TaskRequest};
use crate::protocol::{ApprovalRequest, Decision, TaskId};
use crate::session::conversation::ToolResult;

/// What a running tool call can ask of the engine.
#[async_trait]
pub trait ToolHost: Send + Sync {
    async fn approve(&self, request: ApprovalRequest) -> Result<Decision, Unanswered>;

    /// How much text the call's result may hold, given the model's context window. More is cut from its middle.
    fn result_bytes(&self) -> usize {
        usize::MAX
    }

    /// Shows output while the call runs. The caller keeps the rate and size modest.
    fn show(&self, output: &str);

    /// Tells the user, not the model.
    fn warn(&self, text: &str);

    /// Makes a task of processes that outlive the call. If the run has been cancelled, it stops them and returns `None`.
    async fn adopt(&self, job: BackgroundJob) -> Option<TaskId>;

    async fn survey(&self, _survey: Survey) -> Result<ToolResult, ToolError> {
        Err(ask_user::nobody_can_answer())
    }

    async fn tasks(&self, _request: TaskRequest) -> Result<String, ToolError> {
        Err(task::not_from_a_task())
    }
}

/// Why an approval got no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// The run is a task, there is no terminal, or the question timed out.
    NobodyToAsk,
    Cancelled,
}

/// Processes that go on after the call that started them, to be kept as a task.
pub struct BackgroundJob {
    pub description: String,
    /// The bounded output so far.
    pub output: Arc<dyn Fn() -> String + Send + Sync>,
    /// What the user is to be told while it runs.
    pub notices: Option<tokio::sync::mpsc::UnboundedReceiver<String>>,
    pub stop: CancellationToken,
    /// Whether the model asked for a background command, as opposed to a command leaving a process behind.
    pub is_intended: bool,
    /// Drives the job, and ends when its last process has; with the reason, if it failed.
    pub ended: BoxFuture<'static, Result<(), String>>,
}
