//! A provider-neutral conversation. It changes only by [`Change`]s, which are what the log stores,
//! and a request can only see calls together with their results.

mod environment;
mod message;
mod remark;
mod reminder;
mod standing;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use environment::Environment;
pub use message::*;
pub use remark::Remark;

use self::standing::StandingInstructions;
use crate::util::text::cut_middle;

/// How much of each message of the user's current request is quoted after a summary.
const CURRENT_REQUEST_BYTES: usize = 8 * 1024;

/// The history that the model is sent. It is cheap to clone, because entries are shared.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    epoch: Arc<Epoch>,
    entries: Arc<Vec<Arc<Entry>>>,
    open: Option<OpenExchange>,
    /// Survey results of entries that compaction has replaced.
    pinned: Vec<String>,
    /// The latest prompt and its steers, among those entries.
    current_request: Vec<String>,
    standing: StandingInstructions,
}

/// One step of the history: a message, or a reply together with its tool results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    User(UserMessage),
    Exchange(Exchange),
}

/// A reply, with one result for each of its calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    reply: Reply,
    results: Vec<ToolResult>,
}

impl Exchange {
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    pub fn calls(&self) -> impl Iterator<Item = (&ToolCall, &ToolResult)> {
        self.reply.calls().zip(&self.results)
    }

    /// The remarks on the calls, as blocks of text to send in the user's role after the last result.
    pub fn wire_remarks(&self) -> Vec<String> {
        let remarks = (1..).zip(self.calls()).flat_map(|(number, (call, result))| {
            result.remarks.iter().flat_map(move |remark| match self.results.len() {
                1 => remark.wire_texts(&format!("your {} call", call.name)),
                all => remark.wire_texts(&format!("your {} call (call {number} of {all})", call.name)),
            })
        });
        remarks.collect()
    }
}

#[derive(Clone, Debug)]
struct OpenExchange {
    reply: Reply,
    slots: Vec<Slot>,
}

#[derive(Clone, Debug)]
enum Slot {
    Empty,
    Provisional(ToolResult),
    Final(ToolResult),
}

/// One modification of a conversation. The log stores these, and resuming applies them again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Epoch(Epoch),
    User(UserMessage),
    Reply(Reply),
    /// `index` counts the calls of the last reply.
    Result {
        index: usize,
        result: ToolResult,
    },
    /// Stands as the result if the call is cut off, so that answers given so far are kept.
    Provisional {
        index: usize,
        result: ToolResult,
    },
    /// Gives each call that has no result this one.
    Closed(ToolResult),
    /// All but the last `keep` entries give way to the summary.
    Compacted {
        summary: String,
        keep: usize,
    },
    /// The model can't take images or PDFs. Messages with them that it never answered go too.
    MediaDropped,
    /// The provider refused these images or PDFs. They are numbered as in [`Conversation::media`].
    MediaRemoved(Vec<usize>),
    /// The user's messages that the model never answered are handed back, being too large for it.
    Withdrawn,
    /// The model or a filter refused to reply. What was new in that request is taken out, since a conversation that
    /// keeps it goes on being refused.
    Refused,
    /// The server rejects every request that holds what was new before the last `keep` entries, so that is taken out.
    Rejected {
        keep: usize,
    },
}

impl Conversation {
    pub fn epoch(&self) -> &Epoch {
        &self.epoch
    }

    /// The history for a request. A reply whose calls still run is not part of it yet.
    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    /// The conversation as it was when it had `count` entries.
    pub fn first(&self, count: usize) -> Self {
        Self { entries: Arc::new(self.entries[..count].to_vec()), open: None, ..self.clone() }
    }

    /// Every image and PDF, oldest first.
    pub fn media(&self) -> impl Iterator<Item = &Attachment> {
        self.entries.iter().flat_map(|entry| match &**entry {
            Entry::User(message) => message.media().collect::<Vec<_>>(),
            Entry::Exchange(exchange) => exchange.results.iter().flat_map(|result| &result.media).collect(),
        })
    }

    /// The environment that the model was told of last. `None` before the first request, and in logs of 0.2.0.
    pub fn environment(&self) -> Option<&Environment> {
        let in_notes = self.entries.iter().rev().find_map(|entry| match &**entry {
            Entry::User(message) => message.environment.as_ref(),
            Entry::Exchange(_) => None,
        });
        in_notes.or(self.epoch.origin.as_ref().map(|origin| &origin.environment))
    }

