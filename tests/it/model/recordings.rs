//! Replays every response recorded from llama.cpp and Ollama.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{lines, run_with};
use crate::support::model::*;
use crate::support::scratch::Scratch;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\0\0\0\nIDATx\x9cc\0\x01\0\0\x05\0\x01\r\n-\xb4\0\0\0\0IEND\xaeB`\x82";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/wire")
}

fn recorded(name: &str) -> Vec<u8> {
    fs::read(folder().join(name)).unwrap()
}

/// The name, case and body of each of a dialect's recordings with this ending.
fn recordings(api: Api, ending: &str) -> Vec<(String, String, Vec<u8>)> {
    let names = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let found: Vec<_> = names
        .filter_map(|name| {
            let case = name.strip_suffix(ending)?.split_once(&format!("-{}-", api.name()))?.1.to_owned();
            (!case.ends_with(".request")).then(|| (name.clone(), case, recorded(&name)))
        })
        .collect();
    assert!(!found.is_empty());
    found
}

/// Sends a body a few bytes at a time, so that events are split at every kind of place.
fn in_pieces(body: &[u8]) -> Step {
    body.chunks(37).fold(raw(200, ""), Step::sends)
}

fn replay_streams(api: Api) {
    for (name, case, body) in recordings(api, ".sse") {
        let model = Model::script([in_pieces(&body)]).otherwise(says("next")).api(api);
        let scratch = Scratch::new();
        scratch.write("notes.txt", "banana").write("x.txt", "ex").write("y.txt", "why");
        let ran = scratch.run(&model, &["--json", "-p", "hi"]);
        let (end, last) = (lines(&ran, "turn_end").remove(0), model.last_request());
        let texts = |kind| lines(&ran, kind).iter().map(|line| line["text"].clone()).collect::<Vec<_>>();
        let read: Vec<_> = last.calls().into_iter().map(|(tool, arguments)| json!([tool, arguments])).collect();
        let reads = |paths: &[&str]| paths.iter().map(|path| json!(["read", { "path": path }])).collect::<Vec<_>>();

        // Ollama shows no sign of a cut that swallowed a call, and neither server of any other cut in Responses.
        let shows_cut = api != Api::Responses || (name.starts_with("llamacpp") && case == "tool-call-cut");
        let cut = if shows_cut { "limited" } else { "done" };
        let (said, calls, outcome): (&[&str], Vec<Value>, _) = match case.as_str() {
            "text" => (&["The capital of France is Paris."], vec![], "done"),
            "reasoning" => (&["Paris."], vec![], "done"),
            "tool-result" => (&["It says banana."], vec![], "done"),
            "history-dropped" => (&["the capital of France is Paris"], vec![], "done"),
            "image-ignored" => (&["This is a simple"], vec![], "limited"),
            "tool-call" => (&["next"], reads(&["notes.txt"]), "done"),
            "parallel" => (&["next"], reads(&["x.txt", "y.txt"]), "done"),
            "length" => (&["I've been a part"], vec![], cut),
            "tool-call-cut" if shows_cut => (&[], vec![], cut),
            "tool-call-cut" | "unknown-tool" | "overflow" | "runner-died" => (&["next"], vec![], "done"),
            _ => panic!("nothing is expected of {name}"),
        };
        assert_eq!(texts("assistant"), said, "{name}");
        assert_eq!(read, calls, "{name}");
        assert_eq!(end["outcome"], outcome, "{name}: {end}");
        match case.as_str() {
            "text" => assert_eq!([&end["usage"]["input"], &end["usage"]["output"]], [21, 8], "{name}"),
            "reasoning" => assert_eq!(texts("reasoning"), ["The user asks about France."], "{name}"),
            "runner-died" => assert_eq!(model.request(0).items, model.request(1).items, "{name}"),
            _ => {}
        }
    }
}

#[test]
fn every_recorded_chat_stream_is_understood() {
    replay_streams(Api::Chat);
}

#[test]
fn every_recorded_messages_stream_is_understood() {
    replay_streams(Api::Messages);
}

#[test]
fn every_recorded_responses_stream_is_understood() {
    replay_streams(Api::Responses);
}

#[test]
fn every_recorded_error_is_quoted_and_only_loading_is_waited_out() {
    for api in Api::ALL {
        for (name, case, body) in recordings(api, ".json") {
            let (status, words) = match case.as_str() {
                "loading" => (503, "loading its model"),
                "bad-key" => (401, "Invalid API Key"),
                "unknown-model" => (404, "model 'nope' not found"),
                "overflow" => (400, "exceeds the available context size"),
                "image-unsupported" => (500, "image input is not supported"),
                "bad-arguments" => (if name.starts_with("ollama") { 400 } else { 500 }, "tool call arguments"),
                _ => panic!("nothing is expected of {name}"),
            };
            let is_passing = case == "loading";
            let model = Model::script([raw(status, body.clone())]).api(api);
            let model = model.otherwise(if is_passing { says("ready") } else { raw(status, body) });
            let message = if case == "image-unsupported" { "see @dot.png" } else { "hi" };
            let ran = Scratch::new().write("dot.png", PNG).run(&model, &["-p", message]);
            let ran = ran.warns(words).exits(if is_passing { 0 } else { 1 });
            assert!(!ran.stderr.contains("etrying"), "{name}: {}", ran.stderr);
        }
    }
}

#[test]
fn the_recorded_listings_give_the_models_and_their_windows() {
    let trial = || Model::script([calls("read", json!({ "path": "notes.txt" }))]);
    let llama = trial().serves("/v1/models", raw(200, recorded("llamacpp-meta-models.json")));
    let props: Value = serde_json::from_slice(&recorded("llamacpp-meta-props.json")).unwrap();
    run_with("", &[("LLAMACPP_BASE_URL", &llama.url())], &["doctor"])
        .prints("llamacpp/smol")
        .prints(&format!("{} tokens", props["default_generation_settings"]["n_ctx"]));

    let ollama = trial()
        .serves("/v1/models", raw(200, recorded("ollama-meta-models.json")))
        .serves("/api/ps", raw(200, recorded("ollama-meta-ps.json")));
    run_with("", &[("OLLAMA_HOST", &ollama.origin())], &["doctor"])
        .prints("ollama/smol-tools:latest")
        .prints("1024 tokens");
}

#[test]
fn ollama_dropping_history_is_noticed() {
    let model = Model::script([raw(200, recorded("ollama-chat-history-dropped.sse"))]);
    Scratch::new().run(&model, &["-p", &"word ".repeat(5000)]).exits(0).warns("it read 28 tokens");
}

#[test]
fn an_image_that_ollama_would_ignore_is_not_sent() {
    let model = Model::script([])
        .serves("/api/version", raw(200, r#"{"version":"0.24.0"}"#))
        .serves("/api/show", raw(200, r#"{"capabilities":["completion","tools"]}"#));
    Scratch::new().write("dot.png", PNG).run(&model, &["-p", "see @dot.png"]).exits(1).warns("can't see images");
}
