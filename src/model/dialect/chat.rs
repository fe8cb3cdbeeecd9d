//! This module speaks OpenAI's Chat Completions API, which many other servers imitate.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::common::{self, CacheControl, CacheDetails, DataUrl, PDF, ReportedCost, TextOr, unwrap_opaque, wrap_opaque};
use super::{DecodeProgress, Dialect, EventDecoder, WireRequest};
use crate::model::api_error::ApiError;
use crate::model::error::RequestError;
use crate::model::partial_reply::{BlockIndex, FinishReason, PartialReply};
use crate::model::providers::Vendor;
use crate::protocol::{Api, Usage};
use crate::session::conversation::{Attachment, Body, CallId, Content, Entry, Exchange, ToolCall};

const MAX_ID_BYTES: usize = 40;
/// Gemini requires a signature on each reply's first call, and accepts this one for another model's calls.
const PLACEHOLDER_SIGNATURE: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;

/// This is the dialect of the Chat Completions API.
pub struct ChatDialect;

impl Dialect for ChatDialect {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn encode(&self, wire: &WireRequest) -> Vec<u8> {
        let WireRequest { request, model, vendor, known, max_output_tokens, effort, .. } = *wire;
        let specs = &request.conversation.epoch().tools;
        let tools = specs.iter().map(|tool| ChatTool {
            function: ChatFunction {
                name: &tool.name,
                description: &tool.description,
                parameters: common::object(&tool.parameters.0),
            },
        });
        let is_openai = vendor == Vendor::OpenAi || known.is_some_and(|known| known.vendor == Vendor::OpenAi);
        // DeepSeek turns thinking off with a field of its own.
        let stops_thinking = vendor == Vendor::DeepSeek && effort == Some("none");
        let body = ChatRequest {
            model,
            stream: true,
            // Mistral refuses the field, and reports usage unasked.
            stream_options: (vendor != Vendor::Mistral).then(|| common::object(r#"{"include_usage":true}"#)),
            max_tokens: max_output_tokens.filter(|_| !is_openai),
            max_completion_tokens: max_output_tokens.filter(|_| is_openai),
            reasoning_effort: effort.filter(|_| !stops_thinking),
            thinking: stops_thinking.then(|| common::object(r#"{"type":"disabled"}"#)),
            prompt_cache_key: (is_openai || vendor == Vendor::Mistral).then_some(request.cache_key),
            tool_choice: (!request.allow_tools && !specs.is_empty()).then_some("none"),
            tools: tools.collect(),
            messages: messages(wire),
        };
        common::to_json(&body).into_bytes()
    }

    fn decoder(&self) -> Box<dyn EventDecoder> {
        Box::<ChatDecoder>::default()
    }
}

#[derive(Serialize)]
struct ChatRequest<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ChatTool<'a>>,
    messages: Vec<ChatMessage<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ChatTool<'a> {
    function: ChatFunction<'a>,
}

#[derive(Serialize)]
struct ChatFunction<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum ChatMessage<'a> {
    System { content: TextOr<'a, ChatPart<'a>> },
    User { content: TextOr<'a, ChatPart<'a>> },
    Assistant(ChatAssistantMessage<'a>),
    Tool { tool_call_id: Cow<'a, str>, content: TextOr<'a, ChatPart<'a>> },
}

#[derive(Default, Serialize)]
struct ChatAssistantMessage<'a> {
    content: TextOr<'a, ChatPart<'a>>,
    /// This maps the field in which the reasoning arrived to its text.
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ChatToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ChatToolCall<'a> {
    id: Cow<'a, str>,
    function: ChatFunctionCall<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct ChatFunctionCall<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ChatPart<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    ImageUrl {
        image_url: ChatImage<'a>,
    },
    File {
        file: ChatFile<'a>,
    },
    /// Mistral sends its reasoning as a part of the content, and expects it back there.
    Thinking {
        thinking: Vec<ChatPart<'a>>,
    },
}

#[derive(Serialize)]
struct ChatImage<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
struct ChatFile<'a> {
    filename: &'a str,
    file_data: DataUrl<'a>,
}

/// This records the fields in which reasoning arrived, since it must be sent back in the same ones.
#[derive(Default, Serialize, Deserialize)]
struct ChatReasoningFormat<'a> {
    field: Option<&'a str>,
    details: Vec<Value>,
}

fn messages<'a>(wire: &WireRequest<'a>) -> Vec<ChatMessage<'a>> {
    let conversation = wire.request.conversation;
    let system = conversation.epoch().system.as_str();
    let mut messages =
        Vec::from_iter((!system.is_empty()).then(|| ChatMessage::System { content: TextOr::Text(system.into()) }));
    let push_user = |messages: &mut Vec<ChatMessage<'a>>, content| {
        // Joining two messages would change one that was sent already, so a reply is put between them.
        let reply = match messages.last() {
            Some(ChatMessage::Tool { .. }) if wire.alternates || wire.vendor == Vendor::Mistral => {
                Some("I have the results.")
            }
            Some(ChatMessage::User { .. }) if wire.alternates => Some("Noted."),
            _ => None,
        };
        messages.extend(reply.map(|text| {
            ChatMessage::Assistant(ChatAssistantMessage {
                content: TextOr::Text(text.into()),
                ..ChatAssistantMessage::default()
            })
        }));
        messages.push(ChatMessage::User { content });
    };
    for entry in conversation.entries() {
        match &**entry {
            Entry::User(message) => push_user(&mut messages, content(message.wire_texts(), message.media())),
            Entry::Exchange(exchange) => {
                messages.extend(assistant(exchange, wire).map(ChatMessage::Assistant));
                messages.extend(exchange.calls().map(|(call, result)| ChatMessage::Tool {
                    tool_call_id: id(&call.id, wire.vendor),
                    content: TextOr::Text(result.wire_text()),
                }));
                // A tool's message can hold only text.
                let mut texts = exchange.wire_remarks();
                texts.extend(entry.has_media().then(|| "The files that the tools returned:".into()));
                if !texts.is_empty() {
                    let media = exchange.calls().flat_map(|(_, result)| &result.media);
                    push_user(&mut messages, content(texts, media));
                }
            }
        }
    }
    if wire.marks_cache {
        mark_for_caching(&mut messages);
    }
    messages
}

