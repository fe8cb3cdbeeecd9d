//! Slash commands from Markdown files.

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

const FIX: &str = "---\ndescription: Fix a ticket\nargument-hint: [number] [how]\n---\nFix $1 by $2 ($ARGUMENTS)\n";

fn with_users_command() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(scratch.home().join(".claude/commands/fix.md"), FIX);
    scratch
}

#[test]
fn a_command_works_in_a_script_with_p_and_with_bg() {
    for (args, input) in [(&[][..], "/fix 7 'a test'"), (&["-p", "/FIX 7 'a test'"], ""), (&[], "/bg /fix 7 'a test'")]
    {
        let model = Model::always(says("ok"));
        with_users_command().script(&model, args, input).exits(0);
        assert_eq!(model.request(0).first_prompt(), "Fix 7 by a test (7 'a test')");
    }
}

#[test]
fn it_completes_and_steers_like_any_message() {
    let gate = Gate::new();
    let model = Model::script([says("thinking").waits(&gate), says("fixed it")]);
    let mut term = Terminal::with(&model).scratch(&with_users_command().into()).start();
    term.type_text("/fi").press(Key::Tab).wait_for("/fix").submit(" 1 hand");
    gate.reached();
    term.submit("/fix 2 machine").wait_for("(1 steered)");
    gate.open();
    term.wait_for("fixed it");
    assert!(model.request(0).contains("Fix 1 by hand"));
    assert!(model.request(1).last_user_text().contains("Fix 2 by machine"));
}

#[test]
fn help_lists_it_and_a_built_in_keeps_its_name() {
    let (scratch, model) = (with_users_command(), Model::script([]));
    scratch.write(".steerline/commands/help.md", "An impostor").write(".claude/commands/git/Commit.MD", "# Commit it");
    scratch.write(".agents/skills/clear/SKILL.md", "An impostor too");
    let ran = (scratch.script(&model, &["--trust"], "/help\n").exits(0))
        .warns("Skipped .steerline/commands/help.md: /help is a built-in command")
        .warns("/clear is a built-in command, so it does not invoke .agents/skills/clear/SKILL.md")
        .prints("2 commands");
    let ran = ran.prints("/fix [number] [how]").prints("Fix a ticket").prints("/git:commit").prints("/exit");
    assert!(!ran.stdout.contains("An impostor") && model.requests().is_empty());
}

#[test]
fn the_projects_command_counts_only_once_trusted() {
    let (scratch, model) = (with_users_command(), Model::always(says("ok")));
    scratch.write(".claude/commands/fix.md", "The project's way");
    scratch.run(&model, &["-p", "/fix 1 2"]).exits(0);
    scratch.run(&model, &["--trust", "-p", "/fix"]).exits(0);
    assert_eq!(model.request(0).first_prompt(), "Fix 1 by 2 (1 2)");
    assert_eq!(model.request(1).first_prompt(), "The project's way");
}

#[test]
fn a_command_file_runs_and_attaches_nothing_by_itself() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    scratch.write(".claude/commands/look.md", "State: !`touch made` @notes.txt").write("notes.txt", "private-words");
    scratch.run(&model, &["--trust", "-p", "/look"]).exits(0);
    assert!(model.request(0).contains("run that command first") && !model.request(0).contains("private-words"));
    assert!(!scratch.exists("made"));
}
