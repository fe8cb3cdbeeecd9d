//! What each built-in slash command means to a front end, and the few that a front end carries out itself.

use super::Input;
use crate::protocol::slash::CommandGroup::Steering;
use crate::protocol::slash::SlashCommand;
use crate::protocol::{Command, Delivery, Submission};

/// A built-in command, with what typing it leads to.
#[derive(Clone, Copy)]
pub struct Builtin {
    pub command: SlashCommand,
    /// Gets the command's name, and the text after it, which has passed the command's check.
    meaning: fn(&str, &str) -> Input,
}

/// These send a message, or must work while there is no engine yet.
#[rustfmt::skip]
pub(super) const OF_FRONT_ENDS: &[Builtin] = &[
    row(SlashCommand::new::<Option<String>>(&["help"], "[TOPIC]", "list the commands, or explain one"), |_, topic| Input::Help(topic.into())),
    row(SlashCommand::new::<()>(&["exit", "quit"], "", "leave (also Ctrl+D)"), |_, _| Input::Send(Command::Exit)),
    row(SlashCommand::new::<()>(&["editor"], "", "write a message in your editor"), |_, _| Input::Editor),
    row(SlashCommand::new::<String>(&["steer"], "TEXT", "add a message to the running turn").in_group(Steering), steer),
    row(SlashCommand::new::<Option<String>>(&["queue"], "[TEXT]", "send after this turn, or list the queue").in_group(Steering), queue),
];

const fn row(command: SlashCommand, meaning: fn(&str, &str) -> Input) -> Builtin {
    Builtin { command, meaning }
}

impl Builtin {
    pub fn of_engine(command: SlashCommand) -> Self {
        row(command, |name, text| Input::Send(Command::slash(name, text)))
    }

    pub(super) fn read(&self, text: &str) -> Input {
        match (self.command.check)(text) {
            Ok(()) => (self.meaning)(self.command.names[0], text),
            Err(misuse) => Input::Problem(self.command.explain(misuse)),
        }
    }
}

fn steer(_: &str, text: &str) -> Input {
    submit(text, Delivery::Steer)
}

fn queue(_: &str, text: &str) -> Input {
    if text.is_empty() { Input::Send(Command::ListQueues) } else { submit(text, Delivery::FollowUp) }
}

fn submit(text: &str, delivery: Delivery) -> Input {
    Input::Send(Command::Submit(Submission { delivery: Some(delivery), ..Submission::typed(text) }))
}
