//! Changes a conversation that has made a request fail, so that later requests don't fail in the same way.

use super::compaction::CompactionCause;
use super::context_usage::bytes;
use super::images::is_damaged;
use super::{Run, Step};
use crate::model::{Completion, ModelError, ModelErrorKind};
use crate::protocol::{Event, Outcome};
use crate::session::conversation::{Change, Content, Conversation, UserKind};
use crate::util::disk::blocking;
use crate::util::text::some_of;

/// The size of a history shorter than this is not suspected of causing an error that names no cause.
pub(super) const LARGE_BYTES: u64 = 8 * 1024;
/// New messages of this size are handed back after such an error, or every later request would hold them.
const LARGE_MESSAGE_BYTES: u64 = 32 * 1024;

impl Run {
    /// Returns a reply if getting one was part of the recovery. `None` means that the round begins again.
    pub(super) async fn recover(&mut self, conversation: Conversation, error: &ModelError) -> Step<Option<Completion>> {
        let failed = Outcome::Failed(error.to_string());
        match error.kind() {
            ModelErrorKind::Overflow => self.recover_from_overflow(&conversation, error.to_string()).await?,
            ModelErrorKind::Media if conversation.media().next().is_some() => {
                self.remove_media(conversation, error).await?
            }
            ModelErrorKind::Reasoning if conversation.entries().iter().any(|entry| entry.has_reasoning()) => {
                self.link().record(Change::Epoch(conversation.epoch().clone()));
                self.link().emit(Event::warning("The server refused its earlier reasoning. Going on without it."));
            }
            ModelErrorKind::Refused => {
                self.link().record(Change::Refused);
                return Err(failed);
            }
            ModelErrorKind::Rejected => {
                if let Some((compacted, completion)) = self.try_compacted(&conversation).await? {
                    return self.take_reply(completion, &compacted).await;
                }
                if let Some((shorter, completion)) = self.try_without_unanswered(&conversation).await? {
                    return self.take_reply(completion, &shorter).await;
                }
                let messages = conversation.entries()[conversation.answered()..].chunks(1);
                let messages = messages.filter(|entry| entry[0].user_message().is_some());
                if messages.map(bytes).sum::<u64>() > LARGE_MESSAGE_BYTES {
                    self.link().record(Change::Withdrawn);
                }
                return Err(failed);
            }
            _ => return Err(failed),
        }
        Ok(None)
    }

    /// Compacts. If that is not enough, the run fails with `problem`, and the new messages are handed back.
    pub(super) async fn recover_from_overflow(&mut self, conversation: &Conversation, problem: String) -> Step {
        self.overflows += 1;
        let cause = match self.overflows {
            1 => Some(CompactionCause::Overflow),
            // Only results that the first compaction spared leave more to take out.
            2 if conversation.answered() > 0 => Some(CompactionCause::SecondOverflow),
            _ => None,
        };
        if let Some(cause) = cause
            && self.compact(conversation, cause).await?
        {
            return Ok(());
        }
        self.link().record(Change::Withdrawn);
        Err(Outcome::Failed(problem))
    }

    /// An error that names no cause may be an overflow in words that we don't know. This sends a compacted copy of the
    /// conversation once, and keeps the compaction only if a reply comes.
    async fn try_compacted(&self, conversation: &Conversation) -> Step<Option<(Conversation, Completion)>> {
        if bytes(&conversation.entries()[..conversation.answered()]) <= LARGE_BYTES {
            return Ok(None);
        }
        self.link().emit(Event::info("The server rejected the request, perhaps for its length."));
        let change = match self.prepare_compaction(conversation, CompactionCause::Overflow).await {
            Err(Outcome::Failed(_)) => None,
            other => other?,
        };
        if let Some(change) = change {
            let mut compacted = conversation.clone();
            compacted.apply(change.clone());
            if let Ok(completion) = self.request_reply(&compacted).await? {
                self.keep_compaction(change).await;
                return Ok(Some((compacted, completion)));
            }
        }
        self.link().emit(Event::info("That did not help, so the conversation is left as it was."));
        Ok(None)
    }

