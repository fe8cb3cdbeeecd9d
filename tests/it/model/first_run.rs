//! Starting with no model set.

use super::run_with;
use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

#[test]
fn with_nothing_found_and_nobody_to_ask_it_lists_the_ways_to_go_on() {
    let ran = run_with("", &[], &["-p", "hi"]).exits(2);
    ran.warns("OPENAI_API_KEY").warns("Ollama").warns("--base-url").warns("--local").warns("config.toml");
}

#[test]
fn a_key_is_used_before_a_running_server_and_named() {
    let (hosted, ollama) = (Model::script([says("hello")]).lists([]), Model::script([]));
    let variables = [
        ("ANTHROPIC_API_KEY", "test-key"),
        ("ANTHROPIC_BASE_URL", &hosted.origin()),
        ("OLLAMA_HOST", &ollama.origin()),
    ];
    run_with("", &variables, &["-p", "hi"]).exits(0).warns("Using anthropic/claude").warns("ANTHROPIC_API_KEY is set");
    assert_eq!(ollama.connections(), 0);
}

#[test]
fn a_running_server_is_used_and_a_blank_key_is_no_key() {
    let ollama = Model::script([says("hello")]).lists(["nomic-embed-text", "coder:7b"]);
    let web_app = Model::script([]).serves("/v1/models", raw(200, "<html>"));
    let host = ollama.origin().replace("http://", "");
    let variables = [
        ("OPENAI_API_KEY", " "),
        ("OPENAI_BASE_URL", &web_app.url()),
        ("LLAMACPP_BASE_URL", &web_app.url()),
        ("OLLAMA_HOST", &host),
    ];
    run_with("", &variables, &["-p", "hi"]).exits(0).warns("Using ollama/coder:7b").prints("hello");
}

#[test]
fn with_several_it_asks_once_and_saves_the_answer() {
    let (ollama, vllm) = (Model::script([]).lists(["small"]), Model::always(says("from vllm")).lists(["large"]));
    let setup = || Terminal::setup().env("OLLAMA_HOST", ollama.origin()).env("VLLM_BASE_URL", vllm.url());
    let mut term = setup().config("# mine\n").spawn();
    term.wait_for("ollama/small").wait_for("vllm/large").answer("2").wait_for_prompt();
    term.submit("hi").wait_for("from vllm").wait_for_prompt().quit();
    let saved = term.scratch.read(term.scratch.config_file());
    assert!(saved.contains("# mine") && saved.contains("model = \"vllm/large\""), "{saved}");

    let mut again = setup().scratch(&term.scratch).start();
    assert!(!again.submit("hi").wait_for("from vllm").shows("ollama/small"));
}

#[test]
fn a_base_url_alone_is_asked_for_its_model() {
    let model = Model::script([says("hello")]).lists(["only"]);
    let scratch = Scratch::new();
    scratch.run_alone(&["--base-url", &model.url(), "-p", "hi"]).exits(0).warns("Using only");
    scratch.run_alone(&["--base-url", "http://127.0.0.1:0/v1", "-p", "hi"]).exits(2).warns("add --model NAME");
    assert!(!scratch.config_file().exists());
}

#[test]
fn the_offer_of_a_local_model_gives_its_size_and_only_yes_takes_it() {
    let refusals: [fn(&mut Terminal) -> &mut Terminal; 2] =
        [|term| term.answer(""), |term| term.wait_for_question().press(Key::Esc)];
    for refuse in refusals {
        let network = Model::script([]);
        let mut term = Terminal::setup()
            .env("HF_ENDPOINT", network.origin())
            .env("STEERLINE_LLAMA_RELEASE_URL", network.origin())
            .spawn();
        refuse(term.wait_for(" GB)").wait_for("Run a model on this machine?")).wait_for("--base-url");
        assert_eq!((term.exit_code(), network.connections()), (Some(2), 0));
        assert!(!term.scratch.config_file().exists());
    }
}

#[test]
fn a_provider_that_is_set_up_wrongly_is_named_when_nothing_else_is_found() {
    let table = "[providers.work]\nbase_url = \"http://127.0.0.1:0/v1\"\napi_key_env = \"WORK_KEY\"";
    run_with(table, &[], &["-p", "hi"]).exits(2).warns("WORK_KEY is not set");
    let variables = [("OPENAI_API_KEY", "test-key"), ("OPENAI_BASE_URL", "127.0.0.1:0")];
    run_with("", &variables, &["-p", "hi"]).exits(2).warns("OPENAI_BASE_URL is not an http");
}
