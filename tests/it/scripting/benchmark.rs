//! Measures how sessions scale. It is opt-in:
//! `cargo test --profile dist --test it scripting::benchmark -- --ignored --nocapture`.
//! `STEERLINE_BIN` names another binary to measure.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{Endpoint, Running, Scratch};

struct Bench {
    scratch: Scratch,
    model: Model,
    log: PathBuf,
}

impl Bench {
    /// One real session, grown to this many messages of about 500 bytes.
    fn with_messages(messages: usize) -> Self {
        let (scratch, model) = (Scratch::new(), Model::script([says("ok")]));
        scratch.run(&model, &["-p", "hi"]).exits(0);
        let (log, text, time) = (scratch.logs().remove(0), "word ".repeat(100), "2026-01-01T00:00:00Z");
        let prompt = json!({"type": "user", "kind": "prompt", "text": text, "time": time});
        let reply = json!({"type": "reply", "blocks": [{"text": text}], "time": time});
        scratch.write(&log, scratch.read(&log) + &format!("{prompt}\n{reply}\n").repeat(messages / 2));
        Self { scratch, model, log }
    }

    fn command(&self, argument: &str) -> Command {
        let binary = std::env::var_os("STEERLINE_BIN").unwrap_or(env!("CARGO_BIN_EXE_steerline").into());
        let mut command = self.scratch.program(binary);
        command.args(self.model.flags()).arg(argument);
        command
    }

    /// From launch to exit, the best of 15.
    fn time(&self, argument: &str) -> Duration {
        let once = |_| {
            let start = Instant::now();
            assert!(self.command(argument).stdin(Stdio::null()).output().unwrap().status.success());
            start.elapsed()
        };
        (0..15).map(once).min().unwrap()
    }

    fn peak_bytes_after_resuming(&self) -> u64 {
        let mut run = Running::start(&mut self.command("-c"));
        run.send("/help\n").wait_for("/unqueue");
        let status = fs::read_to_string(format!("/proc/{}/status", run.pid().as_raw_nonzero())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    }
}

#[test]
#[ignore = "a benchmark"]
fn sessions_scale() {
    let [empty, short, long] = [0, 1_000, 10_000].map(Bench::with_messages);
    let (short_time, long_time) = (short.time("-c"), long.time("-c"));
    let (extra, size) =
        (long.peak_bytes_after_resuming() - empty.peak_bytes_after_resuming(), long.log.metadata().unwrap().len());
    println!("resume 1,000 messages: {short_time:.1?}; 10,000: {long_time:.1?}");
    println!("10,000 messages: {} KiB of extra memory for a log of {} KiB", extra / 1024, size / 1024);

    let alone = empty.time("-c");
    for number in 0..1_000 {
        let name = format!("old{number}.jsonl");
        fs::hard_link(&long.log, empty.log.with_file_name(name)).unwrap();
    }
    let (crowded, listing) = (empty.time("-c"), empty.time("sessions"));
    println!("-c alone: {alone:.1?}; beside 1,000 such logs: {crowded:.1?}; listing them: {listing:.1?}");

    assert!(long_time < short_time * 20 && extra < size * 2);
    assert!(crowded < alone * 2 && listing < long_time * 10);
}
