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

use self::capture::Camera;
use self::describe::Tense;
use self::journal::{Journal, Step};
use self::objects::Objects;
use self::recorder::{Recorder, Run, Runs};
use self::step::Change;
use crate::config::Paths;
use crate::protocol::SessionId;

#[derive(Clone)]
pub struct Undo {
    root: PathBuf,
    paths: Arc<Paths>,
    hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    recorder: Arc<Mutex<Recorder>>,
    run: Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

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
pub struct Plan {
    direction: Direction,
    step: Step,
    /// Turned so that `after` is where each path is to go.
    changes: Vec<Change>,
    text: String,
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Undo {
    /// Files that `hides` is true of are never read, copied or shown.
    pub fn new(paths: Arc<Paths>, session: &SessionId, hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>) -> Self {
        let root = paths.data.join("undo");
        let recorder = Recorder::new(paths.clone(), Journal::new(&root, session, &paths.workspace));
        Self { root, paths, hides, recorder: Arc::new(Mutex::new(recorder)), run: Run::default() }
    }

    /// A handle for one run, so that recording goes on for it when another run ends first.
    pub fn for_run(&self) -> Self {
        Self { run: Run::default(), ..self.clone() }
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
            && let Err(error) = self.with_camera(cancel, |camera| recorder.record(file, camera, cancel))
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
            let closed = self.with_camera(&CancellationToken::new(), |camera| recorder.close(camera));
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
        self.with_camera(&CancellationToken::new(), |camera| {
            recorder.recover(camera)?;
            let so_far = recorder.peek(camera)?;
            let closed = recorder.journal.steps(Direction::Undo);
            let wanted = if whole_session { closed.len() } else { usize::from(so_far.is_empty()) };
            let steps = closed[closed.len().saturating_sub(wanted)..].iter().map(Step::changes);
            let changes = step::combine(steps.chain([Ok(so_far)]).collect::<io::Result<Vec<_>>>()?);
            let diff = describe::diff(&changes, camera, &self.paths.cwd);
            if diff.is_empty() { Err(UndoError::NoChanges) } else { Ok(diff) }
        })
    }

    /// For when no run is at work.
    pub fn plan(&self, direction: Direction) -> Result<Plan, UndoError> {
        let (nothing, lead) = match direction {
            Direction::Undo => (UndoError::NothingToUndo, "Undoing the last turn's changes will:"),
            Direction::Redo => (UndoError::NothingToRedo, "Redoing the changes last undone will:"),
        };
        let mut recorder = self.recorder();
        self.with_camera(&CancellationToken::new(), |camera| {
            recorder.runs = Runs::default();
            recorder.recover(camera)?;
            recorder.close(camera)?;
            let step = recorder.journal.next(direction).ok_or(nothing)?;
            let mut changes = step.changes()?;
            if direction == Direction::Undo {
                changes.iter_mut().for_each(|change| std::mem::swap(&mut change.before, &mut change.after));
            }
            let verdicts = changes.iter().map(|change| Ok(restore::judge(change, camera)?.0));
            let verdicts = verdicts.collect::<io::Result<Vec<_>>>()?;
            let mut text = format!("{lead}{}", describe::list(&changes, &verdicts, Tense::Planned, &self.paths.cwd));
            if step.was_cut_off() {
                text += "\nsteerline was killed in that turn, so this may include changes made since.";
            }
            Ok(Plan { direction, step, changes, text })
        })
    }

    /// Returns a report for both the user and the model.
    pub fn apply(&self, plan: Plan) -> Result<String, UndoError> {
        let Plan { direction, step, changes, .. } = plan;
        let recorder = self.recorder();
        self.with_camera(&CancellationToken::new(), |camera| {
            if recorder.is_open() || recorder.journal.next(direction).as_ref() != Some(&step) {
                return Err(UndoError::Outdated);
            }
            let verdicts = restore::restore(&changes, camera);
            step.mark_taken(direction)?;
            let judged = changes.into_iter().zip(verdicts);
            let (changes, verdicts): (Vec<_>, Vec<_>) =
                judged.filter(|(change, _)| !(self.hides)(&change.path)).unzip();
            let lead = if direction == Direction::Undo { "Undid" } else { "Redid" };
            Ok(format!("{lead} a turn's changes:{}", describe::list(&changes, &verdicts, Tense::Done, &self.paths.cwd)))
        })
    }

    fn with_camera<T, E: From<io::Error>>(
        &self,
        cancel: &CancellationToken,
        work: impl FnOnce(&Camera) -> Result<T, E>,
    ) -> Result<T, E> {
        work(&Camera { objects: &Objects::open(&self.root, cancel)?, hides: &*self.hides })
    }

    fn failure(&self, error: &io::Error) -> String {
        format!("/undo may miss changes: can't save to {} ({}).", self.root.display(), error.kind())
    }

    fn recorder(&self) -> MutexGuard<'_, Recorder> {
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
