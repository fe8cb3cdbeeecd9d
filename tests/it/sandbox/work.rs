//! These tests check that ordinary work runs in the sandbox with no question.

use super::site::on_site;
use crate::support::model::*;
use crate::support::turn::{assert_has, turn};

pub const REPOSITORY: &str = "git config --global user.name test; git config --global user.email test@example.invalid
    git init -q .; git commit -q --allow-empty -m first";
pub const COMMIT: &str = "echo a > file && git add file && git commit -qm second && git checkout -qb topic && git gc -q && git log --format=%s";

#[test]
#[ignore = "needs a sandbox"]
fn git_commits_and_never_waits_for_an_editor() {
    on_site(|site| {
        site.shell(REPOSITORY);
        let [log, unnamed] = site.runs([COMMIT, "git commit --allow-empty"]);
        assert_eq!(log, "second\nfirst\n");
        assert_has(&unnamed, "empty commit message");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_command_starts_a_repository_and_adds_and_removes_a_worktree() {
    on_site(|site| {
        let results = site.runs([
            "git init -qb main && git config user.name test && git config user.email test@example.invalid \
         && git remote add origin ../elsewhere && git commit -q --allow-empty -m first",
            "git worktree add -q inner",
            "git worktree remove inner",
        ]);
        assert_eq!(results, ["(no output)"; 3]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn git_commits_in_a_submodule() {
    on_site(|site| {
        let add = "git -c protocol.file.allow=always submodule add -q ../library";
        site.shell(&format!("mkdir ../library; (cd ../library; {REPOSITORY}); {REPOSITORY}; {add}"));
        let ([log], _) = turn(site.agent().args(["-C", "library"]), [runs(COMMIT)]);
        assert_eq!(log, "second\nfirst\n");
    });
}

#[test]
#[ignore = "needs a sandbox, cargo, npm and pytest"]
fn the_usual_test_runners_pass() {
    on_site(|site| {
        site.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'")
            .write("src/lib.rs", "#[test] fn passes() {}");
        site.write("package.json", r#"{"scripts": {"test": "node --test a.test.js"}}"#);
        site.write("a.test.js", "require('node:test')('passes', () => {})");
        site.write(
            "test_a.py",
            "import multiprocessing, pty\ndef test_a(tmp_path):\n  multiprocessing.Lock(); pty.openpty()",
        );
        let toolchains =
            std::env::var_os("RUSTUP_HOME").map_or(std::env::home_dir().unwrap().join(".rustup"), Into::into);

        let steps = ["cargo test", "npm test", "pytest"].map(runs);
        let ([cargo, npm, pytest], _) = turn(site.agent().env("RUSTUP_HOME", toolchains), steps);
        assert_has(&cargo, "1 passed");
        assert_has(&npm, "pass 1");
        assert_has(&pytest, "1 passed");
    });
}
