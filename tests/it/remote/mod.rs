//! Sessions that outlive a terminal: hang-up, `attach`, `send` and the socket.

mod attach;
mod hangup;
mod send;
mod socket;
mod ssh;

use std::path::PathBuf;

use crate::support::model::{Model, Step, streams};
use crate::support::scratch::{Scratch, eventually};
use crate::support::terminal::{Setup, Terminal};

const TAKEN_OVER: &str = "Another terminal has taken this session over.";

trait OverSsh {
    fn over_ssh(self) -> Self;
}

impl OverSsh for Setup {
    fn over_ssh(self) -> Self {
        self.env("SSH_TTY", "/dev/pts/0")
    }
}

/// At the prompt, with its socket made.
#[track_caller]
fn live(setup: Setup) -> Terminal {
    let terminal = setup.start();
    socket_of(&terminal);
    terminal
}

#[track_caller]
fn live_over_ssh(model: &Model) -> Terminal {
    live(Terminal::with(model).mode("full").over_ssh())
}

/// `steerline attach`, in the same folder as `first`.
fn attach(first: &Terminal) -> Setup {
    Terminal::setup().scratch(&first.scratch).args(["attach"])
}

fn live_files(scratch: &Scratch) -> Vec<PathBuf> {
    std::fs::read_dir(scratch.data().join("live")).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

/// Waits for the card that names the terminal's process, and returns its path and the session's id.
#[track_caller]
fn card_of(terminal: &Terminal) -> (PathBuf, String) {
    let find = || {
        live_files(&terminal.scratch).into_iter().find_map(|path| {
            let card: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
            let is_ours = path.extension()? == "json" && card["pid"] == terminal.pid().as_raw_nonzero().get();
            is_ours.then(|| (path, card["id"].as_str().unwrap().to_owned()))
        })
    };
    assert!(eventually(|| find().is_some()), "no socket was made. The screen:\n{}", terminal.screen());
    find().unwrap()
}

#[track_caller]
fn socket_of(terminal: &Terminal) -> PathBuf {
    card_of(terminal).0.with_extension("sock")
}

#[track_caller]
fn id_of(terminal: &Terminal) -> String {
    card_of(terminal).1
}

/// The folder's latest session, as far as it is saved.
fn exported(scratch: &Scratch) -> String {
    scratch.run_alone(&["export"]).stdout
}

/// Far more than the relay and the terminal keep between them.
fn flood() -> Step {
    let line = "0123456789".repeat(7) + "\n";
    streams(std::iter::repeat_n(line.repeat(100), 600)).usage(10, 10)
}
