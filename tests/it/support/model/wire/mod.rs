//! This module is the server's side of the dialects. It reads and validates requests, and writes replies.

/// Rejects the request, with this reason, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($reason)+));
        }
    };
}

mod chat;
mod messages;
mod responses;

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Item, Received};

/// This names one of the three dialects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Chat,
    Messages,
    Responses,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];

    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Messages => "messages",
            Self::Responses => "responses",
        }
    }

    pub(super) fn wire(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &chat::Chat,
            Self::Messages => &messages::Messages,
            Self::Responses => &responses::Responses,
        }
    }

    pub(super) fn at(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| path.split('?').next().is_some_and(|path| path.ends_with(api.wire().path())))
    }

    /// Fills in the request's history, and says why a real server would refuse it.
    pub(super) fn read(self, request: &mut Received) -> Validated {
        require!(request.body["stream"] == true && !request.model().is_empty(), "`model` and `stream` are required");
        let history = self.wire().read(request)?;
        (request.system, request.items) = (history.system, history.items);
        let names = request.tool_names();
        require!(names.iter().all(|name| is_name(name, 64)), "a tool's name is invalid: {names:?}");
        require!(names.iter().collect::<HashSet<_>>().len() == names.len(), "tool names must be unique");
        require!(!names.is_empty() || request.body["tool_choice"].is_null(), "`tool_choice` needs `tools`");
        require!(!names.is_empty() || request.calls().is_empty(), "a history with calls needs `tools`");
        check_pairs(&request.items)
    }
}

/// This is what was read from a request, or the reason why a real server would reject it.
pub type Validated<T = ()> = Result<T, String>;

/// This is the system prompt and the conversation that a request carries.
#[derive(Default)]
pub struct History {
    system: String,
    items: Vec<Item>,
}

/// A dialect reads the requests and writes the errors and stream events of one provider's API.
pub trait Dialect: Sync {
    fn path(&self) -> &'static str;
    fn read(&self, request: &Received) -> Validated<History>;
    fn overflow(&self, tokens: usize, window: usize) -> String;
    fn error(&self, status: u16, message: &str) -> Value;
    fn stream_error(&self, message: &str) -> String;

    // The events of a reply, in the order that they are called for.
    fn begin(&self) -> String;
    fn open(&self, block: &Block) -> String;
    fn delta(&self, block: &Block, piece: &str) -> String;
    fn close(&self, block: &Block, request: &Received) -> String;
    fn end(&self, ending: Ending, has_calls: bool) -> String;
}

/// This says whether a block holds text, reasoning, or a call of the named tool.
#[derive(Clone, PartialEq)]
pub enum BlockKind {
    Text,
    Thought,
    Call(String),
}

/// A block is one stretch of text, one stretch of reasoning or one tool call in a reply.
pub struct Block {
    part: BlockKind,
    /// Unique among this server's replies.
    id: String,
    index: usize,
    /// How many calls came before it in the reply.
    calls_before: usize,
    content: String,
}

/// This is what a reply's last events report: its token counts, and whether it met the output cap.
pub struct Ending {
    pub input: usize,
    pub output: usize,
    pub cached: usize,
    pub cut_off: bool,
}

/// This writes one reply as the stream events of a dialect.
pub struct ReplyWriter<'a> {
    wire: &'static dyn Dialect,
    request: &'a Received,
    number: usize,
    blocks: Vec<Block>,
}

impl<'a> ReplyWriter<'a> {
    pub fn new(wire: &'static dyn Dialect, request: &'a Received, number: usize) -> Self {
        Self { wire, request, number, blocks: Vec::new() }
    }

