//! This module describes a request to the scripted model in the same way for every dialect.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

/// This is a shared handle to a request that the server has received.
#[derive(Clone)]
pub struct Request(pub(super) Arc<Received>);

/// This is one HTTP request, with the system prompt and the history that were read from its body.
#[derive(Default)]
pub struct Received {
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Value,
    /// The size of the body.
    pub bytes: usize,
    pub system: String,
    pub items: Vec<Item>,
}

/// An item is one piece of a request's history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// All that has the user's role, steerline's own notes included.
    User(String),
    /// An image or a PDF, from the user or from a tool.
    Media {
        media_type: String,
        base64: String,
    },
    Said(String),
    Thought(String),
    Call {
        id: String,
        tool: String,
        arguments: Value,
    },
    Result {
        id: String,
        text: String,
    },
}

impl Deref for Request {
    type Target = Received;

    fn deref(&self) -> &Received {
        &self.0
    }
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(its_name, _)| its_name == name).map(|(_, value)| value.as_str())
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools().filter_map(|tool| tool["name"].as_str()).collect()
    }

    /// A tool's name, description and schema.
    pub fn tool(&self, name: &str) -> Option<&Value> {
        self.tools().find(|tool| tool["name"] == name)
    }

    fn tools(&self) -> impl Iterator<Item = &Value> {
        self.body["tools"].as_array().into_iter().flatten().map(|tool| tool.get("function").unwrap_or(tool))
    }

    /// False for a request that asks only for words, such as a summary.
    pub fn allows_tools(&self) -> bool {
        let choice = &self.body["tool_choice"];
        self.tools().next().is_some() && choice != "none" && choice["type"] != "none"
    }

    pub fn user_texts(&self) -> Vec<&str> {
        self.texts(|item| matches!(item, Item::User(_)))
    }

    /// The user's texts, without steers, notes and others that steerline wraps in its own tags.
    pub fn prompts(&self) -> Vec<&str> {
        self.user_texts().into_iter().filter(|text| !text.starts_with("<system-reminder>")).collect()
    }

    pub fn first_prompt(&self) -> &str {
        self.prompts().first().copied().unwrap_or_default()
    }

    pub fn last_user_text(&self) -> &str {
        self.user_texts().last().copied().unwrap_or_default()
    }

    pub fn assistant_texts(&self) -> Vec<&str> {
        self.texts(|item| matches!(item, Item::Said(_)))
    }

    pub fn thoughts(&self) -> Vec<&str> {
        self.texts(|item| matches!(item, Item::Thought(_)))
    }

    /// Every tool result, oldest first.
    pub fn results(&self) -> Vec<&str> {
        self.texts(|item| matches!(item, Item::Result { .. }))
    }

    #[track_caller]
    pub fn last_result(&self) -> &str {
        self.results().last().expect("the request holds no tool result")
    }

    /// The tool and the arguments of every call, oldest first.
    pub fn calls(&self) -> Vec<(&str, &Value)> {
        let calls = self.items.iter().filter_map(|item| match item {
            Item::Call { tool, arguments, .. } => Some((tool.as_str(), arguments)),
            _ => None,
        });
        calls.collect()
    }

    /// The media type and the base64 of every image and PDF.
    pub fn media(&self) -> Vec<(&str, &str)> {
        let media = self.items.iter().filter_map(|item| match item {
            Item::Media { media_type, base64 } => Some((media_type.as_str(), base64.as_str())),
            _ => None,
        });
        media.collect()
    }

    /// Whether `text` is in the system prompt or the history.
    pub fn contains(&self, text: &str) -> bool {
        self.count(text) > 0
    }

    pub fn count(&self, text: &str) -> usize {
        let arguments = self.calls().into_iter().map(|(_, arguments)| arguments.to_string().matches(text).count());
        let texts = self.texts(|_| true).into_iter().chain([self.system()]);
        texts.map(|within| within.matches(text).count()).chain(arguments).sum()
    }

    /// Whether this only adds to `earlier`, so that a prompt cache would hit.
    pub fn extends(&self, earlier: &Received) -> bool {
        self.system == earlier.system
            && self.body["tools"] == earlier.body["tools"]
            && self.items.starts_with(&earlier.items)
    }

    fn texts(&self, wanted: impl Fn(&Item) -> bool) -> Vec<&str> {
        let texts = self.items.iter().filter(|item| wanted(item)).filter_map(|item| match item {
            Item::User(text) | Item::Said(text) | Item::Thought(text) | Item::Result { text, .. } => {
                Some(text.as_str())
            }
            Item::Media { .. } | Item::Call { .. } => None,
        });
        texts.collect()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.path)?;
        let mut list = f.debug_list();
        for item in &self.items {
            list.entry(&format_args!("{:.300}", format!("{item:?}")));
        }
        list.finish()
    }
}
