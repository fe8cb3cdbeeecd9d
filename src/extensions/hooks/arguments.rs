//! Translates a call's arguments to the names and units that hooks expect, and back.

use std::path::{Component, PathBuf};

use serde_json::Value;

use crate::config::Paths;
use crate::session::conversation::ToolCall;
use crate::tools::{self, HookForm, Parameter};
use crate::util::json::JsonObject;

/// The arguments as a hook expects them. Arguments that are not a JSON object come out empty.
pub fn theirs(call: &ToolCall, paths: &Paths) -> JsonObject {
    let mut arguments: JsonObject = serde_json::from_str(&call.arguments).unwrap_or_default();
    for parameter in parameters(&call.name) {
        match (parameter.hook_form, rename(&mut arguments, parameter.name, parameter.hook_name)) {
            (HookForm::AbsolutePath, Some(Value::String(path))) => *path = absolute(path, paths),
            (HookForm::Milliseconds, Some(time)) => scale(time, |seconds| seconds * 1000.0),
            _ => {}
        }
    }
    arguments
}

/// The arguments that a hook has given back, as the tool expects them.
pub fn ours(tool: &str, mut arguments: JsonObject) -> String {
    for parameter in parameters(tool) {
        let value = rename(&mut arguments, parameter.hook_name, parameter.name);
        if let (HookForm::Milliseconds, Some(time)) = (parameter.hook_form, value) {
            scale(time, |milliseconds| milliseconds / 1000.0);
        }
    }
    Value::Object(arguments).to_string()
}

fn parameters(tool: &str) -> &'static [Parameter] {
    tools::info(tool).map_or(&[], |tool| tool.parameters)
}

/// Returns the value under its new name.
fn rename<'a>(arguments: &'a mut JsonObject, from: &str, to: &str) -> Option<&'a mut Value> {
    if from != to
        && let Some(value) = arguments.shift_remove(from)
    {
        arguments.insert(to.to_owned(), value);
    }
    arguments.get_mut(to)
}

fn scale(value: &mut Value, convert: fn(f64) -> f64) {
    if let Some(number) = value.as_f64() {
        *value = (convert(number).ceil() as u64).into();
    }
}

/// Without `..`, since hooks compare the start of the path.
pub fn absolute(path: &str, paths: &Paths) -> String {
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
