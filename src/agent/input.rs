//! The two ends of a round: taking waiting messages before it, and deciding what a stop means.

use super::plugin::Moment;
use super::{CANCELLED, Next, Report, Round, Run, Step, Ticket};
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
            match self.unless_cancelled(self.link().request(Report::Next)).await?.ok_or(CANCELLED)? {
                Next::Message { ticket, text, is_steer } => self.clear(ticket, text, is_steer).await?,
                Next::Round(round) => return Ok(Some(round)),
                Next::Done => return Ok(None),
                Next::Limited(reason) => return Err(Outcome::Limited(reason)),
            }
        }
    }

    /// `text` is there when a person wrote the message, and then hooks have their say.
    async fn clear(&mut self, ticket: Ticket, text: Option<String>, is_steer: bool) -> Step {
        let verdict = match &text {
            Some(text) => self.consult(Moment::Prompt(text)).await?,
            None => Default::default(),
        };
        self.streak = Default::default();
        match verdict.block {
            Some(reason) if !is_steer => return Err(Outcome::Limited(format!("A hook blocked the message: {reason}"))),
            Some(reason) => self.link().report(Report::Blocked { ticket, reason }),
            None => self.link().report(Report::Cleared { ticket, context: verdict.context }),
        }
        Ok(())
    }

    /// The model has stopped calling tools.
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
        if self.around.hooks.is_none() {
            return Ok(());
        }
        // With a steer waiting, this is no stop.
        let Some(task) = self.link().request(Report::Stopping).await else { return Ok(()) };
        let agent = self.around.agent.as_deref();
        let verdict = self.consult(Moment::Stop { task, agent, answer, repeated: self.sent_back > 0 }).await?;
        match verdict.block {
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
