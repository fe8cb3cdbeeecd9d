//! Stopped means stopped, and history tells the truth about it.

use serde_json::json;

use super::runs_held;
use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

#[test]
fn esc_closes_a_stream_and_keeps_what_was_said() {
    let model = Model::script([says("Once upon a time ").endlessly("and "), says("ok")]);
    let mut term = Terminal::start(&model);
    term.submit("tell a story").wait_for("Once upon").press(Key::Esc).wait_for("Interrupted (Esc)");
    model.wait_for_disconnects(1);

    term.exchange("hi");
    assert_eq!(term.count("Interrupted"), 1);
    assert!(model.request(1).assistant_texts()[0].starts_with("Once upon a time"));
    assert!(model.request(1).contains("The user interrupted you"));
}

#[test]
fn ctrl_c_closes_a_request_before_its_first_byte() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::start(&model);
    term.submit("go");
    model.request(0);
    term.press(Key::Ctrl('c')).wait_for("Interrupted (Ctrl+C)").quit();
    model.wait_for_disconnects(1);
}

#[test]
fn tools_not_yet_begun_never_begin() {
    let write = json!({"path": "late.txt", "content": "x"});
    let model = Model::script([runs("echo first").runs(super::HELD).calls("write", write), says("ok")]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_until_held().press(Key::Esc).wait_for("Interrupted (Esc)");
    assert!(term.surviving_processes().is_empty());

    term.exchange("hi");
    let request = model.request(1);
    let results = request.results();
    assert!(results[0].contains("first") && results[2].contains("did not run"), "{results:?}");
    assert!(!term.scratch.exists("late.txt"));
}

#[test]
fn half_streamed_arguments_are_dropped() {
    let gate = Gate::new();
    let model = Model::script([nothing().calls_raw("bash", "{\"command\": \"touch m").waits(&gate), says("ok")]);
    let mut term = Terminal::start(&model);
    term.submit("go");
    gate.reached();
    term.press(Key::Esc).wait_for("Interrupted (Esc)").exchange("hi");
    assert!(model.request(1).calls().is_empty() && !term.scratch.exists("m"));
}

#[test]
fn continue_picks_up_after_an_interrupt_or_a_failure_with_no_filler() {
    let model = Model::script([runs_held(), fails(400, "bad luck"), says("finished")]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_until_held().press(Key::Esc).wait_for("Interrupted (Esc)");
    term.exchange("/continue").wait_for("bad luck").exchange("/continue").wait_for("finished");
    term.exchange("/continue").wait_for("nothing to continue");
    assert_eq!(model.request(2).prompts(), ["go"]);
    assert_eq!(model.request(2).items, model.request(1).items);
}

#[test]
fn esc_stops_the_users_own_command() {
    let model = Model::script([]);
    let mut term = Terminal::start(&model);
    term.submit(&format!("!{}", super::HELD)).wait_until_held().press(Key::Esc).wait_for("Interrupted (Esc)");
    assert!(term.surviving_processes().is_empty());
}
