//! Gives each change an author: a file tool's change is its run's, and a command's is what changed while it ran.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::attribution::{AttributedEffect, effects_of};
use super::capture::FileCapture;
use super::heartbeat::Heartbeat;
use super::index::ScanError;
use super::journal::{self, RUNNING_COMMANDS, StepAddition};
use super::observer::{UndoSite, WorkspaceObserver};
use super::run::RecordedRun;
use super::step::{ChangeDoubt, PathChange, StepEffect, StepEntry, Tick, UndoStep};
use super::tree::{NotCopiedReason, PathState};
use super::{describe, edited_moves, only_copy, recovery};
use crate::protocol::LastCommand;
use crate::util::{disk, text};
use crate::workspace::coverage::MAX_FILE_BYTES;

/// A file's time of birth is read from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_millis(12);

/// The steps that are open in one session, and the commands that are running.
pub struct UndoRecorder {
    pub site: UndoSite,
    cwd: PathBuf,
    /// How many messages the user has sent.
    messages: Arc<AtomicUsize>,
    /// `None` until what earlier processes left has been read.
    clock: Option<Tick>,
    open: Vec<OpenStep>,
    /// One for each running command.
    running: Vec<RecordedRun>,
    pub observer: Option<WorkspaceObserver>,
    heartbeat: Option<Heartbeat>,
    is_huge: bool,
    /// The last write of each run's file tools, until the same file is written again.
    last_writes: HashMap<PathBuf, (RecordedRun, PathChange)>,
    warnings: Vec<String>,
    /// Each thing is said once a session.
    warned: HashSet<String>,
}

/// The step of a run that has not ended.
pub struct OpenStep {
    run: RecordedRun,
    began_at: SystemTime,
    pub step: UndoStep,
    pub commits: usize,
    pub lost_commits: bool,
    pub last_command: Option<LastCommand>,
}

impl UndoRecorder {
    pub fn new(site: UndoSite, cwd: PathBuf, messages: Arc<AtomicUsize>) -> Self {
        let (clock, open, running, observer, heartbeat, is_huge, last_writes, warnings, warned) = Default::default();
        Self { site, cwd, messages, clock, open, running, observer, heartbeat, is_huge, last_writes, warnings, warned }
    }

    /// Closes the steps that a killed process left open. It does so once, before anything else.
    pub fn recover(&mut self, capture: &FileCapture) -> io::Result<()> {
        if self.clock.is_none() {
            self.clock = Some(recovery::recover(&self.site, capture)?);
        }
        Ok(())
    }

    pub fn tick(&mut self) -> Tick {
        let clock = self.clock.get_or_insert_default();
        clock.0 += 1;
        *clock
    }

    /// `may_delete_git` makes the command wait until git's objects are safe.
    pub fn begin_command(
        &mut self,
        run: &RecordedRun,
        may_delete_git: bool,
        capture: &FileCapture,
        cancel: &CancellationToken,
    ) -> io::Result<()> {
        self.observer.take_if(|observer| observer.has_lost_store(&self.site.journal));
        let mut steps = self.open.iter().filter(|open| open.run.is(run));
        let is_first = steps.all(|open| open.last_command.is_none());
        if let Some(observer) = &mut self.observer {
            if is_first {
                observer.index.distrust_watcher(self.site.small);
            }
            self.look(capture, |_| false, false)?;
        } else if !self.is_huge {
            self.start_observer(capture, cancel);
        }
        self.step_of(run);
        let Some(observer) = &mut self.observer else { return Ok(()) };
        if let Some(mirror) = observer.mirror.as_ref().filter(|_| may_delete_git) {
            super::wait_for(cancel, || mirror.is_complete().then_some(()))?;
        }
        self.running.push(run.clone());
        observer.save(&self.site.journal)?;
        self.save_running()
    }

    pub fn end_command(&mut self, run: &RecordedRun, failed: bool, capture: &FileCapture) -> io::Result<()> {
        let place = self.running.iter().position(|running| running.is(run));
        let looked = place.map_or(Ok(()), |_| self.look(capture, |_| false, false));
        self.step_of(run).last_command = Some(LastCommand { failed, files_changed_after: false });
        let Some(place) = place else { return Ok(()) };
        self.running.remove(place);
        looked.and(self.save_running())
    }

