//! Servers that fail, stall, break off or never stop.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{ask, config_for, lines, run_with};
use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

#[test]
fn a_server_that_always_fails_is_given_up_on_with_its_own_words() {
    let model = Model::always(fails(500, "the GPU fell off"));
    let ran = ask(&model).exits(1).warns("500 Internal Server Error: the GPU fell off").warns("Try again");
    assert_eq!((ran.stderr.matches("Retrying in").count(), ran.stderr.matches("the GPU").count()), (4, 2));
    assert_eq!(model.requests().len(), 5);
}

#[test]
fn retry_after_is_obeyed() {
    let asked = Instant::now();
    let model = Model::script([fails(503, "busy").header("retry-after", "1.5"), says("here")]);
    ask(&model).exits(0).warns("busy").prints("here");
    assert!(asked.elapsed() >= Duration::from_millis(1500));

    let model = Model::script([fails(429, "tomorrow").header("retry-after", "86400")]);
    ask(&model).exits(1).warns("Try again in 86400 s");
}

#[test]
fn esc_ends_the_wait_before_a_retry() {
    let model = Model::script([fails(429, "slow down").header("retry-after", "500"), says("fresh")]);
    let mut term = Terminal::start(&model);
    term.submit("first").wait_for("slow down").press(Key::Esc).wait_for("Interrupted (Esc)");
    term.submit("second").wait_for("fresh");
    assert_eq!(model.request(1).last_user_text(), "second");
}

#[test]
fn a_bad_key_or_a_spent_quota_is_never_retried() {
    ask(&Model::script([fails(401, "who are you")])).exits(1).warns("who are you").warns("set STEERLINE_API_KEY");
    let spent = json!({ "error": { "type": "insufficient_quota", "message": "You exceeded your current quota" } });
    ask(&Model::script([raw(429, spent.to_string())])).exits(1).warns("credit or quota is spent");
}

#[test]
fn the_conversation_goes_on_after_an_error() {
    for api in Api::ALL {
        let model = Model::script([fails(400, "not today"), says("better")]).api(api);
        Terminal::start(&model).submit("one").wait_for("not today").wait_for_prompt().submit("two").wait_for("better");
    }
}

#[test]
fn a_broken_stream_is_retried_without_doubling_text_or_a_tool() {
    for api in Api::ALL {
        let reply = || says("Adding.").runs("echo x >> tally");
        let broken = [reply().breaks(), reply().errs("overloaded"), reply().sends("data: {\"cho\n\n")];
        let model = Model::script(broken.into_iter().chain([reply(), says("done")])).api(api);
        let scratch = Scratch::new();
        let ran = scratch.run(&model, &["--mode", "full", "-p", "add"]).exits(0).warns("overloaded");
        assert_eq!((ran.stdout.as_str(), scratch.read("tally").as_str()), ("done\n", "x\n"));
        assert_eq!(model.request(4).assistant_texts(), ["Adding."]);
    }
}

#[test]
fn a_stall_is_retried_but_a_slow_start_is_no_stall() {
    for api in Api::ALL {
        let slow_start = nothing().pauses(Duration::from_millis(1500)).sends("data: \n\n").says("whole");
        let model = Model::script([says("half").hangs(), slow_start]).api(api);
        let ran = run_with(&config_for(&model, "stall_timeout_secs = 1"), &[], &["-p", "hi"]);
        assert_eq!(ran.exits(0).warns("stalled for 1 s").stdout, "whole\n");
        model.wait_for_disconnects(1);
    }
}

#[test]
fn the_wait_for_a_first_byte_is_adjustable() {
    for silence in [hangs(), nothing().hangs()] {
        let model = Model::script([silence]);
        let config = config_for(&model, "first_byte_timeout_secs = 1\nmax_retries = 0");
        run_with(&config, &[], &["-p", "hi"]).exits(1).warns("no reply in 1 s").warns("first_byte_timeout_secs");
    }
}

#[test]
fn a_model_that_is_loading_is_waited_for_as_a_first_byte_is() {
    let loading = || fails(503, "Loading model");
    let model = Model::script([loading(), loading(), loading(), says("ready")]);
    let ran = run_with(&config_for(&model, "max_retries = 0"), &[], &["-p", "hi"]).exits(0).prints("ready");
    assert_eq!(ran.stderr.matches("loading its model").count(), 1);

    let model = Model::always(loading());
    let config = config_for(&model, "first_byte_timeout_secs = 1");
    run_with(&config, &[], &["-p", "hi"]).exits(1).warns("its model after 1 s").warns("first_byte_timeout_secs");
}

