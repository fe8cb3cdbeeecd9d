//! The state of every path in the workspace, kept in memory and brought up to date around each command.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::capture::{FileCapture, not_copied};
use super::git::TrackedFiles;
use super::listing::{FolderLister, FolderListing, FoundContent, KnownFolder, ListedEntry, has_other_links};
use super::step::PathChange;
use super::tree::{Node, NotCopiedReason, PathState, Snapshot};
use super::watch::{ChangedFolders, FolderWatcher, ScanScope, add_scope};
use crate::util::disk::ignores::IgnoreCompiler;
use crate::util::parallel::parallel_map;

/// These bound what git does not hold, so that a home folder is never copied.
const MAX_ENTRIES: usize = 100_000;
pub const MAX_TOTAL_BYTES: u64 = 512 << 20;

/// A reason why the first scan did not finish.
#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error("it holds over {MAX_ENTRIES} files or {} MiB that git does not", MAX_TOTAL_BYTES >> 20)]
    Huge,
    #[error("the scan was cancelled")]
    Cancelled,
}

/// What the workspace held at the last scan.
pub struct WorkspaceIndex {
    root: PathBuf,
    root_node: Node,
    skipped: PathBuf,
    folders: HashMap<PathBuf, KnownFolder>,
    /// The files that git tracks although they are ignored.
    tracked: TrackedFiles,
    ignores: IgnoreCompiler,
    pub watcher: Option<Arc<FolderWatcher>>,
    needs_whole_scan: bool,
    /// Set when a copy could not be stored.
    pub failure: Option<io::Error>,
}

/// What only the first scan has.
pub struct FirstScan<'a> {
    pub cached: &'a Snapshot,
    pub cancel: &'a CancellationToken,
}

/// The progress of one scan.
#[derive(Default)]
struct ScanProgress {
    /// By depth, so that a folder is looked at only after the one that holds it.
    waiting: BTreeMap<usize, ChangedFolders>,
    unread: Vec<UnreadFile>,
    changes: Vec<PathChange>,
    entries: usize,
}

struct UnreadFile {
    path: PathBuf,
    metadata: Box<Metadata>,
    /// `None` if the file is merely seen for the first time.
    before: Option<Node>,
}

impl WorkspaceIndex {
    fn empty(root: &Path, skipped: &Path) -> Self {
        let (folders, tracked, ignores, watcher, needs_whole_scan, failure) = Default::default();
        let (root, skipped) = (root.to_owned(), skipped.to_owned());
        Self { root, root_node: Node::ABSENT, skipped, folders, tracked, ignores, watcher, needs_whole_scan, failure }
    }

    /// Scans the whole workspace for the first time, leaving out the folder `skipped`.
    pub fn build(
        root: &Path,
        skipped: &Path,
        tracked: TrackedFiles,
        capture: &FileCapture,
        first: &FirstScan,
    ) -> Result<Self, ScanError> {
        let mut index = Self { tracked, watcher: FolderWatcher::new(root).map(Arc::new), ..Self::empty(root, skipped) };
        index.scan(None, capture, Some(first))?;
        index.tracked.forget_contents();
        Ok(index)
    }

    /// The index that a snapshot describes.
    pub fn from_snapshot(root: &Path, skipped: &Path, snapshot: Snapshot) -> Self {
        let mut index = Self::empty(root, skipped);
        for (path, node) in snapshot.0.into_iter().filter(|(_, node)| node.state != PathState::Absent) {
            let path = PathBuf::from(path);
            if node.state.is_folder() {
                index.folders.entry(path.clone()).or_default();
            }
            match path.parent().zip(path.file_name()) {
                Some((parent, name)) if path != root => {
                    index.folders.entry(parent.into()).or_default().entries.insert(name.into(), node);
                }
                _ => index.root_node = node,
            }
        }
        index
    }

    pub fn nodes(&self, is_wanted: fn(&Node) -> bool) -> impl Iterator<Item = (PathBuf, &Node)> {
        let entries = self.folders.iter().flat_map(move |(folder, known)| {
            known
                .entries
                .iter()
                .filter(move |(_, node)| is_wanted(node))
                .map(move |(name, node)| (folder.join(name), node))
        });
        entries.chain(is_wanted(&self.root_node).then(|| (self.root.clone(), &self.root_node)))
    }

    /// Makes the next scan look at everything, if there are at most `small` entries. That finds what the watcher can't
    /// report, such as a new global ignore rule, or a write through a memory map that is still open.
    pub fn distrust_watcher(&mut self, small: usize) {
        self.needs_whole_scan = self.folders.values().map(|known| known.entries.len()).sum::<usize>() <= small;
    }

