//! Finds a work tree's git repository, and the files in it that can make git run programs.

mod command;
pub mod config;
pub mod history;
pub mod nested;

use std::fs;
use std::path::{Path, PathBuf};

pub use self::command::{GitCommand, find_program};
use crate::util::disk::{self, read_text, resolve};

/// The paths in a repository that can make git run programs. `commondir` is included because it would redirect git to
/// another folder's config and hooks.
const SETTINGS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// How deep to search `modules/`. Submodules can be nested, and their names can contain slashes.
const MAX_MODULE_DEPTH: usize = 6;
const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// The location of the git repository that belongs to a work tree.
pub struct GitRepository {
    /// The folder with the objects and refs. For a linked worktree or a submodule, it is outside the work tree.
    pub folder: PathBuf,
    /// The folder with this work tree's `HEAD` and index. It differs from `folder` in a linked worktree.
    pub own: PathBuf,
    /// The `.git` file that points to `own`, if `.git` is not that folder itself.
    pointer: Option<PathBuf>,
    work_tree: PathBuf,
}

impl GitRepository {
    pub fn of(work_tree: &Path) -> Option<Self> {
        let dot_git = work_tree.join(".git");
        if fs::symlink_metadata(&dot_git).ok()?.is_dir() {
            return Some(Self { folder: dot_git.clone(), own: dot_git, pointer: None, work_tree: work_tree.into() });
        }
        let own = resolve(&work_tree.join(read(&dot_git)?.strip_prefix("gitdir:")?.trim()));
        // A sandboxed command could write a `.git` file that points anywhere, so accept it only if its target points
        // back.
        let points_to =
            |path: &str, expected: &Path| !own.starts_with(work_tree) && resolve(&own.join(path.trim())) == expected;
        let folder = if read(&own.join("gitdir")).is_some_and(|back| points_to(&back, &dot_git)) {
            own.parent().filter(|list| list.ends_with("worktrees"))?.parent()?.to_owned()
        } else {
            let config = read(&own.join("config"))?;
            let mut work_trees = config.lines().filter_map(|line| line.trim().strip_prefix("worktree ="));
            work_trees.any(|back| points_to(back, work_tree)).then(|| own.clone())?
        };
        folder.join("HEAD").is_file().then_some(Self {
            folder,
            own,
            pointer: Some(dot_git),
            work_tree: work_tree.into(),
        })
    }

    /// Returns the paths that can make git run programs, whether or not they exist.
    pub fn settings(&self) -> Vec<PathBuf> {
        let config = read(&self.folder.join("config")).unwrap_or_default();
        let hooks = config::values(&config, "core", "hookspath").into_iter().map(|path| self.work_tree.join(path));
        // Husky's folder `_` only calls the scripts beside it.
        let hooks = hooks.map(|folder| folder.parent().filter(|_| folder.ends_with("_")).unwrap_or(&folder).to_owned());
        let included = config::values(&config, "include", "path").into_iter().map(|path| self.folder.join(path));
        let named = hooks.chain(included).map(|path| resolve(&path));
        let named = named.filter(|path| path.starts_with(&self.work_tree) && *path != self.work_tree);
        self.links().into_iter().chain(settings_in(&self.folder)).chain(named).collect()
    }

    /// The settings that no everyday git command writes, and that can therefore be read-only.
    pub fn fixed_settings(&self) -> Vec<PathBuf> {
        let hooks = settings_in(&self.folder).into_iter().filter(|path| path.ends_with("hooks"));
        self.links().into_iter().chain(hooks).collect()
    }

    /// The files that tie a linked work tree to its repository.
    fn links(&self) -> Vec<PathBuf> {
        let record = self.pointer.as_deref().and_then(folder_behind).filter(|record| *record != self.folder);
        let in_record = record.into_iter().flat_map(|record| ["gitdir", "commondir"].map(|name| record.join(name)));
        self.pointer.clone().into_iter().chain(in_record).collect()
    }
}

/// The resolved folder that a `.git` is, or leads to.
pub fn folder_behind(dot_git: &Path) -> Option<PathBuf> {
    if dot_git.is_dir() {
        return Some(resolve(dot_git));
    }
    let target = read(dot_git)?;
    let target = target.strip_prefix("gitdir: ")?.trim_end_matches('\n');
    Some(resolve(&dot_git.parent()?.join(target))).filter(|_| !target.contains(char::is_control))
}

/// The paths that can make git run programs in one repository, its submodules and its linked worktrees.
fn settings_in(repository: &Path) -> Vec<PathBuf> {
    let mut settings = Vec::new();
    add_settings(repository, MAX_MODULE_DEPTH, &mut settings);
    for record in folders_in(&repository.join("worktrees")) {
        settings.extend(["commondir", "config.worktree"].map(|name| record.join(name)));
    }
    settings
}

fn add_settings(repository: &Path, depth: usize, settings: &mut Vec<PathBuf>) {
    settings.extend(SETTINGS.map(|name| repository.join(name)));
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
    let entries = disk::entries(folder);
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}

fn read(file: &Path) -> Option<String> {
    let log = |error: &std::io::Error| {
        if error.kind() != std::io::ErrorKind::NotFound {
            tracing::warn!(path = ?file, %error, "can't read one of git's files");
        }
    };
    read_text(file, MAX_FILE_BYTES).inspect_err(log).ok()
}
