//! How a running tool reaches the engine.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::ToolError;
use super::ask_user::{self, Survey};
use super::task::{self, TaskRequest};
use crate::conversation::ToolResult;
use crate::protocol::TaskId;

/// One call's line to the engine.
#[async_trait]
pub trait Host: Send + Sync {
    async fn approve(&self, request: Approval) -> Approved;

    /// Shows output while the call runs. The caller keeps the rate and size modest.
    fn show(&self, output: &str);

    /// Tells the user, not the model.
    fn warn(&self, text: &str);

    /// Call and await before changing anything, so that `/undo` can take it back.
    async fn will_change(&self, target: Target);

    /// Makes a task of processes that outlive the call.
    async fn adopt(&self, job: Job) -> Option<TaskId>;

    async fn survey(&self, _survey: Survey) -> Result<ToolResult, ToolError> {
        Err(ask_user::nobody_can_answer())
    }

    async fn tasks(&self, _request: TaskRequest) -> Result<String, ToolError> {
        Err(task::not_from_a_task())
    }
}

pub struct Approval {
    /// The question, which holds the whole command or path.
    pub text: String,
    pub diff: Option<String>,
    /// What `a` would allow, where it is offered.
    pub always: Option<String>,
    /// The command, where `e` can edit it.
    pub command: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Approved {
    Once,
    Always,
    Edited(String),
    /// With the user's reason, which may be empty.
    No(String),
    NobodyToAsk,
    Cancelled,
}

pub enum Target {
    /// A resolved path.
    File(PathBuf),
    Anything,
}

pub struct Job {
    pub description: String,
    /// The bounded output so far.
    pub output: Arc<dyn Fn() -> String + Send + Sync>,
    pub stop: CancellationToken,
    /// Drives the job, and ends when its last process has; with the reason, if it failed.
    pub ended: BoxFuture<'static, Result<(), String>>,
}
