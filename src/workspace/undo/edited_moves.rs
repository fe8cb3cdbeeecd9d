//! Recognises a file that was both moved and edited between two scans, so that it cannot be found by its content.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::SystemTime;

use super::objects::ObjectStore;
use super::step::{PathChange, StepEntry};
use super::tree::PathState;

/// These bound how much of the deleted files, and of the new ones, is read to compare their lines.
const MAX_COMPARED_FILES: usize = 200;
const MAX_COMPARED_BYTES: usize = 4 << 20;

/// The old path of each such file, by its new path.
pub type EditedMoves = HashMap<PathBuf, PathBuf>;

/// Looks among entries that were found together. `began` is when their run first changed anything.
pub fn find(entries: &[StepEntry], began: SystemTime, objects: &ObjectStore) -> EditedMoves {
    let changes = Vec::from_iter(entries.iter().filter_map(StepEntry::path_change));
    let mut moves = by_lines(&changes, objects);
    moves.extend(by_inode(&changes, began));
    moves
}

/// An edit in place keeps the inode. Its number is soon used again, so the file must also be older than the run.
fn by_inode(changes: &[&PathChange], began: SystemTime) -> EditedMoves {
    let replaced = || changes.iter().filter(|change| change.before.inode != change.after.inode);
    let copied = replaced().filter(|change| change.before.state.object().is_some());
    let old_paths: HashMap<_, _> = copied.map(|change| (change.before.inode, &change.path)).collect();
    let as_move = |change: &&PathChange| {
        let source = *old_paths.get(&change.after.inode)?;
        let born = change.path.symlink_metadata().ok()?.created().ok()?;
        (born < began).then(|| (change.path.clone(), source.clone()))
    };
    replaced().filter_map(as_move).collect()
}

/// Programs such as `sed -i` write a new file. It stands for a deleted one if it has over half of that one's lines.
fn by_lines(changes: &[&PathChange], objects: &ObjectStore) -> EditedMoves {
    let deleted = changes.iter().filter(|change| change.after.state == PathState::Absent);
    let deleted = Vec::from_iter(deleted.filter_map(|change| Some((&change.path, change.before.state.object()?))));
    // A move may also replace a file. Those come last, since the limits may leave some out.
    let is_new = |change: &&&PathChange| change.before.state == PathState::Absent;
    let replaced = changes.iter().filter(|change| !is_new(change) && change.before.inode != change.after.inode);
    let created = changes.iter().filter(is_new).chain(replaced);
    let created = Vec::from_iter(created.filter_map(|change| Some((&change.path, change.after.state.object()?))));
    if deleted.is_empty() || created.is_empty() {
        return EditedMoves::new();
    }
    let [deleted, created] = [deleted, created].map(|files| {
        let mut bytes = 0;
        let texts = files.into_iter().filter_map(|(path, copy)| Some((path, objects.get(copy).ok()?)));
        let fitting = texts.take(MAX_COMPARED_FILES).take_while(|(_, text)| {
            bytes += text.len();
            bytes <= MAX_COMPARED_BYTES
        });
        Vec::from_iter(fitting)
    });
    let old_lines = Vec::from_iter(deleted.iter().map(|(path, text)| (*path, lines(text))));
    let as_move = |(path, text): &(&PathBuf, Vec<u8>)| {
        let new = lines(text);
        let shared = old_lines.iter().map(|(source, old)| (old.intersection(&new).count(), old.len(), *source));
        let (.., source) = shared.filter(|(shared, all, _)| 2 * shared > *all).max()?;
        Some((path.to_path_buf(), source.clone()))
    };
    created.iter().filter_map(as_move).collect()
}

fn lines(text: &[u8]) -> HashSet<&[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect()
}
