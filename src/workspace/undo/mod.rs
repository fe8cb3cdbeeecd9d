//! Snapshots of the workspace, for `/diff`, `/undo` and `/redo`. Everything here blocks.
//!
//! A *step* is what one turn changed: for each path, what was there before and after, with both contents in a
//! store that all sessions share. Undo and redo move each path that still shows one side to the other.

mod capture;
mod describe;
mod journal;
mod objects;
mod prune;
mod recorder;
mod restore;
mod scan;
mod step;
#[cfg(test)]
mod tests;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;
use std::{fmt, io};

use tokio_util::sync::CancellationToken;

use self::capture::FileCapture;
use self::describe::ListTense;
use self::journal::{ClosedStep, UndoJournal};
use self::objects::ObjectStore;
use self::recorder::{ActiveRuns, RunKey, UndoRecorder};
use self::step::PathChange;
use crate::config::Paths;
use crate::protocol::SessionId;

/// A handle on one conversation's undo history.
#[derive(Clone)]
pub struct Undo {
    root: PathBuf,
    paths: Arc<Paths>,
    hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    recorder: Arc<Mutex<UndoRecorder>>,
    run: RunKey,
}

/// Whether a step is being taken back or made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndoDirection {
    Undo,
    Redo,
}

/// Why there is nothing to show, undo or redo.
#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("Nothing to undo.")]
    NothingToUndo,
    #[error("Nothing to redo.")]
    NothingToRedo,
    #[error("No changes to show.")]
    NoChanges,
    #[error("More has changed since that list was made, so nothing was done. Try again.")]
    Outdated,
    #[error("Can't use the undo store: {0}.")]
    Store(#[from] io::Error),
}

/// What an undo or a redo would do. It displays as the list to confirm.
pub struct UndoPlan {
    direction: UndoDirection,
    step: ClosedStep,
    /// Turned so that `after` is where each path is to go.
    changes: Vec<PathChange>,
    text: String,
}

impl fmt::Display for UndoPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Undo {
    /// Files that `hides` is true of are never read, copied or shown.
    pub fn new(paths: Arc<Paths>, session: &SessionId, hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>) -> Self {
        let root = paths.data.join("undo");
        let recorder = UndoRecorder::new(paths.clone(), UndoJournal::new(&root, session, &paths.workspace));
        Self { root, paths, hides, recorder: Arc::new(Mutex::new(recorder)), run: RunKey::default() }
    }

    /// A handle for one run, so that recording goes on for it when another run ends first.
    pub fn for_run(&self) -> Self {
        Self { run: RunKey::default(), ..self.clone() }
    }

    /// Call before `file` is written or, with `None`, before a command runs. Returns warnings for the user.
    pub fn will_change(&self, file: Option<&Path>, cancel: &CancellationToken) -> Vec<String> {
        let Ok(mut recorder) = wait_for(cancel, || match self.recorder.try_lock() {
            Ok(recorder) => Some(recorder),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }) else {
            return Vec::new();
        };
        recorder.runs.join(&self.run);
        if (file.is_some() || !recorder.is_ready_for_commands())
            && let Err(error) = self.with_capture(cancel, |capture| recorder.record(file, capture, cancel))
            && !cancel.is_cancelled()
        {
            recorder.warn(self.failure(&error));
        }
        recorder.take_warnings()
    }

    /// Closes the open step, if there is one. Returns warnings for the user.
    pub fn end_turn(&self) -> Vec<String> {
        let mut recorder = self.recorder();
        recorder.runs.leave(&self.run);
        if recorder.is_open() {
            let closed = self.with_capture(&CancellationToken::new(), |capture| recorder.close(capture));
            // Pruning may be just what a full disk needs, so it runs either way.
            if let Err(error) = closed.and(prune::prune(&self.root, prune::BUDGET_BYTES)) {
                recorder.warn(self.failure(&error));
            }
        }
        recorder.take_warnings()
    }

