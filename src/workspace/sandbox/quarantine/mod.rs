//! Guards the protected paths that no mount does. It copies them before a command, and takes back each change that
//! could run a program outside the sandbox, until the user consents to it.

mod checkout;
mod live;
mod revert;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, PipeWriter};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::broadcast;

use self::checkout::UsersVersions;
use self::revert::ProtectedKind;
pub use self::revert::QuarantinedPath;
use self::snapshot::{PathContent, ProtectedChange, ProtectedCopy};
use crate::util::sync::lock;
use crate::workspace::git::nested::{RepositoryFinder, settings_behind};
use crate::workspace::places::resolve;

/// How long after its approval a file tool's write is expected.
const APPROVED_WRITE_TIME: Duration = Duration::from_secs(10);
/// A listener that falls further behind misses the earlier paths.
const MAX_UNHEARD: usize = 16;

/// The copies of a workspace's protected paths, which all running commands share, and the changes that were taken back.
#[derive(Clone)]
pub struct Quarantine {
    workspace: PathBuf,
    state: Arc<Mutex<QuarantineState>>,
}

#[derive(Default)]
struct QuarantineState {
    copies: BTreeMap<PathBuf, ProtectedCopy>,
    watches: HashMap<WatchId, WatchedPaths>,
    next_id: u64,
    finder: RepositoryFinder,
    users_versions: Option<UsersVersions>,
    approved_writes: Vec<(PathBuf, Instant)>,
    /// What the user has yet to be asked about.
    found: Vec<QuarantinedPath>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct WatchId(u64);

/// The paths to guard during one command. Those of the workspace's repositories are added to them.
pub struct WatchedPaths {
    pub roots: BTreeSet<PathBuf>,
    /// These are left alone, as they are mounted read-only or the user has agreed that the command makes them.
    pub exempt: Vec<PathBuf>,
    /// Whether the command runs git in a way that changes the work tree.
    pub checks_out: bool,
}

/// How much one check looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CheckScope {
    /// What has been written to git's own settings.
    Git,
    /// What has been written to any protected path.
    Written,
    /// Also what has been removed, and new repositories. Restoring a file earlier would make `rm -r` fail.
    All,
}

/// Keeps protected paths watched until its last clone is dropped.
#[derive(Clone)]
pub struct ProtectedPathWatch {
    quarantine: Quarantine,
    id: WatchId,
    /// Closing it ends the thread.
    running: Arc<PipeWriter>,
    taken_back: broadcast::Sender<PathBuf>,
}

impl ProtectedPathWatch {
    /// From now on, gives each path whose change this watch takes back while the command runs.
    pub fn subscribe(&self) -> broadcast::Receiver<PathBuf> {
        self.taken_back.subscribe()
    }

    /// Checks everything now. The watch goes on only if a process that is still running holds a clone. Blocks.
    pub fn finish(self) {
        if Arc::strong_count(&self.running) == 1 {
            self.quarantine.end(self.id);
        } else {
            self.quarantine.check(self.id, CheckScope::All);
        }
    }
}

impl Quarantine {
    pub fn new(workspace: &Path) -> Self {
        Self { workspace: workspace.to_owned(), state: Arc::default() }
    }

    /// Call it just before a command starts. Blocks.
    pub fn watch(&self, mut paths: WatchedPaths) -> io::Result<ProtectedPathWatch> {
        let (ended, running) = io::pipe()?;
        let state = &mut *self.state();
        let approved = std::mem::take(&mut state.approved_writes);
        paths.roots.extend(state.finder.settings(&self.workspace));
        paths.roots.retain(|root| !paths.exempt.contains(root));
        for root in &paths.roots {
            // While another command is being watched, a difference may be its doing.
            if !state.is_watched(root) || approved.iter().any(|(path, _)| path.starts_with(root)) {
                state.copy_again(root);
            }
        }
        let versions = state.users_versions.get_or_insert_with(|| UsersVersions::new(&self.workspace));
        for copy in paths.roots.iter().filter(|_| paths.checks_out).filter_map(|root| state.copies.get(root)) {
            versions.seen.extend(copy.contents().map(|(path, content)| (path.clone(), content.clone())));
        }
        state.next_id += 1;
        let (quarantine, id) = (self.clone(), WatchId(state.next_id));
        let taken_back = broadcast::Sender::new(MAX_UNHEARD);
        let listeners = taken_back.clone();
        std::thread::Builder::new()
            .name("protected-paths".into())
            .spawn(move || live::follow(&quarantine, id, &ended, &listeners))?;
        state.watches.insert(id, paths);
        Ok(ProtectedPathWatch { quarantine: self.clone(), id, running: Arc::new(running), taken_back })
    }

    /// Lets a write that the user has approved pass, should a background command be watched meanwhile. May block.
    pub fn expect_write(&self, path: &Path) {
        let mut state = self.state();
        if !state.watches.is_empty() {
            state.approved_writes.push((resolve(path), Instant::now()));
        }
    }

    /// Returns the changes that have been taken back since the last call. May block.
    pub fn take_found(&self) -> Vec<QuarantinedPath> {
        std::mem::take(&mut self.state().found)
    }

