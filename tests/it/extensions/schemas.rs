//! MCP tools that a provider would refuse: odd schemas, too many tools, and denied ones.

use serde_json::{Value, json};

use super::mcp::{configure, start_when_ready};
use crate::support::model::*;
use crate::support::scratch::{Ran, Scratch};

/// A server that lists the tools in the file `tools.json`, and appends each call to `calls`.
const SERVER: &str = r#"while read -r line; do
    id=$(printf %s "$line" | sed -n 's/^{[^{]*"id":\([^,}]*\).*/\1/p')
    case $line in
        *'"initialize"'*) body='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"x","version":"1"}}' ;;
        *tools/list*) body="\"result\":$(cat tools.json)" ;;
        *tools/call*) printf '%s\n' "$line" >>calls; body='"result":{"content":[]}' ;;
        *) body='"error":{"code":-32601,"message":"unknown"}' ;;
    esac
    [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$body"
done"#;

fn run(scratch: &Scratch, model: &Model, schemas: impl IntoIterator<Item = Value>) -> Ran {
    let tools =
        (0..).zip(schemas).map(|(number, schema)| json!({"name": format!("t{number:03}"), "inputSchema": schema}));
    scratch.write("tools.json", json!({"tools": tools.collect::<Vec<_>>()}).to_string()).write("server.sh", SERVER);
    configure(scratch, json!({"db": {"command": "sh", "args": ["server.sh"]}}));
    start_when_ready(scratch, model, &["--trust", "--mode", "full"]).send("hi\n").finish().exits(0)
}

#[test]
fn a_schema_is_mended_and_the_server_gets_its_own_names_back() {
    let schema = json!({
        "type": "object",
        "properties": {"list": {"type": "array"}, "tree": {"$ref": "#/$defs/node"}, "far": {"$ref": "other.json"}},
        "required": ["list", "gone"],
        "$defs": {"node": {"type": "object", "properties": {"a[]": {"$ref": "#/$defs/node"}}, "required": ["a[]"]}},
    });
    let name = format!("a_{}", &blake3::hash(b"a[]").to_hex()[..4]);
    let (scratch, model) =
        (Scratch::new(), Model::script([calls("mcp__db__t000", json!({"tree": {&name: {}}})), says("ok")]));
    run(&scratch, &model, [schema]);

    let tree = json!({"type": "object", "properties": {&name: {"type": "object"}}, "required": [&name]});
    let properties = json!({"list": {"type": "array", "items": {}}, "tree": tree, "far": {}});
    let mended = json!({"type": "object", "properties": properties, "required": ["list"]});
    assert_eq!(model.request(0).tool("mcp__db__t000").unwrap()["parameters"], mended);
    assert!(scratch.read("calls").contains(r#"{"tree":{"a[]":{}}}"#));
}

#[test]
fn a_schema_that_would_explode_costs_only_its_tool() {
    let next = |level: u32| json!({"$ref": format!("#/$defs/{}", level + 1)});
    let levels = (0..16).map(|level| (level.to_string(), json!({"properties": {"a": next(level), "b": next(level)}})));
    let exploding = json!({"properties": {"a": next(0)}, "$defs": levels.collect::<Value>()});
    let model = Model::script([says("ok")]);
    run(&Scratch::new(), &model, [exploding, json!({})]).prints("mcp__db__t000 is left out");
    assert!(model.request(0).tool("mcp__db__t000").is_none() && model.request(0).tool("mcp__db__t001").is_some());
}

#[test]
fn denied_tools_and_those_past_the_limit_are_not_sent() {
    let (scratch, model) = (Scratch::new(), Model::script([runs("true"), says("ok")]));
    scratch.config("[permissions]\ndeny = ['mcp__db__t00*']");
    let ran = run(&scratch, &model, vec![json!({}); 140]);
    let request = model.request(0);
    assert!(request.tool("mcp__db__t009").is_none() && request.tool("mcp__db__t010").is_some());
    assert_eq!((request.tool_names().len(), ran.stdout.matches("limits the number of tools").count()), (128, 1));
}
