//! Tests of undo in a git repository.

use super::UndoDirection::{Redo, Undo as Back};
use super::*;

/// The stash keeps its reflog, which is the stash itself.
const PRUNE: &str =
    "git reflog expire --expire=now HEAD $(git for-each-ref --format='%(refname)' refs/heads); git gc -q --prune=now";

fn repository() -> UndoFixture {
    let project = UndoFixture::new(&[("a", "1\n"), ("b", "1\n")]).committed();
    project
        .shell("git checkout -qb side; echo side >b; git commit -qam side; git checkout -q main; git tag -am one v1");
    project.shell("echo 2 >a; git commit -qam second; echo kept >a; git stash -q; echo staged >c; git add c");
    project
}

#[test]
fn refs_the_stash_and_the_index_go_back_and_forth_across_a_gc() {
    for script in [
        "echo 3 >a; git commit -qam third",
        "git reset -q --hard HEAD~1",
        "git branch -D side; git tag -d v1; git tag v2",
        "git checkout -qb new; git commit -qm new",
        "git checkout -q --detach side",
        "git stash -q; echo 4 >a; git stash -q",
        "git stash drop -q",
        "git branch -m side side/renamed",
    ] {
        let project = repository();
        let state = || (project.git_state(), project.tree_state());
        let first = state();
        project.turn(script);
        let second = state();
        for (direction, expected) in [(Back, &first), (Redo, &second), (Back, &first)] {
            project.shell(PRUNE);
            let report = project.apply(direction);
            assert_eq!(&state(), expected, "{script}: {report}");
            project.shell("git fsck --no-dangling");
        }
    }
}

#[test]
fn commits_are_counted_and_a_status_changes_nothing() {
    let project = repository();
    assert_eq!(project.turn("git commit -qm one; git commit -q --allow-empty -m two; git branch more side").commits, 2);
    project.apply(Back);
    project.turn("touch a; git status");
    assert!(matches!(project.undo.plan(latest(Back)), Err(UndoError::NothingToUndo)));
}

#[test]
fn a_branch_that_has_moved_since_stays_with_its_index() {
    let project = repository();
    project.turn("git commit -qm third");
    project.shell("git commit -q --allow-empty -m mine");
    let state = project.git_state();
    assert_has(&project.apply(Back), "left alone branch main: it has changed since");
    assert_eq!(project.git_state(), state);
}

#[test]
fn a_pushed_commit_is_warned_of() {
    let project = repository();
    project.shell("git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main");
    let plan = || project.undo.plan(latest(Back)).unwrap().to_string();
    project.turn("git commit -qm third");
    assert!(!plan().contains("pushed"));
    project.shell("git push -q origin main");
    assert_has(&plan(), "this drops a commit that is already pushed");
}

#[test]
fn commits_that_a_command_prunes_at_once_are_reported_lost() {
    assert_eq!(repository().turn(&format!("git branch -D side; {PRUNE}")).lost, ["commits that git has pruned"]);
}

#[test]
fn no_program_that_the_repository_names_is_run() {
    let project = UndoFixture::new(&[("a", "1\n"), (".gitattributes", "* filter=lfs diff=x\n")]).committed().large();
    project.turn("echo 2 >a; git commit -qam second; echo 3 >a; git stash -q");
    let spy = project.paths.home.join("spy");
    project.shell("printf '#!/bin/sh\\ntouch \"$0.ran\" ../spy.ran\\n' >../spy; chmod +x ../spy");
    for key in
        ["core.fsmonitor", "filter.lfs.clean", "filter.lfs.smudge", "diff.x.textconv", "gpg.program", "core.pager"]
    {
        project.shell(&format!("git config {key} {}", spy.display()));
    }
    project.shell("git config log.showSignature true; for h in reference-transaction post-index-change; do cp ../spy .git/hooks/$h; done");
    let project = project.large();
    project.turn("echo 4 >b");
    assert_has(&[project.apply(Back), project.apply(Back), project.apply(Redo)][1], "restored branch main");
    assert!(!spy.with_extension("ran").exists() && !project.path(".git/hooks/reference-transaction.ran").exists());
}

#[test]
fn what_git_holds_is_not_copied_and_comes_back_without_git() {
    for prepare in ["true", "git gc -q", "git update-index --index-version 4"] {
        let project = UndoFixture::new(&[("src/a", "1\n"), ("src/b", "2\n")]);
        let_files_age();
        let project = project.committed().large();
        project.shell(prepare);
        let first = project.tree_state();
        project.turn("true");
        assert!(!project.paths.data.join("undo/objects").join(blake3::hash(b"1\n").to_hex().as_str()).exists());
        assert_eq!(project.turn("rm -rf .git src").lost, [".git"]);
        project.apply(Back);
        assert_eq!(project.tree_state(), first);
    }
}

#[test]
fn a_file_that_git_converted_comes_back_byte_for_byte() {
    let project = UndoFixture::new(&[(".gitattributes", "* text=auto\n"), ("a", "1\r\n"), ("b", "2\n")]);
    let_files_age();
    let project = project.committed().large();
    project.turn("rm a b");
    project.apply(Back);
    assert_eq!([project.read("a"), project.read("b")], ["1\r\n", "2\n"]);
}
