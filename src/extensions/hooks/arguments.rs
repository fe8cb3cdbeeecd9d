//! Translates a call's arguments to the names and units that hooks expect, and back.

use std::path::{Component, PathBuf};

use serde_json::Value;

use crate::config::Paths;
use crate::conversation::ToolCall;
use crate::extensions::json::Object;

/// The tool, our name for the argument, and theirs.
const RENAMED: [(&str, &str, &str); 6] = [
    ("read", "path", "file_path"),
    ("write", "path", "file_path"),
    ("edit", "path", "file_path"),
    ("bash", "background", "run_in_background"),
    ("bash", "unsandboxed", "dangerouslyDisableSandbox"),
    ("task", "agent", "subagent_type"),
];

/// Arguments that are no JSON object come out empty; the tool refuses them anyway.
pub fn theirs(call: &ToolCall, paths: &Paths) -> Object {
    let mut arguments: Object = serde_json::from_str(&call.arguments).unwrap_or_default();
    for (_, ours, theirs) in RENAMED.iter().filter(|(tool, ..)| *tool == call.name) {
        rename(&mut arguments, ours, theirs);
    }
    match call.name.as_str() {
        "read" | "write" | "edit" => {
            if let Some(Value::String(path)) = arguments.get_mut("file_path") {
                *path = absolute(path, paths);
            }
        }
        "bash" => convert_timeout(&mut arguments, |seconds| seconds * 1000.0),
        _ => {}
    }
    arguments
}

pub fn ours(tool: &str, mut arguments: Object) -> String {
    for (_, ours, theirs) in RENAMED.iter().filter(|(known, ..)| *known == tool) {
        rename(&mut arguments, theirs, ours);
    }
    if tool == "bash" {
        convert_timeout(&mut arguments, |milliseconds| milliseconds / 1000.0);
    }
    Value::Object(arguments).to_string()
}

fn rename(arguments: &mut Object, from: &str, to: &str) {
    if let Some(value) = arguments.shift_remove(from) {
        arguments.insert(to.to_owned(), value);
    }
}

fn convert_timeout(arguments: &mut Object, convert: fn(f64) -> f64) {
    if let Some(timeout) = arguments.get_mut("timeout")
        && let Some(number) = timeout.as_f64()
    {
        *timeout = (convert(number).ceil() as u64).into();
    }
}

/// Without `..`, since hooks compare the start of the path.
fn absolute(path: &str, paths: &Paths) -> String {
    let path = paths.expand(path);
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain.to_string_lossy().into_owned()
}
