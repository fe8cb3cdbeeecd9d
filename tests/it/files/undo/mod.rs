//! `/undo`, `/redo`, `/diff` and `/rewind`.

mod authors;
mod git;
mod rewind;
mod seeing;

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use super::*;
use crate::support::scratch::eventually;
use crate::support::terminal::{Key, Signal, Terminal};

const FULL: [&str; 2] = ["--mode", "full"];

#[track_caller]
fn shell(scratch: &Scratch, script: &str) -> String {
    let output = scratch.program("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_turn_is_shown_undone_and_redone_with_what_its_commands_did() {
    let shell = "rm gone; mkdir new; echo made >new/file; chmod 755 kept; ln -s kept link";
    let model = Model::script([edits("kept", "one", "two"), runs(shell), says("changed"), says("I see")]);
    let mut term = Terminal::with(&model).mode("full").file("kept", "one\n").file("gone", "bye\n").start();
    let mode = |term: &Terminal| term.scratch.path("kept").metadata().unwrap().mode();
    let first_mode = mode(&term);
    term.exchange("change things").exchange("/diff").wait_for("-bye").wait_for("+made");

    term.submit("/undo").wait_for("bring back gone").answer("n").wait_for_prompt();
    assert!(!term.scratch.exists("gone"));
    term.submit("/undo").answer("y").wait_for("brought back gone").wait_for_prompt();
    assert_eq!([term.scratch.read("kept"), term.scratch.read("gone")], ["one\n", "bye\n"]);
    assert_eq!((mode(&term), term.scratch.exists("new"), term.scratch.exists("link")), (first_mode, false, false));

    term.exchange("and now?");
    assert!(model.last_request().contains("deleted new/file"));
    term.submit("/redo").answer("y").wait_for("deleted gone");
    assert_eq!([term.scratch.read("link"), term.scratch.read("new/file")], ["two\n", "made\n"]);
}

#[test]
fn undo_goes_back_turn_by_turn_after_a_resume_and_leaves_a_git_folder_that_is_no_repository_alone() {
    let scratch = Scratch::new();
    scratch.write("a", "0\n").write(".git/HEAD", "old\n");
    let model = Model::script([runs("echo 1 >a"), says("ok"), runs("echo 2 >a; echo new >.git/HEAD"), says("ok")]);
    scratch.script(&model, &["--mode", "full"], "first\nsecond\n").exits(0);

    scratch.script(&model, &["-c"], "/diff all\n").prints("-0\n").prints("+2\n");
    scratch.script(&model, &["-c", "--mode", "read-only"], "/undo\ny\n").exits(0);
    assert_eq!(scratch.read("a"), "1\n");
    let ran = scratch.script(&model, &["-c"], "/undo\ny\n/undo\n");
    assert_has(&(ran.stdout + &ran.stderr), "Nothing to undo.");
    assert_eq!([scratch.read("a"), scratch.read(".git/HEAD")], ["0\n", "new\n"]);
}

#[test]
fn a_turn_cut_off_by_kill_9_can_be_undone() {
    let scratch = Arc::new(Scratch::new());
    scratch.write("a", "precious");
    let model = Model::script([runs("rm a"), hangs()]);
    let mut term = Terminal::with(&model).mode("full").scratch(&scratch).start();
    term.submit("tidy up");
    model.request(1);
    term.signal(Signal::KILL).exit_code();

    scratch.script(&model, &["-c"], "/undo\ny\n").exits(0);
    assert_eq!(scratch.read("a"), "precious");
}

#[test]
fn a_turn_that_only_reads_takes_no_snapshot() {
    let scratch = Scratch::new();
    let search = |tool| calls(tool, json!({"pattern": "a"}));
    results(scratch.write("a", "a"), [reads("a"), search("grep"), search("glob"), edits("a", "miss", "")]);
    assert!(!scratch.data().join("undo").exists());
}

#[test]
fn work_goes_on_with_a_warning_where_no_snapshot_can_be_saved() {
    let scratch = Scratch::new();
    scratch.write(scratch.data().join("undo"), "in the way");
    let model = Model::script([writes("a", "1"), says("done")]);
    scratch.run(&model, &["-p", "go"]).exits(0).warns("/undo may miss changes");
    assert_eq!(scratch.read("a"), "1");
}
