//! Runs the user's git, in such a way that it starts no program that the repository names.
//!
//! Only commands that touch refs and objects belong here. One that reads the work tree or writes the index could run
//! a filter.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::util::text::{lossy, one_line};

/// A FIFO in place of one of git's files would otherwise hold up every later command.
const TIMEOUT: Duration = Duration::from_secs(20);
const KEPT_VARIABLES: [&str; 6] =
    ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
const SETTINGS: [(&str, &str); 3] =
    [("core.hooksPath", "/dev/null"), ("core.fsmonitor", "false"), ("log.showSignature", "false")];

/// A way to run git on one repository.
pub struct GitCommand<'a> {
    git_dir: &'a Path,
    settings: Vec<(String, &'static str)>,
}

impl<'a> GitCommand<'a> {
    pub fn new(git_dir: &'a Path) -> Self {
        Self { git_dir, settings: SETTINGS.map(|(key, value)| (key.to_owned(), value)).into() }
    }

    /// Also turns off the hooks that are defined in the config, which a change to a ref would run.
    pub fn for_writing(mut self) -> Self {
        let keys = self.text(&["config", "--name-only", "--get-regexp", r"^hook\..*\.command$"]).unwrap_or_default();
        let hooks = keys.lines().filter_map(|key| key.strip_suffix("command"));
        self.settings.extend(hooks.map(|hook| (format!("{hook}enabled"), "false")));
        self
    }

    pub fn text(&self, arguments: &[&str]) -> io::Result<String> {
        Ok(lossy(&self.run(arguments, b"")?).trim_end().to_owned())
    }

    /// Returns git's output, or an error with the first line of its standard error.
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut command = Command::new("git");
        command.env_clear().envs(KEPT_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // A partial clone would fetch a missing object, with the ssh command or remote helper that it names.
        command.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_REPLACE_OBJECTS", "1")]);
        command.env("GIT_DIR", self.git_dir).env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        command.args(arguments).current_dir("/").process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;

        let (stdin, group, (ended, has_ended)) = (child.stdin.take(), Pid::from_child(&child), mpsc::channel::<()>());
        let output = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new;
            thread().spawn_scoped(scope, move || {
                if has_ended.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                    let _ = kill_process_group(group, Signal::KILL);
                }
            })?;
            let _ended = ended;
            // If git stops reading, its exit code says why.
            thread().spawn_scoped(scope, move || stdin.map(|mut stdin| stdin.write_all(input)))?;
            child.wait_with_output()
        })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let complaint = lossy(&output.stderr).lines().next().map_or(output.status.to_string(), str::to_owned);
        Err(io::Error::other(format!("git failed ({})", one_line(&complaint, 200))))
    }
}
