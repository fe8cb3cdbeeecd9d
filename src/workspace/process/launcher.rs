//! This module holds steerline's handle on a launcher, the helper process that forks supervisors.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;

use super::{Namespaces, ProcessSpec, SandboxPolicy, SocketSet, SocketSpec, ViewSpec, system, terminal, wire};

/// This is a running launcher. Once it is dropped, the launcher exits as soon as its last program has ended.
pub struct Launcher {
    socket: UnixStream,
    process: Option<std::process::Child>,
    /// That of an unconfined launcher is empty.
    policy: SandboxPolicy,
    /// Only a sandbox with mounts has a keeper.
    keeper: Option<UnixStream>,
    listeners: Arc<SocketSet>,
}

/// These are steerline's ends of the socket and pipes that a new supervisor was given.
pub(super) struct ParentEnds {
    pub control: UnixStream,
    pub stdin: Option<OwnedFd>,
    pub stdout: OwnedFd,
    pub stderr: Option<OwnedFd>,
}

impl Launcher {
    pub(super) fn unconfined() -> io::Result<Self> {
        Self::start(&[])
    }

    /// Makes a sandbox, and checks that it holds. An error names the part that this system lacks. Its commands may
    /// connect to `listeners`, and add their own. Blocks.
    pub fn confined(policy: SandboxPolicy, namespaces: &mut Namespaces, listeners: Arc<SocketSet>) -> io::Result<Self> {
        let mut launcher = Self::start(&[wire::CONFINE])?;
        wire::send_files(&launcher.socket, &namespaces.0)?;
        wire::send(&launcher.socket, &policy)?;
        let mut files = wire::receive_files(&launcher.socket)?.into_iter();
        let confined = wire::receive::<Result<(), String>>(&launcher.socket)?;
        confined.inspect_err(|error| tracing::warn!(error, "can't make a sandbox")).map_err(io::Error::other)?;
        (launcher.policy, launcher.listeners, launcher.keeper) =
            (policy, listeners, files.next().map(UnixStream::from));
        namespaces.0 = files.collect();
        Ok(launcher)
    }

    /// Starts an unconfined launcher that sees these mounts. Also returns what `enter_view` does. Blocks.
    pub(super) fn in_view(spec: &ViewSpec) -> io::Result<(Self, Vec<OwnedFd>)> {
        let launcher = Self::start(&[wire::VIEW])?;
        wire::send(&launcher.socket, spec)?;
        let files = wire::receive_files(&launcher.socket)?;
        wire::receive::<Result<(), String>>(&launcher.socket)?.map_err(io::Error::other)?;
        Ok((launcher, files))
    }

    pub fn policy(&self) -> &SandboxPolicy {
        &self.policy
    }

    pub fn listeners(&self) -> &SocketSet {
        &self.listeners
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]
    pub(super) fn pid(&self) -> Option<Pid> {
        self.process.as_ref().map(Pid::from_child)
    }

    /// Mounts these entries of the host, which are listed for each of the policy's temp places. Blocks.
    pub fn show_temp_entries(&self, names: &[Vec<OsString>]) -> io::Result<()> {
        let Some(keeper) = self.keeper.as_ref().filter(|_| names.iter().any(|names| !names.is_empty())) else {
            return Ok(());
        };
        wire::send(keeper, &names).and_then(|()| wire::receive(keeper))
    }

    /// Makes a socket in the network that the sandbox's commands use. Blocks.
    pub fn socket(&self, spec: SocketSpec) -> io::Result<OwnedFd> {
        if !self.policy.has_own_loopback() {
            return spec.open();
        }
        let (ours, theirs) = UnixStream::pair()?;
        wire::send(&ours, &spec)?;
        wire::send_files(&self.socket, &[theirs.into()])?;
        wire::receive_files(&ours)?.pop().ok_or_else(|| io::Error::other("the sandbox made no socket"))
    }

    /// Starts the broker of one command, if the sandbox has brokers. Returns the socket on which it awaits the command.
    fn start_broker(spec: &ProcessSpec) -> io::Result<Option<OwnedFd>> {
        let Some((sandbox, observer)) = spec.sandbox.clone().filter(|(sandbox, _)| sandbox.policy.tier.broker) else {
            return Ok(None);
        };
        let (ours, theirs) = UnixStream::pair()?;
        std::thread::Builder::new().spawn(move || system::run_broker(&ours, sandbox, observer))?;
        Ok(Some(theirs.into()))
    }

    fn start(args: &[&str]) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(system::own_program()?);
        command.arg0(wire::HELPER_NAME).args(args).current_dir("/");
        // Programs can read their launcher's environment, so it has only what this binary may need to load.
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.spawn().map_err(|error| io::Error::other(format!("no supervisor started: {error}")))?;
        tracing::debug!(pid = process.id(), confined = args.contains(&wire::CONFINE), "launcher started");
        Ok(Self {
            socket,
            process: Some(process),
            policy: SandboxPolicy::default(),
            keeper: None,
            listeners: Arc::default(),
        })
    }

    /// A running launcher never writes to its socket, so a readable socket means that it has exited.
    pub fn is_alive(&self) -> bool {
        poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
    }

    pub(super) fn fork_supervisor(&self, spec: &ProcessSpec) -> io::Result<ParentEnds> {
        let ProcessSpec { pipe_stdin, merge_output, on_terminal, .. } = *spec;
        let (control, their_control) = UnixStream::pair()?;
        let mut theirs: Vec<OwnedFd> = [their_control.into()].into_iter().chain(Self::start_broker(spec)?).collect();
        if on_terminal {
            let (ours, terminal) = terminal::open()?;
            theirs.extend([terminal.try_clone()?, terminal.try_clone()?, terminal]);
            wire::send_files(&self.socket, &theirs)?;
            return Ok(ParentEnds { control, stdin: Some(ours.try_clone()?), stdout: ours, stderr: None });
        }
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = if merge_output {
            (None, their_stdout.try_clone()?)
        } else {
            io::pipe().map(|(ours, theirs)| (Some(ours.into()), theirs))?
        };
        let (their_stdin, stdin) = pipe_stdin.then(io::pipe).transpose()?.unzip();
        theirs.extend([their_stdout, their_stderr].map(OwnedFd::from));
        theirs.extend(their_stdin.map(OwnedFd::from));
        wire::send_files(&self.socket, &theirs)?;
        Ok(ParentEnds { control, stdin: stdin.map(OwnedFd::from), stdout: stdout.into(), stderr })
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        // Its programs may still run, so another thread waits for it. Without one, it is a zombie until we exit.
        if let Some(mut process) = self.process.take()
            && let Err(error) = std::thread::Builder::new().spawn(move || process.wait())
        {
            tracing::warn!(%error, "can't start a thread to reap a launcher");
        }
    }
}
