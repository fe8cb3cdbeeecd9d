//! The part of a session that its log determines. Live and on resume, it changes only by [`SessionState::apply`].

use std::collections::BTreeMap;

use super::outputs::CallOutputs;
use super::tasks::Tasks;
use super::usage::UsageTotals;
use crate::agent::ContextUsage;
use crate::protocol::Outcome;
use crate::session::conversation::{Change, Conversation};
use crate::session::log::{KeptSettings, LogEvent, Record, TurnTerms};
use crate::util::text::one_line;

const MESSAGE_CHARS: usize = 60;

/// What the records of a session add up to.
#[derive(Default)]
pub struct SessionState {
    pub foreground: TrackedConversation,
    pub tasks: Tasks,
    pub outputs: CallOutputs,
    pub usage: UsageTotals,
    /// The start of each message that the user has sent, including those that a compaction has replaced.
    pub messages: Vec<String>,
    pub settings: Option<KeptSettings>,
    /// Those of the turn that is running, or that `/continue` would take up.
    pub turn_terms: TurnTerms,
    /// The messages that have been accepted, and neither delivered nor handed back, by their ids.
    pub waiting: BTreeMap<u64, String>,
}

/// A conversation, together with how much of the context window it takes.
#[derive(Clone, Default)]
pub struct TrackedConversation {
    pub conversation: Conversation,
    context_usage: ContextUsage,
    /// Set between a reply and its token count. Any other count belongs to the request for a summary.
    awaits_count: bool,
}

impl SessionState {
    pub fn apply(&mut self, record @ Record { task, event }: &Record) {
        self.messages.extend(record.user_message().map(|message| one_line(message.as_typed(), MESSAGE_CHARS)));
        if let LogEvent::Usage { usage, cost, is_estimate } = event {
            self.usage.add(task.is_some(), *usage, *cost, *is_estimate);
        }
        match event {
            LogEvent::Settings(settings) => self.settings = Some(settings.clone()),
            LogEvent::TurnTerms(terms) => self.turn_terms = terms.clone(),
            LogEvent::TurnEnded(Outcome::Done | Outcome::Moved(_)) => self.turn_terms = TurnTerms::default(),
            LogEvent::Queued { id, text } => drop(self.waiting.insert(*id, text.clone())),
            LogEvent::Dequeued { id } => drop(self.waiting.remove(id)),
            _ => {}
        }
        if let Some(id) = task {
            return self.tasks.apply(*id, event, &self.foreground);
        }
        if let LogEvent::Change(change) = event {
            self.outputs.observe(change);
        }
        self.foreground.apply(event);
    }
}

impl TrackedConversation {
    pub fn apply(&mut self, event: &LogEvent) {
        match event {
            LogEvent::Change(change) => {
                if matches!(
                    change,
                    Change::Epoch(_)
                        | Change::Compacted { .. }
                        | Change::MediaDropped
                        | Change::MediaRemoved(_)
                        | Change::Refused
                ) {
                    self.context_usage = ContextUsage::default();
                }
                self.awaits_count = matches!(change, Change::Reply(_));
                self.conversation.apply(change.clone());
            }
            LogEvent::Usage { usage, is_estimate: false, .. } if std::mem::take(&mut self.awaits_count) => {
                self.context_usage = ContextUsage::new(*usage, &self.conversation);
            }
            _ => {}
        }
    }

    pub fn tokens(&self) -> u64 {
        self.context_usage.read(&self.conversation)
    }
}
