//! What a front end can ask of the engine.

use serde::{Deserialize, Serialize};

use super::{Answer, Delivery, Origin, QuestionId, StopKey};

/// A request from a front end to the engine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// A message. The engine answers with `Accepted` or `Refused`.
    Submit(Submission),
    /// `!COMMAND`.
    Shell(String),
    /// One of the engine's slash commands, with the text after its name.
    Slash {
        name: String,
        argument: String,
    },
    /// Stops the foreground work. At a question that the user asked for, Ctrl+D only dismisses it.
    Cancel(StopKey),
    ListQueues,
    ClearQueues,
    /// The user is not typing, so the model may go on with the results that are due.
    Wake,
    /// Ctrl+B.
    MoveToBackground,

    /// Answers the open question. An answer with another id, or of another kind, is not used.
    Answer {
        id: QuestionId,
        answer: Answer,
    },
    /// A key was pressed at a timed question, which restarts its clock.
    Typing(QuestionId),

    /// The text of `Event::EditDiff`, as the user's editor left it.
    EditedDiff(String),

    /// `/exit`: asks first if there is work.
    Exit,
    /// The end of input: exits once the turn, follow-ups and agent tasks are done.
    Finish,
    /// A signal or a closed pipe: stops everything and exits with this code.
    Shutdown(u8),
    /// The terminal is gone. Work goes on, approvals time out, and the engine exits when done.
    Detached,
    /// A terminal holds the session again.
    Attached,

    /// A line that no event repeats, such as a slash command or an answer. It is for a transcript, and the engine
    /// ignores it.
    Typed {
        prompt: String,
        line: String,
    },
    /// Answered with `Synced`, after every event of the commands before it.
    Sync,
}

impl Command {
    pub fn slash(name: &str, argument: &str) -> Self {
        Self::Slash { name: name.to_owned(), argument: argument.to_owned() }
    }
}

/// A message on its way to the engine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    /// As typed. The engine expands a custom command and attaches each `@PATH`.
    pub text: String,
    /// `None` follows the `followup_behavior` setting.
    pub delivery: Option<Delivery>,
    pub origin: Origin,
    /// Piped stdin, which follows the message as it is.
    pub piped: Option<String>,
    /// The id of the task that the message is for, as it was typed. `None` sends it to the foreground.
    pub task: Option<String>,
    /// A finish line for the turn that the message starts.
    pub until: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uploads: Vec<Upload>,
}

/// A file that a front end hands over with a message, such as a pasted image or an editor's unsaved text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upload {
    pub name: String,
    pub content: UploadContent,
}

/// What an upload holds. The engine tells the kind of a file from its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum UploadContent {
    Text(String),
    Base64(String),
}

impl Submission {
    pub fn typed(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            delivery: None,
            origin: Origin::User,
            piped: None,
            task: None,
            until: None,
            uploads: Vec::new(),
        }
    }
}
