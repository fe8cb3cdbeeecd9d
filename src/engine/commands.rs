//! Hands each command to the part of the engine that deals with it.

use super::lifecycle::AfterLeaving;
use super::{Engine, Presence};
use crate::protocol::{Command, Event, StopKey, exit};

impl Engine {
    pub(super) fn handle_command(&mut self, command: Command) {
        if self.must_wait(&command) {
            return self.deferred.push_back(command);
        }
        match command {
            Command::Submit(submission) => self.submit(submission),
            Command::Shell(command) => self.run_shell(command),
            Command::Slash { name, argument } => self.run_slash(&name, &argument),
            Command::Cancel(key) => self.cancel(key),
            Command::ListQueues => self.list_queues(),
            Command::ClearQueues => self.clear_queues(),
            Command::Wake => self.wake(),
            Command::MoveToBackground => self.move_to_background(),
            Command::Answer { id, answer } => self.answer(id, answer),
            Command::Typing(id) => self.restart_clock(id),
            Command::EditedDiff(text) => self.take_edited_diff(text),
            Command::Exit => self.ask_to_leave(AfterLeaving::Exit(exit::DONE)),
            Command::Shutdown(code) => self.leave(AfterLeaving::Exit(code)),
            Command::Finish => self.set_presence(Presence::Finished),
            Command::Detached => self.set_presence(Presence::Detached),
            Command::Attached => self.set_presence(Presence::Present),
            Command::Typed { .. } => {}
            Command::Sync => self.owed_syncs += 1,
        }
    }

    /// Whether the engine is in the middle of a command, so that later ones have to wait.
    pub(super) fn is_busy(&self) -> bool {
        self.leaving.is_some() || self.slow_command.is_some()
    }

    fn must_wait(&self, command: &Command) -> bool {
        match command {
            Command::Cancel(_) | Command::Shutdown(_) => false,
            // A terminal that comes or goes has nothing to do with a slow command.
            Command::Attached | Command::Detached => self.leaving.is_some(),
            _ => self.is_busy(),
        }
    }

    fn cancel(&mut self, key: StopKey) {
        // Ctrl+D at an empty prompt opens "Exit?". A second one closes that question, and must not also cancel the turn.
        if !self.dismiss_question() || key != StopKey::CtrlD {
            self.stop_waiting_for_tasks();
            self.interrupt(Some(key));
        }
        self.cancel_slow_command();
        // These were sent before the cancel. Run after it, they would start work that the user meant to stop.
        for command in std::mem::take(&mut self.deferred) {
            match command {
                Command::Submit(message) => self.hand_back_unsent(message.text, message.origin),
                Command::Shell(command) => self.outbox.push(Event::Dropped(vec![format!("!{command}")])),
                other => self.deferred.push_back(other),
            }
        }
    }
}
