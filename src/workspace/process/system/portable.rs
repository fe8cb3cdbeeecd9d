//! This module is the fallback for other Unixes. It tracks descendants by process group, and has no sandbox.

use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use crate::workspace::process::{CallObserver, Launcher, SandboxPolicy, TcpEntry, ViewSpec};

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

pub fn confine(_policy: &SandboxPolicy, _to_join: Vec<OwnedFd>, _steerline: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    Err(io::Error::other("it needs Linux"))
}

pub fn enter_view(_spec: &ViewSpec) -> io::Result<Vec<OwnedFd>> {
    Err(io::Error::other("it needs Linux"))
}

pub fn landlock_version() -> u8 {
    0
}

pub fn can_broker() -> bool {
    false
}

pub fn run_broker(_channel: &UnixStream, _sandbox: Arc<Launcher>, _observer: Arc<dyn CallObserver>) {}

/// There is no seccomp here, so no filter can be made.
#[derive(Clone)]
pub enum CallFilter {}

impl CallFilter {
    pub fn new(_policy: &SandboxPolicy) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn install(&self) -> io::Result<OwnedFd> {
        match *self {}
    }
}

/// The kernel's table of sockets can't be read here, so no view of it can be made.
pub enum SocketTable {}

impl SocketTable {
    pub fn of_host() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn of_sandbox(_sandbox: &Launcher) -> io::Result<Self> {
        Self::of_host()
    }

    pub fn tcp_listeners(&self, _port: u16) -> io::Result<Vec<TcpEntry>> {
        match *self {}
    }

    pub fn tcp_client(&self, _client: SocketAddr, _server_port: u16) -> io::Result<Option<TcpEntry>> {
        match *self {}
    }
}

/// Sends on all that comes from `from`, and then closes the sending half of `to`.
pub async fn forward(from: &mut ReadHalf<'_>, to: &mut WriteHalf<'_>) -> io::Result<()> {
    tokio::io::copy(from, to).await?;
    to.shutdown().await
}
