//! Long work: the conversation is summarised, and the work in hand carries on.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

/// Reads 8 KB a round, each time something else.
fn rounds(count: usize) -> impl Iterator<Item = Step> {
    (0..count).map(|round| runs(format!("echo round{round}; seq 10000 11300")))
}

fn summarising(model: Model) -> Model {
    model.when(|request| !request.allows_tools(), vec![says("THE SUMMARY"); 200])
}

#[test]
fn it_runs_mid_turn_before_the_window_fills_and_the_log_keeps_everything() {
    let model = summarising(Model::script(rounds(12).chain([says("finished")]))).window(10_000);
    let scratch = Scratch::new();
    scratch.run(&model, &["--mode", "full", "-p", "port the parser"]).exits(0).prints("finished");

    let last = model.last_request();
    assert!(
        last.contains("THE SUMMARY") && last.contains("word for word:\nport the parser") && !last.contains("round0")
    );
    assert!(model.requests().iter().all(|request| request.bytes < 45_000));
    scratch.run_alone(&["export"]).prints("round0");

    // With room to spare, so that the resume has no cause to compact again.
    let model = model.window(100_000);
    model.then([says("ok")]);
    scratch.run(&model, &["--mode", "full", "-c", "-p", "next"]).exits(0);
    assert!(model.last_request().extends(&last));
}

#[test]
fn an_overflow_error_compacts_in_pieces_that_fit_also_in_a_task() {
    let model = summarising(Model::script(rounds(6).chain([says("finished")]))).size_limit(25_000);
    Scratch::new().script(&model, &["--mode", "full"], "/bg long job\n").exits(0).prints("t1 completed: finished");
    assert!(model.last_request().contains("THE SUMMARY"));
}

#[test]
fn compact_always_summarises_and_keeps_survey_answers() {
    let ask = calls("ask_user", json!({"questions": ["Which port?"]}));
    let model = summarising(Model::script([ask, says("OLD WORDS"), says("ok"), says("ok")]));
    let mut term = Terminal::with(&model).args(["--survey"]).start();
    term.exchange("/compact").wait_for("nothing to compact").submit("go").answer("port 8443").wait_for("OLD WORDS");
    term.exchange("/compact the API names")
        .wait_for("Compacted")
        .exchange("two")
        .exchange("/compact")
        .exchange("three");

    assert!(model.request(2).contains("keep: the API names") && !model.request(2).allows_tools());
    assert_eq!(model.last_request().count("Q: Which port?\n   A: port 8443"), 1);
    assert!(!model.last_request().contains("OLD WORDS") && !term.shows("THE SUMMARY"));
}

#[test]
fn compact_during_a_turn_happens_at_its_next_boundary_and_spares_a_steer() {
    let model = summarising(Model::script([super::runs_held(), says("finished")]));
    let mut term = Terminal::start(&model);
    term.submit("go")
        .wait_until_held()
        .submit("/compact")
        .submit("use tabs")
        .wait_for("(1 steered)")
        .release()
        .wait_for("finished");
    assert!(model.last_request().contains("THE SUMMARY"));
    assert_eq!(model.last_request().count("use tabs"), 1);
}

#[test]
fn a_failure_or_esc_leaves_history_untouched() {
    let model = Model::script([says("first"), fails(400, "no summary today"), hangs(), says("ok")]);
    let mut term = Terminal::start(&model);
    term.exchange("one").exchange("/compact").wait_for("no summary today").submit("/compact");
    model.request(2);
    term.press(Key::Esc).wait_for("Interrupted (Esc)").exchange("two");
    assert!(model.request(3).extends(&model.request(0)));
    assert_eq!(model.request(3).items.len(), 3);
}

#[test]
fn a_message_too_large_for_the_model_is_handed_back() {
    let model = Model::script([says("ok")]).size_limit(20_000);
    let mut term = Terminal::with(&model).file("big.txt", "word ".repeat(8000)).start();
    term.submit("read @big.txt").wait_for("too large for the model").wait_for_row("> read @big.txt");
    term.press(Key::Ctrl('u')).exchange("hi");
    assert_eq!(model.last_request().user_texts(), ["hi"]);
}

#[test]
fn a_request_that_has_had_its_answer_is_not_quoted_again() {
    let model = summarising(Model::always(says("ok")));
    Scratch::new().script(&model, &[], "delete the logs\n/compact\nnext\n").exits(0);
    assert!(model.last_request().contains("THE SUMMARY") && !model.last_request().contains("delete the logs"));
}

#[test]
fn work_that_still_fits_outlives_a_failed_compaction_which_is_tried_again_later() {
    let round = |tokens| runs(format!("echo {tokens}")).usage(tokens, 0);
    let model = Model::script([round(81_000), round(82_000), round(90_000), says("finished")])
        .when(|request| !request.allows_tools(), [fails(400, "no summary today"), says("THE SUMMARY")])
        .window(100_000);
    Scratch::new().run(&model, &["--mode", "full", "-p", "go"]).exits(0).warns("no summary today").prints("finished");

    let is_summary: Vec<_> = model.requests().iter().map(|request| !request.allows_tools()).collect();
    assert_eq!(is_summary, [false, true, false, false, true, false]);
}

#[test]
fn a_resume_remembers_how_full_the_window_was() {
    let model = summarising(Model::script([says("ok").usage(90_000, 0), says("ok")])).window(100_000);
    let scratch = Scratch::new();
    scratch.run(&model, &["-p", "one"]).exits(0);
    scratch.run(&model, &["-c", "-p", "two"]).exits(0);
    assert!(model.last_request().contains("THE SUMMARY"));
}
