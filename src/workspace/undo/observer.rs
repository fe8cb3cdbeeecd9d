//! Follows the workspace and git's state from one look to the next, and keeps enough on disk to look again after a
//! kill.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tokio_util::sync::CancellationToken;

use super::capture::FileCapture;
use super::git::{GitChange, GitMirror, GitState, TrackedFiles, WorkspaceRepository};
use super::index::{FirstScan, ScanError, WorkspaceIndex};
use super::journal::{self, BASE_SNAPSHOT, GIT_STATE, SNAPSHOT_CHANGES, UndoJournal};
use super::step::PathChange;
use super::tree::{self, Snapshot};
use crate::util::disk;

/// With more changed paths than this, the base snapshot is written afresh.
const MAX_CHANGES_SINCE_BASE: usize = 5_000;

/// Where a session's undo works, and where it keeps its files.
#[derive(Clone)]
pub struct UndoSite {
    pub workspace: PathBuf,
    /// The store, which all sessions share.
    pub root: PathBuf,
    pub journal: UndoJournal,
    /// Up to this many entries, a workspace is copied whole, and scanned whole before a run's first command.
    pub small: usize,
}

/// The last known state of the workspace and its repository.
pub struct WorkspaceObserver {
    pub index: WorkspaceIndex,
    pub mirror: Option<GitMirror>,
    /// `None` where there is no repository, or git can't read it.
    git: Option<GitState>,
    since_base: Snapshot,
    unsaved: UnsavedParts,
}

/// The parts of the state that are newer than their files.
#[derive(Default)]
struct UnsavedParts {
    base: bool,
    since_base: bool,
    git: bool,
}

/// What changed in git between two looks.
#[derive(Default)]
pub struct GitActivity {
    pub changes: Vec<GitChange>,
    pub commits: usize,
    /// Whether commits that a ref had are gone for good.
    pub lost_commits: bool,
}

impl UndoSite {
    /// steerline's data folder, which is left out if it lies in the workspace.
    fn skipped(&self) -> PathBuf {
        let data = self.root.parent().unwrap_or(&self.root);
        data.canonicalize().unwrap_or_else(|_| data.into())
    }
}

impl WorkspaceObserver {
    pub fn start(site: &UndoSite, capture: &FileCapture, cancel: &CancellationToken) -> Result<Self, ScanError> {
        let repository = WorkspaceRepository::of(&site.workspace);
        let mut tracked = repository.as_ref().and_then(|it| TrackedFiles::read(it, site.small)).unwrap_or_default();
        let mirror = repository.filter(|_| tracked.holds_any()).and_then(|it| GitMirror::start(&site.root, &it).ok());
        if mirror.is_none() {
            tracked.forget_contents();
        }
        // The last first scan of any session spares reading unchanged files again.
        let cache = site.root.join(journal::WORKSPACES).join(journal::workspace_name(&site.workspace));
        let first = FirstScan { cached: &Snapshot::load(&cache).unwrap_or_default(), cancel };
        let index = WorkspaceIndex::build(&site.workspace, &site.skipped(), tracked, capture, &first)?;
        // Remove it first: ext4 flushes a file that is renamed over another, which is wasted on a mere cache.
        let copied = index.nodes(|node| node.state.object().is_some());
        if let Err(error) = journal::remove(&cache).and_then(|()| tree::save(&cache, copied)) {
            tracing::warn!(path = ?cache, %error, "can't save the workspace's snapshot");
        }
        let unsaved = UnsavedParts { base: true, ..UnsavedParts::default() };
        Ok(Self { index, mirror, git: None, since_base: Snapshot::default(), unsaved })
    }

    /// The observer of a process that was killed, from the snapshot that it had saved.
    pub fn recovered(site: &UndoSite, snapshot: Snapshot) -> Self {
        Self {
            index: WorkspaceIndex::from_snapshot(&site.workspace, &site.skipped(), snapshot),
            mirror: Some(GitMirror::existing(&site.root, &site.workspace)),
            git: journal::read_json(&site.journal.file(GIT_STATE)).ok(),
            since_base: Snapshot::default(),
            unsaved: UnsavedParts::default(),
        }
    }

    /// Returns how the paths that are `wanted` differ from the last look.
    pub fn look(&mut self, capture: &FileCapture, wanted: impl Fn(&Path) -> bool) -> Vec<PathChange> {
        let mut changes = self.index.refresh(capture);
        self.unsaved.since_base |= !changes.is_empty();
        self.since_base.0.extend(changes.iter().map(|change| (change.path.clone().into(), change.after)));
        changes.retain(|change| wanted(&change.path));
        if let Some(mirror) = &self.mirror {
            mirror.copy_out(&mut changes, capture);
        }
        changes
    }

    /// Looks at git's state. It reports what changed only to a caller that says when its work `began`.
    pub fn look_at_git(&mut self, site: &UndoSite, capture: &FileCapture, began: Option<SystemTime>) -> GitActivity {
        let repository = WorkspaceRepository::of(&site.workspace);
        let unknown = GitState::default();
        let now = match repository.as_ref().map(|it| it.state(self.git.as_ref().unwrap_or(&unknown), capture.objects)) {
            Some(Ok(None)) => return GitActivity::default(),
            Some(Ok(now)) => now,
            Some(Err(_)) | None => None,
        };
        let before = std::mem::replace(&mut self.git, now);
        self.unsaved.git |= before.as_ref().map(|it| &it.values) != self.git.as_ref().map(|it| &it.values);
        let (Some(repository), Some(before), Some(now), Some(began)) = (repository, before, &self.git, began) else {
            return GitActivity::default();
        };
        let mut changes = before.changes_to(now);
        let lost_commits =
            repository.keep_objects(&mut changes, now, capture.objects).is_err() && repository.lacks_commits(&changes);
        GitActivity { commits: repository.commits_made(&changes, &before, began), changes, lost_commits }
    }

    pub fn save(&mut self, journal: &UndoJournal) -> io::Result<()> {
        // Each file is removed first, for the same reason as the cache. A missing one ends the chance to recover.
        let (base, since, git) = (journal.file(BASE_SNAPSHOT), journal.file(SNAPSHOT_CHANGES), journal.file(GIT_STATE));
        if self.unsaved.base || self.since_base.0.len() > MAX_CHANGES_SINCE_BASE {
            [&since, &base].into_iter().try_for_each(|file| journal::remove(file))?;
            tree::save(&base, self.index.nodes(|_| true))?;
            (self.since_base, self.unsaved.base, self.unsaved.since_base) = (Snapshot::default(), false, true);
        }
        if self.unsaved.since_base {
            journal::remove(&since).and_then(|()| self.since_base.save(&since))?;
        }
        if self.unsaved.git {
            journal::remove(&git)?;
            self.git.iter().try_for_each(|state| disk::write_private(&git, &serde_json::to_vec(state)?))?;
        }
        self.unsaved = UnsavedParts::default();
        Ok(())
    }

    /// Whether the saved snapshot is gone, as it is when the user has deleted the store and the copies in it.
    pub fn has_lost_store(&self, journal: &UndoJournal) -> bool {
        !self.unsaved.base && !journal.file(BASE_SNAPSHOT).exists()
    }
}
