//! Asks the model for the summary that a compaction needs.

use std::sync::Arc;

use async_trait::async_trait;

use super::context_usage::{bytes, share_of_window};
use super::recovery::LARGE_BYTES;
use super::{EngineLink, Run, Step};
use crate::model::{Completion, ModelError, ModelErrorKind, ModelRequest, ReplyEnding, ReplyListener, ReplyProgress};
use crate::protocol::{Event, Outcome};
use crate::session::conversation::{Change, Content, Conversation, Entry, Epoch, UserKind, UserMessage};
use crate::util::text::{cut_middle, head};

/// How much of one result or call a transcript holds.
const RESULT_BYTES: usize = 4000;
const SMALLEST_PIECE: usize = 500;
/// In percent of the window.
const FIRST_PIECE: u64 = 50;

const SUMMARISER: &str = "You summarise a coding agent's conversation so that it can carry on from your summary alone.";
const IN_PLACE: &str = "This conversation is about to be replaced by a summary. Call no tool now. Summarise the \
    conversation so that you can carry on from the summary alone.";
const CONTENTS: &str = "Give the user's goals, decisions made, files read or changed, commands run and their results, \
    and what is still to do. Quote each standing instruction of the user's word for word, also those in an earlier \
    summary. Keep exact names, paths and errors. Reply with the summary only.";

impl Run {
    /// Appends the question to the conversation itself, so that the provider's prompt cache serves the rest.
    /// `None` means that this did not work, and that a transcript might.
    pub(super) async fn summarise_in_place(&self, mut conversation: Conversation, keep: &str) -> Step<Option<String>> {
        let is_large = bytes(conversation.entries()) > LARGE_BYTES;
        conversation.apply(Change::User(UserMessage::note(format!("{IN_PLACE} {CONTENTS}{}", wish(keep)))));
        match self.ask_for_summary(&conversation).await? {
            // Some servers ignore `tool_choice`, and their model goes on with the work.
            Ok(completion) if completion.reply.calls().next().is_some() => Ok(None),
            Ok(completion) => Ok(summary_of(&completion).ok()),
            Err(error) => match error.kind() {
                ModelErrorKind::Overflow | ModelErrorKind::Media | ModelErrorKind::Reasoning => Ok(None),
                ModelErrorKind::Rejected if is_large => Ok(None),
                _ => Err(failed(&error.to_string())),
            },
        }
    }

    /// Works through a transcript in pieces, which halve whenever the server finds one too large.
    pub(super) async fn summarise_transcript(&self, entries: &[Arc<Entry>], keep: &str, window: u64) -> Step<String> {
        let transcript: String = entries.iter().map(|entry| as_text(entry)).collect();
        let mut rest = transcript.as_str();
        let mut piece_bytes = (share_of_window(window, FIRST_PIECE) as usize).max(SMALLEST_PIECE);
        let mut summary = String::new();
        while !rest.is_empty() {
            let piece = head(rest, piece_bytes);
            let so_far = cut_middle(&summary, piece_bytes.max(RESULT_BYTES));
            match self.ask_for_summary(&self.question_about(&so_far, piece, keep)).await? {
                Ok(completion) => (summary, rest) = (summary_of(&completion)?, &rest[piece.len()..]),
                Err(error) => match error.kind() {
                    ModelErrorKind::Overflow if piece.len() > SMALLEST_PIECE => piece_bytes = piece.len() / 2,
                    ModelErrorKind::Rejected if piece.len() as u64 > LARGE_BYTES => piece_bytes = piece.len() / 2,
                    _ => return Err(failed(&error.to_string())),
                },
            }
        }
        Ok(summary)
    }

    fn question_about(&self, so_far: &str, piece: &str, keep: &str) -> Conversation {
        let mut text = String::new();
        if !so_far.is_empty() {
            text += &format!("Your summary of what came before, to be merged in:\n{so_far}\n\n");
        }
        text += &format!("<conversation>\n{piece}</conversation>\n\nSummarise the conversation.{}", wish(keep));
        let (model, system) = (self.model.name().into(), format!("{SUMMARISER} {CONTENTS}"));
        let mut conversation = Conversation::default();
        conversation.apply(Change::Epoch(Epoch { model, system, ..Epoch::default() }));
        conversation.apply(Change::User(UserMessage::new(UserKind::Prompt, text)));
        conversation
    }

    async fn ask_for_summary(&self, conversation: &Conversation) -> Step<Result<Completion, ModelError>> {
        let request = ModelRequest { conversation, allow_tools: false, cache_key: &self.context.cache_key };
        let answer = self.unless_cancelled(self.model.ask(request, &mut RetryListener(self.link()))).await?;
        Ok(answer.inspect(|completion| self.account(completion)))
    }
}

fn wish(keep: &str) -> String {
    if keep.is_empty() { String::new() } else { format!(" The user asks you to keep: {keep}") }
}

fn summary_of(completion: &Completion) -> Step<String> {
    match (&completion.ending, completion.reply.text().trim()) {
        (ReplyEnding::Refused(reason), _) => Err(failed(reason)),
        (ReplyEnding::Broken(_) | ReplyEnding::WindowFull, _) => Err(failed("The summary broke off.")),
        (_, "") => Err(failed("The model gave an empty summary.")),
        (_, summary) => Ok(summary.into()),
    }
}

fn failed(why: &str) -> Outcome {
    Outcome::Failed(format!("Compaction failed, and the conversation is unchanged. {why}"))
}

fn as_text(entry: &Entry) -> String {
    match entry {
        Entry::User(message) => {
            let speaker = match message.kind {
                UserKind::Prompt | UserKind::Steer => "User".into(),
                UserKind::Shell => format!("The user ran {}", message.as_typed()),
                UserKind::Check => format!("The finish line {} failed", message.as_typed()),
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
            ReplyProgress::Text(_)
            | ReplyProgress::Reasoning(_)
            | ReplyProgress::Note(_)
            | ReplyProgress::Call { .. } => {}
        }
    }
}
