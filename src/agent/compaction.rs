//! Replaces the older part of a conversation with a summary, before it outgrows the model's window.

use std::sync::Arc;

use async_trait::async_trait;

use super::plugin::HookEvent;
use super::{EngineLink, Round, Run, Step};
use crate::model::{Completion, ModelError, ModelErrorKind, ModelRequest, ReplyListener, ReplyProgress};
use crate::protocol::{Event, Outcome, Usage};
use crate::session::conversation::{
    Attachment, Body, Change, Content, Conversation, Entry, Epoch, UserKind, UserMessage,
};
use crate::util::text::{cut_middle, head};

const BYTES_A_TOKEN: u64 = 4;
const TOKENS_AN_IMAGE: u64 = 1500;
/// In percent of the window: when to compact, and how much recent work stays as it is.
const FULL_AT: u64 = 80;
const KEPT: u64 = 20;
/// In percent of the window: how much more must come after a failed compaction, before the next try.
const TRY_AGAIN_AFTER: u64 = 5;
/// How much of one result or call the summariser reads.
const RESULT_BYTES: usize = 4000;
const SMALLEST_PIECE: usize = 500;

const SUMMARISER: &str = "\
You summarise a coding agent's conversation so that it can carry on from your summary alone. Give the user's goals \
and constraints, decisions made, files read or changed, commands run and their results, and what is still to do. \
Keep exact names, paths and errors. Reply with the summary only.";

/// Why a conversation is being compacted.
pub(super) enum CompactionCause {
    /// `/compact`, with what the user wants the summary to keep.
    Asked(String),
    Full,
    Overflow,
}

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
        let (epoch, entries) = (conversation.epoch(), conversation.entries());
        let specs = epoch.tools.iter().map(|spec| spec.description.len() + spec.parameters.0.len());
        let estimate = (epoch.system.len() + specs.sum::<usize>()) as u64 / BYTES_A_TOKEN + tokens(entries);
        estimate.max(self.tokens.saturating_add(tokens(entries.get(self.entries..).unwrap_or_default())))
    }
}

impl Run {
    /// Returns whether the conversation changed. A failure here does not end the run, since the conversation still
    /// fits.
    pub(super) async fn compact_if_due(&mut self, round: &Round) -> Step<bool> {
        self.failed_compaction_tokens = self.failed_compaction_tokens.min(round.tokens);
        let Some(cause) = self.needs_compaction(round).await? else { return Ok(false) };
        match self.compact(&round.conversation, cause).await {
            Err(Outcome::Failed(reason)) => {
                self.link().emit(Event::warning(reason));
                self.failed_compaction_tokens = round.tokens;
                Ok(false)
            }
            compacted => compacted,
        }
    }

    async fn needs_compaction(&self, round: &Round) -> Step<Option<CompactionCause>> {
        if let Some(keep) = &round.compact {
            return Ok(Some(CompactionCause::Asked(keep.clone())));
        }
        // Before the first reply there is nothing to summarise, so the first request need not wait for the window size.
        if round.conversation.answered() == 0 {
            return Ok(None);
        }
        let percent = self.unless_cancelled(self.model.window()).await? / 100;
        let limit = (percent * FULL_AT).max(self.failed_compaction_tokens.saturating_add(percent * TRY_AGAIN_AFTER));
        Ok((round.tokens > limit).then_some(CompactionCause::Full))
    }

    /// False where there was nothing worth summarising. History changes only on success.
    pub(super) async fn compact(&self, conversation: &Conversation, cause: CompactionCause) -> Step<bool> {
        let window = self.unless_cancelled(self.model.window()).await?;
        let entries = conversation.entries();
        let split = split_point(conversation, &cause, window);
        let is_summary =
            |entry: &Arc<Entry>| matches!(&**entry, Entry::User(message) if message.kind == UserKind::Summary);
        if split == 0 || matches!(cause, CompactionCause::Full) && entries[..split].iter().all(is_summary) {
            return Ok(false);
        }
        let keep = if let CompactionCause::Asked(keep) = &cause { keep.as_str() } else { "" };
        self.run_hooks(HookEvent::BeforeCompaction { manual: matches!(cause, CompactionCause::Asked(_)), keep })
            .await?;
        self.link().emit(Event::info("Compacting the conversation..."));

        let transcript: String = entries[..split].iter().map(|entry| as_text(entry)).collect();
        let summary = self.summarise(&transcript, keep, window).await?;
        self.link().record(Change::Compacted { summary, keep: entries.len() - split });
        self.context.read_tracker.clear();
        Ok(true)
    }

    /// Works through the transcript in pieces, which halve whenever the server finds one too large.
    async fn summarise(&self, mut rest: &str, keep: &str, window: u64) -> Step<String> {
        let failed =
            |why: String| Outcome::Failed(format!("Compaction failed, and the conversation is unchanged. {why}"));
        let mut piece_bytes = (window.saturating_mul(BYTES_A_TOKEN) as usize / 2).max(SMALLEST_PIECE);
        let mut summary = String::new();
        while !rest.is_empty() {
            let piece = head(rest, piece_bytes);
            let so_far = cut_middle(&summary, piece_bytes.max(RESULT_BYTES));
            match self.unless_cancelled(self.ask_for_summary(&so_far, piece, keep)).await? {
                Ok(completion) => {
                    self.account(&completion);
                    summary = completion.reply.text().trim().to_owned();
                    if summary.is_empty() {
                        return Err(failed("The model gave an empty summary.".into()));
                    }
                    rest = &rest[piece.len()..];
                }
                Err(error) if matches!(error.kind(), ModelErrorKind::Overflow) && piece.len() > SMALLEST_PIECE => {
                    piece_bytes = piece.len() / 2;
                }
                Err(error) => return Err(failed(error.to_string())),
            }
        }
        Ok(summary)
    }

