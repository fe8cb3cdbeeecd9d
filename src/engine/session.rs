//! The state of one conversation. `/new` drops all of it, which is why nothing leaks.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Kit;
use super::foreground::Foreground;
use super::journal::Journal;
use super::ledger::Ledger;
use super::messages::Letter;
use super::outputs::Outputs;
use super::runs::{Home, Live};
use super::tasks::Tasks;
use crate::agent::Gauge;
use crate::conversation::{Change, Conversation, UserMessage};
use crate::protocol::Waiting;
use crate::store::sessions::{Fact, Log};
use crate::store::undo::Undo;
use crate::tools::files::Seen;

pub struct Session {
    pub journal: Journal,
    /// The root of the cancellation tree.
    pub cancel: CancellationToken,
    pub thread: Thread,
    pub foreground: Option<Foreground>,
    pub follow_ups: VecDeque<Letter>,
    pub is_paused: bool,
    /// When a pause that nobody is there to lift becomes an interrupt.
    pub pause_deadline: Option<Instant>,
    /// A `/compact` that waits for the next boundary, with what it should keep.
    pub compaction: Option<String>,
    pub tasks: Tasks,
    pub outputs: Outputs,
    pub ledger: Ledger,
    pub seen: Arc<Seen>,
    pub undo: Undo,
}

/// A conversation, with how full it is.
#[derive(Clone, Default)]
pub struct Thread {
    pub conversation: Conversation,
    pub gauge: Gauge,
}

impl Thread {
    pub fn apply(&mut self, change: Change) {
        if matches!(change, Change::Epoch(_) | Change::Compacted { .. } | Change::MediaDropped) {
            self.gauge = Gauge::default();
        }
        self.conversation.apply(change);
    }

    pub fn tokens(&self) -> u64 {
        self.gauge.read(&self.conversation)
    }
}

impl Session {
    pub fn new(kit: &Kit, log: Log) -> Self {
        let guard = kit.guard.clone();
        Self {
            undo: Undo::new(kit.paths.clone(), log.id(), Arc::new(move |path| guard.hides(path))),
            journal: Journal::new(log),
            cancel: CancellationToken::new(),
            thread: Thread::default(),
            foreground: None,
            follow_ups: VecDeque::new(),
            is_paused: false,
            pause_deadline: None,
            compaction: None,
            tasks: Tasks::default(),
            outputs: Outputs::default(),
            ledger: Ledger::default(),
            seen: Arc::default(),
        }
    }

    pub fn waiting(&self) -> Waiting {
        Waiting { steered: self.steers().count(), queued: self.follow_ups.len() }
    }

    pub fn steers(&self) -> impl Iterator<Item = &Letter> {
        self.foreground.iter().flat_map(|foreground| &foreground.live.inbox).filter(|letter| letter.is_steer())
    }

    pub fn run_at(&mut self, home: Home) -> Option<(&mut Live, &mut Thread)> {
        match home {
            Home::Foreground => Some((&mut self.foreground.as_mut()?.live, &mut self.thread)),
            Home::Task(id) => self.tasks.get_mut(id)?.agent(),
        }
    }

    /// The one way that a conversation changes, so the log always tells the same story.
    pub fn record(&mut self, home: Home, change: Change) {
        self.journal.note(home.task(), Fact::Change(change.clone()));
        match home {
            Home::Foreground => {
                self.outputs.observe(&change);
                self.thread.apply(change);
            }
            Home::Task(id) => {
                let Some(task) = self.tasks.get_mut(id) else { return };
                task.activity.observe(&change);
                if let Some((_, thread)) = task.agent() {
                    thread.apply(change);
                }
            }
        }
    }

    pub fn note(&mut self, home: Home, text: impl Into<String>) {
        self.record(home, Change::User(UserMessage::note(text)));
    }
}
