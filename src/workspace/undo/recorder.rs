//! Opens a step before a turn's first change, and closes it when the turn ends.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::capture::{FileCapture, MAX_FILE_BYTES};
use super::describe;
use super::journal::UndoJournal;
use super::scan::{Scan, ScanError};
use super::step::{OpenStep, PathChange};
use super::tree::{NotCopiedReason, PathState, Snapshot};
use crate::config::Paths;
use crate::util::disk::ignores::IgnoreCompiler;

const MAX_NAMED: usize = 5;

/// Records the state of files before they change, and turns it into steps.
pub struct UndoRecorder {
    pub journal: UndoJournal,
    pub runs: ActiveRuns,
    paths: Arc<Paths>,
    ignores: IgnoreCompiler,
    open: Option<OpenStep>,
    coverage: Coverage,
    warnings: Vec<String>,
    /// Each thing is said once a session.
    warned: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    Everything,
    /// The snapshot failed, and a later one would miss what this turn's commands have done by then.
    FileToolsThisTurn,
    /// The workspace is huge.
    FileToolsOnly,
}

/// The identity of a turn or a task.
#[derive(Clone, Default)]
pub struct RunKey(Arc<()>);

/// The runs that have changed something and not yet ended.
#[derive(Default)]
pub struct ActiveRuns(Vec<RunKey>);

impl ActiveRuns {
    pub fn join(&mut self, run: &RunKey) {
        self.leave(run);
        self.0.push(run.clone());
    }

    pub fn leave(&mut self, run: &RunKey) {
        self.0.retain(|other| !Arc::ptr_eq(&other.0, &run.0));
    }
}

impl UndoRecorder {
    pub fn new(paths: Arc<Paths>, journal: UndoJournal) -> Self {
        let (runs, ignores, warnings, warned) = Default::default();
        Self { journal, runs, paths, ignores, open: None, coverage: Coverage::Everything, warnings, warned }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether another command needs nothing more recorded.
    pub fn is_ready_for_commands(&self) -> bool {
        self.open.as_ref().is_some_and(|step| step.snapshot.is_some() || self.coverage != Coverage::Everything)
    }

    pub fn record(&mut self, file: Option<&Path>, capture: &FileCapture, cancel: &CancellationToken) -> io::Result<()> {
        self.recover(capture)?;
        let step = self.open.get_or_insert_default();
        match file {
            Some(file) if step.track(file, capture)? => self.journal.save_open_files(&step.files),
            None if self.coverage == Coverage::Everything => self.take_snapshot(capture, cancel),
            _ => Ok(()),
        }
    }

    fn take_snapshot(&mut self, capture: &FileCapture, cancel: &CancellationToken) -> io::Result<()> {
        match self.scan(&self.journal.latest_snapshot(), capture, cancel) {
            Ok(snapshot) => {
                self.name_large_files(&snapshot);
                let saved = self.journal.save_open_snapshot(&snapshot);
                self.open.get_or_insert_default().snapshot = Some(snapshot);
                saved
            }
            Err(huge @ ScanError::Huge) => {
                self.coverage = Coverage::FileToolsOnly;
                self.warn(format!(
                    "This folder is too large for snapshots ({huge}). /undo covers the edit and write tools, but not commands."
                ));
                Ok(())
            }
            Err(ScanError::Io(error)) => {
                if !cancel.is_cancelled() {
                    self.coverage = Coverage::FileToolsThisTurn;
                }
                Err(error)
            }
        }
    }

    /// Closes a step that a killed process left open.
    pub fn recover(&mut self, capture: &FileCapture) -> io::Result<()> {
        if self.open.is_none() {
            self.journal.left_open().map(|step| self.finish(&step, capture)).transpose()?;
        }
        Ok(())
    }

    /// What the open step has changed so far.
    pub fn peek(&self, capture: &FileCapture) -> io::Result<Vec<PathChange>> {
        let Some(step) = &self.open else { return Ok(Vec::new()) };
        step.changes(self.rescan(step, capture).and_then(Result::ok).as_ref(), capture)
    }

    /// While other runs are at work, the next step starts where this one ends: they may be in mid-change.
    pub fn close(&mut self, capture: &FileCapture) -> io::Result<()> {
        let Some(step) = self.open.take() else { return Ok(()) };
        if self.coverage == Coverage::FileToolsThisTurn {
            self.coverage = Coverage::Everything;
        }
        let snapshot = self.finish(&step, capture)?;
        if self.runs.0.is_empty() {
            return Ok(());
        }
        let next = self.open.insert(OpenStep { snapshot, ..OpenStep::default() });
        next.snapshot.iter().try_for_each(|snapshot| self.journal.save_open_snapshot(snapshot))?;
        step.files.0.keys().try_for_each(|file| next.track(file.as_ref(), capture).map(drop))?;
        self.journal.save_open_files(&next.files)
    }

    /// Returns the snapshot that the step ended on.
    fn finish(&mut self, step: &OpenStep, capture: &FileCapture) -> io::Result<Option<Snapshot>> {
        let now = self.rescan(step, capture).transpose().unwrap_or_else(|error| {
            self.warn(format!(
                "/undo won't remove the files that this turn's commands created in this folder: {error}."
            ));
            None
        });
        self.journal.close(&step.changes(now.as_ref(), capture)?, step.cut_off, capture.objects)?;
        now.iter().try_for_each(|now| self.journal.save_latest_snapshot(now))?;
        Ok(now)
    }

    fn rescan(&self, step: &OpenStep, capture: &FileCapture) -> Option<Result<Snapshot, ScanError>> {
        step.snapshot.as_ref().map(|snapshot| self.scan(snapshot, capture, &CancellationToken::new()))
    }

    fn scan(
        &self,
        earlier: &Snapshot,
        capture: &FileCapture,
        cancel: &CancellationToken,
    ) -> Result<Snapshot, ScanError> {
        let skipped = &self.paths.data.canonicalize()?;
        Scan { capture, ignores: &self.ignores, skipped, earlier, cancel }.run(&self.paths.workspace)
    }

    fn name_large_files(&mut self, snapshot: &Snapshot) {
        let large = snapshot.0.iter().filter(|(_, node)| node.state == PathState::NotCopied(NotCopiedReason::TooLarge));
        let mut names: Vec<_> = large.map(|(path, _)| describe::name(path.as_ref(), &self.paths.cwd)).collect();
        names.retain(|name| self.warned.insert(name.clone()));
        names.sort();
        let more = names.len().saturating_sub(MAX_NAMED);
        names.truncate(MAX_NAMED);
        names.extend((more > 0).then(|| format!("and {more} more")));
        if !names.is_empty() {
            self.warn(format!("/undo keeps no copy of files over {} MiB: {}.", MAX_FILE_BYTES >> 20, names.join(", ")));
        }
    }

    pub fn warn(&mut self, warning: String) {
        if self.warned.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}
