//! Typing during a turn, vi keys, completion, `!!COMMAND`, and help.

use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

fn working(model: &Model) -> Terminal {
    let mut term = Terminal::start(model);
    term.submit("the first message").wait_for_row("Working…");
    term
}

#[test]
fn during_a_turn_a_draft_has_its_own_rows_with_yank_and_undo() {
    let model = Model::script([hangs()]);
    let mut term = working(&model);
    term.type_text("one\ntwo\nthree").wait_for("the server\n> one\ntwo\nthree");
    term.press(Key::Ctrl('w')).press(Key::Up).press(Key::Ctrl('y')).wait_for("> one\nthreetwo").wait_for_row("three");
    term.press(Key::Ctrl('_')).press(Key::Ctrl('_')).wait_for("> one\ntwo\nthree").press(Key::Up).press(Key::Enter);
    term.wait_for("> the first message\n> one\ntwo\nthree (1 steered)\nWorking… (1 steered)");
    assert_eq!(term.count("two"), 1, "{}", term.screen());
}

#[test]
fn during_a_turn_ctrl_r_searches_and_esc_still_stops() {
    let model = Model::script([hangs()]);
    let mut term = working(&model);
    term.submit("second").type_text("mine").press(Key::Ctrl('r')).send("fir");
    term.wait_for_row("(reverse-i-search)`fir': the first message").press(Key::Enter).wait_for("message (2 steered)");
    term.type_text("kept").press(Key::Ctrl('r')).send("sec").wait_for("`sec': second");
    term.press(Key::Esc).wait_for("Interrupted").wait_for_row("> kept");
}

#[test]
fn a_long_paste_is_a_label_that_is_sent_or_deleted_whole() {
    let (model, log) = (Model::script([says("ok")]), "a line\n".repeat(30));
    let mut term = Terminal::start(&model);
    term.type_text("see ").paste(&log).wait_for_row("> see [paste 1: 30 lines]");
    term.press(Key::Backspace).wait_for_row("> see ").paste(&log).submit("why?").wait_for("ok");
    assert_eq!(model.last_request().prompts(), [format!("see {log}why?")]);
    assert!(!term.shows("a line"));

    term.wait_for_prompt().paste(&log).wait_for("[paste 3").press(Key::Left).send("x").press(Key::Enter);
    term.wait_for("label was edited").press(Key::Ctrl('c')).wait_for_prompt().press(Key::Up).wait_for("a line\na line");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn vi_keys_edit_the_idle_prompt_and_esc_stops_a_turn() {
    let settings = [
        ("../home/.inputrc", "set editing-mode vi\n"),
        ("../home/.config/steerline/config.toml", "[settings]\nedit_mode = \"vi\""),
    ];
    for (path, text) in settings {
        let model = Model::always(hangs());
        let mut term = Terminal::with(&model).file(path, text).start();
        term.type_text("one two three").press(Key::Esc).wait_for_row("> one two thre");
        term.send("0d").send("wcwfour").wait_for_row("> four").press(Key::Esc).wait_for_row("> fou");
        // An unfinished command must not swallow the Enter.
        term.send("d").press(Key::Enter).wait_for_row("Working…");
        assert_eq!(model.request(0).prompts(), ["four three"]);
        term.press(Key::Esc).wait_for("Interrupted").wait_for_prompt();
        term.send("\x1bk").wait_for_row("> four three").send("0iand ").wait_for("> and four three");
    }
}

#[test]
fn tab_completes_choices_task_ids_and_files_anywhere() {
    let model = Model::always(hangs());
    let mut term = Terminal::with(&model).file("src/deep/parser.rs", "fn a() {}\n").start();
    term.exchange("/bg dig");
    for (typed, completed) in
        [("/mode r", "/mode read-only "), ("/tasks ", "/tasks t1 "), ("/help st", "/help steering ")]
    {
        term.type_text(typed)
            .press(Key::Tab)
            .wait_for_row(&format!("> {completed}"))
            .press(Key::Ctrl('c'))
            .wait_for_prompt();
    }
    term.type_text("see @pars").press(Key::Tab).wait_for_row("> see @src/deep/parser.rs ");
    term.submit("@src/praser.rs @ada @app.route @types/node").wait_for("Attached src/deep/parser.rs (1 line)");
    term.wait_for("@src/praser.rs names no file, so it is sent only as text. Did you mean @src/deep/parser.rs?");
    assert_eq!(term.count("names no file"), 1);
}

#[test]
fn a_double_bang_hands_over_the_terminal_and_tells_the_model_nothing() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::start(&model);
    term.submit("!!test -t 0 && printf 'name: ' && read name && printf $name$name").wait_for_row("name: ");
    assert!(term.has_first_modes());
    term.send("ada\r").wait_for("adaada").wait_for_prompt();
    term.submit("!!printf 'ready: '; read never").wait_for_row("ready: ").press(Key::Ctrl('c'));
    term.wait_for("The command ended with signal").wait_for_prompt().submit("go");
    assert!(!model.request(0).contains("adaada") && term.shows("adaada") && !term.shows("/exit quits"));
    term.submit("!!ls").wait_for("needs an idle conversation").wait_for_row("> !!ls");
}

#[test]
fn help_fits_a_small_window_and_explains_a_topic() {
    let own = |number| format!("../home/.config/steerline/commands/a-command-of-mine-{number}.md");
    let setup = (0..40).fold(Terminal::with(&Model::script([])), |setup, number| setup.file(&own(number), "Do it."));
    let mut term = setup.start();
    let screen = term.exchange("/help").screen();
    let help: Vec<_> = screen.lines().skip_while(|line| *line != "> /help").collect();
    assert!(help.len() <= 24 && help.iter().all(|line| line.len() < 80), "{screen}");
    term.wait_for("\nsteering      /steer /queue").exchange("/help tasks").wait_for("start a task for each line");
    term.exchange("/help /pause").wait_for("hold the turn").exchange("/help yours").wait_for("mine-39");
    term.exchange("/help steerin").wait_for("Did you mean /help steering?");
    term.exchange("/help sandbox").wait_for("There is no help on sandbox.");
}

#[test]
fn a_command_that_the_overview_leaves_out_is_in_the_help_of_its_group() {
    let mut term = Terminal::start(&Model::script([]));
    assert!(!term.exchange("/help").shows("/keep"));
    term.exchange("/help tasks").wait_for("/keep ID").exchange("/help bg").wait_for("work in a copy");
    term.exchange("/context").wait_for("Did you mean /usage?");
}

#[test]
fn a_bare_exit_gets_a_hint_and_is_sent_if_entered_again() {
    let model = Model::script([says("Bye.")]);
    let mut term = Terminal::start(&model);
    term.exchange("help").wait_for("/help lists").exchange("exit").wait_for("/exit leaves");
    assert!(model.requests().is_empty());
    term.exchange("exit").wait_for("Bye.");
    assert_eq!(model.last_request().prompts(), ["exit"]);
}
