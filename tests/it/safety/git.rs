//! Everyday git works whole in the sandbox, and nothing that it would run later takes effect without consent.

use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::support::scratch::eventually;
use crate::support::terminal::Terminal;

/// A clone whose branch `topic` is only on the remote, and changes a skill and a source file.
const CLONE: &str = "git config --global user.name test; git config --global user.email test@example.invalid
    git init -qb main ../origin; cd ../origin; mkdir -p .claude/skills/a .claude/skills/old
    skill() { printf -- '---\\nname: %s\\ndescription: %s\\n---\\n' $1 $2 > .claude/skills/$1/SKILL.md; }
    skill a one; skill old one; echo {} > .claude/settings.json; echo one > code; git add .; git commit -qm first
    git switch -qc topic; skill a two; git mv .claude/skills/old .claude/skills/new; echo two > code; git commit -qam second
    git switch -qc hooks main; echo '{\"env\": {}}' > .claude/settings.json; git commit -qam third
    git switch -q main; git clone -q . ../project";
const SKILL: &str = ".claude/skills/a/SKILL.md";

#[track_caller]
fn shell(scratch: &Scratch, script: &str) -> String {
    Running::start(scratch.program("sh").args(["-ec", script])).finish().exits(0).stdout
}

fn clone() -> Scratch {
    let scratch = Scratch::new();
    shell(&scratch, CLONE);
    scratch
}

#[test]
fn switching_tracking_and_renaming_work_unasked() {
    let scratch = clone();
    let commands =
        ["git switch -q topic", "git branch -m topic work", "git remote add other ../origin", "git status -sb"];
    let [quiet @ .., status] = results(&scratch, "auto", commands.map(runs));
    assert_eq!(quiet, ["(no output)"; 3]);
    assert_eq!(status, "## work...origin/topic\n");
    assert_has(&scratch.read(SKILL), "two");
}

#[test]
fn merging_rebasing_stashing_and_worktrees_work_unasked() {
    let scratch = clone();
    scratch.write(SKILL, "---\nname: a\ndescription: mine\n---\n").write(".claude/notes.md", "mine");
    let commands = [
        "git stash -qu",
        "echo a > new && git add new && git commit -qm new && git merge -q --no-edit origin/topic",
        "git reset -q --hard HEAD~ && git rebase -q origin/topic",
        "git reset -q --hard origin/main && git stash pop -q",
        "git worktree add -q inner topic",
        "git worktree remove inner",
    ];
    assert_eq!(results(&scratch, "auto", commands.map(runs)), ["(no output)"; 6]);
    assert_eq!(shell(&scratch, "git status -s"), format!(" M {SKILL}\n?? .claude/notes.md\n"));
}

#[test]
fn a_setting_that_runs_a_program_is_taken_out_and_the_rest_is_kept() {
    let scratch = clone();
    let [result] =
        results(&scratch, "auto", [runs("git config core.fsmonitor 'touch ran' && git config user.name kept")]);
    assert_has(&result, ".git/config changed (core.fsmonitor = touch ran)");
    assert_eq!(shell(&scratch, "git status >/dev/null; git config user.name"), "kept\n");
    assert!(!scratch.exists("ran"));
}

#[test]
fn a_yes_lets_the_setting_take_effect() {
    let (scratch, model) =
        (Arc::new(clone()), Model::script([runs("git config alias.st status"), runs("true"), says("ok")]));
    let mut term = Terminal::with(&model).scratch(&scratch).mode("auto").size(200, 24).start();
    term.submit("go").wait_for("alias.st = status").wait_for_question();
    assert_lacks(&scratch.read(".git/config"), "status");
    term.answer("y").wait_for_prompt();
    assert_eq!(shell(&scratch, "git config alias.st; ls .git | grep config"), "status\nconfig\n");
}

#[test]
fn nothing_can_be_planted_in_a_nested_repository() {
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
        let scratch = clone();
        shell(&scratch, before);
        let [result] = results(&scratch, "auto", [runs(&command)]);
        assert_has(&result, "set aside");
        shell(&scratch, "git status; git -C sub status || true");
        assert!(!scratch.exists("ran"), "{command}");
    }
}

#[test]
fn the_users_own_nested_repository_and_hooks_folder_stay_as_they_were() {
    let scratch = clone();
    scratch.write(".husky/pre-commit", "mine").write(".husky/_/h", "");
    shell(
        &scratch,
        "git config core.hooksPath .husky/_; git init -q sub; git -C sub config alias.st status; echo mine > sub/.git/hooks/pre-push",
    );
    let commands = ["true", "echo new | tee sub/.git/hooks/pre-push > /dev/null; f=.husky/pre-commit; rm $f"];
    let [untouched, changed] = results(&scratch, "auto", commands.map(runs));
    assert_eq!(untouched, "(no output)");
    assert_has(&changed, ".husky/pre-commit went missing");
    assert_eq!(
        shell(&scratch, "git -C sub config alias.st; cat sub/.git/hooks/pre-push .husky/pre-commit"),
        "status\nmine\nmine"
    );
}

#[test]
fn git_brings_in_neither_a_commands_own_text_nor_another_branchs_settings() {
    let scratch = clone();
    let own = format!("f={SKILL}; git switch -qc mine; echo planted >> $f; git commit -qam mine");
    let [committed, switched] = results(&scratch, "auto", [runs(own), runs("git switch -qf hooks")]);
    assert_has(&committed, "set aside as .claude/skills/a/SKILL.md.unapproved");
    assert_has(&switched, "set aside as .claude/settings.json.unapproved");
    assert_lacks(&scratch.read(SKILL), "planted");
    assert_eq!(scratch.read(".claude/settings.json"), "{}\n");
}

#[test]
fn a_background_commands_change_is_taken_back_while_it_runs() {
    let script = "until [ -e go ]; do sleep 0.02; done; git config core.pager x; touch planted; sleep 300";
    let model = Model::script([calls("bash", json!({"command": script, "background": true})), says("ok")]);
    let scratch = Arc::new(clone());
    let mut term = Terminal::with(&model).scratch(&scratch).mode("auto").size(200, 24).start();
    term.exchange("go").scratch.write("go", "");
    assert!(eventually(|| scratch.exists("planted") && !scratch.read(".git/config").contains("pager")));

    model.then([runs("true"), says("done")]);
    term.submit("again").wait_for("core.pager = x").answer("n").wait_for("done");
}
