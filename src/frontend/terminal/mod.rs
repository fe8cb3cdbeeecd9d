//! The interactive front end. It knows only the protocol, so the engine may be in this process or behind a socket.
//!
//! Three threads do the terminal's I/O: the [`key_reader`] reads keys, the [`console`] writes, and the [`prompt`] runs
//! rustyline. [`run`] stays on the async runtime, where it forwards events and handles signals, and never blocks.

mod completion;
mod console;
mod draft;
mod editing;
mod file_finder;
mod handover;
mod history;
mod key_reader;
mod keys;
mod link;
mod output;
mod pastes;
mod prompt;
mod question_display;
mod signals;
mod state;
mod surface;
mod tty;
mod vi;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use libc::{SIGCONT, SIGHUP, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::sleep;

use self::console::{Console, ConsoleInput};
use self::history::History;
use self::key_reader::KeyReader;
use self::keys::Key;
use self::link::EngineSender;
use self::output::ConsoleOutput;
use self::prompt::LineEditor;
use self::state::InputState;
use self::tty::Tty;
use crate::frontend::input::Commands;
use crate::frontend::render::OutputStyle;
use crate::protocol::{Command, Event, FrontPort, exit};
use crate::util::signals::Signals;

/// The most events that wait for the console.
const MAX_PENDING_EVENTS: usize = 1024;
/// After a signal, how long a terminal that isn't reading may delay the exit.
const EXIT_FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// The settings that the interactive front end starts with.
#[derive(Clone)]
pub struct TerminalOptions {
    pub plain: bool,
    pub verbose: bool,
    pub history: PathBuf,
    pub commands: Commands,
    /// Text that is submitted as though the user had typed it as the first line.
    pub first_lines: Vec<String>,
}

/// Runs the interactive front end on the terminal that is stdin, and returns the exit code. After a hang-up it tells
/// the engine whether to keep running, and returns 129 at once.
pub async fn run(port: FrontPort, options: TerminalOptions) -> u8 {
    let link = Arc::new(EngineSender::new(port.commands));
    match Terminal::open(Arc::clone(&link), options) {
        Ok(terminal) => terminal.serve(port.events).await,
        Err(error) => {
            eprintln!("steerline: the terminal can't be used: {error}");
            link.send(Command::Shutdown(exit::FAILED));
            exit::FAILED
        }
    }
}

pub fn over_ssh() -> bool {
    ["SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"].iter().any(|name| std::env::var_os(name).is_some())
}

/// The open terminal and its threads. Dropping it ends the threads and restores the terminal's modes, even on a panic.
struct Terminal {
    tty: Arc<Tty>,
    link: Arc<EngineSender>,
    signals: Signals,
    key_reader: Arc<KeyReader>,
    hung_up: oneshot::Receiver<()>,
    console: Sender<ConsoleInput>,
    console_ended: oneshot::Receiver<()>,
}

/// How long to wait for the console thread at exit. A signal must end the program even if the terminal isn't reading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ExitWait {
    Expired,
    Short,
    Unlimited,
}

