//! Keys during a turn: stopping it, typing through it, and the messages that wait.

use std::time::Duration;

use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

#[test]
fn either_stop_key_gives_one_muted_line_and_the_prompt() {
    for (key, line) in [(Key::Esc, "Interrupted (Esc)"), (Key::Ctrl('c'), "Interrupted (Ctrl+C)")] {
        let model = Model::script([runs("sleep 300"), says("Still here.")]);
        let mut term = Terminal::start(&model);
        term.submit("build it").wait_for("sleep 300").press(key).wait_for(line).wait_for_prompt();
        assert_eq!(term.surviving_processes(), [""; 0]);
        assert!(term.raw().contains(&format!("\x1b[2m{line}\x1b[0m")));
        term.exchange("hi").wait_for("Still here.");
        assert_eq!((term.count("nterrupted"), term.count("Working")), (1, 0), "{}", term.screen());
    }
}

#[test]
fn a_stop_key_straight_after_enter_stops_that_turn() {
    let model = Model::always(hangs());
    Terminal::start(&model).send("go\r\x03").wait_for("Interrupted (Ctrl+C)").wait_for_prompt();
}

#[test]
fn a_message_just_before_a_stop_key_never_starts_a_turn() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_for_row("Working…");
    model.request(0);
    term.send("one more\r\x03").wait_for("Dropped 1 message").wait_for("Interrupted").wait_for_prompt();
    term.press(Key::Up).wait_for_row("> one more");
}

#[test]
fn a_sequence_split_by_a_slow_link_does_not_cancel() {
    let gate = Gate::new();
    let model = Model::script([says("Finished.").after(&gate)]);
    let mut term = Terminal::with(&model).config("[settings]\nesc_timeout_ms = 5000").start();
    term.submit("go").wait_for_row("Working…");
    for tail in ["[A", "\r", "b"] {
        term.send("\x1b");
        std::thread::sleep(Duration::from_millis(50));
        term.send(tail);
    }
    term.wait_until("the draft", |term| term.shows("\n> go\n") && term.count("> go") == 2);
    gate.open();
    term.wait_for("Finished.").wait_for("context ");
    assert!(!term.shows("Interrupted"));
}

#[test]
fn typing_does_not_garble_a_stream_and_the_draft_outlives_the_turn() {
    let gates = [Gate::new(), Gate::new()];
    let (start, middle) = ("word ".repeat(30), "more\t日本語 ".repeat(3));
    let model = Model::script([says(&start).waits(&gates[0]).says(&middle).waits(&gates[1]).says("the end.")]);
    let mut term = Terminal::start(&model);
    term.submit("go")
        .wait_for(start.trim())
        .type_text("my drat")
        .press(Key::Left)
        .press(Key::Left)
        .press(Key::Right)
        .send("f");
    gates[0].open();
    term.wait_for_count("日本語", 3).wait_for_row("> my draf");
    gates[1].open();
    term.wait_for("context ").wait_for_row("> my draf").send("X").wait_for("> my drafXt");

    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words(&term.screen()).contains(&words(&format!("> go {start}{middle}the end."))), "{}", term.screen());
    assert_eq!(term.count("my dra"), 1);
}

#[test]
fn waiting_messages_are_counted_and_their_delivery_is_marked() {
    let gate = Gate::new();
    let model = Model::script([says("First.").after(&gate), says("Second."), says("Third.")]);
    let mut term = Terminal::start(&model);
    term.submit("go");
    gate.reached();
    term.submit("use tabs").wait_for_row("Working… (1 steered)");
    term.submit("/queue then test").wait_for_row("Working… (1 steered, 1 queued)");
    gate.open();
    term.wait_for("Third.").wait_for_prompt();
    assert!(term.shows("> go\n> use tabs (1 steered)\n> then test (1 steered, 1 queued)\n"), "{}", term.screen());
    assert!(term.shows("First.\nSteer delivered: use tabs\nSecond."), "{}", term.screen());
    assert!(term.shows("Follow-up delivered: then test\nThird.") && !term.shows("Working"), "{}", term.screen());
}

#[test]
fn ctrl_x_lists_what_it_drops_and_up_recalls_it() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::start(&model);
    term.submit("go");
    model.request(0);
    term.submit("first").submit("/queue second").press(Key::Ctrl('x'));
    term.wait_for("Dropped 2 messages (Up recalls):\n  first\n  second").wait_for_row("Working…");
    term.press(Key::Up).wait_for_row("> second").press(Key::Up).wait_for_row("> first");
}

#[test]
fn a_refused_message_comes_back_as_the_draft() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::with(&model).file("blob", [0, 1, 2, 0]).start();
    term.submit("read @blob").wait_for("Not sent").wait_for_row("> read @blob").press(Key::Ctrl('c'));
    term.wait_for_prompt().submit("go").submit("/queue and @blob").wait_for_row("> /queue and @blob");
}

#[test]
fn ctrl_b_returns_the_prompt_and_the_tasks_end_leaves_the_draft() {
    let gate = Gate::new();
    let model = Model::script([says("All done.").after(&gate)]);
    let mut term = Terminal::start(&model);
    term.submit("go");
    gate.reached();
    term.press(Key::Ctrl('b')).wait_for("t1").wait_for_prompt().type_text("next thing").press(Key::Alt('b'));
    gate.open();
    term.wait_for("t1 completed: All done.\n> next thing").wait_for_row("> next ");
    assert_eq!(term.count("next thing"), 1);
}

#[test]
fn a_failure_and_a_retry_are_shown_and_the_working_row_goes() {
    let model = Model::script([fails(401, "bad key"), fails(429, "slow down").header("Retry-After", "30")]);
    let mut term = Terminal::start(&model);
    term.exchange("one").wait_for("bad key").submit("two").wait_for("Retrying in 30 s");
    term.press(Key::Esc).wait_for("Interrupted (Esc)").wait_for_prompt();
    assert!(!term.shows("Working"), "{}", term.screen());
}

#[test]
fn keys_typed_before_the_prompt_are_kept() {
    let model = Model::script([says("Hello.")]);
    Terminal::with(&model).spawn().send("early\r").wait_for("Hello.");
    assert_eq!(model.request(0).prompts(), ["early"]);
}

#[test]
fn an_argument_opens_the_conversation() {
    let model = Model::script([says("Hello.")]);
    Terminal::with(&model).args(["say hello"]).spawn().wait_for("> say hello\nHello.").quit();
}
