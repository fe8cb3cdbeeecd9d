//! `steerline attach`.

use serde_json::json;

use super::*;
use crate::support::model::*;
use crate::support::terminal::{Key, Signal};

#[test]
fn after_a_hang_up_it_shows_what_was_missed_and_the_turn_can_be_steered() {
    let (away, back) = (Gate::new(), Gate::new());
    let model = Model::script([
        says("An old answer."),
        says("Seen.\n").waits(&away).says("Missed.").runs("echo forty-$((1+1))"),
        says("Half a ").waits(&back).says("sentence."),
        says("Tabs it is."),
    ]);
    let mut first = live_over_ssh(&model);
    first.exchange("an old question").submit("the long job").wait_for("Seen.").hang_up();
    away.open();
    back.reached();

    let mut second = attach(&first).spawn();
    second.wait_for("Half a").wait_for("Working…");
    for missed in ["> the long job", "Seen.\nMissed.", "forty-2"] {
        assert_eq!(second.count(missed), 1, "{missed} in:\n{}", second.screen());
    }
    assert!(!second.shows("An old answer."));

    second.submit("use tabs").wait_for("> use tabs (1 steered)");
    back.open();
    second.wait_for("Tabs it is.").quit();
    assert_eq!(model.request(3).last_user_text().matches("use tabs").count(), 1);
    assert!(second.has_first_modes());
    assert_eq!(first.exit_code(), Some(0));
}

#[test]
fn it_is_the_same_repl_with_esc_surveys_tasks_and_slash_commands() {
    let survey = json!({ "questions": [{ "kind": "choice", "question": "Which?", "options": ["red", "blue"] }] });
    let model = Model::script([says("Endless").hangs(), calls("ask_user", survey), says("Blue, then.")])
        .route("the chore", [says("Chore done.")]);
    let mut first = live(Terminal::with(&model).args(["--survey"]));
    first.exchange("/mode read-only");

    let mut second = attach(&first).start();
    assert!(second.shows("read-only mode"), "{}", second.screen());
    second.submit("talk").wait_for("Endless").press(Key::Esc).wait_for("Interrupted (Esc)");
    model.wait_for_disconnects(1);
    second.wait_for_prompt().submit("ask me").answer("2").wait_for("Blue, then.");
    assert!(model.request(2).last_result().contains("blue"));
    second.exchange("/bg the chore").wait_for("t1 completed: Chore done.");
}

#[test]
fn an_open_approval_is_put_again_and_waits_for_the_answer() {
    let model = Model::script([runs("touch approved"), says("Done.")]);
    let mut first = live(Terminal::with(&model).mode("ask").over_ssh());
    first.submit("go").wait_for_question().hang_up();

    let mut second = attach(&first).spawn();
    second.wait_for_row("allow> ");
    assert_eq!(second.count("y yes"), 1, "{}", second.screen());
    assert!(second.shows("touch approved"));
    second.answer("y").wait_for("Done.");
    assert!(first.scratch.exists("approved"));
}

#[test]
fn the_old_terminal_is_told_gets_its_modes_back_and_may_then_be_closed() {
    let model = Model::script([says("First answer."), says("Still here.")]);
    let mut first = live(Terminal::with(&model));
    first.exchange("one");

    let mut second = attach(&first).start();
    assert!(second.shows("First answer."));
    first.wait_for(TAKEN_OVER).wait_for("Enter takes it back");
    assert!(first.has_first_modes());

    first.hang_up();
    second.exchange("two").wait_for("Still here.").quit();
    assert_eq!(first.exit_code(), Some(0));
}

#[test]
fn enter_at_the_old_terminal_takes_the_session_back() {
    let model = Model::script([says("Said over there."), says("Said here.")]);
    let mut first = live(Terminal::with(&model));
    let mut second = attach(&first).start();
    second.exchange("one");

    first.wait_for("Enter takes it back").send("\r").wait_for("Said over there.");
    assert_eq!(second.exit_code(), Some(0));
    assert!(second.shows(TAKEN_OVER) && second.has_first_modes());
    first.exchange("two").wait_for("Said here.").quit();
    assert!(first.has_first_modes());
}

