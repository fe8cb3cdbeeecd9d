//! This module makes a private temp folder that lasts as long as the session.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::util::disk;

const PREFIX: &str = "steerline-tmp-";
/// A younger folder may belong to a session that is about to lock it.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// This is a temp folder that is removed when dropped. After a `kill -9`, the next session that makes one removes it.
pub struct TempFolder {
    path: PathBuf,
    _lock: File,
}

impl TempFolder {
    /// Makes the folder and locks it, which tells other sessions that it is in use. Blocks.
    pub fn new() -> io::Result<Self> {
        let parent = std::env::temp_dir().canonicalize().or_else(|_| fs::canonicalize("/tmp"))?;
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(&parent)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        if let Err(error) = std::thread::Builder::new().spawn(move || remove_abandoned(&parent)) {
            tracing::warn!(%error, "can't start a thread to remove abandoned temp folders");
        }
        Ok(Self { path: folder.keep(), _lock: lock })
    }

    /// Whether `path` lies in such a folder that has been removed.
    pub fn has_left_behind(path: &Path) -> bool {
        let is_ours = |folder: &&Path| {
            folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
        };
        path.ancestors().find(is_ours).is_some_and(|folder| !folder.exists())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn remove(folder: &Path) {
    if let Err(error) = fs::remove_dir_all(folder) {
        tracing::warn!(?folder, %error, "can't remove a temp folder");
    }
}

fn remove_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in disk::entries(parent) {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && let Ok(metadata) = entry.metadata()
            && metadata.is_dir()
            && metadata.uid() == user
            && metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            remove(&entry.path());
        }
    }
}
