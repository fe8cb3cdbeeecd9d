//! OpenAI's Chat Completions, and the many servers that speak something like it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::common::{self, CacheControl, CacheDetails, DataUrl, PDF, TextOr, seal, unseal};
use super::{Decoder, Dialect, Flow, Question};
use crate::conversation::{Attachment, Body, CallId, Content, Entry, Exchange, ToolCall};
use crate::model::complaint::Complaint;
use crate::model::draft::{Draft, Ending, Place};
use crate::model::error::Fault;
use crate::model::providers::Vendor;
use crate::protocol::{Api, Usage};

const MAX_ID_BYTES: usize = 40;
/// Gemini wants a signature on each reply's first call, and takes this one for calls that it did not make.
const FOREIGN_CALL: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;

pub struct Chat;

impl Dialect for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn encode(&self, question: &Question) -> Vec<u8> {
        let Question { request, model, vendor, settings, .. } = *question;
        let specs = &request.conversation.epoch().tools;
        let tools = specs.iter().map(|tool| Tool {
            function: Function {
                name: &tool.name,
                description: &tool.description,
                parameters: common::object(&tool.parameters.0),
            },
        });
        let is_openai = vendor == Vendor::OpenAi;
        let body = RequestBody {
            model,
            stream: true,
            // Mistral refuses the field, and reports usage unasked.
            stream_options: (vendor != Vendor::Mistral).then(|| common::object(r#"{"include_usage":true}"#)),
            max_tokens: settings.max_output_tokens.filter(|_| !is_openai),
            max_completion_tokens: settings.max_output_tokens.filter(|_| is_openai),
            reasoning_effort: settings.reasoning_effort.as_deref(),
            prompt_cache_key: is_openai.then_some(request.cache_key),
            tool_choice: (!request.allow_tools && !specs.is_empty()).then_some("none"),
            tools: tools.collect(),
            messages: messages(question),
        };
        common::to_json(&body).into_bytes()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Chunks>::default()
    }
}

#[derive(Serialize)]
struct RequestBody<'a> {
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
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a> {
    System { content: TextOr<'a, Part<'a>> },
    User { content: TextOr<'a, Part<'a>> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: Cow<'a, str>, content: TextOr<'a, Part<'a>> },
}

#[derive(Default, Serialize)]
struct Assistant<'a> {
    content: String,
    /// The text, under the name that it came with.
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheControl>,
    },
    ImageUrl {
        image_url: Image<'a>,
    },
    File {
        file: File<'a>,
    },
}

#[derive(Serialize)]
struct Image<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'a str,
    file_data: DataUrl<'a>,
}

/// How reasoning came, and so how it goes back.
#[derive(Default, Serialize, Deserialize)]
struct Echo<'a> {
    field: Option<&'a str>,
    details: Vec<Value>,
}

fn messages<'a>(question: &Question<'a>) -> Vec<Message<'a>> {
    let conversation = question.request.conversation;
    let system = conversation.epoch().system.as_str();
    let mut messages =
        Vec::from_iter((!system.is_empty()).then(|| Message::System { content: TextOr::Text(system.into()) }));
    let push_user = |messages: &mut Vec<Message<'a>>, content| {
        // Joining two messages would change one that was sent already, so a reply is put between them.
        let reply = match messages.last() {
            Some(Message::Tool { .. }) if question.alternates || question.vendor == Vendor::Mistral => {
                Some("I have the results.")
            }
            Some(Message::User { .. }) if question.alternates => Some("Noted."),
            _ => None,
        };
        messages
            .extend(reply.map(|text| Message::Assistant(Assistant { content: text.into(), ..Assistant::default() })));
        messages.push(Message::User { content });
    };
    for entry in conversation.entries() {
        match &**entry {
            Entry::User(message) => push_user(&mut messages, content(message.wire_text().into(), message.media())),
            Entry::Exchange(exchange) => {
                messages.extend(assistant(exchange, question).map(Message::Assistant));
                messages.extend(exchange.calls().map(|(call, result)| Message::Tool {
                    tool_call_id: id(&call.id, question.vendor),
                    content: TextOr::Text(result.wire_text()),
                }));
                // A tool's message can hold only text.
                if entry.has_media() {
                    let media = exchange.calls().flat_map(|(_, result)| &result.media);
                    push_user(&mut messages, content("The files that the tools returned:".into(), media));
                }
            }
        }
    }
    if question.vendor == Vendor::OpenRouter && question.model.starts_with("anthropic/") {
        mark_for_caching(&mut messages);
    }
    messages
}

