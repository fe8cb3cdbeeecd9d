//! This module speaks OpenAI's Responses API. Nothing is stored on the server, so every request holds the whole
//! history.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::common::{self, CacheDetails, DataUrl, PDF, ReportedCost, TextOr, unwrap_opaque, wrap_opaque};
use super::patch_tool;
use super::{DecodeProgress, Dialect, EventDecoder, WireRequest};
use crate::model::api_error::ApiError;
use crate::model::error::RequestError;
use crate::model::known::ThinkingStyle;
use crate::model::partial_reply::{BlockIndex, FinishReason, PartialReply};
use crate::protocol::{Api, ToolStatus, Usage};
use crate::session::conversation::{Attachment, Body, CallId, Content, Conversation, Entry, Epoch, Reply};

const MAX_ID_BYTES: usize = 64;

/// This is the dialect of the Responses API.
pub struct ResponsesDialect;

impl Dialect for ResponsesDialect {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn encode(&self, wire: &WireRequest) -> Vec<u8> {
        let WireRequest { request, model, known, max_output_tokens, effort, .. } = *wire;
        let thinks = known.is_some_and(|known| known.thinking != ThinkingStyle::Never);
        let epoch = request.conversation.epoch();
        let tools = epoch.tools.iter().map(|tool| match tool.name.as_str() {
            patch_tool::NAME => ResponsesTool::ApplyPatch,
            name => ResponsesTool::Function {
                name,
                description: &tool.description,
                parameters: common::object(&tool.parameters.0),
                strict: false,
            },
        });
        let body = ResponsesRequest {
            model,
            stream: true,
            store: false,
            // GPT-4 models don't reason, and may refuse to be asked for it.
            include: if model.starts_with("gpt-4") { &[] } else { &["reasoning.encrypted_content"] },
            max_output_tokens,
            // The summary is all that can be shown of a long thought.
            reasoning: (thinks || effort.is_some()).then_some(ResponsesReasoning { effort, summary: "auto" }),
            prompt_cache_key: crate::util::text::head(request.cache_key, MAX_ID_BYTES),
            tool_choice: (!request.allow_tools && !epoch.tools.is_empty()).then_some("none"),
            tools: tools.collect(),
            instructions: &epoch.system,
            input: input(request.conversation),
        };
        common::to_json(&body).into_bytes()
    }

    fn decoder(&self) -> Box<dyn EventDecoder> {
        Box::<ResponsesDecoder>::default()
    }
}

#[derive(Serialize)]
struct ResponsesRequest<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    include: &'a [&'a str],
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<ResponsesReasoning<'a>>,
    prompt_cache_key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<ResponsesTool<'a>>,
    instructions: &'a str,
    input: Vec<ResponsesInput<'a>>,
}

#[derive(Serialize)]
struct ResponsesReasoning<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'a str>,
    summary: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponsesTool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a RawValue, strict: bool },
    ApplyPatch,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponsesInput<'a> {
    Message {
        role: &'a str,
        content: TextOr<'a, ResponsesPart<'a>>,
        #[serde(flatten)]
        metadata: ItemMetadata,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        arguments: &'a str,
        #[serde(flatten)]
        metadata: ItemMetadata,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: TextOr<'a, ResponsesPart<'a>>,
    },
    ApplyPatchCall {
        call_id: Cow<'a, str>,
        operation: &'a RawValue,
        #[serde(flatten)]
        metadata: ItemMetadata,
    },
    ApplyPatchCallOutput {
        call_id: Cow<'a, str>,
        status: &'a str,
        output: Cow<'a, str>,
    },
    /// Reasoning is sent back exactly as it arrived.
    #[serde(untagged)]
    Reasoning(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum ResponsesPart<'a> {
    #[serde(rename = "input_text")]
    Text { text: Cow<'a, str> },
    #[serde(rename = "input_image")]
    Image { image_url: DataUrl<'a>, detail: &'a str },
    #[serde(rename = "input_file")]
    File { filename: &'a str, file_data: DataUrl<'a> },
    #[serde(rename = "output_text")]
    OutputText { text: &'a str, annotations: [(); 0] },
}

/// These are the fields that the server set on a message or a call, and expects back in the history.
#[derive(Default, Serialize, Deserialize)]
struct ItemMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<String>,
}

fn input(conversation: &Conversation) -> Vec<ResponsesInput<'_>> {
    let mut items = Vec::new();
    for entry in conversation.entries() {
        match &**entry {
            Entry::User(message) => items.push(user_message(content(message.wire_texts(), message.media()))),
            Entry::Exchange(exchange) => {
                items.extend(replay(exchange.reply(), conversation.epoch()));
                items.extend(exchange.calls().map(|(call, result)| {
                    match patch_tool::operation(call, conversation.epoch()) {
                        Some(_) => ResponsesInput::ApplyPatchCallOutput {
                            call_id: id(&call.id),
                            status: if result.status == ToolStatus::Done { "completed" } else { "failed" },
                            output: result.wire_text(),
                        },
                        None => ResponsesInput::FunctionCallOutput {
                            call_id: id(&call.id),
                            output: content([result.wire_text()], result.media.iter()),
                        },
                    }
                }));
                let remarks = exchange.wire_remarks();
                items.extend((!remarks.is_empty()).then(|| user_message(content(remarks, std::iter::empty()))));
            }
        }
    }
    items
}

