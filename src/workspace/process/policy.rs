//! This module describes, as plain data, what a sandbox lets commands do.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// This lists a sandbox's paths. Any other path is read-only. The paths must exist, and hold no symlink.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxPolicy {
    #[serde(with = "any_paths")]
    pub writable: Vec<PathBuf>,
    /// These are read-only, although they lie inside a writable folder.
    #[serde(with = "any_paths")]
    pub protected: Vec<PathBuf>,
    #[serde(with = "any_paths")]
    pub hidden: Vec<PathBuf>,
    pub network: bool,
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
