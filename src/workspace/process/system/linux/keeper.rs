//! This module is the keeper, the part of a launcher that stays outside Landlock and keeps its right to mount.
//!
//! The session's own folder is mounted over `/tmp`. The keeper shows each of the host's entries in it, read-only,
//! including those that appear while the sandbox lives.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{MoveMountFlags, OpenTreeFlags, mount_bind, move_mount, open_tree};
use rustix::process::{DumpableBehavior, Pid, WaitOptions, set_dumpable_behavior, waitpid};

use crate::workspace::process::{TempPlace, wire};

/// This is one temp folder of the host, and the session's folder that now covers it.
struct CoveredFolder {
    host: OwnedFd,
    cover: OwnedFd,
}

/// Covers the temp folders and forks. The parent stays behind as the keeper. The child returns, with the socket on
/// which the keeper takes requests.
pub fn fork_off(places: &[TempPlace], steerline: &UnixStream) -> io::Result<OwnedFd> {
    let folder = |path| open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    let hosts = places.iter().map(|place| folder(place.host())).collect::<Result<Vec<_>, _>>()?;
    // The session's folders usually lie in `/tmp` themselves, so they are opened before it is covered.
    let owns = places.iter().map(|place| folder(place.own())).collect::<Result<Vec<_>, _>>()?;
    let mut covered = Vec::new();
    for ((place, host), own) in places.iter().zip(hosts).zip(owns) {
        mount_bind(format!("/proc/self/fd/{}", own.as_raw_fd()), place.host())?;
        covered.push(CoveredFolder { host, cover: folder(place.host())? });
    }

    let (requests, theirs) = UnixStream::pair()?;
    // SAFETY: this process has one thread, so the copy holds no lock that it could not release.
    let forked = unsafe { libc::fork() };
    super::checked(forked)?;
    let Some(launcher) = Pid::from_raw(forked) else {
        rustix::process::setsid()?;
        return Ok(theirs.into());
    };
    drop(theirs);
    // SAFETY: this process never returns to the owners of these descriptors. While it held them, steerline could not
    // tell that the launcher has exited.
        unsafe {
        libc::close(libc::STDIN_FILENO);
        libc::close(steerline.as_raw_fd());
    }
    set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
    serve(&requests, &covered).ok();
    // The broker may read only the memory of steerline's descendants, so the chain of parents has to last.
    rustix::io::retry_on_intr(|| waitpid(Some(launcher), WaitOptions::empty())).ok();
    std::process::exit(0)
}

fn serve(requests: &UnixStream, covered: &[CoveredFolder]) -> io::Result<()> {
    loop {
        let names: Vec<Vec<OsString>> = wire::receive(requests)?;
        for (folder, names) in covered.iter().zip(names) {
            // An entry that has been removed since steerline listed it needs no mount.
            names.iter().for_each(|name| drop(folder.show(name)));
        }
        wire::send(requests, &())?;
    }
}

impl CoveredFolder {
    /// The copy is read-only like the original, and brings along any writable or hidden paths below it.
    fn show(&self, name: &OsString) -> io::Result<()> {
        let copy = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
        let tree = open_tree(&self.host, name, copy | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
        Ok(move_mount(tree, "", &self.cover, name, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
    }
}
