//! Input far beyond each limit gets a quick, clear answer, with memory and processor time capped.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::rig::{self, json_lines, of_type};
use crate::support::model::*;
use crate::support::scratch::{Endpoint, Ran, Running, Scratch, eventually};
use crate::support::terminal::{Key, Setup};

/// In KiB of data, and seconds of processor time. Unlike a clock, neither depends on how busy the machine is.
const CAPS: &str = "ulimit -Sd 262144; ulimit -t 20";
const PNG: &str = "\u{89}PNG\r\n\x1a\n";

/// Runs `"$@"` in a script, which is steerline and its flags.
#[track_caller]
fn capped(scratch: &Scratch, model: &Model, script: &str) -> Ran {
    let mut shell = scratch.program("/bin/sh");
    shell.args(["-c", &format!("{CAPS}; {script}"), "sh", &rig::binary(), "--mode", "full", "--trust"]);
    Running::start(shell.args(model.flags())).finish()
}

fn capped_terminal(model: &Model) -> Setup {
    rig::terminal(&format!("{CAPS}; exec")).model(model)
}

/// 8 GiB that take no room. What is sniffed of it is text, unless `start` says otherwise.
fn huge(scratch: &Scratch, path: impl AsRef<Path>, start: &str) {
    let latin1 = start.chars().map(|c| c as u8);
    scratch.write(&path, latin1.chain([b'x'; 1 << 16]).collect::<Vec<_>>());
    File::options().write(true).open(scratch.path(path)).unwrap().set_len(8 << 30).unwrap();
}

/// What the model is told when it makes this call.
#[track_caller]
fn result_of(scratch: &Scratch, tool: &str, arguments: Value) -> String {
    let model = Model::script([calls(tool, arguments), says("Done.")]).window(10_000_000);
    capped(scratch, &model, r#""$@" -p go"#).exits(0);
    model.request(1).last_result().to_owned()
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected) && text.len() < 60_000, "no {expected:?} in {} bytes: {text:.500}", text.len());
}

#[test]
fn endless_input() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    for script in [r#"yes | "$@" --stdin -p go"#, r#"yes | tr -d '\n' | "$@""#] {
        capped(&scratch, &model, script).exits(2).warns("larger than 10 MiB");
    }
}