fn assistant<'a>(exchange: &'a Exchange, wire: &WireRequest) -> Option<ChatAssistantMessage<'a>> {
    let (mut message, mut said, mut thoughts) = (ChatAssistantMessage::default(), String::new(), Vec::new());
    let as_part = |text| ChatPart::Text { text, cache_control: None };
    if wire.vendor == Vendor::DeepSeek {
        message.reasoning.insert("reasoning_content", "");
    }
    for block in &exchange.reply().blocks {
        match &block.body {
            Body::Text(text) => said += text,
            Body::Reasoning(text) if wire.vendor == Vendor::Mistral => thoughts.push(as_part(text.into())),
            Body::Reasoning(text) => {
                let reasoning_format: ChatReasoningFormat = unwrap_opaque(Api::Chat, block).unwrap_or_default();
                message.reasoning.extend(reasoning_format.field.map(|field| (field, text.as_str())));
                message.reasoning_details.extend(reasoning_format.details);
            }
            Body::Call(call) => {
                let needs_signature = wire.vendor == Vendor::Gemini && message.tool_calls.is_empty();
                message.tool_calls.push(ChatToolCall {
                    id: id(&call.id, wire.vendor),
                    function: ChatFunctionCall {
                        name: common::tool_name(call),
                        arguments: common::object(&call.arguments).get(),
                    },
                    extra_content: unwrap_opaque(Api::Chat, block)
                        .or(needs_signature.then(|| common::object(PLACEHOLDER_SIGNATURE))),
                });
            }
        }
    }
    let is_sent = !said.trim().is_empty() || !message.tool_calls.is_empty();
    message.content = if thoughts.is_empty() {
        TextOr::Text(said.into())
    } else {
        let text = (!said.is_empty()).then(|| as_part(said.into()));
        TextOr::Parts([ChatPart::Thinking { thinking: thoughts }].into_iter().chain(text).collect())
    };
    is_sent.then_some(message)
}

fn id(id: &CallId, vendor: Vendor) -> Cow<'_, str> {
    common::call_id(id, |id| match vendor {
        Vendor::Mistral => id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()),
        _ => id.len() <= MAX_ID_BYTES,
    })
}

fn content<'a>(texts: Vec<String>, media: impl Iterator<Item = &'a Attachment>) -> TextOr<'a, ChatPart<'a>> {
    let parts = media.filter_map(|attachment| match &attachment.content {
        Content::Text(_) => None,
        Content::Image { media_type, base64 } => {
            Some(ChatPart::ImageUrl { image_url: ChatImage { url: DataUrl { media_type, base64 } } })
        }
        Content::Pdf { base64 } => Some(ChatPart::File {
            file: ChatFile { filename: &attachment.name, file_data: DataUrl { media_type: PDF, base64 } },
        }),
    });
    TextOr::with_media(texts, parts, |text| ChatPart::Text { text, cache_control: None })
}

