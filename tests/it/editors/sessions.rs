//! Opening, loading, listing and closing sessions, and what a session is set up with.

use serde_json::json;

use super::editor::Editor;
use crate::extensions::server::Server;
use crate::support::model::*;
use crate::support::scratch::{Scratch, eventually};
use crate::support::turn::{assert_has, assert_lacks};

#[test]
fn a_session_goes_from_an_editor_to_a_terminal_and_back_with_all_its_history() {
    let scratch = Scratch::new();
    let model = Model::script([calls("write", json!({"path": "a", "content": "a\n"}))]).otherwise(says("Yes."));
    let mut editor = Editor::start(&scratch, &model, &[]);
    let long = "long ".repeat(2000) + "end";
    [long.as_str(), "2", "3", "4", "5"].into_iter().for_each(|text| editor.prompt(text));
    let session = editor.session.clone();
    assert_eq!(editor.call("session/close", json!({}))["result"], json!({}));
    let prompt = editor.begin("closed");
    assert_has(&editor.response(prompt)["error"].to_string(), "is not open");
    scratch.run(&model, &["--resume", session.as_str().unwrap(), "-p", "6"]).exits(0);

    let mut editor = Editor::connect(&scratch, &model, &[], json!({}));
    let listed = editor.call("session/list", json!({"cwd": scratch.project()}));
    assert_eq!(listed["result"]["sessions"][0]["sessionId"], session);
    assert_eq!(editor.reopen("session/load", &session)["result"]["modes"]["currentModeId"], "auto");
    assert_eq!(editor.text_of("user_message_chunk"), format!("{long}23456"));
    assert_eq!(editor.said(), "Yes.".repeat(6));
    assert_eq!(editor.updates("tool_call_update")[0]["content"][0]["newText"], "a\n");
    model.then([calls("read", json!({"path": "a"}))]);
    editor.prompt("7");
    assert_eq!(model.last_request().prompts().len(), 7);
    assert_eq!(
        Vec::from_iter(editor.updates("tool_call").iter().map(|call| call["toolCallId"].clone())),
        ["call-1", "call-2"]
    );

    let mut other = Editor::connect(&scratch, &model, &[], json!({}));
    assert_has(&other.reopen("session/resume", &session)["error"].to_string(), "in use");
    editor.agent.finish().exits(0);
    assert!(other.reopen("session/resume", &session)["result"].is_object());
    assert_eq!(other.said(), "");
    assert!(other.reopen("session/load", &session)["result"].is_object());
    assert_eq!(other.said(), "Yes.".repeat(7));
}

#[test]
fn sessions_have_their_own_turns_folders_and_modes() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let write = calls("write", json!({"path": "a", "content": "a\n"}));
    let model = Model::script([write, says("Quick.")]).route("slow one", [says("Slow").hangs()]);
    let mut editor = Editor::start(&scratch, &model, &[]);
    editor.call("session/set_mode", json!({"modeId": "read-only"}));
    let (first, slow) = (editor.session.clone(), editor.begin("slow one"));
    editor.agent.wait_for("Slow");
    let opened = editor.call("session/new", json!({"cwd": elsewhere.project(), "mcpServers": []}));
    editor.session = opened["result"]["sessionId"].clone();
    editor.prompt("quick one");
    assert_eq!((editor.said().as_str(), elsewhere.exists("a"), scratch.exists("a")), ("Quick.", true, false));
    editor.session = first;
    editor.cancel();
    editor.ends(slow, "cancelled");
    assert_eq!(editor.said(), "Slow");
}

#[test]
fn a_project_is_not_trusted_by_opening_it() {
    let (scratch, model) = (Scratch::new(), Model::always(says("Hi.")));
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
    scratch.write(".claude/settings.json", hooks.to_string());
    let mut editor = Editor::start(&scratch, &model, &[]);
    editor.prompt("hello");
    assert_has(&editor.said(), "This folder is not trusted");
    assert!(!scratch.exists("hooked"));

    let mut editor = Editor::start(&scratch, &model, &["--trust"]);
    editor.prompt("hello");
    assert_lacks(&editor.said(), "not trusted");
    assert!(scratch.exists("hooked") && editor.said().contains("Hi."));
}

#[test]
fn the_editors_mcp_servers_are_used() {
    let (scratch, over_stdio, over_http) = (Scratch::new(), Server::default(), Server::default());
    let (stdio, http) = (over_stdio.over_stdio(&scratch), over_http.over_http());
    let echo = |server: &str| calls(&format!("mcp__{server}__echo"), json!({"text": format!("hello {server}")}));
    let model = Model::script([echo("near"), echo("far"), says("Done.")]);
    let mut editor = Editor::connect(&scratch, &model, &[], json!({}));
    editor.open(json!([
        {"name": "near", "command": stdio["command"], "args": stdio["args"], "env": []},
        {"name": "far", "type": "http", "url": http["url"], "headers": []},
    ]));
    assert!(eventually(|| {
        editor.prompt("/mcp");
        ["near: ready", "far: ready"].iter().all(|state| editor.said().contains(state))
    }));
    let prompt = editor.begin("go");
    ["near", "far"].into_iter().for_each(|server| assert_has(&editor.choose("Allow")["title"].to_string(), server));
    editor.ends(prompt, "end_turn");
    let request = model.last_request();
    assert_has(request.results()[0], "hello near");
    assert_has(request.results()[1], "hello far");
}

#[test]
fn a_bad_request_gets_an_error_and_the_connection_goes_on() {
    let (scratch, model) = (Scratch::new(), Model::always(says("Hi.")));
    let mut editor = Editor::connect(&scratch, &model, &[], json!({}));
    editor.agent.send("not json\n");
    for (method, params, reason) in [
        ("session/new", json!({"cwd": "relative", "mcpServers": []}), "absolute path"),
        ("session/new", json!({"cwd": scratch.path("missing"), "mcpServers": []}), "missing"),
        ("session/load", json!({"cwd": scratch.project(), "mcpServers": [], "sessionId": "nope"}), "`nope`"),
        ("session/prompt", json!({"sessionId": "nope", "prompt": []}), "is not open"),
        ("session/prompt", json!({"sessionId": "nope"}), "-32602"),
        ("no/such", json!({}), "-32601"),
    ] {
        assert_has(&editor.call(method, params)["error"].to_string(), reason);
    }
    scratch.config("model = [");
    let opened = editor.call("session/new", json!({"cwd": scratch.project(), "mcpServers": []}));
    assert_has(&opened["error"].to_string(), "config.toml");
    scratch.config("");
    editor.open(json!([]));
    editor.prompt("hello");
}
