//! The agent loop, which turns and tasks share.

pub mod plugin;
