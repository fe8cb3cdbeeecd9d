//! A run: one turn or task, as a value that holds all it works with.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::loop_guard::LoopGuard;
use super::plugin::{HookContext, HookEvent, HookResult, Hooks, PathInstructions};
use super::{CANCELLED, EngineLink, Step, Toolbox};
use crate::model::Model;
use crate::protocol::{Event, Outcome, SessionId};
use crate::tools::files::ReadTracker;
use crate::util::disk::blocking;
use crate::workspace::Workspace;

/// One turn or task of the agent, with everything that it works with.
pub struct Run {
    pub(super) model: Model,
    /// The part of the system prompt that does not depend on the environment.
    pub(super) instructions: String,
    pub(super) toolbox: Toolbox,
    pub(super) context: Arc<RunContext>,
    pub(super) loop_guard: LoopGuard,
    /// Whether the last batch of calls held one that was refused.
    pub(super) was_refused: bool,
    /// Whether the last reply was empty.
    pub(super) was_empty: bool,
    pub(super) has_run_tools: bool,
    /// How many replies in a row the provider has ended early.
    pub(super) broken_replies: u32,
    /// How many requests in a row have been too large.
    pub(super) overflows: u32,
    /// Whether an image or PDF has been removed since the last reply, because the request was refused.
    pub(super) has_removed_media: bool,
    /// How many tokens the conversation held when a compaction last failed; 0 for never.
    pub(super) failed_compaction_tokens: u64,
    /// How often a Stop hook has sent the run back to work.
    pub(super) sent_back: u32,
}

/// What a run is made from. A task is held in this form until it may start, and until its workspace is ready.
pub struct RunSetup {
    pub model: Model,
    pub instructions: String,
    pub toolbox: Toolbox,
    pub context: RunContext,
}

/// The part of a run that its tool calls and hooks need. Work that asks no model, such as `!COMMAND`, has only this.
pub struct RunContext {
    pub link: EngineLink,
    pub cancel: CancellationToken,
    pub workspace: Workspace,
    pub read_tracker: Arc<ReadTracker>,
    pub hooks: Option<Arc<dyn Hooks>>,
    pub path_instructions: Option<Arc<dyn PathInstructions>>,
    pub session: SessionId,
    pub cache_key: String,
    pub log: PathBuf,
    /// The named agent that the run plays.
    pub agent: Option<String>,
    /// Whether questions can reach a person.
    pub attended: bool,
}

impl Run {
    pub fn new(RunSetup { model, instructions, toolbox, context }: RunSetup) -> Self {
        Self {
            model,
            instructions,
            toolbox,
            context: Arc::new(context),
            loop_guard: LoopGuard::default(),
            was_refused: false,
            was_empty: false,
            has_run_tools: false,
            broken_replies: 0,
            overflows: 0,
            has_removed_media: false,
            failed_compaction_tokens: 0,
            sent_back: 0,
        }
    }

    pub(super) fn link(&self) -> &EngineLink {
        &self.context.link
    }

    /// Drops `work` on a cancel, so it is for futures that leave nothing running.
    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Step<T> {
        tokio::select! {
            biased;
            () = self.context.cancel.cancelled() => Err(CANCELLED),
            value = work => Ok(value),
        }
    }

    /// Runs the hooks of an event. They may end the run.
    pub(super) async fn run_hooks(&self, event: HookEvent<'_>) -> Step<HookResult> {
        let hook_result = self.context.fire(event, &self.context.cancel).await;
        match hook_result.halt {
            _ if self.context.cancel.is_cancelled() => Err(CANCELLED),
            Some(reason) => Err(halted(&reason)),
            None => Ok(hook_result),
        }
    }

    pub(super) async fn close_undo_step(&self) {
        let (undo, is_interrupted) = (self.context.workspace.undo.clone(), self.context.cancel.is_cancelled());
        if undo.has_step() {
            self.context.warn_all(blocking(move || undo.end_run(is_interrupted)).await);
        }
    }
}

pub(super) fn halted(reason: &str) -> Outcome {
    Outcome::Limited(format!("A hook stopped the turn: {reason}"))
}

impl RunContext {
    pub(super) async fn fire(&self, event: HookEvent<'_>, cancel: &CancellationToken) -> HookResult {
        let Some(hooks) = self.hooks.as_ref().filter(|_| !cancel.is_cancelled()) else { return HookResult::default() };
        let mut hook_result = super::hook_parts::fire(&**hooks, event, &self.for_hooks(), cancel).await;
        self.warn_all(std::mem::take(&mut hook_result.warnings));
        hook_result
    }

    pub(super) fn for_hooks(&self) -> HookContext<'_> {
        HookContext { session: &self.session, log: &self.log, workspace: &self.workspace, agent: self.agent.as_deref() }
    }

    pub(super) fn warn_all(&self, warnings: Vec<String>) {
        warnings.into_iter().for_each(|warning| self.link.emit(Event::warning(warning)));
    }
}
