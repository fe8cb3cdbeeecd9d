//! `/batch`.

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::Terminal;

#[test]
fn a_file_starts_one_task_a_line_and_ends_with_a_summary() {
    let model = Model::always(says("ok")).route("beta", [fails(400, "no")]);
    let scratch = Scratch::new();
    scratch
        .write("jobs.md", "\u{feff}# Jobs\r\n\r\n- alpha\r\n2. beta\r\n* [ ] gamma")
        .config("[tasks]\nmax_running = 1");
    let ran = scratch.script(&model, &["--mode", "full"], "/batch jobs.md\n");

    ran.prints("t3 started").prints("Batch of 3 tasks done: 2 completed, 1 failed (t2).");
    assert_eq!(
        model.requests().iter().map(|request| request.first_prompt()).collect::<Vec<_>>(),
        ["alpha", "beta", "gamma"]
    );
}

#[test]
fn a_large_batch_does_not_push_the_conversation_out_of_a_resume() {
    let model = Model::always(says("ok")).route("hello", [says("A greeting.")]);
    let scratch = Scratch::new();
    scratch.write("jobs", "job\n".repeat(40));
    scratch.script(&model, &["--mode", "full"], "hello\n/batch jobs\n").prints("40 completed");
    let mut term = Terminal::with(&model).scratch(&scratch.into()).args(["-c"]).start();
    term.wait_for("A greeting.").wait_for("t40");
}

#[test]
fn alone_it_takes_lines_until_an_empty_one() {
    let model = Model::always(says("ok"));
    let mut term = Terminal::start(&model);
    term.submit("/batch").answer("alpha").answer("beta");
    assert!(model.requests().is_empty());
    term.answer("").wait_for("Batch of 2 tasks done: 2 completed, 0 failed.");
}

#[test]
fn a_missing_or_overlong_file_starts_nothing() {
    let model = Model::script([]);
    let mut term = Terminal::with(&model).file("many", "job\n".repeat(1001)).start();
    term.exchange("/batch nowhere")
        .wait_for("Can't read nowhere")
        .exchange("/batch many")
        .wait_for("the limit is 1000");
    term.exchange("/tasks").wait_for("No tasks.");
}
