//! `steerline doctor`.

use serde_json::json;

use super::{config_for, run_with};
use crate::support::model::*;

#[test]
fn a_sound_set_up_passes_each_check() {
    for api in Api::ALL {
        let model = Model::script([calls("read", json!({ "path": "notes.txt" }))]).window(65_536).api(api);
        let config = config_for(&model, "api_key_env = \"WORK_KEY\"");
        let ran = run_with(&config, &[("WORK_KEY", "sk-test-0123")], &["doctor"]).exits(0);
        let ran = ran.prints("config.toml").prints("sandbox").prints("work/mock").prints("WORK_KEY is accepted");
        assert!(!ran.prints("called read").prints("65536 tokens").stdout.contains("sk-test"));
    }
}

#[test]
fn each_fault_comes_with_its_cure() {
    let doctor = |config: &str| run_with(config, &[("WORK_KEY", "sk-test-0123")], &["doctor"]);
    doctor("model = ").exits(2).prints("FAIL  config").prints("config.toml");
    doctor("").exits(1).prints("FAIL  model").prints("--local");
    doctor("model = \"openai/gpt\"").exits(1).prints("OPENAI_API_KEY is not set");
    doctor("model = \"ollama/m\"").exits(1).prints("FAIL  server").prints("server is running");
    doctor("model = \"local\"").exits(1).prints("steerline --local");

    let model = Model::script([fails(401, "Invalid API Key"), says("I cannot read files.")]).window(4096);
    let config = config_for(&model, "api_key_env = \"WORK_KEY\"");
    doctor(&config).exits(1).prints("Invalid API Key").prints("Check the key in WORK_KEY");
    doctor(&config)
        .exits(1)
        .prints("FAIL  tools")
        .prints("--jinja")
        .prints("warn  window")
        .prints("OLLAMA_CONTEXT_LENGTH");
}

#[test]
fn a_full_check_says_its_cost_and_then_tries_each_kind_of_request() {
    for api in Api::ALL {
        let first = thinks("hmm").calls("read", json!({ "path": "notes.txt" }));
        let model = Model::script([first]).otherwise(says("fine")).api(api);
        let config = config_for(&model, "[prices.mock]\ninput = 10\noutput = 100");
        let ran = run_with(&config, &[], &["doctor", "--full"]).exits(0).prints("8 requests").prints("about $0.88");
        assert_eq!((ran.stdout.matches("\"fine\"").count(), model.requests().len()), (7, 8));
        assert_eq!((model.request(4).media().len(), model.request(5).allows_tools()), (2, false));
    }
}

#[test]
fn a_full_check_names_the_kind_of_request_that_fails_and_goes_on() {
    let model = Model::script([calls("read", json!({ "path": "notes.txt" }))])
        .when(|request| request.contains("in French"), [fails(400, "no user after tool")])
        .when(|request| !request.media().is_empty(), [fails(400, "images are not supported")])
        .otherwise(says("fine"));
    let ran = run_with(&config_for(&model, ""), &[], &["doctor", "--full"]).exits(1);
    ran.prints("FAIL  steer").prints("no user after tool").prints("warn  image").prints("ok    switch");
}
