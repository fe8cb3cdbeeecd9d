//! This module runs a terminal session, and keeps serving it after its terminal hangs up or is taken over.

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
use crate::frontend::remote::{DETACH_TIMEOUT, SessionHost};
use crate::frontend::terminal::{self, TerminalOptions};
use crate::protocol::{FrontPort, exit};
use crate::util::disk::blocking;
use crate::util::signals::Signals;

const STANDBY_NOTICE: &str = "It still runs in this process. Enter takes it back; closing this window does it no harm.";

/// Returns the exit code.
pub async fn host(engine: FrontPort, paths: &Paths, options: TerminalOptions) -> u8 {
    let (host, serving) = SessionHost::new(engine, paths.data.clone(), super::client_info());
    tokio::join!(run_local_terminal(&host, host.attach_local(), options), serving).1
}

/// Runs this process's terminal for as long as it holds the session, and again each time it takes it back.
async fn run_local_terminal(host: &SessionHost, mut port: FrontPort, mut options: TerminalOptions) {
    let stdio = SavedStdio::save().inspect_err(|error| tracing::warn!(%error, "can't save stdin and stdout")).ok();
    loop {
        let commands = port.commands.clone();
        let again = TerminalOptions { first_lines: Vec::new(), ..options.clone() };
        let terminal = terminal::run(port, std::mem::replace(&mut options, again)).shared();
        tokio::select! {
            _ = terminal.clone() => {}
            () = commands.closed() => {}
        }
        if host.has_ended() {
            terminal.await;
            return;
        }

        let is_on_standby = Cell::new(false);
        let standby = async {
            let stdio = stdio.as_ref()?;
            // Any other code is a hang-up or a failure.
            (terminal.clone().await == exit::DONE).then_some(())?;
            is_on_standby.set(true);
            let is_wanted = stdio.wait_for_enter().await;
            is_on_standby.set(false);
            let restored = is_wanted.and_then(|()| stdio.restore());
            restored.inspect_err(|error| tracing::warn!(%error, "this terminal can't take the session back")).ok()
        };
        tokio::select! {
            biased;
            () = host.ended() => {
                // The wait is limited, because a connection that died silently would never read the last lines.
                let _ = timeout(DETACH_TIMEOUT, terminal.clone()).await;
                if is_on_standby.get() {
                    print_line("The session has ended.").await;
                }
                return;
            }
            Some(()) = standby => port = host.attach_local(),
            never = handle_signals(host, &is_on_standby) => match never {},
        }
    }
}

/// Handles the signals that the terminal front end would handle, while it is not running.
async fn handle_signals(host: &SessionHost, is_on_standby: &Cell<bool>) -> Infallible {
    let mut signals = Signals::listen([SIGINT, SIGQUIT, SIGTERM]);
    let mut has_warned = false;
    loop {
        let number = signals.next().await;
        // The first Ctrl+C only warns, since the user may just want their shell back and not mean to end the work.
        if number == SIGINT && is_on_standby.get() && !std::mem::replace(&mut has_warned, true) {
            print_line("\nCtrl+C again ends the session, for the other terminal too.").await;
        } else {
            host.shut_down(exit::by_signal(number));
        }
    }
}

async fn print_line(line: &'static str) {
    let _ = timeout(DETACH_TIMEOUT, blocking(move || writeln!(io::stdout(), "{line}"))).await;
}

/// These are the original stdin and stdout, kept because the terminal front end replaces them.
struct SavedStdio {
    input: OwnedFd,
    output: OwnedFd,
}

impl SavedStdio {
    fn save() -> io::Result<Self> {
        Ok(Self {
            input: io::stdin().as_fd().try_clone_to_owned()?,
            output: io::stdout().as_fd().try_clone_to_owned()?,
        })
    }

    fn restore(&self) -> io::Result<()> {
        rustix::stdio::dup2_stdin(&self.input)?;
        Ok(rustix::stdio::dup2_stdout(&self.output)?)
    }

    /// Fails once the terminal is no longer ours.
    async fn wait_for_enter(&self) -> io::Result<()> {
        let mut keyboard = File::from(self.input.try_clone()?);
        blocking(move || {
            check_foreground(&keyboard)?;
            // Keys from before the take-over were not meant as an answer.
            tcflush(&keyboard, QueueSelector::IFlush)?;
            writeln!(io::stdout(), "{STANDBY_NOTICE}")?;
            let mut line = [0; 4096];
            loop {
                rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&keyboard, PollFlags::IN)], None))?;
                check_foreground(&keyboard)?;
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

/// Fails unless this process is in the terminal's foreground. Using the terminal from the background would stop the
/// process, and the session with it.
fn check_foreground(terminal: &File) -> io::Result<()> {
    let is_ours = tcgetpgrp(terminal)? == rustix::process::getpgrp();
    if is_ours { Ok(()) } else { Err(io::ErrorKind::ResourceBusy.into()) }
}
