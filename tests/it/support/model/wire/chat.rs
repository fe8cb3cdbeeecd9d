//! This module serves OpenAI's Chat Completions API.

use serde_json::{Value, json};

use super::*;

/// This is the `chat` dialect.
pub struct Chat;

impl Dialect for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn read(&self, request: &Received) -> Validated<History> {
        require!(request.body["tools"] != json!([]), "`tools` may not be empty");
        for tool in list(&request.body["tools"]) {
            require!(
                tool["type"] == "function" && tool["function"]["parameters"]["type"] == "object",
                "bad tool {tool}"
            );
        }
        let History { mut system, mut items } = History::default();
        for message in list(&request.body["messages"]) {
            match message["role"].as_str() {
                Some("system") if items.is_empty() => {
                    let content = &message["content"];
                    system += content.as_str().or(content[0]["text"].as_str()).unwrap_or_default();
                }
                Some("user") => items.extend(content(&message["content"])?),
                Some("tool") => {
                    let content = content(&message["content"])?;
                    require!(
                        content.iter().all(|item| matches!(item, Item::User(_))),
                        "a tool's message takes only text"
                    );
                    items.extend(result(string(message, "tool_call_id")?, content));
                }
                Some("assistant") => {
                    require!(!matches!(items.last(), Some(Item::Call { .. })), "calls must be followed by results");
                    // Mistral takes its thinking back as a part before the text.
                    let text = string(message, "content").or_else(|_| string(&message["content"][1], "text"))?;
                    let calls = list(&message["tool_calls"]);
                    require!(!text.is_empty() || !calls.is_empty(), "an assistant's message is empty");
                    require!(message["tool_calls"] != json!([]), "`tool_calls` may not be empty");
                    items
                        .extend(string(message, "reasoning_content").ok().filter(|t| !t.is_empty()).map(Item::Thought));
                    items.extend((!text.is_empty()).then_some(Item::Said(text)));
                    for made in calls {
                        let id = string(made, "id")?;
                        require!(made["type"] == "function" && (1..=40).contains(&id.len()), "bad call {made}");
                        items.push(call(id, &made["function"])?);
                    }
                }
                role => return Err(format!("unexpected role {role:?}")),
            }
        }
        Ok(History { system, items })
    }

    fn overflow(&self, tokens: usize, window: usize) -> String {
        format!("This model's maximum context length is {window} tokens. However, you requested {tokens} tokens.")
    }

    fn error(&self, status: u16, message: &str) -> Value {
        openai_error(status, message)
    }

    fn stream_error(&self, message: &str) -> String {
        format!("data: {}\n\n", openai_error(500, message))
    }

    fn begin(&self) -> String {
        chunk(json!({ "role": "assistant", "content": null }), None)
    }

    fn open(&self, block: &Block) -> String {
        let BlockKind::Call(name) = &block.part else { return String::new() };
        let function = json!({ "name": name, "arguments": "" });
        let id = format!("call_{}", block.id);
        chunk(json!({ "tool_calls": [{ "index": block.calls_before, "id": id, "function": function }] }), None)
    }

    fn delta(&self, block: &Block, piece: &str) -> String {
        let delta = match block.part {
            BlockKind::Text => json!({ "content": piece }),
            BlockKind::Thought => json!({ "reasoning_content": piece }),
            BlockKind::Call(_) => {
                json!({ "tool_calls": [{ "index": block.calls_before, "function": { "arguments": piece } }] })
            }
        };
        chunk(delta, None)
    }

    fn close(&self, _: &Block, _: &Received) -> String {
        String::new()
    }

    fn end(&self, ending: Ending, has_calls: bool) -> String {
        let reason = match (ending.cut_off, has_calls) {
            (true, _) => "length",
            (_, true) => "tool_calls",
            _ => "stop",
        };
        let usage = json!({
            "prompt_tokens": ending.input,
            "completion_tokens": ending.output,
            "prompt_tokens_details": { "cached_tokens": ending.cached },
        });
        let usage = json!({ "choices": [], "usage": usage });
        format!("{}data: {usage}\n\ndata: [DONE]\n\n", chunk(json!({}), Some(reason)))
    }
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish_reason }] }))
}

fn content(content: &Value) -> Validated<Vec<Item>> {
    if let Some(text) = content.as_str() {
        return Ok(vec![Item::User(text.to_owned())]);
    }
    let parts = list(content).iter().map(|part| match part["type"].as_str() {
        Some("text") => string(part, "text").map(Item::User),
        Some("image_url") => data_url(&string(&part["image_url"], "url")?),
        Some("file") => string(&part["file"], "filename").and(data_url(&string(&part["file"], "file_data")?)),
        kind => Err(format!("unknown part {kind:?}")),
    });
    parts.collect()
}
