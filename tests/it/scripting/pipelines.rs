//! Signals, and readers that leave or dawdle.

use std::io::{BufRead, BufReader, Read};

use rustix::process::Signal;

use crate::support::model::*;
use crate::support::scratch::{Endpoint, Running, Scratch, eventually};

#[test]
fn a_signal_stops_the_turn_and_sets_the_exit_code() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let (scratch, model) = (Scratch::new(), Model::script([says("half").hangs()]));
        let mut run = Running::start(&mut scratch.command(&model));
        run.send("one\ntwo\n").wait_for("half").signal(signal).wait().exits(code);
        model.wait_for_disconnects(1);
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_signal_ends_the_wait_for_input() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    Running::start(&mut scratch.command(&model)).wait_for("steerline").signal(Signal::INT).wait().exits(130);
}

#[test]
fn a_hang_up_is_ignored_under_nohup() {
    let (scratch, gate) = (Scratch::new(), Gate::new());
    let model = Model::script([says("first ").waits(&gate).says("second")]);
    let mut shell = scratch.program("sh");
    shell.args(["-c", "trap '' HUP; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_steerline")]).args(model.flags());
    let mut run = Running::start(&mut shell);
    run.send("hi\n").wait_for("first").signal(Signal::HUP);
    gate.open();
    run.finish().exits(0).prints("first second");
}

#[test]
fn a_reader_that_leaves_ends_the_run_quietly_even_while_nothing_is_printed() {
    let (scratch, model) = (Scratch::new(), Model::script([hangs()]));
    let (reader, writer) = std::io::pipe().unwrap();
    let mut run = Running::start_with_stdout(scratch.command(&model).arg("--json"), writer);
    run.send("hi\n");
    model.request(0);
    assert!(BufReader::new(reader).lines().next().is_some());
    assert_eq!(run.wait().exits(0).stderr, "");
    model.wait_for_disconnects(1);
}

/// Far more than a pipe holds.
fn long_answer() -> (Step, String) {
    let lines: Vec<_> = (0..2000).map(|number| format!("{number} {}\n", "word ".repeat(50).trim_end())).collect();
    (lines.iter().fold(nothing(), |step, line| step.says(line)), lines.concat())
}

fn wait_until_nearly_full(pipe: &std::io::PipeReader) {
    assert!(eventually(|| rustix::io::ioctl_fionread(pipe).unwrap() >= 4000));
}

#[test]
fn a_slow_reader_gets_every_byte_even_of_a_non_blocking_pipe() {
    let (step, text) = long_answer();
    let (scratch, model) = (Scratch::new(), Model::script([step]));
    let (mut reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let mut run = Running::start_with_stdout(&mut scratch.command(&model), writer);
    run.send("hi\n/exit\n");
    wait_until_nearly_full(&reader);
    let mut transcript = String::new();
    reader.read_to_string(&mut transcript).unwrap();
    assert!(transcript.contains(&text));
    run.finish().exits(0);
}

#[test]
fn a_reader_that_never_reads_does_not_hold_up_a_signal() {
    let (scratch, model) = (Scratch::new(), Model::script([says("a".repeat(200_000).as_str()).endlessly("more\n")]));
    let (reader, writer) = std::io::pipe().unwrap();
    let mut run = Running::start_with_stdout(&mut scratch.command(&model), writer);
    run.send("hi\n");
    wait_until_nearly_full(&reader);
    run.signal(Signal::INT).wait().exits(130);
    model.wait_for_disconnects(1);
}

#[cfg(target_os = "linux")]
#[test]
fn an_answer_that_cannot_be_written_is_a_failure() {
    let (scratch, model) = (Scratch::new(), Model::script([says("lost")]));
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let ran = Running::start_with_stdout(scratch.command(&model).args(["-p", "hi"]), full).finish();
    ran.exits(1).warns("can't write to stdout");
}
