//! The file tools, attachments and undo.

mod attachments;
mod changing;
mod encodings;
mod reading;
mod searching;
mod undo;

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::scratch::Scratch;

/// What the model gets back when it takes these steps in one turn, in `full` mode.
#[track_caller]
fn results<const N: usize>(scratch: &Scratch, steps: [Step; N]) -> [String; N] {
    let model = Model::script(steps.into_iter().chain([says("done")]));
    scratch.run(&model, &["--mode", "full", "-p", "go"]).exits(0);
    let results: Vec<_> = model.last_request().results().into_iter().map(str::to_owned).collect();
    results.try_into().unwrap()
}

#[track_caller]
fn result(scratch: &Scratch, tool: &str, arguments: Value) -> String {
    let [result] = results(scratch, [calls(tool, arguments)]);
    result
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

fn reads(path: &str) -> Step {
    calls("read", json!({"path": path}))
}

fn writes(path: &str, content: &str) -> Step {
    calls("write", json!({"path": path, "content": content}))
}

fn edits(path: &str, old: &str, new: &str) -> Step {
    calls("edit", json!({"path": path, "old_string": old, "new_string": new}))
}

fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0";
const PNG_BASE64: &str = "iVBORw0KGgoAAA==";
