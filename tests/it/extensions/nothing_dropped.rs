//! What is loaded means what its author meant, and what is not loaded is named.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};

#[test]
fn a_dollar_digit_in_code_stays_unless_it_is_an_argument() {
    let body = "Look at $2.\n```sh\ngit branch | awk '{print $1}'\n```\nThen `cut $3`.";
    for (front_matter, line, expected) in [
        ("", "/clean", "Look at .\n```sh\ngit branch | awk '{print $1}'\n```\nThen `cut $3`."),
        ("", "/clean a b", "Look at b.\n```sh\ngit branch | awk '{print a}'\n```\nThen `cut $3`."),
        ("---\nargument-hint: A\n---\n", "/clean", "Look at .\n```sh\ngit branch | awk '{print }'\n```\nThen `cut `."),
    ] {
        let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
        scratch.write(".claude/commands/clean.md", format!("{front_matter}{body}"));
        scratch.run(&model, &["--trust", "-p", line]).exits(0);
        assert_eq!(model.request(0).first_prompt(), expected);
    }
}

#[test]
fn a_batch_skips_ticked_items_and_joins_indented_lines() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    scratch.write("todo.md", "- [x] done\n  with its note\n- [ ] open\n  second line\n  - child\nplain\n  indented\n");
    scratch.script(&model, &[], "/batch todo.md\n").exits(0).prints("Skipped 1 ticked item.");
    let mut prompts: Vec<_> = model.requests().iter().map(|request| request.first_prompt().to_owned()).collect();
    prompts.sort();
    assert_eq!(prompts, ["child", "indented", "open\nsecond line", "plain"]);
}

fn mixed_project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("AGENTS.md", "Use tabs.").write("CLAUDE.md", "Use tabs.").write(".cursorrules", "Use spaces.");
    scratch.write(".claude/commands/a.md", "---\nallowed-tools: Bash\n---\nDo a");
    scratch.write(".claude/commands/b.md", "---\nallowed-tools: Bash\n---\nDo b");
    let settings = json!({"statusLine": {"command": "x"}, "hooks": {"Stop": [{"command": "true"}]}});
    scratch.write(".claude/settings.json", settings.to_string());
    scratch
}

#[test]
fn what_is_not_supported_is_named_in_one_line_and_only_when_it_changes() {
    let (scratch, model) = (mixed_project(), Model::always(says("ok")));
    let start = || scratch.run(&model, &["--trust", "-p", "hi"]).exits(0);
    start().warns("ignored: .cursorrules; `allowed-tools` in commands; `statusLine` in .claude/settings.json. ");
    assert!(!start().stderr.contains("Not supported"));
    scratch.write("GEMINI.md", "Hello");
    start().warns("GEMINI.md");
}

#[test]
fn doctor_lists_what_was_loaded_and_what_was_skipped_and_starts_nothing() {
    let (scratch, model) = (mixed_project(), Model::always(calls("read", json!({"path": "notes.txt"}))));
    scratch.write(".mcp.json", json!({"mcpServers": {"db": {"command": "touch", "args": ["started"]}}}).to_string());
    let doctor = |args: &[&str]| Running::start(scratch.command(&model).args(args)).finish();
    let ran = doctor(&["--trust", "doctor"]).prints("prompt   AGENTS.md").prints("command  .claude/commands/a.md");
    let ran =
        ran.prints("Stop `true` (.claude/settings.json)").prints("db (.mcp.json)").prints("CLAUDE.md: it adds nothing");
    ran.prints("`allowed-tools` in commands (.claude/commands/a.md, .claude/commands/b.md)");
    doctor(&["doctor"]).prints("The folder is not trusted");
    assert!(!scratch.exists("started"));
}

#[test]
fn the_settings_of_a_subfolder_are_named_when_starting_there() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    assert!(scratch.program("git").args(["init", "-q"]).status().unwrap().success());
    scratch
        .write("web/.claude/settings.json", r#"{"permissions": {"deny": ["Read(a)"]}}"#)
        .write("web/.mcp.json", "{}");
    let start = || scratch.run(&model, &["-C", "web", "-p", "hi"]).exits(0);
    start().warns("web/.mcp.json (not at the root)");
    start().warns("Skipped web/.claude/settings.json");
}

#[test]
fn a_restriction_that_has_no_effect_is_named_at_every_start() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    let settings = json!({"ask": ["Read(a)"], "permissions": {"denny": ["Read(b)"], "defaultMode": "plan"}});
    scratch.write(".claude/settings.json", settings.to_string());
    scratch.write(".claude/skills/a/SKILL.md", "---\ndescription: A\ndisallowed-tools: Bash\n---\nDo a");
    for _ in 0..2 {
        let ran = scratch.run(&model, &["-p", "hi"]).warns("`disallowed-tools` has no effect in a skill");
        ran.warns("`ask` (it belongs under `permissions`); `denny` (write `deny`).");
    }
}
