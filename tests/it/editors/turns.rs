//! Prompts, what they stream, and how they end.

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::{Value, json};

use super::editor::Editor;
use crate::extensions::server::PNG;
use crate::support::model::*;
use crate::support::scratch::{Scratch, eventually};
use crate::support::turn::{assert_has, assert_lacks};

const FULL: [&str; 2] = ["--mode", "full"];

/// A command that writes its process id to `file`, and then never ends.
fn lingers(file: &str) -> String {
    format!("echo begun; echo $$ > part-{file}; mv part-{file} {file}; exec sleep 600")
}

fn process_of(scratch: &Scratch, file: &str) -> Pid {
    assert!(eventually(|| scratch.exists(file)));
    Pid::from_raw(scratch.read(file).trim().parse().unwrap()).unwrap()
}

#[test]
fn text_thoughts_and_calls_are_streamed() {
    let (scratch, gate) = (Scratch::new(), Gate::new());
    scratch.write("a.txt", "1\n2\n3\n4\n5\nold");
    let model = Model::script([
        thinks("Hmm.").says("Look").waits(&gate).says("ing.").calls("read", json!({"path": "a.txt"})),
        calls("edit", json!({"path": "a.txt", "old_string": "old", "new_string": "new"})),
        calls("write", json!({"path": "./b.txt", "content": "-b\n"})),
        runs("printf '\\033[31m```red'; exit 1"),
        says("Done."),
    ]);
    let mut editor = Editor::start(&scratch, &model, &FULL);
    let prompt = editor.begin("go");
    assert!(eventually(|| editor.said() == "Look"), "{}", editor.said());
    gate.open();
    editor.ends(prompt, "end_turn");

    assert_eq!((editor.text_of("agent_thought_chunk").as_str(), editor.said().as_str()), ("Hmm.", "Looking.\n\nDone."));
    let started = editor.updates("tool_call");
    assert_eq!(Vec::from_iter(started.iter().map(|call| &call["kind"])), ["read", "edit", "edit", "execute"]);
    let (a, b) = (scratch.path("a.txt"), scratch.path("b.txt"));
    assert_eq!(started[0]["locations"], json!([{"path": a}]));
    let ended = Vec::from_iter(editor.updates("tool_call_update").into_iter().filter(|it| it["status"].is_string()));
    assert_eq!(
        ended[1]["content"],
        json!([{"type": "diff", "path": a, "oldText": "3\n4\n5\nold", "newText": "3\n4\n5\nnew"}])
    );
    assert_eq!(ended[1]["locations"], json!([{"path": a, "line": 3}]));
    assert_eq!(ended[2]["content"], json!([{"type": "diff", "path": b, "newText": "-b\n"}]));
    assert_has(ended[3]["content"][0]["content"]["text"].as_str().unwrap(), "````\n```red");
    editor.agent.finish().exits(0);
}

#[test]
fn a_patch_shows_a_diff_for_each_file() {
    let scratch = Scratch::new();
    let patch = "*** Begin Patch\n*** Add File: [id].txt\n+one\n*** Add File: b.txt\n+two\n*** End Patch";
    let model = Model::script([calls("apply_patch", json!({"input": patch})), says("Done.")]);
    let mut editor = Editor::start(&scratch, &model, &["--mode", "full", "--model", "gpt-5.1"]);
    editor.prompt("go");
    let added = |path, text| json!({"type": "diff", "path": scratch.path(path), "newText": text});
    let content = &editor.updates("tool_call_update")[0]["content"];
    assert_eq!(*content, json!([added("[id].txt", "one\n"), added("b.txt", "two\n")]));
}

