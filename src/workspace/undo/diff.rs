//! Shows changes as a list of files and a unified diff.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::DiffTag;

use super::capture::FileCapture;
use super::describe::{join_limited, movement, name, reason};
use super::merge::{diff_lines, lines};
use super::objects::ObjectStore;
use super::resolve::path_job;
use super::select::EntryPlace;
use super::step::{PathChange, StepEffect, StepEntry, join_entries, without_implied_folders};
use super::tree::PathState;
use crate::protocol::LineCounts;
use crate::util::text::{self, count};

/// What `entries`, which are oldest first, changed in each path, in path order. What others changed in between is left
/// out. Where that can't be done, a path has several changes.
pub fn net_changes(entries: &[StepEntry], objects: &ObjectStore) -> Vec<PathChange> {
    let mut by_path: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in join_entries(entries, |_, _| true) {
        if let StepEffect::Path(change) = entry.effect {
            by_path.entry(change.path.clone()).or_default().push(change);
        }
    }
    let joined = by_path.into_iter().flat_map(|(path, changes)| {
        let [_, .., last] = &changes[..] else { return changes };
        let nowhere = EntryPlace { step: 0, entry: 0 };
        let backwards = Vec::from_iter(changes.iter().rev().map(|change| (nowhere, change.reversed(), None)));
        let job = path_job(path, last.after, &backwards, false, objects);
        if job.parts.iter().all(|(_, part)| part.is_ok()) { vec![job.change.reversed()] } else { changes }
    });
    joined.filter(|change| change.before.differs_from(&change.after)).collect()
}

/// Returns a list of the changed files and a unified diff, or an empty text if there is nothing to show.
pub fn show(entries: &[StepEntry], capture: &FileCapture, cwd: &Path) -> String {
    let changes = net_changes(entries, capture.objects);
    let shown = Vec::from_iter(without_implied_folders(&changes).filter(|change| !(capture.hides)(&change.path)));
    let files = shown.iter().map(|change| {
        let counts = count_lines(change, capture.objects).map(|it| format!("  +{} -{}", it.added, it.removed));
        format!("\n  {}{}", name(&change.path, cwd), counts.unwrap_or_default())
    });
    let others = join_entries(entries, |_, _| true).into_iter().filter_map(|entry| match entry.effect {
        StepEffect::Move(moved) if (capture.hides)(&moved.from) || (capture.hides)(&moved.to) => None,
        StepEffect::Move(moved) => Some(format!("\n  {} moved to {}", name(&moved.from, cwd), name(&moved.to, cwd))),
        StepEffect::Git(change) => Some(format!("\n  {}{}", change.subject(), movement(&change))),
        StepEffect::Path(_) => None,
    });
    let list = join_limited(files) + &join_limited(others);
    if list.is_empty() {
        return list;
    }
    let (mut diff, mut rest) = (format!("Changed:{list}\n{}", if shown.is_empty() { "" } else { "\n" }), shown.iter());
    while diff.len() < text::diff::MAX_SHOWN_BYTES {
        let Some(change) = rest.next() else { return diff };
        diff += &diff_of(change, capture.objects, &name(&change.path, cwd));
    }
    match rest.count() {
        0 => diff,
        more => format!("{diff}[and {}]\n", count(more, "more path")),
    }
}

/// The lines that all the changes add and remove, unless counting them takes longer than `limit`.
pub fn count_all_lines(changes: &[PathChange], objects: &ObjectStore, limit: Duration) -> Option<LineCounts> {
    let start = Instant::now();
    changes.iter().try_fold(LineCounts::default(), |sum, change| {
        (start.elapsed() < limit).then(|| {
            let more = count_lines(change, objects).unwrap_or_default();
            LineCounts { added: sum.added + more.added, removed: sum.removed + more.removed }
        })
    })
}

fn count_lines(change: &PathChange, objects: &ObjectStore) -> Option<LineCounts> {
    let [old, new] = texts(change, objects)?;
    let changed = diff_lines(&lines(&old), &lines(&new)).into_iter().filter(|op| op.tag() != DiffTag::Equal);
    Some(changed.fold(LineCounts::default(), |sum, op| LineCounts {
        added: sum.added + op.new_range().len(),
        removed: sum.removed + op.old_range().len(),
    }))
}

/// The content before and after, if both are text files or absent.
pub fn texts(change: &PathChange, objects: &ObjectStore) -> Option<[Vec<u8>; 2]> {
    let load = |state| match state {
        PathState::Absent => Some(Vec::new()),
        PathState::File { content, .. } => objects.get(content).ok().filter(|bytes| !bytes.contains(&0)),
        _ => None,
    };
    Some([load(change.before.state)?, load(change.after.state)?])
}

/// The two lines that open a path's diff.
pub fn file_header(change: &PathChange, name: &str) -> [String; 2] {
    text::diff::file_header(name, [change.before, change.after].map(|node| node.state != PathState::Absent))
}

fn diff_of(change: &PathChange, objects: &ObjectStore, name: &str) -> String {
    let (before, after) = (change.before.state, change.after.state);
    let mut diff = file_header(change, name).join("\n") + "\n";
    if let (PathState::NotCopied(why), _) | (_, PathState::NotCopied(why)) = (before, after) {
        return format!("{diff}[not shown: {}]\n", reason(why));
    }
    let plain_file_or_none = |state| matches!(state, PathState::File { .. } | PathState::Absent);
    let comes_or_goes = before == PathState::Absent || after == PathState::Absent;
    if kind(before) != kind(after) && !(comes_or_goes && plain_file_or_none(before) && plain_file_or_none(after)) {
        diff += &format!("[was {}, now {}]\n", kind(before), kind(after));
    }
    if before.object() == after.object() {
        return diff;
    }
    let load = |state: PathState| state.object().map_or(Ok(Vec::new()), |object| objects.get(object));
    diff + &match (load(before), load(after)) {
        (Err(error), _) | (_, Err(error)) => format!("[not shown: {error}]\n"),
        (Ok(old), Ok(new)) => text::diff::of_contents(&old, &new),
    }
}

fn kind(state: PathState) -> String {
    match state {
        PathState::File { mode, .. } | PathState::InGit { mode, .. } => format!("a file of mode {mode:o}"),
        PathState::Folder { mode } => format!("a folder of mode {mode:o}"),
        PathState::Link { .. } => "a symbolic link".to_owned(),
        PathState::Absent | PathState::NotCopied(_) => "absent".to_owned(),
    }
}
