//! The `task` tool: the model's view of the task list that the user sees with `/tasks`.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::{HookForm, Parameter, Tool, ToolContext, ToolError, ToolInfo, lenient, parse, spec};
use crate::session::conversation::{ToolResult, ToolSpec};

use crate::protocol::CallDetail;

pub(super) const INFO: ToolInfo = ToolInfo {
    name: "task",
    aliases: &["Task", "Agent"],
    parameters: &[Parameter::new("agent", &[]).for_hooks("subagent_type", HookForm::Unchanged)],
    describe: |call| CallDetail::Task {
        action: call.text("action"),
        target: format!("{} {}", call.text("id"), call.text("prompt")).trim().to_owned(),
    },
};

/// The tool through which the model starts and follows background tasks.
pub struct TaskTool {
    /// The named agents, each with its description.
    pub agents: Vec<(String, String)>,
}

/// The arguments of a `task` call. Ids are as the model wrote them, `t1` or `1`, and the engine checks them.
#[derive(Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum TaskRequest {
    Start {
        prompt: String,
        agent: Option<String>,
    },
    List,
    Output {
        #[serde(deserialize_with = "lenient::id")]
        id: String,
    },
    /// Without an id, for every sub-agent.
    Wait {
        #[serde(default, deserialize_with = "lenient::optional_id")]
        id: Option<String>,
    },
    Stop {
        #[serde(deserialize_with = "lenient::id")]
        id: String,
    },
}

pub fn not_from_a_task() -> ToolError {
    ToolError::Refused("Blocked: a background task can't start or manage tasks. Do the work yourself.".into())
}

#[async_trait]
impl Tool for TaskTool {
    fn spec(&self) -> ToolSpec {
        let mut description = "Manage background tasks. `start` gives a self-contained prompt to a sub-agent that \
            sees none of this conversation; `output`, `wait` and `stop` take an id. Results also arrive by themselves."
            .to_owned();
        let mut properties = json!({
            "action": {"type": "string", "enum": ["start", "list", "output", "wait", "stop"]},
            "prompt": {"type": "string"},
            "id": {"type": "string"},
            "agent": {"type": "string"},
        });
        if !self.agents.is_empty() {
            description += " Named agents:";
            description.extend(self.agents.iter().map(|(name, purpose)| format!("\n- {name}: {purpose}")));
            properties["agent"]["enum"] = self.agents.iter().map(|(name, _)| name.as_str()).collect();
        }
        spec(INFO.name, &description, json!({"type": "object", "properties": properties, "required": ["action"]}))
    }

    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        context.host.tasks(parse(arguments)?).await.map(ToolResult::done)
    }
}
