//! Every kind of question, and what each reply of an editor leads to.

use serde_json::{Value, json};

use super::editor::Editor;
use crate::extensions::hosted::Hosted;
use crate::support::model::*;
use crate::support::scratch::{Scratch, eventually};
use crate::support::turn::assert_has;

fn writes(path: &str) -> Step {
    calls("write", json!({"path": path, "content": "new\n"}))
}

fn surveys(scratch: &Scratch, questions: Value) -> Model {
    scratch.config("[survey]\nenabled = true\n");
    Model::script([calls("ask_user", json!({"questions": questions})), says("Thanks.")])
}

#[test]
fn only_an_allowing_option_lets_a_call_run() {
    let scratch = Scratch::new();
    let model = Model::script([runs("touch a\ntouch b"), writes("c"), writes("d"), writes("e"), says("Done.")]);
    let mut editor = Editor::connect(&scratch, &model, &[], json!({}));
    assert_eq!(editor.open(json!([]))["modes"]["currentModeId"], "auto");
    assert_has(&editor.call("session/set_mode", json!({"modeId": "wild"}))["error"].to_string(), "read-only, ask");
    assert_eq!(editor.call("session/set_mode", json!({"modeId": "ask"}))["result"], json!({}));

    let prompt = editor.begin("go");
    let call = editor.choose("Refuse");
    assert_has(call["content"][0]["content"]["text"].as_str().unwrap(), "touch a\ntouch b");
    assert_eq!(call["toolCallId"], editor.updates("tool_call")[0]["toolCallId"]);
    let question = editor.question();
    editor.reply(&question, json!({"outcome": {"outcome": "selected", "optionId": "allow"}}));
    let question = editor.question();
    editor.write(json!({"id": question["id"], "error": {"code": -32601, "message": "no such method"}}));
    assert_eq!(
        editor.choose("Allow")["content"],
        json!([{"type": "diff", "path": scratch.path("e"), "newText": "new\n"}])
    );
    editor.ends(prompt, "end_turn");
    assert_eq!(["a", "c", "d", "e"].map(|file| scratch.exists(file)), [false, false, false, true]);
    assert_has(&editor.said(), "counts as no: no such method");
}

#[test]
fn always_is_not_asked_again() {
    let (scratch, model) = (Scratch::new(), Model::script([runs("touch a"), runs("touch a"), says("Done.")]));
    let mut editor = Editor::start(&scratch, &model, &["--mode", "ask"]);
    let prompt = editor.begin("go");
    editor.choose("Always allow");
    editor.ends(prompt, "end_turn");
    assert!(scratch.exists("a"));
}

#[test]
fn a_cancel_closes_the_question_and_a_late_yes_does_nothing() {
    let (scratch, model) = (Scratch::new(), Model::script([writes("a"), writes("a"), says("Fine.")]));
    let mut editor = Editor::start(&scratch, &model, &["--mode", "ask"]);
    let prompt = editor.begin("go");
    let old = editor.question();
    editor.cancel();
    editor.ends(prompt, "cancelled");

    let prompt = editor.begin("again");
    let new = editor.question();
    editor
        .reply(&old, json!({"outcome": {"outcome": "selected", "optionId": old["params"]["options"][0]["optionId"]}}));
    editor.reply(&new, json!({"outcome": {"outcome": "cancelled"}}));
    editor.ends(prompt, "cancelled");
    editor.prompt("never mind");
    assert!(!scratch.exists("a"));
}

#[test]
fn plans_confirmations_and_lists_are_permission_requests() {
    let scratch = Scratch::new();
    let model = Model::script([says("1. Write a."), writes("a"), says("Done.")]).lists(["mock", "other"]);
    let mut editor = Editor::start(&scratch, &model, &[]);
    let prompt = editor.begin("/plan add a");
    assert_eq!(editor.choose("Go ahead")["title"], "Carry out this plan?");
    editor.ends(prompt, "end_turn");

    for (answer, stays) in [("No", true), ("Yes", false)] {
        let prompt = editor.begin("/undo");
        editor.choose(answer);
        editor.ends(prompt, "end_turn");
        assert_eq!(scratch.exists("a"), stays);
    }

    let prompt = editor.begin("/model");
    let question = editor.question();
    assert_has(&question["params"]["options"][1]["name"].to_string(), "other");
    editor.reply(&question, json!({"outcome": {"outcome": "selected", "optionId": "1"}}));
    editor.ends(prompt, "end_turn");
    assert_has(editor.said().rsplit("Model: ").next().unwrap(), "other");
}

#[test]
fn without_forms_a_choice_is_asked_and_free_text_is_skipped() {
    let scratch = Scratch::new();
    let questions = json!([
        {"kind": "input", "question": "Which name?"},
        {"kind": "choice", "question": "Which store?", "options": ["Postgres", "SQLite"]},
    ]);
    let model = surveys(&scratch, questions);
    let mut editor = Editor::start(&scratch, &model, &[]);
    let prompt = editor.begin("go");
    editor.choose("SQLite");
    editor.ends(prompt, "end_turn");
    assert_has(&editor.said(), "a question was skipped: Which name?");
    assert_has(model.last_request().last_result(), "SQLite");
}

#[test]
fn a_form_takes_free_text_and_is_put_again_if_that_does_not_fit() {
    let scratch = Scratch::new();
    let questions = json!([
        {"kind": "input", "question": "How many?", "input_type": "number"},
        {"kind": "input", "question": "Why?", "input_type": "textarea"},
        {"kind": "input", "question": "Who?"},
    ]);
    let model = surveys(&scratch, questions);
    let mut editor = Editor::connect(&scratch, &model, &[], json!({"elicitation": {"form": {}}}));
    editor.open(json!([]));
    let prompt = editor.begin("go");
    for (asked, typed) in [("How many?", "lots"), ("How many?", "42"), ("Why?", "first\nsecond")] {
        let form = editor.question();
        assert_eq!(form["params"]["message"], asked);
        editor.reply(&form, json!({"action": "accept", "content": {"answer": typed}}));
    }
    let form = editor.question();
    editor.reply(&form, json!({"action": "decline"}));
    editor.ends(prompt, "end_turn");
    ["42", "first", "second"].into_iter().for_each(|part| assert_has(model.last_request().last_result(), part));
}

#[test]
fn a_servers_form_that_cannot_be_filled_in_is_cancelled() {
    let (scratch, server) = (Scratch::new(), Hosted::start());
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
    let model =
        Model::script([calls("mcp__web__ask", json!({"message": "Who?", "requestedSchema": schema})), says("Oh.")]);
    let mut editor = Editor::connect(&scratch, &model, &["--mode", "full"], json!({}));
    editor.open(json!([{"name": "web", "type": "http", "url": server.entry()["url"], "headers": []}]));
    let lists_its_prompt = |update: &Value| update.to_string().contains("mcp__web__review");
    assert!(eventually(|| editor.updates("available_commands_update").iter().any(lists_its_prompt)));
    let prompt = editor.begin("go");
    editor.choose("Send");
    editor.choose("Send");
    editor.ends(prompt, "end_turn");
    assert_eq!(server.state().answers.len(), 1);
    assert_ne!(server.state().answers[0]["action"], "accept");
}
