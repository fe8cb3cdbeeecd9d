//! The agent loop, which turns and tasks share: ask the model, run its tools, take steers, repeat.

mod ask;
mod calls;
mod compaction;
mod errands;
mod host;
mod input;
mod link;
pub mod plugin;
mod prompt;
mod run;
mod toolbox;

pub use compaction::Gauge;
pub use link::{Link, Next, Report, Round, RunId, Ticket};
pub use prompt::Role;
pub use run::{Run, Surroundings};
pub use toolbox::Toolbox;

use crate::protocol::Outcome;

/// Goes on, or ends the run with an outcome. A cancel is one such outcome, not an error.
type Step<T = ()> = Result<T, Outcome>;

const CANCELLED: Outcome = Outcome::Interrupted(None);

impl Run {
    pub async fn work(mut self) -> Outcome {
        let outcome = self.rounds().await.err().unwrap_or(Outcome::Done);
        self.close_undo_step().await;
        outcome
    }

    /// The engine ends the loop once the model has stopped and no steer is left.
    async fn rounds(&mut self) -> Step {
        while let Some(round) = self.next_round().await? {
            let tools = self.gather_tools().await?;
            let Some(completion) = self.ask_model(round, &tools).await? else { continue };
            if completion.reply.calls().next().is_some() {
                self.run_calls(&completion, &tools).await?;
            } else {
                self.conclude(&completion).await?;
            }
        }
        Ok(())
    }
}
