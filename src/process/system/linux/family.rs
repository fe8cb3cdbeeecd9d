//! Finds every descendant. As a subreaper we inherit orphans, so `setsid` and double forks hide nothing.

use std::collections::HashMap;
use std::time::Duration;
use std::{fmt, fs, io};

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

/// Every descendant is in the end our child, and its end wakes us.
pub const STRAY_POLL: Option<Duration> = None;

pub struct Process {
    pid: Pid,
    parent: Pid,
    group: Pid,
    name: String,
    /// Dead, and only waiting to be reaped.
    zombie: bool,
}

impl Process {
    fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = fields.split(' ').collect();
        let (&[state, parent, group, ..], &threads) = (fields.as_slice(), fields.get(17)?) else { return None };
        let zombie = state == "Z" && threads == "1";
        Some(Self { pid, parent: parse_pid(parent)?, group: parse_pid(group)?, name: name.into(), zombie })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid, signal).ok();
    }

    /// Its group too, which takes in a child that it forked since we looked.
    pub fn kill(&self) {
        if self.group != getpid() {
            kill_process_group(self.group, Signal::KILL).ok();
        }
        self.signal(Signal::KILL);
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (pid {})", self.name, self.pid.as_raw_nonzero())
    }
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(getpid()))?)
}

/// Whether anything of `program` runs on, though we have no child left.
pub fn has_strays(_program: Pid) -> bool {
    false
}

/// Parents first.
pub fn descendants(_program: Pid) -> Vec<Process> {
    orphans(&[])
}

/// Our living descendants, but for the children in `spared` and their families.
pub fn orphans(spared: &[Pid]) -> Vec<Process> {
    let mut children: HashMap<Pid, Vec<Process>> = HashMap::new();
    let pids = fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| parse_pid(entry.ok()?.file_name().to_str()?));
    for process in pids.filter(|pid| !spared.contains(pid)).filter_map(Process::read) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut family = children.remove(&getpid()).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = family.get(next).map(|process| process.pid) {
        family.extend(children.remove(&parent).unwrap_or_default());
        next += 1;
    }
    family.retain(|process| !process.zombie);
    family
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|pid| *pid > 0)?)
}