fn user_message<'a>(content: TextOr<'a, ResponsesPart<'a>>) -> ResponsesInput<'a> {
    ResponsesInput::Message { role: "user", content, metadata: ItemMetadata::default() }
}

/// The server refuses reasoning without the item after it, and an item's id without the reasoning before it.
fn replay<'a>(reply: &'a Reply, epoch: &Epoch) -> Vec<ResponsesInput<'a>> {
    let mut items = Vec::new();
    for block in &reply.blocks {
        let follows_reasoning = items.iter().any(|item| matches!(item, ResponsesInput::Reasoning(_)));
        let metadata = || {
            let metadata: ItemMetadata = unwrap_opaque(Api::Responses, block).unwrap_or_default();
            if follows_reasoning { metadata } else { ItemMetadata { phase: metadata.phase, ..ItemMetadata::default() } }
        };
        items.extend(match &block.body {
            Body::Reasoning(_) => unwrap_opaque(Api::Responses, block).map(ResponsesInput::Reasoning),
            Body::Text(text) if text.trim().is_empty() => None,
            Body::Text(text) => {
                // OpenAI's types allow `output_text` only in a message that has its id.
                let metadata = metadata();
                let content = match metadata.id {
                    Some(_) => TextOr::Parts(vec![ResponsesPart::OutputText { text, annotations: [] }]),
                    None => TextOr::Text(text.into()),
                };
                Some(ResponsesInput::Message { role: "assistant", content, metadata })
            }
            Body::Call(call) if let Some(operation) = patch_tool::operation(call, epoch) => {
                let metadata = ItemMetadata { status: Some("completed".into()), ..metadata() };
                Some(ResponsesInput::ApplyPatchCall { call_id: id(&call.id), operation, metadata })
            }
            Body::Call(call) => Some(ResponsesInput::FunctionCall {
                call_id: id(&call.id),
                name: common::tool_name(call),
                arguments: common::object(&call.arguments).get(),
                metadata: metadata(),
            }),
        });
    }
    while items.pop_if(|item| matches!(item, ResponsesInput::Reasoning(_))).is_some() {}
    items
}

fn content<'a>(
    texts: impl IntoIterator<Item = impl Into<Cow<'a, str>>>,
    media: impl Iterator<Item = &'a Attachment>,
) -> TextOr<'a, ResponsesPart<'a>> {
    let parts = media.filter_map(|attachment| match &attachment.content {
        Content::Text(_) => None,
        Content::Image { media_type, base64 } => {
            Some(ResponsesPart::Image { image_url: DataUrl { media_type, base64 }, detail: "auto" })
        }
        Content::Pdf { base64 } => {
            Some(ResponsesPart::File { filename: &attachment.name, file_data: DataUrl { media_type: PDF, base64 } })
        }
    });
    TextOr::with_media(texts, parts, |text| ResponsesPart::Text { text })
}

fn id(id: &CallId) -> Cow<'_, str> {
    common::call_id(id, |id| id.len() <= MAX_ID_BYTES && id.chars().all(common::is_name_char))
}

