//! Describes changes as text: the diff, and the lists shown before and after an undo.

use std::path::Path;

use super::capture::{FileCapture, MAX_FILE_BYTES};
use super::restore::RestoreOutcome;
use super::step::{PathChange, without_implied_folders};
use super::tree::{NotCopiedReason, PathState};
use crate::util::text::{self, count};

const MAX_DIFF_BYTES: usize = 1 << 20;
const MAX_FILE_DIFF_BYTES: usize = 128 << 10;
const MAX_LISTED: usize = 100;

/// Formats a path on one line, relative to the working folder if it is inside it.
pub fn name(path: &Path, cwd: &Path) -> String {
    let relative = path.strip_prefix(cwd).ok().filter(|relative| !relative.as_os_str().is_empty());
    relative.unwrap_or(path).to_string_lossy().replace(char::is_control, "?")
}

pub fn diff(changes: &[PathChange], capture: &FileCapture, cwd: &Path) -> String {
    let mut shown = without_implied_folders(changes).filter(|change| !(capture.hides)(&change.path));
    let mut diff = String::new();
    while diff.len() < MAX_DIFF_BYTES {
        let Some(change) = shown.next() else { return diff };
        diff += &diff_of(change, capture, &name(&change.path, cwd));
    }
    match shown.count() {
        0 => diff,
        more => format!("{diff}[and {}]\n", count(more, "more path")),
    }
}

fn diff_of(change: &PathChange, capture: &FileCapture, name: &str) -> String {
    let (before, after) = (change.before.state, change.after.state);
    let label = |state, side| match state {
        PathState::Absent => "/dev/null".to_owned(),
        _ if name.starts_with('/') => name.to_owned(),
        _ => format!("{side}/{name}"),
    };
    let mut diff = format!("--- {}\n+++ {}\n", label(before, "a"), label(after, "b"));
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
    let load = |state: PathState| state.object().map_or(Ok(Vec::new()), |object| capture.objects.get(object));
    diff + &match (load(before), load(after)) {
        (Err(error), _) | (_, Err(error)) => format!("[not shown: {error}]\n"),
        (Ok(old), Ok(new)) => match (text::decode(&old), text::decode(&new)) {
            (old, new) if old.contains('\0') || new.contains('\0') => "[binary file]\n".to_owned(),
            _ if old.is_empty() && new.is_empty() => "[empty file]\n".to_owned(),
            (old, new) if old == new => "[only line endings or encoding differ]\n".to_owned(),
            (old, new) => text::diff::hunks(&old, &new, MAX_FILE_DIFF_BYTES),
        },
    }
}

fn kind(state: PathState) -> String {
    match state {
        PathState::File { mode, .. } => format!("a file of mode {mode:o}"),
        PathState::Folder { mode } => format!("a folder of mode {mode:o}"),
        PathState::Link { .. } => "a symbolic link".to_owned(),
        PathState::Absent | PathState::NotCopied(_) => "absent".to_owned(),
    }
}

fn reason(why: NotCopiedReason) -> String {
    match why {
        NotCopiedReason::Ignored => "it is ignored, so no copy was kept".to_owned(),
        NotCopiedReason::TooLarge => format!("it is over {} MiB, so no copy was kept", MAX_FILE_BYTES >> 20),
        NotCopiedReason::Denied => "a rule denies reading it".to_owned(),
        NotCopiedReason::Unreadable => "it could not be read".to_owned(),
    }
}

/// Whether a list describes an undo that is planned or one that has been done.
#[derive(Clone, Copy)]
pub enum ListTense {
    Planned,
    Done,
}

/// Lists the paths that are changed, one per line, followed by those that are left alone.
pub fn list(changes: &[PathChange], outcomes: &[RestoreOutcome], tense: ListTense, cwd: &Path) -> String {
    let [delete, recreate, restore, leave] = match tense {
        ListTense::Planned => ["delete", "bring back", "restore", "leave alone"],
        ListTense::Done => ["deleted", "brought back", "restored", "left alone"],
    };
    let line = |verb: &str, change: &PathChange| {
        let is_folder =
            [change.after.state, change.before.state].iter().all(|is| is.is_folder() || *is == PathState::Absent);
        format!("\n  {verb} {}{}", name(&change.path, cwd), if is_folder { "/" } else { "" })
    };
    let paired = || changes.iter().zip(outcomes);
    let restored_changes: Vec<_> = paired()
        .filter(|(_, outcome)| **outcome == RestoreOutcome::Restore)
        .map(|(change, _)| change.clone())
        .collect();
    let restored =
        without_implied_folders(&restored_changes).map(|change| match (change.before.state, change.after.state) {
            (_, PathState::Absent) => line(delete, change),
            (PathState::Absent, _) => line(recreate, change),
            _ => line(restore, change),
        });
    let left = paired().filter_map(|(change, outcome)| {
        let why = match outcome {
            RestoreOutcome::Restore | RestoreOutcome::AlreadyThere => return None,
            RestoreOutcome::ChangedSince => "it has changed since".to_owned(),
            RestoreOutcome::NotCopied(why) => reason(*why),
            RestoreOutcome::Failed(error) => error.clone(),
        };
        Some(format!("{}: {why}", line(leave, change)))
    });
    let list = join_limited(restored) + &join_limited(left);
    if list.is_empty() { "\n  no file needs to change".to_owned() } else { list }
}

fn join_limited(mut lines: impl Iterator<Item = String>) -> String {
    let first: String = lines.by_ref().take(MAX_LISTED).collect();
    match lines.count() {
        0 => first,
        more => format!("{first}\n  and {more} more"),
    }
}
