//! This module runs every child process under a supervisor, so that none outlives the work that started it.
//!
//! The first spawn starts a *launcher*: this binary run again, with one thread. For each program
//! the launcher forks a *supervisor*, which holds one end of a socket. When the other end closes,
//! by a cancel or by steerline's death, the supervisor ends the program and all its descendants.
//! A sandbox is a launcher that has confined itself, so a command pays nothing to enter it.

mod calls;
mod child;
mod helper;
mod launcher;
mod policy;
mod system;
mod temp;
mod temp_place;
mod terminal;
mod view;
mod wire;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use calls::{CallObserver, RefusedCall, SocketId, SocketSet, TcpEntry};
pub use child::{Child, ProcessExit, Survivors};
pub use helper::serve_if_helper;
pub use launcher::Launcher;
pub use policy::{Namespaces, SandboxPolicy, SandboxTier};
pub use system::{SocketTable, can_broker, forward, landlock_version, widen_pipe};
pub use temp::TempFolder;
pub use temp_place::TempPlace;
pub use view::{CopyPlace, CopyView, OverlaySpec, ViewSpec, behind_descriptor};
pub use wire::SocketSpec;

use crate::util::disk::blocking;
use crate::util::sync::lock;

/// This describes a program to run. It never gets the user's terminal, and by default its standard input is empty.
#[derive(Clone)]
pub struct ProcessSpec {
    /// `None` is the system's shell.
    program: Option<OsString>,
    args: Vec<OsString>,
    env: Vec<(OsString, Option<OsString>)>,
    cwd: PathBuf,
    pipe_stdin: bool,
    merge_output: bool,
    on_terminal: bool,
    sandbox: Option<(Arc<Launcher>, Arc<dyn CallObserver>)>,
}

impl ProcessSpec {
    pub fn new(program: impl Into<OsString>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            program: Some(program.into()),
            args: Vec::new(),
            env: Vec::new(),
            cwd: cwd.into(),
            pipe_stdin: false,
            merge_output: false,
            on_terminal: false,
            sandbox: None,
        }
    }

    /// A script for `bash`, or for `sh` where there is no `bash`.
    pub fn shell(script: &str, cwd: impl Into<PathBuf>) -> Self {
        Self { program: None, ..Self::new("", cwd) }.args(["-c", "--", script])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable, even one that would be withheld as a secret.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), Some(value.into())));
        self
    }

    pub fn without_env(mut self, name: impl Into<OsString>) -> Self {
        self.env.push((name.into(), None));
        self
    }

    pub fn pipe_stdin(self) -> Self {
        Self { pipe_stdin: true, ..self }
    }

    /// Sends standard error down the pipe of standard output, in the order written.
    pub fn merge_output(self) -> Self {
        Self { merge_output: true, ..self }
    }

    /// Runs it on a new pseudo-terminal, which the child's `stdin` and `stdout` then write and read.
    pub fn on_terminal(self) -> Self {
        Self { on_terminal: true, ..self }
    }

    pub fn inside(self, sandbox: Arc<Launcher>, observer: Arc<dyn CallObserver>) -> Self {
        Self { sandbox: Some((sandbox, observer)), ..self }
    }
}

/// This starts programs, each under its own supervisor process. Clones share one unconfined launcher.
#[derive(Clone)]
pub struct Supervisor {
    secret_variables: Arc<[String]>,
    unconfined: Arc<Mutex<Option<Arc<Launcher>>>>,
    copy: Option<Arc<CopyView>>,
}

impl Supervisor {
    /// Starts nothing yet. Children inherit the environment without `secret_variables`.
    pub fn new(secret_variables: Vec<String>) -> Self {
        Self { secret_variables: secret_variables.into(), unconfined: Arc::default(), copy: None }
    }

    /// A supervisor whose programs see a task's copy in place of the workspace, as far as this system allows.
    pub fn for_copy(&self, view: Arc<CopyView>) -> Self {
        Self { copy: Some(view), ..self.clone() }
    }

    /// A supervisor whose launcher ends with its program. A session whose commands are all confined needs no other.
    pub fn for_one_program(&self) -> Self {
        Self { unconfined: Arc::default(), ..self.clone() }
    }

    /// Returns once the program runs. A missing program is `ErrorKind::NotFound`. Safe to drop.
    pub async fn spawn(&self, spec: ProcessSpec) -> io::Result<Child> {
        // The program's name is left out here. One that could not start may be a whole command line, keys included.
        self.start(spec).await.inspect_err(|error| tracing::warn!(%error, "process did not start"))
    }

    async fn start(&self, spec: ProcessSpec) -> io::Result<Child> {
        let (this, sandboxed) = (self.clone(), spec.sandbox.is_some());
        let (ends, request) = blocking(move || {
            let launcher = spec.sandbox.clone().map_or_else(|| this.unconfined(), |(sandbox, _)| Ok(sandbox))?;
            io::Result::Ok((launcher.fork_supervisor(&spec)?, this.spawn_request(spec)))
        })
        .await?;
        Child::start(ends, &request, sandboxed).await
    }

    fn unconfined(&self) -> io::Result<Arc<Launcher>> {
        // If it has died, no other may stand in for it, as that would run programs on the user's own files.
        if let Some(launcher) = self.copy.as_ref().and_then(|view| view.launcher()) {
            return Ok(launcher);
        }
        let mut slot = lock(&self.unconfined);
        match slot.as_ref().filter(|launcher| launcher.is_alive()) {
            Some(launcher) => Ok(launcher.clone()),
            None => Ok(slot.insert(Arc::new(Launcher::unconfined()?)).clone()),
        }
    }

    fn spawn_request(&self, mut spec: ProcessSpec) -> wire::SpawnRequest {
        let mut env: std::collections::BTreeMap<_, _> = std::env::vars_os().collect();
        env.retain(|name, _| !self.secret_variables.iter().any(|secret| name == secret.as_str()));
        if let Some(view) = &self.copy {
            spec.cwd = view.shown(&spec.cwd);
            env.values_mut().for_each(|value| view.variable(value).into_iter().for_each(|moved| *value = moved));
        }
        env.insert("PWD".into(), spec.cwd.clone().into());
        for (name, value) in spec.env {
            match value {
                Some(value) => env.insert(name, value),
                None => env.remove(&name),
            };
        }
        wire::SpawnRequest {
            program: spec.program.unwrap_or_else(find_shell),
            args: spec.args,
            env: env.into_iter().collect(),
            cwd: spec.cwd.into(),
        }
    }
}

fn find_shell() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).chain(["/bin".into()]);
    folders.map(|folder| folder.join("bash")).find(|bash| bash.is_file()).map_or_else(|| "/bin/sh".into(), Into::into)
}
