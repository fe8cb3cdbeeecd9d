//! The events that hooks listen for, and the JSON that each one sends them.

use serde_json::{Value, json};

use super::arguments;
use crate::agent::plugin::{Moment, Scene};
use crate::config::Paths;
use crate::conversation::{ToolCall, ToolResult};
use crate::extensions::sources::fold;
use crate::extensions::tool_names;
use crate::protocol::{Mode, ToolStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    SubagentStop,
    PreCompact,
    Notification,
}

const EVENTS: [(Event, &str); 10] = [
    (Event::SessionStart, "SessionStart"),
    (Event::SessionEnd, "SessionEnd"),
    (Event::UserPromptSubmit, "UserPromptSubmit"),
    (Event::PreToolUse, "PreToolUse"),
    (Event::PostToolUse, "PostToolUse"),
    (Event::PostToolUseFailure, "PostToolUseFailure"),
    (Event::Stop, "Stop"),
    (Event::SubagentStop, "SubagentStop"),
    (Event::PreCompact, "PreCompact"),
    (Event::Notification, "Notification"),
];

const NOTIFICATION_TYPE: &str = "permission_prompt";

impl Event {
    pub fn named(name: &str) -> Option<Self> {
        EVENTS.iter().find(|(_, known)| fold(known) == fold(name)).map(|(event, _)| *event)
    }

    pub fn name(self) -> &'static str {
        EVENTS.iter().find(|(event, _)| *event == self).map_or("", |(_, name)| name)
    }

    /// `None` after a call that was refused or interrupted.
    pub fn of(moment: &Moment) -> Option<Self> {
        Some(match moment {
            Moment::SessionStart { .. } => Self::SessionStart,
            Moment::SessionEnd { .. } => Self::SessionEnd,
            Moment::Prompt(_) => Self::UserPromptSubmit,
            Moment::BeforeTool(_) => Self::PreToolUse,
            Moment::AfterTool(_, result) => match result.status {
                ToolStatus::Done => Self::PostToolUse,
                ToolStatus::Failed => Self::PostToolUseFailure,
                ToolStatus::Refused | ToolStatus::Interrupted => return None,
            },
            Moment::Stop { task: None, .. } => Self::Stop,
            Moment::Stop { task: Some(_), .. } => Self::SubagentStop,
            Moment::BeforeCompaction { .. } => Self::PreCompact,
            Moment::Notification(_) => Self::Notification,
        })
    }

    /// The line for a hook's standard input.
    pub fn input(self, moment: &Moment, scene: &Scene, paths: &Paths) -> String {
        let mut input = match *moment {
            Moment::SessionStart { source } => json!({ "source": source }),
            Moment::SessionEnd { .. } => json!({ "reason": subject(moment) }),
            Moment::Prompt(prompt) => json!({ "prompt": prompt }),
            Moment::BeforeTool(call) => call_input(call, paths),
            Moment::AfterTool(call, result) => result_input(call, result, paths),
            Moment::Stop { task, answer, repeated, .. } => {
                let mut input = json!({ "stop_hook_active": repeated, "last_assistant_message": answer });
                if let Some(task) = task {
                    input["agent_id"] = task.to_string().into();
                    input["agent_type"] = subject(moment).into();
                }
                input
            }
            Moment::BeforeCompaction { keep, .. } => json!({ "trigger": subject(moment), "custom_instructions": keep }),
            Moment::Notification(message) => json!({ "message": message, "notification_type": NOTIFICATION_TYPE }),
        };
        input["hook_event_name"] = self.name().into();
        input["session_id"] = scene.session.to_string().into();
        input["transcript_path"] = scene.log.to_string_lossy().into();
        input["cwd"] = paths.cwd.to_string_lossy().into();
        input["permission_mode"] = Value::from(match scene.mode {
            Mode::ReadOnly => "plan",
            Mode::Ask => "default",
            Mode::Auto => "acceptEdits",
            Mode::Full => "bypassPermissions",
        });
        format!("{input}\n")
    }
}

/// What a matcher is tried on. `None` for the events that take no matcher.
pub fn subject<'a>(moment: &Moment<'a>) -> Option<&'a str> {
    Some(match *moment {
        Moment::SessionStart { source } => source,
        Moment::SessionEnd { reason: "exit" } => "prompt_input_exit",
        Moment::SessionEnd { reason } => reason,
        Moment::BeforeTool(call) | Moment::AfterTool(call, _) => tool_names::theirs(&call.name),
        Moment::BeforeCompaction { manual: true, .. } => "manual",
        Moment::BeforeCompaction { manual: false, .. } => "auto",
        Moment::Notification(_) => NOTIFICATION_TYPE,
        Moment::Stop { task: Some(_), agent, .. } => agent.unwrap_or("general-purpose"),
        Moment::Prompt(_) | Moment::Stop { task: None, .. } => return None,
    })
}

fn call_input(call: &ToolCall, paths: &Paths) -> Value {
    json!({
        "tool_name": tool_names::theirs(&call.name),
        "tool_input": arguments::theirs(call, paths),
        "tool_use_id": call.id.0,
    })
}

fn result_input(call: &ToolCall, result: &ToolResult, paths: &Paths) -> Value {
    let mut input = call_input(call, paths);
    let success = result.status == ToolStatus::Done;
    input["tool_response"] = match (call.name.as_str(), input["tool_input"].get("file_path")) {
        ("bash", _) => json!({ "stdout": result.text, "stderr": "", "interrupted": false, "success": success }),
        (_, Some(path)) => json!({ "filePath": path, "output": result.text, "success": success }),
        (_, None) => json!({ "output": result.text, "success": success }),
    };
    if !success {
        input["error"] = result.text.as_str().into();
    }
    input
}
