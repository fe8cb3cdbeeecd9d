//! This module is a supervisor. It starts one program, reports its exit, and stays until the last descendant has ended.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, WaitOptions};

use super::{signals, stop};
use crate::workspace::process::system::CallFilter;
use crate::workspace::process::wire::{self, SpawnRequest, SupervisorReport};
use crate::workspace::process::{ProcessExit, system, terminal};

/// `streams` are standard output, standard error and, if it is piped, standard input.
pub fn run(control: &UnixStream, broker: Option<(CallFilter, UnixStream)>, streams: impl Iterator<Item = OwnedFd>) {
    // A report that can't be sent means that steerline has gone, which the next wait notices.
    let report = |report: SupervisorReport| drop(wire::send(control, &report));
    let program = match start(control, broker, streams) {
        Ok(program) => program,
        Err(error) => return report(not_started(&error)),
    };
    signals::block_sigchld(true);
    report(SupervisorReport::Started { pid: program.as_raw_nonzero().get() });

    let any_left = || loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == program => {
                let code = status.exit_status().map(ProcessExit::Code);
                report(SupervisorReport::Exited(
                    code.or(status.terminating_signal().map(ProcessExit::Signal)).unwrap_or(ProcessExit::Unknown),
                ));
            }
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return system::has_orphans(program),
        }
    };
    while any_left() {
        if signals::wait(true, system::ORPHAN_POLL) {
            return report(SupervisorReport::Ended {
                survivors: stop::terminate_all(|| system::descendants(program), any_left),
            });
        }
    }
    report(SupervisorReport::Ended { survivors: Vec::new() });
}

fn start(
    control: &UnixStream,
    broker: Option<(CallFilter, UnixStream)>,
    streams: impl Iterator<Item = OwnedFd>,
) -> io::Result<Pid> {
    rustix::stdio::dup2_stdin(control)?;
    rustix::process::setsid()?;
    system::adopt_orphans()?;
    signals::block_sigchld(false);

    let request: SpawnRequest = wire::receive(control)?;
    std::env::set_current_dir(&request.cwd).map_err(|error| {
        io::Error::other(format!("the folder {} can't be entered: {error}", Path::new(&request.cwd).display()))
    })?;
    let mut streams = streams.peekable();
    let on_terminal = streams.peek().is_some_and(rustix::termios::isatty);
    let mut stream = || streams.next().map_or_else(Stdio::null, Stdio::from);
    let mut command = Command::new(request.program);
    command.args(request.args).env_clear().envs(request.env).stdout(stream()).stderr(stream()).stdin(stream());
    if let Some((filter, broker)) = broker {
        // The supervisor stays outside the filter, since it must be able to kill when no broker answers any more.
        // SAFETY: this process has one thread, so its copy may do anything between fork and exec.
        unsafe { command.pre_exec(move || wire::send_files(&broker, &[filter.install()?])) };
    }
    // In a group of its own, the program's `kill 0` does not reach us.
    let command = if on_terminal { terminal::take_control(&mut command) } else { command.process_group(0) };
    Ok(Pid::from_child(&command.spawn()?))
}

pub fn not_started(error: &io::Error) -> SupervisorReport {
    SupervisorReport::NotStarted { errno: error.raw_os_error(), reason: error.to_string() }
}
