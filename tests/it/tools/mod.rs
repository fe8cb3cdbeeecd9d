//! The forms of the tools that save rounds: lists of edits, patches, web pages, folders, pipelines and terminals.

mod arguments;
mod commands;
mod hooks;
mod patches;
mod terminals;
mod web;

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::turn::{assert_has, assert_lacks};

/// The catalogue marks this model for `apply_patch`.
const PATCH_MODEL: &str = "gpt-5.1";

/// What the model gets back when it takes these steps in one turn, with nobody there to ask.
#[track_caller]
fn results<const N: usize>(scratch: &Scratch, mode: &str, steps: [Step; N]) -> [String; N] {
    // A task that has ended, or would be cut off, earns the model one more request.
    let model = Model::script(steps).otherwise(says("finished"));
    scratch.run(&model, &["--mode", mode, "-p", "go"]).exits(0);
    let results: Vec<String> = model.last_request().results().into_iter().map(Into::into).collect();
    results.try_into().unwrap()
}

fn edit_list(path: &str, edits: &[(&str, &str)]) -> Step {
    let edits: Value = edits.iter().map(|(old, new)| json!({"old_string": old, "new_string": new})).collect();
    calls("edit", json!({"path": path, "edits": edits}))
}

fn patches(body: &str) -> Step {
    calls("apply_patch", json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch\n")}))
}

fn opens(command: &str) -> Step {
    calls("bash", json!({"command": command, "tty": true}))
}

/// Types into the first task, and waits for its prompt however busy the machine is.
fn types(input: &str) -> Step {
    calls("task", json!({"action": "send", "id": "t1", "input": input, "timeout": 20}))
}

const SHELL: &str = "PS1='> ' bash --norc";
