//! The agent loop, which turns and tasks share: ask the model, run its tools, take steers, repeat.

mod ask;
mod calls;
mod check;
mod compaction;
mod context_usage;
mod endings;
mod hook_parts;
mod host;
mod images;
mod input;
mod link;
mod lists;
mod loop_guard;
mod masking;
mod outside_tools;
mod path_instructions;
pub mod plugin;
mod prompt;
mod recovery;
mod run;
mod schema;
mod summary;
mod toolbox;
mod user_commands;

pub use check::{ChangesSoFar, CheckResult};
pub use context_usage::{ContextParts, ContextUsage};
pub use images::fit_image;
pub use link::{EngineLink, MessageId, NextStep, Round, RunId, RunReport};
pub use lists::ListEntry;
pub use prompt::RunRole;
pub use run::{Run, RunContext, RunSetup};
pub use toolbox::Toolbox;

use crate::protocol::Outcome;

/// The result of one step of a run: `Ok` goes on, and `Err` ends the run with that outcome. A cancel is such an
/// outcome, not an error.
type Step<T = ()> = Result<T, Outcome>;

const CANCELLED: Outcome = Outcome::Interrupted(None);

impl Run {
    pub async fn work(mut self) -> Outcome {
        let outcome = self.rounds().await.err().unwrap_or(Outcome::Done);
        self.model.wind_down().await;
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
