//! `steerline send`.

use super::*;
use crate::support::model::*;
use crate::support::scratch::{Ran, Running};
use crate::support::terminal::Signal;

fn send(to: &Terminal, args: &[&str]) -> Ran {
    to.scratch.run_alone(&[&["send"], args].concat())
}

#[test]
fn when_idle_it_starts_a_turn_and_the_draft_is_kept() {
    let model = Model::script([says("Looking.")]);
    let mut term = live(Terminal::with(&model));
    term.type_text("half a thought");

    Running::start(term.scratch.steerline().arg("send")).send("make: *** \x1b[2JError 1\n").finish().exits(0);
    term.wait_for("(from outside) > make: *** Error 1").wait_for("Looking.").wait_for_row("> half a thought");
    assert!(model.request(0).last_user_text().contains("Error 1"));
}

#[test]
fn with_an_argument_it_never_waits_for_a_pipe_and_says_what_it_left_out() {
    let model = Model::always(says("Noted."));
    let term = live(Terminal::with(&model));
    let mut slow_pipe = Running::start(term.scratch.steerline().args(["send", "fix this"]));
    slow_pipe.wait().exits(0).warns("only the argument was sent");

    let no_pipe = term.scratch.steerline().args(["send", "and this"]).output().unwrap();
    assert!(no_pipe.status.success() && no_pipe.stderr.is_empty(), "{no_pipe:?}");
}

#[test]
fn during_a_turn_it_steers_or_queues_as_the_setting_or_its_flags_say() {
    let gate = Gate::new();
    let model = Model::script([runs("true").after(&gate)]).otherwise(says("Noted."));
    let setup = Terminal::with(&model).mode("full").config("[settings]\nfollowup_behavior = \"followup\"\n");
    let mut term = live(setup);
    term.submit("go");
    gate.reached();
    for args in [&["by the setting"][..], &["--steer", "at once"], &["--queue", "last"]] {
        send(&term, args).exits(0);
    }
    term.wait_for("Working… (1 steered, 2 queued)");

    gate.open();
    assert!(model.request(1).contains("at once") && !model.request(1).contains("by the setting"));
    assert!(model.request(2).last_user_text().contains("by the setting"));
    assert!(model.request(3).last_user_text().contains("last"));
}

#[test]
fn it_is_always_text_and_answers_no_question() {
    let model = Model::script([runs("touch approved"), says("Refused, then.")]);
    let mut term = live(Terminal::with(&model).mode("ask").file("secret.txt", "the password"));
    term.submit("go").wait_for_question();
    let lines = ["y", "/exit", "!touch ran", "see @secret.txt"];
    for line in lines {
        send(&term, &[line]).exits(0);
    }

    term.wait_for("(from outside) > see @secret.txt").answer("n").wait_for("Refused, then.");
    assert!(!term.scratch.exists("approved") && !term.scratch.exists("ran"));
    let request = model.request(1);
    assert!(lines.iter().all(|line| request.contains(line)) && !request.contains("the password"));
}

#[test]
fn it_reaches_a_session_that_has_lost_its_terminal() {
    let gate = Gate::new();
    let model = Model::script([says("One.").after(&gate), says("Two.")]);
    let mut term = live_over_ssh(&model);
    term.submit("go");
    gate.reached();
    send(term.hang_up(), &["--queue", "and more"]).exits(0);
    gate.open();
    assert_eq!(term.exit_code(), Some(0));
    assert!(exported(&term.scratch).contains("Two."));
}

#[test]
fn a_message_that_the_engine_refuses_fails_with_the_reason() {
    let model = Model::script([hangs()]);
    let mut term = live(Terminal::with(&model));
    term.submit("go");
    model.request(0);
    let accepted = (0..200).map(|_| send(&term, &["again"])).take_while(|ran| ran.code == Some(0)).count();
    assert_eq!(accepted, 100);
    send(&term, &["again"]).exits(1).warns("The queue is full");
}

#[test]
fn it_never_guesses_between_sessions_or_folders() {
    let model = Model::script([says("Got it.")]);
    let mut one = live(Terminal::with(&model));
    let elsewhere = send(&one, &["-C", "..", "hello"]).exits(1);
    elsewhere.warns("no session is live in this folder").warns(&id_of(&one));

    let other = live(Terminal::with(&model).scratch(&one.scratch));
    send(&one, &["hello"]).exits(1).warns("--to").warns(&id_of(&one)).warns(&id_of(&other));
    send(&one, &["--to", "", "hello"]).exits(1);
    send(&one, &["-C", "..", "--to", &id_of(&one)[..5].to_uppercase(), "hello"]).exits(0);
    one.wait_for("Got it.");
    assert!(!other.shows("hello"));
}

#[test]
fn it_says_why_there_is_nobody_to_send_to() {
    let scratch = Scratch::new();
    scratch.run_alone(&["send", "hello"]).exits(1).warns("no session is live");
    scratch.run_alone(&["send", " "]).exits(2).warns("there is no message");
    Running::start(scratch.steerline().arg("send")).send(b"\x89PNG\0").finish().exits(2).warns("not text");

    let gate = Gate::new();
    let model = Model::script([says("Done.").after(&gate)]);
    let mut script = Running::start(scratch.command(&model).args(["-p", "go"]));
    script.end_input();
    gate.reached();
    assert!(eventually(|| !scratch.logs().is_empty()));
    scratch.run_alone(&["send", "hello"]).exits(1).warns("is running without a terminal");

    gate.open();
    script.wait().exits(0);
    let id = scratch.logs()[0].file_stem().unwrap().to_str().unwrap().to_owned();
    scratch.run_alone(&["send", "--to", &id, "hello"]).exits(1).warns("has ended");
}

#[test]
fn a_message_that_a_stopped_session_did_not_take_does_not_arrive_later() {
    let model = Model::script([says("Awake.")]);
    let mut term = live(Terminal::with(&model));
    send(term.signal(Signal::STOP), &["too early"]).exits(1).warns("gave no answer");
    send(term.signal(Signal::CONT), &["in time"]).exits(0);
    term.wait_for("Awake.");
    assert!(!term.shows("too early"));
}
