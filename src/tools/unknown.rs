//! This module makes sure that an argument which a built-in tool does not know is never dropped in silence.

use serde_json::{Map, Value};

use super::{Tool, ToolContext, ToolError, ToolInfo};
use crate::session::conversation::ToolResult;
use crate::util::text::one_line;

/// These only say why a call is made, so leaving them out can't change what it does.
const REMARKS: [&str; 4] = ["description", "explanation", "justification", "reason"];
const MAX_NAMES_CHARS: usize = 200;

/// This says what a tool does about an argument that it does not know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnUnknown {
    /// The call changes something, and without the argument that could be the wrong thing.
    Refuse,
    /// The call runs, and its result names the argument.
    Mention,
}

/// Runs a call whose arguments have been standardized.
pub async fn run(tool: &dyn Tool, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
    let Some(info) = tool.info() else { return tool.run(arguments, context).await };
    let listed = listed_parameters(tool);
    let unknown = unknown_names(info, &listed, arguments);
    if unknown.is_empty() {
        return tool.run(arguments, context).await;
    }
    let fault = format!("{} has no argument {}. It takes: {}.", info.name, quoted(&unknown), listed.join(", "));
    if info.on_unknown == OnUnknown::Refuse && unknown.iter().any(|name| !is_remark(name)) {
        return Err(ToolError::Failed(format!("Nothing was done, as {fault}")));
    }
    with_note(tool.run(arguments, context).await, &format!("Ignored: {fault}"))
}

/// Adds a line for the model to a result, or to a failure.
pub fn with_note(outcome: Result<ToolResult, ToolError>, note: &str) -> Result<ToolResult, ToolError> {
    let noted = |text: &str| format!("{}\n[{note}]", text.strip_suffix('\n').unwrap_or(text));
    match outcome {
        Ok(result) => Ok(ToolResult { view: Some(result.shown()), text: noted(&result.text), ..result }),
        Err(ToolError::Failed(text)) => Err(ToolError::Failed(noted(&text))),
        Err(error) => Err(error),
    }
}

pub fn is_remark(name: &str) -> bool {
    REMARKS.contains(&name)
}

pub fn quoted(names: &[String]) -> String {
    one_line(&format!("`{}`", names.join("` or `")), MAX_NAMES_CHARS)
}

fn listed_parameters(tool: &dyn Tool) -> Vec<String> {
    let schema: Value = serde_json::from_str(&tool.spec().parameters.0).unwrap_or_default();
    schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect()
}

fn unknown_names(info: &ToolInfo, listed: &[String], arguments: &str) -> Vec<String> {
    let given: Map<String, Value> = serde_json::from_str(arguments).unwrap_or_default();
    let is_known = |name: &String| listed.contains(name) || info.parameters.iter().any(|known| known.name == name);
    given.into_iter().filter(|(name, value)| !value.is_null() && !is_known(name)).map(|(name, _)| name).collect()
}