    /// Captures files that a file tool is about to write, and the folders that it will create for them.
    pub fn begin_write(
        &mut self,
        run: &RecordedRun,
        files: &[&Path],
        capture: &FileCapture,
    ) -> io::Result<Vec<PathChange>> {
        self.look_if_running(capture, |_| false, false)?;
        let with_new_folders = |file: &&Path| {
            let above = file.ancestors().skip(1).take_while(|folder| !folder.exists());
            Vec::from_iter(above.chain([*file]).map(Path::to_owned))
        };
        let mut paths = Vec::from_iter(files.iter().flat_map(with_new_folders));
        paths.retain(|path| !path.iter().any(|part| part == ".git"));
        paths.sort();
        paths.dedup();
        let unchanged =
            |path: PathBuf| capture.capture(&path).map(|node| PathChange { path, before: node, after: node });
        let writing = paths.into_iter().map(unchanged).collect::<io::Result<Vec<_>>>()?;
        let addition = StepAddition { writing, ..self.addition(run) };
        self.site.journal.append(&addition)?;
        Ok(addition.writing)
    }

    pub fn end_write(
        &mut self,
        run: &RecordedRun,
        mut changes: Vec<PathChange>,
        capture: &FileCapture,
    ) -> io::Result<()> {
        for change in &mut changes {
            change.after = capture.capture(&change.path)?;
        }
        let written: HashSet<_> = changes.iter().map(|change| change.path.clone()).collect();
        changes.retain(|change| change.before.differs_from(&change.after));
        self.last_writes.extend(changes.iter().map(|change| (change.path.clone(), (run.clone(), change.clone()))));
        if let Some(last) = &mut self.step_of(run).last_command {
            last.files_changed_after |= !changes.is_empty();
        }
        self.add(run, changes.into_iter().map(|change| (StepEffect::Path(change), None)).collect(), capture)?;
        self.look_if_running(capture, |path| written.contains(path), false)
    }

    /// Takes the files that the run's last tool call wrote, as they were just after it.
    pub fn take_last_writes(&mut self, run: &RecordedRun) -> Vec<PathChange> {
        let taken = self.last_writes.extract_if(|_, (writer, _)| writer.is(run));
        taken.map(|(_, (_, change))| change.reversed()).collect()
    }

    /// Gives the running commands what has changed so far, except for what the caller itself has just changed.
    pub fn look_if_running(
        &mut self,
        capture: &FileCapture,
        is_ours: impl Fn(&Path) -> bool,
        is_git_ours: bool,
    ) -> io::Result<()> {
        if self.running.is_empty() { Ok(()) } else { self.look(capture, is_ours, is_git_ours) }
    }

    fn look(&mut self, capture: &FileCapture, is_ours: impl Fn(&Path) -> bool, is_git_ours: bool) -> io::Result<()> {
        let owners = Vec::from_iter(self.open.iter().filter(|open| self.running.iter().any(|run| run.is(&open.run))));
        let began = owners.iter().map(|open| open.began_at).min();
        let Some(observer) = &mut self.observer else { return Ok(()) };
        let changes = observer.look(capture, |path| !owners.is_empty() && !is_ours(path));
        let git = observer.look_at_git(&self.site, capture, began.filter(|_| !is_git_ours));
        let failure = observer.index.failure.take();

        let overlap = (owners.len() > 1).then_some(ChangeDoubt::Overlap);
        let effects_for = |open: &&OpenStep| {
            let mut effects = effects_of(changes.clone(), &open.step, open.began_at);
            effects.extend(git.changes.iter().map(|change| (StepEffect::Git(change.clone()), None)));
            effects.iter_mut().for_each(|(_, doubt)| *doubt = doubt.or(overlap));
            (open.run.clone(), effects)
        };
        for (run, effects) in Vec::from_iter(owners.iter().map(effects_for)) {
            let open = self.step_of(&run);
            open.commits += if overlap.is_none() { git.commits } else { 0 };
            open.lost_commits |= git.lost_commits;
            if !effects.is_empty() {
                self.add(&run, effects, capture).unwrap_or_else(|error| self.warn_of(&error));
            }
        }
        failure.iter().for_each(|error| self.warn_of(error));
        self.observer.iter_mut().try_for_each(|observer| observer.save(&self.site.journal))
    }

    /// Closes the run's step, and returns it.
    pub fn end_run(&mut self, run: &RecordedRun, capture: &FileCapture) -> Option<OpenStep> {
        // A panic in a tool skips the end of its command.
        while self.running.iter().any(|running| running.is(run)) {
            self.end_command(run, true, capture).unwrap_or_else(|error| self.warn_of(&error));
        }
        self.take_last_writes(run);
        let mut open = self.open.remove(self.open.iter().position(|open| open.run.is(run))?);
        open.step = open.so_far();
        self.site.journal.close(&open.step, capture.objects).unwrap_or_else(|error| self.warn_of(&error));
        Some(open)
    }

