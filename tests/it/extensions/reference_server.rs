//! Opt-in: MCP's own reference server, fetched with npm.

use std::process::Command;

use serde_json::{Value, json};

use super::mcp::{configure, start_when_ready};
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};

const PACKAGE: &str = "@modelcontextprotocol/server-everything";
/// The server would listen on every interface, at a port that may be taken.
const ON_LOOPBACK: &str = "
    const server = require('net').Server.prototype, listen = server.listen;
    server.listen = function () {
        const tell = () => require('fs').writeFileSync('port', `${this.address().port}\\n`);
        return listen.call(this, 0, '127.0.0.1', tell);
    };";

#[test]
#[ignore = "needs npm and its registry"]
fn it_works_over_both_transports() {
    let scratch = Scratch::new();
    let install =
        Command::new("npm").args(["install", "--ignore-scripts", PACKAGE, "--prefix"]).arg(scratch.root()).status();
    assert!(install.unwrap().success());
    let script = scratch.root().join("node_modules").join(PACKAGE).join("dist/index.js");
    try_tools(&scratch, json!({"command": "node", "args": [script, "stdio"]}));

    scratch.write("loopback.cjs", ON_LOOPBACK).write("port", "");
    let _server =
        Running::start(scratch.program("node").args(["-r", "./loopback.cjs"]).arg(script).arg("streamableHttp"));
    assert!(eventually(|| scratch.read("port").ends_with('\n')));
    try_tools(
        &scratch,
        json!({"type": "http", "url": format!("http://127.0.0.1:{}/mcp", scratch.read("port").trim())}),
    );
}

fn try_tools(scratch: &Scratch, entry: Value) {
    configure(scratch, json!({"all": entry}));
    let step = calls("mcp__all__echo", json!({"message": "héllo"}))
        .calls("mcp__all__get-sum", json!({"a": 2, "b": 40}))
        .calls("mcp__all__get-sum", json!({"a": "two"}))
        .calls("mcp__all__get-structured-content", json!({"location": "Chicago"}))
        .calls("mcp__all__get-resource-reference", json!({}))
        .calls("mcp__all__trigger-long-running-operation", json!({"duration": 1, "steps": 2}))
        .calls("mcp__all__get-tiny-image", json!({}));
    let model = Model::script([step, says("ok")]);
    start_when_ready(scratch, &model, &["--trust", "--mode", "full"]).send("go\n").finish().exits(0);

    let request = model.request(1);
    let expected = ["héllo", "42", "Invalid arguments", "temperature", "[resource demo://", "completed", "[image 1]"];
    assert_eq!(request.results().len(), expected.len());
    for (result, expected) in request.results().into_iter().zip(expected) {
        assert!(result.contains(expected), "no {expected:?} in {result:?}");
    }
    assert_eq!(request.media()[0].0, "image/png");
}