    /// Returns what has changed since the last scan.
    pub fn refresh(&mut self, capture: &FileCapture) -> Vec<PathChange> {
        let changed = self.watcher.as_ref().and_then(|watcher| watcher.take_changed());
        let needs_whole_scan = std::mem::take(&mut self.needs_whole_scan);
        let mut changed = changed.filter(|_| !needs_whole_scan);
        if let Some(changed) = &mut changed {
            for (path, known) in self.folders.iter().filter(|(_, known)| !known.linked.is_empty()) {
                add_scope(changed, path.clone(), ScanScope::Names(known.linked.clone()));
            }
        }
        let was_partial = changed.is_some();
        let mut changes = self.scan(changed, capture, None).unwrap_or_default();
        // A link that is new may have changed a file whose folder heard nothing.
        let shares_content =
            |change: &PathChange| change.path.symlink_metadata().is_ok_and(|file| has_other_links(&file));
        if was_partial && changes.iter().any(shares_content) {
            changes.extend(self.scan(None, capture, None).unwrap_or_default());
        }
        changes
    }

    /// Looks at the `changed` folders, or at all. It lists everything before it copies anything, so that a huge folder
    /// is detected quickly. Only a first scan can fail.
    fn scan(
        &mut self,
        changed: Option<ChangedFolders>,
        capture: &FileCapture,
        first: Option<&FirstScan>,
    ) -> Result<Vec<PathChange>, ScanError> {
        let check_cancelled = || match first {
            Some(first) if first.cancel.is_cancelled() => Err(ScanError::Cancelled),
            _ => Ok(()),
        };
        let mut progress = ScanProgress::default();
        self.begin_scan(changed, capture, first.is_some(), &mut progress);
        let (no_cache, mut ignored_bytes) = (Snapshot::default(), 0);
        while let Some((_, level)) = progress.waiting.pop_first() {
            let jobs = Vec::from_iter(level.into_iter().filter(|(path, _)| self.folders.contains_key(path)));
            let lister = FolderLister {
                ignores: &self.ignores,
                skipped: &self.skipped,
                cached: first.map_or(&no_cache, |first| first.cached),
                tracked: &self.tracked,
                ignored_bytes: ignored_bytes.into(),
            };
            let listings = parallel_map(&jobs, |(path, scope)| {
                check_cancelled()?;
                if let (Some(watcher), ScanScope::Tree) = (&self.watcher, scope) {
                    watcher.watch(path);
                }
                Ok((path, lister.list(path, &self.folders[path], scope)))
            })?;
            ignored_bytes = lister.ignored_bytes.into_inner();
            // A folder that can't be read is taken to hold what it held.
            for (path, listing) in listings.into_iter().filter_map(|(path, listing)| Some((path, listing.ok()?))) {
                check_cancelled()?;
                self.take_listing(path, listing, &mut progress);
            }
            if first.is_some() && progress.entries > MAX_ENTRIES + 2 * self.tracked.count() {
                return Err(ScanError::Huge);
            }
        }
        // Giving the watches back leaves some for the user's other programs.
        self.watcher.take_if(|watcher| watcher.is_out_of_watches());

        let mut bytes = 0;
        let fitting = progress.unread.iter().take_while(|file| {
            bytes += file.metadata.len();
            bytes <= MAX_TOTAL_BYTES
        });
        let (fitting, excess) = progress.unread.split_at(fitting.count());
        if first.is_some() && !excess.is_empty() {
            return Err(ScanError::Huge);
        }
        let copies = parallel_map(fitting, |file| {
            check_cancelled().map(|()| (file, capture.copy(&file.path, &file.metadata).map_err(Some)))
        })?;
        for (file, copy) in copies.into_iter().chain(excess.iter().map(|file| (file, Err(None)))) {
            let node = copy.unwrap_or_else(|error| {
                self.failure = error.or(self.failure.take());
                not_copied(NotCopiedReason::NoRoom, &file.metadata)
            });
            let folder = file.path.parent().and_then(|parent| self.folders.get_mut(parent));
            if let Some((folder, name)) = folder.zip(file.path.file_name()) {
                set_entry(folder, name.into(), node);
            }
            note(&mut progress.changes, || file.path.clone(), file.before, node);
        }
        Ok(progress.changes)
    }

