//! Providers' addresses, settings and keys.

use serde_json::json;

use super::{config_for, run_in, run_with};
use crate::support::model::*;
use crate::support::scratch::Scratch;

const KEY: &str = "sk-test-0123456789";

#[test]
fn each_built_in_provider_takes_its_usual_variables() {
    let bearer = format!("Bearer {KEY}");
    for (provider, key_variable, url_variable, path) in [
        ("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1/responses"),
        ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "/v1/messages"),
        ("anthropic", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "/v1/messages"),
        ("openrouter", "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "/v1/chat/completions"),
        ("gemini", "GEMINI_API_KEY", "GEMINI_BASE_URL", "/v1/chat/completions"),
        ("deepseek", "DEEPSEEK_API_KEY", "DEEPSEEK_BASE_URL", "/v1/chat/completions"),
        ("mistral", "MISTRAL_API_KEY", "MISTRAL_BASE_URL", "/v1/chat/completions"),
        ("llamacpp", "LLAMA_API_KEY", "LLAMACPP_BASE_URL", "/v1/chat/completions"),
        ("vllm", "VLLM_API_KEY", "VLLM_BASE_URL", "/v1/chat/completions"),
    ] {
        let model = Model::script([says("ok")]);
        let url = if provider == "anthropic" { model.origin() } else { model.url() };
        let variables = [(key_variable, &*format!(" {KEY}\n")), (url_variable, &url)];
        run_with("", &variables, &["-m", &format!("{provider}/some/model"), "-p", "hi"]).exits(0);
        let request = model.request(0);
        assert_eq!((request.path.as_str(), request.model()), (path, "some/model"));
        let expected = if key_variable == "ANTHROPIC_API_KEY" { (Some(KEY), None) } else { (None, Some(&*bearer)) };
        assert_eq!((request.header("x-api-key"), request.header("authorization")), expected);
    }
}

#[test]
fn headers_the_output_cap_and_effort_reach_each_dialect() {
    for (api, cap, effort) in [
        (Api::Chat, "/max_tokens", "/reasoning_effort"),
        (Api::Messages, "/max_tokens", "/output_config/effort"),
        (Api::Responses, "/max_output_tokens", "/reasoning/effort"),
    ] {
        let model = Model::script([says("ok")]).api(api);
        let more = "max_output_tokens = 900\nreasoning_effort = \"high\"\nheaders = { X-Team = \"${TEAM}\" }";
        run_with(&config_for(&model, more), &[("TEAM", "blue")], &["-p", "hi"]).exits(0);
        let request = model.request(0);
        assert_eq!(
            (request.body.pointer(cap), request.body.pointer(effort)),
            (Some(&json!(900)), Some(&json!("high")))
        );
        assert_eq!(request.header("x-team"), Some("blue"));
    }
}

#[test]
fn a_pasted_request_address_works_as_a_base_url_and_keeps_its_query() {
    let model = Model::script([says("ok")]);
    let url = format!("{}/chat/completions/?api-version=7", model.url());
    run_with("", &[], &["--base-url", &url, "-m", "openai/gpt-oss", "-p", "hi"]).exits(0);
    assert_eq!(model.request(0).path, "/v1/chat/completions?api-version=7");
    assert_eq!(model.request(0).model(), "openai/gpt-oss");
}

#[test]
fn a_mistake_in_the_set_up_is_named_before_any_request() {
    let table = |keys: &str| format!("model = \"work/m\"\n[providers.work]\n{keys}");
    let served = |keys: &str| table(&format!("base_url = \"http://127.0.0.1:0/v1\"\n{keys}"));
    for (config, words) in [
        ("model = \"m\"".to_owned(), "not PROVIDER/MODEL"),
        ("model = \"antropic/m\"".to_owned(), "Did you mean `anthropic`"),
        ("model = \"openai/m\"".to_owned(), "OPENAI_API_KEY is not set"),
        (table(""), "Set `base_url`"),
        (table("base_url = \"localhost:8080\""), "not an http:// or https:// address"),
        (served("api_key_env = \"WORK_KEY\""), "WORK_KEY is not set"),
        (served(&format!("api_key_env = \"{KEY}\"")), "not the key itself"),
        (served("headers = { A = \"${TOKEN}\" }"), "the variable TOKEN is not set"),
        (served("headers = { A = \"b\\nc: d\" }"), "no HTTP header can carry"),
    ] {
        let ran = run_with(&config, &[], &["-p", "hi"]).exits(2).warns(words);
        assert!(!ran.stderr.contains(KEY));
    }
}

