//! Hooks, written as for Claude Code.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::scratch::{Ran, Scratch, eventually};
use crate::support::terminal::{Key, Terminal};

const RECORD: &str = r#"cat >> "$CLAUDE_PROJECT_DIR/heard""#;

/// The user's own hooks: each an event, a matcher and a command.
fn with_hooks(hooks: &[(&str, &str, &str)]) -> Scratch {
    let mut events = serde_json::Map::new();
    for (event, matcher, command) in hooks {
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
        events.entry(*event).or_insert(json!([])).as_array_mut().unwrap().push(group);
    }
    let scratch = Scratch::new();
    scratch.write(scratch.home().join(".claude/settings.json"), json!({"hooks": events}).to_string());
    scratch
}

fn heard(scratch: &Scratch) -> Vec<Value> {
    scratch.read("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn prints(answer: Value) -> String {
    format!("echo '{answer}'")
}

fn decides(decision: &str) -> String {
    prints(json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision}}))
}

fn run_in(mode: &str, scratch: &Scratch, model: &Model) -> Ran {
    scratch.run(model, &["--mode", mode, "-p", "go"]).exits(0)
}

#[test]
fn every_event_fires_in_order_with_the_names_that_hooks_expect() {
    let events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "PreCompact", "SessionEnd"];
    let scratch = with_hooks(&events.map(|event| (event, "", RECORD)));
    let model =
        Model::script([calls("write", json!({"filePath": "./sub/../a.txt", "content": "x"}))]).otherwise(says("done"));
    scratch.script(&model, &[], "go\n/compact keep names\n").exits(0).prints("7 hooks");

    let heard = heard(&scratch);
    let expected = [&events[..6], &["SessionStart", "SessionEnd"]].concat();
    assert_eq!(heard.iter().map(|input| &input["hook_event_name"]).collect::<Vec<_>>(), expected);
    assert_eq!((&heard[0]["source"], &heard[1]["prompt"]), (&json!("startup"), &json!("go")));
    assert_eq!(heard[2]["tool_name"], "Write");
    assert_eq!(heard[2]["tool_input"], json!({"file_path": scratch.path("a.txt"), "content": "x"}));
    assert_eq!(heard[3]["tool_response"]["success"], true);
    assert_eq!((&heard[4]["stop_hook_active"], &heard[4]["last_assistant_message"]), (&json!(false), &json!("done")));
    assert_eq!(
        (&heard[4]["transcript_path"], &heard[4]["cwd"]),
        (&json!(scratch.logs()[0]), &json!(scratch.project()))
    );
    assert_eq!((&heard[5]["trigger"], &heard[5]["custom_instructions"]), (&json!("manual"), &json!("keep names")));
}

#[test]
fn the_hook_of_the_manual_refuses_a_call_however_the_model_spells_it() {
    let scratch = Scratch::new();
    scratch.config(
        r#"[[hooks.PreToolUse]]
        matcher = "Bash"
        hooks = [{ command = "if grep -q 'command.:.touch'; then echo 'Ask me first.' >&2; exit 2; fi", timeout = 60 }]"#,
    );
    let model = Model::script([runs("touch a").calls("bash", json!({"cmd": "touch b"})).runs("echo fine"), says("ok")]);
    run_in("full", &scratch, &model);
    let request = model.request(1);
    assert_eq!((request.count("Ask me first."), request.last_result().trim()), (2, "fine"));
    assert!(!scratch.exists("a") && !scratch.exists("b"));
}

#[test]
fn matchers_and_conditions_choose_the_calls() {
    let scratch = Scratch::new();
    let hook = |name: &str| json!({"command": format!("echo {name} >> fired")});
    let groups = json!([
        {"matcher": "Edit|MultiEdit|write", "hooks": [hook("names")]},
        {"matcher": "^B.*h$", "hooks": [hook("pattern"), hook("pattern")]},
        {"matcher": "Rea", "hooks": [hook("never")]},
        {"hooks": [{"if": "Bash(git status *)", "command": "sh", "args": ["-c", "echo condition >> fired"]}]},
    ]);
    scratch.write(scratch.home().join(".claude/settings.json"), json!({"hooks": {"PreToolUse": groups}}).to_string());
    let step = calls("write", json!({"path": "a", "content": ""})).calls("read", json!({"path": "a"}));
    run_in("full", &scratch, &Model::script([step.runs("true").runs("true && git status"), says("ok")]));

    let mut fired: Vec<_> = scratch.read("fired").lines().map(str::to_owned).collect();
    fired.sort();
    assert_eq!(fired, ["condition", "names", "pattern", "pattern"]);
}

