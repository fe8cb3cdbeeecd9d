//! Linux: subreapers to hold a family together, and the sandbox.

mod family;
mod mounts;
mod namespaces;
mod restrict;
mod syscalls;

use std::{fmt, io};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

pub use family::{Process, STRAY_POLL, adopt_orphans, descendants, has_strays, orphans};

use crate::process::Policy;

/// Still this very binary after an upgrade has replaced the file.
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
pub fn confine(policy: &Policy, to_join: Vec<OwnedFd>) -> io::Result<Vec<OwnedFd>> {
    let shared = namespaces::enter(to_join, policy.network).map_err(lacking("namespaces can't be made"))?;
    mounts::arrange(policy).map_err(lacking("mounts can't be made"))?;
    let sockets = restrict::apply_landlock(policy).map_err(lacking("Landlock of Linux 6.12 or later is needed"))?;
    restrict::drop_privileges().map_err(lacking("privileges can't be dropped"))?;
    syscalls::filter(sockets).map_err(lacking("seccomp is not enforced"))?;
    Ok(shared)
}

fn lacking<E: fmt::Display>(part: &str) -> impl FnOnce(E) -> io::Error {
    move |cause| io::Error::other(format!("{part}: {cause}"))
}

fn checked(status: impl Into<i64>) -> io::Result<()> {
    if status.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
