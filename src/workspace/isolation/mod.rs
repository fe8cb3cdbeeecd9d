//! Gives a task its own copy of the workspace, and finds, shows and merges what the task has changed there.
//!
//! A copy's folder holds the files, the *base* (what they were at the start), and a *layer* for each large ignored
//! folder, which takes the task's writes to it. A method blocks unless it says otherwise.

mod base;
mod changes;
mod entering;
mod keeping;
mod listing;
mod making;
mod repositories;

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use self::base::CopyBase;
pub use self::changes::CopyChange;
pub use self::keeping::{KeepConcerns, KeepOutcome};
use crate::util::disk::{self, resolve, unless_missing};
use crate::workspace::places::copies_folder;

const DISCARDED: &str = "discarded-";

/// One task's copy of the workspace, which need not exist.
#[derive(Clone, Debug)]
pub struct TaskCopy {
    name: String,
    root: PathBuf,
}

/// While this is held, no other run or session uses or removes the copy.
pub struct CopyLock {
    file: File,
}

impl Drop for CopyLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        self.file.unlock().ok();
    }
}

impl TaskCopy {
    /// The copy with this name. `data` is steerline's data folder.
    pub fn named(data: &Path, name: &str) -> Self {
        // The name may come from a log, and must not lead to another folder.
        let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
        Self { root: resolve(&copies_folder(data)).join(format!("copy-{name}")), name }
    }

    /// The folder with the task's files.
    pub fn folder(&self) -> PathBuf {
        self.root.join("files")
    }

    /// The base is written last and removed first, so a copy that a kill left unfinished does not count.
    pub fn exists(&self) -> bool {
        CopyBase::file(&self.root).exists()
    }

    pub fn lock(&self) -> io::Result<CopyLock> {
        let file = File::open(&self.root)?;
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => Err(io::Error::other("another session is using it")),
            _ => Ok(CopyLock { file }),
        }
    }

    /// Returns what the task has changed, if the copy exists. Removes the copy if that change is empty.
    pub fn settle(&self, lock: &CopyLock) -> io::Result<Option<CopyChange>> {
        let change = self.exists().then(|| self.change()).transpose()?;
        if change.as_ref().is_none_or(CopyChange::is_empty) {
            self.remove(lock)?;
        }
        Ok(change)
    }

    fn remove(&self, _: &CopyLock) -> io::Result<()> {
        unless_missing(fs::remove_file(CopyBase::file(&self.root)))?;
        remove_tree(&self.root)
    }

    /// Ends the copy at once. Deleting its files can take seconds, so that is left to [`delete_discarded`].
    pub fn discard(&self, _: &CopyLock) -> io::Result<()> {
        fs::rename(&self.root, self.root.with_file_name(format!("{DISCARDED}{:016x}", fastrand::u64(..))))
    }

    fn layer(&self, number: usize) -> PathBuf {
        self.root.join(format!("layer-{number}"))
    }
}

/// Deletes the files of all discarded copies, including those that a killed session left. Blocks.
pub fn delete_discarded(data: &Path) {
    let is_discarded = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(DISCARDED.as_bytes());
    for path in disk::entries(&copies_folder(data)).filter(is_discarded).map(|entry| entry.path()) {
        if let Err(error) = remove_tree(&path) {
            tracing::warn!(?path, %error, "can't delete a discarded copy");
        }
    }
}

fn remove_tree(folder: &Path) -> io::Result<()> {
    unless_missing(fs::remove_dir_all(folder).or_else(|_| {
        open_up(folder);
        fs::remove_dir_all(folder)
    }))
}

/// Overlays and some build tools leave folders that even their owner can't list or empty.
fn open_up(folder: &Path) {
    fs::set_permissions(folder, Permissions::from_mode(0o700)).ok();
    disk::entries(folder)
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .for_each(|entry| open_up(&entry.path()));
}

/// Makes an error name the path that it is about.
fn about(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