#[test]
fn a_hook_rewrites_a_call_in_its_own_words() {
    let change = |input| prints(json!({"hookSpecificOutput": {"updatedInput": input}}));
    let scratch = with_hooks(&[
        ("PreToolUse", "Write", &change(json!({"file_path": "moved", "content": "x"}))),
        ("PreToolUse", "Bash", &change(json!({"command": "sleep 300", "timeout": 1000}))),
    ]);
    let model = Model::script([calls("write", json!({"path": "a", "content": "x"})).runs("true"), says("ok")]);
    run_in("full", &scratch, &model);
    assert!(scratch.exists("moved") && !scratch.exists("a"));
    assert!(model.request(1).last_result().to_lowercase().contains("timed out after 1"), "{:?}", model.request(1));
}

#[test]
fn allow_skips_the_question_but_never_a_deny_rule() {
    let scratch = with_hooks(&[("PreToolUse", "*", &decides("allow"))]);
    scratch.config("[permissions]\ndeny = ['bash(touch denied)']");
    run_in("ask", &scratch, &Model::script([runs("touch allowed").runs("touch denied"), says("ok")]));
    assert!(scratch.exists("allowed") && !scratch.exists("denied"));
}

#[test]
fn ask_beats_allow_and_the_question_is_a_notification() {
    let (ask, allow) = (decides("ask"), decides("allow"));
    let scratch = with_hooks(&[("PreToolUse", "", &ask), ("PreToolUse", "", &allow), ("Notification", "", RECORD)]);
    let heard = scratch.path("heard");
    let model = Model::script([runs("true")]);
    let mut term = Terminal::with(&model).scratch(&scratch.into()).mode("full").start();
    term.submit("go").wait_for("a hook asks").wait_for("allow>");
    assert!(eventually(|| std::fs::read_to_string(&heard).is_ok_and(|input| input.contains("permission_prompt"))));
}

#[test]
fn hooks_add_context_and_refuse_prompts() {
    let scratch = with_hooks(&[
        ("SessionStart", "startup", "echo on branch main"),
        ("UserPromptSubmit", "", "if grep -q hunter2; then echo no passwords >&2; exit 2; fi; echo it is Tuesday"),
        ("PostToolUse", "Bash", &prints(json!({"decision": "block", "reason": "lint failed", "systemMessage": "oh"}))),
        ("PostToolUseFailure", "Read", "echo try the other file >&2; exit 2"),
    ]);
    let model = Model::script([runs("true").calls("read", json!({"path": "missing"})), says("ok")]);
    let ran = scratch.script(&model, &["--mode", "full"], "my password is hunter2\ngo\n");
    assert!((ran.stdout + &ran.stderr).contains("no passwords"));
    let request = model.request(1);
    let counts = ["on branch main", "it is Tuesday", "lint failed", "try the other file", "hunter2"];
    assert_eq!(counts.map(|text| request.count(text)), [1, 1, 1, 1, 0], "{request:?}");
}

#[test]
fn continue_false_ends_the_turn() {
    let scratch = with_hooks(&[("PreToolUse", "", &prints(json!({"continue": false, "stopReason": "frozen"})))]);
    let model = Model::script([runs("touch a")]);
    scratch.run(&model, &["--mode", "full", "-p", "go"]).exits(3).warns("frozen");
    assert!(!scratch.exists("a"));
}

#[test]
fn a_stop_hook_sends_the_model_back_but_not_for_ever() {
    let scratch = with_hooks(&[("Stop", "", &format!("{RECORD}; echo run the tests >&2; exit 2"))]);
    let model = Model::always(says("done"));
    scratch.run(&model, &["-p", "go"]).warns("Stop hook");
    assert!(model.request(1).last_user_text().contains("run the tests"));
    let heard = heard(&scratch);
    assert_eq!((&heard[0]["stop_hook_active"], &heard[1]["stop_hook_active"]), (&json!(false), &json!(true)));
}

