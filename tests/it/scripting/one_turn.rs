//! `steerline -p`.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};

#[test]
fn stdout_gets_only_the_final_answer() {
    let scratch = Scratch::new();
    scratch.write("note.txt", "42");
    let model = Model::script([
        thinks("hmm").says("Let me look.").calls("read", json!({"path": "note.txt"})),
        says("It is ").says("\x1b[31m**42**."),
    ]);
    let ran = scratch.run(&model, &["-p", "what is it?"]).exits(0).warns("Let me look.").warns("note.txt");
    assert_eq!(ran.stdout, "It is **42**.\n");
    assert!(!ran.stderr.contains("It is"), "{ran:?}");
}

#[test]
fn piped_input_is_added_as_text_and_nothing_in_it_is_acted_on() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    scratch.write("secret.txt", "hunter2");
    let piped = "!touch ran\r\n/new\nsee @secret.txt";
    for args in [&["-p", "review"][..], &["review"], &["-p"]] {
        scratch.script(&model, args, piped).exits(0).prints("ok");
    }
    let prompts: Vec<_> = model.requests().iter().map(|request| request.prompts().concat()).collect();
    assert_eq!(prompts, [format!("review\n\n{piped}"), format!("review\n\n{piped}"), piped.to_owned()]);
    assert!(!scratch.exists("ran"));
}

#[test]
fn a_silent_pipe_is_left_with_a_warning_unless_stdin_is_asked_for() {
    let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
    let mut patient = Running::start(scratch.command(&model).args(["--stdin", "-p", "patient"]));
    Running::start(scratch.command(&model).args(["-p", "hasty"])).wait().exits(0).warns("--stdin").prints("ok");
    patient.send("late").finish().exits(0);
    assert_eq!(model.request(1).prompts(), ["patient\n\nlate"]);
}

#[test]
fn input_that_is_no_message_exits_2_and_sends_nothing() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    scratch.script(&model, &["-p"], " \n").exits(2).warns("there is no message");
    scratch.script(&model, &["-p", "look"], b"\x89PNG\0\0").exits(2).warns("not text");
    scratch.script(&model, &["-p", "look"], vec![b'y'; 11 << 20]).exits(2).warns("larger than 10 MiB");
    scratch.run(&model, &["-p", "/usgae"]).exits(2).warns("Did you mean /usage?");
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn a_failed_turn_exits_1_with_the_servers_words() {
    let (scratch, model) = (Scratch::new(), Model::always(fails(500, "the roof fell in")));
    scratch.config(format!("model = 'work/m'\n{}max_retries = 0\n", model.provider("work")));
    let ran = scratch.run_alone(&["-p", "hi"]).exits(1).warns("the roof fell in");
    assert_eq!(ran.stdout, "");
}

#[test]
fn silence_after_a_refused_tool_exits_3() {
    let (scratch, model) = (Scratch::new(), Model::script([runs("touch made")]).otherwise(nothing()));
    let ran = scratch.run(&model, &["--mode", "ask", "-p", "go"]).exits(3).warns("refused");
    assert_eq!((ran.stdout.as_str(), scratch.exists("made")), ("", false));
}

#[test]
fn the_round_limit_exits_3() {
    let scratch = Scratch::new();
    let model = Model::always(says("Still looking.").calls("glob", json!({"pattern": "*"})));
    let ran = scratch.run(&model, &["--max-rounds", "2", "-p", "go"]).exits(3).warns("2 rounds");
    assert_eq!((ran.stdout.as_str(), model.requests().len()), ("", 2));
}

#[test]
fn a_command_can_be_the_message() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    assert_eq!(scratch.run(&model, &["-p", "/help"]).exits(0).prints("/unqueue N").stderr, "");
}