fn assistant<'a>(exchange: &'a Exchange, question: &Question) -> Option<Assistant<'a>> {
    let mut message = Assistant::default();
    if question.vendor == Vendor::DeepSeek {
        message.reasoning.insert("reasoning_content", "");
    }
    for block in &exchange.reply().blocks {
        match &block.body {
            Body::Text(text) => message.content += text,
            Body::Reasoning(text) => {
                let echo: Echo = unseal(Api::Chat, block).unwrap_or_default();
                message.reasoning.extend(echo.field.map(|field| (field, text.as_str())));
                message.reasoning_details = echo.details;
            }
            Body::Call(call) => {
                let needs_signature = question.vendor == Vendor::Gemini && message.tool_calls.is_empty();
                message.tool_calls.push(Call {
                    id: id(&call.id, question.vendor),
                    function: Invocation {
                        name: common::tool_name(call),
                        arguments: common::object(&call.arguments).get(),
                    },
                    extra_content: unseal(Api::Chat, block).or(needs_signature.then(|| common::object(FOREIGN_CALL))),
                });
            }
        }
    }
    (!message.content.trim().is_empty() || !message.tool_calls.is_empty()).then_some(message)
}

fn id(id: &CallId, vendor: Vendor) -> Cow<'_, str> {
    common::call_id(id, |id| match vendor {
        Vendor::Mistral => id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()),
        _ => id.len() <= MAX_ID_BYTES,
    })
}

fn content<'a>(text: Cow<'a, str>, media: impl Iterator<Item = &'a Attachment>) -> TextOr<'a, Part<'a>> {
    let parts = media.filter_map(|attachment| match &attachment.content {
        Content::Text(_) => None,
        Content::Image { media_type, base64 } => {
            Some(Part::ImageUrl { image_url: Image { url: DataUrl { media_type, base64 } } })
        }
        Content::Pdf { base64 } => Some(Part::File {
            file: File { filename: &attachment.name, file_data: DataUrl { media_type: PDF, base64 } },
        }),
    });
    TextOr::with_media(text, parts, |text| Part::Text { text, cache_control: None })
}

/// Claude caches nothing unasked. The system prompt and the last message get the marker.
fn mark_for_caching(messages: &mut [Message]) {
    let [first, .., last] = messages else { return };
    for message in [first, last] {
        if let Message::System { content } | Message::User { content } | Message::Tool { content, .. } = message
            && let TextOr::Text(text) = content
        {
            let text = std::mem::take(text);
            *content = TextOr::Parts(vec![Part::Text { text, cache_control: Some(CacheControl::Ephemeral) }]);
        }
    }
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Option<&'a str>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    content: Option<Said>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_text: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<CallDelta<'a>>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Said {
    Text(String),
    Parts(Vec<Said>),
    Part { text: Option<String>, thinking: Option<Box<Said>> },
}

#[derive(Deserialize)]
struct CallDelta<'a> {
    index: Option<i64>,
    id: Option<String>,
    #[serde(borrow)]
    function: Option<FunctionDelta<'a>>,
    extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta<'a> {
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<CacheDetails>,
    prompt_cache_hit_tokens: Option<u64>,
}

#[derive(Default)]
struct Chunks {
    text: Option<Place>,
    reasoning: Option<Place>,
    echo: Echo<'static>,
    /// With the index that the server gave each.
    calls: Vec<(Option<i64>, Place)>,
}

