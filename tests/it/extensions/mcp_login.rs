//! Logging in to an MCP server with OAuth.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::hosted::{Hosted, approve_login, visit};
use super::mcp::{configure, start_when_ready};
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};
use crate::support::terminal::Terminal;

const FULL: [&str; 3] = ["--trust", "--mode", "full"];

fn behind_a_login() -> (Scratch, Hosted) {
    let (scratch, server) = (Scratch::new(), Hosted::start());
    server.state().wants_login = true;
    configure(&scratch, json!({"web": server.entry()}));
    (scratch, server)
}

/// Returns the running program, and the address that the browser is sent to.
fn begin_login(scratch: &Scratch, model: &Model) -> (Running, String) {
    let mut running = Running::start(scratch.command(model).args(FULL));
    running.send("/mcp login web\n").wait_for("paste the address");
    let redirect = approve_login(&running.output());
    (running, redirect)
}

fn log_in(scratch: &Scratch) {
    let (mut running, redirect) = begin_login(scratch, &Model::script([]));
    running.send(format!("{redirect}\n")).finish().exits(0).prints("Logged in to web.");
}

fn search() -> Step {
    calls("mcp__web__search_code", json!({}))
}

#[test]
fn the_browser_ends_a_login() {
    let ((scratch, _server), model) = (behind_a_login(), Model::script([search(), says("ok")]));
    let (mut running, redirect) = begin_login(&scratch, &model);
    assert_eq!(visit(&redirect.replace("state=", "state=wrong")), "");
    assert!(visit(&redirect).contains("Logged in to web."));
    running.wait_for("web: ready").send("go\n").finish().exits(0);
    assert_eq!(model.request(1).last_result(), "found");
}

#[test]
fn over_ssh_the_pasted_address_ends_it_and_never_reaches_the_model() {
    let ((scratch, _server), model) = (behind_a_login(), Model::script([search(), says("All done")]));
    let mut term = Terminal::with(&model).scratch(&scratch.into()).size(400, 40).args(FULL).start();
    term.exchange("/mcp login web").wait_for("paste the address");
    let redirect = approve_login(&term.screen());
    term.exchange(&redirect[..redirect.len() - 3]).wait_for("is not the answer to the login");
    term.exchange(&redirect).wait_for("web: ready");
    term.exchange(&redirect).wait_for("That login is over");
    term.exchange("go").wait_for("All done");
    assert_eq!((model.request(1).last_result(), model.request(1).count("one-time")), ("found", 0));
}

#[test]
fn a_later_session_refreshes_the_token_and_says_when_it_cannot() {
    let (scratch, server) = behind_a_login();
    log_in(&scratch);
    server.state().valid += 1;
    let model = Model::script([search(), says("first"), search(), says("second")]);
    let mut running = start_when_ready(&scratch, &model, &FULL);
    running.send("go\n").wait_for("first");
    assert_eq!((model.request(1).last_result(), server.state().issued), ("found", 2));

    server.state().valid += 1;
    server.state().refuses_refresh = true;
    running.send("again\n").finish().exits(0);
    assert!(model.request(3).last_result().contains("it wants a login: /mcp login web"), "{:?}", model.request(3));
}

#[test]
fn tokens_are_private_and_hidden_from_the_model_and_go_with_a_logout() {
    let (scratch, _server) = behind_a_login();
    log_in(&scratch);
    let file = scratch.data().join("mcp-logins").read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(scratch.read(&file).contains("access-1"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let look = calls("read", json!({"path": file})).runs(format!("cat {}; env", file.display()));
    let model = Model::script([look, says("ok")]);
    let ran = scratch.script(&model, &["--trust", "--mode", "auto"], "go\n/mcp logout web\n");
    ran.prints("Logged out of web.");
    assert!(!model.request(1).contains("access-1") && !file.exists());
}

#[test]
fn a_refusal_and_a_server_without_logins_are_explained() {
    let (scratch, server) = behind_a_login();
    let (mut running, redirect) = begin_login(&scratch, &Model::script([]));
    let refusal = redirect.replace("code=one-time", "error=access_denied");
    running.send(format!("{refusal}\n")).finish().prints("The login to web failed: the server answered: access_denied");

    let mut own = server.entry();
    own["headers"] = json!({"Authorization": "Bearer old"});
    configure(&scratch, json!({"own": own, "local": {"command": "true"}}));
    let ran = scratch.script(&Model::script([]), &FULL, "/mcp login own\n/mcp login local\n/mcp login\n");
    ran.prints("Authorization header of its own").prints("only servers with a `url`").prints("Usage: /mcp");
}
