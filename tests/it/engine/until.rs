//! The finish line: `/until`, `--until` and `/bg --until`.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{ALLOW_COMMANDS, Scratch};
use crate::support::terminal::{Key, Terminal};

const CHECK: &str = "cat state; grep -q fixed state";

fn writes(content: &str) -> Step {
    runs(format!("echo {content} > state"))
}

#[test]
fn the_models_word_does_not_count_and_it_gets_the_failure() {
    let model = Model::script([writes("broken"), says("all done"), writes("fixed"), says("now it is")]);
    let ran = Scratch::allowing_commands().run(&model, &["--until", CHECK, "-p", "fix it"]).exits(0);
    assert_eq!(ran.warns("passed after 2 attempts").stdout, "now it is\n");
    assert!(model.request(0).contains("I GIVE UP") && model.request(2).contains("broken\n[exit"));
}

#[test]
fn json_says_how_the_check_stood() {
    let model = Model::script([writes("fixed"), says("done")]);
    let ran = Scratch::allowing_commands().run(&model, &["--json", "--until", CHECK, "-p", "fix it"]).exits(0);
    let check = json!({"command": CHECK, "passed": true, "attempts": 1, "changed_tests": []});
    ran.prints(&format!("\"check\":{check}"));
}

#[test]
fn the_finish_line_outlasts_a_kill() {
    let model = Model::script([hangs(), says("all done"), writes("fixed"), says("now")]);
    let mut term = Terminal::with(&model).config(ALLOW_COMMANDS).start();
    term.submit(&format!("/until {CHECK}"));
    model.request(0);
    term.signal(rustix::process::Signal::KILL).exit_code();
    term.scratch.script(&model, &["-c"], "/continue\n").prints("passed after 2 attempts");
}

#[test]
fn with_p_a_terminal_shows_the_answer_once() {
    let model = Model::script([writes("fixed"), says("It is mended.")]);
    let mut term = Terminal::with(&model).config(ALLOW_COMMANDS).args(["--until", CHECK, "-p", "go"]).spawn();
    term.wait_for("passed after");
    assert_eq!((term.exit_code(), term.count("It is mended.")), (Some(0), 1), "{}", term.screen());
}

#[test]
fn a_check_that_passes_at_once_asks_no_model() {
    let model = Model::script([]);
    let mut term = Terminal::with(&model).file("state", "fixed").start();
    term.exchange(&format!("/until {CHECK}")).wait_for("passed");
    Scratch::allowing_commands().script(&model, &["--until", "true"], "").exits(0).prints("passed");
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn each_way_to_end_unmet_is_named_and_exits_3() {
    for (steps, args, reason) in [
        (vec![says("done"), says("really")], &[][..], "the last attempt changed nothing"),
        (vec![writes("a"), says("It can't work.\nI GIVE UP")], &[], "the model gave up"),
        (
            vec![writes("a"), says("1"), writes("b"), says("2"), writes("c"), says("3")],
            &[],
            "until.max_attempts after 3",
        ),
        (vec![writes("a"), says("1")], &["--max-rounds", "2"], "--max-rounds"),
    ] {
        let (scratch, model) = (Scratch::allowing_commands(), Model::script(steps));
        let ran = scratch
            .config(format!("{ALLOW_COMMANDS}[until]\nmax_attempts = 3"))
            .run(&model, &[args, &["--until", CHECK, "-p", "go"]].concat());
        ran.exits(3).warns(reason).warns("did not pass");
    }
}

#[test]
fn secrets_are_masked_in_the_output_of_a_check_and_of_the_users_own_command() {
    let (scratch, model) = (Scratch::allowing_commands(), Model::always(says("I GIVE UP")));
    for message in ["!echo $DEPLOY_TOKEN", "/until echo $DEPLOY_TOKEN; false"] {
        scratch.command(&model).env("DEPLOY_TOKEN", "a-long-secret-value").args(["-p", message]).output().unwrap();
    }
    let logs: Vec<_> = scratch.logs().iter().map(|log| scratch.read(log)).collect();
    assert!(logs.len() == 2 && logs.iter().all(|log| !log.contains("a-long-secret-value")));
}

#[test]
fn changed_tests_are_pointed_out() {
    let cheat = calls("write", json!({"path": "tests/test_sum.py", "content": ""}));
    let model = Model::script([cheat, writes("fixed"), says("done")]);
    Scratch::allowing_commands()
        .run(&model, &["--until", CHECK, "-p", "go"])
        .exits(0)
        .warns("Tests were changed: tests/test_sum.py");
}

#[test]
fn during_a_turn_it_sets_that_turns_finish_line_which_moves_with_it() {
    let gate = Gate::new();
    let model = Model::script([says("done").after(&gate), writes("fixed"), says("now done")]);
    let mut term = Terminal::start(&model);
    term.submit("go");
    gate.reached();
    term.submit(&format!("/until {CHECK}")).wait_for("This turn goes on until");
    term.press(Key::Ctrl('b')).wait_for("Moved to the background");
    gate.open();
    term.wait_for("t1 completed").wait_for("passed");
    assert_eq!(term.scratch.read("state"), "fixed\n");
}

#[test]
fn esc_stops_a_running_check() {
    let model = Model::script([]);
    let mut term = Terminal::start(&model);
    term.submit("/until touch begun; sleep 300").wait_until("the check runs", |term| term.scratch.exists("begun"));
    term.press(Key::Esc).wait_for("Interrupted (Esc)").wait_for_prompt();
    assert_eq!(term.surviving_processes(), [""; 0]);
}

#[test]
fn a_task_takes_a_finish_line_and_fails_if_it_is_unmet() {
    let model = Model::always(says("done"));
    let ran = Scratch::allowing_commands().script(&model, &[], "/bg --until 'test -e state' make it");
    ran.exits(0).prints("t1 failed").prints("changed nothing");
    assert_eq!(model.request(0).prompts(), ["make it"]);
}

#[test]
fn a_turn_that_is_continued_keeps_its_finish_line_and_a_new_message_does_not() {
    let model = Model::script([fails(404, "gone"), writes("half"), says("all done"), writes("fixed"), says("now")]);
    let scratch = Scratch::allowing_commands();
    let steps = format!("/until {CHECK}\n/continue\n");
    scratch.script(&model, &[], &steps).prints("passed after 2 attempts");
    scratch.write("state", "broken");

    let model = Model::script([fails(404, "gone"), fails(404, "gone"), says("hello")]);
    let ran = scratch.script(&model, &[], format!("/until {CHECK}\nhi\n/continue\n")).prints("hello");
    assert_eq!(ran.stdout.matches("tool: check").count(), 1);
}
