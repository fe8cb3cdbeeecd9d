//! OpenAI's Responses, used statelessly: nothing is stored there, and every request holds the whole history.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::common::{self, CacheDetails, DataUrl, PDF, TextOr, seal, unseal};
use super::{Decoder, Dialect, Flow, Question};
use crate::conversation::{Attachment, Body, CallId, Content, Conversation, Entry, Reply};
use crate::model::complaint::Complaint;
use crate::model::draft::{Draft, Ending, Place};
use crate::model::error::Fault;
use crate::protocol::{Api, Usage};

const MAX_ID_BYTES: usize = 64;

pub struct Responses;

impl Dialect for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn encode(&self, question: &Question) -> Vec<u8> {
        let Question { request, model, settings, .. } = *question;
        let epoch = request.conversation.epoch();
        let tools = epoch.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: &tool.description,
            parameters: common::object(&tool.parameters.0),
            strict: false,
        });
        let body = RequestBody {
            model,
            stream: true,
            store: false,
            // GPT-4 models don't reason, and may refuse to be asked for it.
            include: if model.starts_with("gpt-4") { &[] } else { &["reasoning.encrypted_content"] },
            max_output_tokens: settings.max_output_tokens,
            reasoning: settings.reasoning_effort.as_deref().map(|effort| Reasoning { effort, summary: "auto" }),
            prompt_cache_key: crate::text::head(request.cache_key, MAX_ID_BYTES),
            tool_choice: (!request.allow_tools && !epoch.tools.is_empty()).then_some("none"),
            tools: tools.collect(),
            instructions: &epoch.system,
            input: input(request.conversation),
        };
        common::to_json(&body).into_bytes()
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<Events>::default()
    }
}

#[derive(Serialize)]
struct RequestBody<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    include: &'a [&'a str],
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning<'a>>,
    prompt_cache_key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    instructions: &'a str,
    input: Vec<Input<'a>>,
}

#[derive(Serialize)]
struct Reasoning<'a> {
    effort: &'a str,
    summary: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Input<'a> {
    Message {
        role: &'a str,
        content: TextOr<'a, Part<'a>>,
        #[serde(flatten)]
        label: Label,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        arguments: &'a str,
        #[serde(flatten)]
        label: Label,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: TextOr<'a, Part<'a>>,
    },
    /// Just as it came.
    #[serde(untagged)]
    Reasoning(&'a RawValue),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Part<'a> {
    #[serde(rename = "input_text")]
    Text { text: Cow<'a, str> },
    #[serde(rename = "input_image")]
    Image { image_url: DataUrl<'a>, detail: &'a str },
    #[serde(rename = "input_file")]
    File { filename: &'a str, file_data: DataUrl<'a> },
    #[serde(rename = "output_text")]
    Said { text: &'a str, annotations: [(); 0] },
}

/// What the server noted on a message or a call, and wants back.
#[derive(Default, Serialize, Deserialize)]
struct Label {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<String>,
}

fn input(conversation: &Conversation) -> Vec<Input<'_>> {
    let mut items = Vec::new();
    for entry in conversation.entries() {
        match &**entry {
            Entry::User(message) => {
                let content = content(message.wire_text().into(), message.media());
                items.push(Input::Message { role: "user", content, label: Label::default() });
            }
            Entry::Exchange(exchange) => {
                items.extend(replay(exchange.reply()));
                items.extend(exchange.calls().map(|(call, result)| Input::FunctionCallOutput {
                    call_id: id(&call.id),
                    output: content(result.wire_text(), result.media.iter()),
                }));
            }
        }
    }
    items
}

/// The server refuses reasoning without the item after it, and an item's id without the reasoning before it.
fn replay(reply: &Reply) -> Vec<Input<'_>> {
    let mut items = Vec::new();
    for block in &reply.blocks {
        let follows_reasoning = items.iter().any(|item| matches!(item, Input::Reasoning(_)));
        let label = || {
            let label: Label = unseal(Api::Responses, block).unwrap_or_default();
            if follows_reasoning { label } else { Label { phase: label.phase, ..Label::default() } }
        };
        items.extend(match &block.body {
            Body::Reasoning(_) => unseal(Api::Responses, block).map(Input::Reasoning),
            Body::Text(text) if text.trim().is_empty() => None,
            Body::Text(text) => {
                let content = TextOr::Parts(vec![Part::Said { text, annotations: [] }]);
                Some(Input::Message { role: "assistant", content, label: label() })
            }
            Body::Call(call) => Some(Input::FunctionCall {
                call_id: id(&call.id),
                name: common::tool_name(call),
                arguments: common::object(&call.arguments).get(),
                label: label(),
            }),
        });
    }
    while items.pop_if(|item| matches!(item, Input::Reasoning(_))).is_some() {}
    items
}

fn content<'a>(text: Cow<'a, str>, media: impl Iterator<Item = &'a Attachment>) -> TextOr<'a, Part<'a>> {
    let parts = media.filter_map(|attachment| match &attachment.content {
        Content::Text(_) => None,
        Content::Image { media_type, base64 } => {
            Some(Part::Image { image_url: DataUrl { media_type, base64 }, detail: "auto" })
        }
        Content::Pdf { base64 } => {
            Some(Part::File { filename: &attachment.name, file_data: DataUrl { media_type: PDF, base64 } })
        }
    });
    TextOr::with_media(text, parts, |text| Part::Text { text })
}

