//! `/plan`, and what a resumed session keeps of its settings.

use std::sync::Arc;

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

fn writes() -> Step {
    calls("write", json!({"path": "made", "content": "x"}))
}

#[test]
fn planning_is_read_only_and_going_ahead_is_not() {
    let model = Model::script([writes(), says("1. Make it."), writes(), says("made")]);
    let mut term = Terminal::start(&model);
    term.submit("/plan make a file").wait_for_question();
    assert!(!term.scratch.exists("made") && model.request(1).last_result().contains("read-only"));
    term.answer("y").wait_for("made").wait_for_prompt();
    assert!(term.scratch.exists("made") && model.request(2).extends(&model.request(1)));
}

#[test]
fn a_plan_that_is_continued_after_a_kill_is_still_read_only() {
    let model = Model::script([hangs(), writes(), says("1. Make it.")]);
    let mut killed = Terminal::start(&model);
    killed.submit("/plan make a file");
    model.request(0);
    killed.signal(rustix::process::Signal::KILL).exit_code();
    let mut term = Terminal::with(&model).scratch(&killed.scratch).args(["-c"]).start();
    term.submit("/continue").wait_for("Carry out this plan?");
    assert!(!term.scratch.exists("made"));
}

#[test]
fn plain_agreement_is_a_yes_and_anything_more_is_feedback() {
    let model = Model::script([says("first plan"), says("second plan"), says("carried out")]);
    let mut term = Terminal::start(&model);
    term.submit("/plan it")
        .answer("?")
        .wait_for_count("y go ahead", 2)
        .answer("ok but use tabs")
        .wait_for("second plan");
    term.answer("Yes, go ahead please!").wait_for("carried out");
    assert!(model.request(1).contains("but use tabs") && model.request(2).contains("carry out the plan"));
}

#[test]
fn feedback_plans_again_and_no_drops_the_plan() {
    let model = Model::script([says("first plan"), writes(), says("second plan")]);
    let mut term = Terminal::start(&model);
    term.submit("/plan make a file").answer("use two files").wait_for("second plan").answer("n").wait_for("dropped");
    assert!(model.request(1).contains("use two files") && !term.scratch.exists("made"));
    term.exchange("/mode").wait_for("Mode: full");
}

#[test]
fn an_edited_plan_is_shown_and_is_the_one_that_counts() {
    let model = Model::script([says("use spaces"), says("done")]);
    let mut term = Terminal::with(&model).env("EDITOR", "sed -i s/spaces/tabs/").start();
    term.submit("/plan indent it").answer("e").wait_for("use tabs").answer("y").wait_for("done");
    assert!(model.request(1).prompts()[1].contains("use tabs"));
}

#[test]
fn a_script_gets_the_plan_and_nothing_more() {
    let model = Model::script([says("the plan")]);
    assert_eq!(Scratch::new().run(&model, &["-p", "/plan make a file"]).exits(0).stdout, "the plan\n");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_resumed_session_keeps_its_model_effort_and_narrower_mode_on_a_terminal() {
    let (scratch, model) = (Arc::new(Scratch::new()), Model::always(says("ok")));
    scratch.config(format!("model = 'mock/usual'\n{}", model.provider("mock")));
    let start = |args: &[&str]| Terminal::setup().scratch(&scratch).args(args.iter().copied()).start();
    start(&[]).exchange("hi").exchange("/model mock/other").exchange("/effort high").exchange("/mode read-only").quit();

    start(&["-c"]).wait_for("read-only mode").exchange("again").quit();
    assert_eq!((model.request(1).model(), &model.request(1).body["reasoning_effort"]), ("other", &json!("high")));

    scratch.run_alone(&["-c", "--fork", "-p", "scripted"]).exits(0).warns("was in read-only mode").warns("mock/other");
    assert_eq!(model.request(2).model(), "usual");

    start(&["-c", "--mode", "full"]).wait_for("full mode").exchange("wider").quit();
    start(&["-c"]).wait_for("auto mode");
}

#[test]
fn a_plan_that_is_continued_is_still_read_only_and_is_put_as_a_question() {
    let model = Model::script([says("so far ").hangs(), writes(), says("the plan")]);
    let mut term = Terminal::start(&model);
    term.submit("/plan make a file").wait_for("so far").press(Key::Esc).wait_for("Interrupted (Esc)").wait_for_prompt();
    term.submit("/continue").answer("n").wait_for("dropped");
    assert!(!term.scratch.exists("made"));
}
