//! The end of a task that the model started sets the model going again.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

fn starts_agent() -> Step {
    calls("task", json!({"action": "start", "prompt": "sub job"}))
}

fn is_sub_agent(request: &Request) -> bool {
    request.first_prompt() == "sub job"
}

/// A terminal whose turn has ended, with a sub-agent that ends when the gate opens.
fn waiting(gate: &Gate, later: impl IntoIterator<Item = Step>) -> (Model, Terminal) {
    let steps = [starts_agent(), says("I will wait")].into_iter().chain(later);
    let model = Model::script(steps).when(is_sub_agent, [says("sub result").after(gate)]);
    let mut term = Terminal::start(&model);
    term.exchange("go").wait_for("I will wait");
    (model, term)
}

#[test]
fn a_result_starts_a_turn_under_a_line_that_says_why() {
    let gate = Gate::new();
    let (model, mut term) = waiting(&gate, [says("all done")]);
    gate.open();
    term.wait_for("Going on, because t1 has ended").wait_for("all done");
    assert!(model.last_request().contains("sub result"));
}

#[test]
fn a_background_command_wakes_the_model_too() {
    let command = json!({"command": "until [ -e go ]; do sleep 0.02; done; exit 7", "background": true});
    let model = Model::script([calls("bash", command), says("I will wait"), says("it failed")]);
    let mut term = Terminal::start(&model);
    term.exchange("go").scratch.write("go", "");
    term.wait_for("t1 failed").wait_for("it failed");
}

#[test]
fn a_draft_postpones_the_wake() {
    let gate = Gate::new();
    let (model, mut term) = waiting(&gate, [says("all done")]);
    term.type_text("half a thought").wait_for_row("> half a thought");
    gate.open();
    term.wait_for("t1 completed").type_text(" more").wait_for_row("> half a thought more");
    assert_eq!(model.requests().len(), 3);
    term.press(Key::Ctrl('u')).wait_for("all done");
}

#[test]
fn esc_or_a_new_message_ends_the_waiting() {
    for is_esc in [true, false] {
        let gate = Gate::new();
        let (model, mut term) = waiting(&gate, [says("other work"), says("more work")]);
        if is_esc {
            term.press(Key::Esc).wait_for("will not go on by itself");
        } else {
            term.exchange("something else");
        }
        gate.open();
        term.wait_for("t1 completed").exchange("and now?");
        assert!(!term.shows("Going on"));
        assert!(model.last_request().contains("sub result") && model.last_request().contains("and now?"));
    }
}

#[test]
fn the_users_own_task_wakes_nobody_and_the_model_hears_that_it_runs() {
    let gate = Gate::new();
    let model = Model::script([says("one"), says("two")]).when(is_sub_agent, [says("sub result").after(&gate)]);
    let mut term = Terminal::start(&model);
    term.exchange("/bg sub job").exchange("hello");
    assert!(model.request_with("hello").contains("t1 (sub job)"));
    gate.open();
    term.wait_for("t1 completed").exchange("again").wait_for("two");
    assert!(!term.shows("Going on"));
}

#[test]
fn one_turn_waits_for_the_models_agent_and_prints_only_the_final_answer() {
    let gate = Gate::new();
    let opener = gate.clone();
    let promise = answers(move |_| {
        opener.open();
        says("I will fix whatever fails")
    });
    let model = Model::script([starts_agent(), promise, says("final answer")])
        .when(is_sub_agent, [says("sub result").after(&gate)]);
    assert_eq!(Scratch::new().run(&model, &["-p", "go"]).exits(0).stdout, "final answer\n");
    assert!(model.last_request().contains("sub result"));
}

#[test]
fn a_command_that_an_exit_would_cut_off_is_pointed_out_once() {
    let server = calls("bash", json!({"command": "sleep 300", "background": true}));
    let model = Model::script([server, says("it runs"), says("it will stop")]);
    assert_eq!(Scratch::allowing_commands().run(&model, &["-p", "go"]).exits(0).stdout, "it will stop\n");
    assert_eq!(model.last_request().count("Still running in the background: t1"), 1);
}

#[test]
fn at_most_ten_wakes_follow_one_message() {
    let gates: Vec<_> = (0..11).map(|_| Gate::new()).collect();
    let opens = |gate: Gate| {
        answers(move |_| {
            gate.open();
            says("waiting")
        })
    };
    let model = Model::script(gates.iter().flat_map(|gate| [starts_agent(), opens(gate.clone())]))
        .when(is_sub_agent, gates.iter().map(|gate| says("sub result").after(gate)));
    let ran = Scratch::new().run(&model, &["-p", "go"]).exits(0);
    assert_eq!((ran.stderr.matches("Going on").count(), model.requests().len()), (10, 33));
}
