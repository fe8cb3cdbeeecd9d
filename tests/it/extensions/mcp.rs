//! MCP servers, over stdio and streamable HTTP.

use serde_json::{Value, json};

use super::server::{LONG_NAME, PNG, Server};
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};
use crate::support::terminal::{Key, Terminal};

const FULL: [&str; 3] = ["--trust", "--mode", "full"];

pub fn configure(scratch: &Scratch, servers: Value) {
    scratch.write(".mcp.json", json!({"mcpServers": servers}).to_string());
}

fn over_stdio(server: &Server) -> Scratch {
    let scratch = Scratch::new();
    configure(&scratch, json!({"db": server.over_stdio(&scratch)}));
    scratch
}

fn over_http(server: &Server) -> Scratch {
    let scratch = Scratch::new();
    configure(&scratch, json!({"db": server.over_http()}));
    scratch
}

/// On a busy machine a server may miss the 3 s that a first message waits, so this asks `/mcp` until it is ready.
pub fn start_when_ready(scratch: &Scratch, model: &Model, args: &[&str]) -> Running {
    let mut running = Running::start(scratch.command(model).args(args));
    ask_mcp_until(&mut running, ": ready");
    running
}

#[track_caller]
fn ask_mcp_until(running: &mut Running, text: &str) {
    let (earlier, mut asked) = (running.output().matches(text).count(), 0);
    let shown = eventually(|| {
        let output = running.output();
        let (taken, shown) = (output.matches("> /mcp\n").count(), output.matches(text).count() > earlier);
        if taken >= asked && !shown {
            asked = taken + 1;
            running.send("/mcp\n");
        }
        shown
    });
    assert!(shown, "no {text:?} in: {}", running.output().rsplit("> /mcp").nth(1).unwrap_or_default());
}

fn call(tool: &str) -> Step {
    calls(&format!("mcp__db__{tool}"), json!({}))
}