#[test]
fn images_and_resources_reach_the_model_and_are_never_commands() {
    let (scratch, model) = (Scratch::new(), Model::always(says("Seen.")));
    let mut editor = Editor::start(&scratch, &model, &FULL);
    let prompt = json!([
        {"type": "resource", "resource": {"uri": "file:///src/a%20b.rs#L2:3", "text": "!touch unsaved"}},
        {"type": "text", "text": " compare with "},
        {"type": "resource_link", "name": "c.rs", "uri": "file:///src/c.rs"},
        {"type": "image", "mimeType": "image/jpeg", "data": PNG},
    ]);
    assert_eq!(editor.call("session/prompt", json!({"prompt": prompt}))["result"]["stopReason"], "end_turn");
    let request = model.last_request();
    assert!(request.contains("`/src/a b.rs#L2:3` compare with `/src/c.rs` `image 2`"), "{:?}", request.user_texts());
    assert!(request.contains("!touch unsaved") && !scratch.exists("unsaved"));
    assert_eq!(request.media(), [("image/png", PNG)]);

    for (block, reason) in [
        (json!({"type": "image", "mimeType": "image/png", "data": "?"}), "not valid base64"),
        (json!({"type": "resource", "resource": {"uri": "a:b", "blob": "AAAA"}}), "it is not text"),
        (json!({"type": "resource", "resource": {"uri": "a:b", "text": "x".repeat(300_000)}}), "larger than 256 KiB"),
        (json!({"type": "audio", "mimeType": "audio/wav", "data": ""}), "no audio"),
    ] {
        assert_has(&editor.call("session/prompt", json!({"prompt": [block]}))["error"]["message"].to_string(), reason);
    }
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_cancel_leaves_nothing_running_and_the_session_goes_on() {
    let scratch = Scratch::new();
    let background = calls("bash", json!({"command": lingers("task"), "background": true}));
    let model = Model::script([background, runs(lingers("call")), says("partial").hangs(), says("Back.")]);
    let mut editor = Editor::start(&scratch, &model, &FULL);
    let prompt = editor.begin("go");
    let processes = ["task", "call"].map(|file| process_of(&scratch, file));
    let is_live = |update: &Value| update["status"].is_null() && update["content"].to_string().contains("begun");
    assert!(eventually(|| editor.updates("tool_call_update").iter().any(is_live)));
    editor.cancel();
    editor.ends(prompt, "cancelled");
    assert!(processes.into_iter().all(|process| test_kill_process(process).is_err()));
    assert_eq!(editor.updates("tool_call_update").last().unwrap()["status"], "failed");

    let prompt = editor.begin("again");
    editor.agent.wait_for("partial");
    editor.cancel();
    let next = editor.begin("and again");
    editor.ends(prompt, "cancelled");
    model.wait_for_disconnects(1);
    editor.ends(next, "end_turn");
    assert_has(&editor.said(), "Back.");
    ["/stop", "No tasks"].into_iter().for_each(|words| assert_lacks(&editor.said(), words));
}

#[test]
fn closing_stdin_or_a_signal_ends_all_work() {
    for signal in [None, Some(Signal::TERM)] {
        let (scratch, model) = (Scratch::new(), Model::script([runs(lingers("call"))]));
        let mut editor = Editor::start(&scratch, &model, &FULL);
        editor.begin("go");
        let process = process_of(&scratch, "call");
        match signal {
            Some(signal) => editor.agent.signal(signal).wait().exits(143),
            None => editor.agent.finish().exits(0),
        };
        assert!(test_kill_process(process).is_err());
    }
}

#[test]
fn a_prompt_waits_for_the_models_sub_agent() {
    let (scratch, gate) = (Scratch::new(), Gate::new());
    let start = calls("task", json!({"action": "start", "prompt": "dig deep"}));
    let model =
        Model::script([start, says("Waiting."), says("It found gold.")]).route("dig deep", [says("gold").after(&gate)]);
    let mut editor = Editor::start(&scratch, &model, &FULL);
    let prompt = editor.begin("go");
    editor.agent.wait_for("Waiting.");
    gate.open();
    editor.ends(prompt, "end_turn");
    assert_has(&editor.said(), "It found gold.");
}

#[test]
fn a_prompt_during_a_turn_steers_it() {
    let (scratch, gate) = (Scratch::new(), Gate::new());
    let model = Model::script([says("One.").waits(&gate), says("Two.")]);
    let mut editor = Editor::start(&scratch, &model, &FULL);
    let first = editor.begin("go");
    gate.reached();
    let second = editor.begin("also this");
    let broken =
        editor.call("session/prompt", json!({"prompt": [{"type": "image", "mimeType": "image/png", "data": "?"}]}));
    assert_has(&broken["error"].to_string(), "not valid base64");
    gate.open();
    [first, second].into_iter().for_each(|prompt| editor.ends(prompt, "end_turn"));
    assert!(model.last_request().contains("also this"));
}

#[test]
fn a_failed_turn_is_an_error_with_its_cause() {
    let (scratch, model) = (Scratch::new(), Model::script([fails(401, "bad key"), says("Fine.")]));
    let mut editor = Editor::start(&scratch, &model, &FULL);
    let prompt = editor.begin("go");
    assert_has(&editor.response(prompt)["error"]["message"].to_string(), "bad key");
    editor.prompt("again");
}

#[test]
fn slash_commands_are_listed_run_or_refused() {
    let (scratch, model) = (Scratch::new(), Model::always(says("Hi.")));
    scratch.write(".claude/commands/greet.md", "Greet $ARGUMENTS");
    let mut editor = Editor::start(&scratch, &model, &["--trust", "--mode", "full"]);
    editor.prompt("/greet Ada");
    assert_eq!(model.last_request().first_prompt(), "Greet Ada");
    let listed = editor.updates("available_commands_update")[0].to_string();
    ["\"greet\"", "\"compact\"", "\"undo\""].into_iter().for_each(|name| assert_has(&listed, name));
    assert_lacks(&listed, "\"exit\"");
    for (line, answer) in [
        ("/clear", "/new needs a terminal"),
        ("/exit", "/exit needs a terminal"),
        ("/diff edit", "/diff edit needs a terminal"),
        ("/batch", "/batch needs a file"),
        ("/gret", "Did you mean /greet?"),
        ("/mode ask", "Mode: ask"),
    ] {
        editor.prompt(line);
        assert_has(&editor.said(), answer);
    }
    assert_eq!(editor.updates("current_mode_update")[0]["currentModeId"], "ask");
    assert_eq!(model.requests().len(), 1);
}
