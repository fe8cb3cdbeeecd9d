//! Tests that undo and redo particular changes.

use super::UndoDirection::{Redo, Undo as Back};
use super::*;
use crate::workspace::coverage::MAX_FILE_BYTES;

#[test]
fn a_file_changed_since_is_left_alone_even_after_the_list_was_shown() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "1"), ("c", "1")]);
    project.turn("for f in a b c; do echo 2 >$f; done");
    project.write("a", "mine");
    let plan = project.undo.plan(latest(Back)).unwrap();
    assert!(plan.to_string().ends_with("restore b\n  restore c\n  leave alone a: it has changed since"), "{plan}");
    project.write("b", "mine too");
    project.undo.apply(plan, GitConsent::Given).unwrap();
    assert_eq!(["a", "b", "c"].map(|name| project.read(name)), ["mine", "mine too", "1"]);
}

#[test]
fn changing_the_ignore_rules_makes_no_file_look_new_or_gone() {
    let files = [(".gitignore", ".env\nbuild/\n"), (".env", "key"), ("build/out", "1"), ("src/a", "1")];
    for project in [UndoFixture::new(&files), UndoFixture::new(&files).large()] {
        let first = project.tree_state();
        project.turn("echo src >.gitignore; echo 2 >src/a");
        assert_eq!(project.apply(Back), "Undid a turn:\n  restored .gitignore\n  restored src/a");
        assert_eq!(project.tree_state(), first);
    }
}

#[test]
fn small_ignored_data_is_covered_and_build_output_is_not() {
    let rules = ".env\ndata/\nnode_modules/\n*.o\n";
    let files =
        [(".gitignore", rules), (".env", "key"), ("data/dev.db", "rows"), ("node_modules/x", "1"), ("a.o", "1")];
    for project in [UndoFixture::new(&files), UndoFixture::new(&files).large()] {
        let changes = project.turn("rm .env a.o; echo 2 >node_modules/x; echo more >>data/dev.db; touch b.o");
        assert_eq!((changes.files, changes.lost), (vec![".env".into(), "data/dev.db".into()], vec![]));
        assert_eq!(project.apply(Back), "Undid a turn:\n  brought back .env\n  restored data/dev.db");
    }
}

#[test]
fn what_has_no_copy_is_named() {
    let project = UndoFixture::new(&[(".gitignore", "build"), ("build/out", "1"), ("inner/.git/HEAD", "1")]);
    fs::File::create(project.path("big")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    let warnings = project.command_runs(&project.undo, "rm -r build inner big");
    assert_eq!(warnings, ["/undo keeps no copy of files over 10 MiB: big."]);
    project.undo.end_run(false);
    assert_eq!(project.undo.summary().lost, ["big", "inner/.git"]);
    let report = project.apply(Back);
    assert_has(&report, "left alone big: it is over 10 MiB");
    assert_has(&report, "left alone build: it is ignored");
}

#[test]
fn what_has_no_copy_is_moved_back() {
    let project = UndoFixture::new(&[(".gitignore", "dev.db\nbuild\n"), ("build/out", "1"), ("inner/.git/HEAD", "1")]);
    fs::File::create(project.path("dev.db")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    let first = project.tree_state();
    let_files_age();
    assert_eq!(project.turn("mv dev.db dev.sqlite; mv build kept; mv inner other").lost, NO_WARNINGS);
    let second = project.tree_state();
    assert_has(&project.apply(Back), "moved dev.sqlite to dev.db");
    assert!(project.tree_state() == first && project.path("inner/.git/HEAD").exists());
    project.apply(Redo);
    assert!(project.tree_state() == second && project.path("other/.git/HEAD").exists());
}

#[test]
fn the_only_copy_of_a_file_is_never_deleted() {
    let project = UndoFixture::new(&[("a", "precious\n"), ("../outside", "also precious")]);
    let_files_age();
    project.turn("mv a b; mv ../outside c");
    project.write("a", "new\n");
    let report = project.apply(Back);
    assert_has(&report, "left alone b: it was moved from a");
    assert_has(&report, "left alone c: it was moved here from elsewhere");
    assert_eq!(["b", "c"].map(|name| project.read(name)), ["precious\n", "also precious"]);
}

#[test]
fn a_redo_never_makes_half_of_a_move() {
    let project = UndoFixture::new(&[("a", "precious\n")]);
    project.turn("mv a b");
    project.apply(Back);
    project.write("b", "new\n");
    assert_has(&project.apply(Redo), "left alone a: it can't be moved to b again");
    assert_eq!(project.read("a"), "precious\n");
}

#[test]
fn the_file_tools_are_covered_in_ignored_and_outside_places() {
    let project = UndoFixture::new(&[(".gitignore", "build"), ("build/out", "old")]);
    let outside = project.paths.home.join("elsewhere");
    project.command_runs(&project.undo, "true");
    project.tool_writes(&project.undo, "build/out", "new");
    project.tool_writes(&project.undo, outside.join("deep/file").to_str().unwrap(), "new");
    project.undo.end_run(false);
    project.apply(Back);
    assert_eq!(project.read("build/out"), "old");
    assert!(!outside.exists());
}

#[test]
fn a_denied_file_is_neither_copied_nor_shown() {
    let project = UndoFixture::new(&[("secret", "hush\n"), ("a", "1\n")]);
    assert_eq!(project.turn("echo more >>secret; echo 2 >a").files, ["a"]);
    let diff = project.undo.diff(latest(Back)).unwrap();
    assert_eq!(diff, "Changed:\n  a  +1 -1\n\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n");
    assert!(!project.paths.data.join("undo/objects").join(blake3::hash(b"hush\n").to_hex().as_str()).exists());
    assert_has(&project.undo.plan(latest(Back)).unwrap().to_string(), "leave alone secret");
    assert!(!project.apply(Back).contains("secret"));
}

#[test]
fn our_own_temporary_files_are_never_restored() {
    let project = UndoFixture::new(&[(".steerline-a1B2c3", "half"), ("a", "1")]);
    project.turn("rm .steerline-a1B2c3 a");
    assert_eq!(project.apply(Back), "Undid a turn:\n  brought back a");
}

#[test]
fn hard_links_are_kept_or_broken_as_they_were() {
    let files = [("a", "1"), ("b", "2"), ("c", "3"), ("far/e", "")];
    for project in [UndoFixture::new(&files), UndoFixture::new(&files).large()] {
        fs::hard_link(project.path("c"), project.path("far/d")).unwrap();
        assert_eq!(project.turn("ln -f a b; echo 4 >c").files, ["b", "c", "far/d"]);
        project.apply(Back);
        assert_eq!(["a", "b", "c", "far/d"].map(|name| project.read(name)), ["1", "2", "3", "3"]);
        assert_eq!(project.path("c").metadata().unwrap().nlink(), 2);
    }
}

#[test]
fn a_write_through_a_hard_link_outside_the_workspace_is_seen() {
    for project in [UndoFixture::new(&[("a/b", "1")]), UndoFixture::new(&[("a/b", "1")]).large()] {
        fs::hard_link(project.path("a/b"), project.path("../outside")).unwrap();
        assert_eq!(project.turn("echo 2 >../outside").files, ["a/b"]);
        project.apply(Back);
        assert_eq!(project.read("a/b"), "1");
    }
}

#[test]
fn write_protected_folders_and_a_deleted_workspace_come_back() {
    for project in [UndoFixture::new(&[("a/b", "1")]), UndoFixture::new(&[("a/b", "1")]).large()] {
        let first = project.tree_state();
        for script in ["mkdir c; touch c/d a/e; chmod 555 a c; chmod 444 a/b", "rm -r \"$PWD\"", "rm a/b"] {
            project.turn(script);
            project.apply(Back);
            assert_eq!(project.tree_state(), first);
        }
    }
}

#[test]
fn an_undo_that_was_killed_half_way_is_finished_by_the_next() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "1"), ("c", "1")]);
    let first = project.tree_state();
    project.turn("echo 2 >a; echo 2 >b; rm c; mkdir c");
    let second = project.tree_state();
    let site = project.undo.recorder.lock().unwrap().site.clone();
    let interrupted = step::UndoStep { in_progress: true, ..site.journal.steps().remove(0) };
    site.journal.save(&interrupted, &ObjectStore::open(&site.root, &CancellationToken::new()).unwrap()).unwrap();
    project.write("a", "1");
    fs::remove_dir(project.path("c")).unwrap();
    project.apply(Back);
    assert_eq!(project.tree_state(), first);
    project.apply(Redo);
    assert_eq!(project.tree_state(), second);
}

