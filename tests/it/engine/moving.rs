//! Ctrl+B: the turn becomes a task, and nothing restarts.

use serde_json::json;

use super::runs_held;
use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

#[test]
fn a_running_tool_carries_on_with_its_steers_and_follow_ups_stay() {
    let is_foreground = |request: &Request| request.contains("background task t1");
    let model = Model::script([runs_held(), says("built")]).when(is_foreground, [says("for the follow-up")]);
    let mut term = Terminal::start(&model);
    term.submit("build it").wait_until_held().submit("use tabs").submit("/queue other thing").wait_for("1 queued");
    term.press(Key::Ctrl('b'))
        .wait_for("Moved to the background as t1")
        .wait_for("for the follow-up")
        .wait_for_prompt();

    let foreground = model.request(1);
    assert!(foreground.last_result().starts_with("Moved to t1") && !foreground.contains("use tabs"));
    assert!(!term.scratch.run_alone(&["export"]).prints(": moved to t1").stdout.contains("interrupted"));

    term.release().wait_for("t1 completed: built");
    let moved = model.request(2);
    assert!(moved.extends(&model.request(0)) && moved.last_result().contains("released"));
    assert!(moved.contains("use tabs") && !moved.contains("other thing"));
}

#[test]
fn a_stream_carries_on_unseen() {
    let gate = Gate::new();
    let model = Model::script([says("early ").waits(&gate).says("late")]);
    let mut term = Terminal::start(&model);
    term.submit("write it").wait_for("early").submit("/bg").wait_for_prompt().exchange("/tasks").wait_for("running");
    gate.open();
    term.wait_for("t1 completed: early late");
    assert_eq!((term.count("late"), model.requests().len(), model.disconnects()), (1, 1, 0));
}

#[test]
fn an_open_question_comes_back_blocked() {
    for step in [runs("touch m"), calls("ask_user", json!({"questions": ["Why?"]}))] {
        let model = Model::script([step, says("went without")]);
        let mut term = Terminal::with(&model).mode("ask").args(["--survey"]).start();
        term.submit("go")
            .wait_for_question()
            .press(Key::Ctrl('b'))
            .wait_for("t1 completed: went without")
            .wait_for_prompt();
        assert!(model.request(1).last_result().contains("Blocked") && !term.scratch.exists("m"));
    }
}

#[test]
fn stopping_a_moved_turn_hands_its_steers_back() {
    let model = Model::script([runs_held()]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_until_held().submit("use tabs").wait_for("(1 steered)").press(Key::Ctrl('b'));
    term.exchange("/stop all").wait_for("t1 stopped").wait_for("Dropped 1 message");
}