    /// A message or a tool result that the server rejects would also fail each later turn. If the latest prompt follows
    /// some that never got a reply, this sends a copy without them once, and keeps that only if a reply comes.
    async fn try_without_unanswered(&self, conversation: &Conversation) -> Step<Option<(Conversation, Completion)>> {
        let (entries, answered) = (conversation.entries(), conversation.answered());
        let is_prompt =
            |at: &usize| entries[*at].user_message().is_some_and(|message| message.kind == UserKind::Prompt);
        let Some(prompt) = (answered..entries.len()).rfind(is_prompt) else { return Ok(None) };
        if conversation.first(prompt).unanswered().next().is_none() && !conversation.first(answered).awaits_reply() {
            return Ok(None);
        }
        let (change, mut shorter) = (Change::Rejected { keep: entries.len() - prompt }, conversation.clone());
        shorter.apply(change.clone());
        let Ok(completion) = self.request_reply(&shorter).await? else { return Ok(None) };
        self.link().record(change);
        Ok(Some((shorter, completion)))
    }

    /// Removes the images or PDFs that are most likely at fault, and all of them only when no suspect is left.
    async fn remove_media(&mut self, conversation: Conversation, error: &ModelError) -> Step {
        let (copy, max_count) = (conversation.clone(), self.model.image_limits().max_count);
        let is_first_try = !std::mem::replace(&mut self.has_removed_media, true);
        let suspects = self.unless_cancelled(blocking(move || suspects(&copy, max_count, is_first_try))).await?;
        let names = conversation.media().enumerate().filter(|(position, _)| suspects.contains(position));
        if let Some(names) = some_of(names.map(|(_, attachment)| attachment.name.clone()).collect()) {
            self.link().record(Change::MediaRemoved(suspects));
            self.link().emit(Event::warning(format!("Going on without {names}. {error}")));
            return Ok(());
        }
        self.link().record(Change::MediaDropped);
        if has_prompt_with_media(&conversation) {
            return Err(Outcome::Failed(error.to_string()));
        }
        self.link().emit(Event::warning(format!("Going on without images and PDFs. {error}")));
        Ok(())
    }
}

/// The positions, among the conversation's images and PDFs, of those to remove. It never picks all of them. Blocks.
fn suspects(conversation: &Conversation, max_count: Option<usize>, is_first_try: bool) -> Vec<usize> {
    let media: Vec<_> = conversation.media().collect();
    // The results of the last reply's calls are new to the model too.
    let first_new = conversation.first(conversation.answered().saturating_sub(1)).media().count();
    let new = first_new..media.len();
    let size = |position: &usize| match &media[*position].content {
        Content::Image { base64, .. } | Content::Pdf { base64 } => base64.len(),
        Content::Text(text) => text.len(),
    };
    // Going well below the limit saves losing the prompt cache again with the next image.
    let oldest = max_count.filter(|limit| media.len() > *limit).map(|limit| 0..media.len() - limit.div_ceil(2));
    // A prompt whose attachments may all be refused is better handed back than sent without some.
    let may_guess = is_first_try && !(first_new == 0 && has_prompt_with_media(conversation));
    let groups = [
        oldest.into_iter().flatten().collect(),
        new.clone().filter(|position| is_damaged(media[*position])).collect(),
        new.clone().max_by_key(size).filter(|_| may_guess).into_iter().collect(),
        new.collect::<Vec<_>>(),
    ];
    groups.into_iter().find(|group| (1..media.len()).contains(&group.len())).unwrap_or_default()
}

fn has_prompt_with_media(conversation: &Conversation) -> bool {
    conversation.unanswered().any(|message| message.kind == UserKind::Prompt && message.media().next().is_some())
}
