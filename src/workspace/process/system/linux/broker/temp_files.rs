//! This module lets a command without mounts make new entries in `/tmp` and its like, and open its own ptys.
//!
//! Landlock can't grant new files in a folder without granting the old ones. So the broker makes each new entry in the
//! session's own folder, and leaves a symlink to it under the name that the command asked for.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, RenameFlags, mkdir, open, renameat_with};
use rustix::io::Errno;

use super::call::{CallAnswer, StoppedCall, number_in};
use super::{Broker, errno};
use crate::workspace::process::TempPlace;

/// These come in addition to the calls that open a file.
pub const CALLS: &[libc::c_long] = &[
    libc::SYS_mkdirat,
    libc::SYS_unlinkat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    #[cfg(not(target_arch = "riscv64"))]
    RENAMEAT,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
];
/// libc does not name it on every architecture that has it.
const RENAMEAT: libc::c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
/// Programs open the far end of a pty with these flags.
pub const TERMINAL_FLAGS: i32 = libc::O_RDWR | libc::O_NOCTTY;

/// This is a name directly in a shared temp folder, which is either free or the session's.
struct TempEntry<'a> {
    place: &'a TempPlace,
    name: OsString,
}

/// It is `None` for a call that is left to the kernel.
type TempCallOutcome = Option<Result<CallAnswer, Errno>>;

impl Broker {
    pub(super) fn temp_file(&self, call: &StoppedCall) -> TempCallOutcome {
        let at = |index: usize| self.entry(call, call.int(index), &call.path(index + 1).ok()?);
        #[cfg(target_arch = "x86_64")]
        let named = |index: usize| self.entry(call, libc::AT_FDCWD, &call.path(index).ok()?);
        match call.number {
            libc::SYS_openat => self.open(call, call.int(0), 1, call.int(2), 3),
            libc::SYS_mkdirat => at(0)?.create(|own| mkdir(own, mode(call, 2))),
            libc::SYS_unlinkat => at(0)?.remove(call.int(2) & libc::AT_REMOVEDIR != 0),
            libc::SYS_renameat2 => rename(at(0), at(2), call.int(4)),
            RENAMEAT => rename(at(0), at(2), 0),
            libc::SYS_linkat => hard_link(&at(0)?, &at(2)?),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => self.open(call, libc::AT_FDCWD, 0, call.int(1), 2),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_creat => self.open(call, libc::AT_FDCWD, 0, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, 1),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_mkdir => named(0)?.create(|own| mkdir(own, mode(call, 1))),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_unlink | libc::SYS_rmdir => named(0)?.remove(call.number == libc::SYS_rmdir),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rename => rename(named(0), named(1), 0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => hard_link(&named(0)?, &named(1)?),
            _ => None,
        }
    }

    fn open(&self, call: &StoppedCall, folder: i32, path_index: usize, flags: i32, mode_index: usize) -> TempCallOutcome {
        let path = call.path(path_index).ok().filter(|_| flags & libc::O_PATH == 0)?;
        // The session's folder is the command's to fill, so no symlink there is followed.
        let safely = OFlags::from_bits_retain(flags.cast_unsigned()) | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
        let give = |file| call.give(file, flags, None);
        if is_own_terminal(call, &path) {
            return Some(open(&path, safely, Mode::empty()).and_then(give));
        }
        let entry = self.entry(call, folder, &path)?;
        if flags & libc::O_CREAT != 0 {
            entry.place.link(&entry.name).ok()?;
        }
        // The kernel would stop at our symlink with these flags, and follows it otherwise.
        let needs_help = flags & (libc::O_EXCL | libc::O_NOFOLLOW) != 0 && entry.place.is_linked(&entry.name);
        needs_help.then(|| open(entry.own(), safely, mode(call, mode_index)).and_then(give))
    }

    fn entry(&self, call: &StoppedCall, folder: i32, path: &Path) -> Option<TempEntry<'_>> {
        let identity = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
        let (name, parent) = (path.file_name()?, identity(&call.locate(folder, path.parent()?))?);
        let place = self.sandbox.policy().temp.iter().find(|place| identity(place.host()) == Some(parent))?;
        let is_hosts = place.host().join(name).symlink_metadata().is_ok() && !place.is_linked(name);
        (!is_hosts).then(|| TempEntry { place, name: name.to_owned() })
    }
}

impl TempEntry<'_> {
    fn own(&self) -> PathBuf {
        self.place.own().join(&self.name)
    }

    fn create(&self, make: impl FnOnce(&Path) -> Result<(), Errno>) -> TempCallOutcome {
        self.place.link(&self.name).ok()?;
        let made = make(&self.own());
        self.settle(made)
    }

    fn remove(&self, only_if_empty_folder: bool) -> TempCallOutcome {
        let own = self.own();
        let removed = match own.symlink_metadata() {
            _ if only_if_empty_folder => fs::remove_dir(&own),
            // `rm -r` sees a symlink, and so does not empty the folder first.
            Ok(found) if found.is_dir() => fs::remove_dir_all(&own),
            _ => fs::remove_file(&own),
        };
        self.settle(removed.map_err(errno))
    }

    /// Takes the symlink away if it no longer leads anywhere.
    fn settle(&self, result: Result<(), Errno>) -> TempCallOutcome {
        if self.own().symlink_metadata().is_err() {
            self.place.unlink(&self.name).ok();
        }
        Some(result.map(|()| CallAnswer::Value(0)))
    }
}

fn rename(from: Option<TempEntry>, to: Option<TempEntry>, flags: i32) -> TempCallOutcome {
    match (from, to) {
        (None, None) => None,
        (Some(from), Some(to)) => {
            let flags = RenameFlags::from_bits_truncate(flags.cast_unsigned()) - RenameFlags::WHITEOUT;
            let renamed = to.create(|own| renameat_with(CWD, from.own(), CWD, own, flags));
            from.settle(Ok(()));
            renamed
        }
        // As between two disks, the program copies and then removes.
        _ => Some(Err(Errno::XDEV)),
    }
}

fn hard_link(from: &TempEntry, to: &TempEntry) -> TempCallOutcome {
    to.create(|own| rustix::fs::link(from.own(), own))
}

fn mode(call: &StoppedCall, index: usize) -> Mode {
    let umask = number_in(&call.in_proc("status"), "Umask", 8).unwrap_or(0);
    Mode::from_raw_mode((call.int(index) & !umask & 0o777).cast_unsigned())
}

/// Whether `path` is a pty whose other end the caller holds. The rest of `/dev/pts` are the user's terminals.
fn is_own_terminal(call: &StoppedCall, path: &Path) -> bool {
    let number = path.strip_prefix("/dev/pts").ok().and_then(|name| name.to_str()?.parse::<i32>().ok());
    number.is_some_and(|number| {
        let mut files = fs::read_dir(call.in_proc("fdinfo")).into_iter().flatten().flatten();
        files.any(|file| number_in(&file.path(), "tty-index", 10) == Some(number))
    })
}
