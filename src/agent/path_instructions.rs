//! This module gives the model the instructions that hold where its last tool calls worked.

use super::Run;
use crate::protocol::{Event, ToolStatus};
use crate::session::conversation::{Conversation, Entry, UserKind, UserMessage};
use crate::tools::standardize;
use crate::util::disk::blocking;

impl Run {
    /// Returns a note for each file that the conversation lacks. After a compaction, a file may thus come again.
    pub(super) async fn new_path_instructions(&self, conversation: &Conversation) -> Vec<UserMessage> {
        let last_exchange = conversation.entries().iter().rev().find_map(|entry| match &**entry {
            Entry::Exchange(exchange) => Some(exchange),
            Entry::User(_) => None,
        });
        let calls = last_exchange.into_iter().flat_map(|exchange| exchange.calls());
        let calls = calls.filter(|(_, result)| result.status != ToolStatus::Refused);
        let calls: Vec<_> = calls.map(|(call, _)| standardize(call)).collect();
        let Some(source) = self.context.path_instructions.clone().filter(|_| !calls.is_empty()) else {
            return Vec::new();
        };
        let workspace = self.context.workspace.clone();
        let (found, warnings) = blocking(move || source.for_calls(&calls, &workspace)).await;
        self.context.warn_all(warnings);

        let mut notes: Vec<UserMessage> = Vec::new();
        for file in found {
            let has_it = |message: &UserMessage| message.kind == UserKind::Note && message.text.ends_with(&file.text);
            let was_sent = |entry: &Entry| matches!(entry, Entry::User(message) if has_it(message));
            if !conversation.entries().iter().any(|entry| was_sent(entry)) && !notes.iter().any(has_it) {
                self.link().emit(Event::info(format!("Loaded {}", file.label)));
                notes.push(UserMessage::note(format!("{}\n{}", file.preamble, file.text)));
            }
        }
        notes
    }
}
