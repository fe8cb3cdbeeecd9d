//! This module finds every descendant. A subreaper inherits orphans, so `setsid` and double forks hide nothing.

use std::collections::HashMap;
use std::time::Duration;
use std::{fmt, fs, io};

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

use crate::util::text::lossy;

/// No polling is needed, since every orphan becomes our child and its exit raises SIGCHLD.
pub const ORPHAN_POLL: Option<Duration> = None;

/// This is a process as `/proc` described it when it was read.
pub struct LiveProcess {
    pid: Pid,
    parent: Pid,
    group: Pid,
    name: String,
    /// Dead, and only waiting to be reaped.
    zombie: bool,
}

impl LiveProcess {
    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        let stat = lossy(&stat);
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = fields.split(' ').collect();
        let (&[state, parent, group, ..], &threads) = (fields.as_slice(), fields.get(17)?) else { return None };
        let zombie = state == "Z" && threads == "1";
        Some(Self { pid, parent: parse_pid(parent)?, group: parse_pid(group)?, name: name.into(), zombie })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid, signal).ok();
    }

    /// Kills the process and its group, which includes any child that it forked since `/proc` was read.
    pub fn kill(&self) {
        if self.group != getpid() {
            kill_process_group(self.group, Signal::KILL).ok();
        }
        self.signal(Signal::KILL);
    }
}

impl fmt::Display for LiveProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", self.name, self.pid.as_raw_nonzero())
    }
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(getpid()))?)
}

/// Whether anything of `program` runs on, though we have no child left.
pub fn has_orphans(_program: Pid) -> bool {
    false
}

/// Lists the live descendants, parents first.
pub fn descendants(_program: Pid) -> Vec<LiveProcess> {
    orphans(&[])
}

/// Lists the live descendants, except for the children in `spared` and their own descendants.
pub fn orphans(spared: &[Pid]) -> Vec<LiveProcess> {
    let mut children: HashMap<Pid, Vec<LiveProcess>> = HashMap::new();
    for process in all_processes().filter(|process| !spared.contains(&process.pid)) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut descendants = children.remove(&getpid()).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = descendants.get(next).map(|process| process.pid) {
        descendants.extend(children.remove(&parent).unwrap_or_default());
        next += 1;
    }
    descendants.retain(|process| !process.zombie);
    descendants
}

/// Whether what `kill` would take `target` for descends from `ancestor`. It is `None` if there is no such process.
pub(super) fn descends_from(target: i32, ancestor: Pid) -> Option<bool> {
    let pid = Pid::from_raw(target.checked_abs()?)?;
    // A group never spans sessions, so one member speaks for all.
    let first = if target > 0 { LiveProcess::read(pid) } else { all_processes().find(|process| process.group == pid) };
    let mut line = std::iter::successors(Some(first?), |process| LiveProcess::read(process.parent));
    Some(line.any(|process| process.parent == ancestor))
}

fn all_processes() -> impl Iterator<Item = LiveProcess> {
    let entries = fs::read_dir("/proc").into_iter().flatten();
    entries.filter_map(|entry| LiveProcess::read(parse_pid(entry.ok()?.file_name().to_str()?)?))
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|pid| *pid > 0)?)
}
