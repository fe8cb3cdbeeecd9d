//! What the abuse tests share: seeds and counts, the binary under test, and a look at what it leaves behind.

pub mod relay;
pub mod work;

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use fastrand::Rng;
use serde_json::Value;

use crate::support::scratch::{Ran, Running, Scratch};
use crate::support::terminal::{Setup, Terminal};

/// A number from the environment, or the one for the slice that `cargo test` runs.
pub fn setting(variable: &str, slice: usize) -> usize {
    std::env::var(variable).map_or(slice, |value| value.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

/// Plays `total` cases in batches, several at once. A batch's choices follow from the seed and its number, which a
/// failure names. Their timing does not, so a failure may need a few runs to show again.
pub fn in_batches(what: &str, total: usize, batch_size: usize, play: impl Fn(&mut Rng, usize) + Sync) {
    let (seed, next, started) = (setting("ABUSE_SEED", 1), AtomicUsize::new(0), Instant::now());
    let batches = total.div_ceil(batch_size);
    let work = || {
        while let batch = next.fetch_add(1, Ordering::Relaxed)
            && batch < batches
        {
            let mut rng = Rng::with_seed(((seed as u64) << 32) + batch as u64);
            let cases = batch_size.min(total - batch * batch_size);
            let named = thread::Builder::new().name(format!("{what}, seed {seed}, batch {batch}"));
            if thread::scope(|scope| named.spawn_scoped(scope, || play(&mut rng, cases)).unwrap().join()).is_err() {
                next.store(batches, Ordering::Relaxed);
                panic!("batch {batch} failed with ABUSE_SEED={seed}");
            }
        }
    };
    thread::scope(|scope| (0..setting("ABUSE_JOBS", 4)).for_each(|_| drop(scope.spawn(work))));
    println!("{total} {what} with seed {seed} in {:.1?}", started.elapsed());
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn binary() -> String {
    std::env::var("ABUSE_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_steerline").to_owned())
}

/// The one variable that steerline's supervisors inherit, so it can mark them too.
const MARK: &str = "LD_LIBRARY_PATH";

pub fn steerline(scratch: &Scratch) -> Command {
    let mut command = scratch.program(binary());
    command.env(MARK, scratch.root());
    command
}

/// Runs to the end, on the model that the config names.
#[track_caller]
pub fn run(scratch: &Scratch, args: &[&str]) -> Ran {
    Running::start(steerline(scratch).args(args)).finish()
}

/// A terminal whose shell ends with `launch "$@"`, where the arguments are steerline and its own.
pub fn terminal(launch: &str) -> Setup {
    let script = format!("shift; export {MARK}=\"${{HOME%/*}}\"; set -- \"$ABUSE_BINARY\" \"$@\"; {launch} \"$@\"");
    Terminal::setup().env("ABUSE_BINARY", binary()).in_shell(&script)
}

/// A config that selects the provider in `table`, and retries nothing. More of that table's keys may follow.
pub fn config(table: &str) -> String {
    format!("model = 'work/mock'\npermissions.allow = ['bash']\nsettings.esc_timeout_ms = 1\n{table}max_retries = 0\n")
}

/// The command lines of all living processes that were started in this scratch folder, supervisors included.
pub fn living(scratch: &Scratch) -> Vec<String> {
    let mark = format!("{MARK}={}\0", scratch.root().display());
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|process| {
        let read = |name| Some(String::from_utf8_lossy(&fs::read(process.path().join(name)).ok()?).into_owned());
        read("environ")?.contains(&mark).then(|| read("cmdline"))?
    });
    lines.map(|line| line.replace('\0', " ")).collect()
}

/// A last line that a kill has torn is left out.
#[track_caller]
pub fn json_lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line:?}"))).collect()
}

pub fn of_type<'a>(lines: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    lines.iter().filter(move |line| line["type"] == kind)
}
