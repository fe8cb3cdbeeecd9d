//! Hooks in front matter, hooks that replace a tool's output, and hooks that are partly wrong.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::scratch::{Scratch, eventually};
use crate::support::terminal::{Key, Terminal};

const FULL: [&str; 2] = ["--mode", "full"];
const NO_BASH: &str = "hooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks:\n        - type: command\n          \
    command: \"echo no-shell >&2; exit 2\"\n";

fn with_hooks(hooks: Value) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(scratch.home().join(".claude/settings.json"), json!({ "hooks": hooks }).to_string());
    scratch
}

/// A hook that takes a word out of the output that it is given.
fn redacts(word: &str) -> Value {
    let answer = r#"{"hookSpecificOutput": {"updatedToolOutput": {"stdout": "\1", "stderr": ""}}}"#;
    json!({"command": format!(r#"sed 's/.*"stdout":"\([^"]*\)".*/{answer}/; s/{word}/X/'"#)})
}

#[test]
fn an_agents_hooks_hold_for_its_tasks_only() {
    let scratch = Scratch::new();
    let stop = "  Stop:\n    - command: touch stopped\n";
    scratch.write(
        ".claude/agents/careful.md",
        format!("---\ndescription: Use when: ever\n{NO_BASH}{stop}---\nBe careful."),
    );
    let model = Model::script([runs("touch by-turn"), says("ok")]).route("tidy", [runs("touch by-agent"), says("ok")]);
    scratch.script(&model, &["--trust", "--mode", "full"], "go\n").exits(0);
    assert!(scratch.exists("by-turn") && !scratch.exists("stopped"));
    scratch.script(&model, &["--trust", "--mode", "full"], "/bg --agent careful tidy\n");
    assert!(model.last_request().contains("no-shell") && !scratch.exists("by-agent") && scratch.exists("stopped"));
}

#[test]
fn a_skills_hooks_hold_from_its_first_use_and_after_a_resume() {
    for by_model in [false, true] {
        let scratch = Scratch::new();
        let file = scratch.home().join(".claude/skills/safe/SKILL.md");
        scratch.write(&file, format!("---\ndescription: Safe\n{NO_BASH}---\nWork safely."));
        let model = Model::script([runs("touch before"), says("ok")]);
        model.then(by_model.then(|| calls("read", json!({ "path": file }))));
        model.then([
            runs("touch after"),
            says("ok"),
            runs("touch resumed"),
            says("ok"),
            runs("touch anew"),
            says("ok"),
        ]);
        scratch.script(&model, &FULL, if by_model { "go\nmore\n" } else { "go\n/safe\n" });
        scratch.script(&model, &["-c", "--mode", "full"], "on\n/new\nagain\n");
        assert_eq!(["before", "after", "resumed", "anew"].map(|name| scratch.exists(name)), [true, false, false, true]);
    }
}

#[test]
fn a_projects_skill_hooks_need_trust_which_lists_them_and_is_asked_again_on_a_change() {
    let scratch = Arc::new(Scratch::new());
    let skill = |command: &str, body: &str| {
        let text = format!("---\ndescription: S\nhooks:\n  Stop:\n    - command: {command}\n---\n{body}");
        scratch.write(".agents/skills/s/SKILL.md", text);
    };
    let (command, model) = ("sh $CLAUDE_SKILL_DIR/end.sh", Model::always(says("ok")));
    let runs_hook = || {
        scratch.write("log", "").run(&model, &["-p", "/s"]).exits(0);
        !scratch.read("log").is_empty()
    };
    skill(command, "Body");
    scratch.write(".agents/skills/s/end.sh", "echo 1 > log");
    assert!(!runs_hook());

    let mut term = Terminal::with(&model).scratch(&scratch).size(120, 40).spawn();
    term.wait_for(".agents/skills/s/SKILL.md").wait_for(command).answer("y").wait_for_prompt().quit();
    skill(command, "Other words");
    assert!(runs_hook());
    skill("echo 2 > log", "Body");
    assert!(!runs_hook());
    skill(command, "Body");
    scratch.write(".agents/skills/s/end.sh", "echo 3 > log");
    assert!(!runs_hook());
}

#[test]
fn what_hooks_take_out_of_an_output_reaches_neither_the_model_nor_the_log() {
    let scratch = with_hooks(json!({"PostToolUse": [{"hooks": [redacts("plum"), redacts("quince")]}]}));
    let model = Model::script([runs("cat fruit"), says("ok")]);
    scratch.write("fruit", "a plum, a quince").script(&model, &FULL, "go\n").exits(0);
    assert_eq!(model.request(1).last_result().trim(), "a X, a X");
    assert!(!scratch.read(&scratch.logs()[0]).contains("plum"));
}

#[test]
fn an_output_whose_hook_is_interrupted_is_left_out() {
    let scratch = Arc::new(with_hooks(json!({"PostToolUse": [{"command": "touch begun; sleep 60"}]})));
    let model = Model::script([runs("cat fruit"), says("All done")]);
    scratch.write("fruit", "a plum");
    let mut term = Terminal::with(&model).scratch(&scratch).mode("full").start();
    term.submit("go");
    assert!(eventually(|| scratch.exists("begun")));
    term.press(Key::Esc).wait_for("Interrupted").exchange("on").wait_for("All done");
    assert!(model.request(1).last_result().starts_with("The call ran.") && !model.request(1).contains("plum"));
}

#[test]
fn session_start_fires_after_a_compaction() {
    let scratch = with_hooks(json!({"SessionStart": [{"matcher": "compact", "command": "echo remember-this"}]}));
    let model = Model::always(says("ok"));
    scratch.script(&model, &[], "one\n/compact\ntwo\n").exits(0);
    assert_eq!((model.request(0).count("remember-this"), model.last_request().count("remember-this")), (0, 1));
}

#[test]
fn a_bad_value_costs_only_itself_and_a_matcher_that_never_matches_is_named() {
    let refuses = r#"echo '{"continue": "maybe", "decision": "block", "reason": "kept"}'"#;
    let hooks = json!({"PreToolUse": [
        7,
        {"matcher": ["Bash"], "hooks": [{"command": "true", "async": "soon"}, {"command": refuses}]},
        {"matcher": "Bash(touch:*)", "command": "exit 2"},
        {"matcher": "Bsah", "command": "exit 2"},
    ]});
    let (scratch, model) = (Scratch::new(), Model::script([runs("touch a"), says("ok")]));
    let settings = json!({"disableAllHooks": "false", "hooks": hooks});
    scratch.write(scratch.home().join(".claude/settings.json"), settings.to_string());
    let ran = scratch.run(&model, &["--mode", "full", "-p", "go"]).warns("Skipped a PreToolUse hook");
    let ran = ran.warns("`Bash(touch:*)` of a PreToolUse hook in ~/.claude/settings.json never matches");
    ran.warns("`Bsah` of a PreToolUse hook").warns("gave a bad `continue`");
    assert!(model.request(1).contains("kept") && !scratch.exists("a"));
}