/// Marks the system prompt and the last message, because Claude caches only up to a marker.
fn mark_for_caching(messages: &mut [ChatMessage]) {
    let [first, .., last] = messages else { return };
    for message in [first, last] {
        let (ChatMessage::System { content } | ChatMessage::User { content } | ChatMessage::Tool { content, .. }) =
            message
        else {
            continue;
        };
        if let TextOr::Text(text) = content {
            *content = TextOr::Parts(vec![ChatPart::Text { text: std::mem::take(text), cache_control: None }]);
        }
        if let TextOr::Parts(parts) = content
            && let Some(ChatPart::Text { cache_control, .. }) =
                parts.iter_mut().rfind(|part| matches!(part, ChatPart::Text { .. }))
        {
            *cache_control = Some(CacheControl::Ephemeral);
        }
    }
}

#[derive(Deserialize)]
struct ChatChunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<ChatChoice<'a>>>,
    usage: Option<ChatUsage>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ChatChoice<'a> {
    #[serde(borrow)]
    delta: Option<ChatDelta<'a>>,
    finish_reason: Option<&'a str>,
    usage: Option<ChatUsage>,
}

#[derive(Deserialize)]
struct ChatDelta<'a> {
    content: Option<ChatContent>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_text: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<ChatCallDelta<'a>>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ChatContent {
    Text(String),
    Parts(Vec<ChatContent>),
    Part { text: Option<String>, thinking: Option<Box<ChatContent>> },
}

#[derive(Deserialize)]
struct ChatCallDelta<'a> {
    index: Option<i64>,
    id: Option<String>,
    #[serde(borrow)]
    function: Option<ChatFunctionDelta<'a>>,
    extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct ChatFunctionDelta<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ChatUsage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheDetails>,
    prompt_cache_hit_tokens: Option<u64>,
    /// LiteLLM passes this on from Claude.
    cache_creation_input_tokens: Option<u64>,
    total_tokens: Option<u64>,
    #[serde(flatten)]
    cost: ReportedCost,
}

#[derive(Default)]
struct ChatDecoder {
    text: Option<BlockIndex>,
    reasoning: Option<BlockIndex>,
    reasoning_format: ChatReasoningFormat<'static>,
    /// Each call is stored with the index that the server gave it.
    calls: Vec<(Option<i64>, BlockIndex)>,
}

impl EventDecoder for ChatDecoder {
    fn decode(&mut self, data: &str, partial: &mut PartialReply) -> Result<DecodeProgress, RequestError> {
        let chunk: ChatChunk = serde_json::from_str(data)?;
        let choice = chunk.choices.into_iter().flatten().next();
        let ChatChoice { delta, finish_reason, usage } =
            choice.unwrap_or(ChatChoice { delta: None, finish_reason: None, usage: None });
        if chunk.error.is_some() || finish_reason == Some("error") {
            return Err(RequestError::Api(ApiError::of_event(data)));
        }
        if let Some(delta) = delta {
            self.take_delta(delta, partial);
        }
        match finish_reason.filter(|reason| !reason.is_empty()).map(finish_reason_of) {
            None => {}
            Some(FinishReason::Finished) => drop(partial.finish_reason.get_or_insert(FinishReason::Finished)),
            early => partial.finish_reason = early,
        }
        if let Some(counts) = chunk.usage.or(usage) {
            let cache = counts.prompt_tokens_details.unwrap_or_default();
            partial.reported_cost = counts.cost.dollars().or(partial.reported_cost);
            partial.usage = Usage {
                input: counts.prompt_tokens.unwrap_or(0),
                output: common::output_tokens(counts.prompt_tokens, counts.completion_tokens, counts.total_tokens),
                cache_read: cache.cached_tokens.or(counts.prompt_cache_hit_tokens).unwrap_or(0),
                cache_write: cache.cache_write_tokens.or(counts.cache_creation_input_tokens).unwrap_or(0),
            };
        }
        Ok(DecodeProgress::More)
    }

    fn finish(&mut self, partial: &mut PartialReply) {
        if self.reasoning_format.field.is_some() || !self.reasoning_format.details.is_empty() {
            let block = *self.reasoning.get_or_insert_with(|| partial.open_reasoning());
            partial.set_opaque(block, wrap_opaque(Api::Chat, &self.reasoning_format));
        }
    }
}

