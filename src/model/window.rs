//! This module tracks a model's context window, and notices when a server truncates a prompt.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tokio::sync::OnceCell;

use super::endpoint::Endpoint;
use super::server_info::{self, ReportedLimits};
use crate::session::conversation::{Body, Content, Conversation, Entry};

pub const ASSUMED_TOKENS: u64 = 128_000;
/// An overflow error that names no size never lowers the window below this.
const SMALLEST_GUESS: u64 = 8192;
/// No server defaults to a smaller window, so a shorter prompt is never suspected of being truncated.
const SMALLEST_DEFAULT: u64 = 4096;
pub const BYTES_PER_TOKEN: usize = 4;

/// This holds what the server has reported about a model's context window, and what overflow errors have shown.
#[derive(Default)]
pub struct ContextWindow {
    reported: OnceCell<ReportedLimits>,
    /// This is the window that the last overflow error showed, or zero before any.
    from_overflow: AtomicU64,
    warned: AtomicBool,
}

impl ContextWindow {
    /// Asks the server once, or again if it had not loaded the model.
    pub async fn reported(&self, endpoint: &Endpoint, id: &str) -> ReportedLimits {
        self.reported.get_or_try_init(|| server_info::limits(endpoint, id)).await.copied().unwrap_or_default()
    }

    pub fn reported_so_far(&self) -> Option<u64> {
        self.reported.get()?.window
    }

    /// The `stated` window, or the smaller one that an overflow error has shown.
    pub fn lowered(&self, stated: Option<u64>) -> Option<u64> {
        stated.into_iter().chain(Some(self.from_overflow.load(Relaxed)).filter(|tokens| *tokens > 0)).min()
    }

    /// Learns from an overflow error, which may have `stated` the window. It was `believed` to be larger.
    pub fn record_overflow(&self, stated: Option<u64>, conversation: &Conversation, believed: u64) {
        let guess = || rough_tokens(conversation).max(SMALLEST_GUESS).min(believed);
        self.from_overflow.store(stated.unwrap_or_else(guess), Relaxed);
    }

    /// A warning, given once, if the server `counted` far fewer tokens than it was sent.
    pub fn truncation_warning(&self, endpoint: &Endpoint, conversation: &Conversation, counted: u64) -> Option<String> {
        if endpoint.is_official() || counted == 0 {
            return None;
        }
        let sent = rough_tokens(conversation);
        let smallest =
            self.reported.get().and_then(|limits| limits.window).unwrap_or(SMALLEST_DEFAULT).min(SMALLEST_DEFAULT);
        (sent > smallest && counted < sent / 2 && !self.warned.swap(true, Relaxed)).then(|| {
            format!(
                "The server seems to be truncating the prompt: it read {counted} tokens of about {sent}. Give it a \
                 larger context (Ollama: OLLAMA_CONTEXT_LENGTH=32768 ollama serve), or set its real size as {}.",
                endpoint.setting("context_window")
            )
        })
    }
}

/// Estimates a prompt's tokens. Reasoning and media are left out, since each server counts them differently.
pub fn rough_tokens(conversation: &Conversation) -> u64 {
    let epoch = conversation.epoch();
    let tools = epoch.tools.iter().map(|tool| tool.description.len() + tool.parameters.0.len());
    let entries = conversation.entries().iter().map(|entry| match &**entry {
        Entry::User(message) => {
            let files = message.attachments.iter().map(|attachment| match &attachment.content {
                Content::Text(text) => text.len(),
                _ => 0,
            });
            message.text.len() + files.sum::<usize>()
        }
        Entry::Exchange(exchange) => {
            let reply_bytes = exchange.reply().blocks.iter().map(|block| match &block.body {
                Body::Text(text) => text.len(),
                Body::Call(call) => call.arguments.len(),
                Body::Reasoning(_) => 0,
            });
            reply_bytes.chain(exchange.calls().map(|(_, result)| result.text.len())).sum()
        }
    });
    ((epoch.system.len() + tools.chain(entries).sum::<usize>()) / BYTES_PER_TOKEN) as u64
}