#[test]
fn a_huge_or_endless_config() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    capped(&scratch, &model, r#""$@" --config /dev/zero -p go"#).exits(2).warns("not a regular file");
    huge(&scratch, ".steerline/config.toml", "#");
    capped(&scratch, &model, r#""$@" -p go"#).exits(2).warns("config.toml").warns("larger than");
}

#[test]
fn huge_extensions_are_named_and_left_out() {
    let paths = [
        "AGENTS.md",
        ".mcp.json",
        ".claude/settings.json",
        ".steerline/commands/a.md",
        ".steerline/agents/b.md",
        ".steerline/skills/c/SKILL.md",
    ];
    let (scratch, model) = (Scratch::new(), Model::script([says("Done.")]));
    paths.iter().for_each(|path| huge(&scratch, path, ""));
    let ran = capped(&scratch, &model, r#""$@" -p go"#).exits(0);
    for path in paths {
        assert!(ran.stderr.lines().any(|line| line.contains(path) && line.contains("larger than")), "{path}: {ran:#?}");
    }
}

#[test]
fn huge_attachments_and_batches() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    for (path, start) in [("text", ""), ("image", PNG), ("pdf", "%PDF-1.7\n")] {
        huge(&scratch, path, start);
        capped(&scratch, &model, &format!(r#""$@" -p "see @{path}""#)).warns(path).warns("larger than");
    }
    capped(&scratch, &model, r#"echo /batch text | "$@""#).prints("larger than");
    scratch.write("many", "a\n".repeat(500_000));
    capped(&scratch, &model, r#"echo /batch many | "$@""#).prints("the limit is 1000");
}

#[test]
fn huge_files_in_the_file_tools() {
    let scratch = Scratch::new();
    huge(&scratch, "text", &"line\n".repeat(3000));
    huge(&scratch, "image", PNG);
    scratch.write("wide", "x".repeat(17 << 20)).write("small", "x".repeat(100_000));
    let edit = |path, new: &str| json!({ "path": path, "old_string": "x", "new_string": new, "replace_all": true });
    for (tool, arguments, expected) in [
        ("read", json!({ "path": "text" }), "offset"),
        ("read", json!({ "path": "image" }), "larger than"),
        ("read", json!({ "path": "a/".repeat(100_000) }), "path"),
        ("edit", edit("text", "y"), "larger than"),
        ("edit", edit("small", &"y".repeat(100_000)), "larger than 10 MiB"),
        ("write", json!({ "path": "text", "content": "y" }), "larger than"),
        ("grep", json!({ "pattern": "y", "path": "wide" }), "could not be searched"),
    ] {
        assert_says(&result_of(&scratch, tool, arguments), expected);
    }
}

/// A cloned repository can hold the link.
#[test]
fn a_huge_or_endless_ignore_file() {
    let (large, linked) = (Scratch::new(), Scratch::new());
    huge(&large, ".gitignore", "");
    std::os::unix::fs::symlink("/dev/zero", linked.path(".ignore")).unwrap();
    for scratch in [linked, large] {
        scratch.write("a.txt", "a");
        assert_says(&result_of(&scratch, "glob", json!({ "pattern": "*.txt" })), "a.txt");
        assert_says(&result_of(&scratch, "bash", json!({ "command": "ls" })), "a.txt");
    }
}

#[test]
fn a_flood_from_a_command_and_commands_too_large_to_judge() {
    let scratch = Scratch::new();
    assert_says(&result_of(&scratch, "bash", json!({ "command": "head -c 300000000 /dev/zero; echo end" })), "end");
    scratch.config("permissions.deny = ['bash(zap *)']");
    for command in ["echo a; ".repeat(100_000) + "zap", "$(".repeat(5000) + "zap" + &")".repeat(5000)] {
        assert_says(&result_of(&scratch, "bash", json!({ "command": command })), "rule");
    }
}

#[test]
fn a_flood_from_a_hook() {
    let (scratch, model) = (Scratch::new(), Model::script([says("Done.")]));
    let hook = "yes | head -c 300000000";
    scratch.config(format!("hooks.UserPromptSubmit = [{{ hooks = [{{ type = 'command', command = '{hook}' }}] }}]"));
    capped(&scratch, &model, r#""$@" -p go"#).exits(0).prints("Done.");
    assert!(model.request(0).bytes < 64 << 10);
}

#[test]
fn a_huge_message_from_an_mcp_server() {
    let server = r#"read request; id=${request#*\"id\":}
        printf '{"jsonrpc":"2.0","id":%s,"result":{"x":"' "${id%%[,\}]*}"
        head -c 17000000 /dev/zero | tr '\0' x; echo '"}}'; cat > /dev/null"#;
    let model = Model::always(says("Done."));
    let setup =
        capped_terminal(&model).file("server", server).config("mcp.flood = { command = 'sh', args = ['server'] }");
    let mut term = setup.start();
    assert!(eventually(|| term.exchange("go").exchange("/mcp").shows("flood: failed")), "{}", term.screen());
    assert!(term.shows("16 MiB"), "{}", term.screen());
}

#[track_caller]
fn assert_turn_fails(step: Step, expected: &str) {
    let lines = json_lines(&capped(&Scratch::new(), &Model::always(step), r#""$@" --json -p go"#).exits(1).stdout);
    assert_says(of_type(&lines, "turn_end").next().unwrap()["reason"].as_str().unwrap(), expected);
}

#[test]
fn endless_calls_errors_and_redirects() {
    let calls = (0..2100).fold(nothing(), |step, _| step.calls("glob", json!({ "pattern": "*" })));
    assert_turn_fails(calls.hangs(), "2000 calls");
    assert_turn_fails(raw(400, "").endlessly("x".repeat(1 << 14)), "400 Bad Request");
    assert_turn_fails(raw(307, "").header("location", "/v1/chat/completions"), "redirects");
}

#[test]
#[ignore = "slow"]
fn endless_replies_events_and_streams() {
    assert_turn_fails(nothing().endlessly("x".repeat(1 << 18)), "8 MiB a reply");
    assert_turn_fails(raw(200, format!("data: {}", "x".repeat(17 << 20))).hangs(), "16 MiB an event");
    let comments = (0..257).fold(nothing(), |step, _| step.sends(format!(": {}\n\n", "x".repeat(1 << 20))));
    assert_turn_fails(comments.hangs(), "256 MiB a stream");
}

#[test]
fn an_endless_list_of_models() {
    let model = Model::always(says("Done.")).serves("/v1/models", raw(200, "").endlessly("x".repeat(1 << 18)));
    capped(&Scratch::new(), &model, r#"printf 'one\ntwo\n' | "$@""#).exits(0).prints("Done.");
    assert!(!model.visits().is_empty());
}

#[test]
fn a_huge_history_and_a_huge_text_from_the_editor() {
    let (scratch, model) = (Arc::new(Scratch::new()), Model::script([says("Done.")]));
    huge(&scratch, scratch.data().join("history"), "");
    let mut term = capped_terminal(&model).scratch(&scratch).env("EDITOR", "truncate -s 8G").start();
    term.submit("/editor").wait_for("larger than").exchange("go").wait_for("Done.").quit();
}

#[test]
fn a_huge_paste_is_left_out_and_the_draft_stays() {
    let model = Model::script([says("Done.")]);
    let mut term = capped_terminal(&model).start();
    term.type_text("mine").paste(&"/new\n".repeat(3 << 20)).wait_for("a message can hold 10 MiB");
    term.wait_for_row("> mine").press(Key::Enter).wait_for("Done.");
    assert_eq!(model.request(0).prompts(), ["mine"]);
}

#[test]
#[ignore = "needs half a gigabyte of memory"]
fn a_huge_line_in_a_session_log() {
    let (scratch, model) = (Scratch::new(), Model::always(says("Done.")));
    capped(&scratch, &model, r#""$@" -p one"#).exits(0);
    File::options().write(true).open(scratch.logs().remove(0)).unwrap().set_len(1 << 30).unwrap();
    // A line may be as large as the usual cap.
    capped(&scratch, &model, r#"ulimit -Sd 600000; "$@" -c -p two"#).exits(0).warns("1 damaged record");
    assert_eq!(model.last_request().prompts(), ["one", "two"]);
}

#[test]
#[ignore = "slow"]
fn a_workspace_of_very_many_files() {
    let scratch = Scratch::new();
    (0..100_001).for_each(|name| fs::write(scratch.path(name.to_string()), "").unwrap());
    let model = Model::script([runs("true"), says("Done.")]);
    capped(&scratch, &model, r#""$@" -p go"#).exits(0).warns("100000 files");
    assert_says(&result_of(&scratch, "glob", json!({ "pattern": "*" })), "500");
    assert_says(&result_of(&scratch, "read", json!({ "path": "." })), "more");
}
