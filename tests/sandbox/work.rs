//! These tests check that ordinary work runs in the sandbox with no question.

use crate::harness::{Test, named};
use crate::site::{HINT, Site, User};
use crate::support::model::*;
use crate::support::turn::{assert_has, assert_lacks, turn};

pub const TESTS: &[Test] = &[
    Test::for_each_user(named!(git_commits_and_never_waits_for_an_editor)).needs(&["git"]),
    Test::for_each_user(named!(a_command_starts_a_repository_and_adds_and_removes_a_worktree)).needs(&["git"]),
    Test::for_each_user(named!(git_commits_in_a_linked_worktree_whose_settings_stay_protected)).needs(&["git"]),
    Test::for_each_user(named!(git_commits_in_a_submodule)).needs(&["git"]),
    Test::for_each_user(named!(a_hidden_file_in_the_work_tree_is_not_committed_as_empty)).needs(&["git"]),
    Test::on_request(named!(the_usual_test_runners_pass)).needs(&["cargo", "npm", "pytest"]),
];

const REPOSITORY: &str = "git config --global user.name test; git config --global user.email test@example.invalid
    git init -q .; git commit -q --allow-empty -m first";
const COMMIT: &str = "echo a > file && git add file && git commit -qm second && git checkout -qb topic && git gc -q && git log --format=%s";

fn git_commits_and_never_waits_for_an_editor(site: Site) {
    site.shell(REPOSITORY);
    let [log, unnamed, config] = site.runs([COMMIT, "git commit --allow-empty", "git config core.fsmonitor x"]);
    assert_eq!(log, "second\nfirst\n");
    assert_has(&unnamed, "empty commit message");
    assert_has(&config, HINT);
}

fn a_command_starts_a_repository_and_adds_and_removes_a_worktree(site: Site) {
    let results = site.runs([
        "git init -qb main && git config user.name test && git config user.email test@example.invalid \
         && git remote add origin ../elsewhere && git commit -q --allow-empty -m first",
        "git worktree add -q inner",
        "git worktree remove inner",
    ]);
    assert_eq!(results, ["(no output)"; 3]);
}

fn git_commits_in_a_linked_worktree_whose_settings_stay_protected(site: Site) {
    site.shell(&format!("mkdir ../main; cd ../main; {REPOSITORY}; git worktree add -q ../project"));
    let [log, refused @ ..] = site.runs([
        COMMIT,
        "touch ../main/file",
        "touch ../main/.git/hooks/pre-commit",
        "echo . > ../main/.git/worktrees/project/commondir",
        "echo $PWD/inner/.git > ../main/.git/worktrees/project/gitdir",
        "echo 'gitdir: .' > .git",
    ]);
    assert_eq!(log, "second\nfirst\n");
    refused.iter().for_each(|result| assert_has(result, HINT));
}

fn git_commits_in_a_submodule(site: Site) {
    let add = "git -c protocol.file.allow=always submodule add -q ../library";
    site.shell(&format!("mkdir ../library; (cd ../library; {REPOSITORY}); {REPOSITORY}; {add}"));
    let ([log], _) = turn(site.agent().args(["-C", "library"]), [runs(COMMIT)]);
    assert_eq!(log, "second\nfirst\n");
}

fn a_hidden_file_in_the_work_tree_is_not_committed_as_empty(site: Site) {
    site.shell(&format!(
        "{REPOSITORY}; echo made-up > netrc; ln -s $PWD/netrc ~/.netrc; git add .; git commit -qm add"
    ));
    let [result] = site.runs(["cat netrc; git commit -am all"]);
    assert_lacks(&result, "made-up");
    assert_eq!(site.shell("git show HEAD:netrc"), "made-up\n");
}

fn the_usual_test_runners_pass() {
    let site = Site::new(User::Current);
    site.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'").write("src/lib.rs", "#[test] fn passes() {}");
    site.write("package.json", r#"{"scripts": {"test": "node --test a.test.js"}}"#);
    site.write("a.test.js", "require('node:test')('passes', () => {})");
    site.write(
        "test_a.py",
        "import multiprocessing, pty\ndef test_a(tmp_path):\n  multiprocessing.Lock(); pty.openpty()",
    );
    let toolchains = std::env::var_os("RUSTUP_HOME").map_or(std::env::home_dir().unwrap().join(".rustup"), Into::into);

    let steps = ["cargo test", "npm test", "pytest"].map(runs);
    let ([cargo, npm, pytest], _) = turn(site.agent().env("RUSTUP_HOME", toolchains), steps);
    assert_has(&cargo, "1 passed");
    assert_has(&npm, "pass 1");
    assert_has(&pytest, "1 passed");
}
