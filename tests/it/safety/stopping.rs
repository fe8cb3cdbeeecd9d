//! No descendant survives, however it hides and however the work ends.

use super::*;
use crate::support::kernel::refuse_call;
use crate::support::scratch::eventually;
use crate::support::terminal::{Key, Signal, Terminal};

/// One that ignores TERM, one in a session of its own, one orphaned by a double fork, and one that is stopped.
const STUBBORN: &str = "(trap '' TERM HUP; exec sleep 301) & setsid sleep 302 & (setsid sh -c 'sleep 303 &' &); \
                        sh -c 'kill -STOP $$' & sleep 304; touch went-on";

/// A terminal in which the stubborn family runs: in the sandbox too, where there is one.
fn with_stubborn_family(story: impl Fn(&mut Terminal)) {
    for mode in ["full", "auto"] {
        let model = Model::script([runs(STUBBORN)]);
        let mut term = Terminal::with(&model).mode(mode).config("permissions.allow = ['bash']").start();
        term.submit("go").wait_until("all four sleepers run", |term| {
            term.surviving_processes().iter().filter(|line| line.starts_with("sleep 30")).count() == 4
        });
        story(&mut term);
        assert!(!term.scratch.exists("went-on"));
    }
}

#[test]
fn esc_ends_every_descendant_before_it_says_so() {
    with_stubborn_family(|term| {
        term.press(Key::Esc).wait_for("Interrupted (Esc)");
        assert_eq!(term.surviving_processes(), [""; 0]);
    });
}

#[test]
fn every_way_out_ends_every_descendant_first() {
    let exit: fn(&mut Terminal) -> &mut Terminal = |term| term.submit("/exit").answer("y");
    for leave in [exit, |term| term.signal(Signal::TERM), Terminal::hang_up] {
        with_stubborn_family(|term| {
            leave(term).exit_code();
            assert_eq!(term.surviving_processes(), [""; 0]);
        });
    }
}

#[test]
fn every_descendant_ends_after_kill_9() {
    with_stubborn_family(|term| {
        term.signal(Signal::KILL).exit_code();
        assert!(eventually(|| term.surviving_processes().is_empty()), "{:?}", term.surviving_processes());
    });
}

#[test]
fn a_command_gains_nothing_by_stopping_or_killing_its_supervisor() {
    let steps = [runs("kill -STOP $PPID; echo on"), runs("setsid sleep 300 & kill -9 $PPID; wait"), runs("echo again")];
    let model = Model::script(steps.into_iter().chain([says("ok")]));
    let mut term = Terminal::start(&model);
    term.exchange("go");
    assert_eq!(model.last_request().results(), ["on\n", "[killed with its supervisor]", "again\n"]);
    assert_eq!(term.surviving_processes(), [""; 0]);
}

#[test]
fn a_process_that_cannot_be_killed_is_named() {
    let scratch = Scratch::new();
    let model = Model::script([runs("echo $$ > pid; exec sleep 300")]);
    let mut steerline = scratch.command(&model);
    refuse_call(steerline.args(["--mode", "full"]), libc::SYS_kill, libc::EPERM);
    let mut running = crate::support::scratch::Running::start(&mut steerline);
    running.send("go\n");
    let pid = || scratch.exists("pid").then(|| scratch.read("pid").trim().parse::<i32>().ok()).flatten();
    assert!(eventually(|| pid().is_some_and(|pid| scratch.read(format!("/proc/{pid}/comm")) == "sleep\n")));

    let ran = running.signal(Signal::INT).finish();
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid().unwrap()).unwrap(), Signal::KILL).unwrap();
    ran.warns(&format!("Could not kill sleep (pid {})", pid().unwrap()));
}
