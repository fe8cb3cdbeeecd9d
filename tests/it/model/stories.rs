//! The main stories, on each dialect. The scripted model checks every history, signatures included.

use serde_json::json;

use super::{ask, lines};
use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

#[test]
fn tools_run_and_each_request_extends_the_last() {
    for api in Api::ALL {
        let read = |path| json!({ "path": path });
        let model = Model::script([
            thinks("Both files.").says("Looking.").calls("read", read("a.txt")).calls("read", read("b.txt")),
            thinks("Now the change.").calls("edit", json!({ "path": "a.txt", "old_string": "é", "new_string": "e" })),
            says("Done."),
        ])
        .api(api);
        let scratch = Scratch::new();
        scratch.write("a.txt", "café\n").write("b.txt", "tea\n");
        assert_eq!(scratch.run(&model, &["--mode", "full", "-p", "fix it"]).exits(0).stdout, "Done.\n");

        assert_eq!(scratch.read("a.txt"), "cafe\n");
        let last = model.request(2);
        assert!(last.results()[0].contains("café") && last.results()[1].contains("tea"));
        assert_eq!(last.thoughts(), ["Both files.", "Now the change."]);
        assert!(last.extends(&model.request(1)) && model.request(1).extends(&model.request(0)));
    }
}

#[test]
fn usage_means_the_same_in_each_dialect() {
    for api in Api::ALL {
        let model = Model::script([says("ok").usage(1000, 20).cached(900)]).api(api);
        let ran = Scratch::new().run(&model, &["--json", "-p", "hi"]);
        let expected = json!({ "input": 1000, "output": 20, "cache_read": 900, "cache_write": 0 });
        assert_eq!(lines(&ran, "turn_end")[0]["usage"], expected);
    }
}

#[test]
fn rounds_share_a_connection() {
    let rounds = (0..10).map(|round| calls("glob", json!({ "pattern": format!("{round}*") })));
    let model = Model::script(rounds.chain([says("done")]));
    ask(&model).exits(0);
    assert!(model.connections() <= 3, "{} connections", model.connections());
}

#[test]
fn messages_marks_the_system_prompt_and_the_end_of_history_for_caching() {
    let model = Model::script([calls("glob", json!({ "pattern": "*" })), says("done")]).api(Api::Messages);
    ask(&model).exits(0);
    for block in ["/system/0", "/messages/0/content/0", "/messages/2/content/0"] {
        assert_eq!(model.request(1).body.pointer(block).unwrap()["cache_control"]["type"], "ephemeral");
    }
}

#[test]
fn a_steer_follows_the_results() {
    for api in Api::ALL {
        let gate = Gate::new();
        let model =
            Model::script([thinks("Two.").runs("echo a").runs("echo b").waits(&gate), says("Tabs it is.")]).api(api);
        let mut term = Terminal::start(&model);
        term.submit("go");
        gate.reached();
        term.submit("use tabs").wait_for("(1 steered)");
        gate.open();
        term.wait_for("Tabs it is.");
        let next = model.request(1);
        assert!(
            matches!(&next.items[..], [.., Item::Result { .. }, Item::User(_), Item::User(text)] if text.contains("use tabs"))
        );
    }
}

#[test]
fn esc_closes_the_connection_and_leaves_a_valid_history() {
    for api in Api::ALL {
        let (silent, halfway) = (Gate::new(), Gate::new());
        let model = Model::script([
            nothing().after(&silent),
            thinks("Hm.").says("On and ").endlessly("on "),
            thinks("A call.").calls_raw("bash", r#"{"command": "touch ha"#).waits(&halfway),
            thinks("A sleep.").runs("echo as''leep; sleep 300").runs("touch second"),
            says("Hello again."),
        ])
        .api(api);
        let mut term = Terminal::start(&model);
        let stop = |term: &mut Terminal, count| {
            term.press(Key::Esc).wait_for_count("Interrupted (Esc)", count).wait_for_prompt();
        };

        term.submit("before the first byte");
        silent.reached();
        stop(&mut term, 1);
        stop(term.submit("in the text").wait_for("on on"), 2);
        term.submit("in a call");
        halfway.reached();
        stop(&mut term, 3);
        model.wait_for_disconnects(3);
        stop(term.submit("in a tool").wait_for("asleep"), 4);

        term.submit("hi").wait_for("Hello again.");
        assert_eq!(model.request(4).results().len(), 2);
        assert!(!term.scratch.exists("second"));
    }
}

#[test]
fn a_resumed_session_sends_its_signatures_back() {
    for api in Api::ALL {
        let glob = thinks("Look.").calls("glob", json!({ "pattern": "*" }));
        let model = Model::script([glob, thinks("Empty.").says("Nothing here."), says("Still nothing.")]).api(api);
        let scratch = Scratch::new();
        scratch.run(&model, &["-p", "look"]).exits(0);
        scratch.run(&model, &["-c", "-p", "again"]).exits(0);
        assert_eq!(model.request(2).thoughts(), ["Look.", "Empty."]);
        assert!(model.request(2).extends(&model.request(1)));
    }
}

#[test]
fn a_conversation_switches_between_all_dialects() {
    let glob = |round: usize| thinks("Private.").calls("glob", json!({ "pattern": format!("{round}*") }));
    let servers = Api::ALL.map(|api| Model::script([]).api(api));
    let scratch = Scratch::new();
    scratch.config(servers.iter().zip(Api::ALL).map(|(server, api)| server.provider(api.name())).collect::<String>());
    // Each dialect follows each other one.
    let order = [0, 1, 2, 0, 2, 1, 0];
    let mut script = String::new();
    for (round, index) in order.into_iter().enumerate() {
        servers[index].then([glob(round), says("Seen.")]);
        script += &format!("/model {}/mock\nlook\n", Api::ALL[index].name());
    }
    let mut run = crate::support::scratch::Running::start(scratch.steerline().args(["-m", "chat/mock"]));
    run.send(script).finish().exits(0);
    let last = servers[0].last_request();
    assert_eq!((last.results().len(), last.thoughts().len()), (order.len(), 1));
}

#[test]
fn one_dialects_reasoning_never_goes_to_another_under_the_same_name() {
    let scratch = Scratch::new();
    let first = Model::script([thinks("Signed.").says("One.")]).api(Api::Messages);
    scratch.run(&first, &["-p", "one"]).exits(0);
    let second = Model::script([says("Two.")]).api(Api::Responses);
    scratch.run(&second, &["-c", "-p", "two"]).exits(0);
    assert_eq!((second.request(0).assistant_texts(), second.request(0).thoughts()), (vec!["One."], vec![]));
}
