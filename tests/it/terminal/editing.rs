//! Writing a message: the prompt, history, completion, pastes and the editor.

use std::os::unix::fs::PermissionsExt;

use crate::support::model::*;
use crate::support::terminal::{Key, Signal, Terminal};

#[test]
fn a_line_is_edited_and_sent_with_an_ordinary_enter() {
    let model = Model::script([says("Hello.")]);
    let mut term = Terminal::start(&model);
    term.type_text("world junk").press(Key::Ctrl('w')).press(Key::Backspace).press(Key::Ctrl('a'));
    term.send("héllo 日本 \r").wait_for("Hello.").wait_for_prompt();
    assert_eq!(model.last_request().prompts(), ["héllo 日本 world"]);
    assert_eq!(term.count("> héllo 日本 world"), 1, "{}", term.screen());
}

#[test]
fn alt_enter_and_a_backslash_start_new_lines() {
    let model = Model::script([says("ok")]);
    let mut term = Terminal::start(&model);
    term.type_text("one").press(Key::AltEnter).type_text("two\\").press(Key::Enter).submit("three").wait_for("ok");
    assert_eq!(model.last_request().prompts(), ["one\ntwo\nthree"]);
    assert!(term.shows("> one\ntwo\nthree\nok"), "{}", term.screen());
}

#[test]
fn idle_esc_does_nothing_and_ctrl_c_clears_then_hints() {
    let mut term = Terminal::start(&Model::script([]));
    term.type_text("draft").send("\x1b\x03").wait_for_prompt();
    term.press(Key::Ctrl('c')).wait_for("Ctrl+D");
    term.signal(Signal::INT).wait_for_count("Ctrl+D", 2).quit();
    assert!(!term.shows("Interrupted") && !term.shows("draft"), "{}", term.screen());
}

