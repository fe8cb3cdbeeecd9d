//! Every `--json` event of 0.2.0 is still printed, with each of its fields and the type that the field had.

use serde_json::{Value, json};

use super::events;
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};
use crate::support::terminal::Signal;

/// In an expected event, this stands for any string.
const TEXT: &str = "<any string>";
/// In an expected event, this stands for any whole number from 0.
const COUNT: &str = "<any count>";

/// Objects may have more fields than are expected.
fn fits(actual: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => {
            fields.iter().all(|(name, expected)| actual.get(name).is_some_and(|actual| fits(actual, expected)))
        }
        _ if expected == TEXT => actual.is_string(),
        _ if expected == COUNT => actual.is_u64(),
        _ => actual == expected,
    }
}

/// Checks that these events came in this order, and that the last of them came last. Others may come between them.
#[track_caller]
fn assert_events(actual: &[Value], expected: &[Value]) {
    let mut rest = actual.iter();
    for event in expected {
        assert!(rest.any(|actual| fits(actual, event)), "{event} is missing or out of order in {actual:#?}");
    }
    assert_eq!(rest.next(), None);
}

fn turn_end(outcome: &str, reason: Option<&str>, answer: &str) -> Value {
    let usage = json!({"input": COUNT, "output": COUNT, "cache_read": COUNT, "cache_write": COUNT});
    json!({"type": "turn_end", "outcome": outcome, "reason": reason, "answer": answer, "usage": usage, "milliseconds": COUNT})
}

fn tool_end(call: u32, tool: &str, subject: &str, status: &str) -> Value {
    json!({"type": "tool_end", "call": call, "tool": tool, "subject": subject, "status": status, "output": TEXT})
}

fn exit(code: u8) -> Value {
    json!({"type": "exit", "code": code})
}

#[test]
fn a_turn_with_a_tool() {
    let scratch = Scratch::new();
    let model =
        Model::script([thinks("hmm").runs("printf 42").usage(100, 10), says("It is 42.").usage(200, 5).cached(80)]);
    let ran = scratch.run(&model, &["--json", "--mode", "full", "-p", "what?"]).exits(0);
    let usage = json!({"input": 300, "output": 15, "cache_read": 80, "cache_write": 0});
    assert_events(
        &events(&ran),
        &[
            json!({"type": "session", "id": TEXT, "model": NAME, "mode": "full", "folder": scratch.project()}),
            json!({"type": "user", "text": "what?", "waits": null}),
            json!({"type": "reasoning", "text": "hmm"}),
            json!({"type": "tool_start", "call": 1, "tool": "bash", "subject": "printf 42"}),
            json!({"type": "tool_end", "call": 1, "tool": "bash", "subject": "printf 42", "status": "done", "output": "42"}),
            json!({"type": "assistant", "text": "It is 42."}),
            json!({"type": "turn_end", "outcome": "done", "reason": null, "answer": "It is 42.", "usage": usage, "milliseconds": COUNT}),
            exit(0),
        ],
    );
}

#[test]
fn each_tool_has_its_name_subject_and_status() {
    let scratch = Scratch::new();
    let steps = [
        ("write", json!({"path": "a.txt", "content": "one\n"}), "a.txt", "done"),
        ("read", json!({"path": "a.txt"}), "a.txt", "done"),
        ("edit", json!({"path": "a.txt", "old_string": "one", "new_string": "two"}), "a.txt", "done"),
        ("grep", json!({"pattern": "two"}), "two", "done"),
        ("glob", json!({"pattern": "*.txt"}), "*.txt", "done"),
        ("task", json!({"action": "list"}), "list", "done"),
        ("read", json!({"path": "missing"}), "missing", "failed"),
        ("bash", json!({"command": "rm a.txt"}), "rm a.txt", "refused"),
    ];
    let model = Model::script(steps.iter().map(|(tool, arguments, ..)| calls(tool, arguments.clone())));
    model.then([says("ok")]);
    scratch.config("permissions.deny = ['bash(rm *)']");
    let ran = scratch.run(&model, &["--json", "--mode", "full", "-p", "go"]).exits(0);

    let expected = steps.iter().zip(1..).flat_map(|((tool, _, subject, status), call)| {
        [
            json!({"type": "tool_start", "call": call, "tool": tool, "subject": subject}),
            tool_end(call, tool, subject, status),
        ]
    });
    assert_events(&events(&ran), &expected.chain([exit(0)]).collect::<Vec<_>>());
}

