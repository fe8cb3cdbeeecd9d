//! Closes the steps that a killed process left open.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::attribution::{AttributedEffect, effects_of};
use super::capture::FileCapture;
use super::git::WorkspaceRepository;
use super::journal::{self, BASE_SNAPSHOT, RUNNING_COMMANDS, SNAPSHOT_CHANGES, StepAddition};
use super::observer::{UndoSite, WorkspaceObserver};
use super::step::{ChangeDoubt, EntryStatus, PathChange, StepEffect, StepEntry, Tick, UndoStep};
use super::tree::{PathState, Snapshot};
use super::{heartbeat, legacy, only_copy};
use crate::util::disk::stamp::ChangeStamp;

/// How long after its line in the log a file tool's write may still have come.
const LONGEST_WRITE: Duration = Duration::from_secs(1);

/// The steps that were open, and the session's clock.
struct RecoveredSteps {
    steps: BTreeMap<Tick, UndoStep>,
    clock: Tick,
}

/// Returns the latest tick that the session has used.
pub fn recover(site: &UndoSite, capture: &FileCapture) -> io::Result<Tick> {
    let (journal, closed) = (&site.journal, site.journal.steps());
    let logs = Vec::from_iter(journal.logs().into_iter().filter_map(|log| Some((journal::read_log(&log).ok()?, log))));
    let commands: Vec<StepAddition> = journal::read_json(&journal.file(RUNNING_COMMANDS)).unwrap_or_default();

    let additions = || logs.iter().flat_map(|(additions, _)| additions).chain(&commands);
    let entries = closed.iter().flat_map(|step| &step.entries).chain(additions().flat_map(|it| &it.entries));
    let ticks = entries.map(latest_tick).chain(additions().map(|addition| addition.began));
    let mut recovered = RecoveredSteps { steps: BTreeMap::new(), clock: ticks.fold(legacy::LAST_TICK, Tick::max) };

    for (additions, log) in &logs {
        additions.iter().for_each(|it| recovered.step_of(it).entries.extend_from_slice(&it.entries));
        if let Some(last) = additions.last() {
            let deadline = log.metadata()?.modified()? + LONGEST_WRITE;
            let written = as_they_are_now(last.writing.iter().cloned(), capture)?;
            let effects = written.into_iter().map(|change| doubted_after((StepEffect::Path(change), None), deadline));
            recovered.add(last, effects.collect());
        }
    }
    recovered.add_commands(&commands, site, capture)?;
    recovered.add_legacy_turn(site, capture)?;

    for step in recovered.steps.values() {
        // The kill may have come between saving a step and removing its log.
        let is_closed = closed.iter().any(|closed| closed.began == step.began);
        let step = if is_closed { UndoStep { began: step.began, ..UndoStep::default() } } else { step.compacted() };
        journal.close(&step, capture.objects)?;
    }
    [legacy::OPEN_SNAPSHOT, legacy::OPEN_FILES].iter().try_for_each(|name| journal::remove(&journal.file(name)))?;
    journal.remove_command_files()?;
    Ok(recovered.clock)
}

impl RecoveredSteps {
    fn step_of(&mut self, addition: &StepAddition) -> &mut UndoStep {
        let step = self.steps.entry(addition.began).or_default();
        (step.began, step.author) = (addition.began, addition.author.clone());
        step
    }

    fn add(&mut self, addition: &StepAddition, effects: Vec<AttributedEffect>) -> &mut UndoStep {
        self.clock.0 += 1;
        let at = self.clock;
        let step = self.step_of(addition);
        let entry = |(effect, doubt)| StepEntry::new(effect, at, addition.message, doubt);
        let mut entries = Vec::from_iter(effects.into_iter().map(entry));
        only_copy::note_sources(&mut entries, &step.entries, &Default::default());
        step.entries.append(&mut entries);
        step
    }