    async fn ask_for_summary(&self, so_far: &str, piece: &str, keep: &str) -> Result<Completion, ModelError> {
        let mut text = String::new();
        if !so_far.is_empty() {
            text += &format!("Your summary of what came before, to be merged in:\n{so_far}\n\n");
        }
        text += &format!("<conversation>\n{piece}</conversation>\n\nSummarise the conversation.");
        if !keep.is_empty() {
            text += &format!(" The user asks you to keep: {keep}");
        }
        let mut conversation = Conversation::default();
        conversation.apply(Change::Epoch(Epoch {
            model: self.model.name().into(),
            system: SUMMARISER.into(),
            ..Epoch::default()
        }));
        conversation.apply(Change::User(UserMessage::new(UserKind::Prompt, text)));
        let request =
            ModelRequest { conversation: &conversation, allow_tools: false, cache_key: &self.context.session.0 };
        self.model.ask(request, &mut RetryListener(self.link())).await
    }
}

/// How many entries, from the start, are replaced by the summary. Messages of the user's that have no answer yet are
/// always kept.
fn split_point(conversation: &Conversation, cause: &CompactionCause, window: u64) -> usize {
    let (entries, answered) = (conversation.entries(), conversation.answered());
    let unanswered = entries[answered..].iter().position(|entry| entry.user_message().is_some());
    let mut split = unanswered.map_or(entries.len(), |position| answered + position);
    if let CompactionCause::Full = cause {
        let mut kept = bytes(&entries[split..]);
        // Summarise at least half. The server may count far more tokens than we estimate,
        // and we would otherwise keep everything and stay over the limit.
        let room = (window / 100 * KEPT).saturating_mul(BYTES_A_TOKEN).min(bytes(entries) / 2);
        while split > 0 {
            kept += bytes(&entries[split - 1..split]);
            if kept > room {
                break;
            }
            split -= 1;
        }
    }
    split
}

fn tokens(entries: &[Arc<Entry>]) -> u64 {
    bytes(entries) / BYTES_A_TOKEN
}

fn bytes(entries: &[Arc<Entry>]) -> u64 {
    let attached = |attachment: &Attachment| match &attachment.content {
        Content::Text(text) => text.len(),
        Content::Image { .. } | Content::Pdf { .. } => (TOKENS_AN_IMAGE * BYTES_A_TOKEN) as usize,
    };
    let bytes = entries.iter().map(|entry| match &**entry {
        Entry::User(message) => message.text.len() + message.attachments.iter().map(attached).sum::<usize>(),
        Entry::Exchange(exchange) => {
            let said = exchange.reply().blocks.iter().map(|block| match &block.body {
                Body::Text(text) | Body::Reasoning(text) => text.len(),
                Body::Call(call) => call.name.len() + call.arguments.len(),
            });
            let results = exchange
                .calls()
                .map(|(_, result)| result.text.len() + result.media.iter().map(attached).sum::<usize>());
            said.chain(results).sum()
        }
    });
    bytes.sum::<usize>() as u64
}

fn as_text(entry: &Entry) -> String {
    match entry {
        Entry::User(message) => {
            let speaker = match message.kind {
                UserKind::Prompt | UserKind::Steer => "User".into(),
                UserKind::Shell => format!("The user ran {}", message.as_typed()),
                UserKind::Note | UserKind::TaskResult => "Notice, not from the user".into(),
                UserKind::Summary => "Summary of what came before".into(),
            };
            let attached = message.attachments.iter().map(|attachment| match &attachment.content {
                Content::Text(text) => format!("Attached {}: {}\n", attachment.name, cut_middle(text, RESULT_BYTES)),
                _ => format!("Attached {}\n", attachment.name),
            });
            format!("{speaker}: {}\n{}", message.text, attached.collect::<String>())
        }
        Entry::Exchange(exchange) => {
            let calls = exchange.calls().map(|(call, result)| {
                let [arguments, result] = [&call.arguments, &result.text].map(|text| cut_middle(text, RESULT_BYTES));
                format!("Call: {} {arguments}\nResult: {result}\n", call.name)
            });
            format!("Agent: {}\n{}", exchange.reply().text(), calls.collect::<String>())
        }
    }
}

/// Reports the retries and warnings of a summary's request, but not its text, which is not for the screen.
struct RetryListener<'a>(&'a EngineLink);

#[async_trait]
impl ReplyListener for RetryListener<'_> {
    fn on_estimate(&mut self, charge: crate::model::Charge) {
        self.0.report(super::RunReport::Used(charge));
    }

    async fn on_progress(&mut self, progress: ReplyProgress) {
        match progress {
            ReplyProgress::Retrying { reason, wait } => self.0.emit(Event::Retrying { reason, wait }),
            ReplyProgress::Warning(text) => self.0.emit(Event::warning(text)),
            ReplyProgress::Text(_) | ReplyProgress::Reasoning(_) | ReplyProgress::Note(_) => {}
        }
    }
}
