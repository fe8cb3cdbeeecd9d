//! What a session is made of: the conversation in memory, and its log on disk.

pub mod conversation;
pub mod log;
