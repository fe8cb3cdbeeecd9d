//! Isolated tasks: their copy, `/diff`, `/keep` and `/drop`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::json;

use crate::support::kernel;
use crate::support::model::*;
use crate::support::scratch::{ALLOW_COMMANDS, Ran, Running, Scratch};
use crate::support::terminal::Terminal;
use crate::support::turn::{assert_has, assert_lacks};

const GIT_IDENTITY: &str = "[user]\nname = Test\nemail = test@example.com\n";

/// Runs a shell script in the project, and returns what it printed.
#[track_caller]
fn sh(scratch: &Scratch, script: &str) -> String {
    let output = scratch.program("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn repository() -> Scratch {
    let scratch = Scratch::allowing_commands();
    scratch.write(scratch.home().join(".gitconfig"), GIT_IDENTITY);
    scratch.write("list.txt", "one\ntwo\nthree\nfour\n").write(".gitignore", "node_modules\n.venv\n*.log\n");
    sh(&scratch, "git init -qb main; git add .; git commit -qm first");
    scratch
}

fn copies(scratch: &Scratch) -> usize {
    fs::read_dir(scratch.data().with_file_name("steerline-copies")).map_or(0, Iterator::count)
}

fn script(mut steerline: Command, input: &str) -> Ran {
    Running::start(&mut steerline).send(input).finish()
}

fn without_mounts(scratch: &Scratch, model: &Model) -> Command {
    let mut steerline = scratch.command(model);
    kernel::refuse_call(&mut steerline, libc::SYS_unshare, libc::EPERM);
    steerline
}

#[test]
fn a_change_stays_in_the_copy_until_it_is_kept_and_undo_takes_it_back() {
    for has_mounts in [true, false] {
        let scratch = repository();
        scratch.write("draft.txt", "untracked\n").write("old/gone.txt", "old\n");
        let edit = json!({"path": scratch.path("list.txt"), "old_string": "one", "new_string": "ONE"});
        let work = runs("cat draft.txt list.txt; rm -r old; mkdir new; echo made > new/made.txt");
        let model =
            Model::script([work, calls("read", json!({"path": "list.txt"})), calls("edit", edit), says("done")]);
        let steerline = if has_mounts { scratch.command(&model) } else { without_mounts(&scratch, &model) };
        let ran = script(steerline, "/bg --isolated work\n!sed -i s/four/FOUR/ list.txt\n/diff t1\n");
        ran.exits(0).prints("/keep t1").prints("+ONE").prints("+made").prints("t1 (work) has an unkept change, in /");
        assert_has(model.request(1).last_result(), "untracked\none\ntwo\nthree\nfour");
        assert_eq!(scratch.read("list.txt"), "one\ntwo\nthree\nFOUR\n");
        assert!(scratch.exists("old/gone.txt") && !scratch.exists("new"));

        scratch.script(&model, &["-c"], "/keep t1").exits(0).prints("Not yet kept").prints("Kept t1");
        assert_eq!(scratch.read("list.txt"), "ONE\ntwo\nthree\nFOUR\n");
        assert!(scratch.exists("new/made.txt") && !scratch.exists("old") && copies(&scratch) == 0);
        scratch.script(&model, &["-c"], "/undo\ny").exits(0);
        assert_eq!(scratch.read("list.txt"), "one\ntwo\nthree\nFOUR\n");
        assert!(scratch.exists("old/gone.txt") && !scratch.exists("new"));
    }
}

#[test]
fn git_in_the_copy_leaves_the_users_alone_and_kept_commits_stay_reachable() {
    for has_mounts in [true, false] {
        let scratch = repository();
        scratch.write("forced.log", "tracked\n");
        sh(&scratch, "git add -f forced.log; git commit -qm second; echo mine >> list.txt; git stash -q");
        let state = || sh(&scratch, "git show-ref --head --heads; git stash list; git ls-files -s");
        let before = state();
        let work = "git stash list; git status --short; git checkout -qb fix; echo more >> forced.log; git commit -qam third; \
            git branch -qD main; git log --format=%s";
        let model = Model::script([runs(work), says("done")]);
        let steerline = if has_mounts { scratch.command(&model) } else { without_mounts(&scratch, &model) };
        script(steerline, "/bg --isolated work\n/keep t1\n")
            .exits(0)
            .prints("1 commit, which git now knows as steerline/");
        assert!(
            model.request(1).last_result().starts_with("third\nsecond\nfirst"),
            "{}",
            model.request(1).last_result()
        );
        assert_eq!(state(), before);
        assert_eq!(
            sh(&scratch, "git status --short; git log --format=%s --glob=refs/steerline -1"),
            " M forced.log\nthird\n"
        );
    }
}

#[test]
fn a_linked_worktree_and_a_submodule_get_repositories_of_their_own() {
    let scratch = repository();
    sh(
        &scratch,
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library; git commit -qm sub",
    );
    sh(&scratch, "git worktree add -q ../linked");
    let state = || sh(&scratch, "git show-ref --head; git -C library show-ref --head; git -C ../linked status -s");
    let before = state();
    for (folder, inside) in [("../linked", "."), (".", "library")] {
        let model = Model::script([
            runs(format!("cd {inside}; git rm -q list.txt; git commit -qm gone; git log --format=%s")),
            says("ok"),
        ]);
        scratch.script(&model, &["-C", folder], "/bg --isolated work").exits(0).prints("unkept change");
        assert!(model.request(1).last_result().starts_with("gone\n"), "{}", model.request(1).last_result());
        assert_eq!(state(), before);
    }
}

#[test]
fn a_conflict_changes_nothing_until_the_user_agrees_to_markers() {
    let scratch = Scratch::allowing_commands();
    scratch.write("list.txt", "one\n").write("logo.png", b"\0old");
    let model = Model::script([runs("echo task > list.txt; printf '\\0task' > logo.png; touch extra"), says("done")]);
    let input = "/bg --isolated work\n!echo mine > list.txt; printf '\\0mine' > logo.png\n/keep t1\n";
    scratch.script(&model, &[], input).prints("conflicts with the workspace in list.txt, logo.png");
    assert!(scratch.read("list.txt") == "mine\n" && !scratch.exists("extra"));
    scratch.script(&model, &["-c"], "/keep t1\ny").exits(0).prints("conflicts to resolve");
    assert_eq!(scratch.read("list.txt"), "<<<<<<< yours\nmine\n=======\ntask\n>>>>>>> t1\n");
    assert_eq!([scratch.read("logo.png"), scratch.read("logo.png.t1")], ["\0mine", "\0task"]);
}

#[test]
fn conflict_markers_get_the_files_line_endings() {
    let scratch = Scratch::allowing_commands();
    scratch.write("list.txt", "one\r\n");
    let model = Model::script([runs(r"printf 'task\r\n' > list.txt"), says("done")]);
    scratch.script(&model, &[], "/bg --isolated work\n!printf 'mine\\r\\n' > list.txt\n/keep t1\ny").exits(0);
    assert_eq!(scratch.read("list.txt"), "<<<<<<< yours\r\nmine\r\n=======\r\ntask\r\n>>>>>>> t1\r\n");
}

#[test]
fn a_question_about_a_blocked_call_names_the_projects_path() {
    let model = Model::script([calls("write", json!({"path": "notes.txt", "content": "x"})), says("blocked")]);
    let mut term = Terminal::with(&model).mode("ask").size(200, 40).start();
    term.exchange("/bg --isolated work").wait_for("(1 call blocked: /allow t1)");
    term.submit("/allow t1").wait_for("notes.txt?");
    assert_lacks(&term.screen(), "steerline-copies");
}

#[test]
fn a_test_runners_cache_is_no_change() {
    let cache = "mkdir .pytest_cache; cd .pytest_cache; echo '*' > .gitignore; touch CACHEDIR.TAG results";
    let model = Model::script([runs(format!("echo new > list.txt; {cache}")), says("done")]);
    let ran =
        repository().script(&model, &[], "/bg --isolated work\n/keep t1\n").prints("Kept t1, which changed 1 file");
    assert_lacks(&ran.stdout, "Left out");
}

#[test]
fn files_folders_and_symlinks_can_take_each_others_place() {
    let scratch = Scratch::allowing_commands();
    scratch.write("folder/inner", "a").write("file", "b").write("script", "c").write("../outside/x", "theirs");
    symlink("../outside", scratch.path("link")).unwrap();
    let work =
        "rm -r folder file link; echo a > folder; mkdir file link; echo b > file/x; echo c > link/x; chmod +x script";
    let model = Model::script([runs(work), says("done")]);
    scratch.script(&model, &[], "/bg --isolated work\n/keep t1").exits(0).prints("Kept t1");
    assert_eq!(sh(&scratch, "test -x script; cat folder file/x link/x ../outside/x"), "a\nb\nc\ntheirs");
}

#[test]
fn a_protected_path_asks_and_drop_needs_a_yes() {
    let scratch = Scratch::allowing_commands();
    let model = Model::script([runs("echo {} > .mcp.json"), says("done")]);
    let input = "/bg --isolated work\n/keep t1\nn\n/drop t1\nn\n";
    scratch.script(&model, &["--mode", "full"], input).prints("changes the protected .mcp.json").prints("unkept");
    assert!(!scratch.exists(".mcp.json") && copies(&scratch) == 1);
    scratch
        .script(&model, &["-c"], "/drop t1\ny\n/keep t1")
        .prints("Dropped the change")
        .prints("has no change to keep");
    assert!(!scratch.exists(".mcp.json") && copies(&scratch) == 0);
}

#[test]
fn without_mounts_the_model_and_the_user_are_told_what_is_missing() {
    let (scratch, model) = (repository(), Model::script([says("done")]));
    scratch.write("node_modules/dep/index.js", "");
    script(without_mounts(&scratch, &model), "/bg --isolated work\n").exits(0).prints("lacks the ignored node_modules");
    assert_has(model.request(0).system(), "lacks the ignored node_modules");
}

#[test]
fn a_change_outlives_a_kill_and_the_check_runs_in_the_copy() {
    let scratch = Arc::new(Scratch::allowing_commands());
    let model = Model::script([runs("echo half > work.txt"), hangs(), runs("echo whole >> work.txt"), says("done")]);
    let mut term = Terminal::with(&model).scratch(&scratch).start();
    term.exchange("/bg --isolated --until 'grep whole work.txt' work");
    model.request(1);
    term.exchange("/keep t1").wait_for("t1 is still running").signal(Signal::KILL).exit_code();
    let mut term = Terminal::with(&model).scratch(&scratch).args(["-c"]).start();
    term.wait_for("Not yet kept or dropped: t1.").exchange("/tell t1 go on").wait_for("passed");
    assert!(!scratch.exists("work.txt"));
    term.quit();
    let mut term = Terminal::with(&model).scratch(&scratch).args(["-c"]).start();
    term.wait_for("t1 completed: `grep whole work.txt` passed");
    term.exchange("/keep t1").wait_for("Kept t1");
    assert_eq!(scratch.read("work.txt"), "half\nwhole\n");
}

#[test]
fn a_kill_during_keep_or_drop_loses_nothing() {
    const FILES: usize = 300;
    for command in ["/keep t1\n", "/drop t1\ny\n"] {
        let scratch = Scratch::allowing_commands();
        let model = Model::script([runs(format!("for n in $(seq {FILES}); do echo $n > $n; done")), says("done")]);
        scratch.script(&model, &[], "/bg --isolated work").exits(0);
        let folder = fs::read_dir(scratch.data().with_file_name("steerline-copies")).unwrap().next().unwrap().unwrap();
        let mut running = Running::start(scratch.command(&model).arg("-c"));
        running.send(command);
        let deadline = std::time::Instant::now() + crate::support::scratch::DEADLINE;
        while !scratch.exists("1") && folder.path().join("base.json").exists() {
            assert!(std::time::Instant::now() < deadline, "{}", running.output());
            std::thread::yield_now();
        }
        running.signal(Signal::KILL).wait();
        scratch.script(&model, &["-c"], "/keep t1");
        let kept =
            (1..=FILES).filter(|n| fs::read_to_string(scratch.path(n.to_string())).ok() == Some(format!("{n}\n")));
        assert_eq!((kept.count(), copies(&scratch)), (if command.starts_with("/keep") { FILES } else { 0 }, 0));
    }
}

#[test]
fn the_tool_an_agent_and_the_setting_each_isolate_a_task() {
    for (arguments, config) in
        [(json!({"isolated": true}), ""), (json!({"agent": "apart"}), ""), (json!({}), "[tasks]\nisolated = true")]
    {
        let (scratch, mut start) = (Scratch::allowing_commands(), arguments);
        scratch
            .config(format!("{ALLOW_COMMANDS}{config}"))
            .write(scratch.home().join(".claude/agents/apart.md"), "---\nisolation: worktree\n---\nWork.");
        (start["action"], start["prompt"]) = ("start".into(), "sub job".into());
        let model = Model::script([calls("task", start), calls("task", json!({"action": "wait"})), says("told")])
            .when(|request| request.first_prompt() == "sub job", [runs("touch made"), says("made it")]);
        scratch.run(&model, &["-p", "go"]).exits(0).warns("has an unkept change, in /");
        assert_has(model.last_request().last_result(), "/keep t1");
        assert!(!scratch.exists("made"));
    }
}

#[test]
fn a_task_that_is_stopped_while_it_waits_leaves_no_copy() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::with(&model).config("[tasks]\nmax_running = 1").start();
    term.exchange("/bg first").exchange("/bg --isolated second").exchange("/stop t2").wait_for("t2 stopped");
    assert_eq!((copies(&term.scratch), model.request(0).first_prompt()), (0, "first"));
}

