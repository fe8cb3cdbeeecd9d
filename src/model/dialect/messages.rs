//! This module speaks Anthropic's Messages API.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::common::{self, CacheControl, PDF, ReportedCost, TextOr, unwrap_opaque, wrap_opaque};
use super::{DecodeProgress, Dialect, EventDecoder, WireRequest};
use crate::model::api_error::ApiError;
use crate::model::error::RequestError;
use crate::model::known::ThinkingStyle;
use crate::model::partial_reply::{BlockIndex, FinishReason, PartialReply};
use crate::model::providers::Vendor;
use crate::protocol::{Api, ToolStatus};
use crate::session::conversation::{
    self, Attachment, Body, CallId, Content, Conversation, Entry, ToolCall, ToolResult,
};

/// The dialect demands an output cap. These stand in where the config, the server and the catalogue have none.
const CLAUDE_OUTPUT_TOKENS: u64 = 32_000;
const OTHER_OUTPUT_TOKENS: u64 = 8192;
const MAX_ID_BYTES: usize = 64;
/// Parts of the names of models before Claude 4.6, which think by a budget and not by an effort.
const BUDGETED: &[&str] = &["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"];
const SMALLEST_BUDGET: u64 = 1024;

/// This is the dialect of the Messages API.
pub struct MessagesDialect;

impl Dialect for MessagesDialect {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn encode(&self, wire: &WireRequest) -> Vec<u8> {
        let WireRequest { request, model, vendor, known, max_output_tokens, effort, .. } = *wire;
        let epoch = request.conversation.epoch();
        let usual_cap = if model.contains("claude") { CLAUDE_OUTPUT_TOKENS } else { OTHER_OUTPUT_TOKENS };
        let max_tokens = max_output_tokens.unwrap_or(usual_cap);
        let thinking = thinking(wire, max_tokens);
        // Otherwise Anthropic holds back a call until it is whole, and a long one looks like a stall.
        let eager_input_streaming = (vendor == Vendor::Anthropic && known.is_some()).then_some(true);
        let tools = epoch.tools.iter().map(|tool| MessagesTool {
            name: &tool.name,
            description: &tool.description,
            input_schema: common::object(&tool.parameters.0),
            eager_input_streaming,
        });
        let system = text(epoch.system.as_str().into())
            .map(|part| MessagesBlock { part, cache_control: Some(CacheControl::Ephemeral) });
        let body = MessagesRequest {
            model,
            stream: true,
            max_tokens,
            output_config: effort
                .filter(|_| matches!(thinking, Some(MessagesThinking::Adaptive { .. })))
                .map(|effort| MessagesOutputConfig { effort }),
            thinking,
            tool_choice: (!request.allow_tools && !epoch.tools.is_empty()).then_some(MessagesToolChoice::None),
            tools: tools.collect(),
            system: system.into_iter().collect(),
            messages: messages(request.conversation),
        };
        common::to_json(&body).into_bytes()
    }

