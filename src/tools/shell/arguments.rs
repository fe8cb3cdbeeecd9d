//! What the model is told about `bash`, and how its calls are read.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::protocol::CallDetail;
use crate::session::conversation::ToolSpec;
use crate::tools::{self, HookForm, Parameter, ToolError, ToolInfo, lenient};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

pub const INFO: ToolInfo = ToolInfo {
    name: "bash",
    aliases: &["Bash", "Shell"],
    parameters: &[
        Parameter::new("command", &["cmd"]),
        Parameter::new("timeout", &[]).for_hooks("timeout", HookForm::Milliseconds),
        Parameter::new("background", &["run_in_background"]).for_hooks("run_in_background", HookForm::Unchanged),
        Parameter::new("unsandboxed", &[]).for_hooks("dangerouslyDisableSandbox", HookForm::Unchanged),
    ],
    describe: |call| CallDetail::Command(call.text("command")),
};

pub fn spec() -> ToolSpec {
    tools::spec(
        INFO.name,
        "Run a shell command. Use it to run programs, and to rename, move, copy, delete, count or append to files, or \
         make folders. Each call is a new shell with no keyboard. It may be sandboxed: no network, writes only in the \
         project and $TMPDIR.",
        json!({
            "type": "object",
            "properties": {
                "command": {"type": "string", "description": "Like: mv a.txt b.txt"},
                "timeout": {"type": "number", "description": format!("Seconds, default {}", DEFAULT_TIMEOUT.as_secs())},
                "background": {"type": "boolean", "description": "Run as a task, for servers and long jobs"},
                "unsandboxed": {"type": "boolean", "description": "Asks the user; only after the sandbox blocked it"},
            },
            "required": ["command"],
        }),
    )
}

/// The arguments of a `bash` call, checked and with their defaults filled in.
#[derive(Debug, PartialEq)]
pub struct BashArguments {
    pub command: String,
    pub timeout: Duration,
    pub background: bool,
    pub unsandboxed: bool,
}

impl BashArguments {
    pub fn parse(arguments: &str) -> Result<Self, ToolError> {
        #[derive(Deserialize)]
        struct Given {
            command: String,
            #[serde(default, deserialize_with = "lenient::seconds")]
            timeout: Option<f64>,
            #[serde(default, deserialize_with = "lenient::flag")]
            background: bool,
            #[serde(default, deserialize_with = "lenient::flag")]
            unsandboxed: bool,
        }
        let Given { command, timeout, background, unsandboxed } = tools::parse(arguments)?;
        if command.trim().is_empty() || command.contains('\0') {
            return Err(ToolError::Failed(
                "`command` must be a shell command: not empty, and with no NUL byte.".into(),
            ));
        }
        let timeout = timeout.map(|seconds| Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT.as_secs_f64())));
        Ok(Self { command, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), background, unsandboxed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spec_is_small() {
        let spec = spec();
        assert!(spec.description.len() + spec.parameters.0.len() < 800);
    }

    #[test]
    fn loosely_typed_values_are_read_and_wrong_ones_named() {
        let read = BashArguments::parse(r#"{"command":"ls","timeout":"1.5","background":"True","unsandboxed":null}"#);
        let timeout = Duration::from_millis(1500);
        assert_eq!(
            read.unwrap(),
            BashArguments { command: "ls".into(), timeout, background: true, unsandboxed: false }
        );
        assert_eq!(BashArguments::parse(r#"{"command":"ls","timeout":0}"#).unwrap().timeout, DEFAULT_TIMEOUT);
        assert_eq!(BashArguments::parse(r#"{"command":"ls","timeout":1e300}"#).unwrap().timeout, LONGEST_TIMEOUT);
        let error = BashArguments::parse(r#"{"command":"ls","timeout":[1]}"#).unwrap_err();
        assert!(error.to_string().contains("expected a number of seconds, got `[1]`"), "{error}");
    }
}
