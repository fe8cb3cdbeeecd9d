//! The approval row.

use serde_json::json;

use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

fn asking(model: &Model) -> Terminal {
    let mut term = Terminal::with(model).mode("ask").start();
    term.submit("go");
    term
}

#[test]
fn yes_runs_it_once_and_no_or_a_reason_refuses() {
    let model = Model::script([runs("touch a"), runs("touch b"), runs("touch c"), says("finished")]);
    let mut term = asking(&model);
    term.answer("").answer("/mode").wait_for("Mode: ask").answer("YES").wait_for("touch b").answer("n");
    term.wait_for("touch c").answer("use the Makefile").wait_for("finished");

    assert_eq!(["a", "b", "c"].map(|name| term.scratch.exists(name)), [true, false, false]);
    assert_eq!(model.request(3).last_result(), "The user refused this.");
    assert_eq!(model.request(3).last_user_text(), "use the Makefile");
}

#[test]
fn always_is_not_asked_again() {
    let model = Model::script([runs("touch a"), runs("touch a"), says("finished")]);
    let mut term = asking(&model);
    term.answer("a").wait_for("finished");
    assert_eq!(term.count("Run this command"), 1);
}

#[test]
fn the_edited_command_runs_and_the_model_is_told() {
    let model = Model::script([runs("touch a"), says("finished")]);
    let mut term = asking(&model);
    term.answer("e").wait_for_row("command> touch a").submit("bc").wait_for("finished");

    assert!(term.scratch.exists("abc") && !term.scratch.exists("a"));
    assert!(model.request(1).last_result().contains("touch abc"));
}

#[test]
fn an_edit_shows_its_diff_first() {
    let model = Model::script([calls("write", json!({"path": "a.txt", "content": "new line\n"})), says("finished")]);
    let mut term = asking(&model);
    term.wait_for_question();
    assert!(term.shows("+new line") && !term.scratch.exists("a.txt"));
    term.answer("y").wait_for("finished");
    assert_eq!(term.scratch.read("a.txt"), "new line\n");
}

#[test]
fn no_stop_key_means_yes() {
    for (key, line) in [(Key::Esc, "(Esc)"), (Key::Ctrl('c'), "(Ctrl+C)"), (Key::Ctrl('d'), "(Ctrl+D)")] {
        let model = Model::script([runs("touch a")]);
        let mut term = asking(&model);
        term.wait_for_question().press(key).wait_for(&format!("Interrupted {line}")).quit();
        assert!(!term.scratch.exists("a"));
    }
}

#[test]
fn a_change_of_mode_holds_within_the_turn() {
    let gate = Gate::new();
    let model = Model::script([calls("write", json!({"path": "a", "content": ""})).after(&gate), says("finished")]);
    let mut term = Terminal::start(&model);
    term.submit("go").submit("/mode read-only").wait_for("Mode: read-only");
    gate.open();
    term.wait_for("finished");
    assert!(!term.scratch.exists("a") && model.request(1).last_result().starts_with("Denied"));
}
