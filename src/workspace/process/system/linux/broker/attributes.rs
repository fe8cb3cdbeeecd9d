//! This module changes a file's mode, owner, times or length for a command, if the file is in a writable folder.
//! Landlock does not judge these, so without read-only mounts the broker has to.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, chmod, fstat, ftruncate, open, utimensat};
use rustix::io::Errno;

use super::super::socket_table::field;
use super::call::{CallAnswer, StoppedCall, pinned_path};
use super::{Broker, errno};
use crate::workspace::process::RefusedCall;

const FCHMODAT2: libc::c_long = 452;

pub const CALLS: &[libc::c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    libc::SYS_truncate,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

enum AttributeChange {
    Mode(u32),
    Owner(u32, u32),
    Times(Timestamps),
    Length(u64),
}

impl Broker {
    pub(super) fn change_attributes(&self, call: &StoppedCall) -> Result<CallAnswer, Errno> {
        let (file, change) = decode(call)?;
        call.check_waiting()?;
        let path = pinned_path(&file);
        self.check_writable(&file)?;
        match change {
            AttributeChange::Mode(mode) => chmod(&path, Mode::from_raw_mode(mode))?,
            // An id of all ones leaves that id as it is, here as in the command's own call.
            AttributeChange::Owner(user, group) => {
                std::os::unix::fs::chown(&path, Some(user), Some(group)).map_err(errno)?;
            }
            AttributeChange::Times(times) => utimensat(CWD, &path, &times, AtFlags::empty())?,
            AttributeChange::Length(length) => {
                ftruncate(open(&path, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?, length)?;
            }
        }
        Ok(CallAnswer::Value(0))
    }

    fn check_writable(&self, file: &OwnedFd) -> Result<(), Errno> {
        let (path, status) = (pinned_path(file).read_link().map_err(errno)?, fstat(file)?);
        let policy = self.sandbox.policy();
        let within = |tops: &[PathBuf]| tops.iter().any(|top| path.starts_with(top));
        // A file that was opened in another mount namespace can have a path that means something else here.
        let is_there = |found: fs::Metadata| (found.dev(), found.ino()) == (status.st_dev, status.st_ino);
        let has_no_name = status.st_nlink == 0 || path.is_relative();
        if has_no_name || within(&policy.writable) && !within(&policy.hidden) && path.symlink_metadata().is_ok_and(is_there) {
            return Ok(());
        }
        self.observer.refused(RefusedCall::Attributes(path));
        Err(Errno::PERM)
    }
}

fn decode(call: &StoppedCall) -> Result<(OwnedFd, AttributeChange), Errno> {
    let pin = |path: PathBuf, flags| open(path, OFlags::PATH | OFlags::CLOEXEC | flags, Mode::empty());
    let by_descriptor = || pin(call.descriptor_path(call.int(0)), OFlags::empty()).map_err(|_| Errno::BADF);
    let by_name = |folder: i32, index: usize, flags: i32| {
        let name = call.path(index)?;
        match (name.as_os_str().is_empty(), flags & libc::AT_SYMLINK_NOFOLLOW != 0) {
            (true, _) if flags & libc::AT_EMPTY_PATH == 0 => Err(Errno::NOENT),
            (false, true) => pin(call.locate(folder, &name), OFlags::NOFOLLOW),
            _ => pin(call.locate(folder, &name), OFlags::empty()),
        }
    };
    let mode = |index: usize| AttributeChange::Mode(call.args[index] as u32);
    let owner = |index: usize| AttributeChange::Owner(call.args[index] as u32, call.args[index + 1] as u32);
    Ok(match call.number {
        libc::SYS_fchmod => (by_descriptor()?, mode(1)),
        libc::SYS_fchmodat => (by_name(call.int(0), 1, 0)?, mode(2)),
        FCHMODAT2 => (by_name(call.int(0), 1, call.int(3))?, mode(2)),
        libc::SYS_fchown => (by_descriptor()?, owner(1)),
        libc::SYS_fchownat => (by_name(call.int(0), 1, call.int(4))?, owner(2)),
        libc::SYS_utimensat if call.args[1] == 0 => (by_descriptor()?, times(call)?),
        libc::SYS_utimensat => (by_name(call.int(0), 1, call.int(3))?, times(call)?),
        libc::SYS_truncate => (by_name(libc::AT_FDCWD, 0, 0)?, AttributeChange::Length(call.args[1])),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (by_name(libc::AT_FDCWD, 0, 0)?, mode(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (by_name(libc::AT_FDCWD, 0, 0)?, owner(1)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (by_name(libc::AT_FDCWD, 0, libc::AT_SYMLINK_NOFOLLOW)?, owner(1)),
        _ => return Err(Errno::NOSYS),
    })
}

fn times(call: &StoppedCall) -> Result<AttributeChange, Errno> {
    let given = (call.args[2] != 0).then(|| call.bytes(2, 32)).transpose()?;
    let time = |at: usize| match &given {
        None => Ok(Timespec { tv_sec: 0, tv_nsec: libc::UTIME_NOW }),
        Some(bytes) => {
            let number = |at| field(bytes, at).map(i64::from_ne_bytes).ok_or(Errno::FAULT);
            Ok::<_, Errno>(Timespec { tv_sec: number(at)?, tv_nsec: number(at + 8)? })
        }
    };
    Ok(AttributeChange::Times(Timestamps { last_access: time(0)?, last_modification: time(16)? }))
}
