//! The one writer of a session's log.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::format::{self, Codec, Header};
use super::{LATEST, LogEvent, Record};
use crate::protocol::SessionId;
use crate::session::conversation::{Change, UserKind};
use crate::util::disk;
use crate::util::text::one_line;

const TITLE_CHARS: usize = 120;
/// How much of a fork is gathered for one write.
const COPY_BYTES: usize = 64 * 1024;
const LOCK_TRIES: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// A session's log file, open for appending and locked against other writers.
pub struct SessionLog {
    id: SessionId,
    path: PathBuf,
    /// Held until there is something worth a file.
    header: Option<Header>,
    /// Locked while it is open.
    file: Option<File>,
    /// Bytes that the file has not taken yet.
    unwritten: Vec<u8>,
    pub(super) codec: Codec,
    cache_key: Option<String>,
}

impl SessionLog {
    pub(super) fn new(path: PathBuf, header: Header) -> Self {
        let id = SessionId(header.id.clone());
        Self {
            id,
            path,
            header: Some(header),
            file: None,
            unwritten: Vec::new(),
            codec: Codec::default(),
            cache_key: None,
        }
    }

    /// Goes on with a file that the caller has locked.
    pub(super) fn reopened(id: SessionId, path: PathBuf, file: File, codec: Codec) -> io::Result<Self> {
        let mut last = [b'\n'];
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        // A torn line is ended, not cut off: the file only grows.
        let unwritten = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
        Ok(Self { id, path, header: None, file: Some(file), unwritten, codec, cache_key: None })
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// The key of the provider's prompt cache.
    pub fn cache_key(&self) -> &str {
        self.cache_key.as_ref().unwrap_or(&self.id.0)
    }

    pub(super) fn set_cache_key(&mut self, key: String) {
        self.header.iter_mut().for_each(|header| header.cache_key = Some(key.clone()));
        self.cache_key = Some(key);
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What can't be written is kept, and goes first next time; `append(&[])` only tries that.
    /// The file appears with the first message or task, so a session in which nothing was said leaves none.
    pub fn append(&mut self, records: &[Record]) -> io::Result<()> {
        for record in records {
            if let (Some(header), Some(title)) = (&mut self.header, title(record)) {
                header.title = one_line(title, TITLE_CHARS);
                self.begin()?;
            }
            self.codec.encode(record, &mut self.unwritten)?;
        }
        self.flush()
    }

    /// Takes a line of another log as it is. A failed write shows at the next `append`.
    pub(super) fn copy(&mut self, line: &[u8]) {
        let before = self.unwritten.len();
        self.unwritten.extend_from_slice(line);
        self.unwritten.push(b'\n');
        if before / COPY_BYTES != self.unwritten.len() / COPY_BYTES {
            let _ = self.flush();
        }
    }

    pub(super) fn begin(&mut self) -> io::Result<()> {
        let Some(header) = self.header.take() else { return Ok(()) };
        let mut bytes = Vec::new();
        format::write_line(&header, &mut bytes)?;
        self.unwritten.splice(..0, bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.header.is_some() || self.unwritten.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(create(&self.path)?),
        };
        write_some(file, &mut self.unwritten)?;
        self.unwritten = Vec::new();
        self.mark_latest();
        Ok(())
    }

    /// The link saves `-c` a search. Where it can't be made, the old one goes, and `-c` searches.
    fn mark_latest(&self) {
        let (link, name) = (self.path.with_file_name(LATEST), self.path.file_name().unwrap_or_default());
        if !link.read_link().is_ok_and(|target| target == name) {
            let fresh = self.path.with_extension("link");
            if symlink(name, &fresh).and_then(|()| fs::rename(&fresh, &link)).is_err() {
                let _ = (fs::remove_file(fresh), fs::remove_file(link));
            }
        }
    }
}

impl Drop for SessionLog {
    fn drop(&mut self) {
        // A last try for a disk that was full. The newline that would end a torn line can wait.
        if self.unwritten != b"\n"
            && let Err(error) = self.flush()
        {
            tracing::warn!(path = ?self.path, %error, "the end of the session's log is lost");
        }
    }
}

fn title(record: &Record) -> Option<&str> {
    match &record.event {
        LogEvent::Change(Change::User(message)) if message.kind != UserKind::Note => Some(message.as_typed()),
        LogEvent::TaskStarted { description: text, .. } | LogEvent::Queued { text, .. } => Some(text),
        _ => None,
    }
}

fn create(path: &Path) -> io::Result<File> {
    disk::create_private_dir(path.parent().unwrap_or(path))?;
    let file = disk::private_file().append(true).create_new(true).open(path)?;
    lock(&file);
    Ok(file)
}

/// Removes from `bytes` what was written, so that a later try goes on in mid-line.
fn write_some(file: &mut impl Write, bytes: &mut Vec<u8>) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => drop(bytes.drain(..written)),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// False if another writer has the file. A listing holds the lock for an instant, hence the retries.
pub(super) fn lock(file: &File) -> bool {
    (0..LOCK_TRIES).any(|_| {
        let taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        if taken {
            std::thread::sleep(LOCK_PAUSE);
        }
        !taken
    })
}

pub(super) fn has_writer(file: &File) -> bool {
    let taken = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    let _ = file.unlock();
    taken
}
