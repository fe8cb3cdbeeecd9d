//! This module holds steerline's handle on a running program and all its descendants.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::helper::KILL_DEADLINE;
use super::launcher::ParentEnds;
use super::wire::{self, SpawnRequest, SupervisorReport};

/// A supervisor that has not answered after this long is taken to be frozen.
const SUPERVISOR_TIMEOUT: Duration = KILL_DEADLINE.saturating_mul(5);

/// This is a running program. Dropping it kills the program and its descendants, without waiting for them.
pub struct Child {
    pub stdin: Option<pipe::Sender>,
    pub stdout: Option<pipe::Receiver>,
    pub stderr: Option<pipe::Receiver>,
    reports: Lines<BufReader<UnixStream>>,
    /// This is `None` until the supervisor has reported the start.
    pid: Option<i32>,
    began: Instant,
    exit: Option<ProcessExit>,
    /// These are the processes that could not be killed. It is `None` until the supervisor has ended.
    survivors: Option<Vec<String>>,
}

/// This is how a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcessExit {
    Code(i32),
    Signal(i32),
    /// No status arrived, because the supervisor was killed.
    Unknown,
}

impl ProcessExit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for ProcessExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::Unknown => f.write_str("killed with its supervisor"),
        }
    }
}

/// This error names the processes that could not be killed.
#[derive(Debug, thiserror::Error)]
#[error("Could not kill {}.", .0.join(", "))]
pub struct Survivors(Vec<String>);

impl Child {
    pub(super) async fn start(ends: ParentEnds, request: &SpawnRequest, sandboxed: bool) -> io::Result<Self> {
        ends.control.set_nonblocking(true)?;
        // These two may be a terminal, which tokio can drive as a pipe but would not accept as one.
        ends.stdin.iter().chain([&ends.stdout]).try_for_each(|end| rustix::io::ioctl_fionbio(end, true))?;
        let mut child = Self {
            stdin: ends.stdin.map(pipe::Sender::from_owned_fd_unchecked).transpose()?,
            stdout: Some(pipe::Receiver::from_owned_fd_unchecked(ends.stdout)?),
            stderr: ends.stderr.map(pipe::Receiver::from_owned_fd).transpose()?,
            reports: BufReader::with_capacity(256, UnixStream::from_std(ends.control)?).lines(),
            pid: None,
            began: Instant::now(),
            exit: None,
            survivors: None,
        };
        let started = async {
            child.reports.get_mut().write_all(&wire::encode(request)?).await?;
            io::Result::Ok(child.next_report().await)
        };
        let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "its supervisor does not answer");
        match tokio::time::timeout(SUPERVISOR_TIMEOUT, started).await.map_err(silent)?? {
            // With no report at all, the program may have run and killed its supervisor: `wait` tells that.
            Some(SupervisorReport::NotStarted { errno, reason }) => {
                Err(errno.map_or_else(|| io::Error::other(reason), io::Error::from_raw_os_error))
            }
            report => {
                if let Some(SupervisorReport::Started { pid }) = report {
                    child.pid = Some(pid);
                    // Arguments and the environment are left out, since nobody can tell which of them are secrets.
                    let (program, folder) = (Path::new(&request.program).file_name(), Path::new(&request.cwd));
                    tracing::info!(pid, program = ?program.unwrap_or_default(), ?folder, sandboxed, "process started");
                }
                Ok(child)
            }
        }
    }

    /// Waits for the program itself. Its descendants may go on running and hold its pipes open. Safe to drop.
    pub async fn wait(&mut self) -> ProcessExit {
        while self.exit.is_none() && self.survivors.is_none() {
            self.receive_report().await;
        }
        self.exit.unwrap_or(ProcessExit::Unknown)
    }

    /// Waits for the program and every descendant. Safe to drop.
    pub async fn wait_for_all(&mut self) -> ProcessExit {
        while self.survivors.is_none() {
            self.receive_report().await;
        }
        self.exit.unwrap_or(ProcessExit::Unknown)
    }

    /// Ends the program and every descendant, with TERM and then KILL, and waits for that.
    pub async fn stop(&mut self) -> Result<(), Survivors> {
        self.log_kill();
        // This fails only when the supervisor has already left.
        self.reports.get_mut().shutdown().await.ok();
        if tokio::time::timeout(SUPERVISOR_TIMEOUT, self.wait_for_all()).await.is_err() {
            self.survivors = Some(vec!["a command whose supervisor does not answer".into()]);
        }
        match self.survivors.replace(Vec::new()) {
            Some(names) if !names.is_empty() => {
                tracing::warn!(pid = self.pid, survivors = ?names, "processes could not be killed");
                Err(Survivors(names))
            }
            _ => Ok(()),
        }
    }

    async fn receive_report(&mut self) {
        match self.next_report().await {
            Some(SupervisorReport::Exited(exit)) => {
                tracing::info!(pid = self.pid, status = exit.to_string(), elapsed = ?self.began.elapsed(), "process ended");
                self.exit = Some(exit);
            }
            Some(SupervisorReport::Ended { survivors }) => self.end(survivors),
            Some(SupervisorReport::Started { .. } | SupervisorReport::NotStarted { .. }) => {}
            None => self.end(Vec::new()),
        }
    }

    fn end(&mut self, survivors: Vec<String>) {
        if self.exit.is_none() {
            tracing::warn!(pid = self.pid, elapsed = ?self.began.elapsed(), "process ended with no status");
        }
        self.survivors = Some(survivors);
    }

    async fn next_report(&mut self) -> Option<SupervisorReport> {
        let pid = self.pid;
        let line = self.reports.next_line().await;
        let line = line.inspect_err(|error| tracing::warn!(pid, %error, "lost a supervisor")).ok()??;
        serde_json::from_str(&line).inspect_err(|_| tracing::warn!(pid, "a supervisor's report can't be read")).ok()
    }

    fn log_kill(&self) {
        match (self.pid, self.exit, &self.survivors) {
            (Some(pid), None, None) => tracing::info!(pid, "killing a process and its descendants"),
            (Some(pid), Some(_), None) => tracing::debug!(pid, "killing any descendants that are left"),
            _ => {}
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Closing the socket is what does the killing.
        self.log_kill();
    }
}
