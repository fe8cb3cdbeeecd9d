//! A response that is split, dropped, stalled or garbled at any byte: it is used whole, or fails with a clear message.

use fastrand::Rng;
use serde_json::json;

use super::rig::relay::{Fault, Relay};
use super::rig::{self, pick};
use crate::support::model::*;
use crate::support::scratch::{Ran, Scratch};

const SAID: &str = "Grüße, 世界 🦀\n\ndata: \"no event\"";
const WRITTEN: &str = "naïve\t\\ 🦀\r\n";

/// A model whose answer to `go` is some words and a `write`.
struct Line {
    relay: Relay,
    model: Model,
    /// Of that answer, in bytes.
    length: usize,
}

impl Line {
    fn open(rng: &mut Rng) -> Self {
        let model = Model::always(answers(|request| match request.items.last() {
            Some(Item::User(text)) if text == "go" => streams(SAID.split_inclusive(' '))
                .calls("write", json!({ "path": "out.txt", "content": WRITTEN }))
                .header("connection", "close"),
            _ => says("Done."),
        }));
        let model = model.api(pick(rng, &Api::ALL));
        let mut line = Self { relay: Relay::to(&model), model, length: 0 };
        rig::run(&line.scratch(""), &["--max-rounds", "1", "-p", "go"]).exits(3);
        line.length = line.relay.bytes_sent();
        line
    }

    fn scratch(&self, settings: &str) -> Scratch {
        let scratch = Scratch::new();
        scratch.config(rig::config(self.relay.provider()) + settings);
        scratch
    }

    /// Runs a turn whose first response has the fault, and then a sound one in the same session.
    fn suffer(&self, fault: &Fault, settings: &str) -> (Ran, Scratch, Request) {
        let scratch = self.scratch(settings);
        self.relay.damage_next(fault.clone());
        let ran = rig::run(&scratch, &["-p", "go"]);
        // A reply that has lost the end of its call can't be told from one that a server cut off without saying so.
        let seems_cut_off = ran.code == Some(3) && ran.stderr.contains("cut off") && !scratch.exists("out.txt");
        assert!(matches!(ran.code, Some(0 | 1)) || seems_cut_off, "{fault:?}: {ran:#?}");
        assert!(!ran.stderr.contains("panicked"), "{fault:?}: {ran:#?}");
        assert!(!ran.stderr.contains(|c: char| c.is_control() && !"\n\t".contains(c)), "{fault:?}: {ran:#?}");

        scratch.config(rig::config(&self.model.provider("work")));
        let prompt = format!("again in {}", scratch.root().display());
        rig::run(&scratch, &["-c", "-p", &prompt]).exits(0).prints("Done.");
        let next = self.model.request_with(&prompt);
        assert_eq!(next.prompts(), ["go", &prompt], "{fault:?}");
        (ran, scratch, next)
    }

    /// Returns the error, if there was one.
    fn whole_or_not_at_all(&self, fault: &Fault, settings: &str) -> Option<String> {
        let (ran, scratch, next) = self.suffer(fault, settings);
        if next.calls().is_empty() {
            assert!(ran.code == Some(1) && !scratch.exists("out.txt"), "{fault:?}: {ran:#?}");
            assert_eq!(next.assistant_texts(), [""; 0], "{fault:?}");
            return Some(ran.warns("error: ").stderr);
        }
        assert_eq!((next.assistant_texts()[0], next.calls().len()), (SAID, 1), "{fault:?}");
        assert_eq!(scratch.read("out.txt"), WRITTEN, "{fault:?}");
        None
    }
}

fn on_lines(what: &str, share: usize, play: impl Fn(&Line, &mut Rng) + Sync) {
    let total = rig::setting("ABUSE_FAULTS", 6).div_ceil(share);
    rig::in_batches(what, total, total.div_ceil(3).min(20), |rng, cases| {
        let line = Line::open(rng);
        (0..cases).for_each(|_| play(&line, rng));
    });
}

#[test]
fn a_response_split_anywhere_is_read_whole() {
    on_lines("split responses", 2, |line, rng| {
        assert_eq!(line.whole_or_not_at_all(&Fault::Split(rng.fork()), ""), None);
    });
}

#[test]
fn a_response_dropped_anywhere_is_used_whole_or_not_at_all() {
    on_lines("dropped responses", 1, |line, rng| {
        let fault = Fault::Drop { at: rng.usize(..line.length) };
        if let Some(error) = line.whole_or_not_at_all(&fault, "") {
            assert!(error.contains("The reply broke off") && error.contains("Try again"), "{fault:?}: {error}");
        }
    });
}

#[test]
fn a_response_stalled_anywhere_is_given_up_on() {
    on_lines("stalled responses", 5, |line, rng| {
        let fault = Fault::Stall { at: rng.usize(..line.length) };
        if let Some(error) = line.whole_or_not_at_all(&fault, "first_byte_timeout_secs = 2\nstall_timeout_secs = 1") {
            assert!(error.contains("To wait longer, set"), "{fault:?}: {error}");
        }
    });
}

/// Garbage inside a string can't be noticed, so a turn may also end well with other words.
#[test]
fn a_response_garbled_anywhere_never_spoils_the_session() {
    on_lines("garbled responses", 1, |line, rng| {
        let bytes =
            (0..rng.usize(1..40)).map(|_| if rng.bool() { rng.u8(..) } else { pick(rng, b"\r\n\x1b\0\"{}:0f") });
        let bytes = bytes.collect();
        let fault = Fault::Garble { at: rng.usize(..line.length), bytes };
        let (ran, ..) = line.suffer(&fault, "");
        assert_eq!(ran.code == Some(1), ran.stderr.lines().any(|line| line.starts_with("error: ")), "{ran:#?}");
    });
}
