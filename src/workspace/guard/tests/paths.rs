//! Rules and modes on paths.

use std::os::unix::fs::symlink;

use super::Verdict::*;
use super::*;

#[test]
fn a_path_is_judged_where_it_leads() {
    let setting = Setting::new(Mode::Auto).deny(&["read(.env)"]);
    symlink("../home", setting.path("out")).unwrap();
    symlink("../not-yet", setting.path("dangling")).unwrap();
    symlink("sub/.env", setting.path("alias")).unwrap();
    symlink("loop", setting.path("loop")).unwrap();

    setting.expect(Asks, write, &["out/x", "dangling", "new/../../x", "new/../out/x", "out/../x", "../project2/x"]);
    setting.expect(Runs, write, &["out/../project/x", "new/deep/x", "loop"]);
    setting.expect(Denied, read, &["alias", "a/../.env", "../home/.env"]);
    setting.expect(Denied, write, &[".env"]);
}

#[test]
fn patterns_cover_a_name_anywhere_or_a_path_from_the_workspace() {
    let rules = [
        "read(*.pem)",
        "read(keys/)",
        "read(./top)",
        "read(a/*/c/**)",
        "read(~/notes)",
        "read(/rooted)",
        "read(project)",
    ];
    let setting = Setting::new(Mode::Full).deny(&rules);
    setting.expect(
        Denied,
        read,
        &["x/y.pem", "x/keys/k", "top", "a/b/c", "a/b/c/d", "../home/notes/1", "rooted", "/rooted"],
    );
    setting.expect(Runs, read, &["y.pem.txt", "x/top", "a/b/b/c", "notes", "keys2"]);

    let setting = Setting::new(Mode::Ask).allow(&["edit(*.md)", "write(~/drafts)"]);
    setting.expect(Runs, write, &["docs/a.md", "../home/drafts/a"]);
    setting.expect(Asks, write, &["a.rs", "../home/a.md"]);
}

#[test]
fn what_runs_later_asks_whatever_the_rules_allow() {
    let setting = Setting::new(Mode::Auto).allow(&["write"]);
    fs::create_dir(setting.path("shared")).unwrap();
    symlink("shared", setting.path(".claude")).unwrap();
    let protected =
        [".git/hooks/pre-commit", ".git/config", "sub/.GIT/config", ".steerline/config.toml", ".mcp.json", "shared/a"];
    setting.expect(Asks, write, &protected);
    setting.expect(Runs, write, &[".gitignore", ".github/workflows/ci.yml"]);
    assert_eq!(setting.offer(&write(".mcp.json")).scope(), crate::protocol::AlwaysScope::Conversation);
}

#[test]
fn secrets_are_read_only_with_consent() {
    let setting = Setting::new(Mode::Auto).allow(&["read(~/.ssh/config)"]);
    let secrets = [
        "../home/.ssh/id_rsa",
        "../home/data/sessions/a.jsonl",
        "../home/.config/steerline/config.toml",
        "/proc/self/environ",
    ];
    setting.expect(Asks, read, &secrets);
    setting.expect(
        Runs,
        read,
        &["../home/.ssh/config", "../home/.sshd", "../home/.config/steerline/skills/a/SKILL.md"],
    );
}

#[test]
fn a_git_pointer_counts_only_if_its_target_points_back() {
    let setting = Setting::new(Mode::Auto);
    let (workspace, repository) = (&setting.places.paths.workspace, resolve(&setting.root, "main/.git"));
    let own = repository.join("worktrees/project");
    fs::create_dir_all(&own).unwrap();
    fs::write(repository.join("HEAD"), "").unwrap();
    fs::write(setting.path(".git"), format!("gitdir: {}\n", own.display())).unwrap();

    fs::write(own.join("gitdir"), "/elsewhere/.git\n").unwrap();
    assert!(crate::workspace::git::GitRepository::of(workspace).is_none());
    fs::write(own.join("gitdir"), format!("{}\n", setting.path(".git").display())).unwrap();
    assert_eq!(crate::workspace::git::GitRepository::of(workspace).unwrap().folder, repository);
}
