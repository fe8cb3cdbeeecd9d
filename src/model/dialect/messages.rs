//! Anthropic's Messages.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::common::{self, CacheControl, PDF, TextOr, seal, unseal};
use super::{Decoder, Dialect, Flow, Question};
use crate::conversation::{self, Attachment, Body, CallId, Content, Conversation, Entry, ToolCall, ToolResult};
use crate::model::complaint::Complaint;
use crate::model::draft::{Draft, Ending, Place};
use crate::model::error::Fault;
use crate::protocol::{Api, ToolStatus};

/// The dialect demands an output cap. These stand in where the config has none.
const CLAUDE_OUTPUT_TOKENS: u64 = 32_000;
const OTHER_OUTPUT_TOKENS: u64 = 8192;
const MAX_ID_BYTES: usize = 64;
/// Parts of the names of models before Claude 4.6, which think by a budget and not by an effort.
const BUDGETED: &[&str] = &["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"];
const SMALLEST_BUDGET: u64 = 1024;

pub struct Messages;

impl Dialect for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn encode(&self, question: &Question) -> Vec<u8> {
        let Question { request, model, settings, .. } = *question;
        let epoch = request.conversation.epoch();
        let usual_cap = if model.contains("claude") { CLAUDE_OUTPUT_TOKENS } else { OTHER_OUTPUT_TOKENS };
        let max_tokens = settings.max_output_tokens.unwrap_or(usual_cap);
        let effort = settings.reasoning_effort.as_deref();
        let thinking = effort.map(|effort| thinking(model, effort, max_tokens));
        let tools = epoch.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            input_schema: common::object(&tool.parameters.0),
        });
        let system =
            text(epoch.system.as_str().into()).map(|part| Block { part, cache_control: Some(CacheControl::Ephemeral) });
        let body = RequestBody {
            model,
            stream: true,
            max_tokens,
            output_config: effort
                .filter(|_| matches!(thinking, Some(Thinking::Adaptive { .. })))
                .map(|effort| OutputConfig { effort }),
            thinking,
            tool_choice: (!request.allow_tools && !epoch.tools.is_empty()).then_some(ToolChoice::None),
            tools: tools.collect(),
            system: system.into_iter().collect(),
            messages: messages(request.conversation),
        };
        common::to_json(&body).into_bytes()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Events>::default()
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-api-key")
    }

    fn max_image_bytes(&self) -> usize {
        5 << 20
    }
}

