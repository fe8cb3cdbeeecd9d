//! This module holds steerline's handle on a launcher, the helper process that forks supervisors.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Namespaces, ProcessSpec, SandboxPolicy, system, terminal, wire};

/// This is a running launcher. Once it is dropped, the launcher exits as soon as its last program has ended.
pub struct Launcher {
    socket: UnixStream,
    process: Option<std::process::Child>,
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

    /// Makes a sandbox, and checks that it holds. An error names the part that this system lacks. Blocks.
    pub fn confined(policy: &SandboxPolicy, namespaces: &mut Namespaces) -> io::Result<Self> {
        let launcher = Self::start(&[wire::CONFINE])?;
        wire::send_files(&launcher.socket, &namespaces.0)?;
        wire::send(&launcher.socket, policy)?;
        let entered = wire::receive_files(&launcher.socket)?;
        let confined = wire::receive::<Result<(), String>>(&launcher.socket)?;
        confined.inspect_err(|error| tracing::warn!(error, "can't make a sandbox")).map_err(io::Error::other)?;
        namespaces.0 = entered;
        Ok(launcher)
    }

    fn start(args: &[&str]) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = Command::new(system::own_program()?);
        command.arg0(wire::HELPER_NAME).args(args).current_dir("/");
        // Programs can read their launcher's environment, so it has only what this binary may need to load.
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.spawn().map_err(|error| io::Error::other(format!("no supervisor started: {error}")))?;
        tracing::debug!(pid = process.id(), confined = !args.is_empty(), "launcher started");
        Ok(Self { socket, process: Some(process) })
    }

    /// A running launcher never writes to its socket, so a readable socket means that it has exited.
    pub fn is_alive(&self) -> bool {
        poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
    }

    pub(super) fn fork_supervisor(&self, spec: &ProcessSpec) -> io::Result<ParentEnds> {
        let ProcessSpec { pipe_stdin, merge_output, on_terminal, .. } = *spec;
        let (control, their_control) = UnixStream::pair()?;
        if on_terminal {
            let (ours, theirs) = terminal::open()?;
            wire::send_files(&self.socket, &[their_control.into(), theirs.try_clone()?, theirs.try_clone()?, theirs])?;
            return Ok(ParentEnds { control, stdin: Some(ours.try_clone()?), stdout: ours, stderr: None });
        }
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = if merge_output {
            (None, their_stdout.try_clone()?)
        } else {
            io::pipe().map(|(ours, theirs)| (Some(ours.into()), theirs))?
        };
        let (their_stdin, stdin) = pipe_stdin.then(io::pipe).transpose()?.unzip();
        let mut theirs: Vec<OwnedFd> = vec![their_control.into(), their_stdout.into(), their_stderr.into()];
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