    pub fn add(&mut self, part: BlockKind, content: &str) -> String {
        let is_call = matches!(part, BlockKind::Call(_));
        let mut events = String::new();
        if is_call || self.blocks.last().is_none_or(|last| last.part != part) {
            events += &self.close();
            let index = self.blocks.len();
            let id = format!("{}_{index}", self.number);
            let block = Block { part, id, index, calls_before: self.calls(), content: String::new() };
            events += &self.wire.open(&block);
            self.blocks.push(block);
        }
        let block = self.blocks.last_mut().unwrap();
        block.content += content;
        // Arguments always come in fragments, as they do from real servers.
        let (first, second) =
            content.split_at(if is_call { content.floor_char_boundary(content.len() / 2) } else { 0 });
        events.extend(
            [first, second].iter().filter(|piece| !piece.is_empty()).map(|piece| self.wire.delta(block, piece)),
        );
        events
    }

    pub fn bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.content.len()).sum()
    }

    pub fn end(self, ending: Ending) -> String {
        self.close() + &self.wire.end(ending, self.calls() > 0)
    }

    fn close(&self) -> String {
        self.blocks.last().map(|block| self.wire.close(block, self.request)).unwrap_or_default()
    }

    fn calls(&self) -> usize {
        self.blocks.iter().filter(|block| matches!(block.part, BlockKind::Call(_))).count()
    }
}

/// Each call has one result, and nothing else comes between the first result and the last.
fn check_pairs(items: &[Item]) -> Validated {
    let (mut seen, mut open, mut answering) = (HashSet::new(), HashSet::new(), false);
    for item in items {
        match item {
            Item::Result { id, .. } => {
                require!(open.remove(id), "the result {id} has no call");
                answering = !open.is_empty();
            }
            Item::Media { .. } => {}
            Item::User(text) => {
                require!(open.is_empty(), "the calls {open:?} have no result before the user's text");
                require!(!text.trim().is_empty(), "the user's text is blank");
            }
            _ if answering => return Err(format!("the calls {open:?} have no result")),
            Item::Call { id, tool, arguments } => {
                require!(seen.insert(id) && open.insert(id), "the call id {id} is used twice");
                require!(is_name(tool, 64) && arguments.is_object(), "the call {id} is malformed");
            }
            Item::Said(_) | Item::Thought(_) => {}
        }
    }
    require!(open.is_empty(), "the calls {open:?} have no result");
    let last_is_ours = matches!(items.last(), None | Some(Item::Said(_) | Item::Thought(_)));
    require!(!last_is_ours, "the history must end with the user's message or a result");
    Ok(())
}

fn is_name(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(object: &Value, field: &str) -> Validated<String> {
    object[field].as_str().map(str::to_owned).ok_or_else(|| format!("`{field}` must be a string in {object}"))
}

fn call(id: String, function: &Value) -> Validated<Item> {
    let arguments = serde_json::from_str(&string(function, "arguments")?).map_err(|_| "arguments must be JSON")?;
    Ok(Item::Call { id, tool: string(function, "name")?, arguments })
}

fn data_url(url: &str) -> Validated<Item> {
    let (media_type, base64) =
        url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")).ok_or("not a data URL")?;
    Ok(Item::Media { media_type: media_type.to_owned(), base64: base64.to_owned() })
}

/// Turns what was read as the user's content into a tool's result, with its media after it.
fn result(id: String, content: Vec<Item>) -> impl Iterator<Item = Item> {
    let text = content.iter().filter_map(|item| if let Item::User(text) = item { Some(text.as_str()) } else { None });
    let result = Item::Result { id, text: text.collect() };
    [result].into_iter().chain(content.into_iter().filter(|item| matches!(item, Item::Media { .. })))
}

/// An event named after its `type`.
fn event(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap())
}

fn openai_error(status: u16, message: &str) -> Value {
    let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
    json!({ "error": { "message": message, "type": kind, "param": null, "code": null } })
}

/// Stands in for a signature: only the same parts give the same one.
fn sign(parts: impl std::fmt::Debug) -> String {
    blake3::hash(format!("{parts:?}").as_bytes()).to_string()
}
