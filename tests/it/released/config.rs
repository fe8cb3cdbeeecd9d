//! Every config key and environment variable of 0.2.0 is still read.

use std::fs;
use std::process::Command;

use serde_json::json;
use toml::Value;

use super::{assert_no_warning, events_of, fixture};
use crate::extensions::server::Server;
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};

/// A user who has the config with every key, and the two MCP servers that it names.
struct ConfiguredUser {
    scratch: Scratch,
    notes: Server,
    tracker: Server,
}

impl ConfiguredUser {
    fn new(model: &Model) -> Self {
        let (scratch, notes, tracker) = (Scratch::new(), Server::default(), Server::default());
        let entry = notes.over_stdio(&scratch);
        let [bridge, input, output] = [1, 3, 4].map(|at| entry["args"][at].as_str().unwrap());
        scratch.write("notes-server.sh", format!("echo $NOTES_DIR > notes-dir; set -- '{input}' '{output}'; {bridge}"));
        let config = every_key()
            .replace("http://127.0.0.1:0/v1", &model.url())
            .replace("http://127.0.0.1:0/mcp", tracker.over_http()["url"].as_str().unwrap());
        scratch.config(config).write(scratch.home().join("shared/file"), "");
        Self { scratch, notes, tracker }
    }

    fn steerline(&self) -> Command {
        let mut steerline = self.scratch.steerline();
        steerline.arg("--json").envs([("WORK_API_KEY", "made-up-key"), ("TRACKER_TOKEN", "made-up-token")]);
        steerline
    }
}

fn every_key() -> String {
    fs::read_to_string(fixture("config.toml")).unwrap()
}

#[test]
fn it_opens_with_no_warning_and_starts_its_servers() {
    let model = Model::script([]);
    let user = ConfiguredUser::new(&model);
    let mut running = Running::start(&mut user.steerline());
    user.notes.wait_for("tools/list");
    user.tracker.wait_for("tools/list");
    let ran = running.send("/followup-behavior\n").finish().exits(0);

    assert_no_warning(&ran);
    let session = &events_of(&ran, "session")[0];
    assert_eq!([&session["model"], &session["mode"]], ["work/mock", "ask"]);
    assert_eq!(user.scratch.read("notes-dir"), "docs\n");
    assert!(user.tracker.got_header("authorization: Bearer made-up-token"));
}

#[test]
fn its_provider_rules_and_hook_take_effect() {
    let steps = [runs("touch allowed"), runs("mkdir asked"), calls("read", json!({"path": ".env"})), says("ok")];
    let model = Model::script(steps);
    let user = ConfiguredUser::new(&model);
    user.scratch.write(".env", "made-up secret");
    Running::start(user.steerline().args(["-p", "go"])).finish().exits(0);

    let request = model.last_request();
    assert_eq!(request.path, "/v1/responses");
    assert_eq!(
        ["authorization", "x-team"].map(|name| request.header(name)),
        ["Bearer made-up-key", "platform"].map(Some)
    );
    assert_eq!(
        [&request.body["max_output_tokens"], &request.body["reasoning"]["effort"]],
        [&json!(1234), &json!("low")]
    );
    assert_eq!(["allowed", "asked", "hook-ran"].map(|name| user.scratch.exists(name)), [true, false, true]);
    assert!(!request.contains("made-up secret"));
}

#[test]
fn its_prices_count_towards_max_cost() {
    // Each round costs 15 cents.
    let model = Model::always(calls("glob", json!({"pattern": "*"})).usage(0, 10_000));
    let user = ConfiguredUser::new(&model);
    Running::start(user.steerline().args(["--max-cost", "0.2", "-p", "go"])).finish().exits(3);
    assert_eq!(model.requests().len(), 2);
}

/// Copies of `value`, in each of which another one of its plain values has been replaced by a list of lists.
fn with_one_wrong_type(value: &Value) -> Vec<Value> {
    let children: Vec<(Box<dyn toml::value::Index>, &Value)> = match value {
        Value::Table(table) => table.iter().map(|(key, child)| (Box::new(key.clone()) as _, child)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(at, child)| (Box::new(at) as _, child)).collect(),
        _ => return vec![Value::from(vec![vec![0]])],
    };
    let mut copies = Vec::new();
    for (index, child) in children {
        for wrong in with_one_wrong_type(child) {
            let mut copy = value.clone();
            *index.index_mut(&mut copy).unwrap() = wrong;
            copies.push(copy);
        }
    }
    copies
}

/// Silence alone would not show that a key is read, as the program might skip it.
#[test]
fn a_value_of_the_wrong_type_is_noticed_under_each_key() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    let configs = with_one_wrong_type(&toml::from_str(&every_key()).unwrap());
    assert_eq!(configs.len(), 49);
    for config in configs.iter().map(|config| toml::to_string(config).unwrap()) {
        let ran = scratch.config(&config).run(&model, &[]);
        assert!(ran.stderr.contains("config.toml:"), "{config}\n{ran:#?}");
    }
}

#[test]
fn each_word_that_a_key_takes_is_accepted() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    let keys: [(&str, &[&str]); 4] = [
        ("settings.followup_behavior", &["steer", "followup"]),
        ("settings.on_hangup", &["auto", "continue", "cancel"]),
        ("permissions.mode", &["read-only", "ask", "auto", "full"]),
        ("providers.work.api", &["chat", "messages", "responses"]),
    ];
    for (key, words) in keys {
        for word in words {
            assert_no_warning(&scratch.config(format!("{key} = '{word}'")).run(&model, &["--json"]).exits(0));
        }
    }
}

#[test]
fn the_environment_sets_the_model_the_mode_and_the_key() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    let variables = [("STEERLINE_MODEL", NAME), ("STEERLINE_MODE", "read-only"), ("STEERLINE_API_KEY", "made-up-key")];
    let args = ["--json", "--base-url", &model.url(), "-p", "hi"];
    let ran = Running::start(scratch.steerline().envs(variables).args(args)).finish().exits(0);
    assert_eq!(events_of(&ran, "session")[0]["mode"], "read-only");
    assert_eq!(
        (model.request(0).model(), model.request(0).header("authorization")),
        (NAME, Some("Bearer made-up-key"))
    );
}
