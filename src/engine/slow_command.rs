//! Commands that need the disk or the network. The actor never waits for either, so that a cancel is always heard.

use futures_util::future::LocalBoxFuture;

use super::Engine;
use crate::protocol::Event;
use crate::util::disk::blocking;

/// The part of a slow command that runs on the actor, once the slow part is done.
pub type Continuation = Box<dyn FnOnce(&mut Engine)>;

/// A command whose slow part is under way. Later commands wait behind it, so that they keep their order.
pub struct SlowCommand {
    work: LocalBoxFuture<'static, Continuation>,
    pub on_cancel: OnCancel,
}

/// What a cancel does to a slow command.
pub enum OnCancel {
    /// It only reads, so it is dropped.
    Abandon,
    /// It is dropped, and these lines of the user's are handed back.
    HandBack(Vec<String>),
    /// It writes, so it runs to its end.
    Finish,
}

impl SlowCommand {
    /// Waits for the slow part of the command, if there is one. Safe to drop.
    pub async fn done(slot: &mut Option<Self>) -> Continuation {
        let Some(command) = slot else { return std::future::pending().await };
        let then = command.work.as_mut().await;
        *slot = None;
        then
    }
}

impl Engine {
    /// Calls `then` with the result of `work`, and handles cancels and runs in the meantime.
    pub(super) fn after<T: 'static>(
        &mut self,
        work: impl Future<Output = T> + 'static,
        on_cancel: OnCancel,
        then: impl FnOnce(&mut Self, T) + 'static,
    ) {
        debug_assert!(self.slow_command.is_none(), "commands wait while a slow one is under way");
        let work = Box::pin(async move {
            let value = work.await;
            Box::new(move |engine: &mut Self| then(engine, value)) as Continuation
        });
        self.slow_command = Some(SlowCommand { work, on_cancel });
    }

    /// As [`Self::after`], for work that blocks.
    pub(super) fn after_blocking<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        on_cancel: OnCancel,
        then: impl FnOnce(&mut Self, T) + 'static,
    ) {
        self.after(blocking(work), on_cancel, then);
    }

    pub(super) fn cancel_slow_command(&mut self) {
        let cancelled = self.slow_command.take_if(|command| !matches!(command.on_cancel, OnCancel::Finish));
        if let Some(SlowCommand { on_cancel: OnCancel::HandBack(lines), .. }) = cancelled {
            self.outbox.push(Event::Dropped(lines));
        }
    }
}
