//! Records who changed what in the workspace, for `/diff`, `/undo`, `/redo` and `/rewind`.
//!
//! A *step* is what one turn or task changed: for each path or git ref, what was there before and after, with both
//! contents in a store that all sessions share. Undo and redo take each from one side to the other, and merge where
//! someone else has changed other lines since. A method blocks unless it says otherwise.

mod apply;
mod attribution;
mod capture;
mod describe;
mod diff;
mod edited_moves;
mod facts;
mod git;
mod heartbeat;
mod hex;
mod history;
mod index;
mod journal;
mod legacy;
mod listing;
pub mod merge;
mod objects;
mod observer;
mod only_copy;
mod prune;
mod recorder;
mod recovery;
mod resolve;
mod restore;
mod review;
mod run;
mod select;
mod step;

#[cfg(test)]
mod tests;
mod tree;
mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use self::capture::FileCapture;
pub use self::history::{PendingReview, UndoPlan, inherit};
use self::journal::UndoJournal;
use self::objects::ObjectStore;
use self::observer::UndoSite;
use self::recorder::UndoRecorder;
use self::run::RecordedRun;
use crate::config::Paths;
use crate::protocol::{SessionId, TaskId, TurnChanges};
use crate::util::text::one_line;

const FOLDER: &str = "undo";
const SMALL_WORKSPACE_ENTRIES: usize = 1_000;
const TITLE_CHARS: usize = 50;
/// How long the end of a turn may spend on counting lines, and how long after an interrupt.
const COUNTING_TIME: Duration = Duration::from_millis(500);
const HURRIED_COUNTING_TIME: Duration = Duration::from_millis(15);

/// A handle on one conversation's undo history, for one run.
#[derive(Clone)]
pub struct Undo {
    paths: Arc<Paths>,
    hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    recorder: Arc<Mutex<UndoRecorder>>,
    messages: Arc<AtomicUsize>,
    run: RecordedRun,
}

/// Whether changes are being taken back or made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndoDirection {
    Undo,
    Redo,
}

/// Whose changes a request is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UndoScope {
    /// The latest turn or, for a redo, the latest undo.
    Latest,
    All,
    Task(TaskId),
    /// Everyone's, from the user's message with this number on.
    Since(usize),
}

/// The changes that the user wants shown, undone or redone.
#[derive(Clone, Debug)]
pub struct UndoRequest {
    pub direction: UndoDirection,
    pub scope: UndoScope,
    /// Paths and short names of refs, as typed. Without any, it is about all of the scope.
    pub names: Vec<String>,
}

/// How the user agreed to a plan. Git's state changes only on a yes that they gave themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitConsent {
    Given,
    /// A script asked for the undo, and did not answer the question.
    Assumed,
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

impl Undo {
    /// Files that `hides` is true of are never read, copied or shown. It does not block.
    pub fn new(paths: Arc<Paths>, session: &SessionId, hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>) -> Self {
        let (root, messages) = (paths.data.join(FOLDER), Arc::<AtomicUsize>::default());
        let (workspace, journal) = (paths.workspace.clone(), UndoJournal::new(&root, session));
        let site = UndoSite { workspace, root, journal, small: SMALL_WORKSPACE_ENTRIES };
        let recorder = Arc::new(Mutex::new(UndoRecorder::new(site, paths.cwd.clone(), messages.clone())));
        Self { paths, hides, recorder, messages, run: RecordedRun::default() }
    }

    /// A handle for a new run, whose changes make a step of their own. It does not block.
    pub fn for_run(&self) -> Self {
        Self { run: RecordedRun::default(), ..self.clone() }
    }

    /// Says how many messages the user has sent, so that a rewind knows which changes came after one. It does not block.
    pub fn set_message_count(&self, messages: usize) {
        self.messages.store(messages, Relaxed);
    }

    /// Names the run after its first message. It does not block.
    pub fn name_run(&self, message: &str) {
        let title = &mut self.run.notes().author.title;
        if title.is_empty() {
            *title = one_line(message, TITLE_CHARS);
        }
    }

    /// Gives the run's step to a task. One that `is_separate` was started by the user. It does not block.
    pub fn become_task(&self, id: TaskId, is_separate: bool) {
        let author = &mut self.run.notes().author;
        (author.task, author.is_separate) = (Some(id), is_separate);
    }

    /// Whether the run has written a file or run a command, and so must call [`Self::end_run`]. It does not block.
    pub fn has_step(&self) -> bool {
        self.run.notes().has_step
    }

