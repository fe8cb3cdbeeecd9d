//! Turns that 0.2.0 recorded can be shown, undone and redone.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::events_of;
use super::stored::{KILLED, UNDONE, used_by_release};
use crate::support::model::*;
use crate::support::scratch::Scratch;

#[track_caller]
fn in_session(scratch: &Scratch, id: &str, script: &str) {
    scratch.script(&Model::script([]), &["--mode", "full", "--resume", id], script).exits(0);
}

#[test]
fn diff_shows_the_turns_that_are_not_undone() {
    let scratch = used_by_release();
    let diff = |command| {
        let ran = scratch.run(&Model::script([]), &["--json", "--resume", UNDONE, "-p", command]).exits(0);
        events_of(&ran, "output")[0]["text"].as_str().unwrap().to_owned()
    };
    let lines = ["+Hello, world", "+echo hi", "-Nobody needs this.", "+Goodbye"];
    let shown = |diff: String| lines.map(|line| diff.contains(line));
    assert_eq!(shown(diff("/diff")), [false, true, true, false]);
    assert_eq!(shown(diff("/diff all")), [true, true, true, false]);
}

#[test]
fn redo_brings_back_the_turn_that_was_undone() {
    let scratch = used_by_release();
    assert!(!scratch.exists("farewell.txt"));
    in_session(&scratch, UNDONE, "/redo\ny\n");
    assert_eq!(scratch.read("farewell.txt"), "Goodbye\n");
}

#[test]
fn undo_goes_back_a_turn_at_a_time_and_redo_restores_files_modes_and_links() {
    let scratch = used_by_release();
    in_session(&scratch, UNDONE, "/undo\ny\n");
    assert_eq!(
        [scratch.read("obsolete.txt"), scratch.read("greeting.txt")],
        ["Nobody needs this.\n", "Hello, world\n"]
    );
    assert!(!scratch.exists("bin") && !scratch.exists("run"));
    in_session(&scratch, UNDONE, "/undo\ny\n");
    assert_eq!(scratch.read("greeting.txt"), "Hello\n");

    in_session(&scratch, UNDONE, &"/redo\ny\n".repeat(3));
    let texts = ["greeting.txt", "bin/run", "farewell.txt", "report.txt"].map(|name| scratch.read(name));
    assert_eq!(texts, ["Hello, world\n", "echo hi\n", "Goodbye\n", "half\n"]);
    assert_eq!(scratch.path("bin/run").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert_eq!(scratch.path("run").read_link().unwrap(), Path::new("bin/run"));
    assert!(!scratch.exists("obsolete.txt"));
}

#[test]
fn a_new_turn_is_undone_before_the_old_ones() {
    let (scratch, model) = (used_by_release(), Model::script([runs("touch new"), says("Made.")]));
    scratch.script(&model, &["--mode", "full", "--resume", UNDONE], "Make it\n/undo\ny\n").exits(0);
    assert!(model.request(1).contains("touch new") && !scratch.exists("new") && scratch.exists("bin/run"));
    in_session(&scratch, UNDONE, "/undo\ny\n");
    assert!(!scratch.exists("bin/run"));
}

#[test]
fn the_turn_that_a_kill_left_open_can_be_undone() {
    let scratch = used_by_release();
    in_session(&scratch, KILLED, "/undo\ny\n");
    assert!(!scratch.exists("report.txt"));
    assert_eq!([scratch.read("greeting.txt"), scratch.read("run")], ["Hello, world\n", "echo hi\n"]);
}
