//! What the user or a hook has said about a tool call.

use serde::{Deserialize, Serialize};

use super::reminder::{defuse, wrap};

/// A remark is stored with a call's result, but is sent after the last result of the reply. Models are trained to
/// distrust instructions inside a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remark {
    /// The reason that the user gave for refusing the call.
    UserRefusal(String),
    HookRefusal(String),
    HookFeedback(String),
}

impl Remark {
    /// The blocks of text that the model gets. `call` says which call is meant.
    pub(super) fn wire_texts(&self, call: &str) -> Vec<String> {
        match self {
            Self::UserRefusal(reason) => {
                vec![wrap("", &format!("The user refused {call}. Their reason follows.")), defuse(reason).into_owned()]
            }
            Self::HookRefusal(reason) => vec![wrap("", &format!("A hook of the user's refused {call}: {reason}"))],
            Self::HookFeedback(text) => vec![wrap("", &format!("About {call}, a hook of the user's says: {text}"))],
        }
    }

    /// A result's text with this remark added, as the user reads it.
    pub(super) fn added_to(&self, result: &str) -> String {
        match self {
            Self::UserRefusal(reason) | Self::HookRefusal(reason) => {
                format!("{}: {reason}", result.trim_end_matches('.'))
            }
            Self::HookFeedback(text) => format!("{result}\n\nA hook of the user's says: {text}"),
        }
    }
}
