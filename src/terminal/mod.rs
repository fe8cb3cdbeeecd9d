//! The interactive front end. It knows only the protocol, so the engine may be in this process or behind a socket.
//!
//! Three threads do the terminal's I/O: the [`watcher`] reads keys, the [`console`] writes, and the [`prompt`] runs
//! rustyline. [`run`] stays on the runtime, where it passes events on and answers signals, and never blocks.

mod completion;
mod console;
mod draft;
mod editor;
mod history;
mod keys;
mod link;
mod output;
mod prompt;
mod session;
mod signals;
mod surface;
mod tty;
mod watcher;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use libc::{SIGCONT, SIGHUP, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::sleep;

use self::console::{Console, Input};
use self::history::History;
use self::keys::Key;
use self::link::Link;
use self::output::Output;
use self::prompt::Prompt;
use self::session::Session;
use self::tty::Tty;
use self::watcher::Watcher;
use crate::protocol::{Command, Event, FrontPort, exit};
use crate::signals::Signals;
use crate::slash::Commands;
use crate::transcript::Medium;

/// The most events that wait for the console.
const BACKLOG: usize = 1024;
/// After a signal, how long a terminal that isn't reading may delay the exit.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Options {
    pub plain: bool,
    pub verbose: bool,
    pub history: PathBuf,
    pub commands: Commands,
    /// Entered as the first line.
    pub opening: Option<String>,
}

/// Holds the conversation on the terminal that is stdin, and returns the exit code.
/// After a hang-up it returns 129 at once, having told the engine whether to go on.
pub async fn run(port: FrontPort, options: Options) -> u8 {
    let link = Arc::new(Link::new(port.commands));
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

/// Dropping it ends the threads and restores the modes, so a panic does too.
struct Terminal {
    tty: Arc<Tty>,
    link: Arc<Link>,
    signals: Signals,
    watcher: Arc<Watcher>,
    hung_up: oneshot::Receiver<()>,
    console: Sender<Input>,
    console_ended: oneshot::Receiver<()>,
}

/// How long the console is waited for. A signal must end the program even if the terminal isn't reading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Patience {
    Spent,
    Short,
    Endless,
}

impl Terminal {
    fn open(link: Arc<Link>, options: Options) -> io::Result<Self> {
        let medium = medium(options.plain);
        let is_full = medium != Medium::PlainScreen;
        let (console, inbox) = channel();

        // Signals come first, so that none can end the process with the terminal raw. SIGINT belongs to `ctrlc`.
        let signals = Signals::listen([SIGTERM, SIGQUIT, SIGHUP, SIGTSTP, SIGCONT, SIGWINCH]);
        let (interrupted, keys) = (Arc::downgrade(&link), console.clone());
        let _ = ctrlc::set_handler(move || {
            if let Some(link) = interrupted.upgrade() {
                let _ = keys.send(Input::Keys(vec![link.press(Key::Ctrl('c'), Instant::now())]));
            }
        });

        let (tty, stdout) = Tty::open(is_full)?;
        let tty = Arc::new(tty);
        let (watcher, hung_up) = Watcher::start(Arc::clone(&tty), Arc::clone(&link), console.clone())?;
        let (alive, console_ended) = oneshot::channel();
        let terminal = Self { tty, link, signals, watcher: Arc::new(watcher), hung_up, console, console_ended };
        terminal.tty.make_raw()?;

        let (tty, link, watcher) = (terminal.tty.clone(), terminal.link.clone(), terminal.watcher.clone());
        std::thread::Builder::new().name("console".into()).spawn(move || {
            let _alive: oneshot::Sender<()> = alive;
            let output = Output::new(Arc::clone(&tty), stdout, medium, options.verbose);
            let session = Session::new(medium, options.commands, History::new(options.history), options.opening);
            // Without a pty to spare, the draft row serves as the prompt.
            let prompt = is_full.then(Prompt::start).and_then(Result::ok);
            Console { tty, link, watcher, session, output, prompt }.run(&inbox);
        })?;
        Ok(terminal)
    }

    async fn serve(mut self, mut events: mpsc::Receiver<Event>) -> u8 {
        let turn = Arc::new(Semaphore::new(1));
        let mut backlog = Vec::new();
        let mut code = None;
        let mut patience = Patience::Endless;
        loop {
            match (code, patience) {
                (Some(code), Patience::Spent) => return code,
                (None, Patience::Spent) => backlog.clear(),
                (Some(_), _) if backlog.is_empty() => self.tell(Input::End),
                _ => {}
            }
            let known = backlog.len();
            let awaits_console = known > 0 || code.is_some();
            tokio::select! {
                biased;
                signal = self.signals.next() => match signal {
                    SIGWINCH => self.tell(Input::Resized),
                    SIGTSTP => self.tell(Input::Suspend),
                    SIGCONT => self.tell(Input::Continued),
                    SIGHUP => return self.hang_up(),
                    _ => {
                        self.link.send(Command::Shutdown(exit::by_signal(signal)));
                        patience = patience.min(Patience::Short);
                    }
                },
                _ = &mut self.hung_up => return self.hang_up(),
                _ = &mut self.console_ended => return code.unwrap_or_else(|| {
                    self.link.send(Command::Shutdown(exit::FAILED));
                    exit::FAILED
                }),
                () = sleep(LAST_WORDS), if patience == Patience::Short && awaits_console => patience = Patience::Spent,
                received = events.recv_many(&mut backlog, BACKLOG - known), if code.is_none() && known < BACKLOG => {
                    code = (received == 0).then_some(exit::FAILED);
                    for event in &backlog[known..] {
                        self.link.observe(event);
                        if let Event::Exit(last) = event {
                            code = Some(*last);
                        }
                    }
                }
                Ok(permit) = Arc::clone(&turn).acquire_owned(), if known > 0 => {
                    self.tell(Input::Events(std::mem::take(&mut backlog), permit));
                }
            }
        }
    }

    fn tell(&self, input: Input) {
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
        self.tell(Input::End);
        self.watcher.stop();
        self.tty.give_back_now();
    }
}

fn medium(plain: bool) -> Medium {
    // These are the terminals on which rustyline gives up editing.
    let term = std::env::var("TERM").unwrap_or_default().to_lowercase();
    if plain || ["dumb", "cons25", "emacs"].contains(&term.as_str()) {
        return Medium::PlainScreen;
    }
    Medium::Screen { colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) }
}
