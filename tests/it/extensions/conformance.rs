//! Opt-in: the client scenarios of MCP's official conformance suite. `tests/mcp-conformance.sh` runs this.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};

use super::hosted::approve_login;
use super::mcp::configure;
use super::mcp_features::wait_for_server;
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};
use crate::support::terminal::Terminal;

/// The suite starts this as the client. It passes the server's address to the test, and waits for the test's end.
const CLIENT: &str = r#"printf '%s\n%s\n' "$1" "$MCP_CONFORMANCE_CONTEXT" > part && mv part address
until [ -e done ]; do sleep 0.1; done"#;
/// The suite expects this as the id of a client that is described by a document.
const CLIENT_DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";
/// A user gives up on a server that wants this many logins.
const MAX_LOGINS: usize = 3;

#[test]
#[ignore = "needs the suite from npm; run tests/mcp-conformance.sh"]
fn the_required_client_scenarios_pass() {
    let modules = std::env::var("STEERLINE_CONFORMANCE").expect("run tests/mcp-conformance.sh");
    let suite = format!("{modules}/@modelcontextprotocol/conformance");
    let required = std::fs::read_to_string(format!("{suite}/requirements/2025-11-25.yaml")).unwrap();
    let required = required.lines().skip_while(|line| *line != "client:").skip(1);
    let scenarios: Vec<_> = required.map_while(|line| line.strip_prefix("  - ")).collect();

    let mut passed = 0;
    for scenario in &scenarios {
        let scratch = Scratch::new();
        scratch.write("client.sh", CLIENT);
        let mut command = scratch.program(format!("{modules}/.bin/node"));
        command.arg(format!("{suite}/dist/index.js")).args(["client", "--command", "sh client.sh"]);
        let mut judge = Running::start(command.args([
            "--scenario",
            scenario,
            "--spec-version",
            "2025-11-25",
            "--timeout",
            "120000",
        ]));
        assert!(eventually(|| scratch.exists("address")), "{}", judge.output());
        let used = catch_unwind(AssertUnwindSafe(|| use_server(&scratch.read("address"))));
        scratch.write("done", "");
        let verdict = judge.finish();
        let report = verdict.stdout + &verdict.stderr;
        let checks = report.lines().find(|line| line.starts_with("Passed: ")).unwrap_or_default();
        if used.is_ok() && verdict.code == Some(0) && checks.ends_with("0 failed, 0 warnings") {
            passed += 1;
            println!("pass  {scenario}  ({checks})");
        } else {
            println!("FAIL  {scenario}\n{report}");
        }
    }
    println!("{passed} of {} required client scenarios pass", scenarios.len());
    assert!(passed > 0 && passed == scenarios.len());
}

/// Does what a user would: logs in when told to, has the model call every tool, and accepts a form's defaults.
fn use_server(given: &str) {
    let (url, context) = given.split_once('\n').unwrap();
    let context: Value = serde_json::from_str(context).unwrap_or_default();
    let (scratch, id, secret) = (Scratch::new(), &context["client_id"], &context["client_secret"]);
    let oauth = json!({"clientId": id, "clientSecret": secret, "clientMetadataUrl": CLIENT_DOCUMENT});
    configure(&scratch, json!({"suite": {"url": url, "oauth": oauth}}));
    let model = Model::always(answers(|request| {
        let tools = request.tool_names().into_iter().filter(|name| name.starts_with("mcp__"));
        match tools.collect::<Vec<_>>() {
            tools if tools.is_empty() || request.calls().len() >= tools.len() => says("Finished"),
            tools => tools.iter().fold(nothing(), |step, tool| step.calls(tool, json!({"a": 2, "b": 3}))),
        }
    }));
    let setup = Terminal::with(&model).scratch(&scratch.into()).size(600, 200);
    let mut term = setup.args(["--trust", "--mode", "full"]).start();
    wait_for_server(&mut term);
    for login in 1..=MAX_LOGINS {
        let refusals = term.count("it wants a login");
        work(&mut term, login);
        if term.count("it wants a login") == refusals {
            break;
        }
        term.exchange("/mcp login suite").wait_for_count("paste the address", login);
        let redirect = approve_login(&term.screen());
        term.exchange(&redirect).wait_for_count("Logged in to suite.", login).exchange("/new");
    }
    term.quit();
}

/// Runs one turn, which is the `number`th.
fn work(term: &mut Terminal, number: usize) {
    term.wait_for_prompt().submit("go");
    for question in 1.. {
        let heading = format!("Question {question} of");
        term.wait_until("a question or the end", |term| term.shows(&heading) || term.count("Finished") == number);
        if term.count("Finished") == number {
            break;
        }
        let is_last = term.wait_for_question().shows("Send your answers");
        term.submit(if is_last { "1" } else { "" });
    }
    term.wait_for_prompt();
}
