//! Finds a work tree's git repository, and the files in it that can make git run programs.

use std::fs;
use std::path::{Path, PathBuf};

use super::places::resolve;
use crate::util::disk::read_text;

/// The paths in a repository that can make git run programs. `commondir` is included because it would redirect git to
/// another folder's config and hooks.
const SETTINGS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// The config keys that `git init`, a clone and a first commit write. None of them names a program.
const HARMLESS_KEYS: [(&str, &[&str]); 5] = [
    (
        "core",
        &["repositoryformatversion", "filemode", "bare", "logallrefupdates", "ignorecase", "symlinks", "autocrlf"],
    ),
    ("extensions", &["objectformat", "refstorage"]),
    ("user", &["name", "email"]),
    ("remote", &["url", "fetch"]),
    ("branch", &["remote", "merge"]),
];
/// How deep to search `modules/`. Submodules can be nested, and their names can contain slashes.
const MAX_MODULE_DEPTH: usize = 6;
const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// The location of the git repository that belongs to a work tree.
pub struct GitRepository {
    /// The folder with the objects and refs. For a linked worktree or a submodule, it is outside the work tree.
    pub folder: PathBuf,
    /// The `.git` file that points there, if `.git` is not the folder itself.
    pointer: Option<PathBuf>,
    work_tree: PathBuf,
}

impl GitRepository {
    pub fn of(work_tree: &Path) -> Option<Self> {
        let dot_git = work_tree.join(".git");
        if fs::symlink_metadata(&dot_git).ok()?.is_dir() {
            return Some(Self { folder: dot_git, pointer: None, work_tree: work_tree.into() });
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
        folder.join("HEAD").is_file().then_some(Self { folder, pointer: Some(dot_git), work_tree: work_tree.into() })
    }

    /// Returns the paths that can make git run programs, whether or not they exist.
    pub fn settings(&self) -> Vec<PathBuf> {
        let mut settings = Vec::from_iter(self.pointer.clone());
        add_settings(&self.folder, MAX_MODULE_DEPTH, &mut settings);
        for worktree in folders_in(&self.folder.join("worktrees")).iter().filter(|folder| !self.is_nested(folder)) {
            settings.extend(["gitdir", "commondir", "config.worktree"].map(|name| worktree.join(name)));
        }
        settings
    }

    /// Whether `record` belongs to a linked worktree inside this work tree. A command can point such a worktree's
    /// `.git` file elsewhere anyway, so protecting its record would only break `git worktree remove`.
    fn is_nested(&self, record: &Path) -> bool {
        let dot_git = read(&record.join("gitdir")).map(|path| resolve(&record.join(path.trim())));
        dot_git
            .as_deref()
            .and_then(|path| path.ancestors().nth(2))
            .is_some_and(|above| above.starts_with(&self.work_tree))
    }
}

/// Returns the hooks and config files of a new repository that differ from what `git init` would have written.
pub fn unusual_settings(repository: &Path) -> Vec<PathBuf> {
    let is_sample = |hook: fs::DirEntry| hook.path().extension().is_some_and(|extension| extension == "sample");
    let is_usual = |path: &Path| match path.file_name().and_then(|name| name.to_str()) {
        _ if path.is_symlink() => false,
        Some("hooks") => fs::read_dir(path).is_ok_and(|hooks| hooks.flatten().all(is_sample)),
        Some("config") => read(path).is_some_and(|config| is_harmless_config(&config)),
        _ => false,
    };
    let mut settings = Vec::new();
    add_settings(repository, MAX_MODULE_DEPTH, &mut settings);
    settings.retain(|path| path.symlink_metadata().is_ok() && !is_usual(path));
    settings
}

/// Whether `config` has only harmless keys, in the form that git itself writes: one heading or key on each line, and no
/// continued lines.
fn is_harmless_config(config: &str) -> bool {
    let mut keys: &[&str] = &[];
    config.lines().map(str::trim).filter(|line| !line.is_empty()).all(|line| {
        match line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((heading, rest)) => {
                let section = HARMLESS_KEYS.iter().find(|(name, _)| heading.split(' ').next() == Some(name));
                keys = section.map_or(&[], |(_, keys)| keys);
                rest.is_empty()
            }
            None => !line.ends_with('\\') && line.split_once(" = ").is_some_and(|(key, _)| keys.contains(&key)),
        }
    })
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
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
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
