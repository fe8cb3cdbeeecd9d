//! Every flag, subcommand and exit code of 0.2.0 still works.

use std::sync::Arc;

use serde_json::json;

use super::events_of;
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};
use crate::support::terminal::{Signal, Terminal};

#[test]
fn help_and_version_print_in_both_spellings() {
    let scratch = Scratch::new();
    for flag in ["-h", "--help"] {
        scratch.run_alone(&[flag]).exits(0).prints("--resume");
    }
    for flag in ["-V", "--version"] {
        scratch.run_alone(&[flag]).exits(0).prints(concat!("steerline ", env!("CARGO_PKG_VERSION")));
    }
    scratch.run_alone(&["help", "send"]).exits(0).prints("--steer");
}

#[test]
fn a_message_comes_as_an_argument_or_on_stdin() {
    let (scratch, model) = (Scratch::new(), Model::always(says("The answer.")));
    for (args, input, message) in [
        (&["-p", "one"][..], "", "one"),
        (&["--print", "one"], "", "one"),
        (&["-p"], "piped", "piped"),
        (&["--stdin", "-p", "one"], "piped", "one\n\npiped"),
        (&["-p", "--", "-v fails"], "", "-v fails"),
    ] {
        assert_eq!(scratch.script(&model, args, input).exits(0).stdout, "The answer.\n");
        assert_eq!(model.last_request().prompts(), [message]);
    }
    scratch.run(&model, &["bare"]).exits(0).prints("The answer.");
    assert_eq!(model.last_request().prompts(), ["bare"]);
}

#[test]
fn flags_choose_the_server_the_dialect_and_the_model() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    for (api, flag, path) in [
        ("chat", "-m", "/v1/chat/completions"),
        ("messages", "--model", "/v1/messages"),
        ("responses", "-m", "/v1/responses"),
    ] {
        scratch.run_alone(&["--base-url", &model.url(), "--api", api, flag, NAME, "-p", "hi"]).exits(0);
        assert_eq!((model.last_request().path.as_str(), model.last_request().model()), (path, NAME));
    }
}

#[test]
fn flags_continue_resume_and_fork_a_session() {
    let (scratch, model) = (Arc::new(Scratch::new()), Model::always(says("ok")));
    let session = |args: &[&str]| {
        let ran = scratch.run(&model, &[&["--json"], args].concat()).exits(0);
        events_of(&ran, "session")[0]["id"].as_str().unwrap().to_owned()
    };
    let id = session(&["-p", "1"]);
    assert_eq!(session(&["-c", "-p", "2"]), id);
    assert_eq!(session(&["--continue", "-p", "3"]), id);
    assert_eq!(session(&["--resume", &id, "-p", "4"]), id);
    let mut term = Terminal::with(&model).scratch(&scratch).args(["--resume"]).spawn();
    term.answer("1").exchange("5").quit();
    assert_ne!(session(&["-c", "--fork", "-p", "6"]), id);
    assert_eq!(model.last_request().prompts(), ["1", "2", "3", "4", "5", "6"]);
}

#[test]
fn flags_choose_the_folder_the_config_trust_and_the_mode() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    scratch.write("mine.toml", "permissions.mode = 'ask'");
    scratch.write("inner/.steerline/config.toml", "permissions.mode = 'full'");
    let session =
        |args: &[&str]| events_of(&scratch.run(&model, &[&["--json"], args].concat()).exits(0), "session").remove(0);

    assert_eq!(session(&["-C", "inner"])["folder"], json!(scratch.path("inner")));
    assert_eq!(session(&["-C", "inner"])["mode"], "auto");
    assert_eq!(session(&["-C", "inner", "--trust"])["mode"], "full");
    assert_eq!(session(&["--config", "mine.toml"])["mode"], "ask");
    for mode in ["read-only", "ask", "auto", "full"] {
        assert_eq!(session(&["--mode", mode])["mode"], mode);
    }
}

