//! What the model is told of its folder, date and mode, and which mode a task runs in.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

/// Two time zones that are more than a day apart, so they never have the same date.
const EARLIER: &str = "AAA+12";
const LATER: &str = "BBB-14";

fn date_in(request: &Request) -> &str {
    &request.system().split_once("Date: ").unwrap().1[..10]
}

#[test]
fn a_session_resumed_in_another_folder_on_a_later_day_is_told_both() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    scratch.write("a/old-file", "").write("b/new-file", "");
    assert!(
        scratch.command(&model).env("TZ", EARLIER).args(["-C", "a", "-p", "hi"]).output().unwrap().status.success()
    );
    let log = scratch.logs().remove(0);
    let id = log.file_stem().unwrap().to_str().unwrap();
    let again = ["-C", "b", "--resume", id, "-p", "again"];
    assert!(scratch.command(&model).env("TZ", LATER).args(again).output().unwrap().status.success());

    let (first, second) = (model.request(0), model.request(1));
    assert!(second.system().contains(scratch.path("b").to_str().unwrap()) && second.system().contains("new-file"));
    assert!(!second.contains(scratch.path("a").to_str().unwrap()) && !second.contains("old-file"));
    assert!(date_in(&second) > date_in(&first));
}

#[test]
fn a_new_date_is_appended_once_so_the_prompt_cache_holds() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    for (zone, args) in [(EARLIER, &["-p", "hi"][..]), (LATER, &["-c", "-p", "again"]), (LATER, &["-c", "-p", "more"])]
    {
        assert!(scratch.command(&model).env("TZ", zone).args(args).output().unwrap().status.success());
    }
    assert!(model.request(2).extends(&model.request(0)));
    assert_eq!(model.request(2).count("The date is now "), 1);
}

#[test]
fn a_wider_mode_does_not_reach_a_moved_turn() {
    let (scratch, gate) = (std::sync::Arc::new(Scratch::new()), Gate::new());
    let outside = scratch.home().join("outside");
    let write = calls("write", json!({"path": outside, "content": "x"}));
    let model = Model::script([write.after(&gate), says("went without")]);
    let mut term = Terminal::with(&model).scratch(&scratch).start();
    term.submit("go");
    gate.reached();
    term.press(Key::Ctrl('b')).wait_for("Moved to the background").exchange("/mode full");
    gate.open();
    term.wait_for("t1 completed");
    assert!(model.request(1).last_result().contains("Blocked") && !outside.exists());
}

#[test]
fn a_stricter_mode_restrains_a_running_task() {
    let gate = Gate::new();
    let write = calls("write", json!({"path": "made", "content": "x"}));
    let model = Model::script([write.after(&gate), says("went without")]);
    let mut term = Terminal::start(&model);
    term.exchange("/bg write it");
    gate.reached();
    term.exchange("/mode read-only");
    gate.open();
    term.wait_for("t1 completed");
    assert!(model.request(1).last_result().contains("read-only") && !term.scratch.exists("made"));
    assert!(model.request(1).contains("Permission mode: read-only"));
}
