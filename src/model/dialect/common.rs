//! This module holds what the dialects share, such as repairing a model's calls so that servers accept them as history.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::protocol::Api;
use crate::session::conversation::{Block, CallId, Json, ToolCall};

const MAX_NAME_BYTES: usize = 64;

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("wire types have string keys and nothing else that can fail")
}

/// `text` if it is a JSON object, or else `{}`: servers refuse a history with anything else in it.
pub fn object(text: &str) -> &RawValue {
    let parsed = serde_json::from_str::<&RawValue>(text).ok().filter(|json| json.get().starts_with('{'));
    parsed.unwrap_or_else(|| serde_json::from_str("{}").expect("this is JSON"))
}

/// A call's arguments, which some servers send as an object and not as the text of one.
pub fn arguments_text(arguments: &RawValue) -> String {
    serde_json::from_str(arguments.get()).unwrap_or_else(|_| arguments.get().to_owned())
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// A call's tool, in the form that servers accept even if the model made the name up.
pub fn tool_name(call: &ToolCall) -> Cow<'_, str> {
    match call.name.as_str() {
        "" => "unnamed".into(),
        name if name.len() <= MAX_NAME_BYTES && name.chars().all(is_name_char) => name.into(),
        name => name.chars().take(MAX_NAME_BYTES).map(|c| if is_name_char(c) { c } else { '_' }).collect(),
    }
}

/// Returns the id if it `fits` this server. Otherwise it is hashed to nine letters and digits, which every server
/// accepts.
pub fn call_id(id: &CallId, fits: impl Fn(&str) -> bool) -> Cow<'_, str> {
    if fits(&id.0) { id.0.as_str().into() } else { blake3::hash(id.0.as_bytes()).to_hex()[..9].to_owned().into() }
}

/// Stores data that must be sent back unchanged under the dialect's name, so that no other dialect reads it.
pub fn wrap_opaque(api: Api, value: &impl Serialize) -> Json {
    Json(format!("{{\"{api}\":{}}}", to_json(value)))
}

pub fn unwrap_opaque<'a, T: Deserialize<'a>>(api: Api, block: &'a Block) -> Option<T> {
    serde_json::from_str::<HashMap<String, T>>(&block.opaque.as_ref()?.0).ok()?.remove(&api.to_string())
}

/// Merges a streamed piece of OpenRouter's `reasoning_details`, which must be sent back whole.
pub fn join_detail(details: &mut Vec<Value>, piece: Value) {
    let continues = |last: &Value| {
        last["type"] == piece["type"] && last["index"] == piece["index"] && piece["type"] != "reasoning.encrypted"
    };
    let (Some(Value::Object(last)), Value::Object(fields)) =
        (details.last_mut().filter(|last| continues(last)), &piece)
    else {
        return details.push(piece);
    };
    for (name, value) in fields {
        match (name.as_str(), last.get_mut(name), value) {
            ("text" | "summary", Some(Value::String(text)), Value::String(more)) => text.push_str(more),
            (_, _, Value::Null) => {}
            _ => drop(last.insert(name.clone(), value.clone())),
        }
    }
}

/// This is a `data:` URL that is serialised without copying the data.
pub struct DataUrl<'a> {
    pub media_type: &'a str,
    pub base64: &'a str,
}

pub const PDF: &str = "application/pdf";

impl fmt::Display for DataUrl<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "data:{};base64,{}", self.media_type, self.base64)
    }
}

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// This is a message's content. It is a plain string where possible, since every server accepts one.
#[derive(Serialize)]
#[serde(untagged)]
pub enum TextOr<'a, Part> {
    Text(Cow<'a, str>),
    Parts(Vec<Part>),
}

impl<Part> Default for TextOr<'_, Part> {
    fn default() -> Self {
        Self::Text(Cow::default())
    }
}

impl<'a, Part> TextOr<'a, Part> {
    pub fn with_media(
        texts: impl IntoIterator<Item = impl Into<Cow<'a, str>>>,
        media: impl Iterator<Item = Part>,
        as_part: impl Fn(Cow<'a, str>) -> Part,
    ) -> Self {
        let (mut texts, mut media) = (Vec::from_iter(texts.into_iter().map(Into::into)), media.peekable());
        if texts.len() == 1 && media.peek().is_none() {
            Self::Text(texts.remove(0))
        } else {
            Self::Parts(texts.into_iter().map(as_part).chain(media).collect())
        }
    }
}

/// This is the cost in US dollars that a gateway such as OpenRouter adds to its token counts.
#[derive(Deserialize)]
pub struct ReportedCost {
    // Servers give these in several shapes, and an odd one must not make the reply unreadable.
    #[serde(default)]
    cost: Value,
    #[serde(default)]
    is_byok: Value,
    #[serde(default)]
    cost_details: Value,
}

impl ReportedCost {
    pub fn dollars(&self) -> Option<f64> {
        // With the user's own key for the provider, `cost` is only the gateway's fee.
        let upstream = self.cost_details["upstream_inference_cost"].as_f64().filter(|_| self.is_byok == true);
        let own = self.cost.as_f64().or(self.cost["total_cost"].as_f64())?;
        Some(own + upstream.unwrap_or(0.0)).filter(|dollars| *dollars >= 0.0)
    }
}

/// The output tokens of a reply. Gemini counts its thinking only in the total.
pub fn output_tokens(input: Option<u64>, output: Option<u64>, total: Option<u64>) -> u64 {
    let rest = total.zip(input).map(|(total, input)| total.saturating_sub(input));
    output.max(rest).unwrap_or(0)
}

/// This is the cached part of a prompt, as both OpenAI dialects report it.
#[derive(Default, Deserialize)]
pub struct CacheDetails {
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
}

/// This marker asks Claude to cache the prompt up to here.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CacheControl {
    Ephemeral,
}