fn id(id: &CallId) -> Cow<'_, str> {
    common::call_id(id, |id| id.len() <= MAX_ID_BYTES && id.chars().all(common::is_name_char))
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default)]
    kind: &'a str,
    output_index: Option<u64>,
    item_id: Option<String>,
    summary_index: Option<u64>,
    delta: Option<String>,
    item: Option<&'a RawValue>,
    #[serde(borrow)]
    response: Option<Outcome<'a>>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Outcome<'a> {
    #[serde(borrow)]
    output: Option<Vec<&'a RawValue>>,
    usage: Option<Counts>,
    incomplete_details: Option<Shortfall>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Shortfall {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<CacheDetails>,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: Option<String>,
    status: Option<String>,
    phase: Option<String>,
    call_id: Option<String>,
    name: Option<String>,
    arguments: Option<&'a RawValue>,
    content: Option<Vec<Words>>,
    summary: Option<Vec<Words>>,
}

#[derive(Deserialize)]
struct Words {
    #[serde(alias = "refusal")]
    text: Option<String>,
}

/// How the server refers to an item. llama.cpp gives no index, Ollama reuses one, and gateways may change ids.
struct Key {
    index: Option<u64>,
    id: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Message,
    Reasoning,
    Call,
}

struct Known {
    kind: Kind,
    key: Key,
    place: Place,
    is_done: bool,
}

#[derive(Default)]
struct Events {
    items: Vec<Known>,
}

impl Decoder for Events {
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Fault> {
        let event: Event = serde_json::from_str(data)?;
        if event.kind == "error" || event.error.is_some() {
            return Err(Fault::Complaint(Complaint::of_event(data)));
        }
        let name = event.kind.trim_start_matches("response.");
        let (kind, delta) = match (name, event.item, event.response) {
            ("output_text.delta" | "refusal.delta", ..) => (Kind::Message, event.delta),
            ("reasoning_summary_text.delta" | "reasoning_text.delta", ..) => (Kind::Reasoning, event.delta),
            ("reasoning_summary_part.added", ..) if event.summary_index > Some(0) => {
                (Kind::Reasoning, Some("\n\n".into()))
            }
            ("function_call_arguments.delta", ..) => (Kind::Call, event.delta),
            ("output_item.added" | "output_item.done", Some(item), _) => {
                self.take_item(item, event.output_index, name == "output_item.done", draft)?;
                return Ok(Flow::More);
            }
            ("failed", _, outcome) => {
                let error = outcome.and_then(|outcome| outcome.error).map_or("the response failed", RawValue::get);
                return Err(Fault::Complaint(Complaint::of_event(error)));
            }
            ("completed" | "incomplete", _, Some(outcome)) => return self.end(outcome, name == "completed", draft),
            _ => return Ok(Flow::More),
        };
        let place = self.place(kind, Key { index: event.output_index, id: event.item_id }, draft);
        draft.append(place, &delta.unwrap_or_default());
        Ok(Flow::More)
    }
}

impl Events {
    fn place(&mut self, kind: Kind, key: Key, draft: &mut Draft) -> Place {
        let same_kind = || self.items.iter().rev().filter(|known| known.kind == kind);
        let by_id = same_kind().find(|known| key.id.is_some() && known.key.id == key.id);
        let could_be = |known: &&Known| known.key.index == key.index && (key.index.is_some() || key.id.is_none());
        if let Some(known) = by_id.or_else(|| same_kind().filter(|known| !known.is_done).find(could_be)) {
            return known.place;
        }
        let place = match kind {
            Kind::Message => draft.open_text(),
            Kind::Reasoning => draft.open_reasoning(),
            Kind::Call => draft.open_call(String::new(), String::new()),
        };
        self.items.push(Known { kind, key, place, is_done: false });
        place
    }

    fn take_item(&mut self, raw: &RawValue, index: Option<u64>, is_done: bool, draft: &mut Draft) -> Result<(), Fault> {
        let item: Item = serde_json::from_str(raw.get())?;
        let join = |words: Option<Vec<Words>>, between: &str| {
            words.into_iter().flatten().filter_map(|words| words.text).collect::<Vec<_>>().join(between)
        };
        let (kind, whole) = match item.kind {
            "message" => (Kind::Message, join(item.content, "")),
            "reasoning" => (Kind::Reasoning, join(item.summary.filter(|s| !s.is_empty()).or(item.content), "\n\n")),
            "function_call" => (Kind::Call, item.arguments.map(common::arguments_text).unwrap_or_default()),
            _ => return Ok(()),
        };
        let place = self.place(kind, Key { index, id: item.id.clone().or(item.call_id.clone()) }, draft);
        if let Some(call) = draft.call(place) {
            call.id = CallId(item.call_id.unwrap_or_default());
            call.name = item.name.unwrap_or_default();
        }
        if is_done {
            self.items.iter_mut().for_each(|known| known.is_done |= known.place == place);
            draft.settle(place, &whole);
            let label = Label { id: item.id, status: item.status, phase: item.phase };
            let opaque =
                if kind == Kind::Reasoning { seal(Api::Responses, &raw) } else { seal(Api::Responses, &label) };
            draft.set_opaque(place, opaque);
        }
        Ok(())
    }

    fn end(&mut self, outcome: Outcome, is_complete: bool, draft: &mut Draft) -> Result<Flow, Fault> {
        if self.items.is_empty() {
            for (index, item) in (0..).zip(outcome.output.unwrap_or_default()) {
                self.take_item(item, Some(index), true, draft)?;
            }
        }
        if let Some(counts) = outcome.usage {
            let cache = counts.input_tokens_details.unwrap_or_default();
            draft.usage = Usage {
                input: counts.input_tokens.unwrap_or(0),
                output: counts.output_tokens.unwrap_or(0),
                cache_read: cache.cached_tokens.unwrap_or(0),
                cache_write: cache.cache_write_tokens.unwrap_or(0),
            };
        }
        draft.ending = Some(match outcome.incomplete_details.and_then(|details| details.reason).as_deref() {
            Some("content_filter") => Ending::Filtered,
            None if is_complete => Ending::Unsure,
            _ => Ending::CutOff,
        });
        Ok(Flow::Done)
    }
}
