//! This module builds the sandbox's view of the files. Read-only mounts can guard modes and times, and make an
//! exception inside a writable folder. Landlock can do neither.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::CWD;
use rustix::mount::{
    MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind,
    mount_bind_recursive, mount_change, move_mount, open_tree,
};

use crate::workspace::process::SandboxPolicy;

/// These are the only devices in the sandbox. They include no disk and none of the user's terminals.
pub const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// Stands in for a hidden file. Tools go on without an empty credentials file, but stop at an unreadable one.
const EMPTY_FILE: &str = "/dev/.empty";

pub fn mount_all(policy: &SandboxPolicy) -> io::Result<()> {
    let root = Path::new("/");
    mount_change(root, MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let mut copies = Vec::new();
    for path in policy.writable.iter().filter(|path| *path != root) {
        copies.push(DetachedMount::copy_of(path)?);
    }
    let read_only: &[&str] = if policy.writable.iter().any(|path| path == root) { &["/proc", "/sys", "/dev"] } else { &["/"] };
    read_only.iter().try_for_each(|path| make_read_only(Path::new(path), libc::AT_RECURSIVE))?;

    replace_devices()?;
    copies.into_iter().try_for_each(DetachedMount::attach)?;
    make_read_only(Path::new("/dev"), 0)?;

    // A mount point can't be renamed, so nobody can move a guarded path's folder aside and make another.
    let above = policy.protected.iter().chain(&policy.hidden).flat_map(|path| path.ancestors().skip(1));
    let movable = |folder: &&Path| policy.writable.iter().any(|top| folder.starts_with(top) && folder != top);
    for folder in above.filter(movable).collect::<BTreeSet<_>>() {
        with_path(folder, mount_bind_recursive(folder, folder))?;
    }
    for path in &policy.protected {
        with_path(path, mount_bind_recursive(path, path))?;
        make_read_only(path, libc::AT_RECURSIVE)?;
    }
        policy.hidden.iter().try_for_each(|path| hide(path))?;
    policy.copy.iter().try_for_each(|copy| with_path(copy.folder(), mount_bind_recursive(copy.folder(), copy.original())))
}

/// Gives a new PID namespace the `/proc` that lists its own processes.
pub fn replace_proc() -> io::Result<()> {
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount_new("proc", Path::new("/proc"), flags, c"")
}

/// This is a copy of a mount, which stays writable while the original is made read-only or covered.
struct DetachedMount<'a> {
    path: &'a Path,
    tree: OwnedFd,
    is_folder: bool,
}

impl<'a> DetachedMount<'a> {
    fn copy_of(path: &'a Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        Ok(Self { path, tree: with_path(path, open_tree(CWD, path, flags))?, is_folder: path.is_dir() })
    }

    fn attach(self) -> io::Result<()> {
        // Only the new /dev can lack a place to mount on.
        if !self.path.exists() {
            let folder = if self.is_folder { Some(self.path) } else { self.path.parent() };
            folder.map(fs::create_dir_all).transpose()?;
            if !self.is_folder {
                File::create(self.path)?;
            }
        }
        with_path(self.path, move_mount(self.tree, "", CWD, self.path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH))
    }
}

fn replace_devices() -> io::Result<()> {
    let present = DEVICES.into_iter().map(Path::new).filter(|device| device.exists());
    let devices = present.map(DetachedMount::copy_of).collect::<io::Result<Vec<_>>>()?;
    mount_new("tmpfs", Path::new("/dev"), MountFlags::NOSUID, c"mode=755")?;
    devices.into_iter().try_for_each(DetachedMount::attach)?;
    DEVICE_LINKS.into_iter().try_for_each(|(link, target)| symlink(target, link))?;
    File::create(EMPTY_FILE)?;
    for (kind, folder, options) in [("tmpfs", "/dev/shm", c"mode=1777"), ("devpts", "/dev/pts", c"ptmxmode=666")] {
        fs::create_dir(folder)?;
        mount_new(kind, Path::new(folder), MountFlags::NOSUID, options)?;
    }
    Ok(())
}

fn hide(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => mount_new("tmpfs", path, MountFlags::RDONLY, c"mode=000"),
        // In a work tree an empty file would get committed, so there it is a device that can't be opened.
        Ok(_) if path.ancestors().any(|folder| folder.join(".git").exists()) => {
            with_path(path, mount_bind("/dev/null", path))?;
            set_attributes(path, MountAttrFlags::MOUNT_ATTR_RDONLY | MountAttrFlags::MOUNT_ATTR_NODEV, 0)
        }
        Ok(_) => with_path(path, mount_bind(EMPTY_FILE, path)),
        // It lies in a folder that is already hidden.
        Err(_) => Ok(()),
    }
}

fn mount_new(kind: &str, path: &Path, flags: MountFlags, options: &CStr) -> io::Result<()> {
    with_path(path, mount(kind, path, kind, flags, options))
}

pub fn make_read_only(path: &Path, flags: libc::c_int) -> io::Result<()> {
    set_attributes(path, MountAttrFlags::MOUNT_ATTR_RDONLY, flags)
}

fn set_attributes(path: &Path, attributes: MountAttrFlags, flags: libc::c_int) -> io::Result<()> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // The kernel's `mount_attr`: flags to set, flags to clear, propagation, user namespace.
    let change: [u64; 4] = [attributes.bits().into(), 0, 0, 0];
    // SAFETY: the kernel only reads the name and `change`, whose size it is told.
    let status = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, name.as_ptr(), flags, &change, size_of_val(&change))
    };
    with_path(path, super::checked(status))
}

fn with_path<T>(path: &Path, result: Result<T, impl std::fmt::Display>) -> io::Result<T> {
    result.map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}