#[derive(Deserialize)]
struct ResponsesEvent<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    output_index: Option<u64>,
    item_id: Option<String>,
    summary_index: Option<u64>,
    delta: Option<String>,
    item: Option<&'a RawValue>,
    #[serde(borrow)]
    response: Option<ResponsesResult<'a>>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ResponsesResult<'a> {
    #[serde(borrow)]
    output: Option<Vec<&'a RawValue>>,
    usage: Option<ResponsesUsage>,
    incomplete_details: Option<IncompleteDetails>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct IncompleteDetails {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct ResponsesUsage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<CacheDetails>,
    total_tokens: Option<u64>,
    #[serde(flatten)]
    cost: ReportedCost,
}

#[derive(Deserialize)]
struct ResponsesItem<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: Option<String>,
    status: Option<String>,
    phase: Option<String>,
    call_id: Option<String>,
    name: Option<String>,
    arguments: Option<&'a RawValue>,
    operation: Option<&'a RawValue>,
    content: Option<Vec<ResponsesText>>,
    summary: Option<Vec<ResponsesText>>,
}

#[derive(Deserialize)]
struct EncryptedReasoning<'a> {
    id: &'a str,
    #[serde(rename = "encrypted_content")]
    _content: String,
}

#[derive(Deserialize)]
struct ResponsesText {
    text: Option<String>,
    refusal: Option<String>,
}

/// This identifies an output item. Both parts are needed: llama.cpp gives no index, Ollama reuses one, and gateways may
/// change ids.
struct OutputItemKey {
    index: Option<u64>,
    id: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum OutputItemKind {
    Message,
    Reasoning,
    Call,
}

struct TrackedItem {
    kind: OutputItemKind,
    key: OutputItemKey,
    block: BlockIndex,
    is_done: bool,
}

#[derive(Default)]
struct ResponsesDecoder {
    items: Vec<TrackedItem>,
}

impl EventDecoder for ResponsesDecoder {
    fn decode(&mut self, data: &str, partial: &mut PartialReply) -> Result<DecodeProgress, RequestError> {
        let event: ResponsesEvent = serde_json::from_str(data)?;
        if event.kind == "error" || event.error.is_some() {
            return Err(RequestError::Api(ApiError::of_event(data)));
        }
        let name = event.kind.trim_start_matches("response.");
        let (kind, delta) = match (name, event.item, event.response) {
            ("output_text.delta", ..) => (OutputItemKind::Message, event.delta),
            ("reasoning_summary_text.delta" | "reasoning_text.delta", ..) => (OutputItemKind::Reasoning, event.delta),
            ("reasoning_summary_part.added", ..) if event.summary_index > Some(0) => {
                (OutputItemKind::Reasoning, Some("\n\n".into()))
            }
            ("function_call_arguments.delta", ..) => (OutputItemKind::Call, event.delta),
            ("output_item.added" | "output_item.done", Some(item), _) => {
                self.take_item(item, event.output_index, name == "output_item.done", partial)?;
                return Ok(DecodeProgress::More);
            }
            ("failed", _, outcome) => {
                let error = outcome.and_then(|outcome| outcome.error).map_or("the response failed", RawValue::get);
                return Err(RequestError::Api(ApiError::of_event(error)));
            }
            ("completed" | "incomplete", _, Some(outcome)) => return self.end(outcome, name == "completed", partial),
            _ => return Ok(DecodeProgress::More),
        };
        let block = self.block(kind, OutputItemKey { index: event.output_index, id: event.item_id }, partial);
        partial.append(block, &delta.unwrap_or_default());
        Ok(DecodeProgress::More)
    }
}

impl ResponsesDecoder {
    fn block(&mut self, kind: OutputItemKind, key: OutputItemKey, partial: &mut PartialReply) -> BlockIndex {
        let same_kind = || self.items.iter().rev().filter(|known| known.kind == kind);
        let by_id = same_kind().find(|known| key.id.is_some() && known.key.id == key.id);
        let could_be = |known: &&TrackedItem| known.key.index == key.index && (key.index.is_some() || key.id.is_none());
        if let Some(known) = by_id.or_else(|| same_kind().filter(|known| !known.is_done).find(could_be)) {
            return known.block;
        }
        let block = match kind {
            OutputItemKind::Message => partial.open_text(),
            OutputItemKind::Reasoning => partial.open_reasoning(),
            OutputItemKind::Call => partial.open_call(String::new(), String::new()),
        };
        self.items.push(TrackedItem { kind, key, block, is_done: false });
        block
    }

