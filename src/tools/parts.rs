//! This module presents a call to hooks as the plain calls that it amounts to. Hooks are written for one edit, one
//! file or one command at a time, and would miss what a list of edits, a patch or a terminal's input holds.

use serde_json::Value;

use super::info;
use crate::session::conversation::ToolCall;

/// A part is one plain call within a larger one.
#[derive(Clone, PartialEq)]
pub struct CallPart {
    pub tool: &'static str,
    pub arguments: Value,
}

/// This is how a tool takes its calls apart, and puts them together again.
pub struct CallSplitter {
    /// Returns `None` for a call that is plain already.
    pub split: fn(&Value) -> Option<Vec<CallPart>>,
    /// Takes the call's arguments and every part's, and returns `None` if one call can't express those parts.
    pub join: fn(Value, Vec<Value>) -> Option<Value>,
}

/// Returns the plain calls that a call amounts to, or `None` if it is one itself.
pub fn split(call: &ToolCall) -> Option<Vec<ToolCall>> {
    let parts = (splitter(call)?.split)(&serde_json::from_str(&call.arguments).ok()?)?;
    let as_call = |CallPart { tool, arguments }| ToolCall {
        id: call.id.clone(),
        name: tool.into(),
        arguments: arguments.to_string(),
    };
    Some(parts.into_iter().map(as_call).collect())
}

/// Returns the arguments of `call` once hooks have rewritten some of its parts.
pub fn join(call: &ToolCall, parts: &[ToolCall]) -> Option<String> {
    let read = |call: &ToolCall| serde_json::from_str(&call.arguments).ok();
    let parts = parts.iter().map(read).collect::<Option<_>>()?;
    Some((splitter(call)?.join)(read(call)?, parts)?.to_string())
}

fn splitter(call: &ToolCall) -> Option<&'static CallSplitter> {
    info(&call.name)?.splitter.as_ref()
}