#[test]
fn history_is_private_and_survives_a_crash() {
    let model = Model::always(says("ok"));
    let mut first = Terminal::start(&model);
    first.exchange("find the needle").exchange("two\nlines").signal(Signal::KILL).exit_code();
    assert_eq!(first.scratch.data().join("history").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let mut term = Terminal::with(&model).scratch(&first.scratch).start();
    term.type_text("kept").press(Key::Up).wait_for("> two\nlines").press(Key::Up).wait_for_row("> find the needle");
    term.press(Key::Down).press(Key::Down).wait_for_row("> kept").press(Key::Ctrl('c')).wait_for_prompt();
    term.press(Key::Ctrl('r')).send("need").wait_for("find the needle").press(Key::Enter).wait_for("ok");
    assert_eq!(model.last_request().prompts(), ["find the needle"]);
}

#[test]
fn a_history_that_cannot_be_saved_warns_once_and_still_recalls() {
    let setup = Terminal::with(&Model::script([])).file("../home/.local/share/steerline/history/in-the-way", "");
    let mut term = setup.start();
    term.exchange("/tasks").exchange("/queue").press(Key::Up).press(Key::Up).wait_for_row("> /tasks");
    assert_eq!(term.count("history can't be saved"), 1);
}

#[test]
fn tab_completes_commands_and_attachments() {
    let model = Model::script([says("ok")]);
    let mut term = Terminal::with(&model).file("my notes/to do.txt", "buy milk").start();
    term.type_text("/mod").press(Key::Tab).press(Key::Tab).wait_for("/mode  /model").wait_for_row("> /mode");
    term.press(Key::Ctrl('u')).type_text("see @m").press(Key::Tab).press(Key::Tab);
    term.wait_for_row("> see @\"my notes/to do.txt\" ").press(Key::Enter);
    assert!(model.request(0).contains("buy milk"));
}

#[test]
fn help_and_an_unknown_command_reach_no_model() {
    let mut term = Terminal::start(&Model::script([]));
    term.exchange("/hlep").wait_for("Did you mean /help?").exchange("/help").wait_for("/followup-behavior");
}

#[test]
fn a_paste_is_one_draft_with_or_without_markers() {
    let numbered = |lines| (0..lines).map(|number| format!("line\t{number:040}\n")).collect::<String>();
    for text in [0, 2500, 25_000].map(|lines| format!("first\n/new\n{}the end", numbered(lines))) {
        for is_marked in [true, false] {
            let model = Model::script([says("Got it.")]).window(10_000_000);
            let mut term = Terminal::start(&model);
            if is_marked {
                term.paste(&text);
            } else {
                term.send(text.replace('\n', "\r"));
            }
            term.wait_until("the paste's end", |term| {
                ["the end", " lines]"].iter().any(|end| term.row().ends_with(end))
            })
            .type_text("!");
            assert!(model.requests().is_empty() && term.raw().len() < 20_000, "{}", term.screen());
            term.press(Key::Enter);
            assert!(model.request(0).prompts() == [format!("{text}!")]);
        }
    }
}

#[test]
fn a_resize_in_the_middle_of_a_paste_loses_nothing() {
    let model = Model::script([says("ok")]);
    let mut term = Terminal::start(&model);
    term.send("\x1b[200~one\rtw").resize(50, 20).send("o\rthree\x1b[201~").submit("!");
    assert_eq!(model.request(0).prompts(), ["one\ntwo\nthree!"]);
}

#[test]
fn the_editor_gets_the_keyboard_and_its_text_becomes_the_draft() {
    let model = Model::script([says("ok")]);
    let editor = r#"printf 'editing: '; read line; echo "$line, edited" >> "$1""#;
    let mut term = Terminal::with(&model).file("editor", editor).env("EDITOR", "sh editor").start();
    term.submit("/editor").wait_for_row("editing: ");
    assert!(term.has_first_modes());
    term.send("typed\r").wait_for_row("> typed, edited");
    assert!(model.requests().is_empty());

    term.press(Key::Ctrl('x')).press(Key::Ctrl('e')).wait_for_row("editing: ").send(" twice\r");
    term.wait_for_row("> typed, editedtwice, edited").press(Key::Enter).wait_for("ok");
}

#[test]
fn an_editor_that_fails_leaves_the_draft() {
    let mut term = Terminal::with(&Model::script([])).env("VISUAL", "false").start();
    term.type_text("kept").press(Key::Ctrl('x')).press(Key::Ctrl('e')).wait_for("`false` ended").wait_for_row("> kept");
}

#[test]
fn every_key_arrives_while_notices_take_the_prompt_back() {
    let model = Model::always(says("done").pauses(std::time::Duration::from_millis(5)));
    let tasks: String = (0..60).map(|number| format!("job {number}\n")).collect();
    let mut term = Terminal::with(&model).mode("full").file("jobs", tasks).start();
    term.submit("/batch jobs");
    let text = "the quick brown fox ".repeat(10) + "ends";
    for c in text.chars() {
        term.send(c.to_string());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    term.wait_for("Batch of 60").submit("!").wait_for(&format!("\n> {text}!\n"));
    assert_eq!((term.count("> the quick"), term.count(" completed: done")), (1, 60), "{}", term.screen());
}

#[test]
fn taking_the_prompt_back_erases_just_the_draft_wherever_it_wraps() {
    let mut term = Terminal::with(&Model::script([])).size(20, 10).file("a1", "").file("a2", "").start();
    let mut expected = term.screen().trim_end_matches("> ").to_owned();
    for filler in (12..=18).chain(34..=38).flat_map(|width| ["x".repeat(width), "日".repeat(width / 2)]) {
        term.type_text(&format!("{filler} a")).press(Key::Tab).press(Key::Ctrl('a')).press(Key::Ctrl('c'));
        expected += "a1  a2\n";
        term.wait_until("a clean screen", |term| term.screen() == format!("{expected}> "));
    }
}

#[test]
fn an_editor_that_saves_latin_1_gets_a_warning() {
    let editor = r#"printf 'caf\351' > "$1""#;
    let mut term = Terminal::with(&Model::script([])).file("editor", editor).env("EDITOR", "sh editor").start();
    term.submit("/editor").wait_for("line 1 has bytes that are not valid UTF-8");
}
