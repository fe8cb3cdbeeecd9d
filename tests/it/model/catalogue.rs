//! What steerline knows about a model: its limits, effort and thinking, from the catalogue, the server and the config.

use serde_json::json;

use super::{run_in, run_with};
use crate::support::model::*;
use crate::support::scratch::{Ran, Running, Scratch};

const SONNET: &str = "claude-sonnet-5-5";
const GPT: &str = "gpt-6.1-sol";

/// Runs a script, with the hosted providers' addresses leading to `server`.
#[track_caller]
fn hosted(server: &Model, config: &str, args: &[&str], script: &str) -> Ran {
    let scratch = Scratch::new();
    let urls = ["ANTHROPIC", "OPENAI", "GEMINI", "MISTRAL"].map(|name| (format!("{name}_BASE_URL"), server.url()));
    Running::start(scratch.config(config).steerline().envs(urls).args(args)).send(script).finish()
}

#[test]
fn a_bare_name_finds_its_provider_window_and_price() {
    for (name, path, window, cost) in [
        (SONNET, "/v1/messages", 1_000_000, "$0.0300"),
        (GPT, "/v1/responses", 272_000, "$0.0300"),
        ("gemini-3.5-flash", "/v1/chat/completions", 1_048_576, "$0.0240"),
    ] {
        let server = Model::script([says("ok").usage(10_000, 1000)]);
        hosted(&server, "", &["-m", name], "hi\n/usage\n").exits(0).prints(&format!("of {window} tokens")).prints(cost);
        assert_eq!((server.request(0).path.as_str(), server.request(0).model()), (path, name));
    }
}

#[test]
fn with_a_base_url_a_bare_name_still_goes_to_that_server() {
    let (direct, other) = (Model::script([says("ok")]), Model::script([]));
    hosted(&other, "", &["--base-url", &direct.url(), "-m", SONNET], "hi\n").exits(0);
    assert_eq!((direct.request(0).model(), other.connections()), (SONNET, 0));
}

#[test]
fn an_agents_file_may_name_a_model_by_its_bare_name() {
    let (server, scratch) = (Model::always(says("ok")), Scratch::new());
    scratch.write(scratch.home().join(".claude/agents/quick.md"), "---\nmodel: claude-haiku-4-5\n---\nBe quick.");
    let args = ["-m", SONNET, "-p", "/bg --agent quick look around"];
    run_in(&scratch, &[("ANTHROPIC_BASE_URL", &server.url())], &args).exits(0);
    assert_eq!(server.request_with("look around").model(), "claude-haiku-4-5");
}

#[test]
fn the_models_table_beats_the_providers_and_then_the_server_and_the_catalogue() {
    let stated = json!({ "id": SONNET, "max_input_tokens": 500_000, "max_tokens": 50_000 }).to_string();
    let provider = "[providers.anthropic]\ncontext_window = 400000\nmax_output_tokens = 40000\n";
    let own = format!("{provider}[models.\"anthropic/{SONNET}\"]\ncontext_window = 300000\nmax_output_tokens = 30000");
    for (config, answer, window, cap) in [
        ("", raw(404, ""), 1_000_000, 128_000),
        ("", raw(200, stated.clone()), 500_000, 50_000),
        (provider, raw(200, stated.clone()), 400_000, 40_000),
        (&own, raw(200, stated.clone()), 300_000, 30_000),
    ] {
        let server = Model::script([says("ok")]).serves(&format!("/v1/models/{SONNET}"), answer);
        hosted(&server, config, &["-m", SONNET], "hi\n/usage\n").prints(&format!("of {window} tokens"));
        assert_eq!(server.request(0).body["max_tokens"], cap);
    }
}

#[test]
fn an_effort_is_checked_against_what_the_model_takes() {
    let server = Model::script([says("ok")]);
    hosted(&server, "", &["-m", SONNET, "--effort", "minimal"], "hi\n")
        .exits(2)
        .warns("It takes low, medium, high, xhigh, max.");
    hosted(&server, "", &["-m", "gpt-4o", "--effort", "low"], "hi\n").exits(2).warns("has no effort setting");
    Scratch::new().run(&server, &["--effort", "Ultra", "-p", "hi"]).exits(0);
    assert_eq!(server.request(0).body["reasoning_effort"], "Ultra");
}

