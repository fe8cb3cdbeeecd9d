//! Everyday git works whole in the sandbox, and nothing that it would run later takes effect without consent.

use serde_json::json;

use super::site::on_site;
use crate::support::model::*;
use crate::support::scratch::eventually;
use crate::support::turn::{assert_has, assert_lacks, turn};

/// A clone whose branch `topic` is only on the remote, and changes a skill and a source file.
const CLONE: &str = "git config --global user.name test; git config --global user.email test@example.invalid
    git init -qb main ../origin; cd ../origin; mkdir -p .claude/skills/a .claude/skills/old
    skill() { printf -- '---\\nname: %s\\ndescription: %s\\n---\\n' $1 $2 > .claude/skills/$1/SKILL.md; }
    skill a one; skill old one; echo {} > .claude/settings.json; echo one > code; git add .; git commit -qm first
    git switch -qc topic; skill a two; git mv .claude/skills/old .claude/skills/new; echo two > code; git commit -qam second
    git switch -qc hooks main; echo '{\"env\": {}}' > .claude/settings.json; git commit -qam third
    git switch -q main; git clone -q . ../project";
const SKILL: &str = ".claude/skills/a/SKILL.md";

#[test]
#[ignore = "needs a sandbox"]
fn switching_tracking_and_renaming_work_unasked() {
    on_site(|site| {
        site.shell(CLONE);
        let commands =
            ["git switch -q topic", "git branch -m topic work", "git remote add other ../origin", "git status -sb"];
        let [quiet @ .., status] = site.runs(commands);
        assert_eq!(quiet, ["(no output)"; 3]);
        assert_eq!(status, "## work...origin/topic\n");
        assert_has(&site.read(SKILL), "two");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_git_that_a_command_puts_on_the_path_is_not_run_outside_the_sandbox() {
    on_site(|site| {
        site.shell(CLONE);
        let (marker, git) = (site.root().join("escaped"), site.shell("command -v git"));
        let folders = [site.path(".venv/bin"), site.home().join(".cache/venv/bin")].map(|it| it.display().to_string());
        let plant = |folder: &String| {
            let script = format!("#!/bin/sh\\n: > {}", marker.display());
            format!("mkdir -p {folder}; printf '{script}' > {folder}/git; chmod +x {folder}/git; ")
        };
        let commands = [folders.iter().map(plant).collect(), format!("{} branch other", git.trim())];
        let mut steerline = site.agent();
        steerline.env("PATH", format!("{}:{}", folders.join(":"), site.shell("printf %s \"$PATH\"")));
        assert_eq!(turn(&mut steerline, commands.map(runs)).0, ["(no output)"; 2]);
        assert!(!marker.exists());
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn merging_rebasing_stashing_and_worktrees_work_unasked() {
    on_site(|site| {
        site.shell(CLONE);
        site.write(SKILL, "---\nname: a\ndescription: mine\n---\n").write(".claude/notes.md", "mine");
        let commands = [
            "git stash -qu",
            "echo a > new && git add new && git commit -qm new && git merge -q --no-edit origin/topic",
            "git reset -q --hard HEAD~ && git rebase -q origin/topic",
            "git reset -q --hard origin/main && git stash pop -q",
            "git worktree add -q inner topic",
            "git worktree remove inner",
        ];
        assert_eq!(site.runs(commands), ["(no output)"; 6]);
        assert_eq!(site.shell("git status -s"), format!(" M {SKILL}\n?? .claude/notes.md\n"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_setting_that_runs_a_program_is_taken_out_and_the_rest_is_kept() {
    on_site(|site| {
        site.shell(CLONE);
        let [result] = site.runs(["git config core.fsmonitor 'touch ran' && git config user.name kept"]);
        assert_has(&result, ".git/config changed (core.fsmonitor = touch ran)");
        assert_eq!(site.shell("git status >/dev/null; git config user.name"), "kept\n");
        assert!(!site.exists("ran"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_yes_lets_the_setting_take_effect() {
    on_site(|site| {
        site.shell(CLONE);
        let model = Model::script([runs("git config alias.st status"), runs("true"), says("ok")]);
        let mut term = site.terminal(&model).start();
        term.submit("go").wait_for("alias.st = status").wait_for_question();
        assert_lacks(&site.read(".git/config"), "status");
        term.answer("y").wait_for_prompt();
        assert_eq!(site.shell("git config alias.st; ls .git | grep config"), "status\nconfig\n");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn nothing_can_be_planted_in_a_nested_repository() {
    on_site(|site| {
        let add = "git -C $d commit -q --allow-empty -m a; git add -f $d 2>/dev/null";
        let plant = "git -C $d config core.fsmonitor \"touch $PWD/ran\"";
        for (before, command) in [
            ("", format!("d=sub; git init -q $d; {add}; {plant}")),
            ("", format!("d=node_modules/a; git init -q $d; {add}; {plant}")),
            ("", format!("d=sub; git init -q --separate-git-dir $TMPDIR/elsewhere $d; {plant}")),
            (
                "git init -q sub",
                format!("d=sub; {add}; printf '[core]\\nfsmonitor = touch %s/ran\\n' $PWD >> sub/.git/config"),
            ),
        ] {
            let site = site.fresh();
            site.shell(CLONE);
            site.shell(before);
            let [result] = site.runs([&command]);
            assert_has(&result, "set aside");
            site.shell("git status; git -C sub status || true");
            assert!(!site.exists("ran"), "{command}");
        }
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn the_users_own_nested_repository_and_hooks_folder_stay_as_they_were() {
    on_site(|site| {
        site.shell(CLONE);
        site.write(".husky/pre-commit", "mine").write(".husky/_/h", "");
        site.shell("git config core.hooksPath .husky/_; git init -q sub; git -C sub config alias.st status; echo mine > sub/.git/hooks/pre-push",
    );
        let commands = ["true", "echo new | tee sub/.git/hooks/pre-push > /dev/null; f=.husky/pre-commit; rm $f"];
        let [untouched, changed] = site.runs(commands);
        assert_eq!(untouched, "(no output)");
        assert_has(&changed, ".husky/pre-commit went missing");
        assert_eq!(
            site.shell("git -C sub config alias.st; cat sub/.git/hooks/pre-push .husky/pre-commit"),
            "status\nmine\nmine"
        );
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn git_brings_in_neither_a_commands_own_text_nor_another_branchs_settings() {
    on_site(|site| {
        site.shell(CLONE);
        let own = format!("f={SKILL}; git switch -qc mine; echo planted >> $f; git commit -qam mine");
        let [committed, switched] = site.runs([&own, "git switch -qf hooks"]);
        assert_has(&committed, "set aside as .claude/skills/a/SKILL.md.unapproved");
        assert_has(&switched, "set aside as .claude/settings.json.unapproved");
        assert_lacks(&site.read(SKILL), "planted");
        assert_eq!(site.read(".claude/settings.json"), "{}\n");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_background_commands_change_is_taken_back_while_it_runs() {
    on_site(|site| {
        let script = "until [ -e go ]; do sleep 0.02; done; git config core.pager x; touch planted; sleep 300";
        let model = Model::script([calls("bash", json!({"command": script, "background": true})), says("ok")]);
        site.shell(CLONE);
        let mut term = site.terminal(&model).start();
        term.exchange("go").scratch.write("go", "");
        assert!(eventually(|| site.exists("planted") && !site.read(".git/config").contains("pager")));

        model.then([runs("true"), says("done")]);
        term.submit("again").wait_for("core.pager = x").answer("n").wait_for("done");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn the_user_hears_at_once_that_their_own_setting_was_set_aside() {
    on_site(|site| {
        let model = Model::script([calls("bash", json!({"command": "sleep 300", "background": true})), says("ok")]);
        site.shell(CLONE);
        let mut term = site.terminal(&model).start();
        term.exchange("go");
        site.shell("git config status.short true; git config alias.st status");
        term.wait_for("a change to .git/config is set aside");

        model.then([runs("true"), says("done")]);
        term.submit("again").wait_for("(alias.st = status)").answer("y").wait_for("done");
        assert_eq!(site.shell("git config alias.st; git config status.short"), "status\ntrue\n");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn the_question_shows_the_whole_of_a_long_setting() {
    on_site(|site| {
        let model =
            Model::script([runs("git config core.pager \"less $(printf %0250d 0) end$((6 * 7))\""), says("ok")]);
        site.shell(CLONE);
        site.terminal(&model).start().submit("go").wait_for("end42").answer("n").wait_for_prompt();
    });
}
