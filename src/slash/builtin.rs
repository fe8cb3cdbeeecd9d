//! A built-in command as a front end knows it, and the few that are a front end's own business.

use super::{Argument, Input, Misuse};
use crate::protocol::{Command, Delivery, Submission};

/// The name, then its aliases.
pub type Names = &'static [&'static str];

/// Given the command's name, and the text after it.
type Meaning = fn(&str, &str) -> Result<Input, Misuse>;

/// One built-in slash command: its names, its line of help, and how its text is read.
#[derive(Clone, Copy)]
pub struct Builtin {
    pub names: Names,
    arguments: &'static str,
    pub(super) about: &'static str,
    meaning: Meaning,
}

/// These send a message, or must work while there is no engine yet.
#[rustfmt::skip]
pub(super) const OF_FRONT_ENDS: &[Builtin] = &[
    row(&["help"], "", "show this list", |_, _| Ok(Input::Help)),
    row(&["exit", "quit"], "", "leave (also Ctrl+D)", |_, text| bare(text, Input::Send(Command::Exit))),
    row(&["editor"], "", "write a message in your editor", |_, text| bare(text, Input::Editor)),
    row(&["steer"], "TEXT", "add a message to the running turn", |_, text| submit(text, Delivery::Steer)),
    row(&["queue"], "[TEXT]", "send after this turn, or list what waits", |_, text| queue(text)),
];

const fn row(names: Names, arguments: &'static str, about: &'static str, meaning: Meaning) -> Builtin {
    Builtin { names, arguments, about, meaning }
}

impl Builtin {
    /// It is sent only if its text reads as an `A`, so a typo is caught where it was typed.
    pub fn of_engine<A: Argument>(names: Names, arguments: &'static str, about: &'static str) -> Self {
        row(names, arguments, about, |name, text| A::read(text).map(|_| Input::Send(Command::slash(name, text))))
    }

    pub(super) fn usage(&self) -> String {
        format!("/{} {}", self.names[0], self.arguments).trim_end().to_owned()
    }

    pub fn explain(&self, misuse: Misuse) -> String {
        match misuse {
            Misuse::Usage => format!("Usage: {}", self.usage()),
            Misuse::Word(unknown) => unknown.to_string(),
        }
    }

    pub(super) fn read(&self, text: &str) -> Input {
        (self.meaning)(self.names[0], text).unwrap_or_else(|misuse| Input::Problem(self.explain(misuse)))
    }
}

fn bare(text: &str, input: Input) -> Result<Input, Misuse> {
    <()>::read(text).map(|()| input)
}

fn submit(text: &str, delivery: Delivery) -> Result<Input, Misuse> {
    let message = Submission { delivery: Some(delivery), ..Submission::typed(String::read(text)?) };
    Ok(Input::Send(Command::Submit(message)))
}

fn queue(text: &str) -> Result<Input, Misuse> {
    bare(text, Input::Send(Command::ListQueues)).or_else(|_| submit(text, Delivery::FollowUp))
}
