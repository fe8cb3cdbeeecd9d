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

use super::system::{self, CallFilter};
use super::wire::{self, SupervisorReport};
use super::{SandboxPolicy, SocketSpec};

/// Call first in `main`. In a helper process it does the helper's work and exits.
pub fn serve_if_helper() {
    let mut args = std::env::args_os();
    if args.next().is_some_and(|name| name == wire::HELPER_NAME) {
        std::process::exit(serve(&args.next().unwrap_or_default()).is_err().into());
    }
}

fn serve(role: &std::ffi::OsStr) -> io::Result<()> {
    rustix::process::setsid()?;
    signals::catch_all();
    system::prepare_launcher();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let filter = if role == wire::CONFINE { confine(&socket)? } else { None };
    if role == wire::VIEW {
        report_entry(&socket, system::enter_view(&wire::receive(&socket)?))?;
    }
    system::adopt_orphans()?;
    signals::block_sigchld(true);

    // Holding each supervisor's socket keeps steerline waiting if that supervisor is killed.
    let mut supervisors: HashMap<Pid, UnixStream> = HashMap::new();
    let mut requests = Some(socket);
    while requests.is_some() || !supervisors.is_empty() {
        if signals::wait(requests.is_some(), None) {
            match requests.as_ref().map(wire::receive_files) {
                Some(Ok(mut files)) if files.len() == 1 => drop(send_socket(&files.remove(0).into())),
                Some(Ok(files)) => fork_supervisor(files, filter.as_ref(), &mut supervisors, &mut requests),
                _ => requests = None,
            }
        }
        reap_supervisors(&mut supervisors);
    }
    Ok(())
}

/// Returns the filter that each command is to install, if the sandbox has brokers.
fn confine(socket: &UnixStream) -> io::Result<Option<CallFilter>> {
    let to_join = wire::receive_files(socket)?;
    let policy: SandboxPolicy = wire::receive(socket)?;
    let filter = policy.tier.broker.then(|| CallFilter::new(&policy)).transpose()?;
    report_entry(socket, system::confine(&policy, to_join, socket)).map(|()| filter)
}

/// Sends steerline the files of the namespaces that were entered, or the reason why they weren't.
fn report_entry(socket: &UnixStream, entered: io::Result<Vec<OwnedFd>>) -> io::Result<()> {
    wire::send_files(socket, entered.as_deref().unwrap_or_default())?;
    wire::send(socket, &entered.as_ref().map(drop).map_err(ToString::to_string))?;
    entered.map(drop)
}

fn send_socket(asker: &UnixStream) -> io::Result<()> {
    wire::send_files(asker, &[wire::receive::<SocketSpec>(asker)?.open()?])
}

fn fork_supervisor(
    files: Vec<OwnedFd>,
    filter: Option<&CallFilter>,
    supervisors: &mut HashMap<Pid, UnixStream>,
    requests: &mut Option<UnixStream>,
) {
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
        let broker = filter.and_then(|filter| Some((filter.clone(), files.next()?.into())));
        supervise::run(&control, broker, files);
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
