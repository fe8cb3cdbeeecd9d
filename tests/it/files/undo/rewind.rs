//! `/rewind`, and the undo history of a fork.

use super::*;

fn two_turns() -> (Arc<Scratch>, Model) {
    let model = Model::script([writes("one", "1"), says("first done"), runs("echo 2 >two"), says("second done")]);
    let (scratch, model) = (Arc::new(Scratch::new()), model.otherwise(says("ok")));
    scratch.script(&model, &FULL, "make one\nmake two\n").exits(0);
    (scratch, model)
}

#[test]
fn the_conversation_and_the_files_go_back_and_the_old_line_can_be_resumed() {
    let (scratch, model) = two_turns();
    let old = scratch.logs()[0].file_stem().unwrap().to_str().unwrap().to_owned();
    let mut term = Terminal::with(&model).mode("full").args(["-c"]).scratch(&scratch).start();
    term.submit("/rewind").wait_for("make one  [one]").wait_for("make two  [two]").answer("2");
    term.wait_for("delete two").answer("y").wait_for(&format!("/resume {old}")).wait_for_row("> make two");
    assert!(scratch.exists("one") && !scratch.exists("two"));

    term.type_text(" again").press(Key::Enter).wait_for("ok\n").wait_for_prompt();
    let request = model.last_request();
    assert_eq!(request.prompts(), ["make one", "make two again"]);
    assert!(request.extends(&model.request(1)) && !request.contains("second done"));

    term.exchange(&format!("/resume {old}")).submit("/redo").answer("y").wait_for("brought back two");
}

#[test]
fn the_chat_or_the_files_can_go_back_alone() {
    let (scratch, model) = two_turns();
    scratch.script(&model, &["-c"], "/rewind 2 chat\ny\nnext\n").exits(0);
    assert!(scratch.exists("two") && model.last_request().contains("kept the files"));
    assert!(!model.last_request().contains("second done"));

    scratch.script(&model, &["-c"], "/rewind 1 files\ny\nnext\n").exits(0);
    assert!(!scratch.exists("one") && !scratch.exists("two"));
    assert!(model.last_request().contains("first done") && model.last_request().contains("deleted two"));
}

#[test]
fn it_reaches_back_across_a_compaction_and_to_the_very_start() {
    let (scratch, model) = two_turns();
    scratch.script(&model, &["-c"], "/compact\nthird\n/rewind 2\ny\nnext\n").prints("Compacted");
    assert_eq!(model.last_request().prompts(), ["make one", "next"]);
    scratch.script(&model, &["-c"], "/rewind 1\ny\nafresh\n").exits(0);
    assert_eq!(model.last_request().prompts(), ["afresh"]);
    assert!(!scratch.exists("one"));
}

#[test]
fn a_script_must_say_yes_and_name_a_message_that_exists() {
    let (scratch, model) = two_turns();
    let ran = scratch.script(&model, &["-c"], "/rewind 1\n/rewind 3\n/rewind 1 all\n");
    ran.prints("There is no message 3: you have sent 2 messages.").prints("Usage: /rewind [N [chat|files]]");
    assert!(scratch.exists("one") && scratch.logs().len() == 1);
}

#[test]
fn the_users_own_rewind_command_keeps_its_name() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
    scratch.write(scratch.config_file().with_file_name("commands/rewind.md"), "Wind the tape back.");
    scratch.script(&model, &[], "/rewind\n/steerline:rewind\n").prints("1. /rewind");
    assert!(model.last_request().contains("Wind the tape back."));
}

#[test]
fn a_fork_inherits_the_undo_history() {
    let (scratch, model) = two_turns();
    scratch.script(&model, &["-c", "--fork"], "/undo\ny\n").prints("Undid the turn \"make two\"");
    assert!(scratch.exists("one") && !scratch.exists("two"));
}

#[test]
fn the_key_of_the_prompt_cache_stays_the_same() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")).api(Api::Responses));
    scratch.script(&model, &[], "one\ntwo\n/rewind 2\ny\nthree\n").exits(0);
    scratch.script(&model, &["-c"], "four\n").exits(0);
    let key = |number| model.request(number).body["prompt_cache_key"].as_str().unwrap().to_owned();
    assert_eq!([key(2), key(3)], [key(0), key(0)]);
}
