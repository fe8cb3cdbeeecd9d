//! This module serves OpenAI's Responses API, with nothing stored between requests.

use serde_json::{Value, json};

use super::*;

/// This is the `responses` dialect.
pub struct Responses;

impl Dialect for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn read(&self, request: &Received) -> Validated<History> {
        let body = &request.body;
        require!(body["store"] == false, "`store` must be false");
        for tool in list(&body["tools"]) {
            let is_valid =
                tool["type"] == "function" && tool["strict"] == false && tool["parameters"]["type"] == "object";
            require!(is_valid || *tool == json!({ "type": "apply_patch" }), "bad tool {tool}");
        }
        let mut items = Vec::new();
        let mut has_reasoned = false;
        for item in list(&body["input"]) {
            let is_ours =
                item["role"] == "assistant" || item["type"] == "function_call" || item["type"] == "apply_patch_call";
            let follows_thought = matches!(items.last(), Some(Item::Thought(_)));
            require!(!follows_thought || item["id"].is_string(), "reasoning was provided without its following item");
            require!(
                !is_ours || item["id"].is_null() || has_reasoned,
                "{} was provided without its reasoning",
                item["id"]
            );
            has_reasoned = item["type"] == "reasoning" || (is_ours && has_reasoned);
            match (item["type"].as_str(), item["role"].as_str()) {
                (Some("message"), Some("user")) => items.extend(content(&item["content"])?),
                (Some("message"), Some("assistant")) => {
                    let text = if item["id"].is_null() {
                        string(item, "content")?
                    } else {
                        require!(item["content"][0]["type"] == "output_text", "a stored message must hold output_text");
                        string(&item["content"][0], "text")?
                    };
                    items.push(Item::Said(text));
                }
                (Some("reasoning"), _) => {
                    let thought = string(&item["summary"][0], "text")?;
                    let right = sign((request.model(), &thought));
                    require!(item["encrypted_content"] == right, "the encrypted content could not be verified");
                    items.push(Item::Thought(thought));
                }
                (Some("function_call"), _) => {
                    let id = string(item, "call_id")?;
                    require!(is_name(&id, 64) && item["id"].as_str().is_none_or(|id| id.starts_with("fc")), "bad id");
                    items.push(call(id, item)?);
                }
                (Some("function_call_output"), _) => {
                    items.extend(result(string(item, "call_id")?, content(&item["output"])?));
                }
                (Some("apply_patch_call"), _) => {
                    let (id, arguments) = (string(item, "call_id")?, item["operation"].clone());
                    require!(item["status"] == "completed" && arguments["path"].is_string(), "bad call {item}");
                    items.push(Item::Call { id, tool: "apply_patch".into(), arguments });
                }
                (Some("apply_patch_call_output"), _) => {
                    require!(item["status"] == "completed" || item["status"] == "failed", "bad output {item}");
                    items.push(Item::Result { id: string(item, "call_id")?, text: string(item, "output")? });
                }
                kind => return Err(format!("unexpected item {kind:?}")),
            }
        }
        Ok(History { system: string(body, "instructions")?, items })
    }

    fn overflow(&self, _: usize, _: usize) -> String {
        "Your input exceeds the context window of this model. Please adjust your input and try again.".into()
    }

    fn error(&self, status: u16, message: &str) -> Value {
        openai_error(status, message)
    }

    fn stream_error(&self, message: &str) -> String {
        let error = json!({ "code": "server_error", "message": message });
        event(json!({ "type": "response.failed", "response": { "status": "failed", "error": error } }))
    }

    fn begin(&self) -> String {
        event(json!({ "type": "response.created", "response": { "status": "in_progress", "error": null } }))
    }

    fn open(&self, block: &Block) -> String {
        event(json!({ "type": "response.output_item.added", "output_index": block.index, "item": item(block) }))
    }

    fn delta(&self, block: &Block, piece: &str) -> String {
        let kind = match block.part {
            BlockKind::Text => "response.output_text.delta",
            BlockKind::Thought => "response.reasoning_summary_text.delta",
            BlockKind::Call(_) => "response.function_call_arguments.delta",
        };
        event(json!({ "type": kind, "output_index": block.index, "item_id": id(block), "delta": piece }))
    }

    fn close(&self, block: &Block, request: &Received) -> String {
        let mut item = item(block);
        if block.part == BlockKind::Thought && request.body["include"] == json!(["reasoning.encrypted_content"]) {
            item["encrypted_content"] = sign((request.model(), &block.content)).into();
        }
        event(json!({ "type": "response.output_item.done", "output_index": block.index, "item": item }))
    }

    fn end(&self, ending: Ending, _: bool) -> String {
        let usage = json!({
            "input_tokens": ending.input,
            "output_tokens": ending.output,
            "input_tokens_details": { "cached_tokens": ending.cached },
        });
        let details = ending.cut_off.then(|| json!({ "reason": "max_output_tokens" }));
        let kind = if ending.cut_off { "response.incomplete" } else { "response.completed" };
        event(json!({ "type": kind, "response": { "usage": usage, "incomplete_details": details } }))
    }
}

fn id(block: &Block) -> String {
    match block.part {
        BlockKind::Text => format!("msg_{}", block.id),
        BlockKind::Thought => format!("rs_{}", block.id),
        BlockKind::Call(_) => format!("fc_{}", block.id),
    }
}

fn item(block: &Block) -> Value {
    let (id, text) = (id(block), &block.content);
    match &block.part {
        BlockKind::Text => {
            json!({ "type": "message", "id": id, "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        BlockKind::Thought => {
            json!({ "type": "reasoning", "id": id, "summary": [{ "type": "summary_text", "text": text }] })
        }
        BlockKind::Call(name) => {
            let call_id = format!("call_{}", block.id);
            json!({ "type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": text })
        }
    }
}

fn content(content: &Value) -> Validated<Vec<Item>> {
    if let Some(text) = content.as_str() {
        return Ok(vec![Item::User(text.to_owned())]);
    }
    let parts = list(content).iter().map(|part| match part["type"].as_str() {
        Some("input_text") => string(part, "text").map(Item::User),
        Some("input_image") => data_url(&string(part, "image_url")?),
        Some("input_file") => string(part, "filename").and(data_url(&string(part, "file_data")?)),
        kind => Err(format!("unknown part {kind:?}")),
    });
    parts.collect()
}
