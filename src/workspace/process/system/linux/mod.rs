//! This module holds the Linux implementation: subreapers that keep track of descendants, and the sandbox.

mod broker;
mod descendants;
mod keeper;
mod mounts;
mod namespaces;
mod relay;
mod restrict;
mod socket_table;
mod syscalls;
mod view;

use std::{fmt, io};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

pub use broker::{CallFilter, can_broker, run_broker};
pub use descendants::{LiveProcess, ORPHAN_POLL, adopt_orphans, descendants, has_orphans, orphans};
pub use relay::forward;
pub use restrict::landlock_version;
pub use socket_table::SocketTable;
pub use view::enter_view;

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

/// Confines this process and all that it will start. With namespaces, it returns in a child process, with the keeper's
/// socket followed by the namespaces for later sandboxes to join.
pub fn confine(policy: &SandboxPolicy, to_join: Vec<OwnedFd>, steerline: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut files = Vec::new();
    if policy.tier.namespaces {
        files = namespaces::enter(to_join, policy.network).map_err(with_context("namespaces can't be made"))?;
        let keeper = mount(policy, steerline).map_err(with_context("namespaces allow no mounts"))?;
        files.insert(0, keeper);
    }
    if policy.tier.landlock > 0 {
        restrict::apply_landlock(policy).map_err(with_context("Landlock does not work"))?;
    }
    restrict::drop_privileges().map_err(with_context("privileges can't be dropped"))?;
    syscalls::filter(policy).map_err(with_context("seccomp is not enforced"))?;
    Ok(files)
}

fn mount(policy: &SandboxPolicy, steerline: &UnixStream) -> io::Result<OwnedFd> {
    mounts::mount_all(policy)?;
    let hides_processes = !policy.tier.landlock_stops_signals();
    hides_processes.then(namespaces::hide_processes).transpose()?;
    let keeper = keeper::fork_off(&policy.temp, steerline)?;
    hides_processes.then(mounts::replace_proc).transpose()?;
    Ok(keeper)
}

fn with_context<E: fmt::Display>(part: &str) -> impl FnOnce(E) -> io::Error {
    move |cause| io::Error::other(format!("{part}: {cause}"))
}

fn checked(status: impl Into<i64>) -> io::Result<()> {
    if status.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
