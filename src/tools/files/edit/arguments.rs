//! This module reads an `edit` call, which holds either one edit or a list of them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::INFO;
use crate::tools::parts::{CallPart, CallSplitter};
use crate::tools::{ToolError, lenient, parse};

/// Hooks get each edit of a list as a call of its own.
pub const SPLITTER: CallSplitter = CallSplitter { split, join };

/// These are the edits of one call, in the order in which they are made. There is at least one.
pub struct EditArguments {
    pub path: String,
    pub edits: Vec<TextEdit>,
}

/// A text edit replaces one piece of text, in one place or in all.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct TextEdit {
    pub old_string: String,
    pub new_string: String,
    #[serde(default, deserialize_with = "lenient::flag")]
    pub replace_all: bool,
}

#[derive(Deserialize)]
struct GivenEdits {
    path: String,
    old_string: Option<String>,
    new_string: Option<String>,
    #[serde(default, deserialize_with = "lenient::flag")]
    replace_all: bool,
    #[serde(default, deserialize_with = "lenient::list")]
    edits: Vec<Value>,
}

impl EditArguments {
    pub fn parse(arguments: &str) -> Result<Self, ToolError> {
        let GivenEdits { path, old_string, new_string, replace_all, edits } = parse(arguments)?;
        let invalid = |why: &str| ToolError::Failed(format!("Invalid arguments: {why}."));
        if edits.is_empty() {
            let missing = |name| invalid(&format!("missing field `{name}`. Give old_string and new_string, or edits"));
            let old_string = old_string.ok_or_else(|| missing("old_string"))?;
            let new_string = new_string.ok_or_else(|| missing("new_string"))?;
            return Ok(Self { path, edits: vec![TextEdit { old_string, new_string, replace_all }] });
        }
        // Some models fill in every argument, and leave those that they don't need empty.
        if replace_all || [old_string, new_string].iter().flatten().any(|text| !text.is_empty()) {
            return Err(invalid("with `edits`, old_string, new_string and replace_all belong inside each edit"));
        }
        let read = |(edit, number): (&Value, usize)| {
            let edit = INFO.standardize(&edit.to_string()).ok_or_else(|| "it is not an object".to_owned());
            edit.and_then(|edit| serde_json::from_str(&edit.to_json()).map_err(|error| error.to_string()))
                .map_err(|why| invalid(&format!("in edit {number}, {why}")))
        };
        Ok(Self { path, edits: edits.iter().zip(1..).map(read).collect::<Result<_, _>>()? })
    }
}

fn split(call: &Value) -> Option<Vec<CallPart>> {
    lenient::list(call.get("edits")?).ok().filter(|edits| !edits.is_empty())?;
    let EditArguments { path, edits } = EditArguments::parse(&call.to_string()).ok()?;
    let part = |edit: TextEdit| {
        let mut arguments = json!(edit);
        arguments["path"] = path.as_str().into();
        CallPart { tool: INFO.name, arguments }
    };
    Some(edits.into_iter().map(part).collect())
}

fn join(call: Value, parts: Vec<Value>) -> Option<Value> {
    let parts: Vec<_> = parts.iter().map(|part| EditArguments::parse(&part.to_string()).ok()).collect::<Option<_>>()?;
    let path = parts.first()?.path.clone();
    let is_one_file = parts.iter().all(|part| part.path == path);
    let edits: Vec<_> = parts.into_iter().flat_map(|part| part.edits).collect();
    let mut joined = call;
    (joined["path"], joined["edits"]) = (path.into(), json!(edits));
    is_one_file.then_some(joined)
}
