//! Replaces the older part of a conversation with a summary, before it outgrows the model's window.

use std::sync::Arc;

use super::context_usage::{ContextParts, bytes, share_of_window};
use super::plugin::HookEvent;
use super::{CANCELLED, Round, Run, RunReport, Step};
use crate::protocol::{Event, Outcome};
use crate::session::conversation::{Change, Conversation, Entry, UserKind};

/// In percent of the window: when to compact, and how much recent work stays as it is.
const FULL_AT: u64 = 80;
const KEPT: u64 = 20;
/// In percent of the window: how much more must come after a failed compaction, before the next try.
const TRY_AGAIN_AFTER: u64 = 5;
/// In percent of the window: the most that a reply and its results may take, and be kept because they are unseen.
const UNSEEN_KEPT: u64 = 55;
/// In percent of the window: the largest conversation that leaves room to ask for its summary in place.
const IN_PLACE_UP_TO: u64 = 90;

/// Why a conversation is being compacted.
pub(super) enum CompactionCause {
    /// `/compact`, with what the user wants the summary to keep.
    Asked(String),
    Full,
    /// The server refused the conversation, so it is taken to be too large.
    Overflow,
    /// It was refused again after a compaction, so no result is spared this time.
    SecondOverflow,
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
        let Some(change) = self.prepare_compaction(conversation, cause).await? else { return Ok(false) };
        self.keep_compaction(change).await;
        Ok(true)
    }

    pub(super) async fn keep_compaction(&self, change: Change) {
        self.link().record(change);
        self.context.read_tracker.clear();
        let restarted = self.context.fire(HookEvent::SessionStart { source: "compact" }, &self.context.cancel).await;
        restarted.context.into_iter().for_each(|context| self.link().note(context));
    }

    /// Gets a summary, and returns the change that would put it in place.
    pub(super) async fn prepare_compaction(
        &self,
        conversation: &Conversation,
        cause: CompactionCause,
    ) -> Step<Option<Change>> {
        let window = self.unless_cancelled(self.model.window()).await?;
        let entries = conversation.entries();
        let seen = replaceable(conversation, &cause, window);
        let split = if let CompactionCause::Full = cause { before_recent_work(entries, seen, window) } else { seen };
        if split == 0 || matches!(cause, CompactionCause::Full) && entries[..split].iter().all(is_summary) {
            return Ok(None);
        }
        let keep = if let CompactionCause::Asked(keep) = &cause { keep.as_str() } else { "" };
        self.run_hooks(HookEvent::BeforeCompaction { manual: matches!(cause, CompactionCause::Asked(_)), keep })
            .await?;
        self.link().emit(Event::info("Compacting the conversation..."));

        let start = conversation.first(seen);
        let is_cached = matches!(cause, CompactionCause::Asked(_) | CompactionCause::Full)
            && conversation.epoch().model == self.model.name()
            && ContextParts::of(&start).total() <= share_of_window(window, IN_PLACE_UP_TO);
        let in_place = if is_cached { self.summarise_in_place(start, keep).await? } else { None };
        let mut summary = match in_place {
            Some(summary) => summary,
            None => self.summarise_transcript(&entries[..split], keep, window).await?,
        };
        let tasks = self.unless_cancelled(self.link().request(RunReport::RunningTasks)).await?.ok_or(CANCELLED)?;
        if !tasks.is_empty() {
            summary += "\n\nThese background tasks are still running:";
            summary.extend(tasks.iter().map(|(id, description)| format!("\n- {id}: {description}")));
        }
        Ok(Some(Change::Compacted { summary, keep: entries.len() - split }))
    }
}

/// How many entries, from the start, a summary may replace. The user's unanswered messages are always spared, and so
/// are results that the model has not seen, unless they are themselves what is too large.
fn replaceable(conversation: &Conversation, cause: &CompactionCause, window: u64) -> usize {
    let (entries, answered) = (conversation.entries(), conversation.answered());
    let unanswered = entries[answered..].iter().position(|entry| entry.user_message().is_some());
    let up_to_messages = unanswered.map_or(entries.len(), |position| answered + position);
    let Some(last) = answered.checked_sub(1) else { return up_to_messages };
    let is_unseen = matches!(&*entries[last], Entry::Exchange(exchange) if exchange.calls().next().is_some());
    let room = match cause {
        CompactionCause::Asked(_) | CompactionCause::Full => share_of_window(window, UNSEEN_KEPT),
        // The window may be unknown or wrong here, so the size that was refused is the measure.
        CompactionCause::Overflow => bytes(entries) * UNSEEN_KEPT / 100,
        CompactionCause::SecondOverflow => 0,
    };
    if is_unseen && last > 0 && bytes(&entries[last..answered]) <= room { last } else { up_to_messages }
}

/// Moves `split` back, so that some recent work stays as it is.
fn before_recent_work(entries: &[Arc<Entry>], mut split: usize, window: u64) -> usize {
    let mut kept = bytes(&entries[split..]);
    // Summarise at least half. The server may count far more tokens than we estimate,
    // and we would otherwise keep everything and stay over the limit.
    let room = share_of_window(window, KEPT).min(bytes(entries) / 2);
    while split > 0 {
        kept += bytes(&entries[split - 1..split]);
        if kept > room {
            break;
        }
        split -= 1;
    }
    split
}

fn is_summary(entry: &Arc<Entry>) -> bool {
    matches!(&**entry, Entry::User(message) if message.kind == UserKind::Summary)
}
