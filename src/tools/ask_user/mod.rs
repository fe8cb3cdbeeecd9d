//! The `ask_user` tool: a batch of typed questions, which the engine puts to the user one by one.

mod questions;
mod survey;

use async_trait::async_trait;
use serde_json::json;

pub use survey::Survey;

use super::{OnUnknown, Parameter, Tool, ToolContext, ToolError, ToolInfo, parse, spec};
use crate::protocol::CallDetail;
use crate::session::conversation::{ToolResult, ToolSpec};

pub(super) const INFO: ToolInfo = ToolInfo {
    name: "ask_user",
    aliases: &["AskUserQuestion"],
    // A lone question may come without the list around it.
    parameters: &[
        Parameter::new("question", &[]),
        Parameter::new("kind", &["type"]),
        Parameter::new("input_type", &[]),
        Parameter::new("placeholder", &[]),
        Parameter::new("options", &["choices"]),
        Parameter::new("option_descriptions", &[]),
        Parameter::new("multi_select", &["multiSelect"]),
        Parameter::new("allow_other", &[]),
    ],
    on_unknown: OnUnknown::Mention,
    splitter: None,
    describe: |_| CallDetail::Survey,
};

/// The tool through which the model asks the user questions.
pub struct AskUser;

pub fn nobody_can_answer() -> ToolError {
    ToolError::Failed("Nobody can answer questions here. Use your own judgment, and say what you assumed.".into())
}

#[async_trait]
impl Tool for AskUser {
    fn spec(&self) -> ToolSpec {
        let strings = json!({"type": "array", "items": {"type": "string"}});
        let question = json!({
            "type": "object",
            "properties": {
                "kind": {"type": "string", "enum": ["input", "choice"]},
                "question": {"type": "string"},
                "input_type": {"type": "string", "enum": ["text", "url", "number", "date", "email", "textarea"]},
                "placeholder": {"type": "string"},
                "options": strings,
                "option_descriptions": strings,
                "multi_select": {"type": "boolean"},
                "allow_other": {"type": "boolean"},
            },
            "required": ["kind", "question"],
        });
        spec(
            INFO.name,
            "Ask the user, only when truly blocked on what you can't find out yourself. Batch independent questions. \
             Example: {\"questions\":[{\"kind\":\"choice\",\"question\":\"Which store?\",\"options\":[\"Redis\",\"SQLite\"]}]}",
            json!({
                "type": "object",
                "properties": {"questions": {"type": "array", "items": question}},
                "required": ["questions"],
            }),
        )
    }

    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        context.host.survey(Survey::new(questions::normalise(&parse(arguments)?))).await
    }
}