impl Decoder for Chunks {
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Fault> {
        let chunk: Chunk = serde_json::from_str(data)?;
        let choice = chunk.choices.into_iter().flatten().next();
        let Choice { delta, finish_reason, usage } =
            choice.unwrap_or(Choice { delta: None, finish_reason: None, usage: None });
        if chunk.error.is_some() || finish_reason == Some("error") {
            return Err(Fault::Complaint(Complaint::of_event(data)));
        }
        if let Some(delta) = delta {
            self.take_delta(delta, draft);
        }
        match finish_reason {
            None | Some("") => {}
            Some("length" | "model_length") => draft.ending = Some(Ending::CutOff),
            Some("content_filter") => draft.ending = Some(Ending::Filtered),
            Some(_) => draft.ending = draft.ending.or(Some(Ending::Finished)),
        }
        if let Some(counts) = chunk.usage.or(usage) {
            let cache = counts.prompt_tokens_details.unwrap_or_default();
            draft.usage = Usage {
                input: counts.prompt_tokens.unwrap_or(0),
                output: counts.completion_tokens.unwrap_or(0),
                cache_read: cache.cached_tokens.or(counts.prompt_cache_hit_tokens).unwrap_or(0),
                cache_write: cache.cache_write_tokens.unwrap_or(0),
            };
        }
        Ok(Flow::More)
    }

    fn finish(&mut self, draft: &mut Draft) {
        if self.echo.field.is_some() || !self.echo.details.is_empty() {
            let place = *self.reasoning.get_or_insert_with(|| draft.open_reasoning());
            draft.set_opaque(place, seal(Api::Chat, &self.echo));
        }
    }
}

impl Chunks {
    fn take_delta(&mut self, delta: Delta, draft: &mut Draft) {
        // Some servers send the same reasoning under two names.
        let names = [
            ("reasoning_content", delta.reasoning_content),
            ("reasoning", delta.reasoning),
            ("reasoning_text", delta.reasoning_text),
        ];
        if let Some((name, Some(text))) =
            names.into_iter().find(|(_, text)| text.as_ref().is_some_and(|t| !t.is_empty()))
        {
            self.echo.field.get_or_insert(name);
            self.take_said(Said::Text(text), true, draft);
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            common::join_detail(&mut self.echo.details, detail);
        }
        for said in delta.content.into_iter().chain(delta.refusal.map(Said::Text)) {
            self.take_said(said, false, draft);
        }
        for call in delta.tool_calls.into_iter().flatten() {
            self.take_call(call, draft);
        }
    }

    fn take_said(&mut self, said: Said, is_reasoning: bool, draft: &mut Draft) {
        match said {
            Said::Text(text) if text.is_empty() => {}
            Said::Text(text) => {
                let place = match is_reasoning {
                    true => *self.reasoning.get_or_insert_with(|| draft.open_reasoning()),
                    false => *self.text.get_or_insert_with(|| draft.open_text()),
                };
                draft.append(place, &text);
            }
            Said::Parts(parts) => parts.into_iter().for_each(|part| self.take_said(part, is_reasoning, draft)),
            Said::Part { thinking: Some(thought), .. } => self.take_said(*thought, true, draft),
            Said::Part { text, .. } => self.take_said(Said::Text(text.unwrap_or_default()), is_reasoning, draft),
        }
    }

    fn take_call(&mut self, delta: CallDelta, draft: &mut Draft) {
        let FunctionDelta { name, arguments } = delta.function.unwrap_or_default();
        let (id, name) = (delta.id.unwrap_or_default(), name.unwrap_or_default());
        let arguments = arguments.map(common::arguments_text).unwrap_or_default();
        let known = self.calls.iter().rev().find(|(index, _)| delta.index.is_none() || *index == delta.index);
        let adds_nothing = id.is_empty() && arguments.is_empty() && delta.index.is_some();
        let continued = known.map(|(_, place)| *place).filter(|place| {
            draft
                .call(*place)
                .is_some_and(|call| adds_nothing || !starts_another(call, &id, &name, delta.index.is_some()))
        });
        let place = continued.unwrap_or_else(|| {
            let place = draft.open_call(id, name.clone());
            self.calls.push((delta.index, place));
            place
        });
        if let Some(call) = draft.call(place).filter(|call| call.name.is_empty()) {
            call.name = name;
        }
        draft.append(place, &arguments);
        if let Some(extra) = delta.extra_content {
            draft.set_opaque(place, seal(Api::Chat, &extra));
        }
    }
}

/// Indexes may be missing or all zero, and ids missing or new on each fragment, so neither decides alone.
fn starts_another(call: &ToolCall, id: &str, name: &str, has_index: bool) -> bool {
    if name.is_empty() || call.name.is_empty() || (!id.is_empty() && id == call.id.0) {
        return false;
    }
    name != call.name || (!id.is_empty() && !has_index) || serde_json::from_str::<&RawValue>(&call.arguments).is_ok()
}