    /// Looks at the workspace's own folder, and queues the first folders to list.
    fn begin_scan(
        &mut self,
        changed: Option<ChangedFolders>,
        capture: &FileCapture,
        is_first: bool,
        progress: &mut ScanProgress,
    ) {
        let root = self.root.clone();
        let now = capture.capture(&root).unwrap_or(self.root_node);
        let before = std::mem::replace(&mut self.root_node, now);
        note(&mut progress.changes, || root.clone(), (!is_first).then_some(before), now);
        if !now.state.is_folder() {
            return self.forget_folder(&root, Some(&mut progress.changes));
        }
        self.folders.entry(root.clone()).or_insert_with(|| KnownFolder { is_unseen: is_first, ..Default::default() });
        let Some(changed) = changed.filter(|_| before == now) else { return progress.queue(root, ScanScope::Tree) };
        for (path, scope) in changed {
            // An ignored folder is measured again from the folder above it.
            let ignored_root = self.folders.get(&path).and_then(|known| known.ignored_root.as_deref());
            match ignored_root.and_then(|root| root.parent().zip(root.file_name())) {
                Some((parent, name)) => progress.queue(parent.into(), ScanScope::Names([name.into()].into())),
                None => progress.queue(path, scope),
            }
        }
    }

    fn take_listing(&mut self, path: &Path, listing: FolderListing, progress: &mut ScanProgress) {
        let Some(mut folder) = self.folders.remove(path) else { return };
        let FolderListing { rules, is_complete, mut entries } = listing;
        progress.entries += entries.len();
        folder.rules = rules;
        if is_complete && !folder.entries.is_empty() {
            let listed: HashSet<_> = entries.iter().map(|entry| &entry.name).collect();
            let gone = Vec::from_iter(folder.entries.keys().filter(|name| !listed.contains(name)).cloned());
            let absent = |name| ListedEntry {
                name,
                found: FoundContent::Known(Node::ABSENT),
                is_ignored: false,
                is_linked: false,
            };
            entries.extend(gone.into_iter().map(absent));
        }
        folder.entries.reserve(entries.len().saturating_sub(folder.entries.len()));
        for ListedEntry { name, found, is_ignored, is_linked } in entries {
            if is_linked {
                folder.linked.insert(name.clone());
            } else {
                folder.linked.remove(&name);
            }
            let earlier = folder.entries.get(&name).copied().unwrap_or(Node::ABSENT);
            let before = (!folder.is_unseen).then_some(earlier);
            let state = if let FoundContent::Known(node) = &found { node.state } else { PathState::Absent };
            if earlier.state.is_folder() && !state.is_folder() {
                let is_only_ignored = state.is_unwatched() && path.join(&name).is_dir();
                self.forget_folder(&path.join(&name), (!is_only_ignored).then_some(&mut progress.changes));
            }
            if state.is_folder() {
                let inner = path.join(&name);
                let is_unseen = folder.is_unseen || matches!(earlier.state, PathState::NotCopied(_));
                let known =
                    self.folders.entry(inner.clone()).or_insert(KnownFolder { is_unseen, ..Default::default() });
                known.outer = folder.rules.clone();
                known.ignored_root = folder.ignored_root.clone().or_else(|| is_ignored.then(|| inner.clone()));
                progress.queue(inner, ScanScope::Tree);
            }
            match found {
                FoundContent::Known(node) => {
                    note(&mut progress.changes, || path.join(&name), before, node);
                    set_entry(&mut folder, name, node);
                }
                FoundContent::Unread(metadata) => {
                    progress.unread.push(UnreadFile { path: path.join(name), metadata, before });
                }
            }
        }
        folder.is_unseen &= !is_complete;
        self.folders.insert(path.into(), folder);
    }

    /// Forgets all that a folder held. With `changes`, it is noted as deleted.
    fn forget_folder(&mut self, path: &Path, mut changes: Option<&mut Vec<PathChange>>) {
        let mut waiting = vec![path.to_owned()];
        while let Some(path) = waiting.pop() {
            for (name, node) in self.folders.remove(&path).unwrap_or_default().entries {
                waiting.extend(node.state.is_folder().then(|| path.join(&name)));
                if let Some(changes) = &mut changes {
                    note(changes, || path.join(name), Some(node), Node::ABSENT);
                }
            }
        }
    }
}

impl ScanProgress {
    fn queue(&mut self, folder: PathBuf, scope: ScanScope) {
        add_scope(self.waiting.entry(folder.components().count()).or_default(), folder, scope);
    }
}

fn set_entry(folder: &mut KnownFolder, name: OsString, node: Node) {
    if node.state == PathState::Absent {
        folder.entries.remove(&name);
    } else {
        folder.entries.insert(name, node);
    }
}

/// Notes a difference between two states of a path, even one that is only in how the path is covered.
fn note(changes: &mut Vec<PathChange>, path: impl FnOnce() -> PathBuf, before: Option<Node>, after: Node) {
    if let Some(before) = before.filter(|before| before.differs_from(&after)) {
        changes.push(PathChange { path: path(), before, after });
    }
}
