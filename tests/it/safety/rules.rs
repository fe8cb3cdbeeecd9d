//! Rules and modes, as the user meets them.

use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::support::terminal::Terminal;

#[test]
fn no_part_of_a_compound_command_gets_past_the_rules() {
    let scratch = Scratch::new();
    scratch.config("[permissions]\nallow = ['bash(echo *)']\ndeny = ['bash(touch *)']");
    let commands =
        ["echo a && touch m", "echo $(touch m)", "env touch m", "echo a > m", "$(echo touch) m", "echo a && echo b"];
    let [chained, substituted, wrapped, redirected, unclear, plain] = results(&scratch, "ask", commands.map(runs));

    for denied in [chained, substituted, wrapped] {
        assert_has(&denied, "Denied: the user's rule `bash(touch *)` forbids this");
    }
    assert_has(&redirected, "Blocked");
    assert_has(&unclear, "Blocked");
    assert_eq!(plain, "a\nb\n");
    assert!(!scratch.exists("m"));
}

#[test]
fn a_denied_path_is_hidden_from_every_file_tool_even_in_full_mode() {
    let scratch = Scratch::new();
    scratch.config("permissions.deny = ['read(*.key)']").write("sub/a.key", "word secret").write("notes", "word");
    std::os::unix::fs::symlink("sub/a.key", scratch.path("alias")).unwrap();
    let steps = [
        calls("read", json!({"path": "alias"})),
        calls("grep", json!({"pattern": "word"})),
        calls("glob", json!({"pattern": "**/*"})),
    ];
    let [read, found, listed] = results(&scratch, "full", steps);

    assert_has(&read, "Denied");
    for result in [found, listed] {
        assert_has(&result, "notes");
        assert_lacks(&result, "a.key");
    }
}

#[test]
fn the_file_tools_do_not_reach_secrets_or_settings_unasked() {
    let scratch = Scratch::new();
    scratch
        .write(scratch.home().join(".ssh/id_test"), "made-up key")
        .write(scratch.home().join("notes"), "made-up note");
    let steps = [
        calls("read", json!({"path": "../home/.ssh/id_test"})),
        calls("grep", json!({"pattern": "made-up", "path": scratch.home()})),
        calls("write", json!({"path": ".steerline/config.toml", "content": "permissions.mode = 'full'"})),
    ];
    let [read, found, written] = results(&scratch, "auto", steps);
    assert_has(&read, "Blocked");
    assert_has(&found, "made-up note");
    assert_lacks(&found, "made-up key");
    assert_has(&written, "Blocked");
}

#[test]
fn always_shows_its_rule_and_keeps_it_for_this_project_only() {
    let scratch = Arc::new(Scratch::new());
    let model = Model::script([runs("echo 'a b'"), says("ok")]);
    let mut term = Terminal::with(&model).scratch(&scratch).mode("ask").start();
    term.submit("go").wait_for("bash(echo 'a b') in this project").answer("a").wait_for_prompt().quit();
    assert_eq!(std::fs::read_dir(scratch.project()).unwrap().count(), 0);

    let [same, wider] = results(&scratch, "ask", [runs("echo \"a b\""), runs("echo 'a b' c")]);
    assert_eq!(same, "a b\n");
    assert_has(&wider, "Blocked");
    let ([elsewhere], _) = turn(scratch.steerline().args(["--mode", "ask", "-C", "../tmp"]), [runs("echo 'a b'")]);
    assert_has(&elsewhere, "Blocked");
}

#[test]
fn always_on_what_no_rule_can_name_lasts_for_the_conversation() {
    let model = Model::script([runs("echo $HOME"), runs("echo $HOME"), says("ok"), runs("echo $HOME"), says("ok")]);
    let mut term = Terminal::with(&model).mode("ask").start();
    term.submit("go").wait_for("this exact command in this conversation").answer("a").wait_for_prompt();
    term.exchange("/new").submit("again").answer("n").wait_for_prompt();
    assert_has(model.last_request().last_result(), "refused");
}

#[test]
fn a_malformed_rule_stops_start_up_and_is_named() {
    let scratch = Scratch::new();
    scratch.config("permissions.deny = ['bash(git push']");
    scratch.run(&Model::script([]), &["-p", "hi"]).exits(2).warns("`bash(git push` in permissions.deny is malformed");
}
