//! Fuzzes the readers of stream events, with real servers' streams that have been tampered with.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

use super::rig::{self, json_lines, of_type, pick};
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};

/// The streams of one dialect, each as its events.
fn recorded_streams(api: Api) -> Vec<Vec<String>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/wire");
    let mut names: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.retain(|name| name.to_str().is_some_and(|name| name.contains(api.name()) && name.ends_with(".sse")));
    // The scripted model would reject reasoning that another server has signed.
    names.retain(|name| !name.to_string_lossy().contains("responses-reasoning"));
    names.sort();
    let events =
        |name| fs::read_to_string(folder.join(name)).unwrap().split_inclusive("\n\n").map(Into::into).collect();
    names.iter().map(events).collect()
}

/// Loses, repeats, swaps, mixes in and rewrites a few events.
fn tampered(streams: &[Vec<String>], rng: &mut Rng) -> String {
    let mut events = rng.choice(streams).unwrap().clone();
    for _ in 0..rng.usize(1..4) {
        let (here, there) = (rng.usize(..events.len()), rng.usize(..events.len()));
        match rng.usize(..8) {
            0 if events.len() > 1 => drop(events.remove(here)),
            1 => events.insert(here, events[there].clone()),
            2 => events.swap(here, there),
            3 => {
                let other = rng.choice(streams).unwrap();
                events.insert(here, rng.choice(other).unwrap().clone());
            }
            _ => {
                let Some((name, data)) = events[here].split_once("data:") else { continue };
                let Ok(mut data) = serde_json::from_str(data) else { continue };
                rewrite(&mut data, rng);
                events[here] = format!("{name}data: {data}\n\n");
            }
        }
    }
    events.concat()
}

/// Replaces one value, mostly a leaf, and mostly with an awkward one of its own type.
fn rewrite(value: &mut Value, rng: &mut Rng) {
    let numbers = [json!(u64::MAX), json!(u32::MAX), json!(0), json!(7), json!(-1), json!(1e300)];
    let strings = ["", " ", "\0\x1b[2J", "{", "[]", "null", "\"", "é 🦀", &"long".repeat(50)].map(Value::from);
    let others = [json!(null), json!([]), json!({}), json!([null]), json!(true), json!(1), json!("x")];
    let inner: Vec<_> = match &mut *value {
        Value::Array(items) => items.iter_mut().collect(),
        // No client can tell a false signature, and the scripted model would object to getting it back.
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "signature").map(|field| field.1).collect()
        }
        _ => Vec::new(),
    };
    let keeps_type = rng.usize(..8) > 0;
    if let Some(inner) = rng.choice(inner).filter(|_| keeps_type) {
        return rewrite(inner, rng);
    }
    let choices: &[Value] = match value {
        Value::Number(_) if keeps_type => &numbers,
        Value::String(_) if keeps_type => &strings,
        _ => &others,
    };
    *value = rng.choice(choices).unwrap().clone();
}

/// The scripted model judges the history of the request after each stream.
#[test]
fn no_stream_crashes_a_turn_or_spoils_its_history() {
    let total = rig::setting("ABUSE_STREAMS", 48);
    rig::in_batches("tampered streams", total, total.div_ceil(6).min(100), |rng, cases| {
        let api = pick(rng, &Api::ALL);
        let streams = recorded_streams(api);
        let bodies: Vec<_> = (0..cases).map(|_| tampered(&streams, rng)).collect();
        let served = bodies.clone();
        let model = Model::always(answers(move |request| match request.items.as_slice() {
            [Item::User(text)] if let Ok(case) = text.parse::<usize>() => raw(200, served[case].clone()),
            _ => says("Done."),
        }));
        let (scratch, model) = (Scratch::new(), model.api(api));
        scratch.config(rig::config(&model.provider("work")).replace("allow", "deny"));

        let script: String = (0..cases).map(|case| format!("{case}\nagain\n/new\n")).collect();
        let mut steerline = rig::steerline(&scratch);
        let ran = Running::start(steerline.args(["--json", "--mode", "read-only"])).send(script).finish();
        let lines = json_lines(&ran.stdout);
        let ends: Vec<_> = of_type(&lines, "turn_end").collect();
        for (body, ends) in bodies.iter().zip(ends.chunks(2)) {
            let is_a_bug = ends[0]["reason"].as_str().is_some_and(|reason| reason.contains("A bug"));
            assert!(!is_a_bug && ends.last().unwrap()["answer"] == "Done.", "{ends:#?}\n{body}");
        }
        assert_eq!(ends.len(), 2 * cases, "{}\n{:?}", ran.stderr, bodies.get(ends.len() / 2));
    });
}
