//! Ids and small values that commands and events share.

use std::fmt;
use std::ops::AddAssign;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::SurveyItem;

/// Identifies a conversation and its log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionId(pub String);

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Identifies a background task within its conversation. It displays as `t1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId(pub u32);

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("t{}", self.0))
    }
}

impl FromStr for TaskId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().trim_start_matches(['t', 'T']).parse().map(Self)
    }
}

/// Identifies one `steerline send`, so that the engine's answer can be routed back to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SendId(pub u64);

/// Who sent a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    User,
    /// From `steerline send`: plain text, with no command or attachment in it.
    Outside(SendId),
}

/// The key with which the user stopped the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopKey {
    Esc,
    CtrlC,
    CtrlD,
}

/// The error for a word that is not one of a setting's values.
#[derive(Debug, thiserror::Error)]
#[error("`{given}` is not one of: {}", .valid.join(", "))]
pub struct UnknownWord {
    given: String,
    valid: &'static [&'static str],
}

/// An enum whose values users type and read as words. Parsing forgives case and stray spaces.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub enum $name {
            $($(#[$meta])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub const WORDS: &[&str] = &[$($word),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }

        impl FromStr for $name {
            type Err = UnknownWord;

            fn from_str(text: &str) -> Result<Self, UnknownWord> {
                match text.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(UnknownWord { given: text.to_owned(), valid: Self::WORDS }),
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = UnknownWord;

            fn try_from(text: String) -> Result<Self, UnknownWord> {
                text.parse()
            }
        }
    };
}

words! {
/// How much the model may do without asking. The values go from the strictest to the widest.
    Mode { ReadOnly = "read-only", Ask = "ask", #[default] Auto = "auto", Full = "full" }
}

words! {
    /// What becomes of a message sent during a turn.
    Delivery { #[default] Steer = "steer", FollowUp = "followup" }
}

words! {
    /// What becomes of running work when the terminal hangs up.
    OnHangup { #[default] Auto = "auto", Continue = "continue", Cancel = "cancel" }
}

words! {
    /// Whether a screen lays out an answer's Markdown, or shows it as the model wrote it.
    MarkdownMode { #[default] Render = "render", Raw = "raw" }
}

words! {
    /// The keys of the idle prompt.
    EditMode { #[default] Emacs = "emacs", Vi = "vi" }
}

impl OnHangup {
    pub fn goes_on(self, over_ssh: bool) -> bool {
        self == Self::Continue || (self == Self::Auto && over_ssh)
    }
}

words! {
/// The API that a model server speaks, which the code calls a dialect.
    Api { #[default] Chat = "chat", Messages = "messages", Responses = "responses" }
}

words! {
    /// Whether a task is running, or how it ended.
    TaskStatus { #[default] Running = "running", Completed = "completed", Failed = "failed", Stopped = "stopped" }
}

/// How a tool call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    Done,
    Failed,
    /// By the user, a rule or a hook, or for want of anyone to ask.
    Refused,
    Interrupted,
}

/// What the user is shown of a tool's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolView {
    /// A few words, such as `120 lines`.
    Summary(String),
    /// Output, of which a front end shows the last few lines.
    Output(String),
    /// A unified diff.
    Diff(String),
    Survey(Vec<SurveyItem>),
}

/// Token counts. `input` is the whole prompt: `cache_read` and `cache_write` are parts of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

/// The exit codes that scripts rely on.
pub mod exit {
    pub const DONE: u8 = 0;
    pub const FAILED: u8 = 1;
    pub const USAGE: u8 = 2;
    pub const LIMITED: u8 = 3;

    pub const fn by_signal(number: libc::c_int) -> u8 {
        128 + number as u8
    }
}
