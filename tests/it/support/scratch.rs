//! This module gives a test its own home and project, and runs the real binary in them on pipes.

use std::fs;
use std::io::ErrorKind::AlreadyExists;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use super::child::Child;

/// Only a failing test waits this long.
pub const DEADLINE: Duration = Duration::from_secs(60);
pub const ALLOW_COMMANDS: &str = "permissions.allow = ['bash']\n";

/// Nothing can listen on port 0, so the search for local servers never meets a real one.
const NOWHERE: &str = "http://127.0.0.1:0/v1";
const LOCAL_SERVER_VARIABLES: [&str; 3] = ["OLLAMA_HOST", "LLAMACPP_BASE_URL", "VLLM_BASE_URL"];

/// An endpoint is a model server that a test has started.
pub trait Endpoint {
    /// The flags that point steerline at it.
    fn flags(&self) -> Vec<String>;
}

/// This is a temporary folder that holds a home, a project and a temp folder. It is deleted when it is dropped.
pub struct Scratch {
    root: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        // The name is on the screen, so it must never spell a word that a test waits for.
        let name = || (0..8).filter_map(|_| fastrand::choice(['J', 'Q', 'W', 'Z'])).collect::<String>();
        let attempt = || tempfile::Builder::new().prefix(&name()).rand_bytes(0).tempdir();
        let is_taken = |made: &io::Result<_>| made.as_ref().is_err_and(|error| error.kind() == AlreadyExists);
        let folder = std::iter::repeat_with(attempt).find(|made| !is_taken(made)).unwrap().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["home", "project", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        Self { root, _folder: folder }
    }

    /// Holds the home, the project and the temp folder.
    /// Its config lets commands run unasked in the default mode, even on a machine that has no sandbox.
    pub fn allowing_commands() -> Self {
        let scratch = Self::new();
        scratch.config(ALLOW_COMMANDS);
        scratch
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn project(&self) -> PathBuf {
        self.root.join("project")
    }

    pub fn data(&self) -> PathBuf {
        self.home().join(".local/share/steerline")
    }

    pub fn config_file(&self) -> PathBuf {
        self.home().join(".config/steerline/config.toml")
    }

    /// Here and below, a relative path is in the project.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Writes the user's config file.
    pub fn config(&self, text: impl AsRef<[u8]>) -> &Self {
        self.write(self.config_file(), text)
    }

    /// Every session log, the last written last.
    pub fn logs(&self) -> Vec<PathBuf> {
        let entries = |folder| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut logs: Vec<_> = entries(self.data().join("sessions")).flat_map(entries).collect();
        logs.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        logs.sort_by_key(|path| path.metadata().unwrap().modified().unwrap());
        logs
    }

    /// Any program, in the project, with nothing of the real environment but `PATH`.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.project())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.home())
            .env("XDG_CONFIG_HOME", self.home().join(".config"))
            .env("XDG_DATA_HOME", self.home().join(".local/share"))
            .env("TMPDIR", self.root.join("tmp"))
            .env("LANG", "C.UTF-8")
            .env("TZ", "UTC")
            .envs(LOCAL_SERVER_VARIABLES.map(|name| (name, NOWHERE)));
        command
    }

    /// steerline with no model.
    pub fn steerline(&self) -> Command {
        self.program(env!("CARGO_BIN_EXE_steerline"))
    }

    pub fn command(&self, model: &impl Endpoint) -> Command {
        let mut command = self.steerline();
        command.args(model.flags());
        command
    }

    /// Runs to the end, with empty input.
    #[track_caller]
    pub fn run(&self, model: &impl Endpoint, args: &[&str]) -> Ran {
        self.script(model, args, "")
    }

    /// Runs to the end, with `input` piped in.
    #[track_caller]
    pub fn script(&self, model: &impl Endpoint, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Running::start(self.command(model).args(args)).send(input).finish()
    }

    /// Runs to the end with no model, as for a subcommand.
    #[track_caller]
    pub fn run_alone(&self, args: &[&str]) -> Ran {
        Running::start(self.steerline().args(args)).finish()
    }
}

/// This is the exit code and the output of a program that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn warns(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr:\n{}\nstdout:\n{}", self.stderr, self.stdout);
        self
    }
}

/// This is a running program whose input and output are pipes. It is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_stdout(command, Stdio::piped())
    }

    pub fn start_with_stdout(command: &mut Command, stdout: impl Into<Stdio>) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
        Self { stdout: Capture::of(child.stdout.take()), stderr: Capture::of(child.stderr.take()), child: Child(child) }
    }

    pub fn send(&mut self, input: impl AsRef<[u8]>) -> &mut Self {
        // A program may exit without reading.
        let _ = self.child.0.stdin.as_mut().unwrap().write_all(input.as_ref());
        self
    }

    /// Waits for `text` on stdout or stderr.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        assert!(eventually(|| self.output().contains(text)), "no {text:?} in:\n{}", self.output());
        self
    }

    /// Stdout so far, then stderr so far.
    pub fn output(&self) -> String {
        self.stdout.text() + &self.stderr.text()
    }

    pub fn end_input(&mut self) -> &mut Self {
        self.child.0.stdin = None;
        self
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "the tests that use it need Linux"))]
    pub fn pid(&self) -> Pid {
        self.child.pid()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        self.child.signal(signal);
        self
    }

    /// Ends its input, and waits for its end.
    #[track_caller]
    pub fn finish(&mut self) -> Ran {
        self.end_input().wait()
    }

    /// Waits for its end, with its input still open.
    #[track_caller]
    pub fn wait(&mut self) -> Ran {
        let ended = eventually(|| self.child.has_ended() && self.stdout.ended() && self.stderr.ended());
        let (stdout, stderr) = (self.stdout.text(), self.stderr.text());
        assert!(ended, "still running; stdout:\n{stdout}\nstderr:\n{stderr}");
        Ran { code: self.child.status().unwrap().code(), stdout, stderr }
    }
}

/// A capture collects all that comes through a pipe, on a thread of its own.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Some(Ok(read @ 1..)) = pipe.as_mut().map(|pipe| pipe.read(&mut chunk)) {
                shared.lock().unwrap().extend_from_slice(&chunk[..read]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn ended(&self) -> bool {
        self.reader.is_finished()
    }
}

/// Whether `condition` comes true before the deadline.
#[must_use]
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > DEADLINE {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}
