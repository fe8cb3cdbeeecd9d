//! Ends a family of processes: TERM, a short grace, then KILL until none is left.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::signals;
use crate::process::system::Process;

/// Time for a program to clean up after TERM.
const GRACE: Duration = Duration::from_millis(300);
/// A process that is still there this long after TERM is named and left.
pub const KILL_DEADLINE: Duration = Duration::from_secs(2);
/// Only a child's end wakes us, so deeper descendants are looked for again.
const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// `find` lists the living, parents first; `any_left` reaps. Returns the names of those that can't be killed.
pub fn end_all(find: impl Fn() -> Vec<Process>, any_left: impl Fn() -> bool) -> Vec<String> {
    let started = Instant::now();
    // Parents first, or a shell would see its child die and go on to its next command.
    for process in find() {
        process.signal(Signal::TERM);
        process.signal(Signal::CONT);
    }
    while any_left() {
        if started.elapsed() >= GRACE {
            return kill_all(find, any_left);
        }
        signals::wait(false, Some(LOOK_AGAIN));
    }
    Vec::new()
}

pub fn kill_all(find: impl Fn() -> Vec<Process>, any_left: impl Fn() -> bool) -> Vec<String> {
    let started = Instant::now();
    loop {
        let living = find();
        living.iter().for_each(Process::kill);
        if !any_left() {
            return Vec::new();
        }
        if started.elapsed() >= KILL_DEADLINE - GRACE {
            return living.iter().map(ToString::to_string).collect();
        }
        signals::wait(false, Some(LOOK_AGAIN));
    }
}
