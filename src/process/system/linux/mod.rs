//! Linux: subreapers to hold a family together, and the sandbox.

mod family;

use std::io;
use std::os::fd::OwnedFd;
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

pub fn confine(_policy: &Policy, _to_join: Vec<OwnedFd>) -> io::Result<Vec<OwnedFd>> {
    Err(io::Error::other("it is not built yet"))
}
