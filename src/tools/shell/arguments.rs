//! What the model is told about `bash`, and how its calls are read.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::protocol::CallDetail;
use crate::session::conversation::ToolSpec;
use crate::tools::{self, HookForm, OnUnknown, Parameter, ToolError, ToolInfo, lenient};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub const INFO: ToolInfo = ToolInfo {
    name: "bash",
    aliases: &["Bash", "Shell"],
    parameters: &[
        Parameter::new("command", &["cmd"]),
        Parameter::new("workdir", &["cwd", "working_directory", "directory", "dir"]),
        Parameter::new("tty", &["pty"]),
        Parameter::new("timeout", &[]).for_hooks("timeout", HookForm::Milliseconds),
        Parameter::new("background", &["run_in_background"]).for_hooks("run_in_background", HookForm::Unchanged),
        Parameter::new("unsandboxed", &[]).for_hooks("dangerouslyDisableSandbox", HookForm::Unchanged),
    ],
    on_unknown: OnUnknown::Refuse,
    splitter: None,
    describe: |call| match call.text("workdir").as_str() {
        "" | "." => CallDetail::Command(call.text("command")),
        folder => CallDetail::Command(format!("cd {folder} && {}", call.text("command"))),
    },
};

pub fn spec() -> ToolSpec {
    tools::spec(
        INFO.name,
        "Run a shell command. Use it to run programs, and to rename, move, copy, delete, count or append to files, or \
         make folders. Each call is a new shell with no keyboard.",
        json!({
            "type": "object",
            "properties": {
                "command": {"type": "string", "description": "Like: mv a.txt b.txt"},
                "timeout": {"type": "number", "description": format!("Seconds, default {}", DEFAULT_TIMEOUT.as_secs())},
                "workdir": {"type": "string"},
                "tty": {"type": "boolean", "description": "Run as a task on a terminal, for a REPL or debugger"},
                "background": {"type": "boolean", "description": "Run as a task, for servers and long jobs"},
                "unsandboxed": {"type": "boolean", "description": "Asks the user. Only if the sandbox blocked it, or it needs their credentials, like gh or git push"},
            },
            "required": ["command"],
        }),
    )
}

/// The arguments of a `bash` call.
#[derive(Debug, Deserialize)]
pub struct BashArguments {
    pub command: String,
    workdir: Option<String>,
    #[serde(default, deserialize_with = "lenient::duration")]
    pub timeout: Option<Duration>,
    #[serde(default, deserialize_with = "lenient::flag")]
    pub background: bool,
    #[serde(default, deserialize_with = "lenient::flag")]
    pub tty: bool,
    #[serde(default, deserialize_with = "lenient::flag")]
    pub unsandboxed: bool,
}

impl BashArguments {
    pub fn parse(arguments: &str) -> Result<Self, ToolError> {
        let given: Self = tools::parse(arguments)?;
        if given.command.trim().is_empty() || given.command.contains('\0') {
            return Err(ToolError::Failed(
                "`command` must be a shell command: not empty, and with no NUL byte.".into(),
            ));
        }
        Ok(given)
    }

    pub fn workdir(&self) -> Option<&str> {
        self.workdir.as_deref().filter(|folder| !folder.trim().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spec_is_small() {
        let spec = spec();
        assert!(spec.description.len() + spec.parameters.0.len() < 950);
    }

    #[test]
    fn loosely_typed_values_are_read_and_wrong_ones_named() {
        let read = BashArguments::parse(r#"{"command":"ls","timeout":"1.5","background":"True","unsandboxed":null}"#);
        let BashArguments { timeout, background, unsandboxed, .. } = read.unwrap();
        assert_eq!((timeout, background, unsandboxed), (Some(Duration::from_millis(1500)), true, false));
        assert_eq!(BashArguments::parse(r#"{"command":"ls","timeout":0}"#).unwrap().timeout, None);
        let endless = BashArguments::parse(r#"{"command":"ls","timeout":1e300}"#).unwrap();
        assert_eq!(endless.timeout, Some(lenient::LONGEST_WAIT));
        let error = BashArguments::parse(r#"{"command":"ls","timeout":[1]}"#).unwrap_err();
        assert!(error.to_string().contains("expected a number of seconds, got `[1]`"), "{error}");
    }
}
