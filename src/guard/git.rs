//! Where a work tree's repository is, and which of its files make git run programs.

use std::fs;
use std::path::{Path, PathBuf};

use super::places::resolve;
use crate::disk::read_text;

/// `commondir` would send git to another folder's config and hooks.
const SETTINGS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// Submodules can be nested, and have names with slashes.
const DEEPEST_MODULE: usize = 6;
const FILE_LIMIT: u64 = 1024 * 1024;

pub struct Repository {
    /// Holds the objects and refs. For a linked worktree or a submodule it is outside the work tree.
    pub folder: PathBuf,
    /// The `.git` file that points there, if `.git` is not the folder itself.
    pointer: Option<PathBuf>,
}

impl Repository {
    pub fn of(work_tree: &Path) -> Option<Self> {
        let dot_git = work_tree.join(".git");
        if fs::symlink_metadata(&dot_git).ok()?.is_dir() {
            return Some(Self { folder: dot_git, pointer: None });
        }
        let own = resolve(&work_tree.join(read(&dot_git)?.strip_prefix("gitdir:")?.trim()));
        // Anyone who can write here can write a pointer, so it counts only if its target points back.
        let points_to =
            |path: &str, expected: &Path| !own.starts_with(work_tree) && resolve(&own.join(path.trim())) == expected;
        let folder = if read(&own.join("gitdir")).is_some_and(|back| points_to(&back, &dot_git)) {
            own.parent().filter(|list| list.ends_with("worktrees"))?.parent()?.to_owned()
        } else {
            let config = read(&own.join("config"))?;
            let mut work_trees = config.lines().filter_map(|line| line.trim().strip_prefix("worktree ="));
            work_trees.any(|back| points_to(back, work_tree)).then(|| own.clone())?
        };
        folder.join("HEAD").is_file().then_some(Self { folder, pointer: Some(dot_git) })
    }

    /// They need not exist.
    pub fn settings(&self) -> Vec<PathBuf> {
        let mut settings = Vec::from_iter(self.pointer.clone());
        add_settings(&self.folder, DEEPEST_MODULE, &mut settings);
        settings
    }
}

fn add_settings(repository: &Path, depth: usize, settings: &mut Vec<PathBuf>) {
    settings.extend(SETTINGS.map(|name| repository.join(name)));
    for worktree in folders_in(&repository.join("worktrees")) {
        settings.extend(["commondir", "config.worktree"].map(|name| worktree.join(name)));
    }
    add_modules(&repository.join("modules"), depth, settings);
}

fn add_modules(folder: &Path, depth: usize, settings: &mut Vec<PathBuf>) {
    let Some(depth) = depth.checked_sub(1) else { return };
    for inner in folders_in(folder) {
        let add = if inner.join("config").is_file() { add_settings } else { add_modules };
        add(&inner, depth, settings);
    }
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}

fn read(file: &Path) -> Option<String> {
    read_text(file, FILE_LIMIT).ok()
}
