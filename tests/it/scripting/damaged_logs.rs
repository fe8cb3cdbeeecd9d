//! Crashes, damage and full disks.

use rustix::process::Signal;
use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};

#[test]
fn after_kill_9_in_mid_tool_all_that_finished_is_there_and_history_is_valid() {
    let scratch = Scratch::new();
    let model = Model::script([
        says("first answer"),
        runs("echo finished").calls("bash", json!({"command": "touch begun; sleep 300"})),
        says("back"),
    ]);
    let mut run = Running::start(scratch.command(&model).args(["--mode", "full"]));
    run.send("one\ntwo\n");
    assert!(eventually(|| scratch.exists("begun")));
    run.signal(Signal::KILL).wait();

    scratch.run(&model, &["-c", "-p", "hi"]).exits(0).prints("back");
    let request = model.request(2);
    assert_eq!(request.prompts(), ["one", "two", "hi"]);
    assert!(request.contains("first answer"));
    assert!(request.results()[0].contains("finished") && request.results()[1].contains("Interrupted"));
}

#[test]
fn after_kill_9_in_mid_stream_the_message_is_there() {
    let (scratch, model) = (Scratch::new(), Model::script([hangs(), says("back")]));
    let mut run = Running::start(&mut scratch.command(&model));
    run.send("precious\n");
    model.request(0);
    run.signal(Signal::KILL).wait();
    scratch.run(&model, &["-c", "-p", "hi"]).exits(0);
    assert!(model.request(1).contains("precious"));
}

#[test]
fn a_torn_or_zeroed_record_is_reported_and_later_turns_are_kept() {
    let torn = |log: &str| log[..log.len() - 20].to_owned();
    let zeroed = |log: &str| log.replacen("{\"type\":\"reply\"", "\0\0\0\0\n{\"type\":\"reply\"", 1);
    let headless = |log: &str| log[10..].to_owned();
    for damage in [torn, zeroed, headless] {
        let (scratch, model) = (Scratch::new(), Model::script([says("first"), says("second"), says("third")]));
        scratch.run(&model, &["-p", "one"]).exits(0);
        let log = scratch.logs().remove(0);
        scratch.write(&log, damage(&scratch.read(&log)));

        scratch.run(&model, &["-c", "-p", "two"]).exits(0).warns("Skipped 1 damaged record (line ");
        scratch.run(&model, &["-c", "-p", "three"]).exits(0);
        assert_eq!(model.request(2).prompts(), ["one", "two", "three"]);
        assert!(model.request(2).contains("first") && model.request(2).contains("second"));
    }
}

#[test]
fn a_log_of_a_newer_version_is_refused_untouched() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    scratch.run(&model, &["-p", "one"]).exits(0);
    let (log, newer) = (scratch.logs().remove(0), "{\"version\":2,\"shape\":\"unknown\"}\n{\"torn");
    scratch.write(&log, newer);
    scratch.run(&model, &["-c", "-p", "two"]).exits(2).warns("newer steerline");
    scratch.run(&model, &["-c", "--fork", "-p", "two"]).exits(2).warns("newer steerline");
    assert_eq!(scratch.run_alone(&["export"]).exits(2).stdout, "");
    scratch.run_alone(&["sessions"]).exits(0).prints("newer steerline");
    assert_eq!((scratch.read(&log).as_str(), scratch.logs().len()), (newer, 1));
}

/// A limit on the size of files stands in for a full disk: it too lets a write through in part.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_warns_and_the_log_catches_up_when_there_is_room() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let (scratch, model) = (Scratch::new(), Model::script([says("first"), says("second"), says("third")]));
    let mut run = Running::start(&mut scratch.command(&model));
    run.send("one\n/help\n").wait_for("/unqueue");
    let (log, roomy) = (scratch.logs().remove(0), getrlimit(Resource::Fsize));
    let full = Rlimit { current: Some(log.metadata().unwrap().len() + 10), ..roomy };
    prlimit(Some(run.pid()), Resource::Fsize, full).unwrap();
    run.send("two\n").wait_for("second").wait_for("File too large");
    prlimit(Some(run.pid()), Resource::Fsize, roomy).unwrap();
    run.send("three\n").finish().exits(0).prints("third");

    let lines = super::json_lines(&scratch.read(&log));
    let said: Vec<_> = lines.iter().filter(|line| line["type"] == "user").map(|line| &line["text"]).collect();
    assert_eq!(said, ["one", "two", "three"]);
}

#[test]
fn after_kill_9_at_any_round_the_log_holds_all_that_the_model_was_ever_sent() {
    for rounds in 0..6 {
        let scratch = Scratch::new();
        let busy = Model::always(answers(|request| {
            let path = format!("{}.txt", request.results().len());
            says("next").calls("write", json!({"path": path, "content": "x"})).calls("read", json!({"path": path}))
        }));
        let mut run = Running::start(&mut scratch.command(&busy));
        run.send("get busy\n");
        busy.request(rounds);
        run.signal(Signal::KILL).wait();

        let after = Model::script([says("back")]);
        scratch.run(&after, &["-c", "-p", "hi"]).exits(0);
        let (sent, resumed) = (busy.last_request(), after.request(0));
        assert!(
            resumed.contains("get busy") && resumed.results().starts_with(&sent.results()),
            "after {rounds} rounds"
        );
    }
}
