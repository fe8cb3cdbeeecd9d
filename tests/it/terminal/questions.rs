//! Approvals and surveys as the terminal puts them.

use serde_json::json;

use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

fn asks_two() -> Step {
    let store = json!({"kind": "choice", "question": "Which store?", "options": ["Postgres", "SQLite"]});
    calls("ask_user", json!({"questions": [store, {"kind": "input", "question": "What name?"}]}))
}

#[test]
fn text_begun_before_an_approval_stays_a_message() {
    let gate = Gate::new();
    let model = Model::script([runs("touch made").after(&gate), says("Left alone.")]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.submit("go").type_text("yes");
    gate.reached().open();
    term.wait_for_row("allow> ").answer("n").wait_for("Left alone.").wait_for_row("> yes");
    assert!(!term.scratch.exists("made"));
    assert!(term.raw().contains('\x07'), "a waiting question rings");
}

#[test]
fn no_stop_key_counts_as_yes() {
    for key in [Key::Esc, Key::Ctrl('c'), Key::Ctrl('d')] {
        let model = Model::script([runs("touch made")]);
        let mut term = Terminal::with(&model).mode("ask").config("[settings]\nbell = false").start();
        term.submit("go").wait_for_question().type_text("y").press(key).wait_for("Interrupted").wait_for_prompt();
        assert!(!term.scratch.exists("made") && !term.raw().contains('\x07'));
    }
}

#[test]
fn an_approval_hides_nothing_of_the_command_and_lets_it_be_edited() {
    let model = Model::script([runs("echo \x1b]0;hidden\x07 >one"), says("Done.")]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.submit("go").wait_for(r"echo \u{1b}]0;hidden\u{7} >one").answer("e").wait_for("command> echo");
    term.press(Key::Ctrl('w')).submit(">two").wait_for("Done.");
    assert!(term.scratch.exists("two") && !term.scratch.exists("one"));
}

#[test]
fn a_long_diff_is_summed_up_and_the_choices_are_explained() {
    let content: String = (1..=100).map(|number| format!("line {number}\n")).collect();
    let model = Model::script([calls("write", json!({"path": "a.txt", "content": content})), says("Done.")]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.submit("go").wait_for("(88 more lines, +100 in all: d shows the whole diff)").answer("?");
    assert!(!term.wait_for("refuses it, and stops the turn").shows("line 100"));
    term.answer("d").wait_for("+line 100\nWrite ");
    assert!(!term.scratch.exists("a.txt"));
    assert!(term.answer("y").wait_for("Done.").scratch.exists("a.txt"));
}

#[test]
fn a_question_stays_with_its_answer_row_while_a_reply_streams_on() {
    for args in [&[][..], &["--plain"]] {
        let gate = Gate::new();
        let model = Model::script([nothing().waits(&gate).says("more\n".repeat(40)).runs("touch made"), says("Done.")]);
        let mut term = Terminal::with(&model).mode("full").args(args.iter().copied()).start();
        term.submit("go");
        gate.reached();
        term.submit("/exit").wait_for_question();
        gate.open();
        term.wait_for("more\nExit? This will cancel the running turn.\n[y/N] ");
        assert!(!term.scratch.exists("made"));
        term.answer("n").wait_for("Done.").wait_for("more\nExit? This will cancel the running turn.\n[y/N] n\n");
        assert!(term.scratch.exists("made"));
    }
}

#[test]
fn an_approved_diff_is_printed_once() {
    let model = Model::script([calls("write", json!({"path": "a.txt", "content": "new line\n"})), says("Done.")]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.submit("go").answer("y").wait_for("Done.");
    assert_eq!(term.count("+new line"), 1, "{}", term.screen());
}

#[test]
fn a_survey_is_shown_once_live_and_read_only_afterwards() {
    for kind in ["xterm", "dumb"] {
        let model = Model::script([asks_two(), says("Noted.")]);
        let mut term = Terminal::with(&model).args(["--survey", "--transcript", "log"]).env("TERM", kind).start();
        term.submit("go").answer("/tasks").wait_for_count("Which store?", 2).answer("2").answer("cache");
        term.wait_for("Noted.").quit();
        assert!(term.shows("answer> 2\n") && !term.shows("A1"), "{}", term.screen());

        let record = "  Q1: Which store?\n  A1: SQLite\n  Q2: What name?\n  A2: cache\n";
        assert!(term.scratch.read("log").contains(record), "{}", term.scratch.read("log"));
        Terminal::with(&model).scratch(&term.scratch).args(["-c"]).start().wait_for(record);
    }
}

#[test]
fn a_survey_counts_down_and_half_an_answer_is_never_sent() {
    let model = Model::script([asks_two(), says("Guessing.")]);
    let mut term = Terminal::with(&model).config("[survey]\nenabled = true\ntimeout_secs = 10").start();
    term.submit("go").answer("1").wait_for_question().type_text("halfw");
    term.wait_until("the countdown", |term| (1..9).any(|left| term.row() == format!("{left} s answer> halfw")));
    term.wait_for("Not sent, as the question has closed: halfw").wait_for("Guessing.").wait_for_prompt();
    assert!(model.request(1).last_result().contains("Postgres") && !model.request(1).contains("halfw"));
}

#[test]
fn ctrl_d_during_a_turn_asks_first() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::start(&model);
    term.submit("go").press(Key::Ctrl('d')).wait_for_row("[y/N] ").press(Key::Ctrl('d')).wait_for_row("Working…");
    assert_eq!(term.press(Key::Ctrl('d')).answer("y").exit_code(), Some(0));
}

#[test]
fn esc_at_a_confirmation_means_no_and_stops_the_turn() {
    let model = Model::script([says("Thinking.").hangs(), says("Still here.")]);
    let mut term = Terminal::start(&model);
    term.submit("first").wait_for("Thinking.").submit("/new").wait_for_row("[y/N] ");
    term.press(Key::Esc).wait_for("Interrupted (Esc)").exchange("second").wait_for("Still here.");
    assert_eq!(model.request(1).prompts(), ["first", "second"]);
}

#[test]
fn only_the_model_gets_the_advice_after_a_refused_write_outside_the_project() {
    let model = Model::script([calls("write", json!({"path": "../home/notes", "content": "a\n"})), says("Done.")]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.submit("go").answer("not there").wait_for("Done.");
    assert!(term.shows("You refused this: not there") && !term.shows("are relative to"), "{}", term.screen());
    assert!(model.request(1).last_result().contains("That path is outside the project."));
}
