//! Benchmarks, which need `git` and `rg`: `cargo test --release files::speed -- --ignored --nocapture`.
//! `STEERLINE_BIN` names another build to measure.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::*;
use crate::support::scratch::{Endpoint, Running};

const SAMPLES: usize = 15;

#[test]
#[ignore = "a benchmark"]
fn grep_beside_ripgrep_and_a_snapshot_beside_git_status() {
    for files in [20, 50_000] {
        let scratch = repository(files);

        let search = |sample| calls("grep", json!({"pattern": format!("needle{sample}\\w+")}));
        let grep = median(rounds(&scratch, (0..SAMPLES).map(search).chain([says("done")]), "go\n"));
        let ripgrep = median_time(&scratch, &["rg", "--hidden", "-g", "!.git", "-n", "needle0\\w+", "."]);
        println!("{files} files: a round with grep {grep:.1?}, ripgrep {ripgrep:.1?}");

        // Only the first command of a turn takes a snapshot, so the second shows what the rest of a round costs.
        let turns = (0..SAMPLES).flat_map(|_| [runs("true"), runs(":"), says("done")]);
        let times = rounds(&scratch, turns, &"go\n".repeat(SAMPLES));
        let [with, without, closing] = [0, 1, 2].map(|round| median(times.iter().copied().skip(round).step_by(3)));
        let (first, later) = (times[0].saturating_sub(without), with.saturating_sub(without));
        let status = median_time(&scratch, &["git", "status"]);
        println!(
            "  snapshot: first {first:.1?}, later {later:.1?}, between turns {closing:.1?}, git status {status:.1?}"
        );
    }
}

fn repository(files: usize) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".gitignore", "target/\n*.log\n");
    let body = numbered_lines(300);
    for number in 0..files {
        scratch.write(format!("{}/{}/{number}.txt", number / 2500, number / 25), format!("{number}\n{body}"));
    }
    for arguments in
        ["init", "add .", "-c gc.auto=0 -c maintenance.auto=false -c user.name=a -c user.email=a@b commit -m 1"]
    {
        assert!(scratch.program("git").args(arguments.split(' ')).output().unwrap().status.success());
    }
    scratch
}

/// The time from each request to the next.
fn rounds(scratch: &Scratch, steps: impl Iterator<Item = Step>, input: &str) -> Vec<Duration> {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let model = Model::script(steps.map(|step| {
        let arrivals = arrivals.clone();
        answers(move |_| {
            arrivals.lock().unwrap().push(Instant::now());
            step.clone()
        })
    }));
    let binary = std::env::var_os("STEERLINE_BIN").unwrap_or(env!("CARGO_BIN_EXE_steerline").into());
    Running::start(scratch.program(binary).args(model.flags()).args(["--mode", "full"])).send(input).finish().exits(0);
    arrivals.lock().unwrap().windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn median_time(scratch: &Scratch, command: &[&str]) -> Duration {
    median((0..SAMPLES).map(|_| {
        let start = Instant::now();
        scratch.program(command[0]).args(&command[1..]).output().unwrap();
        start.elapsed()
    }))
}

fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2]
}