    pub fn has_open_calls(&self) -> bool {
        self.open.is_some()
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Result { index, result } => return self.fill(index, Slot::Final(result)),
            Change::Provisional { index, result } => return self.fill(index, Slot::Provisional(result)),
            Change::Closed(result) => return self.close(&result),
            _ => self.close(&ToolResult::cut_off()),
        }
        match change {
            Change::Epoch(epoch) => {
                self.epoch = Arc::new(epoch);
                self.forget_reasoning();
            }
            Change::User(message) => self.push(Entry::User(message)),
            Change::Reply(reply) => {
                let slots = reply.calls().map(|_| Slot::Empty).collect();
                self.open = Some(OpenExchange { reply, slots });
                self.close_if_answered();
            }
            Change::Compacted { summary, keep } => self.compact(summary, keep),
            Change::MediaDropped => {
                self.withdraw(Entry::has_media);
                self.remove_media(
                    |_| true,
                    |_| "An attached image or PDF was removed: this model can't take it.".into(),
                );
            }
            Change::MediaRemoved(positions) => self.remove_media(
                |position| positions.contains(&position),
                |name| format!("{name} was removed: the provider refused it."),
            ),
            Change::Withdrawn => self.withdraw(|entry| entry.user_message().is_some()),
            Change::Refused => self.remove_refused(),
            Change::Rejected { keep } => {
                let entries = Arc::make_mut(&mut self.entries);
                let kept = entries.split_off(entries.len().saturating_sub(keep));
                self.remove_refused();
                Arc::make_mut(&mut self.entries).extend(kept);
            }
            Change::Result { .. } | Change::Provisional { .. } | Change::Closed(_) => {}
        }
    }

    /// Whether it is the model's move.
    pub fn awaits_reply(&self) -> bool {
        self.entries.last().is_some_and(|entry| match &**entry {
            Entry::User(_) => true,
            Entry::Exchange(exchange) => !exchange.results.is_empty(),
        })
    }

    /// The user's own messages that no reply has followed.
    pub fn unanswered(&self) -> impl Iterator<Item = &UserMessage> {
        self.entries[self.answered()..].iter().filter_map(|entry| entry.user_message())
    }

    /// How many entries there are up to and including the last reply.
    pub fn answered(&self) -> usize {
        self.entries.iter().rposition(|entry| matches!(**entry, Entry::Exchange(_))).map_or(0, |last| last + 1)
    }

    fn push(&mut self, entry: Entry) {
        Arc::make_mut(&mut self.entries).push(Arc::new(entry));
    }

    fn fill(&mut self, index: usize, value: Slot) {
        let slot = self.open.as_mut().and_then(|open| open.slots.get_mut(index));
        if let Some(slot @ (Slot::Empty | Slot::Provisional(_))) = slot {
            *slot = value;
            self.close_if_answered();
        }
    }

    fn close_if_answered(&mut self) {
        if self.open.as_ref().is_some_and(|open| open.slots.iter().all(|slot| matches!(slot, Slot::Final(_)))) {
            self.close(&ToolResult::done(""));
        }
    }

    fn close(&mut self, missing: &ToolResult) {
        let Some(OpenExchange { reply, slots }) = self.open.take() else { return };
        let results = slots.into_iter().map(|slot| match slot {
            Slot::Empty => missing.clone(),
            Slot::Provisional(result) | Slot::Final(result) => result,
        });
        self.push(Entry::Exchange(Exchange { reply, results: results.collect() }));
    }

    /// Drops all reasoning blocks. Their signatures cover the history before them, so a provider refuses them once that
    /// history has changed.
    fn forget_reasoning(&mut self) {
        for entry in Arc::make_mut(&mut self.entries) {
            if entry.has_reasoning()
                && let Entry::Exchange(Exchange { reply, .. }) = Arc::make_mut(entry)
            {
                reply.blocks.retain(|block| !matches!(block.body, Body::Reasoning(_)));
                reply.blocks.iter_mut().for_each(|block| block.opaque = None);
            }
        }
    }

    fn compact(&mut self, mut summary: String, keep: usize) {
        let is_unfinished = self.awaits_reply();
        let entries = Arc::make_mut(&mut self.entries);
        for entry in entries.drain(..entries.len().saturating_sub(keep)) {
            self.standing.collect_from(&entry);
            if let Entry::Exchange(exchange) = &*entry {
                let surveys = exchange.results.iter().filter(|result| result.is_survey());
                self.pinned.extend(surveys.map(|result| result.text.clone()));
            } else if let Some(message) = entry.user_message() {
                if message.kind == UserKind::Prompt {
                    self.current_request.clear();
                }
                self.current_request.push(cut_middle(&message.text, CURRENT_REQUEST_BYTES));
            }
        }
        // A request that is already answered is not quoted, or the model would take it for work still to do.
        if !is_unfinished {
            self.current_request.clear();
        }
        if !self.pinned.is_empty() {
            summary += "\n\nWhat the user answered earlier, word for word:\n";
            summary += &self.pinned.join("\n");
        }
        let has_newer =
            entries.iter().filter_map(|entry| entry.user_message()).any(|message| message.kind == UserKind::Prompt);
        let request = if has_newer { String::new() } else { self.current_request.join("\n") };
        let standing = self.standing.list_beside(&request);
        if !standing.is_empty() {
            summary += "\n\nWhat the user said earlier that may still apply, word for word and oldest first:";
            summary += &standing;
        }
        if !request.is_empty() {
            summary += "\n\nThe user's latest request, word for word:\n";
            summary += &request;
        }
        entries.insert(0, Arc::new(Entry::User(UserMessage::new(UserKind::Summary, summary))));
        self.forget_reasoning();
    }

    fn withdraw(&mut self, is_at_fault: impl Fn(&Entry) -> bool) {
        let answered = self.answered();
        let entries = Arc::make_mut(&mut self.entries);
        let unanswered = entries.split_off(answered);
        entries.extend(unanswered.into_iter().filter(|entry| !is_at_fault(entry)));
    }

    fn remove_refused(&mut self) {
        const NOTE: &str = "[This result was removed: the provider refused to reply to the request that held it.]";
        self.withdraw(|entry| {
            !matches!(entry, Entry::User(UserMessage { kind: UserKind::Note | UserKind::Summary, .. }))
        });
        let answered = self.answered();
        if let Some(last) = Arc::make_mut(&mut self.entries)[..answered].last_mut()
            && let Entry::Exchange(exchange) = Arc::make_mut(last)
        {
            for result in exchange.results.iter_mut().filter(|result| !result.is_survey()) {
                *result = ToolResult::new(result.status, NOTE);
            }
        }
    }

    /// Removes each image or PDF whose position `goes` picks, and leaves a `note` about its name in the text.
    fn remove_media(&mut self, goes: impl Fn(usize) -> bool, note: impl Fn(&str) -> String) {
        let mut positions = 0..;
        let mut remove = |attachments: &mut Vec<Attachment>, text: &mut String| {
            let picks = |attachment: &mut Attachment| attachment.is_media() && positions.next().is_some_and(&goes);
            let mut notes: Vec<_> = attachments.extract_if(.., picks).map(|gone| note(&gone.name)).collect();
            notes.dedup();
            text.extend(notes.iter().map(|note| format!("\n[{note}]")));
        };
        for entry in Arc::make_mut(&mut self.entries).iter_mut().filter(|entry| entry.has_media()) {
            match Arc::make_mut(entry) {
                Entry::User(message) => remove(&mut message.attachments, &mut message.text),
                Entry::Exchange(exchange) => {
                    exchange.results.iter_mut().for_each(|result| remove(&mut result.media, &mut result.text))
                }
            }
        }
        self.forget_reasoning();
    }
}

impl Entry {
    /// The message, if it is a prompt or a steer.
    pub fn user_message(&self) -> Option<&UserMessage> {
        match self {
            Self::User(message @ UserMessage { kind: UserKind::Prompt | UserKind::Steer, .. }) => Some(message),
            _ => None,
        }
    }

    pub fn has_reasoning(&self) -> bool {
        let is_bound = |block: &Block| block.opaque.is_some() || matches!(block.body, Body::Reasoning(_));
        matches!(self, Self::Exchange(exchange) if exchange.reply.blocks.iter().any(is_bound))
    }

    pub fn has_media(&self) -> bool {
        match self {
            Self::User(message) => message.media().next().is_some(),
            Self::Exchange(exchange) => exchange.results.iter().any(|result| !result.media.is_empty()),
        }
    }
}
