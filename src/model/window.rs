//! A model's context window: what is known of it, and signs that a prompt did not fit.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tokio::sync::OnceCell;

use super::endpoint::Endpoint;
use super::served;
use crate::conversation::{Body, Content, Conversation, Entry};

pub const ASSUMED_TOKENS: u64 = 128_000;
/// An overflow error that names no size never lowers the window below this.
const SMALLEST_GUESS: u64 = 8192;
/// The smallest window that servers default to. No shorter prompt is suspected of being cut.
const SMALLEST_USUAL: u64 = 4096;
const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub struct Window {
    served: OnceCell<Option<u64>>,
    /// What the last overflow error showed; zero before any.
    proven: AtomicU64,
    warned: AtomicBool,
}

impl Window {
    pub async fn tokens(&self, endpoint: &Endpoint, id: &str) -> Option<u64> {
        let told = match endpoint.settings.context_window.filter(|tokens| *tokens > 0) {
            Some(tokens) => Some(tokens),
            None => self.served.get_or_try_init(|| served::window(endpoint, id)).await.ok().copied().flatten(),
        };
        told.into_iter().chain(Some(self.proven.load(Relaxed)).filter(|tokens| *tokens > 0)).min()
    }

    /// Learns from an overflow error, which may have `stated` the window.
    pub fn overflowed(&self, stated: Option<u64>, conversation: &Conversation) {
        let guess = || rough_tokens(conversation).clamp(SMALLEST_GUESS, ASSUMED_TOKENS);
        self.proven.store(stated.unwrap_or_else(guess), Relaxed);
    }

    /// A warning, given once, if the server `counted` far fewer tokens than it was sent.
    pub fn truncation(&self, endpoint: &Endpoint, conversation: &Conversation, counted: u64) -> Option<String> {
        if endpoint.is_vendors_own() || counted == 0 {
            return None;
        }
        let sent = rough_tokens(conversation);
        let smallest = self.served.get().copied().flatten().unwrap_or(SMALLEST_USUAL).min(SMALLEST_USUAL);
        (sent > smallest && counted < sent / 2 && !self.warned.swap(true, Relaxed)).then(|| {
            format!(
                "The server seems to be truncating the prompt: it read {counted} tokens of about {sent}. Give it a \
                 larger context (Ollama: OLLAMA_CONTEXT_LENGTH=32768 ollama serve), or set its real size as {}.",
                endpoint.setting("context_window")
            )
        })
    }
}

/// Leaves out reasoning and media, which servers count in ways of their own.
fn rough_tokens(conversation: &Conversation) -> u64 {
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
            let said = exchange.reply().blocks.iter().map(|block| match &block.body {
                Body::Text(text) => text.len(),
                Body::Call(call) => call.arguments.len(),
                Body::Reasoning(_) => 0,
            });
            said.chain(exchange.calls().map(|(_, result)| result.text.len())).sum()
        }
    });
    ((epoch.system.len() + tools.chain(entries).sum::<usize>()) / BYTES_PER_TOKEN) as u64
}
