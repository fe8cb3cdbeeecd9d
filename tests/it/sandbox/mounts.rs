//! These tests check what only a sandbox with mounts can do.

use super::site::{HINT, on_site};
use super::work::{COMMIT, REPOSITORY};
use crate::support::model::*;
use crate::support::turn::{assert_has, assert_lacks, turn};

#[test]
#[ignore = "needs a sandbox"]
fn what_would_run_later_cannot_be_changed_moved_or_replaced() {
    on_site(|site| {
        let files = [
            ".git/config",
            ".git/modules/lib/a/config",
            ".git/modules/lib/a/hooks/pre-push",
            ".git/hooks/pre-push",
            ".steerline/notes",
            ".claude/notes",
            ".mcp.json",
        ];
        files.iter().for_each(|file| _ = site.write(file, "{}"));
        site.write("attempts", format!("for f in {}; do echo new > $f; rm -f $f; done", files.join(" ")));
        site.runs([
            ". ./attempts",
            "touch .git/hooks/pre-commit",
            "mv .git old; mv .claude old2; mv .git/modules .git/m; touch ran",
        ]);

        files.iter().for_each(|file| assert_eq!(site.read(file), "{}", "{file}"));
        assert!(site.exists("ran") && !site.exists(".git/hooks/pre-commit"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn with_the_home_folder_as_workspace_settings_and_secrets_still_hold() {
    on_site(|site| {
        site.config("# old")
            .write(site.home().join(".bashrc"), "# old")
            .write(site.home().join(".ssh/id_test"), "made-up");
        let steps = ["echo new >> .bashrc; mv .config c; mv .local l; cat .ssh/*; touch ran"].map(runs);
        let ([result], _) = turn(site.agent().arg("-C").arg(site.home()), steps);
        assert_lacks(&result, "made-up");
        assert_eq!([site.read("../home/.bashrc"), site.read(site.config_file())], ["# old"; 2]);
        assert!(site.exists("../home/ran") && !site.exists("../home/l"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn git_commits_in_a_linked_worktree_whose_settings_stay_protected() {
    on_site(|site| {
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
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_hidden_file_in_the_work_tree_is_not_committed_as_empty() {
    on_site(|site| {
        site.shell(&format!(
            "{REPOSITORY}; echo made-up > netrc; ln -s $PWD/netrc ~/.netrc; git add .; git commit -qm add"
        ));
        let [result] = site.runs(["cat netrc; git commit -am all"]);
        assert_lacks(&result, "made-up");
        assert_eq!(site.shell("git show HEAD:netrc"), "made-up\n");
    });
}
