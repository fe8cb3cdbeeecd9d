//! Measures how much of the context window a conversation takes, and what takes it.

use std::sync::Arc;

use crate::protocol::Usage;
use crate::session::conversation::{Attachment, Body, Content, Conversation, Entry, ToolSpec};

pub(super) const BYTES_A_TOKEN: u64 = 4;
const TOKENS_AN_IMAGE: u64 = 1500;

/// Measures how much of the context window a conversation takes, from the server's last token count where there is one.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContextUsage {
    tokens: u64,
    /// How many entries that count covered.
    entries: usize,
}

impl ContextUsage {
    pub fn new(usage: Usage, conversation: &Conversation) -> Self {
        Self { tokens: usage.input.saturating_add(usage.output), entries: conversation.entries().len() }
    }

    /// The number of tokens. A server that silently truncates reports too few, so our own estimate is the lower bound.
    pub fn read(&self, conversation: &Conversation) -> u64 {
        let uncounted = bytes(conversation.entries().get(self.entries..).unwrap_or_default()) / BYTES_A_TOKEN;
        (ContextParts::of(conversation).total() / BYTES_A_TOKEN).max(self.tokens.saturating_add(uncounted))
    }
}

/// The size in bytes of each kind of thing that a request holds.
#[derive(Default)]
pub struct ContextParts {
    system: usize,
    tools: usize,
    mcp_tools: usize,
    messages: usize,
    replies: usize,
    results: usize,
    media: usize,
}

impl ContextParts {
    pub fn of(conversation: &Conversation) -> Self {
        let epoch = conversation.epoch();
        let mut parts = Self { system: epoch.system.len(), ..Self::of_entries(conversation.entries()) };
        for ToolSpec { name, description, parameters } in &epoch.tools {
            let part = if name.starts_with("mcp__") { &mut parts.mcp_tools } else { &mut parts.tools };
            *part += description.len() + parameters.0.len();
        }
        parts
    }

    /// Divides `tokens` among the parts by their size, largest first. Empty parts are left out.
    pub fn shares(&self, tokens: u64) -> Vec<(&'static str, u64)> {
        let share = |bytes: usize| tokens.saturating_mul(bytes as u64) / self.total();
        let parts = self.named().into_iter().filter(|(_, bytes)| *bytes > 0);
        let mut shares: Vec<_> = parts.map(|(name, bytes)| (name, share(bytes))).collect();
        shares.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
        shares
    }

    pub(super) fn total(&self) -> u64 {
        self.named().iter().map(|(_, bytes)| *bytes as u64).sum()
    }

    fn named(&self) -> [(&'static str, usize); 7] {
        [
            ("system prompt, instructions and skills", self.system),
            ("built-in tools", self.tools),
            ("MCP tools", self.mcp_tools),
            ("messages", self.messages),
            ("replies and reasoning", self.replies),
            ("tool results", self.results),
            ("images and PDFs", self.media),
        ]
    }

    fn of_entries(entries: &[Arc<Entry>]) -> Self {
        let mut parts = Self::default();
        for entry in entries {
            match &**entry {
                Entry::User(message) => {
                    parts.messages += message.text.len();
                    parts.attach(&message.attachments);
                }
                Entry::Exchange(exchange) => {
                    for block in &exchange.reply().blocks {
                        parts.replies += match &block.body {
                            Body::Text(text) | Body::Reasoning(text) => text.len(),
                            Body::Call(call) => call.name.len() + call.arguments.len(),
                        };
                    }
                    for (_, result) in exchange.calls() {
                        parts.results += result.text.len();
                        parts.attach(&result.media);
                    }
                    parts.messages += exchange.wire_remarks().iter().map(String::len).sum::<usize>();
                }
            }
        }
        parts
    }

    fn attach(&mut self, attachments: &[Attachment]) {
        for attachment in attachments {
            match &attachment.content {
                Content::Text(text) => self.messages += text.len(),
                Content::Image { .. } | Content::Pdf { .. } => self.media += (TOKENS_AN_IMAGE * BYTES_A_TOKEN) as usize,
            }
        }
    }
}

pub(super) fn bytes(entries: &[Arc<Entry>]) -> u64 {
    ContextParts::of_entries(entries).total()
}

/// How many bytes fill about `percent` of a window of this many tokens.
pub(super) fn share_of_window(window: u64, percent: u64) -> u64 {
    window.saturating_mul(BYTES_A_TOKEN * percent) / 100
}
