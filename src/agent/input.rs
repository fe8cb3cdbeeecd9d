//! The user's part in a run: taking the waiting messages before a round, and asking the Stop hooks after the last.

use super::plugin::HookEvent;
use super::{CANCELLED, MessageId, NextStep, Round, Run, RunReport, Step};
use crate::protocol::{Event, Outcome};

/// How often Stop hooks may send one run back to work.
const MAX_SENT_BACK: u32 = 5;

impl Run {
    /// Delivers every waiting message. `None` means that the run is done.
    pub(super) async fn next_round(&mut self) -> Step<Option<Round>> {
        self.unless_cancelled(self.link().wait_for_room()).await?;
        loop {
            match self.unless_cancelled(self.link().request(RunReport::Next)).await?.ok_or(CANCELLED)? {
                NextStep::Message { message_id, text, is_steer } => {
                    self.check_message(message_id, text, is_steer).await?
                }
                NextStep::Check { shell, command } => self.check(shell, &command).await?,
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
        self.loop_guard = Default::default();
        match hook_result.block {
            Some(reason) if !is_steer => return Err(Outcome::Limited(format!("A hook blocked the message: {reason}"))),
            Some(reason) => self.link().report(RunReport::MessageBlocked { message_id, reason }),
            None => self.link().report(RunReport::MessageAccepted { message_id, context: hook_result.context }),
        }
        Ok(())
    }

    pub(super) async fn ask_stop_hooks(&mut self, answer: &str) -> Step {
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