    fn take_item(
        &mut self,
        raw: &RawValue,
        index: Option<u64>,
        is_done: bool,
        partial: &mut PartialReply,
    ) -> Result<(), RequestError> {
        let item: ResponsesItem = serde_json::from_str(raw.get())?;
        for part in item.content.iter().flatten().filter(|_| is_done) {
            partial.add_refusal(part.refusal.as_deref().unwrap_or_default());
        }
        let join = |words: Option<Vec<ResponsesText>>, between: &str| {
            words.into_iter().flatten().filter_map(|words| words.text).collect::<Vec<_>>().join(between)
        };
        let (kind, whole) = match item.kind {
            "message" => (OutputItemKind::Message, join(item.content, "")),
            "reasoning" => {
                (OutputItemKind::Reasoning, join(item.summary.filter(|s| !s.is_empty()).or(item.content), "\n\n"))
            }
            "function_call" => (OutputItemKind::Call, item.arguments.map(common::arguments_text).unwrap_or_default()),
            // Until it is done, the operation is there but its diff is not, and must not pass for a whole call.
            "apply_patch_call" if is_done && item.status.as_deref().is_none_or(|status| status == "completed") => {
                (OutputItemKind::Call, item.operation.map(common::arguments_text).unwrap_or_default())
            }
            _ => return Ok(()),
        };
        let block = self.block(kind, OutputItemKey { index, id: item.id.clone().or(item.call_id.clone()) }, partial);
        if let Some(call) = partial.call(block) {
            call.id = CallId(item.call_id.unwrap_or_default());
            call.name = item.operation.map_or(item.name.unwrap_or_default(), |_| patch_tool::NAME.into());
        }
        if is_done {
            self.items.iter_mut().for_each(|known| known.is_done |= known.block == block);
            partial.set_content(block, &whole);
            let metadata = ItemMetadata { id: item.id, status: item.status, phase: item.phase };
            let opaque = if kind == OutputItemKind::Reasoning {
                wrap_opaque(Api::Responses, &raw)
            } else {
                wrap_opaque(Api::Responses, &metadata)
            };
            partial.set_opaque(block, opaque);
        }
        Ok(())
    }

    fn end(
        &mut self,
        outcome: ResponsesResult,
        is_complete: bool,
        partial: &mut PartialReply,
    ) -> Result<DecodeProgress, RequestError> {
        let was_streamed = !self.items.is_empty();
        for (index, item) in (0..).zip(outcome.output.unwrap_or_default()) {
            if !was_streamed {
                self.take_item(item, Some(index), true, partial)?;
            } else if let Ok(EncryptedReasoning { id, .. }) = serde_json::from_str(item.get())
                && let Some(known) = self.items.iter().find(|known| known.key.id.as_deref() == Some(id))
            {
                // Azure may send the encrypted reasoning only here.
                partial.set_opaque(known.block, wrap_opaque(Api::Responses, &item));
            }
        }
        if let Some(counts) = outcome.usage {
            let cache = counts.input_tokens_details.unwrap_or_default();
            partial.reported_cost = counts.cost.dollars();
            partial.usage = Usage {
                input: counts.input_tokens.unwrap_or(0),
                output: common::output_tokens(counts.input_tokens, counts.output_tokens, counts.total_tokens),
                cache_read: cache.cached_tokens.unwrap_or(0),
                cache_write: cache.cache_write_tokens.unwrap_or(0),
            };
        }
        partial.finish_reason = Some(match outcome.incomplete_details.and_then(|details| details.reason).as_deref() {
            Some("content_filter") => FinishReason::Filtered,
            None if is_complete => FinishReason::MaybeCutOff,
            _ => FinishReason::CutOff,
        });
        Ok(DecodeProgress::Done)
    }
}
