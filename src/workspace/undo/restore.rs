//! Applies an undo or a redo, by taking each path from its `before` state to its `after` state.
//!
//! Both states stay in the store, and a path that is already in its target state is skipped. After a crash, the same
//! restore can therefore simply be run again.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use super::capture::{FileCapture, has_symlink_ancestor};
use super::step::{PathChange, PathMove};
use super::tree::{NotCopiedReason, PathState};
use crate::util::disk;

const OWNER_ACCESS: u32 = 0o700;

/// What a restore does, or did, with one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RestoreOutcome {
    Restore,
    AlreadyThere,
    /// It stays as it is, for this reason.
    Left(String),
    /// Unlike a path that is left, it is tried again by the next undo.
    Failed(String),
}

impl RestoreOutcome {
    pub fn changed_since() -> Self {
        Self::Left("it has changed since".into())
    }

    pub fn not_copied(why: NotCopiedReason) -> Self {
        Self::Left(super::describe::reason(why))
    }
}

/// Decides whether a path that is in the state `now` may be taken from `before` to `after`.
pub fn judge(change: &PathChange, now: PathState) -> RestoreOutcome {
    let (from, to) = (change.before.state, change.after.state);
    if let (PathState::NotCopied(why), _) | (_, PathState::NotCopied(why)) = (from, to) {
        return RestoreOutcome::not_copied(why);
    }
    let opened = |state| matches!((state, now), (PathState::Folder { mode }, PathState::Folder { mode: is }) if mode | OWNER_ACCESS == is);
    let replaces_kind = from != PathState::Absent && from.is_folder() != to.is_folder();
    let made_as_parent = from == PathState::Absent && to.is_folder() && now.is_folder();
    let half_way = now == PathState::Absent && replaces_kind || made_as_parent || opened(from) || opened(to);
    match now {
        PathState::NotCopied(NotCopiedReason::Denied) => RestoreOutcome::not_copied(NotCopiedReason::Denied),
        _ if now == to => RestoreOutcome::AlreadyThere,
        _ if now == from || half_way => RestoreOutcome::Restore,
        _ => RestoreOutcome::changed_since(),
    }
}

/// Decides whether the rename can be made, once nothing is in its way.
pub fn judge_move(PathMove { from, to, inode }: &PathMove) -> RestoreOutcome {
    let is_at = |path: &Path| !has_symlink_ancestor(path) && path.symlink_metadata().is_ok_and(|is| is.ino() == *inode);
    match (is_at(from), is_at(to)) {
        (_, true) => RestoreOutcome::AlreadyThere,
        (true, _) if !has_symlink_ancestor(to) => RestoreOutcome::Restore,
        _ => RestoreOutcome::changed_since(),
    }
}

/// Renames a path of which there is no copy. It never replaces anything.
pub fn rename(moved: &PathMove) -> RestoreOutcome {
    match judge_move(moved) {
        RestoreOutcome::Restore if moved.to.symlink_metadata().is_ok() => {
            RestoreOutcome::Failed("something else has its other name".into())
        }
        RestoreOutcome::Restore => fs::create_dir_all(moved.to.parent().unwrap_or(&moved.to))
            .and_then(|()| fs::rename(&moved.from, &moved.to))
            .map_or_else(|error| RestoreOutcome::Failed(error.to_string()), |()| RestoreOutcome::Restore),
        other => other,
    }
}

/// Applies `changes`, which must be in path order, and returns the outcome of each.
pub fn restore(changes: &[PathChange], capture: &FileCapture) -> Vec<RestoreOutcome> {
    type RestorePass = fn(&PathChange, PathState, &FileCapture) -> io::Result<()>;
    let needs_removal = |change: &PathChange| {
        let (from, to) = (change.before.state, change.after.state);
        from != PathState::Absent && (to == PathState::Absent || from.is_folder() != to.is_folder())
    };
    let (down, up) = (Vec::from_iter(0..changes.len()), Vec::from_iter((0..changes.len()).rev()));
    let mut outcomes = vec![RestoreOutcome::AlreadyThere; changes.len()];
    let mut run = |order: &[usize], concerns: &dyn Fn(&PathChange) -> bool, pass: RestorePass| {
        for &at in order {
            let (change, outcome) = (&changes[at], &mut outcomes[at]);
            if !concerns(change) || !matches!(outcome, RestoreOutcome::Restore | RestoreOutcome::AlreadyThere) {
                continue;
            }
            // Check each path just before changing it, since the user may be editing files too.
            let result = capture.capture(&change.path).and_then(|now| match judge(change, now.state) {
                RestoreOutcome::Restore => pass(change, now.state, capture).map(|()| RestoreOutcome::Restore),
                planned => Ok(planned),
            });
            match result {
                Ok(RestoreOutcome::AlreadyThere) => {}
                Ok(actual) => *outcome = actual,
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                    *outcome = RestoreOutcome::Left("it holds other files".into());
                }
                Err(error) => *outcome = RestoreOutcome::Failed(error.to_string()),
            }
        }
    };
    run(&down, &|change| change.before.state.is_folder(), make_folder_writable);
    run(&up, &needs_removal, remove);
    run(&down, &|change| change.after.state != PathState::Absent, create);
    run(&up, &|change| change.after.state.is_folder(), restore_folder_mode);
    outcomes
}

fn make_folder_writable(change: &PathChange, now: PathState, _: &FileCapture) -> io::Result<()> {
    match now {
        PathState::Folder { mode } if mode & OWNER_ACCESS != OWNER_ACCESS => {
            set_mode(&change.path, mode | OWNER_ACCESS)
        }
        _ => Ok(()),
    }
}

fn remove(change: &PathChange, now: PathState, capture: &FileCapture) -> io::Result<()> {
    match now.object() {
        Some(object) => {
            capture.objects.verify_and_sync(object)?;
            fs::remove_file(&change.path)
        }
        None if now.is_folder() && !change.after.state.is_folder() => fs::remove_dir(&change.path),
        None => Ok(()),
    }
}

fn create(change: &PathChange, now: PathState, capture: &FileCapture) -> io::Result<()> {
    let (path, objects) = (&change.path, capture.objects);
    if has_symlink_ancestor(path) {
        return Err(io::Error::other("its folder is now a symbolic link"));
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    now.object().map_or(Ok(()), |object| objects.verify_and_sync(object))?;
    match change.after.state {
        PathState::File { mode, content } => {
            let write = |path: &Path| disk::replace(path, &objects.get(content)?, Some(mode));
            // If the file has since been hard-linked to another, writing in place would change that other file too.
            let newly_linked = path.symlink_metadata().is_ok_and(|is| is.nlink() > 1 && is.ino() != change.after.inode);
            if newly_linked { replace_by_rename(path, write) } else { write(path) }
        }
        PathState::Link { target } => {
            replace_by_rename(path, |path| symlink(OsString::from_vec(objects.get(target)?), path))
        }
        PathState::Folder { mode } => fs::create_dir_all(path).and_then(|()| set_mode(path, mode | OWNER_ACCESS)),
        PathState::Absent | PathState::InGit { .. } | PathState::NotCopied(_) => Ok(()),
    }
}

fn restore_folder_mode(change: &PathChange, _: PathState, _: &FileCapture) -> io::Result<()> {
    if let PathState::Folder { mode } = change.after.state { set_mode(&change.path, mode) } else { Ok(()) }
}

fn replace_by_rename(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let temp = path.with_file_name(format!(".steerline-{:016x}", fastrand::u64(..)));
    make(&temp)?;
    fs::rename(&temp, path).inspect_err(|_| drop(fs::remove_file(&temp)))
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}
