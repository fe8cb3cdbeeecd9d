//! Moves files from one side of their changes to the other.
//!
//! Both sides stay in the store, and a path that has arrived is passed over, so after a crash it is simply run again.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use super::capture::{Camera, is_behind_a_link};
use super::step::Change;
use super::tree::{State, Why};
use crate::disk;

const OWNER_ACCESS: u32 = 0o700;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Move,
    AlreadyThere,
    ChangedSince,
    Unkept(Why),
    Failed(String),
}

/// Whether the path may go from `before` to `after`, and what is there now.
pub fn judge(change: &Change, camera: &Camera) -> io::Result<(Verdict, State)> {
    let (from, to) = (change.before.state, change.after.state);
    if let (State::Unkept(why), _) | (_, State::Unkept(why)) = (from, to) {
        return Ok((Verdict::Unkept(why), from));
    }
    let now = camera.capture(&change.path, None)?.state;
    let opened = |state| matches!((state, now), (State::Folder { mode }, State::Folder { mode: is }) if mode | OWNER_ACCESS == is);
    let half_way = now == State::Absent && from.is_folder() != to.is_folder() || opened(from) || opened(to);
    let verdict = match now {
        State::Unkept(Why::Denied) => Verdict::Unkept(Why::Denied),
        _ if now == to => Verdict::AlreadyThere,
        _ if now == from || half_way => Verdict::Move,
        _ => Verdict::ChangedSince,
    };
    Ok((verdict, now))
}

/// Takes changes in path order, and says what became of each.
pub fn restore(changes: &[Change], camera: &Camera) -> Vec<Verdict> {
    type Pass = fn(&Change, State, &Camera) -> io::Result<()>;
    let gives_way = |change: &Change| {
        let (from, to) = (change.before.state, change.after.state);
        from != State::Absent && (to == State::Absent || from.is_folder() != to.is_folder())
    };
    let (down, up) = (Vec::from_iter(0..changes.len()), Vec::from_iter((0..changes.len()).rev()));
    let mut verdicts = vec![Verdict::AlreadyThere; changes.len()];
    let mut run = |order: &[usize], concerns: &dyn Fn(&Change) -> bool, pass: Pass| {
        for &at in order {
            let (change, verdict) = (&changes[at], &mut verdicts[at]);
            if !concerns(change) || !matches!(verdict, Verdict::Move | Verdict::AlreadyThere) {
                continue;
            }
            // Judged at the last moment, since the user may be at work too.
            let outcome = judge(change, camera).and_then(|(verdict, now)| match verdict {
                Verdict::Move => pass(change, now, camera).map(|()| verdict),
                _ => Ok(verdict),
            });
            match outcome {
                Ok(Verdict::AlreadyThere) => {}
                Ok(outcome) => *verdict = outcome,
                Err(error) => *verdict = Verdict::Failed(error.to_string()),
            }
        }
    };
    run(&down, &|change| change.before.state.is_folder(), open_folder);
    run(&up, &gives_way, remove);
    run(&down, &|change| change.after.state != State::Absent, create);
    run(&up, &|change| change.after.state.is_folder(), close_folder);
    verdicts
}

fn open_folder(change: &Change, now: State, _: &Camera) -> io::Result<()> {
    match now {
        State::Folder { mode } if mode & OWNER_ACCESS != OWNER_ACCESS => set_mode(&change.path, mode | OWNER_ACCESS),
        _ => Ok(()),
    }
}

fn remove(change: &Change, now: State, camera: &Camera) -> io::Result<()> {
    match now.object() {
        Some(object) => {
            camera.objects.secure(object)?;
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
    if is_behind_a_link(path) {
        return Err(io::Error::other("its folder is now a symbolic link"));
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    now.object().map_or(Ok(()), |object| objects.secure(object))?;
    match change.after.state {
        State::File { mode, content } => {
            let write = |path: &Path| disk::replace(path, &objects.get(content)?, Some(mode));
            // Writing through a hard link that the file did not have then would change some other file too.
            let newly_linked = path.symlink_metadata().is_ok_and(|is| is.nlink() > 1 && is.ino() != change.after.inode);
            if newly_linked { swap_in(path, write) } else { write(path) }
        }
        State::Link { target } => swap_in(path, |path| symlink(OsString::from_vec(objects.get(target)?), path)),
        State::Folder { mode } => fs::create_dir_all(path).and_then(|()| set_mode(path, mode | OWNER_ACCESS)),
        State::Absent | State::Unkept(_) => Ok(()),
    }
}

fn close_folder(change: &Change, _: State, _: &Camera) -> io::Result<()> {
    if let State::Folder { mode } = change.after.state { set_mode(&change.path, mode) } else { Ok(()) }
}

fn swap_in(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_file_name(format!(".steerline-{:016x}", fastrand::u64(..)));
    make(&draft)?;
    fs::rename(&draft, path).inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}
