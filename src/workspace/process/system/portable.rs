//! This module is the fallback for other Unixes. It tracks descendants by process group, and has no sandbox.

use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use crate::workspace::process::SandboxPolicy;

/// Orphans don't become our children here, so their exit raises no signal and has to be polled.
pub const ORPHAN_POLL: Option<Duration> = Some(Duration::from_millis(50));

/// This stands for a whole process group.
pub struct LiveProcess(Pid);

impl LiveProcess {
    pub fn signal(&self, signal: Signal) {
        kill_process_group(self.0, signal).ok();
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }
}

impl fmt::Display for LiveProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process group {}", self.0.as_raw_nonzero())
    }
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn prepare_launcher() {}

pub fn widen_pipe(_pipe: impl AsFd, _bytes: usize) {}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn has_orphans(program: Pid) -> bool {
    test_kill_process_group(program).is_ok()
}

pub fn descendants(program: Pid) -> Vec<LiveProcess> {
    vec![LiveProcess(program)]
}

pub fn orphans(_spared: &[Pid]) -> Vec<LiveProcess> {
    Vec::new()
}

pub fn confine(_policy: &SandboxPolicy, _to_join: Vec<OwnedFd>) -> io::Result<Vec<OwnedFd>> {
    Err(io::Error::other("it needs Linux"))
}