#[test]
fn paged_tools_images_errors_floods_and_long_names_all_work() {
    for transport in [over_stdio, over_http] {
        let long_name = answers(|request| {
            calls(request.tool_names().iter().find(|name| name.contains("a_tool_whose")).unwrap(), json!({"n": 1}))
        });
        let model =
            Model::script([long_name, call("picture"), call("refuse"), call("break"), call("flood"), says("ok")]);
        let ran = start_when_ready(&transport(&Server::default()), &model, &FULL).send("go\n").finish().exits(0);
        assert!(!(ran.stdout + &ran.stderr).contains("noise"));

        let request = model.request(5);
        let names: Vec<_> = request.tool_names().into_iter().filter(|name| name.starts_with("mcp__db__")).collect();
        assert!(names.len() == 9 && names.iter().all(|name| name.len() <= 64 && !name.contains('.')), "{names:?}");
        let results = request.results();
        assert_eq!(results[0], format!(r#"{LONG_NAME} got {{"n":1}}"#));
        assert_eq!(request.media(), [("image/png", PNG)]);
        assert!(results[2].contains("no such row") && results[3].contains("the database is down"), "{request:?}");
        assert!(results[4].starts_with("first") && results[4].ends_with("last") && results[4].len() < 52_000);
        assert!(request.extends(&model.request(0)));
    }
}

#[test]
fn a_changed_tool_list_reaches_the_next_request() {
    for transport in [over_stdio, over_http] {
        let model = Model::script([call("grow"), call("sprout"), says("ok")]);
        start_when_ready(&transport(&Server::default()), &model, &FULL).send("go\n").finish().exits(0);
        assert!(model.request(0).tool("mcp__db__sprout").is_none());
        assert_eq!(model.request(2).last_result(), "sprout got {}");
    }
}

#[test]
fn a_server_of_the_protocol_without_initialize_works_too() {
    for transport in [over_stdio, over_http] {
        let model = Model::script([call("echo"), says("ok")]);
        start_when_ready(&transport(&Server::without_initialize()), &model, &FULL).send("go\n").finish().exits(0);
        assert_eq!(model.request(1).last_result(), "echo got {}");
    }
}

#[test]
fn calls_pass_the_permission_rules_and_carry_the_headers() {
    let (server, scratch) = (Server::default(), Scratch::new());
    scratch.config(format!(
        "[permissions]\nallow = ['mcp__db__echo']\ndeny = ['mcp__db__flood']\n\
         [mcp.db]\nurl = {}\nheaders = {{ Authorization = 'Bearer ${{UNSET:-made-up}}' }}",
        server.over_http()["url"]
    ));
    let model = Model::script([call("echo"), call("picture"), call("flood"), says("ok")]);
    start_when_ready(&scratch, &model, &[]).send("go\n").finish().exits(0);

    let request = model.request(3);
    assert!(request.results()[1].starts_with("Blocked") && request.results()[2].starts_with("Denied"), "{request:?}");
    assert_eq!(server.received("tools/call").len(), 1);
    assert!(server.got_header("authorization: Bearer made-up"));
}

#[test]
fn a_server_that_never_starts_is_named_once_and_holds_up_nothing() {
    let scratch = Scratch::new();
    configure(&scratch, json!({"mute": {"command": "sleep", "args": [300]}}));
    let model = Model::script([says("first answer"), says("second answer")]);
    let mut term = Terminal::with(&model).scratch(&scratch.into()).mode("full").args(["--trust"]).start();
    term.submit("/mcp").wait_for("mute: starting");
    term.submit("one").wait_for("The MCP server mute is still starting").wait_for("first answer");
    term.submit("two").wait_for("second answer");
    assert_eq!(term.screen().matches("is still starting").count(), 1);
    term.hang_up();
    assert!(eventually(|| term.surviving_processes().is_empty()));
}

#[test]
fn a_call_times_out_and_the_server_is_told() {
    let (server, scratch) = (Server::default(), Scratch::new());
    let mut entry = server.over_stdio(&scratch);
    entry["timeout_secs"] = 1.into();
    configure(&scratch, json!({"db": entry}));
    let model = Model::script([call("hang"), says("ok")]);
    let mut running = start_when_ready(&scratch, &model, &FULL);
    running.send("go\n/mcp\n").wait_for("last error: hang: timed out after 1 s");
    assert!(model.request(1).last_result().contains("timed out after 1 s"));
    assert_eq!(server.wait_for("notifications/cancelled")["params"]["requestId"], server.wait_for("tools/call")["id"]);
}

#[test]
fn an_answer_over_http_that_never_ends_fails_only_its_call() {
    let endless = |kind: &str| calls("mcp__db__echo", json!({"endless": kind}));
    let model = Model::script([endless("text/event-stream"), endless("application/json"), call("echo"), says("ok")]);
    start_when_ready(&over_http(&Server::default()), &model, &FULL).send("go\n").finish().exits(0);

    let request = model.request(3);
    let results = request.results();
    assert!(results[..2].iter().all(|result| result.ends_with("over the limit of 16 MiB")), "{results:?}");
    assert_eq!(results[2], "echo got {}");
}

#[test]
fn a_handshake_over_http_that_never_ends_names_the_limit() {
    for kind in ["text/event-stream", "application/json"] {
        let (scratch, model) = (over_http(&Server::endless(kind)), Model::script([]));
        ask_mcp_until(&mut Running::start(scratch.command(&model).args(FULL)), "over the limit of 16 MiB");
    }
}

#[test]
fn a_line_that_never_ends_fails_its_call_at_once_and_ends_the_server() {
    let scratch = over_stdio(&Server::default());
    let model = Model::script([calls("mcp__db__echo", json!({"endless": true})), says("it flooded")]);
    let mut running = start_when_ready(&scratch, &model, &FULL);
    running.send("go\n").wait_for("it flooded");
    assert!(model.request(1).last_result().ends_with("over the limit of 16 MiB"));
    ask_mcp_until(&mut running, "db: failed");
}

#[test]
fn esc_cancels_a_call_at_the_server_too() {
    for transport in [over_stdio, over_http] {
        let server = Server::default();
        let model = Model::script([call("hang"), call("echo"), says("still works")]);
        let mut term =
            Terminal::with(&model).scratch(&transport(&server).into()).mode("full").args(["--trust"]).start();
        server.wait_for("tools/list");
        term.submit("go");
        let call = server.wait_for("tools/call");
        term.press(Key::Esc).wait_for("Interrupted (Esc)");
        assert_eq!(server.wait_for("notifications/cancelled")["params"]["requestId"], call["id"]);
        term.submit("again").wait_for("still works");
        assert_eq!(model.request(2).last_result(), "echo got {}");
    }
}

#[test]
fn mcp_shows_why_a_server_died_and_restarts_it() {
    let (server, model) =
        (Server::default(), Model::script([call("crash"), says("it died"), call("echo"), says("ok")]));
    let scratch = over_stdio(&server);
    let mut running = start_when_ready(&scratch, &model, &FULL);
    running.send("go\n").wait_for("it died");
    ask_mcp_until(&mut running, "db: failed");
    running.wait_for("last error: it exited; exit code 3; its last output: noise 42");
    running.send("/mcp restart nobody\n").wait_for("The servers are: db").send("/mcp restart db\n");
    ask_mcp_until(&mut running, "db: ready");
    running.send("again\n").finish();
    assert_eq!(model.request(3).last_result(), "echo got {}");
}

#[test]
fn each_bad_server_is_named_with_its_cause_and_the_rest_start() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    let servers = json!({
        "db": Server::default().over_http(),
        "missing": {"command": "no-such-program"},
        "keyless": {"url": "http://127.0.0.1:0/${NO_SUCH_KEY}"},
        "lost": {"url": format!("{}/mcp?key=made-up", model.origin())},
        "old": {"type": "sse", "url": "http://127.0.0.1:0/sse"},
        "odd": {"command": ["a", "list"]},
        "babbling": {"command": "yes"},
        "off": {"command": "true", "disabled": true},
    });
    configure(&scratch, servers);
    let mut running = start_when_ready(&scratch, &model, &FULL);
    for cause in
        ["`no-such-program` can't run", "NO_SUCH_KEY is not set", "404", "old SSE transport", "no MCP messages"]
    {
        ask_mcp_until(&mut running, cause);
    }
    running.wait_for("Skipped the server odd in .mcp.json: invalid type");
    assert!(!running.output().contains("off: ") && !running.output().contains("key=made-up"));
}

#[test]
fn the_diagnostic_log_holds_no_key_of_a_server_and_nothing_from_the_library() {
    let (scratch, server) = (Scratch::new(), Server::default());
    let (mut local, mut remote) = (Server::default().over_stdio(&scratch), server.over_http());
    local["env"]["NOISE"] = json!("SECRET-variable");
    local["args"].as_array_mut().unwrap().push(json!("SECRET-argument"));
    remote["headers"]["Authorization"] = json!("Bearer SECRET-header");
    remote["url"] = json!(format!("{}?key=SECRET-query", remote["url"].as_str().unwrap()));
    configure(&scratch, json!({"db": local, "web": remote, "typo": {"command": "server --key SECRET-command"}}));
    let model = Model::script([calls("mcp__db__echo", json!({"token": "SECRET-call"})), says("ok")]);
    let mut running = Running::start(scratch.command(&model).args(FULL).args(["--log", "../log"]));
    ask_mcp_until(&mut running, "db: ready");
    server.wait_for("tools/list");
    running.send("go\n").finish().exits(0);

    let log = scratch.read("../log");
    assert!(log.contains("program=\"sh\"") && log.contains("process did not start"), "{log}");
    assert!(!log.contains("SECRET") && log.lines().all(|line| line.contains(" steerline::")), "{log}");
}
