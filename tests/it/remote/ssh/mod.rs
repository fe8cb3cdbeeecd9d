//! The whole story over a real OpenSSH server: `cargo test --test it remote::ssh -- --ignored`.

mod line;
mod server;

use std::sync::Arc;

use self::server::Sshd;
use super::*;
use crate::support::model::*;
use crate::support::terminal::{Key, Signal};

#[test]
#[ignore = "needs OpenSSH's sshd, ssh and ssh-keygen"]
fn a_turn_outlives_a_killed_ssh_client_and_is_steered_after_the_next_login() {
    let sshd = Sshd::start();
    kill_attach_steer_and_finish(&sshd, sshd.port);
}

#[test]
#[ignore = "needs OpenSSH's sshd, ssh and ssh-keygen"]
fn the_same_on_a_line_that_delays_and_splits_bytes() {
    let sshd = Sshd::start();
    kill_attach_steer_and_finish(&sshd, line::slow(sshd.port));
}

fn kill_attach_steer_and_finish(sshd: &Sshd, port: u16) {
    let (away, back) = (Gate::new(), Gate::new());
    let model = Model::script([
        says("Begun.\n").waits(&away).says("Missed.").runs("touch made-while-away"),
        says("Nearly there.\n").waits(&back),
        says("Tabs it is."),
    ]);
    let scratch = Arc::new(Scratch::new());
    scratch.config(format!("model = \"test/{NAME}\"\n{}", model.provider("test")));

    let mut first = sshd.log_in(port, &scratch);
    first.send("steerline --mode full\r").wait_for_prompt().submit("the long job").wait_for("Begun.");
    press_arrows(&mut first);
    first.signal(Signal::KILL).exit_code();
    sshd.wait_for_no_logins();
    away.open();
    back.reached();
    assert!(scratch.exists("made-while-away"));

    let mut second = sshd.log_in(port, &scratch);
    second.send("steerline attach\r").wait_for("Missed.").wait_for("Nearly there.").wait_for("Working…");
    press_arrows(&mut second);
    second.submit("use tabs").wait_for("> use tabs (1 steered)");
    back.open();
    second.wait_for("Tabs it is.").wait_for_prompt().press(Key::Ctrl('d')).wait_for_row(server::SHELL_PROMPT);

    assert!(model.request(2).last_user_text().contains("use tabs"));
    assert_eq!(model.disconnects(), 0, "{}", second.screen());
    assert!(eventually(|| live_files(&scratch).is_empty()));
}

/// Each byte goes in a packet of its own, so the server's terminal gets the Esc of an arrow ahead of its tail.
fn press_arrows(terminal: &mut Terminal) {
    for key in [Key::Up, Key::Down, Key::Left, Key::Right].repeat(5) {
        for byte in key.bytes() {
            terminal.send([byte]);
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
    terminal.type_text("no Esc").press(Key::Ctrl('u'));
    assert!(!terminal.shows("Interrupted"), "{}", terminal.screen());
}
