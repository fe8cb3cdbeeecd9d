//! This module holds the Linux implementation: subreapers that keep track of descendants, and the sandbox.

mod descendants;
mod mounts;
mod namespaces;
mod restrict;
mod syscalls;

use std::{fmt, io};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

pub use descendants::{LiveProcess, ORPHAN_POLL, adopt_orphans, descendants, has_orphans, orphans};

use crate::workspace::process::SandboxPolicy;

/// The path of this very binary, which stays valid after an upgrade has replaced the file.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Names the process for `ps`, and closes what steerline's own parent left open, which no command should get.
pub fn prepare_launcher() {
    rustix::thread::set_name(c"sl-supervisor").ok();
    // SAFETY: nothing in this process owns a descriptor above the standard three yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0) };
}

/// Asks that a pipe hold this much. A refusal costs only speed.
pub fn widen_pipe(pipe: impl AsFd, bytes: usize) {
    rustix::pipe::fcntl_setpipe_size(pipe, bytes).ok();
}

/// Confines this process and all that it will start. Returns the namespaces for later sandboxes to join.
pub fn confine(policy: &SandboxPolicy, to_join: Vec<OwnedFd>) -> io::Result<Vec<OwnedFd>> {
    let shared = namespaces::enter(to_join, policy.network).map_err(with_context("namespaces can't be made"))?;
    mounts::mount_all(policy).map_err(with_context("mounts can't be made"))?;
    let sockets = restrict::apply_landlock(policy).map_err(with_context("Landlock of Linux 6.12 or later is needed"))?;
    restrict::drop_privileges().map_err(with_context("privileges can't be dropped"))?;
    syscalls::filter(sockets).map_err(with_context("seccomp is not enforced"))?;
    Ok(shared)
}

fn with_context<E: fmt::Display>(part: &str) -> impl FnOnce(E) -> io::Error {
    move |cause| io::Error::other(format!("{part}: {cause}"))
}

fn checked(status: impl Into<i64>) -> io::Result<()> {
    if status.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
