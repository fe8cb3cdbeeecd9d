//! What is known of one run's changes without touching the disk, so that the engine may ask at any time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use super::step::{ChangeDoubt, StepAuthor, StepEffect, StepEntry};
use super::tree::{NotCopiedReason, PathState};
use crate::protocol::TurnChanges;
use crate::util::sync::lock;

/// A turn or task, as the author of a step. Clones are the same run.
#[derive(Clone, Default)]
pub struct RecordedRun(Arc<Mutex<RunNotes>>);

/// What a run has told undo, and what undo has seen it change.
#[derive(Default)]
pub struct RunNotes {
    pub author: StepAuthor,
    /// Whether the run has a step to close.
    pub has_step: bool,
    pub is_in_command: bool,
    /// Empty until the run has ended.
    pub summary: TurnChanges,
    /// The first and the latest state of each file.
    files: BTreeMap<PathBuf, (PathState, PathState)>,
}

impl RecordedRun {
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn notes(&self) -> MutexGuard<'_, RunNotes> {
        lock(&self.0)
    }
}

impl RunNotes {
    pub fn follow(&mut self, entries: &[StepEntry]) {
        let mut note =
            |path: &PathBuf, before, after| self.files.entry(path.clone()).or_insert((before, after)).1 = after;
        for entry in entries.iter().filter(|entry| entry.doubt != Some(ChangeDoubt::Overlap)) {
            match &entry.effect {
                StepEffect::Path(change) if change.is_of_file() => {
                    note(&change.path, change.before.state, change.after.state)
                }
                StepEffect::Move(moved) => {
                    let there = PathState::NotCopied(NotCopiedReason::Ignored);
                    note(&moved.from, there, PathState::Absent);
                    note(&moved.to, PathState::Absent, there);
                }
                _ => {}
            }
        }
    }

    /// The files that differ from how the run found them, each with its latest state.
    pub fn changed_files(&self) -> impl Iterator<Item = (&PathBuf, &PathState)> {
        let differs =
            |(before, after): &(PathState, PathState)| before != after || matches!(after, PathState::NotCopied(_));
        self.files.iter().filter(move |(_, states)| differs(states)).map(|(path, (_, after))| (path, after))
    }
}
