//! Opt-in: the protocol's Python SDK as the client, and `acplint`. `tests/acp/run.sh` runs these.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::scratch::{Endpoint, Scratch};

const AGENT: &str = env!("CARGO_BIN_EXE_steerline");

fn installed(program: &str) -> String {
    format!("{}/bin/{program}", std::env::var("STEERLINE_ACP_JUDGES").expect("run tests/acp/run.sh"))
}

#[test]
#[ignore = "needs the SDK from PyPI; run tests/acp/run.sh"]
fn the_python_sdk_drives_a_session() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "old\n");
    let model = Model::script([
        thinks("Hmm.").says("Looking.").calls("read", json!({"path": "a.txt"})),
        calls("edit", json!({"path": "a.txt", "old_string": "old", "new_string": "new"})),
        says("Done."),
        runs("echo begun; sleep 600"),
        says("Back."),
    ])
    .window(100_000);
    let mut client = scratch.program(installed("python"));
    client.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/acp/sdk_client.py")).args([AGENT, "acp"]);
    assert!(client.args(model.flags()).status().unwrap().success());
    assert_eq!(scratch.read("a.txt"), "new\n");
    assert_eq!(model.request(0).media().len(), 1);
}

/// Returns the names of the checks that failed. `wrapper` is a program that starts the agent.
fn acplint(wrapper: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("a.txt", "a\n");
    let model = Model::always(answers(|request| {
        let step = match request.prompts().last().and_then(|prompt| prompt.split(' ').next()) {
            Some("Read") => calls("read", json!({"path": "a.txt"})),
            Some("Write" | "Create") => calls("write", json!({"path": "b.txt", "content": "test\n"})),
            Some("Run") => runs("echo hello"),
            _ => return thinks("Hmm.").says("hello"),
        };
        if request.calls().len() > request.count("Called.") { says("Called.") } else { step }
    }))
    .window(100_000);
    let arguments = format!("{AGENT} acp --mode ask {}", model.flags().join(" "));
    let mut lint = scratch.program(installed("acplint"));
    lint.args(["--agent", wrapper, "--agent-args", &arguments, "--output", "json", "--cwd"]).arg(scratch.project());
    let report: Value = serde_json::from_slice(&lint.output().unwrap().stdout).unwrap();

    let results = report["results"].as_array().unwrap();
    let with = |status: &'static str| results.iter().filter(move |result| result["status"] == status);
    println!(
        "through {wrapper}: {}, {} of {} passed",
        report["conformance_level"],
        with("PASS").count(),
        results.len()
    );
    let others = results.iter().filter(|result| result["status"] != "PASS");
    others.for_each(|result| println!("  {} {}: {}", result["status"], result["name"], result["message"]));
    assert!(with("PASS").count() > 0, "{report}");
    with("FAIL").chain(with("ERROR")).map(|result| result["name"].as_str().unwrap().to_owned()).collect()
}

/// Each of these checks fails by a spelling of acplint's own. `translate.sh` lists them.
#[test]
#[ignore = "needs acplint from PyPI; run tests/acp/run.sh"]
fn acplint_as_it_is() {
    let misspelt = [
        "initialize_v1",
        "protocol_version_returned",
        "agent_capabilities_present",
        "agent_message_chunk_received",
        "prompt_stop_reason",
        "schema_initialize",
    ];
    assert_eq!(acplint("env"), misspelt);
}

#[test]
#[ignore = "needs acplint from PyPI; run tests/acp/run.sh"]
fn acplint_with_its_spellings_translated() {
    assert_eq!(acplint(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/acp/translate.sh")), [""; 0]);
}
