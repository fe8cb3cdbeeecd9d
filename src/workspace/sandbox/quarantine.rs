//! Moves aside the protected paths that a command has made. A read-only mount can guard only a path that exists, so new
//! ones are caught after the command.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::workspace::git;

const ASIDE: &str = "unapproved";

/// The protected paths that no mount can guard: each is missing, or a symlink with this target.
#[derive(Default)]
pub struct ProtectedPathWatch(Vec<(PathBuf, Option<PathBuf>)>);

/// A protected path that a command made, and the harmless name that it was moved to.
pub struct QuarantinedPath {
    pub path: PathBuf,
    pub aside: io::Result<PathBuf>,
}

impl ProtectedPathWatch {
    /// Blocks.
    pub fn new(protected: impl Iterator<Item = PathBuf>) -> Self {
        let unguarded = |path: PathBuf| {
            let target = path.read_link().ok();
            (target.is_some() || !exists(&path)).then_some((path, target))
        };
        Self(protected.filter_map(unguarded).collect())
    }

    /// Renames what has appeared or been replaced since. Blocks.
    pub fn set_aside(&self) -> Vec<QuarantinedPath> {
        let changed = self
            .0
            .iter()
            .filter(|(path, target)| exists(path) && (target.is_none() || path.read_link().ok() != *target));
        let paths = changed.flat_map(|(path, _)| {
            let is_repository = path.ends_with(".git") && path.is_dir() && !path.is_symlink();
            if is_repository { git::unusual_settings(path) } else { vec![path.clone()] }
        });
        paths.map(|path| QuarantinedPath { aside: rename_aside(&path), path }).collect()
    }
}

impl QuarantinedPath {
    /// Blocks.
    pub fn put_back(&self) -> io::Result<()> {
        self.aside.iter().try_for_each(|aside| fs::rename(aside, &self.path))
    }
}

fn rename_aside(path: &Path) -> io::Result<PathBuf> {
    let (mut aside, mut number) = (path.with_added_extension(ASIDE), 1);
    while exists(&aside) {
        number += 1;
        aside = path.with_added_extension(format!("{ASIDE}-{number}"));
    }
    fs::rename(path, &aside).map(|()| aside)
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
