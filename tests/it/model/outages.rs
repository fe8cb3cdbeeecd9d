//! Overload, rate limits, a lost network, long thoughts, and requests that a server refuses for their form or size.

use std::net::TcpListener;
use std::time::Duration;

use super::{ask, config_for, run_with};
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};

#[test]
fn overload_and_rate_limits_outlast_the_usual_four_retries() {
    let at_once = |status| fails(status, "busy").header("retry-after", "0");
    let in_stream = nothing().errs("Rate limit reached. Please try again in 1ms.");
    let model = Model::script([at_once(529), at_once(429), at_once(503), at_once(529), in_stream, says("here")]);
    ask(&model).exits(0).prints("here");
}

#[test]
fn an_explicit_max_retries_counts_overload_too() {
    let model = Model::always(fails(529, "Overloaded"));
    run_with(&config_for(&model, "max_retries = 1"), &[], &["-p", "hi"]).exits(1).warns("Overloaded");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_wait_in_the_errors_text_is_used() {
    for api in Api::ALL {
        let words = "Rate limit reached. Please try again in 0.7s.";
        let model = Model::script([fails(429, words), nothing().errs(words), says("here")]).api(api);
        assert_eq!(ask(&model).exits(0).stderr.matches("Retrying in 0.7 s").count(), 2);
    }
}

#[test]
fn a_lost_server_is_waited_for_but_one_that_was_never_there_is_not() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    // This is how a tunnel behaves while its far end is away.
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let scratch = Scratch::new();
    let mut running = Running::start(scratch.steerline().args(["--base-url", &url, "-m", "m"]));
    running.send("hi\n");

    let never = run_with("", &[], &["--base-url", "http://127.0.0.1:0/v1", "-m", "m", "-p", "hi"]).exits(1);
    assert_eq!(never.stderr.matches("Retrying in").count(), 4);
    assert!(eventually(|| running.output().matches("Retrying in").count() > 4));
}

#[test]
fn pings_in_an_open_thinking_block_are_a_sign_of_life() {
    let ping = |step: Step, _| step.pauses(Duration::from_millis(250)).sends("event: ping\ndata: {}\n\n");
    let model = Model::script([(0..12).fold(thinks(""), ping).says("thought of it")]).api(Api::Messages);
    let config = config_for(&model, "first_byte_timeout_secs = 2\nmax_retries = 0");
    run_with(&config, &[], &["-p", "hi"]).exits(0).prints("thought of it");

    let model = Model::script([thinks("").hangs()]).api(Api::Messages);
    let config = config_for(&model, "first_byte_timeout_secs = 1\nmax_retries = 0");
    run_with(&config, &[], &["-p", "hi"]).exits(1).warns("no reply in 1 s");
}

#[test]
fn an_optional_field_that_the_server_names_is_dropped_and_remembered() {
    for (api, field) in [(Api::Chat, "stream_options"), (Api::Responses, "include"), (Api::Messages, "cache_control")] {
        let model =
            Model::always(answers(move |request| match request.body.to_string().contains(&format!("{field:?}")) {
                true => fails(400, &format!("Unrecognized request argument supplied: {field}")),
                false => says("fine"),
            }))
            .api(api);
        let ran = Scratch::new().script(&model, &[], "one\n/model mock\ntwo\n").exits(0);
        assert_eq!(ran.stderr.matches(&format!("`{field}` is left out")).count(), 1);
        assert_eq!(model.requests().len(), 3);
    }
}

#[test]
fn a_field_whose_removal_does_not_help_is_sent_again() {
    let refusal = || fails(400, "no such model; stream_options was fine");
    let model = Model::script([refusal(), refusal(), says("fine")]);
    Scratch::new().script(&model, &[], "one\ntwo\n").prints("fine");
    assert!(model.request(2).body.get("stream_options").is_some());
}

#[test]
fn overflow_is_known_by_its_wording_or_else_by_the_models_window() {
    let long = "word ".repeat(10_000);
    let worded = Model::script([fails(400, "Input is too long for requested model.")]);
    Scratch::new().run(&worded, &["-p", "hi"]).exits(1).warns("too long for this model");

    let terse = Model::always(fails(400, "Bad request"));
    run_with(&config_for(&terse, "context_window = 12000"), &[], &["-p", &long])
        .exits(1)
        .warns("too long for this model");
    run_with(&config_for(&terse, ""), &[], &["-p", &long]).exits(1).warns("steerline doctor");
}
