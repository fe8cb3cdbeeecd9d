//! Tests that undo and redo particular changes.

use super::*;

#[test]
fn a_file_changed_since_is_left_alone_even_after_the_list_was_shown() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "1"), ("c", "1")]);
    project.turn("for f in a b c; do echo 2 >$f; done");
    project.write("a", "mine");
    let plan = project.undo.plan(UndoDirection::Undo).unwrap();
    assert!(plan.to_string().ends_with("restore b\n  restore c\n  leave alone a: it has changed since"), "{plan}");
    project.write("b", "mine too");
    project.undo.apply(plan).unwrap();
    assert_eq!(["a", "b", "c"].map(|name| project.read(name)), ["mine", "mine too", "1"]);
}

#[test]
fn changing_the_ignore_rules_makes_no_file_look_new_or_gone() {
    let project =
        UndoFixture::new(&[(".gitignore", ".env\nbuild/\n"), (".env", "key"), ("build/out", "1"), ("src/a", "1")]);
    let first = project.tree_state();
    project.turn("echo src >.gitignore; echo 2 >src/a");
    assert_eq!(project.apply(UndoDirection::Undo), "Undid a turn's changes:\n  restored .gitignore\n  restored src/a");
    assert_eq!(project.tree_state(), first);
}

#[test]
fn what_has_no_copy_is_named() {
    let project = UndoFixture::new(&[(".gitignore", "build"), ("build/out", "1")]);
    fs::File::create(project.path("big")).unwrap().set_len(capture::MAX_FILE_BYTES + 1).unwrap();
    assert_eq!(project.command_runs("rm -r build; echo >>big"), ["/undo keeps no copy of files over 10 MiB: big."]);
    let report = project.apply(UndoDirection::Undo);
    assert!(report.contains("left alone big: it is over 10 MiB"), "{report}");
    assert!(report.contains("left alone build: it is ignored"), "{report}");
}

#[test]
fn the_file_tools_are_covered_in_ignored_and_outside_places() {
    let project = UndoFixture::new(&[(".gitignore", ".env"), (".env", "old")]);
    let outside = project.paths.home.join("elsewhere");
    project.command_runs("true");
    project.tool_writes(".env", "new");
    project.tool_writes(outside.join("deep/file").to_str().unwrap(), "new");
    project.apply(UndoDirection::Undo);
    assert_eq!(project.read(".env"), "old");
    assert!(!outside.exists());
}

#[test]
fn a_denied_file_is_neither_copied_nor_shown() {
    let project = UndoFixture::new(&[("secret", "hush\n"), ("a", "1\n")]);
    project.turn("echo more >>secret; echo 2 >a");
    assert_eq!(project.undo.diff(false).unwrap(), "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n");
    assert!(!project.paths.data.join("undo/objects").join(blake3::hash(b"hush\n").to_hex().as_str()).exists());
    assert!(project.undo.plan(UndoDirection::Undo).unwrap().to_string().contains("leave alone secret"));
    assert!(!project.apply(UndoDirection::Undo).contains("secret"));
}

#[test]
fn hard_links_are_kept_or_broken_as_they_were() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "2"), ("c", "3")]);
    fs::hard_link(project.path("c"), project.path("d")).unwrap();
    project.turn("ln -f a b; echo 4 >c");
    project.apply(UndoDirection::Undo);
    assert_eq!(["a", "b", "c", "d"].map(|name| project.read(name)), ["1", "2", "3", "3"]);
    assert_eq!(project.path("c").metadata().unwrap().nlink(), 2);
}

#[test]
fn write_protected_folders_and_a_deleted_workspace_come_back() {
    let project = UndoFixture::new(&[("a/b", "1")]);
    let first = project.tree_state();
    for script in ["mkdir c; touch c/d a/e; chmod 555 a c; chmod 444 a/b", "rm -r \"$PWD\""] {
        project.turn(script);
        project.apply(UndoDirection::Undo);
        assert_eq!(project.tree_state(), first);
    }
}

#[test]
fn a_turn_that_was_killed_can_be_undone_after_a_resume() {
    let mut project = UndoFixture::new(&[("a", "1"), ("b", "1")]);
    let first = project.tree_state();
    project.tool_writes("a", "2");
    project.command_runs("rm b; touch c");
    project.undo = session(&project.paths, "one");
    assert!(project.undo.plan(UndoDirection::Undo).unwrap().to_string().contains("was killed"));
    project.apply(UndoDirection::Undo);
    assert_eq!(project.tree_state(), first);
}

#[test]
fn an_undo_that_was_killed_half_way_is_finished_by_the_next() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "1"), ("c", "1")]);
    let first = project.tree_state();
    project.turn("echo 2 >a; echo 2 >b; rm c; mkdir c");
    let second = project.tree_state();
    project.write("a", "1");
    fs::remove_dir(project.path("c")).unwrap();
    project.apply(UndoDirection::Undo);
    assert_eq!(project.tree_state(), first);
    project.apply(UndoDirection::Redo);
    assert_eq!(project.tree_state(), second);
}

#[test]
fn a_damaged_copy_is_never_restored() {
    let project = UndoFixture::new(&[("a", "1")]);
    project.turn("echo 2 >a");
    fs::write(project.paths.data.join("undo/objects").join(blake3::hash(b"1").to_hex().as_str()), "?").unwrap();
    assert!(project.apply(UndoDirection::Undo).contains("left alone a: its saved copy is missing or damaged"));
    assert_eq!(project.read("a"), "2\n");
}

#[test]
fn a_huge_folder_falls_back_to_the_file_tools_and_says_so_once() {
    let project = UndoFixture::new(&[("a", "1")]);
    for number in 0..=scan::MAX_TOTAL_BYTES / capture::MAX_FILE_BYTES {
        fs::File::create(project.path(&format!("{number}.bin"))).unwrap().set_len(capture::MAX_FILE_BYTES).unwrap();
    }
    assert!(project.command_runs("touch b")[0].contains("too large for snapshots"));
    project.tool_writes("a", "2");
    project.undo.end_turn();
    project.turn("true");
    assert_eq!(project.apply(UndoDirection::Undo), "Undid a turn's changes:\n  restored a");
}

#[test]
fn pruning_forgets_the_oldest_turns_but_waits_for_other_processes() {
    let project = UndoFixture::new(&[("a", "0")]);
    (1..=20).for_each(|number| project.turn(&format!("printf {number} >a")));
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

    while project.undo.plan(UndoDirection::Undo).is_ok() {
        assert!(project.apply(UndoDirection::Undo).ends_with("restored a"));
    }
    assert_eq!((copies(), project.read("a").as_str()), (7, "14"));
}

#[test]
fn a_command_still_running_when_another_run_ends_is_recorded_to_its_end() {
    let project = UndoFixture::new(&[("a", "1"), ("b", "1")]);
    let task = project.undo.for_run();
    task.will_change(None, &CancellationToken::new());
    project.turn("echo 2 >a");
    project.write("b", "2");
    task.end_turn();
    assert!(project.apply(UndoDirection::Undo).ends_with("changes:\n  restored b"));
    assert!(project.apply(UndoDirection::Undo).ends_with("changes:\n  restored a"));
}

#[test]
fn a_new_change_ends_the_chance_to_redo() {
    let project = UndoFixture::new(&[]);
    project.turn("touch a");
    project.apply(UndoDirection::Undo);
    project.turn("true");
    assert!(project.undo.plan(UndoDirection::Redo).is_ok());
    project.turn("touch b");
    assert!(matches!(project.undo.plan(UndoDirection::Redo), Err(UndoError::NothingToRedo)));
}