impl Terminal {
    fn open(link: Arc<EngineSender>, options: TerminalOptions) -> io::Result<Self> {
        let style = style(options.plain);
        let is_full = style != OutputStyle::PlainScreen;
        let (console, inbox) = channel();

        // Install signal handlers first, so that no signal can end the process while the terminal is in raw mode. The
        // `ctrlc` crate handles SIGINT.
        let signals = Signals::listen([SIGTERM, SIGQUIT, SIGHUP, SIGTSTP, SIGCONT, SIGWINCH]);
        let (interrupted, keys) = (Arc::downgrade(&link), console.clone());
        let installed = ctrlc::set_handler(move || {
            if let Some(link) = interrupted.upgrade() {
                let _ = keys.send(ConsoleInput::Keys(vec![link.press(Key::Ctrl('c'), Instant::now())]));
            }
        });
        // The handler is already there when this terminal takes its session back, which is no failure.
        if let Err(ctrlc::Error::System(error)) = installed {
            tracing::warn!(%error, "can't catch SIGINT");
        }

        let (tty, stdout) = Tty::open(is_full)?;
        let tty = Arc::new(tty);
        let (key_reader, hung_up) = KeyReader::start(Arc::clone(&tty), Arc::clone(&link), console.clone())?;
        let (alive, console_ended) = oneshot::channel();
        let terminal = Self { tty, link, signals, key_reader: Arc::new(key_reader), hung_up, console, console_ended };
        terminal.tty.make_raw()?;

        let (tty, link, key_reader) = (terminal.tty.clone(), terminal.link.clone(), terminal.key_reader.clone());
        std::thread::Builder::new().name("console".into()).spawn(move || {
            let _alive: oneshot::Sender<()> = alive;
            let output = ConsoleOutput::new(Arc::clone(&tty), stdout, style, options.verbose);
            let session = InputState::new(style, options.commands, History::new(options.history), options.first_lines);
            // If no pty can be opened for rustyline, the live draft row is used as the prompt.
            let prompt = is_full.then(|| LineEditor::start(style)).and_then(Result::ok);
            Console { tty, link, key_reader, session, output, prompt, vi: None }.run(&inbox);
        })?;
        Ok(terminal)
    }

    async fn serve(mut self, mut events: mpsc::Receiver<Event>) -> u8 {
        let batch_permit = Arc::new(Semaphore::new(1));
        let mut backlog = Vec::new();
        let mut code = None;
        let mut exit_wait = ExitWait::Unlimited;
        loop {
            match (code, exit_wait) {
                (Some(code), ExitWait::Expired) => return code,
                (None, ExitWait::Expired) => backlog.clear(),
                (Some(_), _) if backlog.is_empty() => self.send_to_console(ConsoleInput::End),
                _ => {}
            }
            let known = backlog.len();
            let awaits_console = known > 0 || code.is_some();
            tokio::select! {
                biased;
                signal = self.signals.next() => match signal {
                    SIGWINCH => self.send_to_console(ConsoleInput::Resized),
                    SIGTSTP => self.send_to_console(ConsoleInput::Suspend),
                    SIGCONT => self.send_to_console(ConsoleInput::Continued),
                    SIGHUP => return self.hang_up(),
                    _ => {
                        self.link.send(Command::Shutdown(exit::by_signal(signal)));
                        exit_wait = exit_wait.min(ExitWait::Short);
                    }
                },
                _ = &mut self.hung_up => return self.hang_up(),
                _ = &mut self.console_ended => return code.unwrap_or_else(|| {
                    self.link.send(Command::Shutdown(exit::FAILED));
                    exit::FAILED
                }),
                () = sleep(EXIT_FLUSH_TIMEOUT), if exit_wait == ExitWait::Short && awaits_console => exit_wait = ExitWait::Expired,
                received = events.recv_many(&mut backlog, MAX_PENDING_EVENTS - known), if code.is_none() && known < MAX_PENDING_EVENTS => {
                    code = (received == 0).then_some(exit::FAILED);
                    for event in &backlog[known..] {
                        self.link.observe(event);
                        if let Event::Exit(last) = event {
                            code = Some(*last);
                        }
                    }
                }
                Ok(permit) = Arc::clone(&batch_permit).acquire_owned(), if known > 0 => {
                    self.send_to_console(ConsoleInput::Events(std::mem::take(&mut backlog), permit));
                }
            }
        }
    }

    fn send_to_console(&self, input: ConsoleInput) {
        let _ = self.console.send(input);
    }

    fn hang_up(&self) -> u8 {
        let code = exit::by_signal(SIGHUP);
        self.link.send(if self.link.outlives_hangup() { Command::Detached } else { Command::Shutdown(code) });
        code
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.send_to_console(ConsoleInput::End);
        self.key_reader.stop();
        self.tty.restore_modes_without_blocking();
    }
}

fn style(plain: bool) -> OutputStyle {
    // These are the terminals on which rustyline gives up editing.
    let term = std::env::var("TERM").unwrap_or_default().to_lowercase();
    if plain || ["dumb", "cons25", "emacs"].contains(&term.as_str()) {
        return OutputStyle::PlainScreen;
    }
    OutputStyle::Screen { colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) }
}
