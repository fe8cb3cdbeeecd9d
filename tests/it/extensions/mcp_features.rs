//! What an MCP server has beside its tools: prompts, resources, instructions and questions; and its settings.

use serde_json::{Value, json};

use super::hosted::Hosted;
use super::mcp::{configure, start_when_ready};
use super::server::Server;
use crate::support::model::*;
use crate::support::scratch::{Scratch, eventually};
use crate::support::terminal::{Key, Terminal};

const FULL: [&str; 3] = ["--trust", "--mode", "full"];

fn hosted() -> (Scratch, Hosted) {
    let (scratch, server) = (Scratch::new(), Hosted::start());
    configure(&scratch, json!({"web": server.entry()}));
    (scratch, server)
}

/// Asks `/mcp` until the only server has got past its start.
pub fn wait_for_server(term: &mut Terminal) -> &mut Terminal {
    assert!(eventually(|| term.exchange("/mcp").count(": starting") < term.count("> /mcp\n")), "{}", term.screen());
    term
}

fn on_terminal(scratch: Scratch, model: &Model) -> Terminal {
    let mut term = Terminal::with(model).scratch(&scratch.into()).size(120, 60).args(FULL).start();
    wait_for_server(&mut term);
    term
}

fn form(fields: Value, required: Value) -> Step {
    let schema = json!({"type": "object", "properties": fields, "required": required});
    calls("mcp__web__ask", json!({"message": "Book a table", "requestedSchema": schema}))
}

/// Answers each question once it has been shown.
fn fill_in(term: &mut Terminal, answers: &[(&str, &str)]) {
    for (question, answer) in answers {
        term.wait_for(question).answer(answer);
    }
}

