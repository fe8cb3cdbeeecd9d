//! The loop itself: calls and their results, limits, and what keeps a request's prefix stable.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::Terminal;

#[test]
fn a_request_is_read_searched_edited_and_run() {
    let model = Model::script([
        calls("grep", json!({"pattern": "helo"})).calls("read", json!({"path": "hi.sh"})),
        calls("edit", json!({"path": "hi.sh", "old_string": "helo", "new_string": "hello"})),
        runs("sh hi.sh"),
        says("Fixed the typo."),
    ]);
    let mut term = Terminal::with(&model).mode("full").file("hi.sh", "echo helo\n").start();
    term.exchange("fix the greeting").wait_for("Fixed the typo.");

    assert_eq!(term.scratch.read("hi.sh"), "echo hello\n");
    assert!(term.shows("+echo hello"));
    assert_eq!(model.request(3).last_result().trim(), "hello");
    assert!(model.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[test]
fn the_first_request_is_small_with_every_tool() {
    let model = Model::script([says("ok")]);
    let mut setup = Terminal::with(&model).args(["--survey"]);
    for number in 0..100 {
        setup = setup.file(&format!("file-{number}.rs"), "");
    }
    setup.start().exchange("hi");

    let request = model.request(0);
    assert_eq!(request.tool_names(), ["bash", "grep", "read", "glob", "write", "edit", "task", "ask_user"]);
    assert!(request.bytes < 6500, "{} bytes", request.bytes);
}

#[test]
fn the_model_sees_the_projects_files_but_not_denied_ones() {
    let (model, scratch) = (Model::script([says("ok")]), Scratch::new());
    scratch.write("src/main.rs", "").write("secret.txt", "").config("[permissions]\ndeny = ['read(secret.txt)']");
    scratch.run(&model, &["-p", "hi"]).exits(0);
    assert!(
        model.request(0).system().contains("Files in the working folder: src/main.rs\n"),
        "{}",
        model.request(0).system()
    );
}

#[test]
fn bad_calls_come_back_as_results() {
    let model = Model::script([
        calls("reed", json!({}))
            .calls_raw("read", "{\"path\": ")
            .calls_raw("bash", "[\"touch m\"]")
            .calls("read", json!({})),
        says("sorry"),
    ]);
    Scratch::new().run(&model, &["--mode", "full", "-p", "go"]).exits(0);

    let request = model.request(1);
    let expected = ["Did you mean `read`?", "Invalid arguments", "not a JSON object", "path"];
    for (result, expected) in request.results().into_iter().zip(expected) {
        assert!(result.contains(expected), "{result}");
    }
}

#[test]
fn a_model_that_repeats_itself_is_told_and_then_stopped() {
    let model = Model::always(runs("echo same"));
    Scratch::new().run(&model, &["--mode", "full", "-p", "go"]).exits(3).warns("repeated the same call 6 times");

    assert!(!model.request(2).contains("same call"));
    assert!(model.request(3).contains("same call 3 times"));
    assert_eq!(model.requests().len(), 6);
}

#[test]
fn a_reply_cut_off_runs_no_half_call_and_can_be_continued() {
    let model = Model::script([says("I will").calls_raw("bash", "{\"command\": \"touch m").cut_off(), says("rest")]);
    let mut term = Terminal::start(&model);
    term.exchange("go").wait_for("cut off at the output cap").exchange("/continue").wait_for("rest");

    assert!(!term.scratch.exists("m"));
    assert!(model.request(1).calls().is_empty() && model.request(1).contains("was cut off"));
}

#[test]
fn output_prints_an_earlier_call_in_full() {
    let model = Model::script([runs("seq 100 120"), runs("echo other"), says("finished")]);
    let mut term = Terminal::start(&model);
    term.exchange("go");
    assert!(!term.shows("103"));

    term.exchange("/output 1").wait_for("103").exchange("/output 9").wait_for("There is no output 9");
}

#[test]
fn the_users_own_command_joins_the_conversation_without_a_turn() {
    let model = Model::script([says("seen")]);
    let mut term = Terminal::with(&model).mode("read-only").start();
    term.exchange("!echo $((6 * 7)) | tee mine").wait_for("42");
    assert!(model.requests().is_empty() && term.scratch.exists("mine"));

    term.exchange("what did I run?");
    assert!(model.request(0).user_texts()[0].trim_end().ends_with("| tee mine\n42"));
}

#[test]
fn a_change_of_mode_is_appended_once() {
    let model = Model::always(says("ok"));
    let mut term = Terminal::start(&model);
    term.exchange("one").exchange("/mode ask").exchange("two").exchange("three");

    assert!(model.request(2).extends(&model.request(0)));
    assert_eq!(model.request(2).count("Permission mode: ask"), 1);
}

#[test]
fn a_resumed_session_keeps_its_prefix_though_files_have_changed() {
    let (model, scratch) = (Model::always(says("ok")), Scratch::new());
    scratch.run(&model, &["-p", "one"]).exits(0);
    scratch.write("new.txt", "").run(&model, &["-c", "-p", "two"]).exits(0);
    assert!(model.request(1).extends(&model.request(0)));
}

#[test]
fn model_lists_and_switches() {
    let model = Model::always(says("ok")).lists(["mock", "other"]);
    let mut term = Terminal::start(&model);
    term.exchange("one").submit("/model").wait_for("mock (current)").answer("7").wait_for("from 1 to 2");
    term.answer("2").wait_for("Model: other").exchange("two");

    assert_eq!(model.request(1).model(), "other");
    assert_eq!(model.request(1).prompts(), ["one", "two"]);
}
