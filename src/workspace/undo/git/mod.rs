//! What undo knows of git: the refs and the index that commands change, and the files that git already holds.

mod index_file;
mod mirror;
mod restore;
mod state;
mod tracked;

use std::path::{Path, PathBuf};

pub use self::mirror::GitMirror;
pub use self::state::{GitChange, GitState, GitValue};
pub use self::tracked::TrackedFiles;
use crate::workspace::git::{GitCommand, GitRepository};

/// The repository of the workspace.
#[derive(Clone)]
pub struct WorkspaceRepository {
    work_tree: PathBuf,
    /// The folder with `HEAD` and the index.
    own: PathBuf,
    /// The folder with the objects and refs. It differs from `own` in a linked worktree.
    common: PathBuf,
}

impl WorkspaceRepository {
    pub fn of(work_tree: &Path) -> Option<Self> {
        let GitRepository { folder: common, own, .. } = GitRepository::of(work_tree)?;
        Some(Self { work_tree: work_tree.into(), own, common })
    }

    fn git(&self) -> GitCommand<'_> {
        GitCommand::new(&self.own, &self.work_tree)
    }
}
