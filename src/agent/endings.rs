//! Decides what to do about a reply that is no answer: one that was refused, broke off, met the output cap or is empty.

use std::time::Duration;

use super::{Run, Step};
use crate::model::{Completion, ReplyEnding};
use crate::protocol::{Event, Outcome};
use crate::session::conversation::{Body, Change, Conversation};

/// How often in a row a reply that broke off is asked for again.
const MAX_BROKEN_REPLIES: u32 = 2;

pub(super) const CUT_OFF_NOTE: &str = "Your reply was cut off at the output limit, and an unfinished tool call in it \
    was not run. Go on in smaller steps.";
const EMPTY_NOTE: &str = "Your reply had no text and no tool call. Go on with the work, or give your answer.";

impl Run {
    /// Records a reply that can be used. `None` means that it was discarded, and the round begins again.
    pub(super) async fn take_reply(
        &mut self,
        completion: Completion,
        conversation: &Conversation,
    ) -> Step<Option<Completion>> {
        if completion.ending.is_usable() {
            self.link().record(Change::Reply(completion.reply.clone()));
        }
        self.account(&completion);
        match &completion.ending {
            ReplyEnding::Whole | ReplyEnding::CutOff => {
                (self.overflows, self.broken_replies, self.has_removed_media) = (0, 0, false);
                return Ok(Some(completion));
            }
            ReplyEnding::Refused(reason) => {
                self.link().record(Change::Refused);
                return Err(Outcome::Failed(format!("{reason}\nWord the request differently, or change with /model.")));
            }
            ReplyEnding::WindowFull => {
                let reason = "The reply ran out of room in the context window";
                self.discard_reply(reason);
                self.recover_from_overflow(conversation, format!("{reason}.\n/new starts afresh.")).await?;
            }
            ReplyEnding::Broken(reason) => {
                let reason = format!("The provider ended the reply early ({reason})");
                if self.broken_replies == MAX_BROKEN_REPLIES {
                    return Err(Outcome::Failed(format!("{reason}.\n/continue tries again.")));
                }
                self.broken_replies += 1;
                self.discard_reply(&reason);
            }
        }
        Ok(None)
    }

    fn discard_reply(&self, reason: &str) {
        self.link().emit(Event::Retrying { reason: reason.into(), wait: Duration::ZERO });
    }

    /// Handles a reply that calls no tool.
    pub(super) async fn conclude(&mut self, completion: &Completion) -> Step {
        if completion.ending == ReplyEnding::CutOff {
            self.link().note(CUT_OFF_NOTE);
            return Err(Outcome::Limited(
                "The reply was cut off at the output cap. /continue goes on; max_output_tokens raises the cap.".into(),
            ));
        }
        let answer = completion.reply.text();
        if answer.trim().is_empty() {
            if self.was_refused {
                return Err(Outcome::Limited("A tool call was refused, and the model gave no answer.".into()));
            }
            if !std::mem::replace(&mut self.was_empty, true) {
                self.link().note(EMPTY_NOTE);
                return Ok(());
            }
            let has_reasoned = completion.reply.blocks.iter().any(|block| matches!(block.body, Body::Reasoning(_)));
            let problem = if has_reasoned { "held only reasoning" } else { "was empty" };
            let problem = format!("The model's reply {problem}, also when it was asked again.");
            if !self.has_run_tools {
                return Err(Outcome::Failed(format!("{problem}\nTry again, or change with /model.")));
            }
            self.link().emit(Event::warning(problem));
        }
        (self.was_refused, self.was_empty) = (false, false);
        self.ask_stop_hooks(&answer).await
    }
}
