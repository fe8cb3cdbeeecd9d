//! `/tell`, `send --task` and `/allow`: messages and approvals for a task.

use std::sync::Arc;

use rustix::process::Signal;
use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

#[test]
fn a_running_task_gets_each_steer_once_and_in_order() {
    let gate = Gate::new();
    let model = Model::script([runs("true").after(&gate), says("steered")]);
    let mut term = Terminal::start(&model);
    term.exchange("/bg build it");
    gate.reached();
    term.exchange("/tell t1 use tabs").wait_for("t1 steered: use tabs");
    term.scratch.run_alone(&["send", "--task", "t1", "and no semicolons"]).exits(0);
    term.scratch.run_alone(&["send", "--task", "t7", "lost?"]).exits(1).warns("There is no task t7");
    gate.open();
    term.wait_for("t1 completed: steered");
    let request = model.request(1);
    assert_eq!((request.count("use tabs"), request.count("and no semicolons")), (1, 1));
    assert!(request.last_user_text().contains("and no semicolons"));
}

#[test]
fn a_steer_for_a_task_that_is_stopped_comes_back() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::start(&model);
    term.exchange("/bg build it");
    model.request(0);
    term.exchange("/tell t1 use tabs").exchange("/stop t1").wait_for("Dropped 1 message");
    term.press(Key::Up).wait_for_row("> use tabs");
}

#[test]
fn a_finished_task_goes_on_with_its_context_after_a_resume_too() {
    let (scratch, model) = (Scratch::new(), Model::script([says("first answer"), says("second answer")]));
    scratch.script(&model, &[], "/bg count the files").exits(0).prints("t1 completed: first answer");
    let again = scratch.script(&model, &["-c"], "/tell t1 now the folders");
    again.exits(0).prints("t1 resumed: now the folders").prints("t1 completed: second answer");
    assert_eq!(model.request(1).prompts(), ["count the files", "now the folders"]);
    assert!(model.request(1).extends(&model.request(0)));
}

#[test]
fn a_moved_turn_goes_on_from_the_conversation_that_it_left() {
    let gate = Gate::new();
    let model = Model::script([says("noted"), says("built").after(&gate), says("again")]);
    let mut term = Terminal::start(&model);
    term.exchange("remember teal").submit("build it");
    gate.reached();
    term.press(Key::Ctrl('b')).wait_for("Moved to the background");
    gate.open();
    term.wait_for("t1 completed: built").quit();
    term.scratch.script(&model, &["-c"], "/tell t1 once more").exits(0).prints("t1 completed: again");
    assert_eq!(model.request(2).prompts(), ["remember teal", "build it", "once more"]);
}

#[test]
fn the_model_can_steer_its_own_task() {
    let start = calls("task", json!({"action": "start", "prompt": "sub job"}));
    let send = calls("task", json!({"action": "send", "id": "t1", "input": "also this"}));
    let wait = || calls("task", json!({"action": "wait"}));
    let model = Model::script([start, wait(), send, wait(), says("done")])
        .when(|request| request.first_prompt() == "sub job", [says("one"), says("two")]);
    Scratch::new().run(&model, &["-p", "go"]).exits(0).prints("done");
    assert!(model.last_request().last_result().contains("two"));
}

#[test]
fn a_command_takes_no_message() {
    let model = Model::script([calls("bash", json!({"command": "sleep 300", "background": true})), says("started")]);
    let mut term = Terminal::start(&model);
    term.exchange("go").submit("/tell t1 hello").wait_for("t1 is a command").wait_for_row("> /tell t1 hello");
}

#[test]
fn allow_asks_about_each_blocked_call_and_the_task_goes_on_with_what_was_granted() {
    let both = || runs("touch granted").runs("touch refused");
    let model = Model::script([both(), says("blocked"), both(), says("finished")]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.exchange("/bg make both").wait_for("t1 completed: blocked");
    assert!(term.shows("t1 blocked: run touch granted") && term.shows("/allow t1"));
    term.submit("/allow t1").wait_for("touch granted\ny yes").answer("y");
    term.wait_for("touch refused\ny yes").answer("not that one").wait_for("t1 completed: finished");
    assert!(term.scratch.exists("granted") && !term.scratch.exists("refused"));
    assert!(model.request(2).last_user_text().contains("My reason: not that one"));
}

#[test]
fn a_message_that_waited_is_listed_after_a_kill() {
    let (scratch, model) = (Arc::new(Scratch::new()), Model::script([hangs()]));
    let mut term = Terminal::with(&model).scratch(&scratch).start();
    term.submit("go");
    model.request(0);
    scratch.run_alone(&["send", "--queue", "the next job"]).exits(0);
    term.signal(Signal::KILL).exit_code();
    let mut term = Terminal::with(&model).scratch(&scratch).args(["-c"]).start();
    term.wait_for("never sent").wait_for("the next job");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn exit_says_how_to_resume() {
    let model = Model::script([says("hello")]);
    let mut term = Terminal::start(&model);
    term.exchange("hi").submit("/exit");
    let log = term.scratch.logs().remove(0);
    term.wait_for(&format!("steerline --resume {}", log.file_stem().unwrap().display()));
}
