//! This module holds the file operations that every layer uses. They block, so async code calls them through
//! [`blocking`].

pub mod ignores;
mod links;
mod replace;
pub mod stamp;
pub mod stored_path;
pub mod stream;

use std::fs::{DirBuilder, DirEntry, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub use links::{resolve, resolve_with};
pub use replace::replace;

/// Runs blocking work off the runtime, and waits for its end.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // Only a runtime that is shutting down cancels it, and that drops this future next.
            Err(_) => std::future::pending().await,
        },
    }
}

/// The entries of a folder, in no particular order. What can't be read is left out, so a missing folder has none.
pub fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// The paths of a folder's [`entries`].
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).map(|entry| entry.path())
}

/// A path as people write it: absolute, from `~`, or from the folder `base`.
pub fn expand(path: impl AsRef<Path>, base: &Path, home: &Path) -> PathBuf {
    path.as_ref().strip_prefix("~").map_or_else(|_| base.join(&path), |rest| home.join(rest))
}

/// Whether the error means that nothing is at the path, which is also so if a file stands where a folder should be.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Treats it as success if the path that an operation was to remove or copy is not there.
pub fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Makes a folder, and those above it, that only the user can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options that create a file only the user can read.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.create(true).mode(0o600);
    options
}

/// Replaces one of steerline's own files in one step, making its folder if need be.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_private_dir(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Opens a regular file. A FIFO or a device is an error, not a hang.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a folder")),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// Reads a regular file of at most `limit` bytes.
pub fn read_limited(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {} KiB", limit / 1024)));
    }
    Ok(bytes)
}

/// Reads a text file and gives it LF endings. Invalid bytes become U+FFFD without notice, so a caller that can
/// tell the user about them should use [`crate::util::text::DecodedText`].
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    read_limited(path, limit).map(|bytes| crate::util::text::decode(&bytes))
}
