//! This module writes the diagnostic log of `--log FILE` from steerline's `tracing` events.
//!
//! The log holds no key because no event does. An event may name a path, a status, a time or an error of the operating
//! system. It never holds a header, a variable's value, a command's arguments, more of a URL than its origin, or text
//! that a server, a model or a program sent. Dependencies don't follow that rule, so their events are left out.

mod writer;

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, fcntl_setfl};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use self::writer::WriterThread;
use crate::util::disk::private_file;

const PRIVATE_MODE: u32 = 0o600;

/// This is the open log. Without one, `tracing` has no subscriber and skips every event.
pub struct DiagnosticLog {
    path: PathBuf,
    writer: WriterThread,
}

/// This says that the log could not be opened, or that lines are missing from it.
#[derive(Debug, thiserror::Error)]
#[error("Can't write the log {}: {cause}", .path.display())]
pub struct DiagnosticLogError {
    path: PathBuf,
    cause: io::Error,
}

impl DiagnosticLog {
    /// Opens the file and sends it the events of every thread. Blocks.
    pub fn start(path: &Path) -> Result<Self, DiagnosticLogError> {
        let start = || {
            let (writer, queue) = WriterThread::spawn(open(path)?)?;
            let subscriber = tracing_subscriber::registry()
                .with(tracing_subscriber::fmt::layer().with_writer(queue))
                .with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG));
            tracing::subscriber::set_global_default(subscriber).map_err(io::Error::other)?;
            Ok(Self { path: path.to_owned(), writer })
        };
        start().map_err(|cause| DiagnosticLogError { path: path.to_owned(), cause })
    }

    /// Waits briefly for the last lines to be written. It fails if any line was lost.
    pub fn finish(self) -> Result<(), DiagnosticLogError> {
        self.writer.finish().map_err(|cause| DiagnosticLogError { path: self.path, cause })
    }
}

/// Opens the file for appending, and makes it private. A pipe or a device, such as `/dev/stderr`, keeps its mode.
fn open(path: &Path) -> io::Result<File> {
    // Without O_NONBLOCK, opening a named pipe that has no reader would hang.
    let opened = private_file().append(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path);
    let file = opened.map_err(|error| match path.metadata() {
        Ok(metadata) if metadata.file_type().is_fifo() && error.raw_os_error() == Some(libc::ENXIO) => {
            io::Error::other("it is a pipe that nothing reads")
        }
        _ => error,
    })?;
    fcntl_setfl(&file, OFlags::APPEND)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        file.set_permissions(Permissions::from_mode(PRIVATE_MODE))?;
    }
    Ok(file)
}