    /// The files that the run has changed so far, and a digest that differs whenever they do. It does not block.
    pub fn changes_so_far(&self) -> (blake3::Hash, Vec<PathBuf>) {
        let (notes, mut digest) = (self.run.notes(), blake3::Hasher::new());
        let files = notes.changed_files().map(|(path, state)| {
            digest.update(format!("{path:?}{state:?}").as_bytes());
            path.clone()
        });
        let files = files.collect();
        (digest.finalize(), files)
    }

    /// Call before a command runs, and [`Self::end_command`] after it. Both return warnings for the user.
    pub fn begin_command(&self, command: &str, cancel: &CancellationToken) -> Vec<String> {
        self.run.notes().is_in_command = true;
        let may_delete_git = [".git", "rm ", "-delete", "prune", "rmtree"].iter().any(|sign| command.contains(sign));
        self.record(cancel, |recorder, capture| recorder.begin_command(&self.run, may_delete_git, capture, cancel))
    }

    /// Whether a command has begun and not ended. It does not block.
    pub fn is_in_command(&self) -> bool {
        self.run.notes().is_in_command
    }

    pub fn end_command(&self, failed: bool) -> Vec<String> {
        self.run.notes().is_in_command = false;
        self.record(&CancellationToken::new(), |recorder, capture| recorder.end_command(&self.run, failed, capture))
    }

    /// Runs `write`, which changes only these resolved `files`, and records that as the run's work. It also runs if
    /// recording fails or is cancelled. Returns its result, and warnings for the user.
    pub fn record_write<T>(
        &self,
        files: &[&Path],
        cancel: &CancellationToken,
        write: impl FnOnce() -> T,
    ) -> (T, Vec<String>) {
        let Ok(mut recorder) = self.recorder(cancel) else { return (write(), Vec::new()) };
        let mut before = Vec::new();
        self.attempt(&mut recorder, cancel, |recorder, capture| {
            recorder.begin_write(&self.run, files, capture).map(|captured| before = captured)
        });
        let result = write();
        self.attempt(&mut recorder, &CancellationToken::new(), |it, capture| it.end_write(&self.run, before, capture));
        (result, recorder.take_warnings())
    }

    /// Gives the run what hooks, such as a formatter, have just done to the files of its last tool call.
    pub fn adopt_hook_edits(&self) -> Vec<String> {
        self.record(&CancellationToken::new(), |recorder, capture| {
            let written = recorder.take_last_writes(&self.run);
            if !written.is_empty() {
                recorder.end_write(&self.run, written, capture)?;
                recorder.take_last_writes(&self.run);
            }
            Ok(())
        })
    }

    /// What the run changed, once it has ended. It does not block.
    pub fn summary(&self) -> TurnChanges {
        self.run.notes().summary.clone()
    }

    /// Closes the run's step. Returns warnings for the user.
    pub fn end_run(&self, is_interrupted: bool) -> Vec<String> {
        let limit = if is_interrupted { HURRIED_COUNTING_TIME } else { COUNTING_TIME };

        let warnings = self.record(&CancellationToken::new(), |recorder, capture| {
            if let Some(open) = recorder.end_run(&self.run, capture) {
                let summary = facts::of(&open, capture, &self.paths.cwd, limit);
                self.run.notes().summary = summary;
            }
            Ok(())
        });
        if let Err(error) = prune::prune(&self.paths.data.join(FOLDER), prune::BUDGET_BYTES) {
            tracing::warn!(%error, "can't prune the undo store");
        }
        warnings
    }

    fn record(
        &self,
        cancel: &CancellationToken,
        work: impl FnOnce(&mut UndoRecorder, &FileCapture) -> io::Result<()>,
    ) -> Vec<String> {
        let Ok(mut recorder) = self.recorder(cancel) else { return Vec::new() };
        self.attempt(&mut recorder, cancel, work);
        recorder.take_warnings()
    }

    /// A failure becomes a warning, since the run's work goes on without undo.
    fn attempt(
        &self,
        recorder: &mut UndoRecorder,
        cancel: &CancellationToken,
        work: impl FnOnce(&mut UndoRecorder, &FileCapture) -> io::Result<()>,
    ) {
        let attempted = ObjectStore::open(&recorder.site.root, cancel).and_then(|objects| {
            let capture = FileCapture { objects: &objects, hides: &*self.hides };
            recorder.recover(&capture).and_then(|()| work(recorder, &capture))
        });
        attempted.unwrap_or_else(|error| recorder.warn_of(&error));
    }

    fn recorder(&self, cancel: &CancellationToken) -> io::Result<MutexGuard<'_, UndoRecorder>> {
        wait_for(cancel, || match self.recorder.try_lock() {
            Ok(recorder) => Some(recorder),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        })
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
