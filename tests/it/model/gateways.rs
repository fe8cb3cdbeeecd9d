//! Clouds and gateways: key commands, changes to the body, and the examples of docs/models.md.

use serde_json::json;

use super::{config_for, run_in, run_with};
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};
use crate::support::terminal::{Key, Terminal};

/// The example under a heading of docs/models.md, with its server replaced by `model`.
fn example(heading: &str, model: &Model) -> String {
    let (_, section) = include_str!("../../../docs/models.md").split_once(&format!("### {heading}\n")).unwrap();
    let config = section.split("```").nth(1).unwrap().strip_prefix("toml").unwrap();
    let (before, address) = config.split_once("https://").unwrap();
    format!("{before}{}{}", model.origin(), &address[address.find('/').unwrap()..])
}

#[test]
fn the_azure_example_works() {
    let (model, scratch) = (Model::script([says("ok")]), Scratch::new());
    let config = example("Azure", &model);
    scratch.config(config.replace("az account get-access-token", "echo entra-token; :"));
    run_in(&scratch, &[], &["--max-cost", "1", "--effort", "xhigh", "-p", "hi"]).exits(0);
    let request = model.request(0);
    assert_eq!((request.path.as_str(), request.model()), ("/openai/v1/responses", "my-deployment"));
    assert_eq!(request.header("authorization"), Some("Bearer entra-token"));
}

#[test]
fn the_bedrock_example_works() {
    let model = Model::script([says("ok")]);
    run_with(&example("Bedrock", &model), &[("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key")], &["-p", "hi"]).exits(0);
    let request = model.request(0);
    assert_eq!((request.path.as_str(), request.header("x-api-key")), ("/anthropic/v1/messages", Some("bedrock-key")));
    assert_eq!((&request.body["max_tokens"], &request.body["thinking"]["type"]), (&json!(128_000), &json!("adaptive")));
}

#[test]
fn the_gateway_example_works_and_claude_gets_cache_markers() {
    let model = Model::script([says("ok"), says("ok")]);
    let (config, key) = (example("A gateway", &model), [("GATEWAY_KEY", "gateway-key")]);
    run_with(&config, &key, &["-p", "hi"]).exits(0);
    let body = &model.request(0).body;
    assert_eq!((&body["metadata"]["team"], body.get("reasoning_effort")), (&json!("platform"), None));
    assert_eq!(body.to_string().matches("cache_control").count(), 2);

    run_with(&config, &key, &["-m", "gateway/llama", "-p", "hi"]).exits(0);
    assert!(!model.request(1).body.to_string().contains("cache_control"));
}

#[test]
fn a_models_extra_body_and_omit_add_to_its_providers() {
    let model = Model::script([says("ok")]).api(Api::Responses);
    let more = "reasoning_effort = \"low\"\nextra_body = { tier = \"flex\", text = { a = 1, b = 1 } }\nomit = [\"include\"]\n\
                [models.\"work/mock\"]\nextra_body.text.b = [2]\nomit = [\"reasoning.summary\", \"tools.description\"]";
    run_with(&config_for(&model, more), &[], &["-p", "hi"]).exits(0);
    let body = &model.request(0).body;
    assert_eq!((&body["tier"], &body["text"]), (&json!("flex"), &json!({ "a": 1, "b": [2] })));
    assert_eq!((body.get("include"), &body["reasoning"]), (None, &json!({ "effort": "low" })));
    assert!(body["tools"][0]["name"].is_string() && body["tools"][0].get("description").is_none());
}

#[test]
fn a_key_command_runs_once_and_again_after_a_401() {
    let expired = || answers(|request| fails(401, &format!("expired: {}", request.header("authorization").unwrap())));
    let model = Model::script([says("one"), expired(), says("two"), expired(), expired()]);
    let scratch = Scratch::new();
    scratch
        .config(config_for(&model, "api_key_command = 'echo >> runs; echo secret-key-$(grep -c ^ runs); echo notes'"));
    let ran = Running::start(&mut scratch.steerline()).send("a\nb\nc\n").finish();
    let keys: Vec<_> =
        model.requests().iter().map(|request| request.header("authorization").unwrap().to_owned()).collect();
    assert_eq!(keys, [1, 1, 2, 2, 3].map(|run| format!("Bearer secret-key-{run}")));
    let ran = ran.prints("two").warns("expired: Bearer [key]").warns("api_key_command");
    assert!(!(ran.stdout + &ran.stderr + &scratch.read(&scratch.logs()[0])).contains("secret-key"));
}

#[test]
fn a_key_command_that_fails_is_explained_and_nothing_is_sent() {
    for (command, words) in
        [("echo half-a-key; echo not logged in >&2; exit 7", "not logged in"), ("true", "printed no key")]
    {
        let model = Model::script([]);
        let ran = run_with(&config_for(&model, &format!("api_key_command = '{command}'")), &[], &["-p", "hi"]);
        assert!(!ran.exits(1).warns(words).warns("api_key_command").stderr.contains("half-a-key"));
        assert_eq!(model.connections(), 0);
    }
}

#[test]
fn esc_ends_a_key_command() {
    let model = Model::script([]);
    let config = config_for(&model, "api_key_command = 'touch started; sleep 100'");
    let mut term = Terminal::setup().config(&config).start();
    term.submit("hi").wait_until("the command", |term| term.scratch.exists("started"));
    term.press(Key::Esc).wait_for("Interrupted (Esc)");
    assert!(term.surviving_processes().is_empty());
}

#[test]
fn a_key_that_a_command_printed_is_masked_in_tool_output() {
    let (model, scratch) = (Model::script([calls("read", json!({"path": "key"})), says("ok")]), Scratch::new());
    scratch.config(config_for(&model, "api_key_command = 'cat key'")).write("key", "a-long-secret-key\n");
    run_in(&scratch, &[], &["-p", "hi"]).exits(0);
    assert_eq!(model.request(1).last_result().trim_end(), "[masked: API_KEY]");
}
