//! `--plain` and `TERM=dumb`: output only appends.

use std::time::Duration;

use crate::support::model::*;
use crate::support::terminal::{Key, Setup, Terminal};

fn both(model: &Model) -> [Setup; 2] {
    [Terminal::with(model).mode("full").args(["--plain"]), Terminal::with(model).mode("full").env("TERM", "dumb")]
}

#[test]
fn a_turn_is_labelled_lines_of_ascii_with_no_code_or_repaint() {
    let reply = says("Hel").pauses(Duration::from_millis(30)).says("lo the").says("re.");
    let model = Model::script([runs("echo hi"), reply.clone(), runs("echo hi"), reply]);
    for setup in both(&model) {
        let raw = setup.start().exchange("go").quit().raw().replace("\r\n", "\n");
        assert!(raw.contains("> go\nWorking...\ntool: bash echo hi\n  hi\n\nassistant: Hello there.\n"), "{raw}");
        assert!(raw.chars().all(|c| c == '\n' || (' '..='~').contains(&c)), "{raw:?}");
    }
}

#[test]
fn steering_history_and_stopping_work_without_escape_codes() {
    let model = Model::always(says("Half a sen").hangs());
    for setup in both(&model) {
        let mut term = setup.start();
        term.submit("go").wait_for("Half a ").type_text("use tabz").press(Key::Backspace).submit("s");
        term.wait_for("\n> use tabs (1 steered)\n").wait_for("Working... (1 steered)").type_text("draft");
        term.press(Key::Esc).wait_for("Interrupted (Esc)").wait_for_row("> draft");
        term.press(Key::Up).wait_for_row("> use tabs");
        assert!(!term.raw().contains('\x1b') && !term.raw().replace("\r\n", "").contains('\r'), "{:?}", term.raw());
    }
}

#[test]
fn a_paste_is_one_draft_and_is_printed_once() {
    let model = Model::always(says("ok"));
    for setup in both(&model) {
        let mut term = setup.start();
        term.send("one\r/new\rthree").wait_for_row("three").press(Key::Enter).wait_for("ok");
        assert_eq!(model.last_request().prompts(), ["one\n/new\nthree"]);
        assert_eq!(term.count("three"), 1);
    }
}

#[test]
fn a_stop_at_a_question_shows_no_prompt_before_the_work_has_ended() {
    let model = Model::script([runs("touch made")]);
    let mut term = Terminal::with(&model).mode("ask").args(["--plain"]).start();
    term.submit("go").wait_for_question().press(Key::Esc).wait_for("Interrupted (Esc)").wait_for_prompt();
    let raw = term.raw();
    assert_eq!(raw.matches("\n> ").count(), 2, "{raw}");
}

#[test]
fn a_line_entered_in_the_middle_of_a_stream_is_printed_once() {
    let gate = Gate::new();
    let model = Model::script([says("first half").waits(&gate).endlessly(" more")]);
    let mut term = Terminal::with(&model).env("TERM", "dumb").start();
    term.submit("go").wait_for("first ").type_text("use tabs");
    gate.open();
    term.press(Key::Enter).wait_for("> use tabs (1 steered)").submit("/mode").wait_for("Mode: auto");
    assert_eq!((term.count("> use tabs"), term.count("> /mode")), (1, 1), "{}", term.screen());
}
