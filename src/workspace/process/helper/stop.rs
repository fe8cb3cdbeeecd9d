//! This module ends a tree of processes. It sends TERM, waits briefly, and then sends KILL until none is left.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::signals;
use crate::workspace::process::system::LiveProcess;

/// Time for a program to clean up after TERM.
const TERM_GRACE: Duration = Duration::from_millis(300);
/// A process that still exists this long after TERM is reported as a survivor.
pub const KILL_DEADLINE: Duration = Duration::from_secs(2);
/// Only a direct child's exit raises SIGCHLD, so deeper descendants are polled at this interval.
const RESCAN_INTERVAL: Duration = Duration::from_millis(10);

/// `find` lists the live processes, parents first. `any_left` reaps, and says whether any remains. Returns the names of
/// those that can't be killed.
pub fn terminate_all(find: impl Fn() -> Vec<LiveProcess>, any_left: impl Fn() -> bool) -> Vec<String> {
    let started = Instant::now();
    // Parents first, or a shell would see its child die and go on to its next command.
    for process in find() {
        process.signal(Signal::TERM);
        process.signal(Signal::CONT);
    }
    while any_left() {
        if started.elapsed() >= TERM_GRACE {
            return kill_all(find, any_left);
        }
        signals::wait(false, Some(RESCAN_INTERVAL));
    }
    Vec::new()
}

pub fn kill_all(find: impl Fn() -> Vec<LiveProcess>, any_left: impl Fn() -> bool) -> Vec<String> {
    let started = Instant::now();
    loop {
        let living = find();
        living.iter().for_each(LiveProcess::kill);
        if !any_left() {
            return Vec::new();
        }
        if started.elapsed() >= KILL_DEADLINE - TERM_GRACE {
            return living.iter().map(ToString::to_string).collect();
        }
        signals::wait(false, Some(RESCAN_INTERVAL));
    }
}
