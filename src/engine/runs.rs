//! The actor's handle on a run, and how one is made and set going.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::messages::Letter;
use crate::agent::{Link, Report, RunId, Surroundings};
use crate::protocol::{Outcome, TaskId, Usage};

/// Where a run's reports go. Ctrl+B changes this and nothing about the run itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Foreground,
    Task(TaskId),
}

impl Home {
    pub fn task(self) -> Option<TaskId> {
        match self {
            Self::Foreground => None,
            Self::Task(id) => Some(id),
        }
    }
}

pub struct Live {
    pub id: RunId,
    pub cancel: CancellationToken,
    /// The opening message and steers that have not reached the conversation yet.
    pub inbox: VecDeque<Letter>,
    /// Whether it has come as far as a request.
    pub has_begun: bool,
    pub rounds: u32,
    /// The text of the last reply.
    pub answer: String,
    pub usage: Usage,
}

impl Engine {
    /// A run of the foreground; a task changes what it has of its own.
    pub(super) fn new_run(&mut self) -> (Live, Surroundings) {
        let link = Link { run: RunId(self.next_id()), reports: self.reports.clone(), room: self.outbox.room() };
        let cancel = self.session.cancel.child_token();
        let live = Live {
            id: link.run,
            cancel: cancel.clone(),
            inbox: VecDeque::new(),
            has_begun: false,
            rounds: 0,
            answer: String::new(),
            usage: Usage::default(),
        };
        let around = Surroundings {
            link,
            cancel,
            paths: self.kit.paths.clone(),
            guard: self.kit.guard.clone(),
            seen: Arc::clone(&self.session.seen),
            undo: self.session.undo.for_run(),
            hooks: self.kit.plugins.hooks.clone(),
            session: self.session.journal.id.clone(),
            log: self.session.journal.path.clone(),
            agent: None,
            attended: self.kit.attended,
        };
        (live, around)
    }

    /// However the work ends, a panic included, the actor hears of it last.
    pub(super) fn launch(&self, run: RunId, work: impl Future<Output = Outcome> + Send + 'static) {
        let reports = self.reports.clone();
        tokio::spawn(async move {
            let outcome = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Outcome::Failed(format!("A bug in steerline ended this work: {}", text.unwrap_or("it panicked")))
            });
            let _ = reports.send((run, Report::Ended(outcome)));
        });
    }

    /// `None` for a run that has ended.
    pub(super) fn home_of(&self, run: RunId) -> Option<Home> {
        match &self.session.foreground {
            Some(foreground) if foreground.live.id == run => Some(Home::Foreground),
            _ => self.session.tasks.by_run(run).map(Home::Task),
        }
    }
}