#[test]
fn flags_turn_on_surveys_plain_text_reasoning_and_a_transcript() {
    let model = Model::script([thinks("First thought.\nSecond thought.\nThird thought.").says("The answer.")]);
    let mut term =
        Terminal::with(&model).args(["--survey", "--plain", "--verbose", "--transcript", "copy.txt"]).start();
    term.submit("hi").wait_for("The answer.").quit();
    assert!(model.request(0).tool("ask_user").is_some());
    assert!(term.shows("Second thought.") && !term.raw().contains("\x1b[K"), "{:?}", term.raw());
    assert!(term.scratch.read("copy.txt").contains("The answer."));
}

/// Only here can `--local` be given without its starting a download.
#[test]
fn global_flags_stand_on_either_side_of_a_subcommand() {
    let scratch = Scratch::new();
    for flags in [
        "--local",
        "-m mock --base-url http://127.0.0.1:0/v1 --api chat",
        "--mode ask --trust --plain --verbose --transcript copy.txt --config /dev/null -C .",
    ] {
        for line in [format!("{flags} sessions"), format!("sessions {flags}")] {
            scratch.run_alone(&line.split(' ').collect::<Vec<_>>()).exits(0);
        }
    }
}

#[test]
fn completions_man_and_doctor_print() {
    let (scratch, model) = (Scratch::new(), Model::script([calls("read", json!({"path": "notes.txt"}))]));
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        scratch.run_alone(&["completions", shell]).exits(0).prints("max-rounds");
    }
    scratch.run_alone(&["man"]).exits(0).prints(".TH steerline 1");
    scratch.run(&model.window(65_536), &["doctor"]).exits(0).prints(NAME);
    scratch.run_alone(&["doctor"]).exits(1);
}

#[test]
fn send_and_attach_reach_a_live_session() {
    let model = Model::always(says("Noted."));
    let mut term = Terminal::start(&model);
    let scratch = term.exchange("first").scratch.clone();
    let id = scratch.logs()[0].file_stem().unwrap().to_str().unwrap().to_owned();

    // The socket is made a moment after the first prompt.
    assert!(eventually(|| scratch.run_alone(&["send", "plain"]).code == Some(0)));
    scratch.run_alone(&["send", "--to", &id, "--steer", "steered"]).exits(0);
    Running::start(scratch.steerline().args(["send", "--queue"])).send("queued").finish().exits(0);
    let request = model.request_with("queued");
    assert!(request.contains("plain") && request.contains("steered"));

    let attached = [&["attach"][..], &["attach", &id]].map(|args| {
        let mut attached = Terminal::setup().scratch(&scratch).args(args.iter().copied()).start();
        let message = format!("after {}", args.join(" "));
        attached.exchange(&message);
        assert!(model.request_with(&message).contains("first"));
        attached
    });
    drop(attached);
}

#[test]
fn a_failed_turn_exits_1_bad_usage_or_config_2_and_a_limit_3() {
    let scratch = Scratch::new();
    scratch.run(&Model::script([fails(400, "no good")]), &["-p", "hi"]).exits(1);

    let model = Model::always(calls("glob", json!({"pattern": "*"})));
    scratch.run(&model, &["--max-rounds", "2", "-p", "go"]).exits(3);
    assert_eq!(model.requests().len(), 2);

    scratch.run(&model, &["--no-such-flag"]).exits(2);
    scratch.run(&model, &["--resume", "no-such-id", "-p", "hi"]).exits(2);
    scratch.config("not toml").run(&model, &["-p", "hi"]).exits(2);
}

#[test]
fn a_signal_exits_128_plus_its_number() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (scratch, model) = (Scratch::new(), Model::script([hangs()]));
        let mut running = Running::start(scratch.command(&model).args(["-p", "hi"]));
        running.end_input();
        model.request(0);
        running.signal(signal).wait().exits(code);
    }
}