#[test]
fn what_keep_leaves_out_survives_unless_a_tool_can_make_it_again() {
    let scratch = Scratch::allowing_commands();
    scratch.write(".gitignore", "data\n");
    sh(&scratch, "git init -q; mkdir data; cd data; seq 300 | xargs touch");
    let model = Model::script([runs("echo precious > data/result.csv"), says("done")]);
    scratch.script(&model, &[], "/bg --isolated work\n/keep t1").exits(0).prints("What it wrote in data is now in /");
    let copies = scratch.data().with_file_name("steerline-copies");
    assert_eq!(sh(&scratch, &format!("cat '{}'/saved-*/data/result.csv", copies.display())), "precious\n");
}

#[test]
fn a_file_too_large_for_undo_survives_the_merge_that_removes_it() {
    let scratch = Scratch::allowing_commands();
    scratch.write("big", vec![b'x'; 11 << 20]);
    let model = Model::script([runs("rm big"), says("done")]);
    let ran = scratch.script(&model, &["--mode", "full"], "/bg --isolated work\n/keep t1");
    ran.exits(0).prints("Your big is too large for /undo");
    assert!(!scratch.exists("big"));
    let copies = scratch.data().with_file_name("steerline-copies");
    assert_eq!(sh(&scratch, &format!("cat '{}'/saved-*/big | wc -c", copies.display())).trim(), (11 << 20).to_string());
}

