//! This module holds what goes into a request to a model and what comes out of it, whatever the dialect.

use std::time::Duration;

use async_trait::async_trait;

use crate::protocol::Usage;
use crate::session::conversation::{Conversation, Reply};

/// This asks a model for the next reply of a conversation.
#[derive(Clone, Copy)]
pub struct ModelRequest<'a> {
    pub conversation: &'a Conversation,
    /// If false, the model may not call tools. They are still listed, since the history refers to them.
    pub allow_tools: bool,
    /// Requests that share a prefix have the same key, so that the provider can reuse its cache.
    pub cache_key: &'a str,
}

/// A listener receives a reply's text while it streams, and notices about the request.
#[async_trait]
pub trait ReplyListener: Send {
    async fn on_progress(&mut self, progress: ReplyProgress);

    /// Takes the estimate for a request that failed, was cancelled, or ended with no counts. A cancelled request calls
    /// this while it is dropped, so it can't wait.
    fn on_estimate(&mut self, charge: Charge);
}

/// This is something that happened while a request was running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplyProgress {
    Text(String),
    Reasoning(String),
    /// A call's arguments have grown to `bytes`. `start` is how they begin.
    Call {
        tool: String,
        start: String,
        bytes: usize,
    },
    /// A whole note in which the model tells the user how its work is going.
    Note(String),
    /// The request starts again, so the text received so far must be discarded.
    Retrying {
        reason: String,
        wait: Duration,
    },
    Warning(String),
}

/// This is a model's finished reply, with its token counts.
#[derive(Clone, Debug)]
pub struct Completion {
    /// The reply may be empty. Its calls are complete, and their ids are unique in the conversation.
    pub reply: Reply,
    pub usage: Usage,
    /// In US dollars, as the provider reported it or else by the model's price.
    pub cost: Option<f64>,
    pub ending: ReplyEnding,
}

impl Completion {
    pub fn charge(&self) -> Charge {
        Charge { usage: self.usage, cost: self.cost, is_estimate: false }
    }
}

/// This is what one request used.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    pub usage: Usage,
    /// In US dollars, if it is known.
    pub cost: Option<f64>,
    /// The provider gave no final count, so the tokens were estimated from the text.
    pub is_estimate: bool,
}

/// This says how a reply ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplyEnding {
    Whole,
    /// It stopped at the output cap.
    CutOff,
    /// It stopped because it and the prompt filled the context window.
    WindowFull,
    /// The model or a filter refused. The text says so to the user, with any explanation that was given.
    Refused(String),
    /// The provider gave up half-way, and this is its word for the cause.
    Broken(&'static str),
}

impl ReplyEnding {
    /// Whether the reply may join the history, and its calls may run.
    pub fn is_usable(&self) -> bool {
        matches!(self, Self::Whole | Self::CutOff)
    }
}
