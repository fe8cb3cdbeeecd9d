//! The two ends of a round: taking the waiting messages before it, and deciding what to do when the model stops.

use super::plugin::HookEvent;
use super::{CANCELLED, MessageId, NextStep, Round, Run, RunReport, Step};
use crate::model::Completion;
use crate::protocol::{Event, Outcome};

/// How often Stop hooks may send one run back to work.
const MAX_SENT_BACK: u32 = 5;

pub(super) const CUT_OFF_NOTE: &str = "Your reply was cut off at the output limit, and an unfinished tool call in it \
    was not run. Go on in smaller steps.";

impl Run {
    /// Delivers every waiting message. `None` means that the run is done.
    pub(super) async fn next_round(&mut self) -> Step<Option<Round>> {
        self.unless_cancelled(self.link().wait_for_room()).await?;
        loop {
            match self.unless_cancelled(self.link().request(RunReport::Next)).await?.ok_or(CANCELLED)? {
                NextStep::Message { message_id, text, is_steer } => {
                    self.check_message(message_id, text, is_steer).await?
                }
                NextStep::Round(round) => return Ok(Some(round)),
                NextStep::Done => return Ok(None),
                NextStep::Limited(reason) => return Err(Outcome::Limited(reason)),
            }
        }
    }

    /// Lets hooks accept or block a waiting message. `text` is `None` for a message that no person wrote, which hooks
    /// don't see.
    async fn check_message(&mut self, message_id: MessageId, text: Option<String>, is_steer: bool) -> Step {
        let hook_result = match &text {
            Some(text) => self.run_hooks(HookEvent::Prompt(text)).await?,
            None => Default::default(),
        };
        self.repeated_calls = Default::default();
        match hook_result.block {
            Some(reason) if !is_steer => return Err(Outcome::Limited(format!("A hook blocked the message: {reason}"))),
            Some(reason) => self.link().report(RunReport::MessageBlocked { message_id, reason }),
            None => self.link().report(RunReport::MessageAccepted { message_id, context: hook_result.context }),
        }
        Ok(())
    }

    /// Handles a reply that calls no tool.
    pub(super) async fn conclude(&mut self, completion: &Completion) -> Step {
        if completion.cut_off {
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
            self.link().emit(Event::warning("The model's reply was empty."));
        }
        self.was_refused = false;
        self.ask_stop_hooks(&answer).await
    }

    async fn ask_stop_hooks(&mut self, answer: &str) -> Step {
        if self.context.hooks.is_none() {
            return Ok(());
        }
        // If a steer is waiting, the turn goes on anyway, so the Stop hooks are skipped.
        let Some(task) = self.link().request(RunReport::Stopping).await else { return Ok(()) };
        let agent = self.context.agent.as_deref();
        let hook_result = self.run_hooks(HookEvent::Stop { task, agent, answer, repeated: self.sent_back > 0 }).await?;
        match hook_result.block {
            Some(_) if self.sent_back == MAX_SENT_BACK => self.link().emit(Event::warning(format!(
                "A Stop hook has sent the model back to work {MAX_SENT_BACK} times, so it is ignored now."
            ))),
            Some(reason) => {
                self.sent_back += 1;
                self.link().emit(Event::info(format!("A Stop hook says to go on: {reason}")));
                self.link().note(format!("A hook of the user's says that the work is not done: {reason}"));
            }
            None => {}
        }
        Ok(())
    }
}
