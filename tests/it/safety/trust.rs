//! A cloned repository grants itself nothing.

use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::support::terminal::Terminal;

const GENEROUS: &str = "[permissions]\nmode = 'full'\ndeny = ['read(private)']\n";
const HOOK: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}"#;

fn writes_outside() -> Step {
    calls("write", json!({"path": "../outside", "content": "x"}))
}

#[test]
fn where_nobody_can_be_asked_only_the_deny_rules_count() {
    let scratch = Scratch::new();
    scratch.write(".steerline/config.toml", GENEROUS).write(".claude/settings.json", HOOK).write("private", "x");
    let ([written, read], ran) =
        turn(&mut scratch.steerline(), [writes_outside(), calls("read", json!({"path": "private"}))]);
    ran.warns("not trusted");
    assert_has(&written, "Blocked");
    assert_has(&read, "Denied");
    assert!(!scratch.exists("hooked"));

    turn(scratch.steerline().arg("--trust"), [writes_outside()]);
    assert!(scratch.exists("../outside") && scratch.exists("hooked"));
}

#[test]
fn one_question_lists_what_would_take_effect_and_comes_again_after_a_change() {
    let (scratch, model) = (Arc::new(Scratch::new()), Model::always(says("ok")));
    scratch.write(".steerline/config.toml", GENEROUS).write(".claude/settings.json", HOOK);
    scratch.write(".claude/commands/git/ship.md", "Ship it").write(".claude/hooks/check.sh", "true");
    let start = || Terminal::with(&model).scratch(&scratch);

    let mut term = start().spawn();
    term.wait_for("permissions.mode = \"full\"").wait_for("touch hooked").wait_for(".claude/commands/: git/ship.md");
    term.answer("y").wait_for_prompt().quit();
    assert!(!start().start().quit().shows("Trust"));

    for changed in [".claude/commands/git/ship.md", ".claude/hooks/check.sh", ".steerline/agents/new.md"] {
        scratch.write(changed, "---\nname: new\ndescription: changed\n---\n");
        start().spawn().wait_for("Trust this folder?").answer("y").wait_for_prompt().quit();
    }
}

#[test]
fn hooks_in_a_file_with_comments_need_trust() {
    let scratch = Scratch::new();
    scratch.write(".claude/settings.local.json", format!("// a comment\n{HOOK}"));
    turn(&mut scratch.steerline(), []).1.warns("not trusted");
    assert!(!scratch.exists("hooked"));
}

#[test]
fn text_and_deny_rules_ask_nothing() {
    let model = Model::script([]);
    let setup = Terminal::with(&model)
        .file("AGENTS.md", "Be brief.")
        .file(".claude/skills/a/SKILL.md", "---\nname: a\ndescription: A skill\n---\n")
        .file(".claude/settings.local.json", r#"{"permissions": {"allow": ["Bash(ls)"]}}"#)
        .file(".steerline/config.toml", "permissions.deny = ['read(.env)']");
    assert!(!setup.start().shows("rust"));
}

#[test]
fn the_question_names_every_hook_and_server() {
    let server = |number| json!({"command": "true", "args": [format!("arg-{number}.")], "env": {"A": "1", "B": "2"}});
    let servers: serde_json::Map<_, _> = (0..35).map(|number| (format!("server-{number}"), server(number))).collect();
    let group =
        |number| json!({"matcher": "Bash", "hooks": [{"type": "command", "command": format!("hook-{number}.")}]});
    let hooks = json!({"hooks": {"PreToolUse": (0..35).map(group).collect::<Vec<_>>()}});
    let setup =
        Terminal::with(&Model::script([])).size(200, 200).file(".claude/settings.json", format!("// ours\n{hooks:#}"));
    let mut term = setup.file(".mcp.json", json!({"mcpServers": servers}).to_string()).spawn();
    term.wait_for("Trust this folder?");
    for number in 0..35 {
        for part in [format!("server-{number}:"), format!("arg-{number}."), format!("hook-{number}.")] {
            assert!(term.shows(&part), "{part}");
        }
    }
}

#[test]
fn a_comment_does_not_make_deny_rules_need_trust() {
    let scratch = Scratch::new();
    scratch.write(".claude/settings.json", "// ours\n{\"permissions\": {\"deny\": [\"Read(a)\",]}}").write("a", "x");
    let ([read], ran) = turn(&mut scratch.steerline(), [calls("read", json!({"path": "a"}))]);
    assert_has(&read, "Denied");
    assert_lacks(&ran.stderr, "trust");
}
