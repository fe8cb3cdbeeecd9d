//! The front end for pipes and scripts: `-p`, `--json` and `steerline < script`.

mod input;
mod json;
mod printer;
mod script;
mod view;

use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGTERM};

pub use input::read_piped;

use crate::frontend::input::Commands;
use crate::protocol::{Command, Event, FrontPort, Origin, Outcome, exit};
use crate::util::signals::{self, Signals};
use input::InputReader;
use printer::Printer;
use script::{Script, ScriptAction};
use view::EventView;

/// After a signal, how long a slow reader has to take the rest of the output.
const EXIT_FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// How a run without a terminal reads and prints. Nobody can be asked anything in such a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeadlessOptions {
    pub input: InputSource,
    pub format: OutputFormat,
    pub verbose: bool,
    /// The command of `--until`.
    pub until: Option<String>,
}

/// Where the messages of a headless run come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputSource {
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
pub enum OutputFormat {
    Answer,
    Transcript,
    Json,
}

/// Runs until the engine exits, and returns the exit code.
pub async fn run(mut port: FrontPort, options: HeadlessOptions, commands: Commands) -> u8 {
    let hangup = (!signals::is_ignored(SIGHUP)).then_some(SIGHUP);
    let mut signals = Signals::listen([SIGINT, SIGTERM].into_iter().chain(hangup));
    let mut printer = Printer::start();
    let mut view = EventView::new(options.format, options.verbose, printer::streams_are_one());
    let mut source = InputReader::start(options.input);
    let mut script = Script::new(commands, options.until);
    // The first thing to go wrong decides the exit code, but a signal overrules it.
    let (mut first_failure, mut signalled) = (None, None);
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
                    first_failure = first_failure.or(Some(code));
                    send(script.stop(code));
                }
            }
            // A slow reader holds the events up, and so the turn, but never the way out.
            event = port.events.recv(), if printer.has_room() || script.is_stopped() => match event {
                None => break exit::FAILED,
                Some(Event::Exit(code)) => break code,
                Some(event) => {
                    first_failure = first_failure.or(code_for(&event));
                    script.observe(&event);
                    printer.print(view.show(&event));
                }
            },
            item = source.next(), if script.wants_input() => script.take(item),
        }
        for action in script.actions() {
            match action {
                ScriptAction::Send(command) => send(command),
                ScriptAction::Echo { prompt, line } => {
                    printer.print(view.echo(prompt, &line));
                    send(Command::Typed { prompt: prompt.into(), line });
                }
                ScriptAction::Show(event) => printer.print(view.show(&event)),
            }
        }
    };

    let code = signalled.or(first_failure.filter(|_| engine_code == exit::DONE)).unwrap_or(engine_code);
    printer.print(view.show(&Event::Exit(code)));
    tokio::select! {
        broken = printer.finish() => broken.filter(|_| code == exit::DONE).unwrap_or(code),
        signal = signals.next() => exit::by_signal(signal),
        () = tokio::time::sleep(EXIT_FLUSH_TIMEOUT), if signalled.is_some() => code,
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
