//! This module pairs a shared temp folder of the host, such as `/tmp`, with the session's folder that takes the new
//! files which commands make there.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

/// This is one of the host's shared temp folders, and the session's own folder for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TempPlace {
    host: OsString,
    own: OsString,
}

impl TempPlace {
    pub fn new(host: &Path, own: &Path) -> Self {
        Self { host: host.into(), own: own.into() }
    }

    pub fn host(&self) -> &Path {
        self.host.as_ref()
    }

    pub fn own(&self) -> &Path {
        self.own.as_ref()
    }

    /// Puts a symlink in the host's folder, so that programs without the sandbox's mounts find the session's entry.
    pub fn link(&self, name: &OsStr) -> io::Result<()> {
        // git would take it for the repository of every folder below, and run what its config names.
        if name.eq_ignore_ascii_case(".git") {
            return Err(io::Error::from_raw_os_error(libc::EACCES));
        }
        symlink(self.own().join(name), self.host().join(name)).or_else(|error| match self.is_linked(name) {
            true => Ok(()),
            false => Err(error),
        })
    }

    pub fn is_linked(&self, name: &OsStr) -> bool {
        self.host().join(name).read_link().is_ok_and(|target| target == self.own().join(name))
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]
    pub fn unlink(&self, name: &OsStr) -> io::Result<()> {
        if self.is_linked(name) { fs::remove_file(self.host().join(name)) } else { Ok(()) }
    }
}