#[test]
fn ctrl_c_at_the_old_terminal_warns_before_it_ends_the_session() {
    let model = Model::script([says("Still here.")]);
    let mut first = live(Terminal::with(&model));
    let mut second = attach(&first).start();
    first.wait_for("Enter takes it back").press(Key::Ctrl('c')).wait_for("Ctrl+C again ends the session");
    second.exchange("hello").wait_for("Still here.");

    assert_eq!(first.press(Key::Ctrl('c')).exit_code(), Some(130));
    assert!(first.shows("The session has ended."));
    assert_eq!(second.exit_code(), Some(130));
}

#[test]
fn it_gets_back_in_before_the_drop_is_noticed_and_the_dead_terminal_does_not_delay_the_exit() {
    let gate = Gate::new();
    let model = Model::script([flood().says("The end.").after(&gate)]).window(100_000_000);
    let mut first = live_over_ssh(&model);
    first.submit("go").freeze(true);
    gate.open();
    assert!(eventually(|| exported(&first.scratch).contains("The end.")));

    let mut second = attach(&first).spawn();
    second.wait_until("the end", |term| term.raw().contains("The end."));
    assert!(second.raw().contains("KiB of output is left out here. `steerline export"));
    assert!(second.raw().len() < 1024 * 1024);
    second.quit();
    assert_eq!(first.exit_code(), Some(0));
}

#[test]
fn a_lost_client_over_ssh_leaves_the_work_running() {
    let gate = Gate::new();
    let model = Model::script([says("Working on it.\n").waits(&gate).says("Finished.")]);
    let mut first = live(Terminal::with(&model));
    first.submit("go");
    let client = || {
        let mut client = attach(&first).over_ssh().spawn();
        client.wait_for("Working on it.");
        client
    };
    assert_eq!(client().hang_up().exit_code(), Some(129));
    assert_eq!(client().signal(Signal::TERM).exit_code(), Some(143));
    assert_eq!(client().signal(Signal::KILL).exit_code(), None);

    gate.open();
    assert_eq!(first.exit_code(), Some(0));
    assert!(exported(&first.scratch).contains("Finished."));
}

#[test]
fn a_lost_client_outside_ssh_cancels_the_work_even_if_the_session_began_over_ssh() {
    let model = Model::script([says("Working on it.\n").hangs()]);
    let mut first = live_over_ssh(&model);
    first.submit("go").wait_for("Working on it.").hang_up();
    attach(&first).spawn().wait_for("Working on it.").signal(Signal::KILL);
    assert_eq!(first.exit_code(), Some(129));
}

#[test]
fn a_client_whose_session_is_killed_says_so_and_restores_its_terminal() {
    let model = Model::script([]);
    let mut first = live(Terminal::with(&model));
    let mut second = attach(&first).start();
    first.signal(Signal::KILL);
    assert_eq!(second.exit_code(), Some(1));
    assert!(second.shows("The connection is lost") && second.has_first_modes());
}

#[test]
fn several_sessions_are_offered_by_number_and_an_id_needs_no_list() {
    let model = Model::always(says("Noted."));
    let mut apples = live(Terminal::with(&model));
    let mut pears = live(Terminal::with(&model).scratch(&apples.scratch));
    apples.exchange("about apples");
    pears.exchange("about pears");

    assert_eq!(attach(&apples).spawn().wait_for_question().press(Key::Esc).exit_code(), Some(0));
    let mut picked = attach(&apples).size(200, 24).spawn();
    let screen = picked.wait_for_question().screen();
    let line = screen.lines().find(|line| line.contains("about pears")).unwrap();
    picked.answer(line.trim().split('.').next().unwrap()).wait_for("> about pears");
    pears.wait_for(TAKEN_OVER);
    assert!(!apples.shows(TAKEN_OVER));

    attach(&apples).args([&id_of(&apples)[..5]]).start().wait_for("> about apples");
}

