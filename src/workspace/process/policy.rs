//! This module describes, as plain data, what a sandbox lets commands do and which parts of the kernel enforce that.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CopyPlace, TempPlace};

/// This lists a sandbox's paths. Any other path is read-only. The paths must exist, and hold no symlink.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxPolicy {
    #[serde(with = "any_paths")]
    pub writable: Vec<PathBuf>,
    /// These are read-only, although they lie inside a writable folder. Only mounts can enforce that.
    #[serde(with = "any_paths")]
    pub protected: Vec<PathBuf>,
    #[serde(with = "any_paths")]
    pub hidden: Vec<PathBuf>,
    /// Without mounts, a writable folder that holds a hidden path takes no new entries, unless it is listed here.
    #[serde(with = "any_paths")]
    pub whole: Vec<PathBuf>,
    pub temp: Vec<TempPlace>,
    /// A task's copy, which is shown at the workspace's path with all that is mounted in it.
    pub copy: Option<CopyPlace>,
    pub network: bool,
    pub tier: SandboxTier,
}

impl SandboxPolicy {
    /// Whether commands have a network namespace, and so a loopback that is not the host's.
    pub fn has_own_loopback(&self) -> bool {
        self.tier.namespaces && !self.network
    }
}

/// A tier is the set of kernel features that a sandbox is built from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxTier {
    pub namespaces: bool,
    /// The version of Landlock in use, or 0 for none.
    pub landlock: u8,
    /// Whether seccomp can hand a command's system calls to steerline, which then judges them.
    pub broker: bool,
}

impl SandboxTier {
    pub fn landlock_allows_moves(self) -> bool {
        self.landlock >= 2
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]
    pub fn landlock_stops_truncation(self) -> bool {
        self.landlock >= 3
    }

    pub fn landlock_stops_signals(self) -> bool {
        self.landlock >= 6
    }

    pub fn landlock_stops_unix_sockets(self) -> bool {
        self.landlock >= 9
    }
}

/// These are the namespaces of a session's first sandbox. Later ones join them, and so share its loopback.
#[derive(Default)]
pub struct Namespaces(pub(super) Vec<OwnedFd>);

/// serde refuses a path that is not UTF-8, but takes any `OsString`.
mod any_paths {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| path.as_os_str()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
        Ok(Vec::<OsString>::deserialize(deserializer)?.into_iter().map(PathBuf::from).collect())
    }
}
