//! The tools that read, search and change files.

mod attach;
mod change;
mod document;
mod edit;
mod filter;
mod glob;
mod grep;
mod hints;
mod media;
mod near;
mod page;
mod place;
mod read;
mod search;
mod seen;
mod write;

pub use attach::attachments;
pub use seen::Seen;
pub(super) use {change::Writer, edit::Edit, glob::Glob, grep::Grep, read::Read, write::Write};

/// The most text that one call gives the model.
const MAX_RESULT_BYTES: usize = 50_000;

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn the_specs_stay_small() {
        let as_chat = |spec: crate::conversation::ToolSpec| {
            let parameters: Value = serde_json::from_str(&spec.parameters.0).unwrap();
            json!({"type": "function", "function": {"name": spec.name, "description": spec.description, "parameters": parameters}})
        };
        let bytes = Value::from_iter(crate::tools::all().iter().map(|tool| as_chat(tool.spec()))).to_string().len();
        assert!(bytes < 2000, "{bytes} bytes");
    }
}
