//! Finds the entries that a `/diff`, `/undo`, `/redo` or `/rewind` is about.

use std::path::{Component, PathBuf};

use super::step::{EntryStatus, StepEffect, StepEntry, Tick, UndoStep};
use super::{UndoDirection, UndoRequest, UndoScope};
use crate::config::Paths;

/// The place of an entry among a session's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntryPlace {
    pub step: usize,
    pub entry: usize,
}

impl EntryPlace {
    pub fn of(self, steps: &[UndoStep]) -> &StepEntry {
        &steps[self.step].entries[self.entry]
    }

    pub fn of_mut(self, steps: &mut [UndoStep]) -> &mut StepEntry {
        &mut steps[self.step].entries[self.entry]
    }
}

/// Returns the entries in the order in which they were made.
pub fn select(steps: &[UndoStep], request: &UndoRequest, paths: &Paths) -> Vec<EntryPlace> {
    let UndoRequest { direction, scope, names } = request;
    let named = Vec::from_iter(names.iter().map(|name| without_dots(paths.expand(name))));
    let is_named = |effect: &StepEffect| match effect {
        _ if names.is_empty() => true,
        StepEffect::Git(change) => names.iter().any(|name| name == change.short_name()),
        _ => effect.paths().iter().any(|path| named.iter().any(|named| path.starts_with(named))),
    };
    let tries_again = !names.is_empty() || matches!(scope, UndoScope::Task(_) | UndoScope::Since(_));
    let is_wanted = |step: &UndoStep, entry: &StepEntry| {
        let is_ready = match (direction, entry.status) {
            (UndoDirection::Undo, EntryStatus::Applied) => true,
            (UndoDirection::Undo, EntryStatus::NotUndone(_)) => tries_again,
            (UndoDirection::Redo, EntryStatus::Undone(_)) => true,
            (UndoDirection::Redo, EntryStatus::NotUndone(_)) => names.is_empty(),
            (UndoDirection::Redo, EntryStatus::NotRedone(_)) => tries_again,
            _ => false,
        };
        let is_in_scope = match scope {
            UndoScope::Latest | UndoScope::All => true,
            UndoScope::Task(id) => step.author.task == Some(*id),
            UndoScope::Since(message) => entry.message >= *message,
        };
        is_ready && is_in_scope && is_named(&entry.effect)
    };
    let places = steps
        .iter()
        .enumerate()
        .flat_map(|(step, it)| (0..it.entries.len()).map(move |entry| EntryPlace { step, entry }));
    let mut places = Vec::from_iter(places.filter(|place| is_wanted(&steps[place.step], place.of(steps))));

    if *scope == UndoScope::Latest && *direction == UndoDirection::Undo {
        // A task counts from its start, so that one which works around a turn does not come before that turn.
        let recency = |place: &&EntryPlace| {
            let step = &steps[place.step];
            let comes_first = !step.author.is_separate || !names.is_empty();
            (comes_first, if step.author.task.is_some() && names.is_empty() { step.began } else { place.of(steps).at })
        };
        let latest = places.iter().max_by_key(recency).map(|place| place.step);
        places.retain(|place| Some(place.step) == latest);
    } else if *scope == UndoScope::Latest {
        let latest = places.iter().map(|place| undone_at(place.of(steps))).max();
        places.retain(|place| Some(undone_at(place.of(steps))) == latest);
    }
    places.sort_by_key(|place| place.of(steps).at);
    places
}

fn undone_at(entry: &StepEntry) -> Tick {
    match entry.status {
        EntryStatus::Applied => Tick::default(),
        EntryStatus::Undone(at) | EntryStatus::NotUndone(at) | EntryStatus::NotRedone(at) => at,
    }
}

/// Resolves `..` by name alone, since the path may no longer exist.
fn without_dots(path: PathBuf) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
        plain
    })
}