    /// The latest turn that changed anything and is not undone, or all such turns together.
    pub fn diff(&self, whole_session: bool) -> Result<String, UndoError> {
        let mut recorder = self.recorder();
        self.with_capture(&CancellationToken::new(), |capture| {
            recorder.recover(capture)?;
            let so_far = recorder.peek(capture)?;
            let closed = recorder.journal.steps(UndoDirection::Undo);
            let wanted = if whole_session { closed.len() } else { usize::from(so_far.is_empty()) };
            let steps = closed[closed.len().saturating_sub(wanted)..].iter().map(ClosedStep::changes);
            let changes = step::combine(steps.chain([Ok(so_far)]).collect::<io::Result<Vec<_>>>()?);
            let diff = describe::diff(&changes, capture, &self.paths.cwd);
            if diff.is_empty() { Err(UndoError::NoChanges) } else { Ok(diff) }
        })
    }

    /// For when no run is at work.
    pub fn plan(&self, direction: UndoDirection) -> Result<UndoPlan, UndoError> {
        let (nothing, lead) = match direction {
            UndoDirection::Undo => (UndoError::NothingToUndo, "Undoing the last turn's changes will:"),
            UndoDirection::Redo => (UndoError::NothingToRedo, "Redoing the changes last undone will:"),
        };
        let mut recorder = self.recorder();
        self.with_capture(&CancellationToken::new(), |capture| {
            recorder.runs = ActiveRuns::default();
            recorder.recover(capture)?;
            recorder.close(capture)?;
            let step = recorder.journal.next(direction).ok_or(nothing)?;
            let mut changes = step.changes()?;
            if direction == UndoDirection::Undo {
                changes.iter_mut().for_each(|change| std::mem::swap(&mut change.before, &mut change.after));
            }
            let outcomes = changes.iter().map(|change| Ok(restore::check(change, capture)?.0));
            let outcomes = outcomes.collect::<io::Result<Vec<_>>>()?;
            let mut text =
                format!("{lead}{}", describe::list(&changes, &outcomes, ListTense::Planned, &self.paths.cwd));
            if step.was_cut_off() {
                text += "\nsteerline was killed in that turn, so this may include changes made since.";
            }
            Ok(UndoPlan { direction, step, changes, text })
        })
    }

    /// Returns a report for both the user and the model.
    pub fn apply(&self, plan: UndoPlan) -> Result<String, UndoError> {
        let UndoPlan { direction, step, changes, .. } = plan;
        let recorder = self.recorder();
        self.with_capture(&CancellationToken::new(), |capture| {
            if recorder.is_open() || recorder.journal.next(direction).as_ref() != Some(&step) {
                return Err(UndoError::Outdated);
            }
            let outcomes = restore::restore(&changes, capture);
            step.mark_applied(direction)?;
            let judged = changes.into_iter().zip(outcomes);
            let (changes, outcomes): (Vec<_>, Vec<_>) =
                judged.filter(|(change, _)| !(self.hides)(&change.path)).unzip();
            let lead = if direction == UndoDirection::Undo { "Undid" } else { "Redid" };
            Ok(format!(
                "{lead} a turn's changes:{}",
                describe::list(&changes, &outcomes, ListTense::Done, &self.paths.cwd)
            ))
        })
    }

    fn with_capture<T, E: From<io::Error>>(
        &self,
        cancel: &CancellationToken,
        work: impl FnOnce(&FileCapture) -> Result<T, E>,
    ) -> Result<T, E> {
        work(&FileCapture { objects: &ObjectStore::open(&self.root, cancel)?, hides: &*self.hides })
    }

    fn failure(&self, error: &io::Error) -> String {
        format!("/undo may miss changes: can't save to {} ({}).", self.root.display(), error.kind())
    }

    fn recorder(&self) -> MutexGuard<'_, UndoRecorder> {
        self.recorder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tries for a lock until it is had or the work is cancelled; no lock can wait for both.
fn wait_for<T>(cancel: &CancellationToken, mut attempt: impl FnMut() -> Option<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Some(held) => return Ok(held),
            None if cancel.is_cancelled() => return Err(io::ErrorKind::Interrupted.into()),
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}
