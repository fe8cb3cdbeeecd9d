//! The diagnostic log of `--log FILE`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};
use crate::support::terminal::{Key, Terminal};

const LOGGED_TURN: [&str; 6] = ["--log", "../log", "--mode", "full", "-p", "hi"];

/// Each entry is the parts of one line, and the lines must come in this order.
#[track_caller]
fn assert_lines(log: &str, expected: &[&[&str]]) {
    let mut lines = log.lines();
    for parts in expected {
        assert!(lines.any(|line| parts.iter().all(|part| line.contains(part))), "no {parts:?} in order in:\n{log}");
    }
}

#[test]
fn requests_retries_and_processes_are_logged() {
    let model = Model::script([fails(503, "busy"), runs("exit 7"), says("done").usage(120, 5)]);
    let scratch = Scratch::new();
    scratch.run(&model, &LOGGED_TURN).exits(0);
    assert_lines(
        &scratch.read("../log"),
        &[
            &["steerline started", env!("CARGO_PKG_VERSION")],
            &["request started", "model=mock", &model.origin(), "bytes="],
            &["WARN", "request failed", "503 Service Unavailable", "elapsed="],
            &["retrying", "retry=1", "wait="],
            &["process started", "pid=", "program=\"bash\"", "sandboxed=false"],
            &["process ended", "exit code 7", "elapsed="],
            &["headers arrived", "status=200"],
            &["first token arrived", "elapsed="],
            &["request finished", "tokens_in=120 tokens_out=5"],
            &["steerline ended", "code=0"],
        ],
    );
}

#[test]
fn a_cancelled_request_and_a_killed_command_are_logged_while_the_session_runs() {
    let model = Model::script([says("thinking").hangs(), runs("touch started; exec sleep 600")]);
    let mut term = Terminal::with(&model).mode("full").args(["--log", "../log"]).start();
    term.submit("one").wait_for("thinking").press(Key::Esc).wait_for("Interrupted").wait_for_prompt();
    term.submit("two").wait_until("the command's start", |term| {
        term.scratch.exists("started") && term.scratch.read("../log").contains("process started")
    });
    term.press(Key::Esc).wait_for_count("Interrupted", 2);
    assert!(eventually(|| term.scratch.read("../log").contains("process ended")));
    let expected: &[&[&str]] = &[&["request cancelled"], &["killing a process"], &["process ended", "signal 15"]];
    assert_lines(&term.scratch.read("../log"), expected);
}

#[test]
fn no_key_is_logged_wherever_it_stands() {
    let echo = "SECRET-key, SECRET-header, SECRET-query, SECRET-password and SECR****";
    let mistyped = format!("data: {}\n\n", json!({ "choices": echo }));
    let steps = [fails(500, echo), nothing().errs(echo), nothing().sends(mistyped)];
    let command = runs("TOKEN=SECRET-command true --password SECRET-argument; echo SECRET-output");
    let model = Model::script(steps.into_iter().chain([command, fails(401, echo)]));
    let url = model.origin().replace("://", "://SECRET-user:SECRET-password@") + "/v1?sig=SECRET-query";
    let scratch = Scratch::new();
    scratch.config(format!(
        "model = 'work/mock'\n[providers.work]\nbase_url = '{url}'\napi_key_env = 'WORK_KEY'\n\
         headers = {{ x-tenant = 'SECRET-header' }}"
    ));
    let hook = json!({ "type": "command", "command": "true SECRET-hook" });
    let hooks = json!({ "hooks": { "PreToolUse": [{ "hooks": [hook] }] } });
    scratch.write(scratch.home().join(".claude/settings.json"), hooks.to_string());
    Running::start(scratch.steerline().env("WORK_KEY", "SECRET-key").args(LOGGED_TURN)).finish().exits(1);

    let log = scratch.read("../log");
    assert_lines(&log, &[&["500"], &["error event"], &["unreadable event"], &["401", "BadKey"], &["giving up"]]);
    assert_eq!(log.matches("process started").count(), 2, "{log}");
    assert!(!log.contains("SECR"), "{log}");
}

#[test]
fn a_base_urls_path_is_not_logged_and_a_lookup_that_fails_is() {
    let (scratch, model) = (Scratch::new(), Model::script([]).serves("/SECRET/models", fails(403, "SECRET")));
    scratch.run_alone(&["--log", "../log", "--base-url", &(model.origin() + "/SECRET"), "-p", "hi"]).exits(2);
    let log = scratch.read("../log");
    assert_lines(&log, &[&["lookup failed", &model.origin(), "403"], &["steerline ended", "code=2"]]);
    assert!(!log.contains("SECRET"), "{log}");
}

#[test]
fn outside_text_stays_on_its_line() {
    let (scratch, model) = (Scratch::new(), Model::always(says("hello")));
    scratch.run(&model, &["--log", "../log", "-m", "odd\nERROR forged\r\x1b[2J", "-p", "hi"]).exits(0);
    let log = scratch.read("../log");
    assert_lines(&log, &[&["request started", r"odd\nERROR forged\r"]]);
    assert!(log.lines().all(|line| line.starts_with("20")) && !log.contains(['\r', '\x1b']), "{log}");
}

#[test]
fn the_log_is_private_and_only_grows() {
    let scratch = Scratch::new();
    fs::set_permissions(scratch.write("old", "earlier\n").path("old"), Permissions::from_mode(0o666)).unwrap();
    for name in ["new", "old"] {
        scratch.run_alone(&["sessions", "--log", name, "-C", ".."]).exits(0);
        assert_eq!(scratch.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_lines(&scratch.read("old"), &[&["earlier"], &["steerline started"], &["steerline ended"]]);
}

#[test]
fn a_bad_path_stops_the_start_and_names_the_cause() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    assert!(scratch.program("mkfifo").arg("pipe").status().unwrap().success());
    for (path, cause) in [("none/log", "No such file"), ("..", "Is a directory"), ("pipe", "nothing reads")] {
        scratch
            .run(&model, &["--log", path, "-p", "hi"])
            .exits(2)
            .warns("Can't write the log")
            .warns(path)
            .warns(cause);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn a_log_that_cannot_grow_costs_only_a_warning() {
    let scratch = Scratch::new();
    let script = ["-c", "ulimit -f 0; exec \"$0\" --log log completions bash", env!("CARGO_BIN_EXE_steerline")];
    let ran = Running::start(scratch.program("sh").args(script)).finish();
    ran.exits(0).prints("--log").warns("warning: Can't write the log").warns("File too large");
}
