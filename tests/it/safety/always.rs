//! What answering `a` grants, and what it does not.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::support::terminal::Terminal;

fn unsandboxed(command: &str) -> Step {
    calls("bash", json!({"command": command, "unsandboxed": true}))
}

/// Makes a stand-in that prints its arguments, and returns a `PATH` that finds it first.
fn stand_in(scratch: &Scratch, name: &str) -> String {
    let program = scratch.home().join("bin").join(name);
    scratch.write(&program, "#!/bin/sh\necho ran \"$@\"\n");
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}:/usr/bin:/bin", scratch.home().join("bin").display())
}

#[test]
fn a_program_on_standard_input_is_part_of_the_command() {
    let (first, second) = ("python3 - <<EOF\none\nEOF", "python3 - <<EOF\ntwo\nEOF");
    let model = Model::script([unsandboxed(first), unsandboxed(first), unsandboxed(second), says("ok")]);
    let scratch = Arc::new(Scratch::new());
    let mut term =
        Terminal::with(&model).scratch(&scratch).env("PATH", stand_in(&scratch, "python3")).mode("auto").start();
    term.submit("go").wait_for("this exact command in this conversation").answer("a").wait_for("two").answer("n");
    term.wait_for_prompt();
    assert_eq!(model.last_request().results(), ["ran -\n", "ran -\n", "The user refused this."]);
}

#[test]
fn a_saved_rule_does_not_cover_input_that_it_never_showed() {
    let scratch = Arc::new(Scratch::new());
    let path = stand_in(&scratch, "tool");
    scratch.config("permissions.allow = ['unsandboxed(echo *)']").write("script", "");
    let model = Model::script([unsandboxed("tool -"), says("ok")]);
    let mut term = Terminal::with(&model).scratch(&scratch).env("PATH", &path).mode("auto").start();
    term.submit("go").wait_for("unsandboxed(tool -) in this project").answer("a").wait_for_prompt().quit();

    let commands = [
        "tool -",
        "tool - <<EOF\nx\nEOF",
        "tool - <<< x",
        "tool - < script",
        "echo x | tool -",
        "echo x | (timeout 5 tool -)",
        "echo x | sh -c 'tool -'",
        "{ tool -; } <<< x",
        "echo x > >(tool -)",
        "f() { tool -; }; echo x | f",
    ];
    let ([plain, fed @ ..], _) = turn(scratch.steerline().env("PATH", path), commands.map(unsandboxed));
    assert_eq!(plain, "ran -\n");
    fed.iter().for_each(|result| assert_has(result, "Blocked"));
}

#[test]
fn a_subcommand_that_only_looks_gets_any_arguments_and_plain_filters() {
    let scratch = Arc::new(Scratch::new());
    let path = stand_in(&scratch, "gh");
    let model = Model::script([unsandboxed("gh pr view 1 | head -5"), says("ok")]);
    let mut term = Terminal::with(&model).scratch(&scratch).env("PATH", &path).mode("auto").start();
    term.submit("go").wait_for("allow unsandboxed(gh pr view *) in this project").answer("a").wait_for_prompt().quit();

    let commands = [
        "gh pr view 2 2>&1 | grep -i -A 3 RAN | sed -n 1,5p | tail -n 1",
        "gh pr merge 2",
        "gh pr view 2 | head notes",
        "gh pr view 2 | grep -r x",
        "gh pr view 2 | grep -f notes",
        "gh pr view 2 | sort -o notes",
        "gh pr view 2 | sed 'w notes'",
        "gh pr view 2 | ./head",
        "gh pr view 2 | head > ../notes",
        "gh pr view $(cat notes)",
    ];
    let ([filtered, others @ ..], _) = turn(scratch.steerline().env("PATH", path), commands.map(unsandboxed));
    assert_eq!(filtered, "ran pr view 2\n");
    others.iter().for_each(|result| assert_has(result, "Blocked"));
}

#[test]
fn the_end_of_a_paused_message_saves_no_rule() {
    let gate = Gate::new();
    let model = Model::script([runs("touch made").after(&gate), says("ok")]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.submit("go").type_text("use plan ");
    gate.reached().open();
    term.wait_for_row("allow> ").answer("a").wait_for("type always");
    assert!(!term.scratch.exists("made"));
    assert!(
        term.answer("always")
            .wait_for("context ")
            .wait_until("the command", |term| term.scratch.exists("made"))
            .wait_for_row("> use plan ")
            .scratch
            .exists("made")
    );
}
