//! This module holds the tools that read, search and change files.

mod attach;
mod change;
mod edit;
mod filter;
mod glob;
mod grep;
mod media;
mod mistyped;
mod page;
mod patch;
mod path;
mod read;
mod read_tracker;
mod search;
mod suggest;
mod text_file;
mod web;
mod write;

pub use attach::attachments;
pub use read_tracker::ReadTracker;
pub(super) use {
    change::FileWriter, edit::Edit, glob::Glob, grep::Grep, patch::ApplyPatch, path::ResolvedPath, read::Read,
    write::Write,
};

/// The most text that one call gives the model.
const MAX_RESULT_BYTES: usize = 50_000;

/// How much text this call may give the model. It is less than the most where the model's window is small.
fn result_bytes(context: &super::ToolContext) -> usize {
    context.host.result_bytes().min(MAX_RESULT_BYTES)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn the_specs_stay_small() {
        let as_chat = |spec: crate::session::conversation::ToolSpec| {
            let parameters: Value = serde_json::from_str(&spec.parameters.0).unwrap();
            json!({"type": "function", "function": {"name": spec.name, "description": spec.description, "parameters": parameters}})
        };
        let bytes =
            Value::from_iter(crate::tools::all(Default::default())[1..6].iter().map(|tool| as_chat(tool.spec())))
                .to_string()
                .len();
        assert!(bytes < 2500, "{bytes} bytes");
    }
}
