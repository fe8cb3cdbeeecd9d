//! The relay's view of the terminal that is currently attached, including flow control for a slow one.

use std::time::Duration;

use futures_util::future::OptionFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::error::TrySendError;
use tokio::time::{Instant, sleep_until};

use super::backlog::Backlog;
use crate::protocol::{Command, EnginePort, Event, SessionId};

/// How far a terminal may fall behind.
const BACKLOG_BYTES: usize = 1024 * 1024;
/// When a terminal's backlog is full and it reads nothing for this long, the engine stops waiting for it.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);

/// The facts that a session needs to know about a client's terminal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ClientInfo {
    pub over_ssh: bool,
    /// Whether its stdout is a pipe. A pipe must get every byte, however slowly it reads.
    pub is_piped: bool,
}

/// Where a client runs, which decides who handles its hang-up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientKind {
    /// It runs in this process, and tells the engine itself what to do after a hang-up.
    Local,
    /// It is connected through the socket, and may disconnect without notice.
    Remote,
}

/// The attached terminal, together with the events that it has not read yet.
pub struct ConnectedClient {
    pub kind: ClientKind,
    pub client_info: ClientInfo,
    port: EnginePort,
    backlog: Backlog,
    pace: ClientPace,
}

/// How well a client keeps up with the engine's events.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ClientPace {
    KeepingUp,
    /// The backlog is full, and the engine waits for the client until this deadline.
    Behind(Instant),
    /// The engine no longer waits for the client, and the oldest output is dropped from the backlog.
    Stalled,
}

/// Something that a client did, or that happened to it, which the relay must handle.
pub enum ClientEvent {
    Command(Command),
    /// The client has room for more events, or has just become stalled.
    Changed,
    Disconnected,
}

impl ConnectedClient {
    pub fn new(port: EnginePort, kind: ClientKind, client_info: ClientInfo) -> Self {
        Self { kind, client_info, port, backlog: Backlog::new(BACKLOG_BYTES), pace: ClientPace::KeepingUp }
    }

    pub fn blocks_engine(&self) -> bool {
        matches!(self.pace, ClientPace::Behind(_))
    }

    pub fn show(&mut self, event: Event) {
        // A terminal that keeps up gets each event as it is, with no copy made.
        let is_direct = self.backlog.is_empty() && !is_large(&event);
        match if is_direct { self.port.events.try_send(event) } else { Err(TrySendError::Full(event)) } {
            Err(TrySendError::Full(event)) => self.backlog.push(&event),
            Ok(()) | Err(TrySendError::Closed(_)) => {}
        }
    }

    /// Sends as many events from the backlog as the terminal has room for.
    pub fn flush(&mut self, session: Option<&SessionId>) {
        while !self.backlog.is_empty()
            && let Ok(room) = self.port.events.try_reserve()
            && let Some(event) = self.backlog.pop(session)
        {
            room.send(event);
            self.pace = ClientPace::KeepingUp;
        }
        match self.pace {
            ClientPace::KeepingUp if self.backlog.is_full() => {
                self.pace = ClientPace::Behind(Instant::now() + STALL_TIMEOUT)
            }
            ClientPace::Stalled => self.backlog.trim(),
            ClientPace::KeepingUp | ClientPace::Behind(_) => {}
        }
    }

    pub async fn next_event(&mut self) -> ClientEvent {
        let deadline = match self.pace {
            ClientPace::Behind(deadline) if !self.client_info.is_piped => Some(deadline),
            _ => None,
        };
        tokio::select! {
            // Handle the client's last command before noticing that it has disconnected.
            biased;
            command = self.port.commands.recv() => command.map_or(ClientEvent::Disconnected, ClientEvent::Command),
            () = self.port.events.closed() => ClientEvent::Disconnected,
            Ok(_) = self.port.events.reserve(), if !self.backlog.is_empty() => ClientEvent::Changed,
            Some(()) = OptionFuture::from(deadline.map(sleep_until)) => {
                self.pace = ClientPace::Stalled;
                ClientEvent::Changed
            }
        }
    }

    /// Stops accepting the client's commands, and lets it read its remaining events at its own pace.
    pub fn disconnect(self, session: Option<SessionId>) {
        let Self { port: EnginePort { events, .. }, mut backlog, .. } = self;
        tokio::spawn(async move {
            while let Some(event) = backlog.pop(session.as_ref())
                && events.send(event).await.is_ok()
            {}
        });
    }
}

/// A large event goes through the backlog, which shortens it, because a front end may buffer thousands of events.
fn is_large(event: &Event) -> bool {
    const BYTES: usize = 2048;
    matches!(event, Event::Text(text) | Event::Reasoning(text) | Event::ToolOutput { text, .. } if text.len() > BYTES)
}