#[test]
fn from_a_folder_with_no_session_it_offers_those_of_other_folders() {
    let model = Model::script([]);
    let first = live(Terminal::with(&model));
    let mut second = attach(&first).args(["-C", ".."]).spawn();
    second.wait_for(&format!("1. {}  {}", id_of(&first), first.scratch.project().display()));
    second.answer("1").wait_for("Attached to session");
}

#[test]
fn it_follows_a_session_through_new() {
    let model = Model::always(says("Noted."));
    let mut first = live(Terminal::with(&model));
    let old_id = id_of(&first);
    first.exchange("the old talk").exchange("/new").exchange("the new talk");
    assert!(eventually(|| id_of(&first) != old_id));

    let second = attach(&first).args([id_of(&first)]).start();
    assert!(second.shows("the new talk") && !second.shows("the old talk"), "{}", second.screen());
}

#[test]
fn a_session_that_has_ended_is_resumed_in_its_own_folder_with_word_of_how_it_ended() {
    let gate = Gate::new();
    let model = Model::script([says("Finished alone.").after(&gate), runs("touch here"), says("Again.")]);
    let mut first = live_over_ssh(&model);
    let id = id_of(&first);
    first.submit("go");
    gate.reached();
    first.hang_up();
    gate.open();
    first.exit_code();

    let from_home = attach(&first).args([&id]).model(&model).mode("full").in_shell(r#"cd && "$@""#);
    let mut second = from_home.start();
    second.wait_for("Finished alone.").wait_for("had ended, and is resumed. Its last turn ran to its end.");
    second.exchange("more");
    assert!(model.request(1).contains("Finished alone.") && first.scratch.exists("here"));
}

#[test]
fn coming_back_shows_how_a_finish_line_ended_and_each_command_once() {
    let gate = Gate::new();
    let model = Model::script([runs("touch made").after(&gate), says("Made.")]);
    let mut first = live_over_ssh(&model);
    first.submit("!echo $((6 * 7))").wait_for("42").wait_for_prompt();
    first.submit("/until test -e made");
    gate.reached();
    first.hang_up();
    gate.open();
    first.exit_code();

    let mut second = attach(&first).model(&model).start();
    second.wait_for("check test -e made  failed").wait_for("`test -e made` passed after 1 attempt.");
    let screen = second.screen();
    assert_eq!(screen.matches("> !").count(), 1, "{screen}");
    assert!(!screen.contains("not saved"), "{screen}");
}

#[test]
fn it_tells_a_cancelled_session_from_a_killed_one() {
    for (signal, ending) in
        [(Signal::HUP, "was cancelled by a hang-up"), (Signal::KILL, "killed in the middle of a turn")]
    {
        let model = Model::script([runs("true"), hangs()]);
        let mut first = live(Terminal::with(&model).mode("full"));
        first.submit("go");
        model.request(1);
        first.signal(signal).exit_code();
        attach(&first).model(&model).start().wait_for(ending).wait_for("auto mode");
    }
}

#[test]
fn sessions_marks_a_live_one_and_continue_points_to_attach() {
    let model = Model::script([says("Noted.")]);
    let mut first = live(Terminal::with(&model));
    first.exchange("hello");
    first.scratch.run_alone(&["sessions"]).exits(0).prints("(live) hello");
    first.scratch.run(&model, &["-c"]).exits(2).warns(&format!("steerline attach {}", id_of(&first)));
}

#[test]
fn with_nothing_to_join_or_no_terminal_it_says_so() {
    let mut alone = Terminal::setup().args(["attach"]).spawn();
    assert_eq!(alone.exit_code(), Some(2));
    assert!(alone.shows("no session is live"));
    alone.scratch.run_alone(&["attach"]).exits(2).warns("ssh -t");
}
