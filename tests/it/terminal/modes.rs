//! The terminal's modes, signals, and terminals that go away.

use crate::support::model::*;
use crate::support::scratch::eventually;
use crate::support::terminal::{Key, Signal, Terminal};

#[test]
fn modes_are_restored_on_every_way_out() {
    type Way = fn(&mut Terminal) -> &mut Terminal;
    let ways: [(Way, i32); 6] = [
        (|term| term.press(Key::Ctrl('d')), 0),
        (|term| term.submit("/exit"), 0),
        (|term| term.type_text("draft").signal(Signal::TERM), 143),
        (|term| term.submit("go").wait_for_row("Working…").signal(Signal::TERM), 143),
        (|term| term.signal(Signal::QUIT), 131),
        (|term| term.signal(Signal::HUP), 129),
    ];
    for (leave, code) in ways {
        let model = Model::always(hangs());
        let mut term = Terminal::start(&model);
        assert!(!term.has_first_modes());
        assert_eq!(leave(&mut term).exit_code(), Some(code));
        assert!(term.has_first_modes() && !term.shows("Working"), "after {code}:\n{}", term.screen());
    }
}

#[test]
fn modes_are_restored_when_set_up_fails() {
    let mut term = Terminal::with(&Model::script([])).args(["--resume", "nothing-like-it"]).spawn();
    assert_eq!(term.exit_code(), Some(2));
    assert!(term.has_first_modes() && term.shows("nothing-like-it"), "{}", term.screen());
}

#[test]
fn ctrl_z_restores_the_modes_and_fg_sets_them_again() {
    let model = Model::script([says("Back.")]);
    let job = r#"set -m; "$@"; printf 'stopped: '; read line; fg >/dev/null"#;
    let mut term = Terminal::with(&model).in_shell(job).start();
    term.type_text("draft").press(Key::Ctrl('z')).wait_for_row("stopped: ");
    assert!(term.has_first_modes());
    term.send("\r").wait_for_row("> draft");
    assert!(!term.has_first_modes());
    term.submit("!").wait_for("Back.").quit();
}

#[test]
fn a_terminal_that_is_not_read_holds_up_neither_a_cancel_nor_sigterm() {
    let gate = Gate::new();
    let model = Model::script([says("flood\n".repeat(50_000)).waits(&gate).hangs()]);
    let mut term = Terminal::start(&model);
    term.freeze(true).send("go\r");
    gate.reached().open();
    term.wait_until("the terminal to fill up", Terminal::is_full).press(Key::Esc);
    model.wait_for_disconnects(1);
    assert_eq!(term.signal(Signal::TERM).exit_code(), Some(143));
}

#[test]
fn a_hang_up_ends_the_work_unless_it_is_to_go_on() {
    let model = Model::script([runs("sleep 300")]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_until("the command", |term| term.surviving_processes().contains(&"sleep 300".into()));
    assert_eq!(term.hang_up().exit_code(), Some(129));
    assert!(eventually(|| term.surviving_processes().is_empty()));

    let gate = Gate::new();
    let model = Model::script([runs("touch made").after(&gate), says("Done.")]);
    let mut term = Terminal::with(&model).mode("full").env("SSH_TTY", "/dev/pts/0").start();
    term.submit("go");
    gate.reached();
    term.hang_up();
    gate.open();
    term.exit_code();
    assert!(term.scratch.exists("made") && model.requests().len() == 2);
}

#[test]
fn a_draft_cut_short_by_a_signal_can_be_recalled() {
    let model = Model::script([]);
    let mut first = Terminal::start(&model);
    first.type_text("a long thought").signal(Signal::TERM).exit_code();
    Terminal::with(&model).scratch(&first.scratch).start().press(Key::Up).wait_for_row("> a long thought");
}

#[cfg(target_os = "linux")]
#[test]
fn sigterm_ends_an_open_editor_too() {
    let editor = "trap '' HUP; echo editing; exec sleep 300";
    let mut term = Terminal::with(&Model::script([])).file("editor", editor).env("EDITOR", "sh editor").start();
    assert_eq!(term.submit("/editor").wait_for("editing").signal(Signal::TERM).exit_code(), Some(143));
    assert!(eventually(|| term.surviving_processes().is_empty()) && term.has_first_modes());
}
