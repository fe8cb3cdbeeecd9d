//! This module is `steerline send`, which delivers one message to a live session.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::bail;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{LiveSessionSearch, describe, find_saved, no_socket_message};
use crate::app::cli::SendArgs;
use crate::app::on_runtime;
use crate::config::Paths;
use crate::frontend::headless;
use crate::frontend::remote::{self, LiveSession};
use crate::frontend::render::safe;
use crate::protocol::{Delivery, exit};
use crate::session::log::Sessions;

/// Returns the exit code. Bad usage is an `Err`; a message that reaches no session gives `exit::FAILED`.
pub fn send(paths: Arc<Paths>, message: &SendArgs) -> anyhow::Result<u8> {
    let text = match &message.text {
        Some(text) => text.clone(),
        None if io::stdin().is_terminal() => String::new(),
        None => {
            let (text, warning) = headless::read_piped()?;
            if let Some(warning) = warning {
                eprintln!("warning: {warning}");
            }
            text
        }
    };
    if text.trim().is_empty() {
        bail!("there is no message: give it as an argument, or pipe it in");
    }
    match deliver(paths, message, text) {
        Ok(report) => {
            // Only a person needs the confirmation. A script reads the exit code.
            if io::stderr().is_terminal() {
                eprintln!("{}", safe(&report));
            }
            if message.text.is_some() && has_unread_input() {
                eprintln!("warning: only the argument was sent; leave it out to send what is piped in");
            }
            Ok(exit::DONE)
        }
        Err(error) => {
            eprintln!("error: {}", safe(&error.to_string()));
            Ok(exit::FAILED)
        }
    }
}

fn deliver(paths: Arc<Paths>, message: &SendArgs, text: String) -> anyhow::Result<String> {
    let live = find_recipient(paths, message.to.as_deref())?;
    let id = &live.id;
    let outside = remote::OutsideMessage { text, delivery: message.delivery(), task: message.task.clone() };
    Ok(match on_runtime(remote::send(&live, outside))? {
        Ok(_) if let Some(task) = &message.task => format!("Sent to {task} in session {id}"),
        Ok(None) => format!("Started a turn in session {id}"),
        Ok(Some(Delivery::Steer)) => format!("Steered session {id}"),
        Ok(Some(Delivery::FollowUp)) => format!("Queued in session {id}"),
        Err(error) => bail!("session {id} {error}"),
    })
}

/// Finds the one session that is meant. It never guesses, since the wrong session would act on the message.
fn find_recipient(paths: Arc<Paths>, id: Option<&str>) -> anyhow::Result<LiveSession> {
    let LiveSessionSearch { mut found, others } = LiveSessionSearch::new(&paths, id);
    let sessions = Sessions::new(paths);
    let list = |live_sessions: &[LiveSession]| {
        live_sessions.iter().map(|live| format!("\n  {}", describe(live, &sessions))).collect::<String>()
    };
    if found.len() > 1 {
        bail!("several sessions are live; name one with --to:{}", list(&found));
    }
    if let Some(only) = found.pop() {
        return Ok(only);
    }
    match (find_saved(&sessions, id), id) {
        (Ok(session), _) if session.live => bail!(no_socket_message(&session.id)),
        (Ok(session), Some(_)) => bail!("session {0} has ended; `steerline attach {0}` resumes it", session.id),
        (Err(error), Some(_)) => Err(error.into()),
        _ if others.is_empty() => bail!("no session is live"),
        _ => bail!("no session is live in this folder; name one with --to:{}", list(&others)),
    }
}

/// Whether stdin is a pipe that has data or is still open. It is not read, because in `tail -f log | while read line`
/// the data belongs to the loop.
fn has_unread_input() -> bool {
    let stdin = io::stdin();
    let mut pipe = [PollFd::new(&stdin, PollFlags::IN)];
    let is_closed = poll(&mut pipe, Some(&Timespec::default())).is_ok() && pipe[0].revents() == PollFlags::HUP;
    super::is_pipe(&stdin) && !is_closed
}