#[test]
fn a_chosen_effort_lasts_through_a_change_of_model_that_takes_it() {
    let server = Model::always(says("ok"));
    let script = format!(
        "/effort\n/effort silly\n/effort MAX\none\n/model {GPT}\ntwo\n/model gemini-3.5-flash\nthree\n\
         /effort low\n/effort default\nfour\n"
    );
    let ran = hosted(&server, "[models.claude-sonnet-5-5]\nreasoning_effort = \"low\"", &["-m", SONNET], &script);
    let ran = ran.prints("Effort: low (of low, medium, high, xhigh, max)").warns("no effort `silly`");
    ran.prints("Effort: max").warns("gemini-3.5-flash has no effort `max`").prints("Effort: the server's default");
    assert_eq!(server.request(0).body["output_config"]["effort"], "max");
    assert_eq!(server.request(1).body["reasoning"]["effort"], "max");
    assert!([2, 3].iter().all(|number| server.request(*number).body.get("reasoning_effort").is_none()));
}

#[test]
fn thinking_is_on_where_its_maker_advises_it() {
    for (name, field, value) in [
        ("claude-opus-4-8", "thinking", json!({ "type": "adaptive", "display": "summarized" })),
        ("claude-haiku-4-5", "thinking", json!(null)),
        ("gpt-5.4", "reasoning", json!({ "effort": "medium", "summary": "auto" })),
        (GPT, "reasoning", json!({ "summary": "auto" })),
        ("gpt-4o", "reasoning", json!(null)),
        ("mistral-medium-latest", "reasoning_effort", json!("high")),
    ] {
        let server = Model::script([says("ok")]);
        hosted(&server, "", &["-m", name], "hi\n").exits(0);
        assert_eq!(server.request(0).body[field], value, "{name}");
    }
}

#[test]
fn mistral_gets_its_thinking_back() {
    let server = Model::script([thinks("hmm").says("one"), says("two")]);
    hosted(&server, "", &["-m", "mistral-medium-latest"], "hi\nagain\n").exits(0);
    let thought = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "hmm" }] });
    assert_eq!(server.request(1).body["messages"][2]["content"], json!([thought, { "type": "text", "text": "one" }]));
}

#[test]
fn claudes_progress_notes_are_shown_whole() {
    let note = "The parser is fine, so the fault must be in the lexer. I will list its files and then read them.";
    let server = Model::script([thinks(note).calls("glob", json!({ "pattern": "*" })), says("done"), says("ok")]);
    hosted(&server, "", &["-m", SONNET], "hi\n").exits(0).prints(note);
    assert_eq!(server.request(0).body["thinking"]["display"], "updates");
    assert_eq!(server.request(0).header("anthropic-beta"), Some("thinking-display-updates-2026-08-18"));
    assert_eq!(server.request(1).thoughts(), [note]);

    hosted(&server, "", &["-m", SONNET, "--verbose"], "hi\n").exits(0);
    assert_eq!(server.request(2).body["thinking"]["display"], "summarized");
}

#[test]
fn a_server_without_the_beta_for_notes_is_asked_for_summaries() {
    let refusal = fails(400, "thinking.adaptive.display: Input should be 'summarized' or 'omitted'");
    let server = Model::script([refusal, says("ok")]);
    hosted(&server, "", &["-m", SONNET], "hi\n").exits(0);
    assert_eq!(server.request(1).body["thinking"]["display"], "summarized");
    assert_eq!(server.request(1).header("anthropic-beta"), None);
}

#[test]
fn a_server_that_allows_claude_less_output_gets_a_lower_cap() {
    let server = Model::script([fails(400, "max_tokens: 128000 > 64000, which is the maximum"), says("a"), says("b")]);
    hosted(&server, "", &["-m", SONNET], "one\ntwo\n").exits(0);
    assert_eq!(server.request(2).body["max_tokens"], 32_000);
}

#[test]
fn same_as_must_name_a_known_model() {
    let config = "model = \"vllm/m\"\n[models.m]\nsame_as = \"gpt-nine\"";
    run_with(config, &[], &["-p", "hi"]).exits(2).warns("`same_as` of vllm/m is `gpt-nine`");
}
