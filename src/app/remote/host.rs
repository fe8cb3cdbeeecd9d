//! A terminal session in its own process, which stays the server when its terminal hangs up or is taken over.

use std::cell::Cell;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use futures_util::FutureExt;
use libc::{SIGINT, SIGQUIT, SIGTERM};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use tokio::time::timeout;

use crate::config::Paths;
use crate::disk::blocking;
use crate::protocol::{FrontPort, exit};
use crate::remote::{DETACH_TIMEOUT, SessionHost};
use crate::signals::Signals;
use crate::terminal::{self, Options};

const STANDBY: &str = "It still runs in this process. Enter takes it back; closing this window does it no harm.";

/// Returns the exit code.
pub async fn host(engine: FrontPort, paths: &Paths, options: Options) -> u8 {
    let (host, serving) = SessionHost::new(engine, paths.data.clone(), super::client_info());
    tokio::join!(attend(&host, host.attach_local(), options), serving).1
}

/// Runs this process's terminal for as long as it holds the session, and again each time it takes it back.
async fn attend(host: &SessionHost, mut port: FrontPort, mut options: Options) {
    let streams = Streams::save().ok();
    loop {
        let commands = port.commands.clone();
        let again = Options { opening: None, ..options.clone() };
        let terminal = terminal::run(port, std::mem::replace(&mut options, again)).shared();
        tokio::select! {
            _ = terminal.clone() => {}
            () = commands.closed() => {}
        }
        if host.has_ended() {
            terminal.await;
            return;
        }

        let is_watched = Cell::new(false);
        let standby = async {
            let streams = streams.as_ref()?;
            // Any other code is a hang-up or a failure.
            (terminal.clone().await == exit::DONE).then_some(())?;
            is_watched.set(true);
            let is_wanted = streams.wait_for_enter().await;
            is_watched.set(false);
            is_wanted.ok().and_then(|()| streams.put_back().ok())
        };
        tokio::select! {
            biased;
            () = host.ended() => {
                // A connection that has silently died would never read its last lines.
                let _ = timeout(DETACH_TIMEOUT, terminal.clone()).await;
                if is_watched.get() {
                    say("The session has ended.").await;
                }
                return;
            }
            Some(()) = standby => port = host.attach_local(),
            never = answer_signals(host, &is_watched) => match never {},
        }
    }
}

/// The terminal's own part, while there is none.
async fn answer_signals(host: &SessionHost, is_watched: &Cell<bool>) -> Infallible {
    let mut signals = Signals::listen([SIGINT, SIGQUIT, SIGTERM]);
    let mut has_warned = false;
    loop {
        let number = signals.next().await;
        // Someone who only wants their shell back must not end the work by reflex.
        if number == SIGINT && is_watched.get() && !std::mem::replace(&mut has_warned, true) {
            say("\nCtrl+C again ends the session, for the other terminal too.").await;
        } else {
            host.shut_down(exit::by_signal(number));
        }
    }
}

async fn say(line: &'static str) {
    let _ = timeout(DETACH_TIMEOUT, blocking(move || writeln!(io::stdout(), "{line}"))).await;
}

/// Stdin and stdout as they were found, since the terminal front end puts others in their place.
struct Streams {
    input: OwnedFd,
    output: OwnedFd,
}

impl Streams {
    fn save() -> io::Result<Self> {
        Ok(Self {
            input: io::stdin().as_fd().try_clone_to_owned()?,
            output: io::stdout().as_fd().try_clone_to_owned()?,
        })
    }

    fn put_back(&self) -> io::Result<()> {
        rustix::stdio::dup2_stdin(&self.input)?;
        Ok(rustix::stdio::dup2_stdout(&self.output)?)
    }

    /// Fails once the terminal is no longer ours.
    async fn wait_for_enter(&self) -> io::Result<()> {
        let mut keyboard = File::from(self.input.try_clone()?);
        blocking(move || {
            check_is_ours(&keyboard)?;
            // Keys from before the take-over were not meant as an answer.
            tcflush(&keyboard, QueueSelector::IFlush)?;
            writeln!(io::stdout(), "{STANDBY}")?;
            let mut line = [0; 4096];
            loop {
                rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&keyboard, PollFlags::IN)], None))?;
                check_is_ours(&keyboard)?;
                // Ctrl+D gives an empty read; a hang-up fails the check.
                match keyboard.read(&mut line) {
                    Ok(length) if line[..length].ends_with(b"\n") => return Ok(()),
                    Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                    Ok(_) | Err(_) => {}
                }
            }
        })
        .await
    }
}

/// Touching a terminal from the background would stop this process, and the session with it.
fn check_is_ours(terminal: &File) -> io::Result<()> {
    let is_ours = tcgetpgrp(terminal)? == rustix::process::getpgrp();
    if is_ours { Ok(()) } else { Err(io::ErrorKind::ResourceBusy.into()) }
}
