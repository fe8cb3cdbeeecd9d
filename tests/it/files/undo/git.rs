//! Undo in a repository, and the question before a loss that it could not cover.

use super::*;

fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".gitignore", ".env\ndev.db\ndata/\nnode_modules/\n").write(".env", "A=1").write("dev.db", "rows");
    shell(&scratch, "git init -qb main; git config user.name test; git config user.email test@example.com");
    shell(&scratch, "echo 1 >a; git add .; git commit -qm first; echo 2 >a; git commit -qam second");
    scratch
}

#[test]
fn a_reset_is_undone_but_a_script_must_say_yes_to_move_the_branch() {
    let (scratch, model) = (repository(), Model::script([runs("git reset --hard HEAD~1"), says("done")]));
    let subject = || shell(&scratch, "git log -1 --format=%s; git status --short");
    scratch.script(&model, &FULL, "go\n/undo\n").prints("restore branch main from").prints("a script must answer y");
    assert_eq!([scratch.read("a"), subject()], ["2\n", "first\n M a\n"]);
    scratch.script(&model, &["-c"], "/undo\ny\n").prints("restored branch main");
    assert_eq!(subject(), "second\n");
}

#[test]
fn small_ignored_files_come_back_after_a_clean_or_a_move() {
    for command in ["git clean -fdx", "mv dev.db dev.sqlite"] {
        let (scratch, model) = (repository(), Model::script([runs(command), says("done")]));
        scratch.config(crate::support::scratch::ALLOW_COMMANDS);
        scratch.script(&model, &[], "go\n/undo\ny\n").prints("brought back dev.db");
        assert_eq!(
            [scratch.read(".env"), scratch.read("dev.db"), shell(&scratch, "git status --short")],
            ["A=1", "rows", ""]
        );
    }
}

#[test]
fn a_loss_that_nobody_was_asked_about_is_reported() {
    let (scratch, model) = (repository(), Model::script([runs("rm -rf .git"), says("done")]));
    scratch.script(&model, &FULL, "go\n").prints("Deleted, and /undo can't bring it back: .git");
}

#[test]
fn what_could_not_be_brought_back_is_asked_about_unless_a_rule_allows_it() {
    let scratch = repository();
    shell(&scratch, "git init -q lib/inner; mkdir data node_modules; touch .git/index.lock plain");
    shell(&scratch, "truncate -s 40M data/big node_modules/big");
    let run = |command: &str| {
        let model = Model::script([runs(command), says("done")]);
        scratch.run(&model, &["-p", "go"]);
        model.last_request().last_result().to_owned()
    };
    for (command, lost) in [
        ("rm -rf .git", ".git"),
        ("cd lib && rm -r -f inner", "lib/inner/.git"),
        ("rm -rf l*", "lib/inner/.git"),
        ("rm data/big", "data/big"),
        ("git clean -fdx", "data"),
    ] {
        assert_has(&run(command), &format!("/undo can't bring back {lost})"));
    }
    for command in ["git clean -ndx", "rm .git/index.lock plain", "git clean -fd", "rm -rf node_modules"] {
        assert!(!run(command).contains("bring back"), "{command}");
    }
    assert!(scratch.exists(".git/HEAD") && scratch.exists("data/big") && scratch.exists("lib/inner/.git"));
    scratch.config("[permissions]\nallow = ['bash(rm -rf lib)']");
    run("rm -rf lib");
    assert!(!scratch.exists("lib"));
}

#[test]
fn a_file_that_one_command_moved_and_edited_stays_while_its_old_path_is_taken() {
    for edit in ["echo 9 >>new", "sed s/5/x/ new >next; mv next new"] {
        let model = Model::script([runs(format!("mv old new; {edit}")), says("done")]);
        let scratch = repository();
        shell(&scratch, "seq 5 >old");
        let ran = scratch.script(&model, &FULL, "go\n!echo mine >old\n/undo\ny\n");
        assert_has(&(ran.stdout + &ran.stderr), "it was moved from old, which is not coming back");
        assert_has(&scratch.read("new"), "1\n2\n3\n4\n");
    }
}

#[test]
fn undoing_a_merge_that_stopped_at_a_conflict_says_that_it_is_still_in_progress() {
    let (scratch, model) = (repository(), Model::script([runs("git merge side"), says("done")]));
    shell(&scratch, "git checkout -qb side HEAD~; echo 3 >a; git commit -qam third; git checkout -q main");
    scratch.script(&model, &FULL, "go\n/undo\ny\n").prints("a merge stays in progress");
    assert_eq!(scratch.read("a"), "2\n");
}
