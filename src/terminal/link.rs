//! The way to the engine, shared by the threads that send to it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;

use super::keys::{Key, Stroke};
use crate::protocol::{Activity, Command, Event, Preferences, QuestionId, Submission};

const ESC_TIMEOUT_MS: u64 = 25;
const SSH_ESC_TIMEOUT_MS: u64 = 100;

/// Knows just enough of the engine's state for a cancel to go out without the console, which a terminal can block.
pub struct Link {
    commands: UnboundedSender<Command>,
    over_ssh: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    activity: Activity,
    question: Option<QuestionId>,
    preferences: Option<Preferences>,
    /// Cancels that have gone ahead of keys which the console has yet to reach.
    cancels_ahead: usize,
}

impl Link {
    pub fn new(commands: UnboundedSender<Command>) -> Self {
        Self { commands, over_ssh: super::over_ssh(), state: Mutex::default() }
    }

    pub fn observe(&self, event: &Event) {
        match event {
            Event::Started(info) => self.state().preferences = Some(info.preferences),
            Event::Status(status) => self.state().activity = status.activity,
            Event::Asked(question) => self.state().question = Some(question.id),
            Event::Settled(id) => _ = self.state().question.take_if(|open| open == id),
            _ => {}
        }
    }

    /// An engine that has gone is noticed by the end of its events.
    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Sends the cancel at once if `key` stands for one.
    pub fn press(&self, key: Key, at: Instant) -> Stroke {
        let mut state = self.state();
        let stop = key.stop().filter(|_| state.activity != Activity::Idle || state.question.is_some());
        if let Some(stop) = stop {
            state.cancels_ahead += 1;
            self.send(Command::Cancel(stop));
        }
        Stroke { key, at, cancelled: stop.is_some() }
    }

    /// The console has reached a stroke whose cancel went ahead.
    pub fn catch_up(&self) {
        self.state().cancels_ahead -= 1;
    }

    /// Hands back a message that a later cancel has overtaken: sent now, it would start a turn by surprise.
    pub fn send_in_order(&self, command: Command) -> Result<(), Submission> {
        let state = self.state();
        match command {
            Command::Submit(message) if state.cancels_ahead > 0 => return Err(message),
            command => self.send(command),
        }
        Ok(())
    }

    pub fn esc_timeout(&self) -> Duration {
        let usual = if self.over_ssh { SSH_ESC_TIMEOUT_MS } else { ESC_TIMEOUT_MS };
        Duration::from_millis(self.state().preferences.and_then(|set| set.esc_timeout_ms).unwrap_or(usual))
    }

    pub fn outlives_hangup(&self) -> bool {
        self.state().preferences.is_some_and(|set| set.on_hangup.goes_on(self.over_ssh))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