#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<ToolChoice>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Adaptive { display: &'static str },
    Enabled { budget_tokens: u64 },
    Disabled,
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    effort: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ToolChoice {
    None,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

#[derive(Serialize)]
struct Message<'a> {
    role: Role,
    content: Vec<Block<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct Block<'a> {
    #[serde(flatten)]
    part: Part<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: Cow<'a, str> },
    Image { source: Source<'a> },
    Document { source: Source<'a> },
    Thinking { thinking: &'a str, signature: String },
    RedactedThinking { data: String },
    ToolUse { id: Cow<'a, str>, name: Cow<'a, str>, input: &'a RawValue },
    ToolResult { tool_use_id: Cow<'a, str>, content: TextOr<'a, Part<'a>>, is_error: bool },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

/// What makes a thinking block fit to send back.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Proof {
    Signature(String),
    Redacted(String),
}

fn thinking(model: &str, effort: &str, max_tokens: u64) -> Thinking {
    let share = match effort {
        "none" => return Thinking::Disabled,
        _ if !BUDGETED.iter().any(|part| model.contains(part)) => return Thinking::Adaptive { display: "summarized" },
        _ if max_tokens <= SMALLEST_BUDGET => return Thinking::Disabled,
        "minimal" | "low" => 8,
        "medium" => 4,
        _ => 2,
    };
    Thinking::Enabled { budget_tokens: (max_tokens / share).max(SMALLEST_BUDGET) }
}

fn messages(conversation: &Conversation) -> Vec<Message<'_>> {
    let mut messages = Vec::new();
    for entry in conversation.entries() {
        match &**entry {
            Entry::User(message) => {
                let parts = text(message.wire_text().into()).into_iter().chain(message.media().filter_map(media));
                push(&mut messages, Role::User, parts);
            }
            Entry::Exchange(exchange) => {
                let mut parts: Vec<_> = exchange.reply().blocks.iter().filter_map(said).collect();
                // A message may not end in thinking, as one that was cut off can.
                while parts
                    .pop_if(|part| matches!(part, Part::Thinking { .. } | Part::RedactedThinking { .. }))
                    .is_some()
                {}
                push(&mut messages, Role::Assistant, parts);
                push(&mut messages, Role::User, exchange.calls().map(|(call, outcome)| result(call, outcome)));
            }
        }
    }
    // A marker looks back only 20 blocks for a cached prefix, so the end of the request before gets one too.
    for message in messages.iter_mut().rev().filter(|message| message.role == Role::User).take(2) {
        if let Some(block) = message.content.last_mut() {
            block.cache_control = Some(CacheControl::Ephemeral);
        }
    }
    messages
}

/// Roles alternate, so a steer joins the message that holds the results before it.
fn push<'a>(messages: &mut Vec<Message<'a>>, role: Role, parts: impl IntoIterator<Item = Part<'a>>) {
    let content: Vec<_> = parts.into_iter().map(|part| Block { part, cache_control: None }).collect();
    match messages.last_mut() {
        Some(last) if last.role == role => last.content.extend(content),
        _ if content.is_empty() => {}
        _ => messages.push(Message { role, content }),
    }
}

fn text(text: Cow<'_, str>) -> Option<Part<'_>> {
    (!text.trim().is_empty()).then_some(Part::Text { text })
}

fn media(attachment: &Attachment) -> Option<Part<'_>> {
    match &attachment.content {
        Content::Text(_) => None,
        Content::Image { media_type, base64 } => Some(Part::Image { source: Source { media_type, data: base64 } }),
        Content::Pdf { base64 } => Some(Part::Document { source: Source { media_type: PDF, data: base64 } }),
    }
}

fn said(block: &conversation::Block) -> Option<Part<'_>> {
    match &block.body {
        Body::Text(said) => text(said.into()),
        Body::Reasoning(thinking) => match unseal(Api::Messages, block)? {
            Proof::Signature(signature) => Some(Part::Thinking { thinking, signature }),
            Proof::Redacted(data) => Some(Part::RedactedThinking { data }),
        },
        Body::Call(call) => Some(Part::ToolUse {
            id: id(&call.id),
            name: common::tool_name(call),
            input: common::object(&call.arguments),
        }),
    }
}

fn result<'a>(call: &'a ToolCall, result: &'a ToolResult) -> Part<'a> {
    // An error may hold only text.
    let is_error = result.status != ToolStatus::Done && result.media.is_empty();
    let content = match &result.media[..] {
        [] => TextOr::Text(result.wire_text()),
        files => TextOr::Parts(text(result.wire_text()).into_iter().chain(files.iter().filter_map(media)).collect()),
    };
    Part::ToolResult { tool_use_id: id(&call.id), content, is_error }
}

fn id(id: &CallId) -> Cow<'_, str> {
    common::call_id(id, |id| id.len() <= MAX_ID_BYTES && id.chars().all(common::is_name_char))
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    #[serde(default)]
    index: u64,
    message: Option<Opening>,
    #[serde(borrow, alias = "content_block")]
    delta: Option<Piece<'a>>,
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Opening {
    usage: Option<Counts>,
}

/// The start of a block, more of one, or the end of the message.
#[derive(Deserialize)]
struct Piece<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    id: Option<String>,
    name: Option<String>,
    input: Option<&'a RawValue>,
    text: Option<String>,
    thinking: Option<String>,
    partial_json: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    stop_reason: Option<&'a str>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

#[derive(Default)]
struct Events {
    /// By index, since llama.cpp lets blocks overlap.
    blocks: HashMap<u64, Place>,
    signatures: HashMap<u64, String>,
    /// Arguments that came with the start of a call, and stand if no delta follows.
    inputs: Vec<(Place, String)>,
    /// The part of the prompt that was neither read from the cache nor written to it.
    fresh_input: u64,
}

impl Decoder for Events {
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Fault> {
        let event: Event = serde_json::from_str(data)?;
        if event.error.is_some() {
            return Err(Fault::Complaint(Complaint::of_event(data)));
        }
        if let Some(counts) = event.usage.or(event.message.and_then(|message| message.usage)) {
            self.count(counts, draft);
        }
        match (event.kind, event.delta) {
            ("content_block_start" | "content_block_delta", Some(piece)) => self.take(event.index, piece, draft),
            ("message_delta", Some(Piece { stop_reason: Some(reason), .. })) => {
                draft.ending = Some(match reason {
                    "max_tokens" | "model_context_window_exceeded" => Ending::CutOff,
                    "refusal" => Ending::Filtered,
                    _ => Ending::Finished,
                });
            }
            ("message_stop", _) => return Ok(Flow::Done),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(&mut self, draft: &mut Draft) {
        for (index, signature) in self.signatures.drain().filter(|(_, signature)| !signature.is_empty()) {
            draft.set_opaque(self.blocks[&index], seal(Api::Messages, &Proof::Signature(signature)));
        }
        for (place, input) in self.inputs.drain(..) {
            if let Some(call) = draft.call(place).filter(|call| call.arguments.is_empty()) {
                call.arguments = input;
            }
        }
    }
}

impl Events {
    fn take(&mut self, index: u64, piece: Piece, draft: &mut Draft) {
        let place = match (piece.kind, self.blocks.get(&index)) {
            ("text", _) | ("text_delta", None) => draft.open_text(),
            ("thinking" | "redacted_thinking", _) | ("thinking_delta", None) => draft.open_reasoning(),
            ("tool_use", _) => draft.open_call(piece.id.unwrap_or_default(), piece.name.unwrap_or_default()),
            (_, Some(place)) => *place,
            (_, None) => return,
        };
        self.blocks.insert(index, place);
        draft.append(place, &piece.text.or(piece.thinking).or(piece.partial_json).unwrap_or_default());
        if let Some(signature) = piece.signature {
            self.signatures.entry(index).or_default().push_str(&signature);
        }
        if let Some(data) = piece.data {
            draft.set_opaque(place, seal(Api::Messages, &Proof::Redacted(data)));
        }
        self.inputs
            .extend(piece.input.map(RawValue::get).filter(|input| *input != "{}").map(|input| (place, input.into())));
    }

    /// Counts are totals so far, and an event leaves out those that have not changed.
    fn count(&mut self, counts: Counts, draft: &mut Draft) {
        let usage = &mut draft.usage;
        self.fresh_input = counts.input_tokens.unwrap_or(self.fresh_input);
        usage.output = counts.output_tokens.unwrap_or(usage.output);
        usage.cache_read = counts.cache_read_input_tokens.unwrap_or(usage.cache_read);
        usage.cache_write = counts.cache_creation_input_tokens.unwrap_or(usage.cache_write);
        usage.input = self.fresh_input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
    }
}
