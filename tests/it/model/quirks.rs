//! The ways in which servers stray from their dialect, and what some of them want sent back.

use serde_json::{Value, json};

use super::{ask, lines, run_with};
use crate::support::model::*;
use crate::support::scratch::Scratch;

fn events(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// A Chat stream of these deltas, with no finish reason.
fn deltas(deltas: Value) -> Step {
    let chunks = deltas.as_array().unwrap().iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    raw(200, events(chunks) + "data: [DONE]\n\n")
}

fn fragments(fragments: &[Value]) -> Step {
    deltas(fragments.iter().map(|fragment| json!({ "tool_calls": [fragment] })).collect())
}

fn glob(arguments: impl Into<Value>) -> Value {
    json!({ "name": "glob", "arguments": arguments.into() })
}

#[test]
fn calls_are_told_apart_however_a_server_numbers_them() {
    let (a, b) = (r#"{"pattern":"a"}"#, r#"{"pattern":"b"}"#);
    let (start, rest) = a.split_at(5);
    let more = |arguments: &str| json!({ "arguments": arguments });
    let streams = [
        ("no index", vec![json!({ "id": "1", "function": glob(a) }), json!({ "id": "2", "function": glob(b) })]),
        (
            "no index or id",
            vec![json!({ "function": glob(start) }), json!({ "function": more(rest) }), json!({ "function": glob(b) })],
        ),
        (
            "index always 0",
            vec![
                json!({ "index": 0, "id": "1", "function": glob(a) }),
                json!({ "index": 0, "id": "2", "function": glob(b) }),
            ],
        ),
        (
            "one id for all",
            vec![
                json!({ "index": 0, "id": "1", "function": glob(a) }),
                json!({ "index": 1, "id": "1", "function": glob(b) }),
            ],
        ),
        (
            "a new id and the name on each fragment, interleaved",
            vec![
                json!({ "index": 0, "id": "1", "function": glob(start) }),
                json!({ "index": 1, "id": "2", "function": glob(b) }),
                json!({ "index": 0, "id": "3", "function": glob(rest) }),
            ],
        ),
        (
            "the name again on an empty last fragment",
            vec![
                json!({ "index": 0, "id": "1", "function": glob(a) }),
                json!({ "index": 0, "function": glob("") }),
                json!({ "index": 1, "id": "2", "function": glob(b) }),
            ],
        ),
        (
            "objects for arguments",
            vec![
                json!({ "index": 0, "function": glob(json!({ "pattern": "a" })) }),
                json!({ "index": 1, "function": glob(json!({ "pattern": "b" })) }),
            ],
        ),
    ];
    for (quirk, stream) in streams {
        // Sent twice, so that ids repeat between replies too.
        let model = Model::script([fragments(&stream), fragments(&stream), says("done")]);
        ask(&model).exits(0);
        let last = model.request(2);
        let arguments: Vec<_> = last.calls().into_iter().map(|(_, arguments)| arguments.to_string()).collect();
        assert_eq!(arguments, [a, b, a, b], "{quirk}");
    }
}

#[test]
fn loose_framing_is_forgiven() {
    let said = r#"{"choices":[{"delta":{"content":"café"},"finish_reason":"stop"}]}"#;
    let in_parts = r#"{"choices":[{"delta":{"content":[{"type":"text","text":"café"}]},"finish_reason":"stop"}]}"#;
    for body in [
        format!(": OPENROUTER PROCESSING\n\ndata: {{\"choices\":[]}}\n\ndata: {said}\n\n"),
        format!("\u{feff}data:{said}\r\n\r\ndata: [DONE]\r\n\r\n"),
        format!("data: {{\"choices\":null,\"error\":null}}\n\ndata: {in_parts}"),
    ] {
        let model = Model::script([body.bytes().fold(raw(200, ""), |step, byte| step.sends([byte]))]);
        assert_eq!(ask(&model).exits(0).stdout, "café\n", "{body}");
    }
}

#[test]
fn a_server_that_keeps_the_stream_open_after_the_end_holds_nothing_up() {
    let finished = events([json!({ "choices": [{ "delta": { "content": "done" }, "finish_reason": "stop" }] })]);
    for body in [finished.clone() + "data: [DONE]\n\n", finished] {
        ask(&Model::script([raw(200, body).hangs()])).exits(0).prints("done");
    }
}

#[test]
fn usage_inside_the_choice_counts() {
    let usage = json!({ "prompt_tokens": 70, "completion_tokens": 3, "prompt_cache_hit_tokens": 64 });
    let chunk = json!({ "choices": [{ "delta": { "content": "x" }, "finish_reason": "stop", "usage": usage }] });
    let ran = Scratch::new().run(&Model::script([raw(200, events([chunk]))]), &["--json", "-p", "hi"]);
    assert_eq!(
        lines(&ran, "turn_end")[0]["usage"],
        json!({ "input": 70, "output": 3, "cache_read": 64, "cache_write": 0 })
    );
}

#[test]
fn a_made_up_name_or_broken_arguments_never_spoil_the_history() {
    for api in Api::ALL {
        let nonsense =
            nothing().calls_raw("files.read <|x|>", "[1]").calls_raw("read", "{path: x}").calls_raw("glob", "");
        let model = Model::script([nonsense, says("sorry")]).api(api);
        ask(&model).exits(0).prints("sorry");
        assert_eq!(model.request(1).results().len(), 3);
    }
}

#[test]
fn chat_reasoning_goes_back_under_the_name_it_came_with() {
    let piece = |text| json!([{ "type": "reasoning.text", "index": 0, "text": text }]);
    let model = Model::script([
        deltas(json!([
            { "reasoning": "Hm", "reasoning_text": "Hm", "reasoning_details": piece("Hm") },
            { "reasoning": "m.", "reasoning_details": piece("m.") },
            { "reasoning_details": [{ "type": "reasoning.text", "index": 0, "signature": "sig" }] },
            { "tool_calls": [{ "index": 0, "id": "1", "function": glob(r#"{"pattern":"*"}"#), "extra_content": { "google": 1 } }] },
        ])),
        says("done"),
    ]);
    ask(&model).exits(0);
    let sent = &model.request(1).body["messages"][2];
    assert_eq!([&sent["reasoning"], &sent["reasoning_text"]], [&json!("Hmm."), &Value::Null]);
    assert_eq!(
        sent["reasoning_details"],
        json!([{ "type": "reasoning.text", "index": 0, "text": "Hmm.", "signature": "sig" }])
    );
    assert_eq!(sent["tool_calls"][0]["extra_content"], json!({ "google": 1 }));
}

/// The messages of the request after a call whose reply was cut off, which puts a user's message after a result.
fn second_request_to(provider: &str, name: &str) -> Value {
    let model = Model::script([calls("glob", json!({ "pattern": "*" })).cut_off(), says("done")]);
    let config = format!("model = \"{provider}/{name}\"\n{}", model.provider(provider));
    run_with(&config, &[], &["-p", "hi"]).exits(0);
    model.request(1).body.clone()
}

#[test]
fn each_hosted_chat_provider_gets_what_it_insists_on() {
    let mistral = second_request_to("mistral", "m");
    let roles: Vec<_> = mistral["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "assistant", "user"]);
    let id = mistral["messages"][3]["tool_call_id"].as_str().unwrap();
    assert!(id.len() == 9 && id.chars().all(char::is_alphanumeric), "{id}");

    assert_eq!(second_request_to("deepseek", "m")["messages"][2]["reasoning_content"], "");

    let call = &second_request_to("gemini", "m")["messages"][2]["tool_calls"][0];
    assert_eq!(call["extra_content"]["google"]["thought_signature"], "skip_thought_signature_validator");

    let messages = &second_request_to("openrouter", "anthropic/claude")["messages"];
    for marked in [&messages[0], &messages[4]] {
        assert_eq!(marked["content"][0]["cache_control"]["type"], "ephemeral");
    }
}

#[test]
fn messages_sends_back_hidden_thinking_but_never_unsigned_thinking() {
    let start = |index, block| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let stream = events([
        start(0, json!({ "type": "thinking", "thinking": "unsigned" })),
        start(1, json!({ "type": "redacted_thinking", "data": "opaque" })),
        start(2, json!({ "type": "text", "text": "\n" })),
        start(3, json!({ "type": "tool_use", "id": "functions.glob:0", "name": "glob", "input": { "pattern": "*" } })),
        json!({ "type": "message_stop" }),
    ]);
    let model = Model::script([raw(200, stream), says("done")]).api(Api::Messages);
    ask(&model).exits(0);
    let sent = &model.request(1).body["messages"][1]["content"];
    assert_eq!(sent[0], json!({ "type": "redacted_thinking", "data": "opaque" }));
    assert_eq!([&sent[1]["input"], &sent[2]], [&json!({ "pattern": "*" }), &Value::Null]);
}

#[test]
fn responses_keeps_a_phase_and_takes_a_reply_that_came_whole() {
    let message =
        json!({ "type": "message", "id": "msg_1", "phase": "commentary", "content": [{ "text": "Looking." }] });
    let call = json!({ "type": "function_call", "id": "fc_1", "call_id": "c", "name": "glob", "arguments": "{}" });
    let stream = events([json!({ "type": "response.completed", "response": { "output": [message, call] } })]);
    let model = Model::script([raw(200, stream), says("done")]).api(Api::Responses);
    ask(&model).exits(0);
    assert_eq!(model.request(1).assistant_texts(), ["Looking."]);
    assert_eq!(model.request(1).body["input"][1]["phase"], "commentary");
}

#[test]
fn a_template_that_wants_turns_taken_gets_them_and_each_request_extends_the_last() {
    let messages = |request: &Request| request.body["messages"].as_array().unwrap().clone();
    let is_refused = move |request: &Request| {
        messages(request).windows(2).any(|pair| pair[0]["role"] == "user" && pair[1]["role"] == "user")
    };
    let model = Model::always(answers(move |request| match request.last_user_text() {
        _ if is_refused(request) => fails(500, "Conversation roles must alternate user/assistant/user/assistant/..."),
        "one" | "three" => nothing(),
        _ => says("Fine."),
    }));
    let ran = Scratch::new().script(&model, &[], "one\ntwo\nthree\n!echo mine\nfour\n");
    assert!(ran.stdout.matches("Fine.").count() == 4 && !ran.stdout.contains("alternate"), "{ran:#?}");

    let (refused, taken): (Vec<_>, Vec<_>) = model.requests().into_iter().partition(is_refused);
    assert_eq!(refused.len(), 1);
    assert!(taken.windows(2).all(|pair| messages(&pair[1]).starts_with(&messages(&pair[0]))));
}
