//! The terminal that holds the session, as the relay sees it.

use std::time::Duration;

use futures_util::future::OptionFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::error::TrySendError;
use tokio::time::{Instant, sleep_until};

use super::backlog::Backlog;
use crate::protocol::{Command, EnginePort, Event, SessionId};

/// How far a terminal may fall behind.
const BACKLOG_BYTES: usize = 1024 * 1024;
/// One that is that far behind, and takes nothing for this long, is no longer waited for.
const PATIENCE: Duration = Duration::from_secs(2);

/// What the session must know of a terminal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Traits {
    pub over_ssh: bool,
    /// Its stdout is a pipe, which must get every byte, however slowly.
    pub is_piped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    /// Says itself what a hang-up means.
    Local,
    /// May vanish without a word.
    Attached,
}

pub struct Seat {
    pub holder: Holder,
    pub traits: Traits,
    port: EnginePort,
    backlog: Backlog,
    pace: Pace,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    KeepingUp,
    /// The backlog is full, and the engine waits until then.
    Behind(Instant),
    /// Work goes on without it, and the backlog loses its oldest output.
    Stalled,
}

pub enum Stir {
    Command(Command),
    /// It can take events, or has been waited for long enough.
    Changed,
    Left,
}

impl Seat {
    pub fn new(port: EnginePort, holder: Holder, traits: Traits) -> Self {
        Self { holder, traits, port, backlog: Backlog::new(BACKLOG_BYTES), pace: Pace::KeepingUp }
    }

    pub fn holds_work_up(&self) -> bool {
        matches!(self.pace, Pace::Behind(_))
    }

    pub fn show(&mut self, event: Event) {
        // A terminal that keeps up gets each event as it is, with no copy made.
        let is_direct = self.backlog.is_empty() && !is_large(&event);
        match if is_direct { self.port.events.try_send(event) } else { Err(TrySendError::Full(event)) } {
            Err(TrySendError::Full(event)) => self.backlog.push(&event),
            Ok(()) | Err(TrySendError::Closed(_)) => {}
        }
    }

    /// Passes on as much as the terminal takes.
    pub fn flush(&mut self, session: Option<&SessionId>) {
        while !self.backlog.is_empty()
            && let Ok(room) = self.port.events.try_reserve()
            && let Some(event) = self.backlog.pop(session)
        {
            room.send(event);
            self.pace = Pace::KeepingUp;
        }
        match self.pace {
            Pace::KeepingUp if self.backlog.is_full() => self.pace = Pace::Behind(Instant::now() + PATIENCE),
            Pace::Stalled => self.backlog.trim(),
            Pace::KeepingUp | Pace::Behind(_) => {}
        }
    }

    pub async fn stir(&mut self) -> Stir {
        let deadline = match self.pace {
            Pace::Behind(deadline) if !self.traits.is_piped => Some(deadline),
            _ => None,
        };
        tokio::select! {
            // Its last command comes before the news that it has left.
            biased;
            command = self.port.commands.recv() => command.map_or(Stir::Left, Stir::Command),
            () = self.port.events.closed() => Stir::Left,
            Ok(_) = self.port.events.reserve(), if !self.backlog.is_empty() => Stir::Changed,
            Some(()) = OptionFuture::from(deadline.map(sleep_until)) => {
                self.pace = Pace::Stalled;
                Stir::Changed
            }
        }
    }

    /// Takes no more commands from it, and lets it read the rest at its own pace.
    pub fn dismiss(self, session: Option<SessionId>) {
        let Self { port: EnginePort { events, .. }, mut backlog, .. } = self;
        tokio::spawn(async move {
            while let Some(event) = backlog.pop(session.as_ref())
                && events.send(event).await.is_ok()
            {}
        });
    }
}

/// Such an event is cut down in the backlog, as a front end may hold thousands.
fn is_large(event: &Event) -> bool {
    const BYTES: usize = 2048;
    matches!(event, Event::Text(text) | Event::Reasoning(text) | Event::ToolOutput { text, .. } if text.len() > BYTES)
}