#[test]
fn reasoning_that_the_server_disowns_is_dropped_once_and_the_turn_goes_on() {
    for (api, words) in [
        (Api::Messages, "Invalid `signature` in `thinking` block"),
        (Api::Responses, "The encrypted content for item rs_1 could not be verified."),
    ] {
        let script = [thinks("hmm").calls("glob", json!({ "pattern": "*" })), fails(400, words), says("went on")];
        let model = Model::script(script).api(api);
        ask(&model).exits(0).prints("went on").warns("earlier reasoning");
        assert_eq!((model.request(1).thoughts(), model.request(2).thoughts()), (vec!["hmm"], vec![]));
        assert_eq!(model.request(2).results(), model.request(1).results());

        ask(&Model::script([fails(400, words)]).api(api)).exits(1).warns(words);
    }
}

#[test]
fn half_a_call_is_never_run() {
    for api in Api::ALL {
        let cut = runs("touch whole").calls_raw("bash", r#"{"command": "touch half"#).cut_off();
        let model = Model::script([cut, thinks("and then").calls_raw("bash", "").cut_off(), says("resumed")]).api(api);
        let scratch = Scratch::new();
        scratch.run(&model, &["--mode", "full", "-p", "go"]).exits(3).warns("cut off");
        scratch.run(&model, &["-c", "-p", "go on"]).exits(0);
        assert!(scratch.exists("whole") && !scratch.exists("half"));
        assert_eq!(model.request(2).calls(), [("bash", &json!({ "command": "touch whole" }))]);
    }
}

#[test]
fn an_endless_reply_stops_at_a_stated_limit() {
    let model = Model::script([nothing().endlessly("x".repeat(1 << 18))]);
    let ran = Scratch::new().run(&model, &["--json", "-p", "hi"]).exits(1);
    assert!(lines(&ran, "turn_end")[0]["reason"].as_str().unwrap().contains("8 MiB a reply"));
    model.wait_for_disconnects(1);
}

#[test]
fn an_oversized_event_stops_at_a_stated_limit() {
    let model = Model::script([raw(200, format!("data: {}", "x".repeat(17 << 20))).hangs()]);
    ask(&model).exits(1).warns("16 MiB an event");
}

#[test]
fn a_fast_stream_loses_nothing_and_its_end_is_shown_before_a_silence() {
    let words: Vec<_> = (0..600).map(|number| format!("w{number} ")).collect();
    let paced = words.iter().fold(nothing(), |step, word| step.says(word).pauses(Duration::from_micros(200)));
    let gate = Gate::new();
    let model = Model::script([paced.waits(&gate).says("end"), says("ok")]);
    let mut term = Terminal::start(&model);
    term.submit("talk").wait_for("w599");
    gate.open();
    term.wait_for_prompt().submit("again");
    assert_eq!(model.request(1).assistant_texts(), [words.concat() + "end"]);
}

#[test]
fn something_that_is_no_model_server_is_named_as_such() {
    ask(&Model::script([raw(200, "<html>Welcome to nginx</html>")]))
        .exits(1)
        .warns("Welcome to nginx")
        .warns("base URL");
    let page = "<!DOCTYPE html>\n<html><head><title>Blocked by policy</title></head><body><h1>No</h1></body></html>";
    assert!(!ask(&Model::script([raw(403, page)])).exits(1).warns(": Blocked by policy").stderr.contains('<'));
    ask(&Model::script([raw(404, "")])).exits(1).warns("404 Not Found").warns("ends in /v1");
    let config = "model = \"work/m\"\n[providers.work]\nbase_url = \"http://127.0.0.1:0/v1\"\nmax_retries = 0";
    run_with(config, &[], &["-p", "hi"]).exits(1).warns("Can't reach http://127.0.0.1:0/v1").warns("server is running");
}

#[test]
fn a_server_that_truncates_the_prompt_is_named_once_with_the_cure() {
    let glob = calls("glob", json!({ "pattern": "*" }));
    let model = Model::script([glob.usage(4096, 5), says("fine").usage(4096, 5)]);
    let ran = Scratch::new().run(&model, &["-p", &"word ".repeat(8000)]).exits(0).warns("OLLAMA_CONTEXT_LENGTH");
    assert_eq!(ran.stderr.matches("truncating").count(), 1);

    let honest = Scratch::new().run(&Model::script([says("fine")]), &["-p", &"word ".repeat(8000)]);
    assert!(!honest.stderr.contains("truncating"));
}
