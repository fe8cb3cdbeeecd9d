//! Tests that each change goes to the run that made it, and to no other.

use super::UndoDirection::{Redo, Undo as Back};
use super::*;

fn of_task(id: u32, names: &[&str]) -> UndoRequest {
    request(Back, UndoScope::Task(TaskId(id)), names)
}

#[test]
fn only_the_runs_own_lines_go_back() {
    let project = UndoFixture::new(&[("a", "1\n2\n3\n4\n")]);
    project.tool_writes(&project.undo, "a", "one\n2\n3\n4\n");
    project.write("a", "one\nmine\n3\n4\n");
    project.command_runs(&project.undo, "sed 's/3/three/' a >new; mv new a");
    project.undo.end_run(false);
    project.write("a", "one\nmine\nthree\nmine too\n");
    assert_has(&project.undo.diff(latest(Back)).unwrap(), "-1\n+one\n mine\n-3\n+three\n");
    assert_has(&project.apply(Back), "restored a: later changes to other lines stay");
    assert_eq!(project.read("a"), "1\nmine\n3\nmine too\n");
    project.apply(Redo);
    assert_eq!(project.read("a"), "one\nmine\nthree\nmine too\n");
}

#[test]
fn a_command_does_not_get_what_another_runs_tool_writes_meanwhile() {
    for project in [UndoFixture::new(&[("a", "1")]), UndoFixture::new(&[("a", "1")]).large()] {
        let task = project.task(1);
        task.begin_command("", &CancellationToken::new());
        project.write("before", "by the command");
        project.tool_writes(&project.undo, "new/a", "by the turn");
        project.undo.end_run(false);
        project.write("after", "by the command");
        task.end_command(false);
        task.end_run(false);
        assert_eq!(
            (task.summary().files, project.undo.summary().files),
            (vec!["after".into(), "before".into()], vec!["new/a".into()])
        );
    }
}

#[test]
fn what_changed_under_two_commands_is_left_alone_unless_it_is_named() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "1")]);
    let task = project.task(1);
    task.begin_command("", &CancellationToken::new());
    assert_eq!(project.turn("echo 2 >a").shared_files, 1);
    project.write("b", "2");
    task.end_command(false);
    task.end_run(false);
    assert_has(&project.apply(Back), "left alone a: it changed while another turn or task was running a command too");
    assert_has(&project.carry_out(of_task(1, &[])), "restored b\n  left alone a");
    project.carry_out(request(Back, UndoScope::Latest, &["a"]));
    assert_eq!([project.read("a"), project.read("b")], ["1", "1"]);
}

#[test]
fn an_undo_during_a_tasks_command_is_not_the_tasks_work() {
    let project = UndoFixture::new(&[("a", "1")]);
    project.turn("echo 2 >a");
    let task = project.task(1);
    task.begin_command("", &CancellationToken::new());
    project.apply(Back);
    task.end_command(false);
    task.end_run(false);
    assert!(matches!(project.undo.plan(of_task(1, &[])), Err(UndoError::NothingToUndo)));
}

#[test]
fn after_a_kill_the_users_later_edits_are_spared() {
    let mut project = UndoFixture::new(&[("a", "1"), ("b", "1"), ("c", "1")]);
    project.tool_writes(&project.undo, "a", "2");
    project.undo.begin_command("", &CancellationToken::new());
    project.shell("rm b");
    project.undo = session(&project.paths, "one", false);
    let_files_age();
    project.write("c", "mine");
    assert_has(
        &project.undo.plan(latest(Back)).unwrap().to_string(),
        "leave alone c: it changed after steerline was killed",
    );
    project.apply(Back);
    assert_eq!(["a", "b", "c"].map(|name| project.read(name)), ["1", "1", "mine"]);
}

#[test]
fn without_a_watcher_every_folder_is_looked_at() {
    let project = UndoFixture::new(&[("deep/a", "1")]).large();
    project.turn("true");
    project.undo.recorder.lock().unwrap().observer.as_mut().unwrap().index.watcher = None;
    assert_eq!(project.turn("echo 2 >deep/a").files, ["deep/a"]);
}

#[test]
fn more_events_than_the_kernel_queues_lose_no_change() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "1"), ("c", "1")]).large();
    project.turn("true");
    let queued: usize =
        fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").map_or(0, |it| it.trim().parse().unwrap());
    (0..queued.min(100_000))
        .for_each(|number| drop(fs::File::options().write(true).open(project.path(["a", "b"][number % 2]))));
    project.write("c", "mine");
    project.turn("echo 2 >c");
    project.apply(Back);
    assert_eq!(project.read("c"), "mine");
}
