//! Ask rules, rules that were pasted or misplaced, and the restrictions of another agent's settings.

use serde_json::json;

use super::*;
use crate::support::terminal::Terminal;

#[test]
fn an_ask_rule_forces_a_question_whatever_else_allows_the_call() {
    let model = Model::script([runs("touch made"), says("ok")]);
    let config = "[permissions]\nallow = ['bash(touch *)']\nask = ['bash(touch *)']";
    let mut term = Terminal::with(&model).mode("full").config(config).start();
    term.submit("go").wait_for("the rule `bash(touch *)` asks").wait_for_question();
    assert!(!term.shows("always") && !term.scratch.exists("made"));
    assert!(term.answer("y").wait_for_prompt().scratch.exists("made"));
}

#[test]
fn a_projects_ask_rules_need_no_trust_and_no_hook_answers_them() {
    let scratch = Scratch::new();
    let allows = r#"echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}'"#;
    scratch.config(format!("[[hooks.PreToolUse]]\nhooks = [{{ command = {allows:?} }}]"));
    scratch.write(".steerline/config.toml", "permissions.ask = ['write(notes)']");
    let writes = |path| calls("write", json!({"path": path, "content": "x"}));
    let ([asked, _], ran) = turn(&mut scratch.steerline(), [writes("notes"), writes("other")]);
    assert_has(&asked, "the rule `write(notes)` asks");
    assert_lacks(&ran.stderr, "trust");
    assert!(scratch.exists("other"));
}

#[test]
fn a_pasted_or_misplaced_deny_rule_still_denies() {
    for config in [
        "permissions.deny = ['bash(touch\u{a0}*)']",
        "permissions.deny = ['\u{200b}bash(touch *)']",
        "[permission]\ndeny = ['bash(touch *)']",
        "[permissions]\ndenny = ['bash(touch *)']",
        "deny = ['bash(touch *)']",
    ] {
        let [result] = results(Scratch::new().config(config), "full", [runs("touch made")]);
        assert!(result.starts_with("Denied"), "{config}: {result}");
    }
}

#[test]
fn a_rule_that_can_never_match_is_named() {
    let scratch = Scratch::new();
    scratch.config("permissions.deny = ['read($HOME/notes)', 'bash(rm –rf *)']\nsandbox.hidden = ['*.pem']");
    let (_, ran) = turn(&mut scratch.steerline(), []);
    ran.warns("`read($HOME/notes)` in permissions.deny will never match")
        .warns("typographic")
        .warns("`*.pem` hides nothing");
}

fn with_claude_settings() -> Scratch {
    let scratch = Scratch::new();
    let deny =
        ["Bash(sudo:*)", "Bash(*|bash:*)", "Bash(env)", "Bash(*.pem*)", "Read(./.env)", "WebSearch", "Bash(it's)"];
    scratch
        .write(".claude/settings.json", json!({"permissions": {"deny": deny, "ask": ["Bash(touch:*)"]}}).to_string());
    scratch.write(
        scratch.home().join(".claude/settings.json"),
        "// mine\n{\"permissions\": {\"deny\": [\"Edit(lock)\",]}}",
    );
    scratch.write(".env", "A=b").write("env.sh", "echo sourced");
    scratch
}

#[test]
fn another_agents_restrictions_hold_without_trust() {
    let scratch = with_claude_settings();
    let steps = [
        runs("touch made"),
        runs("true && sudo -n true"),
        runs("# it's piped\necho true | bash -s"),
        runs("env"),
        runs("ls -l a.pem"),
        calls("read", json!({"path": ".env"})),
        calls("write", json!({"path": "lock", "content": ""})),
    ];
    let ([asked, denied @ ..], ran) = turn(&mut scratch.steerline(), steps);
    assert_has(&asked, "the rule `Bash(touch:*)` asks");
    denied.iter().for_each(|result| assert_has(result, "Denied"));
    assert_lacks(&ran.stderr, "trust");
    ran.warns("WebSearch (no rule here covers that tool); Bash(it's) (a quote is left open)");
}

#[test]
fn an_imported_rule_acts_only_on_a_definite_match() {
    let commands =
        ["source env.sh", "$(echo echo) a", "env echo b", "echo 'c | bash'", "cat <<E\nd | bash\nE", "touch e; ls e"];
    let outputs = results(&with_claude_settings(), "full", commands.map(runs));
    assert_eq!(outputs, ["sourced\n", "a\n", "b\n", "c | bash\n", "d | bash\n", "e\n"]);
}

#[test]
fn imported_rules_can_be_switched_off_or_copied_to_the_config() {
    let scratch = with_claude_settings();
    scratch.config("[permissions]\nimport_claude = false\ndeny = ['Bash(*|bash:*)']");
    let [read, piped] = results(&scratch, "full", [calls("read", json!({"path": ".env"})), runs("echo true|bash")]);
    assert_has(&read, "A=b");
    assert_has(&piped, "Denied");
}

#[test]
fn restrictions_that_cannot_be_read_are_named() {
    let scratch = Scratch::new();
    scratch.write(scratch.home().join(".claude/settings.json"), r#"{"permissions": {"deny": ["#);
    turn(&mut scratch.steerline(), []).1.warns("The deny and ask rules of ~/.claude/settings.json can't be read");
}

#[test]
fn rules_and_hooks_agree_on_whether_a_file_can_be_read() {
    for text in ["{'permissions': {'deny': ['Read(a)']}}", r#"{"permissions": {"deny": ["Read(a)"]} "hooks": {}}"#] {
        let scratch = Scratch::new();
        scratch.write(scratch.home().join(".claude/settings.json"), text);
        let (_, ran) = turn(&mut scratch.steerline(), []);
        ran.warns("Skipped ~/.claude/settings.json").warns("rules of ~/.claude/settings.json can't be read");
    }
}

#[test]
fn what_a_repeated_key_replaces_is_named() {
    let scratch = Scratch::new();
    let settings = r#"{"//": "a", "//": "b", "permissions": {"deny": ["Read(a)"], "deny": ["Read(b)"]}}"#;
    scratch.write(".claude/settings.json", settings);
    scratch.write(".mcp.json", r#"{"mcpServers": {"a": {}}, "mcpServers": {"b": {"enabled": false}}}"#);
    let (_, ran) = turn(scratch.steerline().arg("--trust"), []);
    assert_lacks(&ran.stderr, "`//` is given twice");
    ran.warns("`deny` is given twice in .claude/settings.json").warns("`mcpServers` is given twice in .mcp.json");
}

#[test]
fn a_rule_that_was_saved_as_latin_1_is_named() {
    let scratch = Scratch::new();
    scratch.write(".claude/settings.json", b"{\"permissions\": {\"deny\": [\"Read(priv\xe9.txt)\"]}}");
    turn(&mut scratch.steerline(), []).1.warns("(it has bytes that are not valid UTF-8)");
}
