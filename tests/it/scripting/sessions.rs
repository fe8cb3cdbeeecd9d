//! Going back to a session, listing and exporting.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};
use crate::support::terminal::Terminal;

fn id_of(log: &Path) -> &str {
    log.file_stem().unwrap().to_str().unwrap()
}

#[test]
fn continue_takes_this_folders_latest_and_only_extends_it() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    scratch.write("other/file", "");
    for args in [&["-p", "old"][..], &["-p", "latest"], &["-C", "other", "-p", "elsewhere"], &[]] {
        scratch.run(&model, args).exits(0);
    }
    assert_eq!(scratch.run(&model, &["-c", "-p", "more"]).exits(0).stdout, "ok\n");
    assert_eq!(model.request(3).prompts(), ["latest", "more"]);
    assert!(model.request(3).extends(&model.request(1)));
    assert_eq!(scratch.logs().len(), 3);
}

#[test]
fn a_prefix_resumes_and_the_last_exchange_is_replayed() {
    let (scratch, model) = (Scratch::new(), Model::script([says("noted"), says("other"), says("teal")]));
    scratch.run(&model, &["-p", "remember teal"]).exits(0);
    let log = scratch.logs().remove(0);
    scratch.run(&model, &["-p", "another"]).exits(0);
    scratch
        .script(&model, &["--resume", &id_of(&log)[..6]], "which?")
        .exits(0)
        .prints("> remember teal\n")
        .prints("noted");
    assert_eq!(model.request(2).prompts(), ["remember teal", "which?"]);
}

#[test]
fn resume_without_an_id_offers_a_numbered_list() {
    let (scratch, model) = (Arc::new(Scratch::new()), Model::always(says("ok")));
    scratch.run(&model, &["-p", "older"]).exits(0);
    scratch.run(&model, &["-p", "newer"]).exits(0);
    scratch.run(&model, &["--resume", "-p", "hi"]).exits(2).warns("needs an id").warns("older");
    let mut term = Terminal::with(&model).scratch(&scratch).args(["--resume"]).spawn();
    term.wait_for("newer").answer("2").wait_for("> older").wait_for_prompt().exchange("by hand");
    assert_eq!(model.request(2).prompts(), ["older", "by hand"]);
}

#[test]
fn a_session_that_cannot_be_told_is_a_usage_error() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    scratch.run(&model, &["-c", "-p", "hi"]).exits(2).warns("no session in this folder");
    for name in ["abc1", "abc2"] {
        scratch.write(scratch.data().join(format!("sessions/any/{name}.jsonl")), "");
    }
    scratch.run(&model, &["--resume", "abc", "-p", "hi"]).exits(2).warns("abc1, abc2");
    scratch.run_alone(&["export", "../x"]).exits(2).warns("no session starts with `../x`");
}

#[test]
fn a_live_session_has_one_writer_and_others_are_told_their_options() {
    let (scratch, model) = (Scratch::new(), Model::script([says("held").hangs(), says("forked")]));
    let mut holder = Running::start(&mut scratch.command(&model));
    holder.send("mine\n").wait_for("held");
    let log = scratch.logs().remove(0);
    let before = scratch.read(&log);

    scratch
        .run(&model, &["-c", "-p", "hi"])
        .exits(2)
        .warns(&format!("steerline attach {}", id_of(&log)))
        .warns("--fork");
    scratch.run(&model, &["-c", "--fork", "-p", "copy"]).exits(0).prints("forked");
    assert!(model.request(1).prompts().concat().contains("mine"));
    assert_eq!(scratch.read(&log), before);
    scratch.run_alone(&["export", id_of(&log)]).exits(0).prints("mine");

    let list = scratch.run_alone(&["sessions"]).exits(0).stdout;
    let rows: Vec<_> = list.lines().map(|row| (row.starts_with(id_of(&log)), row.contains("(live)"))).collect();
    assert_eq!(rows, [(false, false), (true, true)], "{list}");
}

#[test]
fn logs_are_private_and_titles_are_only_text() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok \x1b]0;title\x07")));
    scratch.run_alone(&["sessions"]).exits(0).warns("No sessions");
    scratch.run(&model, &["-p", "two\nlines \x1b[2J"]).exits(0);
    let log = scratch.logs().remove(0);
    let modes: Vec<_> =
        log.ancestors().take(4).map(|path| path.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600, 0o700, 0o700, 0o700]);
    assert!(!scratch.run_alone(&["sessions"]).prints("two lines").stdout.contains('\x1b'));
    assert!(!scratch.run_alone(&["export"]).prints("ok").stdout.contains('\x1b'));
}

fn with_fixture() -> Scratch {
    let scratch = Scratch::new();
    let log = scratch.data().join("sessions/shop/k7fixture2.jsonl");
    scratch.write(log, include_str!("../../fixtures/sessions/v1.jsonl"));
    scratch
}

#[test]
fn a_log_of_the_first_version_resumes() {
    let (scratch, model) = (with_fixture(), Model::script([says("ok")]));
    let ran = scratch.script(&model, &["--resume", "k7"], "/tasks t1\nagain\n").exits(0);
    ran.warns("began in another folder").prints("Both are in docs/.");
    let request = model.request(0);
    assert!(request.contains("A port setting was added.") && request.contains("Which port? 8080"));
    assert_eq!(request.prompts(), ["Sum up.", "Briefly.", "again"]);
}

#[test]
fn export_shows_messages_tools_surveys_and_tasks() {
    let markdown = with_fixture().run_alone(&["export", "k7"]).exits(0).stdout;
    assert_eq!(markdown, include_str!("../../fixtures/sessions/v1.md"));
}
