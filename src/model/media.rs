//! This module tells whether a conversation holds images or PDFs.

use crate::session::conversation::{Conversation, Entry};

/// This says whether a request holds images or PDFs, and so whether they can be why it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MediaPresence {
    None,
    /// A model has already replied after the last of them, though it may have been another model.
    Answered,
    /// No model has replied since the last of them was added.
    New,
}

impl MediaPresence {
    pub fn of(conversation: &Conversation) -> Self {
        let entries = conversation.entries();
        match entries.iter().rposition(|entry| Entry::has_media(entry)) {
            None => Self::None,
            // The results of the last reply's calls are new to the model too.
            Some(last) if last + 1 >= conversation.answered() => Self::New,
            Some(_) => Self::Answered,
        }
    }
}
