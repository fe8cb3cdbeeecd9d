//! This module serves Anthropic's Messages API. A thinking block's signature covers all that came before its message.

use serde_json::{Value, json};

use super::*;

/// This is the `messages` dialect.
pub struct Messages;

impl Dialect for Messages {
    fn path(&self) -> &'static str {
        "/messages"
    }

    fn read(&self, request: &Received) -> Validated<History> {
        let body = &request.body;
        require!(request.header("anthropic-version").is_some(), "the anthropic-version header is required");
        require!(body["max_tokens"].is_u64(), "`max_tokens` is required");
        require!(list(&body["tools"]).iter().all(|tool| tool["input_schema"]["type"] == "object"), "bad input_schema");
        let blocks = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
        let markers = blocks.chain(list(&body["system"])).filter(|block| !block["cache_control"].is_null());
        require!(markers.count() <= 4, "at most 4 blocks may have cache_control");

        let system = list(&body["system"]).iter().map(text).collect::<Validated<String>>()?;
        let mut items = Vec::new();
        for (message, role) in list(&body["messages"]).iter().zip(["user", "assistant"].into_iter().cycle()) {
            let (blocks, before) = (list(&message["content"]), items.len());
            require!(message["role"] == role, "roles must alternate, starting with the user");
            require!(!blocks.is_empty(), "a message is empty");
            for block in blocks {
                match (role, block["type"].as_str()) {
                    ("assistant", Some("text")) => items.push(Item::Said(text(block)?)),
                    ("assistant", Some("thinking")) => {
                        let thought = string(block, "thinking")?;
                        let right = signature(request, &system, &items[..before], &thought);
                        require!(block["signature"] == right, "a thinking block is bound to a different conversation");
                        items.push(Item::Thought(thought));
                    }
                    ("assistant", Some("redacted_thinking")) => items.push(Item::Thought(string(block, "data")?)),
                    ("assistant", Some("tool_use")) => {
                        let id = string(block, "id")?;
                        require!(is_name(&id, 64), "the id {id:?} is invalid");
                        items.push(Item::Call { id, tool: string(block, "name")?, arguments: block["input"].clone() });
                    }
                    ("user", Some("tool_result")) => {
                        let content = match &block["content"] {
                            Value::String(text) => vec![Item::User(text.clone())],
                            parts => list(parts).iter().map(user_part).collect::<Validated<_>>()?,
                        };
                        items.extend(result(string(block, "tool_use_id")?, content));
                    }
                    ("user", _) => items.push(user_part(block)?),
                    (_, kind) => return Err(format!("unexpected block {kind:?}")),
                }
            }
            require!(!matches!(items.last(), Some(Item::Thought(_))), "a message may not end in thinking");
        }
        Ok(History { system, items })
    }

    fn overflow(&self, tokens: usize, window: usize) -> String {
        format!("prompt is too long: {tokens} tokens > {window} maximum")
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
        json!({ "type": "error", "error": { "type": kind, "message": message } })
    }

    fn stream_error(&self, message: &str) -> String {
        event(json!({ "type": "error", "error": { "type": "overloaded_error", "message": message } }))
    }

    fn begin(&self) -> String {
        let message = json!({ "role": "assistant", "content": [], "usage": { "input_tokens": 0, "output_tokens": 0 } });
        event(json!({ "type": "message_start", "message": message })) + &event(json!({ "type": "ping" }))
    }

    fn open(&self, block: &Block) -> String {
        let start = match &block.part {
            BlockKind::Text => json!({ "type": "text", "text": "" }),
            BlockKind::Thought => json!({ "type": "thinking", "thinking": "", "signature": "" }),
            BlockKind::Call(name) => {
                json!({ "type": "tool_use", "id": format!("toolu_{}", block.id), "name": name, "input": {} })
            }
        };
        event(json!({ "type": "content_block_start", "index": block.index, "content_block": start }))
    }

    fn delta(&self, block: &Block, piece: &str) -> String {
        let delta = match block.part {
            BlockKind::Text => json!({ "type": "text_delta", "text": piece }),
            BlockKind::Thought => json!({ "type": "thinking_delta", "thinking": piece }),
            BlockKind::Call(_) => json!({ "type": "input_json_delta", "partial_json": piece }),
        };
        event(json!({ "type": "content_block_delta", "index": block.index, "delta": delta }))
    }

    fn close(&self, block: &Block, request: &Received) -> String {
        let stop = event(json!({ "type": "content_block_stop", "index": block.index }));
        if block.part != BlockKind::Thought {
            return stop;
        }
        let signature = signature(request, &request.system, &request.items, &block.content);
        let delta = json!({ "type": "signature_delta", "signature": signature });
        event(json!({ "type": "content_block_delta", "index": block.index, "delta": delta })) + &stop
    }

    fn end(&self, ending: Ending, has_calls: bool) -> String {
        let reason = match (ending.cut_off, has_calls) {
            (true, _) => "max_tokens",
            (_, true) => "tool_use",
            _ => "end_turn",
        };
        let usage = json!({
            "input_tokens": ending.input - ending.cached,
            "cache_read_input_tokens": ending.cached,
            "output_tokens": ending.output,
        });
        event(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }))
            + &event(json!({ "type": "message_stop" }))
    }
}

fn signature(request: &Received, system: &str, before: &[Item], thought: &str) -> String {
    sign((request.model(), system, &request.body["tools"], before, thought))
}

fn text(block: &Value) -> Validated<String> {
    let text = string(block, "text")?;
    require!(!text.trim().is_empty(), "text content blocks must be non-empty");
    Ok(text)
}

fn user_part(block: &Value) -> Validated<Item> {
    let source = &block["source"];
    match block["type"].as_str() {
        Some("text") => text(block).map(Item::User),
        Some("image" | "document") if source["type"] == "base64" => {
            Ok(Item::Media { media_type: string(source, "media_type")?, base64: string(source, "data")? })
        }
        kind => Err(format!("unexpected block {kind:?}")),
    }
}
