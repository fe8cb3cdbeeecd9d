//! Hands each command to the part of the engine that deals with it.

use super::lifecycle::Destination;
use super::{Engine, Presence};
use crate::protocol::{Command, Event, StopKey, exit};

/// What a slow look-up came back with.
pub enum Aside {
    Show(Event),
    Models(Vec<String>),
}

impl Engine {
    pub(super) async fn obey(&mut self, command: Command) {
        let is_urgent = matches!(command, Command::Cancel(_) | Command::Shutdown(_));
        if self.leaving.is_some() && !is_urgent {
            return self.deferred.push_back(command);
        }
        match command {
            Command::Submit(submission) => self.submit(submission).await,
            Command::Shell(command) => self.run_shell(command),
            Command::Slash { name, argument } => self.run_slash(&name, &argument).await,
            Command::Cancel(key) => {
                self.asides = Default::default();
                // Ctrl+D only closes a question of the user's own, since a first one may have opened it.
                if !self.dismiss_question() || key != StopKey::CtrlD {
                    self.interrupt(Some(key));
                }
            }
            Command::ListQueues => self.list_queues(),
            Command::ClearQueues => self.clear_queues(),
            Command::MoveToBackground => self.move_to_background(),

            Command::Answer { id, text } => self.answer(id, text).await,
            Command::Typing(id) => self.restart_clock(id),

            Command::Exit => self.ask_to_leave(Destination::Exit(exit::DONE)),
            Command::Shutdown(code) => self.leave(Destination::Exit(code)),
            Command::Finish => self.set_presence(Presence::Finished),
            Command::Detached => self.set_presence(Presence::Detached),
            Command::Attached => self.set_presence(Presence::Present),

            Command::Typed { .. } => {}
            Command::Sync => self.owed_syncs += 1,
        }
    }

    pub(super) fn finish_aside(&mut self, aside: Aside) {
        match aside {
            Aside::Show(event) => self.outbox.push(event),
            Aside::Models(names) => self.offer_models(names),
        }
    }
}
