//! `/new`, `/resume` and `/exit`: nothing of the old conversation reaches the next.

use serde_json::json;

use super::runs_held;
use crate::support::model::*;
use crate::support::terminal::Terminal;

/// Starts over, says hello, and checks that `old` is in neither the new request nor the new log.
fn start_over(term: &mut Terminal, model: &Model, old: &str) {
    term.submit("/new").answer("y").wait_for_prompt();
    model.then([says("fresh")]);
    term.exchange("hello").wait_for("fresh");

    assert_eq!(model.last_request().user_texts(), ["hello"]);
    assert_eq!(model.last_request().items.len(), 1);
    let logs = term.scratch.logs();
    assert_eq!(logs.len(), 2);
    assert!(!term.scratch.read(&logs[1]).contains(old));
}

#[test]
fn a_tool_that_must_not_run() {
    let model = Model::script([runs_held().runs("touch never")]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_until_held();
    start_over(&mut term, &model, "touch never");
    assert!(!term.scratch.exists("never") && term.surviving_processes().is_empty());
}

#[test]
fn a_stream_that_must_not_leak() {
    let gate = Gate::new();
    let model = Model::script([says("early ").waits(&gate).says("LEAK")]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_for("early").submit("old steer").wait_for("(1 steered)");
    start_over(&mut term, &model, "old steer");
    gate.open();
    model.wait_for_disconnects(1);
    term.quit();
    assert!(!term.shows("LEAK") && term.shows("the running turn, 1 steered message"));
}

#[test]
fn a_file_that_must_not_be_written() {
    let model = Model::script([calls("write", json!({"path": "never.txt", "content": "x"}))]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.submit("go").wait_for_question();
    start_over(&mut term, &model, "never.txt");
    assert!(!term.scratch.exists("never.txt"));
}

#[test]
fn the_turn_goes_on_after_a_no() {
    let model = Model::script([runs_held(), hangs()]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_until_held().submit("/new").wait_for_question().release();
    term.answer("n");
    model.request(1);
    term.submit("/exit").wait_for("Exit?").answer("").wait_for_row("Working…");
    assert_eq!(model.disconnects(), 0);

    assert_eq!(term.submit("/exit").answer("y").exit_code(), Some(0));
    model.wait_for_disconnects(1);
}

#[test]
fn what_was_read_is_forgotten() {
    let write = calls("write", json!({"path": "a.txt", "content": "new"}));
    let model = Model::script([calls("read", json!({"path": "a.txt"})), says("ok"), write, says("ok")]);
    let mut term = Terminal::with(&model).mode("full").file("a.txt", "old").start();
    term.exchange("read it").exchange("/new").exchange("overwrite it");
    assert_eq!(term.scratch.read("a.txt"), "old");
    assert!(!term.shows("[y/N]"));
}

#[test]
fn the_old_session_can_be_resumed() {
    let model = Model::script([runs("seq 100 120"), says("the first answer")]).otherwise(says("ok"));
    let mut term = Terminal::start(&model);
    term.exchange("one").exchange("/clear").exchange("two").submit("/resume").answer("1");
    term.wait_for_count("the first answer", 2).exchange("/output 1").wait_for("103").exchange("three");
    assert_eq!(model.last_request().prompts(), ["one", "three"]);

    term.exchange("/resume nonesuch").wait_for("warning").exchange("four");
    assert_eq!(model.last_request().prompts(), ["one", "three", "four"]);
}