#[test]
fn a_damaged_copy_is_never_restored_and_the_undo_can_be_run_again() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "0")]);
    project.turn("echo 2 >a; echo 2 >b");
    let copy = project.paths.data.join("undo/objects").join(blake3::hash(b"1").to_hex().as_str());
    fs::write(&copy, "?").unwrap();
    assert_has(&project.apply(Back), "left alone a: its saved copy is missing or damaged\n/undo tries the rest again.");
    assert_eq!([project.read("a"), project.read("b")], ["2\n", "0"]);
    fs::write(&copy, "1").unwrap();
    assert_eq!(project.apply(Back), "Undid part of a turn:\n  restored a");
}

#[test]
fn a_huge_folder_falls_back_to_the_file_tools_and_says_so_once() {
    let project = UndoFixture::new(&[("a", "1")]);
    for number in 0..=index::MAX_TOTAL_BYTES / MAX_FILE_BYTES {
        fs::File::create(project.path(&format!("{number}.bin"))).unwrap().set_len(MAX_FILE_BYTES).unwrap();
    }
    assert_has(&project.command_runs(&project.undo, "touch b")[0], "too large for snapshots");
    project.tool_writes(&project.undo, "a", "2");
    project.undo.end_run(false);
    project.turn("true");
    assert_eq!(project.apply(Back), "Undid a turn:\n  restored a");
}

#[test]
fn pruning_forgets_the_oldest_turns_but_waits_for_other_processes() {
    let mut project = UndoFixture::new(&[("a", "0")]);
    (1..=20).for_each(|number| drop(project.turn(&format!("printf {number} >a"))));
    project.undo = session(&project.paths, "one", false);
    let (root, budget) = (project.paths.data.join("undo"), 20 * 4096);
    let copies = || root.join("objects").read_dir().unwrap().count();

    let in_use = ObjectStore::open(&root, &CancellationToken::new()).unwrap();
    prune::prune(&root, budget).unwrap();
    assert_eq!(copies(), 21);
    drop(in_use);
    // A child that another test has just forked holds the lock until it runs its program.
    while copies() == 21 {
        prune::prune(&root, budget).unwrap();
    }

    while project.undo.plan(latest(Back)).is_ok() {
        assert!(project.apply(Back).ends_with("restored a"));
    }
    assert_eq!((copies(), project.read("a").as_str()), (8, "13"));
}

#[test]
fn what_an_undo_overwrote_stays_within_reach_after_later_turns() {
    let project = UndoFixture::new(&[]);
    project.turn("echo first >a; echo first >b");
    project.apply(Back);
    project.turn("echo later >b");
    assert_has(&project.apply(Redo), "brought back a\n  left alone b: it has changed since");
    project.carry_out(request(Redo, UndoScope::Latest, &["b"]));
    assert_eq!(project.read("b"), "first\n");
    project.apply(Back);
    assert_eq!(project.read("b"), "later\n");
}
