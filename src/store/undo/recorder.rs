//! Opens a step before a turn's first change, and closes it when the turn ends.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::capture::{Camera, MAX_FILE_BYTES};
use super::describe;
use super::journal::Journal;
use super::scan::{Scan, ScanError};
use super::step::{Change, OpenStep};
use super::tree::{State, Tree, Why};
use crate::config::Paths;
use crate::disk::ignores::Compiler;

const MAX_NAMED: usize = 5;

pub struct Recorder {
    pub journal: Journal,
    pub runs: Runs,
    paths: Arc<Paths>,
    ignores: Compiler,
    open: Option<OpenStep>,
    coverage: Coverage,
    warnings: Vec<String>,
    /// Each thing is said once a session.
    said: HashSet<String>,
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
pub struct Run(Arc<()>);

/// The runs that have changed something and not yet ended.
#[derive(Default)]
pub struct Runs(Vec<Run>);

impl Runs {
    pub fn join(&mut self, run: &Run) {
        self.leave(run);
        self.0.push(run.clone());
    }

    pub fn leave(&mut self, run: &Run) {
        self.0.retain(|other| !Arc::ptr_eq(&other.0, &run.0));
    }
}

impl Recorder {
    pub fn new(paths: Arc<Paths>, journal: Journal) -> Self {
        let (runs, ignores, warnings, said) = Default::default();
        Self { journal, runs, paths, ignores, open: None, coverage: Coverage::Everything, warnings, said }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether another command needs nothing more recorded.
    pub fn is_ready_for_commands(&self) -> bool {
        self.open.as_ref().is_some_and(|step| step.snapshot.is_some() || self.coverage != Coverage::Everything)
    }

    pub fn record(&mut self, file: Option<&Path>, camera: &Camera, cancel: &CancellationToken) -> io::Result<()> {
        self.recover(camera)?;
        let step = self.open.get_or_insert_default();
        match file {
            Some(file) if step.track(file, camera)? => self.journal.save_open_files(&step.files),
            None if self.coverage == Coverage::Everything => self.take_snapshot(camera, cancel),
            _ => Ok(()),
        }
    }

    fn take_snapshot(&mut self, camera: &Camera, cancel: &CancellationToken) -> io::Result<()> {
        match self.scan(&self.journal.latest_snapshot(), camera, cancel) {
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
    pub fn recover(&mut self, camera: &Camera) -> io::Result<()> {
        if self.open.is_none() {
            self.journal.left_open().map(|step| self.finish(&step, camera)).transpose()?;
        }
        Ok(())
    }

    /// What the open step has changed so far.
    pub fn peek(&self, camera: &Camera) -> io::Result<Vec<Change>> {
        let Some(step) = &self.open else { return Ok(Vec::new()) };
        step.changes(self.rescan(step, camera).and_then(Result::ok).as_ref(), camera)
    }

    /// While other runs are at work, the next step starts where this one ends: they may be in mid-change.
    pub fn close(&mut self, camera: &Camera) -> io::Result<()> {
        let Some(step) = self.open.take() else { return Ok(()) };
        if self.coverage == Coverage::FileToolsThisTurn {
            self.coverage = Coverage::Everything;
        }
        let snapshot = self.finish(&step, camera)?;
        if self.runs.0.is_empty() {
            return Ok(());
        }
        let next = self.open.insert(OpenStep { snapshot, ..OpenStep::default() });
        next.snapshot.iter().try_for_each(|snapshot| self.journal.save_open_snapshot(snapshot))?;
        step.files.0.keys().try_for_each(|file| next.track(file.as_ref(), camera).map(drop))?;
        self.journal.save_open_files(&next.files)
    }

    /// Returns the snapshot that the step ended on.
    fn finish(&mut self, step: &OpenStep, camera: &Camera) -> io::Result<Option<Tree>> {
        let now = self.rescan(step, camera).transpose().unwrap_or_else(|error| {
            self.warn(format!(
                "/undo won't remove the files that this turn's commands created in this folder: {error}."
            ));
            None
        });
        self.journal.close(&step.changes(now.as_ref(), camera)?, step.cut_off, camera.objects)?;
        now.iter().try_for_each(|now| self.journal.save_latest_snapshot(now))?;
        Ok(now)
    }

    fn rescan(&self, step: &OpenStep, camera: &Camera) -> Option<Result<Tree, ScanError>> {
        step.snapshot.as_ref().map(|snapshot| self.scan(snapshot, camera, &CancellationToken::new()))
    }

    fn scan(&self, earlier: &Tree, camera: &Camera, cancel: &CancellationToken) -> Result<Tree, ScanError> {
        let skipped = &self.paths.data.canonicalize()?;
        Scan { camera, ignores: &self.ignores, skipped, earlier, cancel }.run(&self.paths.workspace)
    }

    fn name_large_files(&mut self, snapshot: &Tree) {
        let large = snapshot.0.iter().filter(|(_, node)| node.state == State::Unkept(Why::TooLarge));
        let mut names: Vec<_> = large.map(|(path, _)| describe::name(path.as_ref(), &self.paths.cwd)).collect();
        names.retain(|name| self.said.insert(name.clone()));
        names.sort();
        let more = names.len().saturating_sub(MAX_NAMED);
        names.truncate(MAX_NAMED);
        names.extend((more > 0).then(|| format!("and {more} more")));
        if !names.is_empty() {
            self.warn(format!("/undo keeps no copy of files over {} MiB: {}.", MAX_FILE_BYTES >> 20, names.join(", ")));
        }
    }

    pub fn warn(&mut self, warning: String) {
        if self.said.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}
