//! This module makes a sandbox's namespaces. A session's sandboxes share the user and network namespaces, and each has
//! its own for mounts and IPC.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, move_into_link_name_space};



/// Returns the session's namespaces, in the order in which to join them.
pub fn enter(to_join: Vec<OwnedFd>, network: bool) -> io::Result<Vec<OwnedFd>> {
        let host_network = fs::read_link("/proc/self/ns/net")?;
    let mut shared = to_join;
    if shared.is_empty() {
        shared.extend(make_for_mounts()?);
    } else {
        shared.iter().try_for_each(|namespace| move_into_link_name_space(namespace.as_fd(), None))?;
        unshare(UnshareFlags::NEWNS)?;
    }
    unshare(UnshareFlags::NEWIPC)?;
    // The view of a task's copy has no network namespace to join.
    if !network && fs::read_link("/proc/self/ns/net")? == host_network {
        unshare(UnshareFlags::NEWNET)?;
        raise_loopback()?;
        shared.push(File::open("/proc/self/ns/net")?.into());
    }
    Ok(shared)
}

/// Enters a new mount namespace. Returns the user namespace, if that took one.
pub fn make_for_mounts() -> io::Result<Option<OwnedFd>> {
    // Root needs no user namespace, and in one it could not work on other users' files.
    if unshare(UnshareFlags::NEWNS).is_ok() {
        return Ok(None);
    }
    enter_user_namespace()?;
    unshare(UnshareFlags::NEWNS)?;
    Ok(Some(File::open("/proc/self/ns/user")?.into()))
}

/// Puts this process's next child, and all that it starts, where they see no other process.
pub fn hide_processes() -> io::Result<()> {
    unshare(UnshareFlags::NEWPID)
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the table of open files is unsafe, and no caller asks for that.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: a zeroed `ifreq` is valid, and it is what this ioctl reads.
    super::checked(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })
}
