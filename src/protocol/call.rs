//! A tool call as a front end knows it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::util::text::one_line;

/// The most characters in a call's subject.
const SUBJECT_CHARS: usize = 400;

/// A tool call's place in the conversation, counted from 1, as `/output N` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallNumber(pub usize);

/// One call of a tool, or one `!COMMAND` of the user's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub number: CallNumber,
    pub tool: String,
    pub detail: CallDetail,
}

/// What a call does, as its tool describes it. Paths are as the model wrote them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallDetail {
    Read {
        path: String,
    },
    /// Creates or changes a file.
    Edit {
        path: String,
    },
    /// An empty `path` is the working folder.
    Search {
        pattern: String,
        path: String,
    },
    Command(String),
    /// The user's own `!COMMAND`.
    UserCommand(String),
    /// `target` is the id of a task, or the prompt of a new one.
    Task {
        action: String,
        target: String,
    },
    Survey,
    /// The start of the arguments, for an MCP tool or for arguments that can't be read.
    Other(String),
}

impl Call {
    pub fn user_command(number: CallNumber, command: &str) -> Self {
        Self { number, tool: "!".into(), detail: CallDetail::UserCommand(command.into()) }
    }

    /// The call that runs the command of a finish line.
    pub fn check(number: CallNumber, command: &str) -> Self {
        Self { number, tool: "check".into(), detail: CallDetail::Command(command.into()) }
    }

    pub fn is_user_command(&self) -> bool {
        matches!(self.detail, CallDetail::UserCommand(_))
    }

    /// The command of the model's, if it has more lines or characters than [`Self::subject`] holds.
    pub fn long_command(&self) -> Option<&str> {
        let CallDetail::Command(command) = &self.detail else { return None };
        Some(command.trim()).filter(|command| command.contains(['\n', '\r']) || command.chars().count() > SUBJECT_CHARS)
    }

    /// The tool and its subject, with nothing of a command left out.
    pub fn in_full(&self) -> String {
        self.long_command().map_or_else(|| self.to_string(), |command| format!("{} {command}", self.tool))
    }

    /// What the call is about, such as the path or the command. A model's call is cut to one line.
    pub fn subject(&self) -> String {
        match &self.detail {
            CallDetail::UserCommand(command) => command.clone(),
            detail => one_line(&detail.parts().join(" "), SUBJECT_CHARS),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.tool, self.subject()).trim_end())
    }
}

impl CallDetail {
    pub fn other(arguments: &str) -> Self {
        Self::Other(one_line(arguments, SUBJECT_CHARS))
    }

    /// Every text that it holds.
    pub fn parts(&self) -> Vec<&str> {
        match self {
            Self::Read { path } | Self::Edit { path } => vec![path],
            Self::Search { pattern, path } => vec![pattern, path],
            Self::Command(text) | Self::UserCommand(text) | Self::Other(text) => vec![text],
            Self::Task { action, target } => vec![action, target],
            Self::Survey => Vec::new(),
        }
    }
}
