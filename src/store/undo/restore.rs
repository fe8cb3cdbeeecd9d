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

use super::capture::{Camera, has_symlink_ancestor};
use super::step::Change;
use super::tree::{State, Why};
use crate::disk;

const OWNER_ACCESS: u32 = 0o700;

/// What a restore does, or did, with one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RestoreOutcome {
    Restore,
    AlreadyThere,
    ChangedSince,
    Unkept(Why),
    Failed(String),
}

/// Decides whether the path may be taken from `before` to `after`, and also returns its current state.
pub fn judge(change: &Change, camera: &Camera) -> io::Result<(RestoreOutcome, State)> {
    let (from, to) = (change.before.state, change.after.state);
    if let (State::Unkept(why), _) | (_, State::Unkept(why)) = (from, to) {
        return Ok((RestoreOutcome::Unkept(why), from));
    }
    let now = camera.capture(&change.path, None)?.state;
    let opened = |state| matches!((state, now), (State::Folder { mode }, State::Folder { mode: is }) if mode | OWNER_ACCESS == is);
    let half_way = now == State::Absent && from.is_folder() != to.is_folder() || opened(from) || opened(to);
    let outcome = match now {
        State::Unkept(Why::Denied) => RestoreOutcome::Unkept(Why::Denied),
        _ if now == to => RestoreOutcome::AlreadyThere,
        _ if now == from || half_way => RestoreOutcome::Restore,
        _ => RestoreOutcome::ChangedSince,
    };
    Ok((outcome, now))
}

/// Applies `changes`, which must be in path order, and returns the outcome of each.
pub fn restore(changes: &[Change], camera: &Camera) -> Vec<RestoreOutcome> {
    type RestorePass = fn(&Change, State, &Camera) -> io::Result<()>;
    let needs_removal = |change: &Change| {
        let (from, to) = (change.before.state, change.after.state);
        from != State::Absent && (to == State::Absent || from.is_folder() != to.is_folder())
    };
    let (down, up) = (Vec::from_iter(0..changes.len()), Vec::from_iter((0..changes.len()).rev()));
    let mut outcomes = vec![RestoreOutcome::AlreadyThere; changes.len()];
    let mut run = |order: &[usize], concerns: &dyn Fn(&Change) -> bool, pass: RestorePass| {
        for &at in order {
            let (change, outcome) = (&changes[at], &mut outcomes[at]);
            if !concerns(change) || !matches!(outcome, RestoreOutcome::Restore | RestoreOutcome::AlreadyThere) {
                continue;
            }
            // Check each path just before changing it, since the user may be editing files too.
            let result = judge(change, camera).and_then(|(planned, now)| match planned {
                RestoreOutcome::Restore => pass(change, now, camera).map(|()| planned),
                _ => Ok(planned),
            });
            match result {
                Ok(RestoreOutcome::AlreadyThere) => {}
                Ok(actual) => *outcome = actual,
                Err(error) => *outcome = RestoreOutcome::Failed(error.to_string()),
            }
        }
    };
    run(&down, &|change| change.before.state.is_folder(), make_folder_writable);
    run(&up, &needs_removal, remove);
    run(&down, &|change| change.after.state != State::Absent, create);
    run(&up, &|change| change.after.state.is_folder(), restore_folder_mode);
    outcomes
}

fn make_folder_writable(change: &Change, now: State, _: &Camera) -> io::Result<()> {
    match now {
        State::Folder { mode } if mode & OWNER_ACCESS != OWNER_ACCESS => set_mode(&change.path, mode | OWNER_ACCESS),
        _ => Ok(()),
    }
}

fn remove(change: &Change, now: State, camera: &Camera) -> io::Result<()> {
    match now.object() {
        Some(object) => {
            camera.objects.verify_and_sync(object)?;
            fs::remove_file(&change.path)
        }
        None if now.is_folder() && !change.after.state.is_folder() => fs::remove_dir(&change.path).map_err(|error| {
            if error.kind() == io::ErrorKind::DirectoryNotEmpty {
                io::Error::other("it holds other files")
            } else {
                error
            }
        }),
        None => Ok(()),
    }
}

fn create(change: &Change, now: State, camera: &Camera) -> io::Result<()> {
    let (path, objects) = (&change.path, camera.objects);
    if has_symlink_ancestor(path) {
        return Err(io::Error::other("its folder is now a symbolic link"));
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    now.object().map_or(Ok(()), |object| objects.verify_and_sync(object))?;
    match change.after.state {
        State::File { mode, content } => {
            let write = |path: &Path| disk::replace(path, &objects.get(content)?, Some(mode));
            // If the file has since been hard-linked to another, writing in place would change that other file too.
            let newly_linked = path.symlink_metadata().is_ok_and(|is| is.nlink() > 1 && is.ino() != change.after.inode);
            if newly_linked { replace_by_rename(path, write) } else { write(path) }
        }
        State::Link { target } => {
            replace_by_rename(path, |path| symlink(OsString::from_vec(objects.get(target)?), path))
        }
        State::Folder { mode } => fs::create_dir_all(path).and_then(|()| set_mode(path, mode | OWNER_ACCESS)),
        State::Absent | State::Unkept(_) => Ok(()),
    }
}

fn restore_folder_mode(change: &Change, _: State, _: &Camera) -> io::Result<()> {
    if let State::Folder { mode } = change.after.state { set_mode(&change.path, mode) } else { Ok(()) }
}

fn replace_by_rename(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let temp = path.with_file_name(format!(".steerline-{:016x}", fastrand::u64(..)));
    make(&temp)?;
    fs::rename(&temp, path).inspect_err(|_| drop(fs::remove_file(&temp)))
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}