#[test]
fn a_key_goes_only_to_its_own_provider() {
    let model = Model::script([says("ok"), says("ok")]);
    let others = [("OPENAI_API_KEY", KEY), ("ANTHROPIC_API_KEY", KEY)];
    run_with("", &others, &["--base-url", &model.url(), "-m", "m", "-p", "hi"]).exits(0);
    run_with(&config_for(&model, ""), &[("STEERLINE_API_KEY", KEY)], &["-p", "hi"]).exits(0);
    for request in model.requests().iter().chain(&model.visits()) {
        assert!(request.headers.iter().all(|(_, value)| !value.contains(KEY)));
    }
}

#[test]
fn a_redirect_is_followed_only_within_the_server() {
    let elsewhere = Model::script([]);
    let to = |url: &str| raw(307, "").header("location", url);
    let model = Model::script([to("/v2/messages"), to(&format!("{}/messages", elsewhere.url()))]).api(Api::Messages);
    let config = config_for(&model, "api_key_env = \"WORK_KEY\"");
    run_with(&config, &[("WORK_KEY", KEY)], &["-p", "hi"])
        .exits(1)
        .warns(&format!("redirects to {}", elsewhere.origin()));
    assert_eq!(model.request(1).path, "/v2/messages");
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn a_key_that_the_server_quotes_is_never_shown_or_stored() {
    let quote = format!("{} {KEY} and gateway-secret", "x".repeat(585));
    let model =
        Model::script([fails(503, &quote), says("a").errs(&quote), fails(401, &format!("bad {KEY} gateway-secret"))]);
    let scratch = Scratch::new();
    scratch.config(config_for(&model, "api_key_env = \"WORK_KEY\"\nheaders = { X-Auth = \"Token gateway-secret\" }"));
    let ran = run_in(&scratch, &[("WORK_KEY", KEY)], &["--transcript", "log", "-p", "hi"]);
    let ran = ran.exits(1).warns("bad [key] [key]").warns("Check the key in WORK_KEY");
    for text in [ran.stdout, ran.stderr, scratch.read("log"), scratch.read(&scratch.logs()[0])] {
        assert!(!text.contains("sk-test") && !text.contains("gateway-secret"), "{text}");
    }
}

#[test]
fn a_proxy_is_used_but_never_for_loopback() {
    let (proxy, model) = (Model::script([says("by proxy")]), Model::script([says("direct")]));
    let variables = [("http_proxy", &*proxy.origin())];
    run_with("", &variables, &["--base-url", "http://model.invalid/v1", "-m", "m", "-p", "hi"]).prints("by proxy");
    run_with(&config_for(&model, ""), &variables, &["-p", "hi"]).prints("direct");
    assert_eq!(proxy.request(0).path, "http://model.invalid/v1/chat/completions");
}

#[test]
fn plain_http_needs_no_ca_roots_and_https_says_when_they_are_missing() {
    let no_roots = [("SSL_CERT_FILE", "/dev/null"), ("SSL_CERT_DIR", "/nonexistent")];
    let model = Model::script([says("ok")]);
    run_with(&config_for(&model, ""), &no_roots, &["-p", "hi"]).exits(0);
    if cfg!(target_os = "linux") {
        let args = ["--base-url", "https://127.0.0.1:0/v1", "-m", "m", "-p", "hi"];
        run_with("", &no_roots, &args).exits(1).warns("SSL_CERT_FILE");
    }
}

#[test]
fn a_key_that_goes_in_a_header_is_kept_from_commands() {
    let model = Model::script([runs("echo \"<$GATEWAY|$TEAM>\""), says("ok")]);
    let config = config_for(&model, "headers = { Api-Key = \"${GATEWAY}\", X-Team = \"${TEAM}\" }");
    run_with(&config, &[("GATEWAY", KEY), ("TEAM", "blue")], &["--mode", "full", "-p", "hi"]).exits(0);
    assert_eq!(model.request(1).header("api-key"), Some(KEY));
    assert!(model.request(1).last_result().contains("<|blue>"));
}

#[test]
fn ollama_behind_a_hosted_providers_variable_is_still_watched_for_truncation() {
    for (name, url_variable) in [("openai/m", "OPENAI_BASE_URL"), ("anthropic/m", "ANTHROPIC_BASE_URL")] {
        let loaded = json!({ "models": [{ "name": "m:latest", "context_length": 4096 }] }).to_string();
        let ollama = Model::always(says("fine").usage(4096, 5)).serves("/api/ps", raw(200, loaded));
        let variables = [(url_variable, &*ollama.url())];
        run_with("", &variables, &["-m", name, "-p", &"word ".repeat(8000)]).exits(0).warns("OLLAMA_CONTEXT_LENGTH");
        run_with("", &variables, &["-m", name, "doctor"]).prints("4096 tokens is little");
    }
}
