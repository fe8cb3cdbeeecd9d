//! What the model is told about `bash`, and how its calls are read.

use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use crate::conversation::ToolSpec;
use crate::tools::{self, ToolError};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

pub fn spec() -> ToolSpec {
    tools::spec(
        "bash",
        "Run a shell command in the working folder; get its output and exit code. Each call is a new shell with no \
         keyboard. It may be sandboxed: no network, writes only in the project and $TMPDIR.",
        json!({
            "type": "object",
            "properties": {
                "command": {"type": "string"},
                "timeout": {"type": "number", "description": format!("Seconds, default {}", DEFAULT_TIMEOUT.as_secs())},
                "background": {"type": "boolean", "description": "Run as a task, for servers and long jobs"},
                "unsandboxed": {"type": "boolean", "description": "Asks the user; only after the sandbox blocked it"},
            },
            "required": ["command"],
        }),
    )
}

#[derive(Debug, PartialEq)]
pub struct Arguments {
    pub command: String,
    pub timeout: Duration,
    pub background: bool,
    pub unsandboxed: bool,
}

impl Arguments {
    pub fn parse(arguments: &str) -> Result<Self, ToolError> {
        #[derive(Deserialize)]
        struct Given {
            command: String,
            timeout: Option<MaybeQuoted<f64>>,
            background: Option<MaybeQuoted<bool>>,
            unsandboxed: Option<MaybeQuoted<bool>>,
        }
        let given: Given = tools::parse(arguments)?;
        if given.command.trim().is_empty() || given.command.contains('\0') {
            return Err(ToolError::Failed(
                "`command` must be a shell command: not empty, and with no NUL byte.".into(),
            ));
        }
        // Models fill in 0 for "no opinion".
        let seconds =
            unquote(given.timeout, "`timeout` must be a number of seconds.")?.filter(|seconds| *seconds > 0.0);
        Ok(Self {
            command: given.command,
            timeout: seconds.map_or(DEFAULT_TIMEOUT, |s| Duration::from_secs_f64(s.min(LONGEST_TIMEOUT.as_secs_f64()))),
            background: unquote(given.background, "`background` must be true or false.")?.unwrap_or(false),
            unsandboxed: unquote(given.unsandboxed, "`unsandboxed` must be true or false.")?.unwrap_or(false),
        })
    }
}

/// Small models put numbers and booleans in quotes.
#[derive(Deserialize)]
#[serde(untagged)]
enum MaybeQuoted<T> {
    Plain(T),
    Quoted(String),
    Other(serde::de::IgnoredAny),
}

fn unquote<T: FromStr>(value: Option<MaybeQuoted<T>>, expected: &str) -> Result<Option<T>, ToolError> {
    let read = |value| match value {
        MaybeQuoted::Plain(value) => Some(value),
        MaybeQuoted::Quoted(text) => text.trim().to_lowercase().parse().ok(),
        MaybeQuoted::Other(_) => None,
    };
    value.map(|value| read(value).ok_or_else(|| ToolError::Failed(expected.into()))).transpose()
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
        let read = Arguments::parse(r#"{"command":"ls","timeout":"1.5","background":"True","unsandboxed":null}"#);
        let timeout = Duration::from_millis(1500);
        assert_eq!(read.unwrap(), Arguments { command: "ls".into(), timeout, background: true, unsandboxed: false });
        assert_eq!(Arguments::parse(r#"{"command":"ls","timeout":0}"#).unwrap().timeout, DEFAULT_TIMEOUT);
        assert_eq!(Arguments::parse(r#"{"command":"ls","timeout":1e300}"#).unwrap().timeout, LONGEST_TIMEOUT);
        let error = Arguments::parse(r#"{"command":"ls","timeout":[1]}"#).unwrap_err();
        assert_eq!(error.to_string(), "`timeout` must be a number of seconds.");
    }
}
