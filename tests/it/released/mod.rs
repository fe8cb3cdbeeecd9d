//! These tests hold steerline to its release 0.2.0: what scripts rely on keeps working, and what users stored opens.
//!
//! They allow additions, and don't depend on the wording of the system prompt or of the screen. If one fails, mend the
//! program and not the test.

mod command_line;
mod config;
mod json;
mod project;
mod sessions;
mod slash_commands;
mod stored;
mod undo;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::scratch::Ran;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/released/0.2.0").join(name)
}

/// Every event of a run with `--json`.
#[track_caller]
fn events(ran: &Ran) -> Vec<Value> {
    ran.stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
        .collect()
}

#[track_caller]
fn events_of(ran: &Ran, kind: &str) -> Vec<Value> {
    events(ran).into_iter().filter(|event| event["type"] == kind).collect()
}

/// Checks a run with `--json`.
#[track_caller]
fn assert_no_warning(ran: &Ran) {
    assert!(
        ran.stderr.is_empty() && events_of(ran, "notice").iter().all(|notice| notice["level"] == "info"),
        "{ran:#?}"
    );
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { panic!("{part:?} is missing or out of order in:\n{text}") };
        rest = after;
    }
}
