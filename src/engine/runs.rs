//! The actor's handle on a run, and how one is made and set going.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::messages::PendingMessage;
use crate::agent::{EngineLink, RunContext, RunId, RunReport};
use crate::protocol::{Outcome, TaskId, Usage};
use crate::workspace::Workspace;

/// Who a run belongs to, and so where its reports go. Ctrl+B changes the owner, and the run goes on undisturbed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunOwner {
    Foreground,
    Task(TaskId),
}

impl RunOwner {
    pub fn task(self) -> Option<TaskId> {
        match self {
            Self::Foreground => None,
            Self::Task(id) => Some(id),
        }
    }
}

/// What the actor keeps of a run that has not ended.
pub struct RunHandle {
    pub id: RunId,
    pub cancel: CancellationToken,
    pub workspace: Workspace,
    /// Nothing is sent on it. It closes when the run has ended.
    pub ended: tokio::sync::watch::Sender<()>,
    /// The opening message and steers that have not reached the conversation yet.
    pub inbox: VecDeque<PendingMessage>,
    /// Whether it has come as far as a request.
    pub has_begun: bool,
    pub rounds: u32,
    pub finish_line: Option<super::finish_line::FinishLine>,
    /// The text of the last reply.
    pub answer: String,
    pub usage: Usage,
    /// `None` until a request has had a known price.
    pub cost: Option<f64>,
}

impl RunHandle {
    /// The command of its finish line.
    pub fn until(&self) -> Option<String> {
        self.finish_line.as_ref().map(|line| line.command().to_owned())
    }
}

impl Engine {
    /// Makes both ends of a new run, set up for the foreground.
    pub(super) fn new_run(&mut self) -> (RunHandle, RunContext) {
        let link = EngineLink { run: RunId(self.next_id()), reports: self.reports.clone(), room: self.outbox.room() };
        let cancel = self.session.cancel.child_token();
        let workspace = self.session.workspace.for_run();
        let handle = RunHandle {
            workspace: workspace.clone(),
            id: link.run,
            ended: Default::default(),
            cancel: cancel.clone(),
            inbox: VecDeque::new(),
            has_begun: false,
            rounds: 0,
            finish_line: None,
            cost: None,
            answer: String::new(),
            usage: Usage::default(),
        };
        let context = RunContext {
            link,
            cancel,
            workspace,
            read_tracker: Arc::clone(&self.session.read_tracker),
            hooks: self.services.plugins.hooks.clone(),
            path_instructions: self.services.plugins.path_instructions.clone(),
            session: self.session.log.id.clone(),
            cache_key: self.session.cache_key.clone(),
            log: self.session.log.path.clone(),
            agent: None,
            attended: self.services.attended,
        };
        (handle, context)
    }

    /// Spawns the work. However it ends, even by a panic, its last report is `Ended`.
    pub(super) fn launch(&self, run: RunId, work: impl Future<Output = Outcome> + Send + 'static) {
        let reports = self.reports.clone();
        tokio::spawn(async move {
            let outcome = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Outcome::Failed(format!("A bug in steerline ended this work: {}", text.unwrap_or("it panicked")))
            });
            let _ = reports.send((run, RunReport::Ended(outcome)));
        });
    }

    /// `None` for a run that has ended.
    pub(super) fn owner_of(&self, run: RunId) -> Option<RunOwner> {
        match &self.session.foreground {
            Some(foreground) if foreground.handle.id == run => Some(RunOwner::Foreground),
            _ => self.session.state.tasks.by_run(run).map(RunOwner::Task),
        }
    }
}
