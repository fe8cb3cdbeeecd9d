//! Keeps undo and redo from deleting one end of a move while the other end stays without the content.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::capture::FileCapture;
use super::edited_moves::EditedMoves;
use super::resolve::RestoreJob;
use super::restore::RestoreOutcome;
use super::select::EntryPlace;
use super::step::{PathChange, StepEntry, UndoStep};
use crate::util::disk::stored_path;

/// A path that lost the content which another path gained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MoveSource(#[serde(with = "stored_path")] std::path::PathBuf);

/// Notes where the content of each of the `new` entries came from. They were found together, after the `earlier` ones.
pub fn note_sources(new: &mut [StepEntry], earlier: &[StepEntry], edited: &EditedMoves) {
    let changes = new.iter().filter_map(StepEntry::path_change);
    let lost = changes.filter(|change| change.before.state.object() != change.after.state.object());
    let mut lost: HashMap<_, _> = lost.filter_map(|it| Some((it.before.state.object()?, it.path.clone()))).collect();
    lost.remove(&blake3::hash(b""));
    let mut lineage: HashMap<&Path, Vec<MoveSource>> = HashMap::new();
    for entry in earlier.iter().filter(|entry| !entry.sources.is_empty()) {
        entry
            .path_change()
            .into_iter()
            .for_each(|it| lineage.entry(&it.path).or_default().extend_from_slice(&entry.sources));
    }
    for entry in new {
        let source_of = |change: &PathChange| lost.get(&change.after.state.object()?).or(edited.get(&change.path));
        if let Some(source) = entry.path_change().and_then(source_of) {
            entry.sources = lineage.get(source.as_path()).cloned().unwrap_or_default();
            entry.sources.push(MoveSource(source.clone()));
        }
    }
}

/// The entries that `jobs` would undo although a source of theirs stays without its content, each with that source.
pub fn endangered<'a>(
    jobs: &[RestoreJob<PathChange>],
    steps: &'a [UndoStep],
    capture: &FileCapture,
) -> HashMap<EntryPlace, &'a Path> {
    let is_undone = |part: &Result<_, RestoreOutcome>| matches!(part, Ok(_) | Err(RestoreOutcome::AlreadyThere));
    let parts = || jobs.iter().flat_map(|job| &job.parts);
    let outcomes: HashMap<EntryPlace, bool> = parts().map(|(place, part)| (*place, is_undone(part))).collect();
    let mut by_path: HashMap<(usize, &Path), Vec<EntryPlace>> = HashMap::new();
    for (step, it) in steps.iter().enumerate() {
        for (entry, change) in it.entries.iter().enumerate().filter_map(|(at, it)| Some((at, it.path_change()?))) {
            by_path.entry((step, &change.path)).or_default().push(EntryPlace { step, entry });
        }
    }
    let stays_without = |place: EntryPlace, source: &Path| {
        let change = place.of(steps).path_change()?;
        let own = by_path.get(&(place.step, source)).filter(|_| source != change.path)?;
        let is_restored = own.iter().all(|place| outcomes.get(place) == Some(&true));
        let holds_it = || capture.capture(source).is_ok_and(|now| now.state.object() == change.after.state.object());
        (!is_restored && !holds_it()).then_some(())
    };
    let in_danger = |place: EntryPlace| {
        let mut sources = place.of(steps).sources.iter().map(|source| source.0.as_path());
        Some((place, sources.find(|source| stays_without(place, source).is_some())?))
    };
    let one_by_one = parts().filter(|(_, part)| part.is_ok()).filter_map(|(place, _)| in_danger(*place));
    one_by_one.chain(vanishing(jobs, steps)).collect()
}

/// The moves whose content would be nowhere once all of `jobs` are done. That can happen although each source comes
/// back, if one run moved a file away and another moved it home, and only a part of the first is undone.
fn vanishing<'a>(jobs: &[RestoreJob<PathChange>], steps: &'a [UndoStep]) -> Vec<(EntryPlace, &'a Path)> {
    let undone = |job: &RestoreJob<PathChange>| {
        Vec::from_iter(job.parts.iter().filter(|(_, part)| part.is_ok()).map(|(place, _)| *place))
    };
    let content = |place: EntryPlace| place.of(steps).path_change()?.after.state.object();
    // What the runs wrote themselves is meant to go.
    let written = jobs.iter().flat_map(undone).filter(|place| place.of(steps).sources.is_empty()).filter_map(content);
    let accounted_for: HashSet<_> =
        written.chain(jobs.iter().filter_map(|job| job.change.after.state.object())).collect();
    // Otherwise the content stays at its source, perhaps merged with other changes.
    let passes_on = |source: &Path, held| {
        let mut places = jobs.iter().filter(|job| job.change.path == source).flat_map(undone);
        places.any(|place| !place.of(steps).sources.is_empty() && content(place) == Some(held))
    };
    let vanishes = |job: &RestoreJob<PathChange>| {
        let held = job.change.before.state.object().filter(|held| !accounted_for.contains(held))?;
        let place = undone(job).into_iter().find(|place| content(*place) == Some(held))?;
        let source = place.of(steps).sources.last()?.0.as_path();
        passes_on(source, held).then_some((place, source))
    };
    jobs.iter().filter_map(vanishes).collect()
}

/// The entries that `jobs` would redo although they take content from a path and its new place can't be redone, each
/// with that place.
pub fn stranded<'a>(jobs: &[RestoreJob<PathChange>], steps: &'a [UndoStep]) -> HashMap<EntryPlace, &'a Path> {
    let parts = || jobs.iter().flat_map(|job| &job.parts);
    let blocked = parts().filter(|(_, part)| !matches!(part, Ok(_) | Err(RestoreOutcome::AlreadyThere)));
    let mut targets = HashMap::new();
    for (place, change) in blocked.filter_map(|(place, _)| Some((place, place.of(steps).path_change()?))) {
        let sources = place.of(steps).sources.iter();
        targets.extend(sources.map(|source| ((place.step, source.0.as_path()), change.path.as_path())));
    }
    let with_target =
        |place: EntryPlace| Some((place, *targets.get(&(place.step, place.of(steps).path_change()?.path.as_path()))?));
    parts().filter(|(_, part)| part.is_ok()).filter_map(|(place, _)| with_target(*place)).collect()
}
