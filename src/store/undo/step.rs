//! What one turn changed.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::capture::Camera;
use super::tree::{Node, State, Tree, Why};

#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    pub before: Node,
    pub after: Node,
}

/// How things stood before a turn that has not ended.
#[derive(Default)]
pub struct OpenStep {
    /// The workspace, before the turn's first command.
    pub snapshot: Option<Tree>,
    /// What the file tools changed, wherever it lies. It overrules the snapshot, which may be later.
    pub files: Tree,
    /// The process died in this turn, so later changes can't be told from its own.
    pub cut_off: bool,
}

impl OpenStep {
    /// Records a file, and the folders that writing it will make. Says whether any of it is news.
    pub fn track(&mut self, file: &Path, camera: &Camera) -> io::Result<bool> {
        let known = self.files.0.len();
        for path in file.ancestors() {
            if self.files.0.contains_key(path.as_os_str()) || path != file && path.exists() {
                break;
            }
            let node = match self.snapshot.as_ref().and_then(|snapshot| snapshot.knows(path)) {
                Some(node) => node,
                None if path.iter().any(|part| part == ".git") => break,
                None => camera.capture(path, None)?,
            };
            self.files.0.insert(path.into(), node);
        }
        Ok(self.files.0.len() > known)
    }

    /// In path order. Without a snapshot of `now`, files that commands created are not found.
    pub fn changes(&self, now: Option<&Tree>, camera: &Camera) -> io::Result<Vec<Change>> {
        let mut changes = Vec::new();
        let mut note = |path: &Path, before: Node, after: Node| {
            changes.extend(before.differs_from(&after).then(|| Change { path: path.to_owned(), before, after }));
        };
        for (path, before) in &self.files.0 {
            note(path.as_ref(), *before, camera.capture(path.as_ref(), Some(before))?);
        }
        if let Some(snapshot) = &self.snapshot {
            for (path, before) in self.untracked(snapshot) {
                let after = match now.and_then(|now| now.knows(path)) {
                    _ if is_ignored(before) && path.symlink_metadata().is_ok() => continue,
                    Some(after) => after,
                    None => camera.capture(path, Some(before))?,
                };
                note(path, *before, after);
            }
            let listed = now.into_iter().flat_map(|now| self.untracked(now));
            for (path, after) in listed.filter(|(path, _)| !snapshot.0.contains_key(path.as_os_str())) {
                if let Some(before) = snapshot.knows(path).filter(|_| !is_ignored(after)) {
                    note(path, before, *after);
                }
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    fn untracked<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = (&'a Path, &'a Node)> {
        tree.0.iter().filter(|(path, _)| !self.files.0.contains_key(*path)).map(|(path, node)| (path.as_ref(), node))
    }
}

fn is_ignored(node: &Node) -> bool {
    node.state == State::Unkept(Why::Ignored)
}

/// What several steps, oldest first, come to.
pub fn combine(steps: impl IntoIterator<Item = Vec<Change>>) -> Vec<Change> {
    let mut combined = BTreeMap::new();
    for change in steps.into_iter().flatten() {
        let after = change.after;
        combined.entry(change.path.clone()).or_insert(change).after = after;
    }
    combined.into_values().filter(|change| change.before.differs_from(&change.after)).collect()
}

/// Leaves out the making or removing of folders whose contents have changes of their own to show for it.
pub fn telling(changes: &[Change]) -> impl Iterator<Item = &Change> {
    let implied = |change: &Change, next: &Change| match (change.before.state, change.after.state) {
        (State::Absent, State::Folder { .. }) | (State::Folder { .. }, State::Absent) => {
            next.path.starts_with(&change.path)
        }
        _ => false,
    };
    let indexed = changes.iter().enumerate();
    indexed
        .filter(move |(at, change)| changes.get(at + 1).is_none_or(|next| !implied(change, next)))
        .map(|(_, change)| change)
}
