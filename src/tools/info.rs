//! What a built-in tool says about itself, so that no other code has to know its arguments.

use serde_json::{Map, Value};

use super::OnUnknown;
use super::parts::CallSplitter;
use crate::protocol::CallDetail;
use crate::util::text::cut_middle;

/// The most of one argument that goes into a description. It is more than the longest command that Linux runs.
const DETAIL_BYTES: usize = 256 * 1024;

/// The fixed facts about a built-in tool.
pub struct ToolInfo {
    pub name: &'static str,
    /// What other agents call it. Hooks are told the first of these.
    pub aliases: &'static [&'static str],
    /// Only those parameters that have other names, that hooks get in another form, or that the spec does not list.
    pub parameters: &'static [Parameter],
    pub on_unknown: OnUnknown,
    /// This is set where a call can amount to several plain ones, or to another tool's.
    pub splitter: Option<CallSplitter>,
    pub describe: fn(&CallArguments) -> CallDetail,
}

/// One parameter of a built-in tool.
pub struct Parameter {
    pub name: &'static str,
    /// Other names that models give it.
    pub synonyms: &'static [&'static str],
    /// The name that hooks know it by.
    pub hook_name: &'static str,
    pub hook_form: HookForm,
}

/// The form in which hooks expect a parameter's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HookForm {
    Unchanged,
    AbsolutePath,
    /// Ours is in seconds.
    Milliseconds,
}

/// A call's arguments under their proper names, not yet checked against the tool's schema.
pub struct CallArguments(Map<String, Value>);

impl Parameter {
    /// The one file that a tool works on.
    pub const FILE: Self = Self::new("path", &["file_path", "filePath", "file", "filename"])
        .for_hooks("file_path", HookForm::AbsolutePath);

    pub const fn new(name: &'static str, synonyms: &'static [&'static str]) -> Self {
        Self { name, synonyms, hook_name: name, hook_form: HookForm::Unchanged }
    }

    pub const fn for_hooks(self, hook_name: &'static str, hook_form: HookForm) -> Self {
        Self { hook_name, hook_form, ..self }
    }
}

impl ToolInfo {
    /// Replaces each synonym, so that the screen, the hooks and the tool all see the same call.
    /// Returns `None` for arguments that are not a JSON object.
    pub fn standardize(&self, arguments: &str) -> Option<CallArguments> {
        let mut object: Map<String, Value> = serde_json::from_str(arguments).ok()?;
        for parameter in self.parameters {
            for synonym in parameter.synonyms {
                let Some(value) = object.get(*synonym).cloned() else { continue };
                // A second, different value stays under its own name, and is then treated as unknown.
                if object.get(parameter.name).is_none_or(|given| given.is_null() || *given == value) {
                    object.shift_remove(*synonym);
                    object.insert(parameter.name.into(), value);
                }
            }
        }
        Some(CallArguments(object))
    }
}

impl CallArguments {
    /// The argument as text to show. It is empty if the argument is missing.
    pub fn text(&self, name: &str) -> String {
        match self.0.get(name) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => cut_middle(text, DETAIL_BYTES),
            Some(other) => cut_middle(&other.to_string(), DETAIL_BYTES),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self.0).to_string()
    }
}