#[test]
fn a_prompt_is_a_slash_command_even_as_the_first_line() {
    let ((scratch, _server), model) = (hosted(), Model::always(says("ok")));
    let input = "/mcp__web__review 12 the error paths\n/mcp__web__review focus=speed 7\n/help\n";
    scratch.script(&model, &FULL, input).exits(0).prints("/mcp__web__review number [focus]");
    let prompts =
        [r#"Review with {"number":"12","focus":"the error paths"}"#, r#"Review with {"focus":"speed","number":"7"}"#];
    assert_eq!(model.request(1).prompts(), prompts);

    let ran = scratch.script(&model, &FULL, "/mcp__web__review\n");
    assert!((ran.stdout + &ran.stderr).contains("The argument number is missing. Usage: /mcp__web__review number"));
    let ran = scratch.script(&model, &FULL, "/mcp__web__nothing\n");
    assert!((ran.stdout + &ran.stderr).contains("Unknown command /mcp__web__nothing"));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn the_model_gets_instructions_and_resources() {
    let read =
        calls("mcp__web__read_resource", json!({})).calls("mcp__web__read_resource", json!({"uri": "db://schema"}));
    let ((scratch, _server), model) = (hosted(), Model::script([read, says("ok")]));
    start_when_ready(&scratch, &model, &FULL).send("go\n").finish().exits(0);
    let request = model.request(1);
    assert!(request.system().contains("<mcp_server name=\"web\">\nSearch before you ask.\n"));
    assert_eq!(
        request.results(),
        ["db://schema (Schema)\ndb://row/{id} (Row)", "[resource db://schema]\ncreate table t"]
    );
    assert!(request.extends(&model.request(0)));
}

#[test]
fn structured_content_arrives_once() {
    let say = |text: &str, structured: Value| {
        calls("mcp__web__say", json!({"content": [{"type": "text", "text": text}], "structuredContent": structured}))
    };
    let steps = [
        say("2 rows.", json!({"rows": [1, 2]})),
        say("{ \"a\": 1 }", json!({"a": 1})),
        say("hi", json!({"result": "hi"})),
    ];
    let ((scratch, _server), model) = (hosted(), Model::script(steps).otherwise(says("ok")));
    start_when_ready(&scratch, &model, &FULL).send("go\n").finish().exits(0);
    assert_eq!(model.request(3).results(), ["2 rows.\n{\"rows\":[1,2]}", "{ \"a\": 1 }", "hi"]);
}

#[test]
fn a_filter_keeps_tools_from_the_model_and_a_useless_pattern_is_named() {
    let (scratch, server) = (Scratch::new(), Hosted::start());
    scratch.config(format!("[mcp.web]\nurl = \"{}/mcp\"\ntools = [\"search*\", \"serch\"]", server.origin));
    let model = Model::script([calls("mcp__web__say", json!({})), says("ok")]);
    let ran = start_when_ready(&scratch, &model, &FULL).send("go\n").finish().exits(0);
    ran.prints("`serch` in its `tools` matches no tool");
    let request = model.request(1);
    let offered: Vec<_> = request.tool_names().into_iter().filter(|name| name.starts_with("mcp__")).collect();
    assert_eq!(offered, ["mcp__web__search_code"]);
    assert!(request.last_result().contains("There is no tool"));
}

#[test]
fn cwd_enabled_and_timeout_count_in_mcp_json() {
    let (scratch, model) = (Scratch::new(), Model::script([calls("mcp__db__hang", json!({})), says("ok")]));
    let mut slow = Server::default().over_http();
    (slow["timeout"], slow["oauth"]) = (json!("1000"), json!({"scopes": "a b", "audience": "x"}));
    let touch = |name: &str| json!({"command": "touch", "args": [name]});
    let (mut there, mut off) = (touch("ran-there"), touch("ran-off"));
    (there["cwd"], off["enabled"]) = (json!("sub"), json!(false));
    configure(&scratch, json!({"db": slow, "there": there, "off": off, "barred": touch("ran-barred")}));
    scratch.write("sub/.keep", "").write(".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["barred"]}"#);
    let mut running = start_when_ready(&scratch, &model, &FULL);
    assert!(eventually(|| scratch.exists("sub/ran-there")));
    running.send("go\n").finish().exits(0).prints("2 MCP servers").warns("`oauth.audience` in .mcp.json");
    assert!(model.request(1).last_result().contains("timed out after 1 s"));
    assert!(!scratch.exists("ran-off") && !scratch.exists("ran-barred"));
}

#[test]
fn a_form_is_asked_as_numbered_questions_and_a_wrong_answer_again() {
    let fields = json!({
        "who": {"type": "string", "title": "Your name"},
        "guests": {"type": "integer", "maximum": 8},
        "outside": {"type": "boolean", "default": true},
        "extras": {"type": "array", "items": {"anyOf": [
            {"const": "cake", "title": "Cake, large"}, {"const": "wine", "title": "Wine"}, {"const": "hat", "title": "Hat"},
        ]}},
    });
    let ((scratch, server), model) = (hosted(), Model::script([form(fields, json!(["who"])), says("All done")]));
    let mut term = on_terminal(scratch, &model);
    term.submit("go").wait_for("The MCP server web asks: Book a table");
    fill_in(&mut term, &[("Your name [required]", "Ada"), ("2 of 5", "20"), ("[default: Yes]", ""), ("4 of 5", "1,3")]);
    fill_in(&mut term, &[("Send your answers to web?", "1"), ("guests needs at most 8.", "4"), ("2 of 2", "1")]);
    term.wait_for("All done");
    let content = json!({"who": "Ada", "guests": 4, "outside": true, "extras": ["cake", "hat"]});
    assert_eq!(server.state().answers, [json!({"action": "accept", "content": content})]);
    assert!(!model.request(1).contains("Ada"));
}

#[test]
fn nothing_is_sent_without_a_yes() {
    let ask = || form(json!({"note": {"type": "string"}}), json!([]));
    let link = json!({"mode": "url", "message": "Pay", "url": "https://pay.example/1", "elicitationId": "1"});
    let ((scratch, server), model) = (hosted(), Model::script([ask(), calls("mcp__web__ask", link), ask()]));
    let mut term = on_terminal(scratch, &model);
    term.submit("go");
    fill_in(
        &mut term,
        &[("1 of 2", "private"), ("2 of 2", "/skip"), ("Question (", ""), ("https://pay.example/1", "1")],
    );
    term.wait_for_count("1 of 2", 2).wait_for_question().press(Key::Esc).wait_for("Interrupted");
    assert!(eventually(|| server.state().answers.len() == 3));
    assert_eq!(server.state().answers, ["decline", "accept", "cancel"].map(|action| json!({ "action": action })));
}

#[test]
fn where_nobody_can_be_asked_the_server_and_the_model_are_told() {
    let ((scratch, server), model) = (hosted(), Model::script([form(json!({}), json!([])), says("ok")]));
    start_when_ready(&scratch, &model, &FULL).send("go\n").finish().exits(0);
    assert_eq!(server.state().answers, [json!({"action": "cancel"})]);
    assert!(model.request(1).last_result().contains("nobody can be asked"));
}
