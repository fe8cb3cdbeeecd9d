//! Everything that belongs to one conversation. `/new` drops all of it, which is why nothing leaks.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Services;
use super::foreground::Foreground;
use super::log_writer::LogWriter;
use super::messages::PendingMessage;
use super::runs::{RunHandle, RunOwner};
use super::state::{SessionState, TrackedConversation};
use super::tasks::Wakes;
use crate::protocol::Waiting;
use crate::session::conversation::{Change, UserMessage};
use crate::session::log::{LogEvent, Record, SessionLog};
use crate::tools::files::ReadTracker;
use crate::workspace::Workspace;
use crate::workspace::undo::PendingReview;

/// One conversation: what its log holds, and the work and messages that are under way.
pub struct Session {
    pub state: SessionState,
    pub log: LogWriter,
    pub workspace: Workspace,
    /// The key of the provider's prompt cache.
    pub cache_key: String,
    /// The root of the cancellation tree.
    pub cancel: CancellationToken,
    pub foreground: Option<Foreground>,
    pub follow_ups: VecDeque<PendingMessage>,
    pub wakes: Wakes,
    pub is_paused: bool,
    /// When a pause becomes an interrupt, because nobody is there to end it.
    pub pause_deadline: Option<Instant>,
    /// A `/compact` that waits for the next checkpoint, with what it should keep.
    pub compaction: Option<String>,
    pub read_tracker: Arc<ReadTracker>,
    /// The diff that `/diff edit` has opened in the user's editor.
    pub review: Option<PendingReview>,
}

impl Session {
    pub fn new(services: &Services, log: SessionLog, state: SessionState) -> Self {
        let workspace = Workspace::new(services.guard.clone(), services.supervisor.clone(), log.id());
        workspace.undo.set_message_count(state.messages.len());
        Self {
            state,
            workspace,
            review: None,
            cache_key: log.cache_key().into(),
            log: LogWriter::new(log),
            cancel: CancellationToken::new(),
            foreground: None,
            follow_ups: VecDeque::new(),
            wakes: Wakes::default(),
            is_paused: false,
            pause_deadline: None,
            compaction: None,
            read_tracker: Arc::default(),
        }
    }

    pub fn waiting(&self) -> Waiting {
        Waiting { steered: self.steers().count(), queued: self.follow_ups.len() }
    }

    pub fn steers(&self) -> impl Iterator<Item = &PendingMessage> {
        self.foreground.iter().flat_map(|foreground| &foreground.handle.inbox).filter(|pending| pending.is_steer())
    }

    /// The owner's run, if it has one, and the conversation that the run works on.
    pub fn run_at(&mut self, owner: RunOwner) -> Option<(&mut RunHandle, &TrackedConversation)> {
        match owner {
            RunOwner::Foreground => Some((&mut self.foreground.as_mut()?.handle, &self.state.foreground)),
            RunOwner::Task(id) => self.state.tasks.run_of(id),
        }
    }

    /// Applies an event and logs it. Nothing else changes the state, so a resume always arrives at the same one.
    pub fn record(&mut self, owner: RunOwner, event: impl Into<LogEvent>) {
        let record = Record { task: owner.task(), event: event.into() };
        self.state.apply(&record);
        self.workspace.undo.set_message_count(self.state.messages.len());
        self.log.push(record);
    }

    /// Adds a notice from steerline to a conversation.
    pub fn note(&mut self, owner: RunOwner, text: impl Into<String>) {
        self.record(owner, Change::User(UserMessage::note(text)));
    }
}
