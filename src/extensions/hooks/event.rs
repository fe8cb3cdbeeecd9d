//! The events that hooks listen for, and the JSON that each one sends them.

use serde_json::{Value, json};

use super::arguments;
use crate::agent::plugin::{HookContext, HookEvent};
use crate::config::Paths;
use crate::extensions::sources::normalize_key;
use crate::extensions::tool_names;
use crate::protocol::{Mode, ToolStatus};
use crate::session::conversation::{ToolCall, ToolResult};

/// The name under which a settings file lists the hooks of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEventName {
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

const EVENTS: [(HookEventName, &str); 10] = [
    (HookEventName::SessionStart, "SessionStart"),
    (HookEventName::SessionEnd, "SessionEnd"),
    (HookEventName::UserPromptSubmit, "UserPromptSubmit"),
    (HookEventName::PreToolUse, "PreToolUse"),
    (HookEventName::PostToolUse, "PostToolUse"),
    (HookEventName::PostToolUseFailure, "PostToolUseFailure"),
    (HookEventName::Stop, "Stop"),
    (HookEventName::SubagentStop, "SubagentStop"),
    (HookEventName::PreCompact, "PreCompact"),
    (HookEventName::Notification, "Notification"),
];

const NOTIFICATION_TYPE: &str = "permission_prompt";

impl HookEventName {
    pub fn named(name: &str) -> Option<Self> {
        EVENTS.iter().find(|(_, known)| normalize_key(known) == normalize_key(name)).map(|(name, _)| *name)
    }

    pub fn name(self) -> &'static str {
        EVENTS.iter().find(|(name, _)| *name == self).map_or("", |(_, name)| name)
    }

    /// `None` after a call that was refused or interrupted.
    pub fn of(event: &HookEvent) -> Option<Self> {
        Some(match event {
            HookEvent::SessionStart { .. } => Self::SessionStart,
            HookEvent::SessionEnd { .. } => Self::SessionEnd,
            HookEvent::Prompt(_) => Self::UserPromptSubmit,
            HookEvent::BeforeTool(_) => Self::PreToolUse,
            HookEvent::AfterTool(_, result) => match result.status {
                ToolStatus::Done => Self::PostToolUse,
                ToolStatus::Failed => Self::PostToolUseFailure,
                ToolStatus::Refused | ToolStatus::Interrupted => return None,
            },
            HookEvent::Stop { task: None, .. } => Self::Stop,
            HookEvent::Stop { task: Some(_), .. } => Self::SubagentStop,
            HookEvent::BeforeCompaction { .. } => Self::PreCompact,
            HookEvent::Notification(_) => Self::Notification,
        })
    }

    /// The line for a hook's standard input.
    pub fn input(self, event: &HookEvent, context: &HookContext) -> String {
        let paths = context.workspace.shown_paths();
        let mut input = match *event {
            HookEvent::SessionStart { source } => json!({ "source": source }),
            HookEvent::SessionEnd { .. } => json!({ "reason": subject(event) }),
            HookEvent::Prompt(prompt) => json!({ "prompt": prompt }),
            HookEvent::BeforeTool(call) => call_input(call, paths),
            HookEvent::AfterTool(call, result) => result_input(call, result, paths),
            HookEvent::Stop { task, answer, repeated, .. } => {
                let mut input = json!({ "stop_hook_active": repeated, "last_assistant_message": answer });
                if let Some(task) = task {
                    input["agent_id"] = task.to_string().into();
                    input["agent_type"] = subject(event).into();
                }
                input
            }
            HookEvent::BeforeCompaction { keep, .. } => {
                json!({ "trigger": subject(event), "custom_instructions": keep })
            }
            HookEvent::Notification(message) => json!({ "message": message, "notification_type": NOTIFICATION_TYPE }),
        };
        input["hook_event_name"] = self.name().into();
        input["session_id"] = context.session.to_string().into();
        input["transcript_path"] = context.log.to_string_lossy().into();
        // A hook that judges a command looks here for the folder that it runs in.
        input["cwd"] = arguments::absolute(
            input["tool_input"]["workdir"].as_str().filter(|_| input["tool_name"] == "Bash").unwrap_or("."),
            paths,
        )
        .into();
        input["permission_mode"] = Value::from(match context.workspace.guard.mode() {
            Mode::ReadOnly => "plan",
            Mode::Ask => "default",
            Mode::Auto => "acceptEdits",
            Mode::Full => "bypassPermissions",
        });
        format!("{input}\n")
    }
}

/// What a matcher is tried on. `None` for the events that take no matcher.
pub fn subject<'a>(event: &HookEvent<'a>) -> Option<&'a str> {
    Some(match *event {
        HookEvent::SessionStart { source } => source,
        HookEvent::SessionEnd { reason: "exit" } => "prompt_input_exit",
        HookEvent::SessionEnd { reason } => reason,
        HookEvent::BeforeTool(call) | HookEvent::AfterTool(call, _) => tool_names::theirs(&call.name),
        HookEvent::BeforeCompaction { manual: true, .. } => "manual",
        HookEvent::BeforeCompaction { manual: false, .. } => "auto",
        HookEvent::Notification(_) => NOTIFICATION_TYPE,
        HookEvent::Stop { task: Some(_), agent, .. } => agent.unwrap_or("general-purpose"),
        HookEvent::Prompt(_) | HookEvent::Stop { task: None, .. } => return None,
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