#[test]
fn an_ignored_file_that_the_task_adds_to_git_is_kept() {
    let scratch = repository();
    let model =
        Model::script([runs("echo wanted > fixture.log; touch other.log; git add -f fixture.log"), says("done")]);
    scratch.script(&model, &[], "/bg --isolated work\n/keep t1").exits(0).prints("Left out: other.log.");
    assert_eq!(scratch.read("fixture.log"), "wanted\n");
}

#[test]
fn every_stash_of_a_kept_task_stays_reachable() {
    let scratch = repository();
    let model = Model::script([runs("for n in 1 2; do echo $n > list.txt; git stash -q; done"), says("done")]);
    scratch.script(&model, &[], "/bg --isolated work\n/keep t1").exits(0).prints("It made a stash");
    let show = "for id in $(git for-each-ref --format='%(objectname)' refs/steerline); do git show $id:list.txt; done";
    assert_eq!(sh(&scratch, &format!("{show} | sort")), "1\n2\n");
}

#[test]
fn a_conflict_with_a_deletion_says_what_the_task_did() {
    let (scratch, model) = (repository(), Model::script([runs("rm list.txt"), says("done")]));
    let input = "/bg --isolated work\n!echo mine > list.txt\n/keep t1\ny";
    scratch.script(&model, &[], input).exits(0).prints("It deleted or moved list.txt");
    assert_eq!(scratch.read("list.txt"), "mine\n");
}

#[test]
fn build_output_that_goes_with_an_empty_copy_is_named() {
    let (scratch, model) = (repository(), Model::script([runs("echo fast > bench.log"), says("done")]));
    scratch.script(&model, &[], "/bg --isolated work").exits(0).prints("went with its copy: bench.log");
    assert_eq!(copies(&scratch), 0);
}

#[test]
fn a_merge_that_is_under_way_goes_on_in_the_copy() {
    let scratch = repository();
    sh(&scratch, "git checkout -qb other; git commit -q --allow-empty -m other; git checkout -q main");
    sh(&scratch, "git merge -q --no-ff --no-commit other");
    let model = Model::script([runs("git commit -qm merged; git log -1 --format=%s HEAD^2"), says("done")]);
    scratch.script(&model, &[], "/bg --isolated work").exits(0);
    assert!(model.request(1).last_result().starts_with("other"), "{}", model.request(1).last_result());
}

#[test]
fn git_in_a_separate_copy_is_not_said_to_be_refused() {
    let (scratch, model) = (repository(), Model::script([runs("cp list.txt same.txt; git add -A"), says("done")]));
    script(without_mounts(&scratch, &model), "/bg --isolated work\n").exits(0);
    assert_lacks(model.request(1).last_result(), "refused");
}
