//! Session logs: one append-only JSONL file a conversation.

mod record;

pub use record::*;
