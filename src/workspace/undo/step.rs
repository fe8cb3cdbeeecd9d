//! Works out an undo step, which is the set of changes that one turn made.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::capture::FileCapture;
use super::tree::{Node, NotCopiedReason, PathState, Snapshot};

/// The state of one path before and after a step.
#[derive(Clone, Debug)]
pub struct PathChange {
    pub path: PathBuf,
    pub before: Node,
    pub after: Node,
}

/// The state of the files at the start of a turn that has not ended yet.
#[derive(Default)]
pub struct OpenStep {
    /// A snapshot of the workspace, taken before the turn's first command.
    pub snapshot: Option<Snapshot>,
    /// The original state of the paths that the file tools changed, inside or outside the workspace. It takes
    /// precedence over the snapshot, which may have been taken after those changes.
    pub files: Snapshot,
    /// Whether the process died during this turn, so that later changes can't be told apart from the turn's own.
    pub cut_off: bool,
}

impl OpenStep {
    /// Records a file, and the folders that writing it will create. Returns whether anything new was recorded.
    pub fn track(&mut self, file: &Path, capture: &FileCapture) -> io::Result<bool> {
        let known = self.files.0.len();
        for path in file.ancestors() {
            if self.files.0.contains_key(path.as_os_str()) || path != file && path.exists() {
                break;
            }
            let node = match self.snapshot.as_ref().and_then(|snapshot| snapshot.lookup(path)) {
                Some(node) => node,
                None if path.iter().any(|part| part == ".git") => break,
                None => capture.capture(path, None)?,
            };
            self.files.0.insert(path.into(), node);
        }
        Ok(self.files.0.len() > known)
    }

    /// Returns the changes so far, in path order. Without a `now` snapshot, files that commands created are not found.
    pub fn changes(&self, now: Option<&Snapshot>, capture: &FileCapture) -> io::Result<Vec<PathChange>> {
        let mut changes = Vec::new();
        let mut note = |path: &Path, before: Node, after: Node| {
            changes.extend(before.differs_from(&after).then(|| PathChange { path: path.to_owned(), before, after }));
        };
        for (path, before) in &self.files.0 {
            note(path.as_ref(), *before, capture.capture(path.as_ref(), Some(before))?);
        }
        if let Some(snapshot) = &self.snapshot {
            for (path, before) in self.untracked(snapshot) {
                let after = match now.and_then(|now| now.lookup(path)) {
                    _ if is_ignored(before) && path.symlink_metadata().is_ok() => continue,
                    Some(after) => after,
                    None => capture.capture(path, Some(before))?,
                };
                note(path, *before, after);
            }
            let listed = now.into_iter().flat_map(|now| self.untracked(now));
            for (path, after) in listed.filter(|(path, _)| !snapshot.0.contains_key(path.as_os_str())) {
                if let Some(before) = snapshot.lookup(path).filter(|_| !is_ignored(after)) {
                    note(path, before, *after);
                }
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    fn untracked<'a>(&'a self, tree: &'a Snapshot) -> impl Iterator<Item = (&'a Path, &'a Node)> {
        tree.0.iter().filter(|(path, _)| !self.files.0.contains_key(*path)).map(|(path, node)| (path.as_ref(), node))
    }
}

fn is_ignored(node: &Node) -> bool {
    node.state == PathState::NotCopied(NotCopiedReason::Ignored)
}

/// Merges several steps, given oldest first, into their net changes.
pub fn combine(steps: impl IntoIterator<Item = Vec<PathChange>>) -> Vec<PathChange> {
    let mut combined = BTreeMap::new();
    for change in steps.into_iter().flatten() {
        let after = change.after;
        combined.entry(change.path.clone()).or_insert(change).after = after;
    }
    combined.into_values().filter(|change| change.before.differs_from(&change.after)).collect()
}

/// Leaves out the creation or removal of a folder when changes to its contents already imply it.
pub fn without_implied_folders(changes: &[PathChange]) -> impl Iterator<Item = &PathChange> {
    let implied = |change: &PathChange, next: &PathChange| match (change.before.state, change.after.state) {
        (PathState::Absent, PathState::Folder { .. }) | (PathState::Folder { .. }, PathState::Absent) => {
            next.path.starts_with(&change.path)
        }
        _ => false,
    };
    let indexed = changes.iter().enumerate();
    indexed
        .filter(move |(at, change)| changes.get(at + 1).is_none_or(|next| !implied(change, next)))
        .map(|(_, change)| change)
}
