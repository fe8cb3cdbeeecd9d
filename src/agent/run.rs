//! A run: one turn or task, as a value that holds all it works with.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio_util::sync::CancellationToken;

use super::calls::Streak;
use super::plugin::{Hooks, Moment, Scene, Verdict};
use super::{CANCELLED, Link, Step, Toolbox};
use crate::config::Paths;
use crate::disk::blocking;
use crate::guard::Guard;
use crate::model::Model;
use crate::protocol::{Event, Outcome, SessionId};
use crate::store::undo::Undo;
use crate::tools::files::Seen;

pub struct Run {
    pub(super) model: Model,
    pub(super) system: String,
    pub(super) toolbox: Toolbox,
    pub(super) around: Arc<Surroundings>,
    pub(super) changed_files: Arc<AtomicBool>,
    pub(super) streak: Streak,
    /// Whether the last batch of calls held one that was refused.
    pub(super) was_refused: bool,
    /// Whether the last request was too large, and has been compacted for it.
    pub(super) overflowed: bool,
    /// How many tokens the conversation held when a compaction last failed; 0 for never.
    pub(super) put_off_at: u64,
    /// How often a Stop hook has sent the run back to work.
    pub(super) sent_back: u32,
}

/// What a run shares with its calls.
pub struct Surroundings {
    pub link: Link,
    pub cancel: CancellationToken,
    pub paths: Arc<Paths>,
    pub guard: Arc<Guard>,
    pub seen: Arc<Seen>,
    pub undo: Undo,
    pub hooks: Option<Arc<dyn Hooks>>,
    pub session: SessionId,
    pub log: PathBuf,
    /// The named agent that the run plays.
    pub agent: Option<String>,
    /// Whether questions can reach a person.
    pub attended: bool,
}

impl Run {
    /// `system` is the part of the system prompt that does not depend on the moment.
    pub fn new(model: Model, system: String, toolbox: Toolbox, around: Surroundings) -> Self {
        Self {
            model,
            system,
            toolbox,
            around: Arc::new(around),
            changed_files: Arc::default(),
            streak: Streak::default(),
            was_refused: false,
            overflowed: false,
            put_off_at: 0,
            sent_back: 0,
        }
    }

    pub(super) fn link(&self) -> &Link {
        &self.around.link
    }

    /// Drops `work` on a cancel, so it is for futures that leave nothing running.
    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Step<T> {
        tokio::select! {
            biased;
            () = self.around.cancel.cancelled() => Err(CANCELLED),
            value = work => Ok(value),
        }
    }

    /// Runs the hooks of a moment, which may end the run.
    pub(super) async fn consult(&self, moment: Moment<'_>) -> Step<Verdict> {
        let verdict = self.around.fire(moment, &self.around.cancel).await;
        match verdict.halt {
            _ if self.around.cancel.is_cancelled() => Err(CANCELLED),
            Some(reason) => Err(halted(&reason)),
            None => Ok(verdict),
        }
    }

    pub(super) async fn close_undo_step(&self) {
        if self.changed_files.load(Ordering::Relaxed) {
            let undo = self.around.undo.clone();
            self.around.warn_all(blocking(move || undo.end_turn()).await);
        }
    }
}

pub(super) fn halted(reason: &str) -> Outcome {
    Outcome::Limited(format!("A hook stopped the turn: {reason}"))
}

impl Surroundings {
    pub(super) async fn fire(&self, moment: Moment<'_>, cancel: &CancellationToken) -> Verdict {
        let Some(hooks) = self.hooks.as_ref().filter(|_| !cancel.is_cancelled()) else { return Verdict::default() };
        let scene = Scene { session: self.session.clone(), log: self.log.clone(), mode: self.guard.mode() };
        let mut verdict = hooks.fire(moment, &scene, cancel).await;
        self.warn_all(std::mem::take(&mut verdict.warnings));
        verdict
    }

    pub(super) fn warn_all(&self, warnings: Vec<String>) {
        warnings.into_iter().for_each(|warning| self.link.emit(Event::warning(warning)));
    }
}
