//! The `--json` schema, field by field, since scripts rely on it.

use serde_json::json;

use super::json_lines;
use crate::support::model::*;
use crate::support::scratch::Scratch;

#[test]
fn a_turn_is_told_as_one_object_a_line() {
    let scratch = Scratch::new();
    let model = Model::script([
        thinks("hmm").calls("bash", json!({"command": "printf 42"})).usage(100, 10),
        says("It is ").says("\u{9b}42\u{2028}").usage(200, 5),
    ]);
    let ran = scratch.run(&model, &["--json", "--mode", "full", "-p", "what?"]).exits(0);
    assert!(ran.stderr.is_empty() && !ran.stdout.contains(['\u{9b}', '\u{2028}']), "{ran:?}");
    let lines = json_lines(&ran.stdout);
    let (id, answer) = (scratch.logs()[0].file_stem().unwrap().to_str().map(str::to_owned), "It is \u{9b}42\u{2028}");
    let usage = json!({"input": 300, "output": 15, "cache_read": 0, "cache_write": 0});
    let milliseconds = lines[6]["milliseconds"].as_u64().unwrap();
    let changes = json!({
        "lines_added": 0, "lines_removed": 0, "commits": 0, "lost": [],
        "last_command_failed": false, "files_changed_after_last_command": false,
    });
    let expected = [
        json!({"type": "session", "id": id, "model": lines[0]["model"].as_str().unwrap(), "mode": "full", "folder": scratch.project()}),
        json!({"type": "user", "text": "what?", "waits": null}),
        json!({"type": "reasoning", "text": "hmm"}),
        json!({"type": "tool_start", "call": 1, "tool": "bash", "subject": "printf 42"}),
        json!({"type": "tool_end", "call": 1, "tool": "bash", "subject": "printf 42", "status": "done", "output": "42"}),
        json!({"type": "assistant", "text": answer}),
        json!({"type": "turn_end", "outcome": "done", "reason": null, "answer": answer, "files": [], "changes": changes, "usage": usage, "milliseconds": milliseconds}),
        json!({"type": "exit", "code": 0}),
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_reply_that_was_retried_is_told_once() {
    let (scratch, model) = (Scratch::new(), Model::script([says("vo").breaks(), says("whole")]));
    let lines = json_lines(&scratch.run(&model, &["--json", "-p", "hi"]).exits(0).stdout);
    let replies: Vec<_> = lines.iter().filter(|line| line["type"] == "assistant").map(|line| &line["text"]).collect();
    assert_eq!(replies, ["whole"]);
}

#[test]
fn a_script_tells_of_commands_tasks_and_failures_too() {
    let (scratch, model) = (Scratch::new(), Model::script([fails(400, "no good")]).route("dig", [says("found")]));
    let ran = scratch.script(&model, &["--json"], "/help\n/hlep\nhi\n/bg dig\n").exits(1).warns("no good");
    let lines = json_lines(&ran.stdout);
    let first = |kind: &str| lines.iter().find(|line| line["type"] == kind).unwrap();
    assert!(first("output")["text"].as_str().unwrap().contains("/unqueue"));
    assert_eq!(first("notice")["level"], "warning");
    assert_eq!(first("turn_end")["outcome"], "failed");
    assert_eq!(*first("task_start"), json!({"type": "task_start", "task": "t1", "description": "dig"}));
    assert_eq!(
        *first("task_end"),
        json!({"type": "task_end", "task": "t1", "status": "completed", "summary": "found"})
    );
    assert_eq!(lines.last(), Some(&json!({"type": "exit", "code": 1})));
}
