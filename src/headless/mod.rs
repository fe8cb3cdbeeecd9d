//! The front end for pipes and scripts: `-p`, `--json` and `steerline < script`.

mod input;
mod json;
mod printer;
mod script;
mod view;

use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGTERM};

pub use input::read_piped;

use crate::protocol::{Command, Event, FrontPort, Origin, Outcome, exit};
use crate::signals::{self, Signals};
use crate::slash::Commands;
use input::Source;
use printer::Printer;
use script::{Action, Script};
use view::View;

/// After a signal, how long a slow reader has to take the rest of the output.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// Built by `Cli::headless`, which gives `None` where the terminal front end should run instead.
/// With this front end, nobody can be asked for an approval, a survey's answers or trust.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    pub input: Input,
    pub format: Format,
    pub verbose: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Each line of stdin is a message or a command.
    Script,
    /// One message, which may be empty if stdin supplies it.
    Message { text: String, stdin: Stdin },
}

/// Whether stdin is added to the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdin {
    Ignored,
    /// Unless it stays silent: callers often leave a pipe open that they never mean to write to.
    IfReady,
    Awaited,
}

/// What stdout gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Answer,
    Transcript,
    Json,
}

/// Runs until the engine exits, and returns the exit code.
pub async fn run(mut port: FrontPort, options: Options, commands: Commands) -> u8 {
    let hangup = (!signals::is_ignored(SIGHUP)).then_some(SIGHUP);
    let mut signals = Signals::listen([SIGINT, SIGTERM].into_iter().chain(hangup));
    let mut printer = Printer::start();
    let mut view = View::new(options.format, options.verbose, printer::streams_are_one());
    let mut source = Source::start(options.input);
    let mut script = Script::new(commands);
    // The first thing to go wrong decides the exit code, but a signal overrules it.
    let (mut trouble, mut signalled) = (None, None);
    // An engine that has gone is noticed by its events ending.
    let send = |command| drop(port.commands.send(command));

    let engine_code = loop {
        tokio::select! {
            biased;
            signal = signals.next() => {
                let code = exit::by_signal(signal);
                if signalled.replace(code).is_some() {
                    return code;
                }
                send(script.stop(code));
            }
            broken = printer.advance() => {
                if let Some(code) = broken {
                    // The engine may be on its way out already, with a code of its own.
                    trouble = trouble.or(Some(code));
                    send(script.stop(code));
                }
            }
            // A slow reader holds the events up, and so the turn, but never the way out.
            event = port.events.recv(), if printer.has_room() || script.is_stopped() => match event {
                None => break exit::FAILED,
                Some(Event::Exit(code)) => break code,
                Some(event) => {
                    trouble = trouble.or(code_for(&event));
                    script.hear(&event);
                    printer.print(view.show(&event));
                }
            },
            item = source.next(), if script.wants_input() => script.take(item),
        }
        for action in script.actions() {
            match action {
                Action::Send(command) => send(command),
                Action::Echo { prompt, line } => {
                    printer.print(view.echo(prompt, &line));
                    send(Command::Typed { prompt: prompt.into(), line });
                }
                Action::Show(event) => printer.print(view.show(&event)),
            }
        }
    };

    let code = signalled.or(trouble.filter(|_| engine_code == exit::DONE)).unwrap_or(engine_code);
    printer.print(view.show(&Event::Exit(code)));
    tokio::select! {
        broken = printer.finish() => broken.filter(|_| code == exit::DONE).unwrap_or(code),
        signal = signals.next() => exit::by_signal(signal),
        () = tokio::time::sleep(LAST_WORDS), if signalled.is_some() => code,
    }
}

fn code_for(event: &Event) -> Option<u8> {
    match event {
        Event::TurnEnded(report) => match report.outcome {
            Outcome::Failed(_) => Some(exit::FAILED),
            Outcome::Limited(_) => Some(exit::LIMITED),
            Outcome::Done | Outcome::Interrupted(_) | Outcome::Moved(_) => None,
        },
        Event::Refused { origin: Origin::User, .. } => Some(exit::FAILED),
        _ => None,
    }
}
