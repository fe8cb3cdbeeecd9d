//! `steerline < script`.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};

#[test]
fn each_line_gets_its_own_turn_however_the_file_was_saved() {
    let utf16: Vec<u8> = "\u{feff}café\r\ntwo\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for script in ["\u{feff}café\r\n\r\n  \r\ntwo".as_bytes(), "café\rtwo\r".as_bytes(), &utf16] {
        let (scratch, model) = (Scratch::new(), Model::script([says("1"), says("2")]));
        scratch.script(&model, &[], script).exits(0);
        assert_eq!(model.request(0).prompts(), ["café"]);
        assert_eq!(model.request(1).prompts(), ["café", "two"]);
    }
}

#[test]
fn the_transcript_is_plain_text_in_order() {
    let scratch = Scratch::new();
    scratch.write("note.txt", "42\r\n");
    let model = Model::script([calls("read", json!({"path": "note.txt"})), says("It is \x1b[1m42.\r\n")]);
    let ran = scratch.script(&model, &["--transcript", "copy.txt"], "look\n/tasks\n!echo mine\n").exits(0);
    let at = ["> look\n", "note.txt", "It is 42.\n", "> /tasks\n", "> !echo mine\n"].map(|text| ran.stdout.find(text));
    assert!(at[0].is_some() && at.is_sorted(), "{}", ran.stdout);
    assert!(!ran.stdout.contains(['\x1b', '\r']) && ran.stderr.is_empty(), "{ran:?}");
    assert_eq!(scratch.read("copy.txt"), ran.stdout);
}

#[test]
fn a_slip_is_never_sent_but_a_path_is() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    let ran = scratch.script(&model, &[], "/taks\n/mode yolo\n/editor\n/usr/bin/env fails\n").exits(0);
    ran.warns("Did you mean /tasks?").warns("read-only, ask, auto, full").warns("needs a terminal");
    assert_eq!(model.request(0).prompts(), ["/usr/bin/env fails"]);
}

#[test]
fn a_failed_turn_sets_the_exit_code_and_the_script_goes_on() {
    let (scratch, model) = (Scratch::new(), Model::script([fails(400, "no good"), says("better")]));
    scratch.script(&model, &[], "one\ntwo\n").exits(1).warns("no good").prints("no good").prints("better");
}

#[test]
fn nothing_after_exit_is_sent() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    Running::start(&mut scratch.command(&model)).send("/exit\nhello\n").wait().exits(0);
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn the_end_of_input_waits_for_tasks() {
    let (scratch, gate) = (Scratch::new(), Gate::new());
    let model = Model::script([]).route("dig", [says("found it").after(&gate)]);
    let mut run = Running::start(&mut scratch.command(&model));
    run.send("/bg dig\n/tasks\n").end_input().wait_for("running");
    gate.open();
    run.wait().exits(0).prints("t1 completed: found it");
}

#[test]
fn a_confirmation_takes_a_yes_or_no_and_otherwise_the_command_was_the_consent() {
    let (scratch, model) = (Scratch::new(), Model::script([says("hello")]).route("dig", [hangs()]));
    let ran = scratch.script(&model, &[], "/bg dig\n/new\nNo\n/tasks\n/new\n\nhowdy\n").exits(0);
    ran.prints("[y/N] No\n").prints("running").prints("[y/N] y\n").prints("hello");
    assert_eq!(model.request_with("howdy").prompts(), ["howdy"]);
}

#[test]
fn the_end_of_input_confirms_too() {
    let scratch = Scratch::new();
    let model = Model::script([calls("write", json!({"path": "made.txt", "content": "x"})), says("made")]);
    scratch.script(&model, &[], "make it\n/undo").exits(0).prints("[y/N] y\n");
    assert!(!scratch.exists("made.txt"));
}

#[test]
fn batch_takes_the_lines_up_to_an_empty_one_or_the_end() {
    let scratch = Scratch::new();
    let model = Model::always(answers(|request| says(format!("did {}", request.prompts()[0]).as_str())));
    let ran = scratch.script(&model, &[], "/batch\nred\ngreen\n\n/batch\nblue").exits(0);
    ran.prints("t1 completed: did red").prints("t2 completed: did green").prints("t3 completed: did blue");
}

#[test]
fn a_numbered_list_takes_the_next_line_and_a_wrong_answer_swallows_no_more() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    scratch.run(&model, &["-p", "earlier"]).exits(0);
    scratch.script(&model, &[], "/resume\n1\nlater\n").exits(0);
    assert_eq!(model.request(1).prompts(), ["earlier", "later"]);
    scratch.script(&model, &[], "/resume\n99\nfresh\n").exits(0);
    assert_eq!(model.request(2).prompts(), ["fresh"]);
}
