//! Every slash command of 0.2.0 still takes the arguments that it took.

use super::events_of;
use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::Terminal;

#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "/help", "/exit", "/quit", "/editor",
    "/steer use tabs", "/queue", "/queue later", "/unqueue 1", "/pause", "/continue",
    "/followup-behavior", "/followup-behavior steer", "/followup-behavior followup",
    "/new", "/clear", "/resume", "/resume abc",
    "/background dig", "/bg", "/bg dig", "/bg --agent digger dig", "/batch", "/batch prompts.txt",
    "/tasks", "/tasks t1", "/stop t1", "/stop all",
    "/survey", "/survey on", "/survey off", "/skip", "/back",
    "/output", "/output 1", "/diff", "/diff all", "/undo", "/redo",
    "/model", "/model mock", "/mode", "/mode read-only", "/mode ask", "/mode auto", "/mode full",
    "/compact", "/compact the names", "/usage", "/mcp", "/mcp restart notes",
];

/// With `-p`, an unknown command or a wrong argument exits 2.
#[test]
fn each_is_known_and_none_is_sent_to_the_model_as_text() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    scratch.write("prompts.txt", "dig\n");
    scratch.write(scratch.home().join(".config/steerline/agents/digger.md"), "---\ndescription: Digs\n---\nDig.\n");
    for command in COMMANDS {
        let ran = scratch.run(&model, &["--mode", "full", "-p", command]);
        assert_eq!(ran.code, Some(0), "{command}: {ran:#?}");
    }
    assert!(model.requests().iter().all(|request| request.prompts().iter().all(|prompt| !prompt.starts_with('/'))));
    for slip in ["/usgae", "/mode yolo"] {
        scratch.run(&model, &["-p", slip]).exits(2);
    }
}

#[test]
fn a_script_changes_settings_starts_tasks_and_moves_between_sessions() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    scratch.write("prompts.txt", "red\ngreen\n");
    let script = "one\n/mode ask\n/new\ntwo\n/clear\n/survey on\n/followup-behavior followup\n/batch prompts.txt\n";
    let ran = scratch.script(&model, &["--json"], script).exits(0);

    let sessions = events_of(&ran, "session");
    assert_eq!(sessions.iter().map(|session| &session["mode"]).collect::<Vec<_>>(), ["auto", "ask", "ask"]);
    assert_eq!(model.request(1).prompts(), ["two"]);
    assert_eq!(events_of(&ran, "task_end").len(), 2);
    let saved: toml::Value = toml::from_str(&scratch.read(scratch.config_file())).unwrap();
    assert_eq!(
        [&saved["survey"]["enabled"], &saved["settings"]["followup_behavior"]],
        [&true.into(), &"followup".into()]
    );

    let script = format!("/resume {}\nthree\n/exit\nnever\n", sessions[0]["id"].as_str().unwrap());
    scratch.script(&model, &[], script).exits(0);
    assert_eq!(model.last_request().prompts(), ["one", "three"]);
}

#[test]
fn during_a_turn_messages_are_steered_queued_and_dropped() {
    let gate = Gate::new();
    let model = Model::script([runs("true").after(&gate)]).otherwise(says("ok"));
    let mut term = Terminal::start(&model);
    term.submit("go");
    gate.reached();
    term.submit("/queue dropped").submit("/unqueue 1").submit("/queue later").submit("/steer use tabs");
    term.wait_for("1 steered");
    gate.open();
    assert!(model.request(1).contains("use tabs") && !model.request(1).contains("later"));
    assert_eq!(model.request(2).prompts().last(), Some(&"later"));
}
