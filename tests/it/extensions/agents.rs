//! Named agents.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;

fn with_reviewer(front_matter: &str) -> Scratch {
    let scratch = Scratch::new();
    let file = format!("---\nname: Reviewer\ndescription: Finds bugs\n{front_matter}\n---\nYou review code.\n");
    scratch.write(".claude/agents/code-review.md", file);
    scratch
}

#[test]
fn an_agent_brings_its_prompt_and_its_tools_under_our_names() {
    let model = Model::always(says("ok"));
    let scratch = with_reviewer("tools: Read, Grep, WebFetch, Task\nmodel: sonnet\ncolor: red");
    scratch.script(&model, &["--trust"], "/bg --agent reviewer look\n").exits(0).prints("t1 completed");
    let request = model.request(0);
    assert!(request.system().contains("You review code."));
    assert_eq!((request.tool_names(), request.model()), (vec!["grep", "read"], NAME));
}

#[test]
fn the_model_picks_one_which_has_its_own_model_and_round_limit() {
    let other = Model::always(calls("glob", json!({"pattern": "*"})));
    let model = Model::script([calls("task", json!({"action": "start", "agent": "reviewer", "prompt": "look"}))]);
    let model = model.otherwise(says("ok"));
    let scratch = with_reviewer("model: other/small\nmaxTurns: 2");
    scratch.config(other.provider("other")).script(&model, &["--trust"], "review it\n").prints("t1 failed");

    assert!(model.request(0).body.to_string().contains("Finds bugs"));
    assert_eq!(other.requests().iter().map(|request| request.model()).collect::<Vec<_>>(), ["small", "small"]);
}

#[test]
fn it_has_no_more_rights_than_the_session() {
    let model = Model::script([calls("write", json!({"path": "made", "content": "x"}))]).otherwise(says("ok"));
    let scratch = with_reviewer("tools: Write\npermissionMode: bypassPermissions");
    scratch.script(&model, &["--trust", "--mode", "read-only"], "/bg --agent reviewer look\n");
    assert!(model.request(1).last_result().contains("read-only") && !scratch.exists("made"));
}

#[test]
fn an_untrusted_or_bad_agent_is_unknown_and_the_valid_ones_are_listed() {
    let (scratch, model) = (with_reviewer(""), Model::script([]));
    scratch.write(scratch.home().join(".config/steerline/agents/tester.md"), "You test.");
    scratch.write(scratch.home().join(".claude/agents/bad.md"), "---\nmaxTurns: many\n---\nx");
    let ran = scratch.script(&model, &[], "/bg --agent reviewer look\n");
    let output = ran.stdout + &ran.stderr;
    assert!(output.contains("~/.claude/agents/bad.md: `maxTurns` is `many`, but must be a whole number"), "{output}");
    assert!(output.contains("tester") && model.requests().is_empty(), "{output}");
}