    /// Makes the changes again, after the user's yes. Blocks.
    pub fn approve(&self, found: &QuarantinedPath) -> io::Result<()> {
        let mut state = self.state();
        let outcome = found.reapply();
        state.copy_again(&found.root);
        outcome
    }

    /// Makes the last check of every command that is still watched. Blocks.
    pub fn close(&self) {
        let ids: Vec<_> = self.state().watches.keys().copied().collect();
        ids.into_iter().for_each(|id| self.end(id));
    }

    fn end(&self, id: WatchId) {
        self.check(id, CheckScope::All);
        self.state().watches.remove(&id);
    }

    /// Returns the paths that it took back, from the workspace.
    fn check(&self, id: WatchId, scope: CheckScope) -> Vec<PathBuf> {
        let state = &mut *self.state();
        let Some(watch) = state.watches.get(&id) else { return Vec::new() };
        let mut appeared = match scope {
            CheckScope::All => state.finder.settings(&self.workspace),
            _ => settings_behind(&[self.workspace.join(".git")], &self.workspace),
        };
        appeared.retain(|root| !watch.roots.contains(root) && !watch.exempt.contains(root));
        for root in &appeared {
            if !state.is_watched(root) {
                state.copies.remove(root);
            }
        }
        let Some(watch) = state.watches.get_mut(&id) else { return Vec::new() };
        let known = state.found.len();
        watch.roots.extend(appeared);
        for root in watch.roots.clone() {
            if scope != CheckScope::Git || ProtectedKind::of(&root) != ProtectedKind::Settings {
                state.check_root(&root, scope, &self.workspace);
            }
        }
        let roots = state.found[known..].iter().map(|found| &found.root);
        roots.map(|root| root.strip_prefix(&self.workspace).unwrap_or(root).to_owned()).collect()
    }

    fn is_checking_out(&self) -> bool {
        self.state().is_checking_out()
    }

    /// Returns the folders in which a watched path can change, and those paths.
    fn paths_to_follow(&self, id: WatchId) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let state = self.state();
        let roots: Vec<_> = state.watches.get(&id).into_iter().flat_map(|watch| watch.roots.clone()).collect();
        let above = roots.iter().filter_map(|root| root.ancestors().skip(1).find(|folder| folder.is_dir()));
        let contents = roots.iter().filter_map(|root| state.copies.get(root)).flat_map(ProtectedCopy::contents);
        let inside = contents.filter(|(_, content)| **content == PathContent::Folder).map(|(path, _)| path.as_path());
        let folders: BTreeSet<_> = above.chain(inside).map(Path::to_owned).collect();
        (folders.into_iter().collect(), roots)
    }

    fn state(&self) -> MutexGuard<'_, QuarantineState> {
        lock(&self.state)
    }
}

impl QuarantineState {
    fn is_watched(&self, root: &Path) -> bool {
        self.watches.values().any(|watch| watch.roots.contains(root))
    }

    fn is_checking_out(&self) -> bool {
        self.watches.values().any(|watch| watch.checks_out)
    }

    fn copy_again(&mut self, root: &Path) {
        let copy = self.copies.entry(root.to_owned()).or_default();
        *copy = ProtectedCopy::take(root, copy);
    }

    fn check_root(&mut self, root: &Path, scope: CheckScope, workspace: &Path) {
        let old = self.copies.remove(root).unwrap_or_default();
        let mut new = ProtectedCopy::take(root, &old);
        let mut changes = old.changes_to(&new);
        // When a whole repository is removed or moved, its settings go with it.
        if !changes.is_empty()
            && root.parent().is_none_or(|parent| parent.canonicalize().ok().as_deref() != Some(parent))
        {
            if scope != CheckScope::All {
                self.copies.insert(root.to_owned(), old);
            }
            return;
        }
        let (kind, total) = (ProtectedKind::of(root), changes.len());
        changes.retain(|ProtectedChange { path, old, new: content }| {
            // An empty file is probably about to be written.
            let can_wait =
                scope != CheckScope::All && content.as_ref().is_none_or(|content| content.bytes() == Some(&[]));
            if can_wait {
                new.set(path, old.clone());
            }
            !can_wait
        });
        let is_approved = |change: &ProtectedChange| {
            self.approved_writes.iter().any(|(path, at)| *path == change.path && at.elapsed() < APPROVED_WRITE_TIME)
        };
        changes.retain(|change| !kind.is_harmless(change, workspace) && !is_approved(change));
        if let Some(versions) =
            self.users_versions.as_ref().filter(|_| self.is_checking_out() && root.starts_with(workspace))
            && matches!(kind, ProtectedKind::Settings | ProtectedKind::GitHooks)
        {
            versions.drop_checked_out(&mut changes, root, workspace);
        }
        if !changes.is_empty() {
            // A folder that is new as a whole is set aside as a whole.
            if changes.len() == total && old.contents().next().is_none() && kind == ProtectedKind::Settings {
                let content = new.contents().next().map(|(_, content)| content.clone());
                (changes, new) = (vec![ProtectedChange { path: root.to_owned(), old: None, new: content }], old);
            }
            self.found.push(QuarantinedPath::revert(root, &changes, &mut new, workspace));
        }
        self.copies.insert(root.to_owned(), new);
    }
}
