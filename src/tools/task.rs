//! The `task` tool: the model's view of the task list that the user sees with `/tasks`.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::sync::Arc;
use std::time::Duration;

use super::parts::{CallPart, CallSplitter};
use super::shell::Shell;
use super::unknown::{is_remark, quoted, with_note};
use super::{HookForm, OnUnknown, Parameter, Refusal, Tool, ToolContext, ToolError, ToolInfo, lenient, parse, spec};
use crate::protocol::CallDetail;
use crate::session::conversation::{ToolResult, ToolSpec};

pub(super) const INFO: ToolInfo = ToolInfo {
    name: "task",
    aliases: &["Task", "Agent"],
    parameters: &[
        Parameter::new("id", &["task_id"]),
        Parameter::new("input", &["text", "chars"]),
        Parameter::new("agent", &["subagent_type"]).for_hooks("subagent_type", HookForm::Unchanged),
    ],
    on_unknown: OnUnknown::Refuse,
    splitter: Some(SPLITTER),
    describe: |call| CallDetail::Task {
        action: call.text("action"),
        target: format!("{} {}{}", call.text("id"), call.text("prompt"), call.text("input")).trim().to_owned(),
    },
};

/// Hooks get the input of a `send` as a command.
const SPLITTER: CallSplitter = CallSplitter {
    split: |call| {
        let TaskRequest::Send { input, .. } = TaskRequest::deserialize(call).ok()? else { return None };
        Some(vec![CallPart { tool: "bash", arguments: json!({"command": input.trim_end_matches('\n')}) }])
    },
    join: |mut call, parts| {
        call["input"] = Value::from(parts.first()?["command"].as_str()?);
        Some(call)
    },
};

/// The tool through which the model starts and follows background tasks.
pub struct TaskTool {
    /// The named agents, each with its description.
    pub agents: Vec<(String, String)>,
    pub shell: Arc<Shell>,
}

/// The arguments of a `task` call. Ids are as the model wrote them, `t1` or `1`, and the engine checks them.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum TaskRequest {
    Start {
        prompt: String,
        agent: Option<String>,
        #[serde(default, deserialize_with = "lenient::flag")]
        isolated: bool,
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
        #[serde(default, deserialize_with = "lenient::duration")]
        timeout: Option<Duration>,
    },
    Send {
        #[serde(deserialize_with = "lenient::id")]
        id: String,
        input: String,
        #[serde(default, deserialize_with = "lenient::duration")]
        timeout: Option<Duration>,
    },
    Stop {
        #[serde(deserialize_with = "lenient::id")]
        id: String,
    },
}

impl TaskRequest {
    /// The arguments that have a meaning for this action.
    fn takes(&self) -> &'static [&'static str] {
        match self {
            Self::Start { .. } => &["prompt", "agent", "isolated"],
            Self::List => &[],
            Self::Output { .. } | Self::Stop { .. } => &["id"],
            Self::Wait { .. } => &["id", "timeout"],
            Self::Send { .. } => &["id", "input", "timeout"],
        }
    }

    /// The arguments that were given a value, but belong to other actions.
    fn unused(&self, arguments: &str) -> Vec<String> {
        let given: Map<String, Value> = serde_json::from_str(arguments).unwrap_or_default();
        let is_blank = |value: &Value| [json!(null), json!(""), json!(0), json!(false)].contains(value);
        let is_unused = |name: &str| name != "action" && !self.takes().contains(&name) && !is_remark(name);
        given.into_iter().filter(|(name, value)| is_unused(name) && !is_blank(value)).map(|(name, _)| name).collect()
    }
}

pub fn not_from_a_task() -> ToolError {
    ToolError::Refused(
        Refusal::new("Blocked: a background task can't start or manage tasks.").advising("Do the work yourself."),
    )
}

#[async_trait]
impl Tool for TaskTool {
    fn spec(&self) -> ToolSpec {
        let mut description = "Manage background tasks. `start` gives a self-contained prompt to a sub-agent that \
            sees none of this conversation; the others take an id. `send` steers or resumes a sub-agent, or types into a tty task and gives its \
            output. Results also arrive by themselves."
            .to_owned();
        let mut properties = json!({
            "action": {"type": "string", "enum": ["start", "list", "output", "wait", "send", "stop"]},
            "prompt": {"type": "string"},
            "id": {"type": "string"},
            "agent": {"type": "string"},
            "isolated": {"type": "boolean", "description": "Own copy of the files"},
            "input": {"type": "string"},
            "timeout": {"type": "number", "description": "Seconds, for wait or send"},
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
        let request: TaskRequest = parse(arguments)?;
        let unused = request.unused(arguments);
        let outcome = self.serve(request, context).await;
        if unused.is_empty() {
            outcome
        } else {
            with_note(outcome, &format!("Ignored: this action takes no {}.", quoted(&unused)))
        }
    }
}

impl TaskTool {
    async fn serve(&self, request: TaskRequest, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let answer = context.host.tasks(request.clone());
        match request {
            TaskRequest::Send { id, input, timeout } => match answer.await? {
                for_a_command if for_a_command.is_empty() => self.shell.send(&id, &input, timeout, context).await,
                for_an_agent => Ok(ToolResult::done(for_an_agent)),
            },
            TaskRequest::Wait { id, timeout: Some(timeout) } => {
                if let Ok(answer) = tokio::time::timeout(timeout, answer).await {
                    return answer.map(ToolResult::done);
                }
                let look = id.filter(|id| id != "all").map_or(TaskRequest::List, |id| TaskRequest::Output { id });
                let so_far = context.host.tasks(look).await?;
                Ok(ToolResult::done(format!("Still running after {} s.\n{so_far}", timeout.as_secs_f64())))
            }
            // The model has had a terminal's output piece by piece, and needs only the rest.
            TaskRequest::Stop { id } => match self.shell.terminal_output(&id) {
                Some(unseen) => answer.await.map(|_| ToolResult::done(format!("Task {id} stopped.\n{}", unseen()))),
                None => answer.await.map(ToolResult::done),
            },
            _ => answer.await.map(ToolResult::done),
        }
    }
}