    fn decoder(&self) -> Box<dyn EventDecoder> {
        Box::<MessagesDecoder>::default()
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
struct MessagesRequest<'a> {
    model: &'a str,
    stream: bool,
    max_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<MessagesThinking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<MessagesOutputConfig<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<MessagesToolChoice>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<MessagesTool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<MessagesBlock<'a>>,
    messages: Vec<MessagesTurn<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum MessagesThinking {
    Adaptive { display: &'static str },
    Enabled { budget_tokens: u64 },
    Disabled,
}

#[derive(Serialize)]
struct MessagesOutputConfig<'a> {
    effort: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum MessagesToolChoice {
    None,
}

#[derive(Serialize)]
struct MessagesTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    eager_input_streaming: Option<bool>,
}

#[derive(Serialize)]
struct MessagesTurn<'a> {
    role: MessagesRole,
    content: Vec<MessagesBlock<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum MessagesRole {
    User,
    Assistant,
}

#[derive(Serialize)]
struct MessagesBlock<'a> {
    #[serde(flatten)]
    part: MessagesPart<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheControl>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum MessagesPart<'a> {
    Text { text: Cow<'a, str> },
    Image { source: MessagesMediaSource<'a> },
    Document { source: MessagesMediaSource<'a> },
    Thinking { thinking: &'a str, signature: String },
    RedactedThinking { data: String },
    ToolUse { id: Cow<'a, str>, name: Cow<'a, str>, input: &'a RawValue },
    ToolResult { tool_use_id: Cow<'a, str>, content: TextOr<'a, MessagesPart<'a>>, is_error: bool },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct MessagesMediaSource<'a> {
    media_type: &'a str,
    data: &'a str,
}

/// This is the data without which the server refuses a thinking block in the history.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ThinkingSignature {
    Signature(String),
    Redacted(String),
}

/// A model that can decide for itself when to think is always allowed to, as Anthropic advises for coding.
fn thinking(wire: &WireRequest, max_tokens: u64) -> Option<MessagesThinking> {
    let style = wire.known.map(|known| known.thinking);
    let is_budgeted = style
        .map_or_else(|| BUDGETED.iter().any(|part| wire.model.contains(part)), |style| style == ThinkingStyle::Budget);
    let share = match wire.effort {
        None if style != Some(ThinkingStyle::Adaptive) => return None,
        Some("none") => return Some(MessagesThinking::Disabled),
        _ if !is_budgeted => {
            return Some(MessagesThinking::Adaptive { display: if wire.has_notes { "updates" } else { "summarized" } });
        }
        _ if max_tokens <= SMALLEST_BUDGET => return Some(MessagesThinking::Disabled),
        Some("minimal" | "low") => 8,
        Some("medium") => 4,
        _ => 2,
    };
    Some(MessagesThinking::Enabled { budget_tokens: (max_tokens / share).max(SMALLEST_BUDGET) })
}

fn messages(conversation: &Conversation) -> Vec<MessagesTurn<'_>> {
    let mut messages = Vec::new();
    for entry in conversation.entries() {
        match &**entry {
            Entry::User(message) => {
                let parts = texts(message.wire_texts()).chain(message.media().filter_map(media));
                push(&mut messages, MessagesRole::User, parts);
            }
            Entry::Exchange(exchange) => {
                let mut parts: Vec<_> = exchange.reply().blocks.iter().filter_map(assistant_part).collect();
                // A message may not end in thinking, as one that was cut off can.
                while parts
                    .pop_if(|part| {
                        matches!(part, MessagesPart::Thinking { .. } | MessagesPart::RedactedThinking { .. })
                    })
                    .is_some()
                {}
                push(&mut messages, MessagesRole::Assistant, parts);
                push(&mut messages, MessagesRole::User, exchange.calls().map(|(call, outcome)| result(call, outcome)));
                push(&mut messages, MessagesRole::User, texts(exchange.wire_remarks()));
            }
        }
    }
    // A marker looks back only 20 blocks for a cached prefix, so the end of the request before gets one too.
    for message in messages.iter_mut().rev().filter(|message| message.role == MessagesRole::User).take(2) {
        if let Some(block) = message.content.last_mut() {
            block.cache_control = Some(CacheControl::Ephemeral);
        }
    }
    messages
}

/// Roles alternate, so a steer joins the message that holds the results before it.
fn push<'a>(
    messages: &mut Vec<MessagesTurn<'a>>,
    role: MessagesRole,
    parts: impl IntoIterator<Item = MessagesPart<'a>>,
) {
    let content: Vec<_> = parts.into_iter().map(|part| MessagesBlock { part, cache_control: None }).collect();
    match messages.last_mut() {
        Some(last) if last.role == role => last.content.extend(content),
        _ if content.is_empty() => {}
        _ => messages.push(MessagesTurn { role, content }),
    }
}

fn text(text: Cow<'_, str>) -> Option<MessagesPart<'_>> {
    (!text.trim().is_empty()).then_some(MessagesPart::Text { text })
}

fn texts<'a>(blocks: Vec<String>) -> impl Iterator<Item = MessagesPart<'a>> {
    blocks.into_iter().filter_map(|block| text(block.into()))
}

fn media(attachment: &Attachment) -> Option<MessagesPart<'_>> {
    match &attachment.content {
        Content::Text(_) => None,
        Content::Image { media_type, base64 } => {
            Some(MessagesPart::Image { source: MessagesMediaSource { media_type, data: base64 } })
        }
        Content::Pdf { base64 } => {
            Some(MessagesPart::Document { source: MessagesMediaSource { media_type: PDF, data: base64 } })
        }
    }
}

fn assistant_part(block: &conversation::Block) -> Option<MessagesPart<'_>> {
    match &block.body {
        Body::Text(reply) => text(reply.into()),
        Body::Reasoning(thinking) => match unwrap_opaque(Api::Messages, block)? {
            ThinkingSignature::Signature(signature) => Some(MessagesPart::Thinking { thinking, signature }),
            ThinkingSignature::Redacted(data) => Some(MessagesPart::RedactedThinking { data }),
        },
        Body::Call(call) => Some(MessagesPart::ToolUse {
            id: id(&call.id),
            name: common::tool_name(call),
            input: common::object(&call.arguments),
        }),
    }
}

fn result<'a>(call: &'a ToolCall, result: &'a ToolResult) -> MessagesPart<'a> {
    // An error may hold only text.
    let is_error = result.status != ToolStatus::Done && result.media.is_empty();
    let content = match &result.media[..] {
        [] => TextOr::Text(result.wire_text()),
        files => TextOr::Parts(text(result.wire_text()).into_iter().chain(files.iter().filter_map(media)).collect()),
    };
    MessagesPart::ToolResult { tool_use_id: id(&call.id), content, is_error }
}

fn id(id: &CallId) -> Cow<'_, str> {
    common::call_id(id, |id| id.len() <= MAX_ID_BYTES && id.chars().all(common::is_name_char))
}

#[derive(Deserialize)]
struct MessagesEvent<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    #[serde(default)]
    index: u64,
    message: Option<MessagesStart>,
    #[serde(borrow, alias = "content_block")]
    delta: Option<MessagesDelta<'a>>,
    usage: Option<MessagesUsage>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct MessagesStart {
    usage: Option<MessagesUsage>,
}

/// This is the start of a block, more of its content, or the end of the message.
#[derive(Deserialize)]
struct MessagesDelta<'a> {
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
    stop_details: Option<MessagesStopDetails>,
}

#[derive(Deserialize)]
struct MessagesStopDetails {
    category: Option<String>,
    explanation: Option<String>,
}

#[derive(Deserialize)]
struct MessagesUsage {
    #[serde(flatten)]
    cost: ReportedCost,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

#[derive(Default)]
struct MessagesDecoder {
    /// Blocks are tracked by index, since llama.cpp lets blocks overlap.
    blocks: HashMap<u64, BlockIndex>,
    signatures: HashMap<u64, String>,
    /// These arguments came with the start of a call, and are used if no delta follows.
    inputs: Vec<(BlockIndex, String)>,
    /// The part of the prompt that was neither read from the cache nor written to it.
    fresh_input: u64,
}

impl EventDecoder for MessagesDecoder {
    fn decode(&mut self, data: &str, partial: &mut PartialReply) -> Result<DecodeProgress, RequestError> {
        let event: MessagesEvent = serde_json::from_str(data)?;
        if event.error.is_some() {
            return Err(RequestError::Api(ApiError::of_event(data)));
        }
        if let Some(counts) = event.usage.or(event.message.and_then(|message| message.usage)) {
            self.count(counts, partial);
        }
        match (event.kind, event.delta) {
            ("content_block_start" | "content_block_delta", Some(delta)) => self.take(event.index, delta, partial),
            ("message_delta", Some(MessagesDelta { stop_reason: Some(reason), stop_details, .. })) => {
                partial.finish_reason = Some(match reason {
                    "max_tokens" => FinishReason::CutOff,
                    "model_context_window_exceeded" => FinishReason::WindowFull,
                    "refusal" => FinishReason::Refused,
                    "pause_turn" => FinishReason::Broken("pause_turn"),
                    _ => FinishReason::Finished,
                });
                if let Some(details) = stop_details.filter(|_| reason == "refusal") {
                    partial.add_refusal(&details.explanation.or(details.category).unwrap_or_default());
                }
            }
            ("content_block_stop", _) => {
                self.blocks.get(&event.index).into_iter().for_each(|block| partial.close(*block))
            }
            ("message_stop", _) => return Ok(DecodeProgress::Done),
            _ => {}
        }
        Ok(DecodeProgress::More)
    }

    fn finish(&mut self, partial: &mut PartialReply) {
        for (index, signature) in self.signatures.drain().filter(|(_, signature)| !signature.is_empty()) {
            partial
                .set_opaque(self.blocks[&index], wrap_opaque(Api::Messages, &ThinkingSignature::Signature(signature)));
        }
        for (block, input) in self.inputs.drain(..) {
            if let Some(call) = partial.call(block).filter(|call| call.arguments.is_empty()) {
                call.arguments = input;
            }
        }
    }
}

impl MessagesDecoder {
    fn take(&mut self, index: u64, delta: MessagesDelta, partial: &mut PartialReply) {
        let block = match (delta.kind, self.blocks.get(&index)) {
            ("text", _) | ("text_delta", None) => partial.open_text(),
            ("thinking" | "redacted_thinking", _) | ("thinking_delta", None) => partial.open_reasoning(),
            ("tool_use", _) => partial.open_call(delta.id.unwrap_or_default(), delta.name.unwrap_or_default()),
            (_, Some(block)) => *block,
            (_, None) => return,
        };
        self.blocks.insert(index, block);
        partial.append(block, &delta.text.or(delta.thinking).or(delta.partial_json).unwrap_or_default());
        if let Some(signature) = delta.signature {
            self.signatures.entry(index).or_default().push_str(&signature);
        }
        if let Some(data) = delta.data {
            partial.set_opaque(block, wrap_opaque(Api::Messages, &ThinkingSignature::Redacted(data)));
        }
        self.inputs
            .extend(delta.input.map(RawValue::get).filter(|input| *input != "{}").map(|input| (block, input.into())));
    }

    /// Counts are totals so far, and an event leaves out those that have not changed.
    fn count(&mut self, counts: MessagesUsage, partial: &mut PartialReply) {
        partial.reported_cost = counts.cost.dollars().or(partial.reported_cost);
        let usage = &mut partial.usage;
        self.fresh_input = counts.input_tokens.unwrap_or(self.fresh_input);
        usage.output = counts.output_tokens.unwrap_or(usage.output);
        usage.cache_read = counts.cache_read_input_tokens.unwrap_or(usage.cache_read);
        usage.cache_write = counts.cache_creation_input_tokens.unwrap_or(usage.cache_write);
        usage.input = self.fresh_input.saturating_add(usage.cache_read).saturating_add(usage.cache_write);
    }
}
