//! A supervisor: starts one program, reports its exit, and stays until the last descendant has gone.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, WaitOptions};

use super::{signals, stop};
use crate::process::wire::{self, Order, Report};
use crate::process::{Exit, system};

/// `streams` are standard output, standard error and, if it is piped, standard input.
pub fn run(control: &UnixStream, streams: impl Iterator<Item = OwnedFd>) {
    // A report that can't be sent means that steerline has gone, which the next wait notices.
    let report = |report: Report| drop(wire::send(control, &report));
    let program = match start(control, streams) {
        Ok(program) => program,
        Err(error) => return report(not_started(&error)),
    };
    signals::hold_child_signal(true);
    report(Report::Started);

    let any_left = || loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == program => {
                let code = status.exit_status().map(Exit::Code);
                report(Report::Exited(code.or(status.terminating_signal().map(Exit::Signal)).unwrap_or(Exit::Unknown)));
            }
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return system::has_strays(program),
        }
    };
    while any_left() {
        if signals::wait(true, system::STRAY_POLL) {
            return report(Report::Ended { survivors: stop::end_all(|| system::descendants(program), any_left) });
        }
    }
    report(Report::Ended { survivors: Vec::new() });
}

fn start(control: &UnixStream, mut streams: impl Iterator<Item = OwnedFd>) -> io::Result<Pid> {
    rustix::stdio::dup2_stdin(control)?;
    rustix::process::setsid()?;
    system::adopt_orphans()?;
    signals::hold_child_signal(false);

    let order: Order = wire::receive(control)?;
    std::env::set_current_dir(&order.cwd).map_err(|error| {
        io::Error::other(format!("the folder {} can't be entered: {error}", Path::new(&order.cwd).display()))
    })?;
    let mut stream = || streams.next().map_or_else(Stdio::null, Stdio::from);
    let mut command = Command::new(order.program);
    command.args(order.args).env_clear().envs(order.env).stdout(stream()).stderr(stream()).stdin(stream());
    // In a group of its own, the program's `kill 0` does not reach us.
    Ok(Pid::from_child(&command.process_group(0).spawn()?))
}

pub fn not_started(error: &io::Error) -> Report {
    Report::NotStarted { errno: error.raw_os_error(), reason: error.to_string() }
}
