//! This module is the launcher's `main`. It has one thread, so that it can fork, and it never starts a runtime.

mod signals;
mod stop;
mod supervise;

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, Signal, WaitOptions, kill_process};

pub use stop::KILL_DEADLINE;

use super::system;
use super::wire::{self, SupervisorReport};

/// Call first in `main`. In a helper process it does the helper's work and exits.
pub fn serve_if_helper() {
    let mut args = std::env::args_os();
    if args.next().is_some_and(|name| name == wire::HELPER_NAME) {
        let confined = args.next().is_some_and(|role| role == wire::CONFINE);
        std::process::exit(serve(confined).is_err().into());
    }
}

fn serve(confined: bool) -> io::Result<()> {
    rustix::process::setsid()?;
    signals::catch_all();
    system::prepare_launcher();
    system::adopt_orphans()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    if confined {
        confine(&socket)?;
    }
    signals::block_sigchld(true);

    // Holding each supervisor's socket keeps steerline waiting if that supervisor is killed.
    let mut supervisors: HashMap<Pid, UnixStream> = HashMap::new();
    let mut requests = Some(socket);
    while requests.is_some() || !supervisors.is_empty() {
        if signals::wait(requests.is_some(), None) {
            match requests.as_ref().map(wire::receive_files) {
                Some(Ok(files)) => fork_supervisor(files, &mut supervisors, &mut requests),
                _ => requests = None,
            }
        }
        reap_supervisors(&mut supervisors);
    }
    Ok(())
}

fn confine(socket: &UnixStream) -> io::Result<()> {
    let to_join = wire::receive_files(socket)?;
    let entered = system::confine(&wire::receive(socket)?, to_join);
    wire::send_files(socket, entered.as_deref().unwrap_or_default())?;
    wire::send(socket, &entered.as_ref().map(drop).map_err(ToString::to_string))?;
    entered.map(drop)
}

fn fork_supervisor(files: Vec<OwnedFd>, supervisors: &mut HashMap<Pid, UnixStream>, requests: &mut Option<UnixStream>) {
    let mut files = files.into_iter();
    let Some(control) = files.next().map(UnixStream::from) else { return };
    // SAFETY: this process has one thread, so the copy holds no lock that it could not release.
    let pid = unsafe { libc::fork() };
    if pid < 0 {
        wire::send(&control, &supervise::not_started(&io::Error::last_os_error())).ok();
    } else if let Some(pid) = Pid::from_raw(pid) {
        supervisors.insert(pid, control);
    } else {
        supervisors.clear();
        *requests = None;
        supervise::run(&control, files);
        std::process::exit(0);
    }
}

/// Reaps supervisors. It resumes one that a command has stopped, and kills the orphans of one that was killed.
fn reap_supervisors(supervisors: &mut HashMap<Pid, UnixStream>) {
    while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
        if status.stopped() {
            kill_process(pid, Signal::CONT).ok();
        } else if let Some(control) = supervisors.remove(&pid)
            && status.exit_status() != Some(0)
        {
            let spared: Vec<Pid> = supervisors.keys().copied().collect();
            let orphans = || system::orphans(&spared);
            let survivors = stop::kill_all(orphans, || !orphans().is_empty());
            wire::send(&control, &SupervisorReport::Ended { survivors }).ok();
        }
    }
}