#[test]
fn subagent_stop_fires_once_for_each_task_however_it_started() {
    let scratch = with_hooks(&[("SubagentStop", "", RECORD)]);
    scratch.write("list.txt", "from a batch\n").write(scratch.home().join(".claude/agents/tester.md"), "You test.");
    let start = calls("task", json!({"action": "start", "prompt": "from the model"}));
    let model = Model::always(says("ok")).route("delegate", [start]);
    scratch.script(&model, &[], "/bg --agent tester from the user\n/batch list.txt\ndelegate\n").exits(0);

    let mut tasks: Vec<_> =
        heard(&scratch).iter().map(|input| format!("{} {}", input["agent_id"], input["agent_type"])).collect();
    tasks.sort();
    assert_eq!(tasks, [r#""t1" "tester""#, r#""t2" "general-purpose""#, r#""t3" "general-purpose""#]);
}

#[test]
fn broken_hooks_are_named_and_the_turn_goes_on() {
    let scratch = Scratch::new();
    let settings = r#"{ // With a BOM, a comment, loose keys and trailing commas.
        "Hooks": {"pretooluse": [
            {"Command": "no-such-program"},
            {"hooks": [{"command": "sleep 300", "timeout": "0.2"}, {"command": "echo '{oops'"}, {"type": "prompt"},]},
            {"matcher": "(", "command": "true"},
        ], "Teatime": [{"command": "true"}]},
    }"#;
    scratch.write(".claude/settings.json", format!("\u{feff}{settings}")).write(".claude/settings.local.json", "{\n[");
    let model = Model::script([runs("touch a"), says("ok")]);
    (scratch.run(&model, &["--trust", "--mode", "full", "-p", "go"]).exits(0))
        .warns("The PreToolUse hook `no-such-program` failed (exit code 127)")
        .warns("`sleep 300` timed out after 0.2 s")
        .warns("printed JSON that is not valid")
        .warns("its type is `prompt`")
        .warns("the matcher `(` is not a regular expression")
        .warns("Skipped a Teatime hook in .claude/settings.json: steerline has no such event")
        .warns("Skipped .claude/settings.local.json: Unexpected token in object on line 2");
    assert!(scratch.exists("a"));
}

#[test]
fn unread_input_floods_and_leftovers_hold_nothing_up() {
    let scratch = with_hooks(&[("PreToolUse", "", "sleep 300 & yes | head -c 9000000 >&2; exit 2")]);
    let model = Model::script([calls("write", json!({"path": "a", "content": "x".repeat(100_000)})), says("ok")]);
    run_in("full", &scratch, &model);
    assert!((16_000..17_000).contains(&model.request(1).last_user_text().len()));
}

#[test]
fn esc_ends_a_hook_and_all_that_it_started() {
    let scratch = with_hooks(&[("PreToolUse", "", "sleep 300 & touch started; sleep 300")]);
    let [started, made] = ["started", "made"].map(|name| scratch.path(name));
    let model = Model::script([runs("touch made")]);
    let mut term = Terminal::with(&model).scratch(&scratch.into()).mode("full").start();
    term.submit("go");
    assert!(eventually(|| started.exists()));
    term.press(Key::Esc).wait_for("Interrupted (Esc)");
    assert!(term.surviving_processes().is_empty() && !made.exists());
}

#[test]
fn an_untrusted_projects_hooks_and_servers_never_run() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    scratch.write(".claude/settings.json", r#"{"hooks": {"SessionStart": [{"hooks": [{"command": "touch hook"}]}]}}"#);
    scratch.write(".mcp.json", r#"{"mcpServers": {"a": {"command": "touch", "args": ["server"]}}}"#);
    scratch.run(&model, &["-p", "go"]).exits(0).warns("--trust");
    assert!(!scratch.exists("hook") && !scratch.exists("server"));
    scratch.run(&model, &["--trust", "-p", "go"]).exits(0);
    assert!(scratch.exists("hook") && eventually(|| scratch.exists("server")));
}

#[test]
fn a_project_can_turn_off_its_own_hooks_but_not_the_users() {
    let scratch = with_hooks(&[("Stop", "", "touch users")]);
    scratch.write(".claude/settings.json", r#"{"hooks": {"Stop": [{"hooks": [{"command": "touch projects"}]}]}}"#);
    scratch.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    scratch.run(&Model::script([says("ok")]), &["--trust", "-p", "go"]).exits(0);
    assert!(scratch.exists("users") && !scratch.exists("projects"));
}

#[test]
fn an_async_hook_is_not_waited_for_or_heard_and_outlives_its_turn() {
    let command = "until [ -e go ]; do sleep 0.05; done; cat > input; mv input heard; exit 2";
    let scratch = Scratch::new();
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [{"command": command, "async": true}]}]}});
    scratch.write(scratch.home().join(".claude/settings.json"), settings.to_string());
    let model = Model::script([runs("touch made"), says("all done")]);
    let mut term = Terminal::with(&model).scratch(&scratch.into()).mode("full").start();
    term.submit("work").wait_for("all done").wait_for_prompt();
    assert!(term.scratch.exists("made"));

    term.scratch.write("go", "");
    assert!(eventually(|| term.scratch.exists("heard")));
    assert_eq!(heard(&term.scratch)[0]["tool_input"]["command"], "touch made");
}
