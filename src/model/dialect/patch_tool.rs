//! The Responses API has `apply_patch` built in, with items of its own. The conversation stores such a call as an
//! ordinary one whose arguments are the operation, so every other dialect and model can be sent it as a function call.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::common;
use crate::session::conversation::{Epoch, ToolCall};

pub const NAME: &str = "apply_patch";

/// This is the shape that the server requires of an operation in the history.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PatchOperation {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "path")]
    _path: String,
    diff: Option<String>,
}

/// Returns the operation of a call that can go back as an `apply_patch_call`, which takes a request with that tool.
pub fn operation<'a>(call: &'a ToolCall, epoch: &Epoch) -> Option<&'a RawValue> {
    if call.name != NAME || !epoch.tools.iter().any(|tool| tool.name == NAME) {
        return None;
    }
    let PatchOperation { kind, diff, .. } = serde_json::from_str(&call.arguments).ok()?;
    let is_valid = matches!((kind.as_str(), diff), ("create_file" | "update_file", Some(_)) | ("delete_file", None));
    is_valid.then(|| common::object(&call.arguments))
}
