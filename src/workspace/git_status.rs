//! Finds the branch and the uncommitted changes, without letting the repository run a program.
//!
//! `git status` runs what a repository's config names, such as a file monitor or a filter, and a confined command can
//! plant such a config. So git is given a temporary repository of ours, which shares only the real one's data.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use super::Workspace;
use super::git::{GitRepository, find_program};
use super::process::ProcessSpec;
use crate::config::Paths;
use crate::util::disk::{self, blocking, read_text};
use crate::util::text::lossy;

/// The first request waits for the changes, so they are not looked for among more tracked files than this.
const MAX_TRACKED_FILES: u32 = 10_000;
const TIMEOUT: Duration = Duration::from_secs(1);
const MAX_BYTES: u64 = 1 << 20;
/// The config keys that say how to read the repository's data. None of them can name a program.
const FORMAT_KEYS: [(&str, &[&str]); 2] = [
    (
        "core",
        &[
            "repositoryformatversion",
            "filemode",
            "ignorecase",
            "symlinks",
            "autocrlf",
            "precomposeunicode",
            "checkstat",
            "trustctime",
        ],
    ),
    ("extensions", &["objectformat", "refstorage"]),
];
const STATUS: [&str; 7] =
    ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "-unormal"];

/// The state of the git repository that a workspace is in.
pub struct GitStatus {
    /// `None` if `HEAD` names no branch.
    pub branch: Option<String>,
    /// Git's status letters, and the path from the repository's root. `None` if the changes are not known.
    pub changes: Option<Vec<(String, String)>>,
}

impl Workspace {
    /// `None` outside a repository. Safe to drop.
    pub async fn git_status(&self) -> Option<GitStatus> {
        let paths = self.paths.clone();
        let (branch, command) = blocking(move || {
            let GitRepository { folder: shared, own, .. } = GitRepository::of(&paths.workspace)?;
            let head = read_text(&own.join("HEAD"), MAX_BYTES).ok()?;
            // A repository that stores its refs in tables has a placeholder here.
            let branch = head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid");
            let command = status_command(&paths, &shared, &own, &head);
            let command = command.inspect_err(|error| tracing::info!(%error, "git status is not run"));
            Some((branch.map(str::to_owned), command.ok()))
        })
        .await?;
        let mut changes = None;
        if let Some((command, repository)) = command {
            changes = tokio::time::timeout(TIMEOUT, self.read_changes(command)).await.ok().flatten();
            tokio::task::spawn_blocking(move || drop(repository));
        }
        Some(GitStatus { branch, changes })
    }

    async fn read_changes(&self, command: ProcessSpec) -> Option<Vec<(String, String)>> {
        let mut child = self.supervisor.for_one_program().spawn(command).await.ok()?;
        let mut output = Vec::new();
        child.stdout.take()?.take(MAX_BYTES).read_to_end(&mut output).await.ok()?;
        let output = lossy(&output);
        let changes = output.split('\0').filter_map(|line| line.split_at_checked(3));
        let changes = changes.map(|(letters, path)| (letters.trim().into(), path.into())).collect();
        child.wait().await.success().then_some(changes)
    }
}

/// The command, and the temporary repository that must outlive it.
fn status_command(paths: &Paths, shared: &Path, own: &Path, head: &str) -> io::Result<(ProcessSpec, TempDir)> {
    let index = own.join("index");
    if disk::open_regular(&index).and_then(tracked_files).is_ok_and(|files| files > MAX_TRACKED_FILES) {
        return Err(io::Error::other("the repository is large"));
    }
    let git = find_program(&paths.workspace).ok_or(io::ErrorKind::NotFound)?;

    // Confined commands can't write to the data folder.
    let repository = tempfile::Builder::new().prefix("git-status-").tempdir_in(&paths.data)?;
    let inside = |name| repository.path().join(name);
    fs::write(inside("HEAD"), head)?;
    fs::write(inside("config"), format_config(&read_text(&shared.join("config"), MAX_BYTES)?))?;
    for name in ["objects", "refs", "packed-refs", "reftable", "info"] {
        symlink(shared.join(name), inside(name))?;
    }
    let command = ProcessSpec::new(git, &paths.workspace)
        .args(STATUS)
        .env("GIT_DIR", repository.path())
        .env("GIT_WORK_TREE", &paths.workspace)
        .env("GIT_INDEX_FILE", index)
        .without_env("GIT_COMMON_DIR")
        // The repository's attributes could pick a filter that the user's own config defines.
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    Ok((command, repository))
}

/// Reads the number of entries from the header of git's index.
fn tracked_files(mut index: File) -> io::Result<u32> {
    let mut header = [0; 12];
    index.read_exact(&mut header)?;
    let [.., a, b, c, d] = header;
    Ok(u32::from_be_bytes([a, b, c, d]))
}

/// A config that holds only the [`FORMAT_KEYS`] of `config`.
fn format_config(config: &str) -> String {
    let pairs = config.lines().filter_map(|line| line.trim().split_once(" = "));
    let lines =
        pairs.filter(|(_, value)| value.chars().all(|c| c.is_ascii_alphanumeric())).filter_map(|(key, value)| {
            let (section, _) = FORMAT_KEYS.iter().find(|(_, keys)| keys.contains(&key.to_lowercase().as_str()))?;
            Some(format!("[{section}]\n{key} = {value}\n"))
        });
    lines.collect()
}
