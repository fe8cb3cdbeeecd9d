//! The terminal's connection to the engine, shared by all the threads that send commands.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;

use super::keys::{Key, KeyPress};
use crate::protocol::{Activity, Command, Event, Preferences, QuestionId, WakeState};
use crate::util::sync::lock;

const ESC_TIMEOUT_MS: u64 = 25;
const SSH_ESC_TIMEOUT_MS: u64 = 100;

/// A sender of commands to the engine. It tracks just enough of the engine's state for the key reader to send a cancel
/// directly, because the console thread may be blocked writing to the terminal.
pub struct EngineSender {
    commands: UnboundedSender<Command>,
    over_ssh: bool,
    state: Mutex<ObservedState>,
}

#[derive(Default)]
struct ObservedState {
    activity: Activity,
    wake: WakeState,
    question: Option<QuestionId>,
    preferences: Option<Preferences>,
    /// The number of cancels that were sent directly and whose keys the console thread has not handled yet.
    cancels_ahead: usize,
}

impl EngineSender {
    pub fn new(commands: UnboundedSender<Command>) -> Self {
        Self { commands, over_ssh: super::over_ssh(), state: Mutex::default() }
    }

    pub fn observe(&self, event: &Event) {
        match event {
            Event::Started(info) => self.state().preferences = Some(info.preferences),
            Event::Status(status) => {
                let mut state = self.state();
                (state.activity, state.wake) = (status.activity, status.wake);
            }
            Event::Asked(question) => self.state().question = Some(question.id),
            Event::Settled(id) => _ = self.state().question.take_if(|open| open == id),
            _ => {}
        }
    }

    /// A failure is ignored, because the end of the event stream already shows that the engine has stopped.
    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Records a key press. If the key cancels the current work or question, sends the cancel at once.
    pub fn press(&self, key: Key, at: Instant) -> KeyPress {
        let mut state = self.state();
        // At the idle prompt, only Esc stops the model from going on by itself. Ctrl+C clears the draft there.
        let ends_waiting = key == Key::Esc && state.wake != WakeState::None;
        let stop = key.stop().filter(|_| ends_waiting || state.activity != Activity::Idle || state.question.is_some());
        if let Some(stop) = stop {
            state.cancels_ahead += 1;
            self.send(Command::Cancel(stop));
        }
        KeyPress { key, at, cancel_sent: stop.is_some() }
    }

    /// Called when the console thread handles a key whose cancel was already sent.
    pub fn cancel_handled(&self) {
        self.state().cancels_ahead -= 1;
    }

    /// Sends `command`, unless it is a message that was typed before a cancel which has already gone out. Such a
    /// message's text is returned instead, because it would start a new turn just after the user asked to stop.
    pub fn send_in_order(&self, command: Command) -> Result<(), String> {
        let state = self.state();
        match command {
            Command::Submit(message) if state.cancels_ahead > 0 => return Err(message.text),
            command => self.send(command),
        }
        Ok(())
    }

    pub fn esc_timeout(&self) -> Duration {
        let default_ms = if self.over_ssh { SSH_ESC_TIMEOUT_MS } else { ESC_TIMEOUT_MS };
        Duration::from_millis(self.state().preferences.and_then(|set| set.esc_timeout_ms).unwrap_or(default_ms))
    }

    pub fn outlives_hangup(&self) -> bool {
        self.state().preferences.is_some_and(|set| set.on_hangup.goes_on(self.over_ssh))
    }

    fn state(&self) -> MutexGuard<'_, ObservedState> {
        lock(&self.state)
    }
}
