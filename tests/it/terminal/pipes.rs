//! A conversation whose stdout is a pipe or a file, and `--transcript`.

use crate::support::model::*;
use crate::support::terminal::{Key, Setup, Terminal};

/// Holds a turn with an approval, and checks the screen and the file `log`.
fn converse(setup: impl FnOnce(Setup) -> Setup) {
    let model = Model::script([runs("echo $((6 * 7))"), streams(["It is ", "**42**\x1b[31m", "."])]);
    let mut term = setup(Terminal::with(&model).mode("ask")).start();
    term.submit("work it out").wait_for("y yes").answer("y").wait_for("It is ").wait_for("context ");
    term.wait_until("the prompt", |term| term.screen().contains("\n> ")).press(Key::Ctrl('d')).exit_code();
    assert_eq!((term.count("work it out"), term.count("It is")), (1, 1), "{}", term.screen());

    let log = term.scratch.read("log");
    assert!(log.contains("\n> work it out\ntool: bash echo $((6 * 7))\n"), "{log}");
    assert!(
        log.contains("\nRun this command?")
            && ["allow> y", "Run this", "y yes"].iter().all(|text| term.count(text) == 1),
        "{log}\n{}",
        term.screen()
    );
    assert!(log.contains("allow> y\n  42\n\nIt is **42**.\n"), "{log}");
    assert!(!log.contains(['\x1b', '\r', '\x07']) && !log.contains("Working"), "{log:?}");
}

#[test]
fn through_tee_prompts_are_visible_and_the_log_is_plain() {
    converse(|setup| setup.in_shell(r#""$@" | tee log"#));
}

#[test]
fn through_tee_a_dumb_terminal_shows_each_line_once() {
    converse(|setup| setup.env("TERM", "dumb").in_shell(r#""$@" | tee log"#));
}

#[test]
fn through_tee_a_diff_shows_once_and_a_slow_paragraph_shows_as_it_comes() {
    let (gate, write) = (Gate::new(), serde_json::json!({"path": "a", "content": "new line\n"}));
    let model = Model::script([calls("write", write), says("So far").waits(&gate).says(", so good.")]);
    let mut term = Terminal::with(&model).mode("ask").in_shell(r#""$@" | tee log"#).start();
    term.submit("go").wait_for("+new line").answer("y").wait_for("So far\nWorking…");
    gate.open();
    term.wait_for("context ").wait_for_prompt();
    assert_eq!((term.count("+new line"), term.count("So far")), (1, 1), "{}", term.screen());
    assert!(term.scratch.read("log").contains("+new line\nWrite "));
}

#[test]
fn through_tee_a_question_with_a_tab_and_a_wide_line_shows_whole_and_once() {
    let write = serde_json::json!({"path": "a", "content": format!("\tindented\n{}END\n", "x".repeat(100))});
    let model = Model::script([calls("write", write), says("Done.")]);
    let mut term = Terminal::with(&model).mode("ask").size(80, 24).in_shell(r#""$@" | tee log"#).start();
    term.submit("go").wait_for("xEND").answer("y").wait_for("context ").wait_for_prompt();
    assert_eq!(["indented", "xEND", "Write "].map(|text| term.count(text)), [1, 1, 1], "{}", term.screen());
}

#[test]
fn redirected_to_a_file_the_screen_still_shows_everything() {
    converse(|setup| setup.in_shell(r#""$@" > log"#));
}

#[test]
fn a_transcript_is_plain() {
    converse(|setup| setup.args(["--transcript", "log"]));
}

#[test]
fn a_transcript_holds_commands_and_answers_before_what_they_led_to() {
    let model = Model::script([runs("echo ran"), says("Done.")]);
    let mut term = Terminal::with(&model).mode("ask").args(["--transcript", "log"]).start();
    term.exchange("/tasks").exchange("!echo mine").submit("go").answer("y").wait_for("Done.").quit();
    let log = term.scratch.read("log");
    assert!(log.contains("\n> /tasks\nNo tasks.\n> !echo mine\nmine\n"), "{log}");
    assert!(log.contains("\nallow> y\n  ran\n"), "{log}");
}

#[test]
fn a_reader_that_leaves_ends_the_session_quietly() {
    let model = Model::script([says("a\n").endlessly("b\n")]);
    let mut term = Terminal::with(&model).args(["go"]).in_shell(r#"{ "$@"; echo $? >code; } | head -n 5"#).spawn();
    term.exit_code();
    assert_eq!(term.scratch.read("code"), "0\n");
    assert!(term.has_first_modes() && !term.shows("error"), "{}", term.screen());
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_warns_and_the_conversation_goes_on() {
    let model = Model::script([says("Hello.")]);
    let mut term = Terminal::with(&model).args(["--transcript", "/dev/full"]).in_shell(r#""$@" >/dev/full"#).start();
    term.exchange("hi").wait_for("Hello.").wait_for("stdout can't be written").wait_for("the transcript ends here");
}
