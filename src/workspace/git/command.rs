//! Runs the user's git outside the sandbox, in such a way that it starts no program that a command could have planted.
//!
//! Only commands that touch refs and objects, or list the index, belong here. One that reads the work tree or writes
//! the index could run a filter.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::util::text::{lossy, one_line};

/// A FIFO in place of one of git's files would otherwise hold up every later command.
const TIMEOUT: Duration = Duration::from_secs(20);
const KEPT_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];
const SETTINGS: [(&str, &str); 3] =
    [("core.hooksPath", "/dev/null"), ("core.fsmonitor", "false"), ("log.showSignature", "false")];

/// Finds git on the `PATH`, passing over one that a sandboxed command may have written. An active virtual environment
/// puts a folder of the workspace on the `PATH`, or one of the build caches in the home folder. So a git in the
/// workspace is never taken, and one in the home folder only if there is no other.
pub fn find_program(workspace: &Path) -> Option<PathBuf> {
    let outside = |path: &Path| path.canonicalize().ok().filter(|real| !real.starts_with(workspace));
    let home = dirs::home_dir().and_then(|home| home.canonicalize().ok());
    let is_at_home = |path: &Path| home.as_ref().is_some_and(|home| path.starts_with(home));
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute() && folder.join("git").is_file());
    let found = folders.filter_map(|folder| {
        let folder = outside(&folder)?;
        Some((outside(&folder.join("git"))?, folder))
    });
    found.min_by_key(|(git, folder)| is_at_home(git) || is_at_home(folder)).map(|(git, _)| git)
}

/// A way to run git on one repository.
pub struct GitCommand<'a> {
    workspace: &'a Path,
    /// Without it, git runs in the workspace and finds the repository itself.
    git_dir: Option<&'a Path>,
    settings: Vec<(String, &'static str)>,
}

impl<'a> GitCommand<'a> {
    pub fn new(git_dir: &'a Path, workspace: &'a Path) -> Self {
        Self { git_dir: Some(git_dir), ..Self::in_workspace(workspace) }
    }

    pub fn in_workspace(workspace: &'a Path) -> Self {
        Self { workspace, git_dir: None, settings: SETTINGS.map(|(key, value)| (key.to_owned(), value)).into() }
    }

    /// Also turns off the hooks that are defined in the config, which a change to a ref would run.
    pub fn for_writing(mut self) -> Self {
        let keys = self.text(&["config", "--name-only", "--get-regexp", r"^hook\..*\.command$"]).unwrap_or_default();
        let hooks = keys.lines().filter_map(|key| key.strip_suffix("command"));
        self.settings.extend(hooks.map(|hook| (format!("{hook}enabled"), "false")));
        self
    }

    /// Each ref's object and name, with `HEAD` first. Git fails where there is no ref at all.
    pub fn refs(&self) -> Vec<(String, String)> {
        let listed = self.text(&["show-ref", "--head"]).unwrap_or_default();
        listed.lines().filter_map(|line| line.split_once(' ')).map(|(id, name)| (id.into(), name.into())).collect()
    }

    pub fn text(&self, arguments: &[&str]) -> io::Result<String> {
        Ok(lossy(&self.run(arguments, b"")?).trim_end().to_owned())
    }

    /// Returns git's output, or an error with the first line of its standard error.
    pub fn run(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Vec<u8>> {
        let not_found = || io::Error::new(io::ErrorKind::NotFound, "git is not on the PATH");
        let mut command = Command::new(find_program(self.workspace).ok_or_else(not_found)?);
        command.env_clear().envs(KEPT_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // A partial clone would fetch a missing object, with the ssh command or remote helper that it names.
        command.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_REPLACE_OBJECTS", "1")]);
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        match self.git_dir {
            Some(git_dir) => command.env("GIT_DIR", git_dir).current_dir("/"),
            None => command.current_dir(self.workspace),
        };
        command.args(arguments).process_group(0);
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
        let reason = lossy(&output.stderr).lines().next().map_or(output.status.to_string(), str::to_owned);
        Err(io::Error::other(format!("git failed ({})", one_line(&reason, 200))))
    }
}