    /// Gives the commands that were running what has changed since the last look.
    fn add_commands(&mut self, commands: &[StepAddition], site: &UndoSite, capture: &FileCapture) -> io::Result<()> {
        let load = |name| Snapshot::load(&site.journal.file(name)).ok();
        let saved = commands.first().and_then(|_| load(BASE_SNAPSHOT).zip(load(SNAPSHOT_CHANGES)));
        let Some((mut snapshot, since)) = saved else { return Ok(()) };
        snapshot.0.extend(since.0);
        let marker = site.journal.file(RUNNING_COMMANDS).metadata()?;
        let last_alive = marker.modified()? + heartbeat::SHORTEST_PERIOD * 2;

        let mut observer = WorkspaceObserver::recovered(site, snapshot);
        let changes = observer.look(capture, |_| true);
        let refs = observer.look_at_git(site, capture, Some(last_alive)).changes;
        let refs_changed = WorkspaceRepository::of(&site.workspace).and_then(|it| it.refs_changed_at());
        let refs_doubt = (refs_changed > Some(last_alive + heartbeat::PERIOD)).then_some(ChangeDoubt::AfterKill);
        let overlap = (commands.len() > 1).then_some(ChangeDoubt::Overlap);
        let began = marker.created().map_or(SystemTime::UNIX_EPOCH, |created| created - heartbeat::PERIOD);
        for command in commands {
            let of_paths = effects_of(changes.clone(), self.step_of(command), began);
            let effects = (of_paths.into_iter().map(|effect| doubted_after(effect, last_alive)))
                .chain(refs.iter().map(|change| (StepEffect::Git(change.clone()), refs_doubt)));
            self.add(command, effects.map(|(effect, doubt)| (effect, doubt.or(overlap))).collect()).cut_off = true;
        }
        Ok(())
    }

    /// 0.2.0 did not note when it died, so its turn gets all that has changed since.
    fn add_legacy_turn(&mut self, site: &UndoSite, capture: &FileCapture) -> io::Result<()> {
        let load = |name| Snapshot::load(&site.journal.file(name)).ok();
        let files = load(legacy::OPEN_FILES).unwrap_or_default().0;
        let written = files.iter().map(|(path, node)| PathChange { path: path.into(), before: *node, after: *node });
        let mut changes = as_they_are_now(written, capture)?;
        if let Some(snapshot) = load(legacy::OPEN_SNAPSHOT) {
            let by_commands = |path: &Path| !files.contains_key(path.as_os_str());
            changes.extend(WorkspaceObserver::recovered(site, snapshot).look(capture, by_commands));
        }
        if !changes.is_empty() {
            let turn = StepAddition { began: Tick(self.clock.0 + 1), ..StepAddition::default() };
            self.add(&turn, effects_of(changes, &UndoStep::default(), SystemTime::UNIX_EPOCH)).cut_off = true;
        }
        Ok(())
    }
}

fn as_they_are_now(changes: impl Iterator<Item = PathChange>, capture: &FileCapture) -> io::Result<Vec<PathChange>> {
    changes.map(|change| Ok(PathChange { after: capture.capture(&change.path)?, ..change })).collect()
}

/// Doubts a file that changed after `deadline`. A deletion has no time, and bringing a file back loses nothing.
fn doubted_after((effect, doubt): AttributedEffect, deadline: SystemTime) -> AttributedEffect {
    let is_late = matches!(&effect, StepEffect::Path(PathChange { path, after, .. })
        if !matches!(after.state, PathState::Folder { .. })
            && path.symlink_metadata().is_ok_and(|is| ChangeStamp::of(&is).changed_at() > deadline));
    (effect, is_late.then_some(ChangeDoubt::AfterKill).or(doubt))
}

fn latest_tick(entry: &StepEntry) -> Tick {
    match entry.status {
        EntryStatus::Applied => entry.at,
        EntryStatus::Undone(at) | EntryStatus::NotUndone(at) | EntryStatus::NotRedone(at) => at.max(entry.at),
    }
}
