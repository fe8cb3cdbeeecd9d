//! A running program with all its descendants, as steerline sees them.

use std::time::Duration;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::helper::KILL_DEADLINE;
use super::launcher::Ends;
use super::wire::{self, Order, Report};

/// How long we wait for a supervisor that has itself been frozen.
const SILENCE_LIMIT: Duration = KILL_DEADLINE.saturating_mul(5);

/// Dropping it ends every process, without waiting for that. Take the pipes to use them.
pub struct Child {
    pub stdin: Option<pipe::Sender>,
    pub stdout: Option<pipe::Receiver>,
    pub stderr: Option<pipe::Receiver>,
    reports: Lines<BufReader<UnixStream>>,
    exit: Option<Exit>,
    /// Set at the very end.
    survivors: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The program or its supervisor was not heard from again.
    Unknown,
}

impl Exit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::Unknown => f.write_str("killed with its supervisor"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Could not kill {}.", .0.join(", "))]
pub struct Survivors(Vec<String>);

impl Child {
    pub(super) async fn start(ends: Ends, order: &Order) -> io::Result<Self> {
        ends.control.set_nonblocking(true)?;
        let mut child = Self {
            stdin: ends.stdin.map(pipe::Sender::from_owned_fd).transpose()?,
            stdout: Some(pipe::Receiver::from_owned_fd(ends.stdout)?),
            stderr: ends.stderr.map(pipe::Receiver::from_owned_fd).transpose()?,
            reports: BufReader::with_capacity(256, UnixStream::from_std(ends.control)?).lines(),
            exit: None,
            survivors: None,
        };
        let started = async {
            child.reports.get_mut().write_all(&wire::encode(order)?).await?;
            io::Result::Ok(child.next_report().await)
        };
        let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "its supervisor does not answer");
        match tokio::time::timeout(SILENCE_LIMIT, started).await.map_err(silent)?? {
            // With no report at all, the program may have run and killed its supervisor: `wait` tells that.
            Some(Report::NotStarted { errno, reason }) => {
                Err(errno.map_or_else(|| io::Error::other(reason), io::Error::from_raw_os_error))
            }
            _ => Ok(child),
        }
    }

    /// Waits for the program itself. What it left behind runs on, and may hold its pipes open. Safe to drop.
    pub async fn wait(&mut self) -> Exit {
        while self.exit.is_none() && self.survivors.is_none() {
            self.listen().await;
        }
        self.exit.unwrap_or(Exit::Unknown)
    }

    /// Waits for the program and every descendant. Safe to drop.
    pub async fn wait_for_all(&mut self) -> Exit {
        while self.survivors.is_none() {
            self.listen().await;
        }
        self.exit.unwrap_or(Exit::Unknown)
    }

    /// Ends the program and every descendant, with TERM and then KILL, and waits for that.
    pub async fn stop(&mut self) -> Result<(), Survivors> {
        // This fails only when the supervisor has already left.
        self.reports.get_mut().shutdown().await.ok();
        if tokio::time::timeout(SILENCE_LIMIT, self.wait_for_all()).await.is_err() {
            self.survivors = Some(vec!["a command whose supervisor does not answer".into()]);
        }
        match self.survivors.replace(Vec::new()) {
            Some(names) if !names.is_empty() => Err(Survivors(names)),
            _ => Ok(()),
        }
    }

    async fn listen(&mut self) {
        match self.next_report().await {
            Some(Report::Exited(exit)) => self.exit = Some(exit),
            Some(Report::Ended { survivors }) => self.survivors = Some(survivors),
            Some(Report::Started | Report::NotStarted { .. }) => {}
            None => self.survivors = Some(Vec::new()),
        }
    }

    async fn next_report(&mut self) -> Option<Report> {
        serde_json::from_str(&self.reports.next_line().await.ok()??).ok()
    }
}