    /// The steps that are open, as far as they have come.
    pub fn open_steps(&self) -> impl Iterator<Item = UndoStep> {
        self.open.iter().map(OpenStep::so_far)
    }

    fn step_of(&mut self, run: &RecordedRun) -> &mut OpenStep {
        let place = self.open.iter().position(|open| open.run.is(run)).unwrap_or_else(|| {
            let (run, step) = (run.clone(), UndoStep { began: self.tick(), ..UndoStep::default() });
            let began_at = SystemTime::now() - CLOCK_SLACK;
            run.notes().has_step = true;
            self.open.push(OpenStep { run, began_at, step, commits: 0, lost_commits: false, last_command: None });
            self.open.len() - 1
        });
        &mut self.open[place]
    }

    fn addition(&mut self, run: &RecordedRun) -> StepAddition {
        let began = self.step_of(run).step.began;
        let (author, message) = (run.notes().author.clone(), self.messages.load(Relaxed));
        StepAddition { began, author, message, ..StepAddition::default() }
    }

    fn add(&mut self, run: &RecordedRun, effects: Vec<AttributedEffect>, capture: &FileCapture) -> io::Result<()> {
        let (mut addition, at) = (self.addition(run), self.tick());
        let entries = effects.into_iter().map(|(effect, doubt)| StepEntry::new(effect, at, addition.message, doubt));
        addition.entries = entries.collect();
        let open = self.step_of(run);
        let edited = edited_moves::find(&addition.entries, open.began_at, capture.objects);
        only_copy::note_sources(&mut addition.entries, &open.step.entries, &edited);
        run.notes().follow(&addition.entries);
        let appended = self.site.journal.append(&addition);
        self.step_of(run).step.entries.append(&mut addition.entries);
        appended
    }

    /// Writes down whose commands are running, for the process that takes over after a kill.
    fn save_running(&mut self) -> io::Result<()> {
        let path = self.site.journal.file(RUNNING_COMMANDS);
        self.heartbeat = None;
        journal::remove(&path)?;
        if self.running.is_empty() {
            return Ok(());
        }
        let commands = Vec::from_iter(self.running.clone().iter().map(|run| self.addition(run)));
        let mut file = disk::private_file().write(true).open(path)?;
        file.write_all(&serde_json::to_vec(&commands)?)?;
        let watcher = self.observer.as_ref().and_then(|observer| observer.index.watcher.clone());
        self.heartbeat = Some(Heartbeat::start(file, watcher)?);
        Ok(())
    }

    fn start_observer(&mut self, capture: &FileCapture, cancel: &CancellationToken) {
        match WorkspaceObserver::start(&self.site, capture, cancel) {
            Ok(mut observer) => {
                observer.look_at_git(&self.site, capture, None);
                observer.index.failure.take().iter().for_each(|error| self.warn_of(error));
                let large = observer.index.nodes(|node| node.state == PathState::NotCopied(NotCopiedReason::TooLarge));
                let mut names = Vec::from_iter(large.map(|(path, _)| describe::name(&path, &self.cwd)));
                names.sort();
                if let Some(names) = text::some_of(names) {
                    self.warn(format!("/undo keeps no copy of files over {} MiB: {names}.", MAX_FILE_BYTES >> 20));
                }
                self.observer = Some(observer);
            }
            Err(huge @ ScanError::Huge) => {
                self.is_huge = true;
                self.warn(format!(
                    "This folder is too large for snapshots ({huge}). /undo covers the edit and write tools, but not commands."
                ));
            }
            Err(ScanError::Cancelled) => {}
        }
    }

    pub fn warn_of(&mut self, error: &io::Error) {
        if error.kind() != io::ErrorKind::Interrupted {
            self.warn(format!(
                "/undo may miss changes: can't save to {} ({}).",
                self.site.root.display(),
                error.kind()
            ));
        }
    }

    fn warn(&mut self, warning: String) {
        if self.warned.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}

impl OpenStep {
    fn so_far(&self) -> UndoStep {
        UndoStep { author: self.run.notes().author.clone(), ..self.step.compacted() }
    }
}

impl Drop for UndoRecorder {
    fn drop(&mut self) {
        if let Some(observer) = self.observer.take().filter(|_| self.running.is_empty()) {
            // What stays is pruned in time.
            let _ = self.site.journal.remove_command_files();
            // Closing a watcher and freeing a large index take longer than the engine may wait.
            let _ = std::thread::Builder::new().spawn(move || drop(observer));
        }
    }
}