#[test]
fn a_users_command_a_listing_and_notices() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    let ran = scratch.script(&model, &["--json", "--mode", "full"], "!echo mine\n/help\n/hlep\n/pause\n").exits(0);
    assert_events(
        &events(&ran),
        &[
            json!({"type": "tool_start", "call": 1, "tool": "!", "subject": "echo mine"}),
            tool_end(1, "!", "echo mine", "done"),
            turn_end("done", None, ""),
            json!({"type": "output", "text": TEXT}),
            json!({"type": "notice", "level": "warning", "text": TEXT}),
            json!({"type": "notice", "level": "info", "text": TEXT}),
            exit(0),
        ],
    );

    let ran = scratch.run(&model, &["--json", "-p", "/hlep"]).exits(2);
    assert_events(&events(&ran), &[json!({"type": "notice", "level": "error", "text": TEXT}), exit(2)]);
}

#[test]
fn a_confirmation_and_a_diff_are_output() {
    let model = Model::script([calls("write", json!({"path": "made.txt", "content": "new\n"})), says("ok")]);
    let ran = Scratch::new().script(&model, &["--json"], "go\n/diff\n/undo\nn\n").exits(0);
    let outputs = super::events_of(&ran, "output");
    let texts: Vec<_> = outputs.iter().map(|output| output["text"].as_str().unwrap()).collect();
    assert!(
        matches!(texts[..], [diff, question, ..] if diff.contains("+new") && question.contains("made.txt")),
        "{texts:#?}"
    );
}

#[test]
fn turns_that_fail_or_meet_a_limit() {
    let scratch = Scratch::new();
    let ran = scratch.run(&Model::script([fails(400, "no good")]), &["--json", "-p", "hi"]).exits(1);
    assert_events(&events(&ran), &[turn_end("failed", Some(TEXT), ""), exit(1)]);

    let model = Model::always(calls("glob", json!({"pattern": "*"})));
    let ran = scratch.run(&model, &["--json", "--max-rounds", "1", "-p", "hi"]).exits(3);
    assert_events(&events(&ran), &[turn_end("limited", Some(TEXT), ""), exit(3)]);
}

#[test]
fn an_interrupted_turn() {
    let (scratch, command) = (Scratch::new(), "touch started; sleep 300");
    let model = Model::script([runs(command)]);
    let mut running = Running::start(scratch.command(&model).args(["--json", "--mode", "full", "-p", "go"]));
    running.end_input();
    assert!(eventually(|| scratch.exists("started")));
    let ran = running.signal(Signal::INT).wait().exits(130);
    assert_events(
        &events(&ran),
        &[tool_end(1, "bash", command, "interrupted"), turn_end("interrupted", None, ""), exit(130)],
    );
}

#[test]
fn a_message_that_is_not_sent() {
    let scratch = Scratch::new();
    scratch.config("[[hooks.UserPromptSubmit]]\nhooks = [{ type = 'command', command = 'exit 2' }]");
    for (text, code) in [("blocked by the hook", 3), ("/bg --agent nobody dig", 1)] {
        let ran = scratch.run(&Model::script([]), &["--json", "-p", text]).exits(code.into());
        assert_events(&events(&ran), &[json!({"type": "unsent", "text": text, "reason": TEXT}), exit(code)]);
    }
}

#[test]
fn tasks_that_complete_fail_or_are_stopped() {
    for (step, script, status, summary) in [
        (says("found"), "/bg dig\n", "completed", "found"),
        (fails(400, "no good"), "/bg dig\n", "failed", TEXT),
        (hangs(), "/bg dig\n/stop t1\n", "stopped", TEXT),
    ] {
        let ran = Scratch::new().script(&Model::script([step]), &["--json"], script).exits(0);
        assert_events(
            &events(&ran),
            &[
                json!({"type": "task_start", "task": "t1", "description": "dig"}),
                json!({"type": "task_end", "task": "t1", "status": status, "summary": summary}),
                exit(0),
            ],
        );
    }
}