impl ChatDecoder {
    fn take_delta(&mut self, delta: ChatDelta, partial: &mut PartialReply) {
        // Some servers send the same reasoning under two names.
        let names = [
            ("reasoning_content", delta.reasoning_content),
            ("reasoning", delta.reasoning),
            ("reasoning_text", delta.reasoning_text),
        ];
        if let Some((name, Some(text))) =
            names.into_iter().find(|(_, text)| text.as_ref().is_some_and(|t| !t.is_empty()))
        {
            self.reasoning_format.field.get_or_insert(name);
            self.take_content(ChatContent::Text(text), true, partial);
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            common::join_detail(&mut self.reasoning_format.details, detail);
        }
        if let Some(content) = delta.content {
            self.take_content(content, false, partial);
        }
        partial.add_refusal(&delta.refusal.unwrap_or_default());
        for call in delta.tool_calls.into_iter().flatten() {
            self.take_call(call, partial);
        }
    }

    fn take_content(&mut self, content: ChatContent, is_reasoning: bool, partial: &mut PartialReply) {
        match content {
            ChatContent::Text(text) if text.is_empty() => {}
            ChatContent::Text(text) => {
                let block = match is_reasoning {
                    true => *self.reasoning.get_or_insert_with(|| partial.open_reasoning()),
                    false => *self.text.get_or_insert_with(|| partial.open_text()),
                };
                partial.append(block, &text);
            }
            ChatContent::Parts(parts) => {
                parts.into_iter().for_each(|part| self.take_content(part, is_reasoning, partial))
            }
            ChatContent::Part { thinking: Some(thought), .. } => self.take_content(*thought, true, partial),
            ChatContent::Part { text, .. } => {
                self.take_content(ChatContent::Text(text.unwrap_or_default()), is_reasoning, partial)
            }
        }
    }

    fn take_call(&mut self, delta: ChatCallDelta, partial: &mut PartialReply) {
        let ChatFunctionDelta { name, arguments } = delta.function.unwrap_or_default();
        let (id, name) = (delta.id.unwrap_or_default(), name.unwrap_or_default());
        let arguments = arguments.map(common::arguments_text).unwrap_or_default();
        let known = self.calls.iter().rev().find(|(index, _)| delta.index.is_none() || *index == delta.index);
        let adds_nothing = id.is_empty() && arguments.is_empty() && delta.index.is_some();
        let continued = known.map(|(_, block)| *block).filter(|block| {
            partial
                .call(*block)
                .is_some_and(|call| adds_nothing || !starts_another(call, &id, &name, delta.index.is_some()))
        });
        let block = continued.unwrap_or_else(|| {
            let block = partial.open_call(id, name.clone());
            self.calls.push((delta.index, block));
            block
        });
        if let Some(call) = partial.call(block).filter(|call| call.name.is_empty()) {
            call.name = name;
        }
        partial.append(block, &arguments);
        if let Some(extra) = delta.extra_content {
            partial.set_opaque(block, wrap_opaque(Api::Chat, &extra));
        }
    }
}

/// Servers add words of their own to OpenAI's, and Gemini puts a prefix before some. An unknown word is a normal end.
fn finish_reason_of(word: &str) -> FinishReason {
    const BROKEN: &[&str] =
        &["malformed_function_call", "unexpected_tool_call", "insufficient_system_resource", "network_error", "abort"];
    const FILTERED: &[&str] = &[
        "content_filter",
        "safety",
        "recitation",
        "prohibited_content",
        "blocklist",
        "spii",
        "sensitive",
        "guardrail",
    ];
    let word = word.to_lowercase();
    match word.as_str() {
        "length" | "max_tokens" => FinishReason::CutOff,
        "model_length" | "model_context_window_exceeded" => FinishReason::WindowFull,
        "refusal" => FinishReason::Refused,
        _ if FILTERED.iter().any(|part| word.contains(part)) => FinishReason::Filtered,
        _ => {
            BROKEN.iter().copied().find(|part| word.contains(part)).map_or(FinishReason::Finished, FinishReason::Broken)
        }
    }
}

/// Whether a fragment begins a new call. Indexes may be missing or all zero, and ids may be missing or new on each
/// fragment, so neither decides alone.
fn starts_another(call: &ToolCall, id: &str, name: &str, has_index: bool) -> bool {
    if name.is_empty() || call.name.is_empty() || (!id.is_empty() && id == call.id.0) {
        return false;
    }
    name != call.name || (!id.is_empty() && !has_index) || serde_json::from_str::<&RawValue>(&call.arguments).is_ok()
}
