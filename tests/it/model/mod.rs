//! Talking to models: dialects, faults, providers and the first run.

mod catalogue;
mod cost;
mod doctor;
mod faults;
mod first_run;
mod gateways;
mod imports;
mod local;
mod outages;
mod providers;
mod quirks;
mod real;
mod recordings;
mod stories;

use serde_json::Value;

use crate::support::model::Model;
use crate::support::scratch::{Ran, Running, Scratch};

/// One turn in a new scratch folder.
#[track_caller]
fn ask(model: &Model) -> Ran {
    Scratch::new().run(model, &["-p", "hi"])
}

/// Runs with no model flags, only this config and these variables.
#[track_caller]
fn run_with(config: &str, variables: &[(&str, &str)], args: &[&str]) -> Ran {
    run_in(Scratch::new().config(config), variables, args)
}

#[track_caller]
fn run_in(scratch: &Scratch, variables: &[(&str, &str)], args: &[&str]) -> Ran {
    Running::start(scratch.steerline().envs(variables.iter().copied()).args(args)).finish()
}

/// A config that selects `model`, with `more` in its provider's table.
fn config_for(model: &Model, more: &str) -> String {
    format!("model = \"work/mock\"\n{}{more}", model.provider("work"))
}

/// The `--json` lines of one type.
fn lines(ran: &Ran, kind: &str) -> Vec<Value> {
    let all = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|line| line["type"] == kind).collect()
}
