//! The input history is a file of JSON strings, one per line, to which several processes may append at once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use crate::util::disk;

/// Only this much of the file's end is read. When the file grows to twice this size, the older part is removed.
const KEPT_BYTES: u64 = 1 << 20;
const KEPT_ENTRIES: usize = 5000;
/// A longer entry is kept in memory but not saved.
const MAX_SAVED_BYTES: usize = 256 << 10;

/// The lines that the user has entered. The file is not read until an old entry is needed, so start-up stays fast.
pub struct History {
    path: PathBuf,
    /// Oldest first.
    entries: Vec<String>,
    /// The length of the part of the file that predates this process's own entries. `None` once it has been loaded.
    unread: Option<u64>,
    cursor: Option<HistoryCursor>,
}

/// The user's position while browsing the history with Up and Down.
struct HistoryCursor {
    index: usize,
    /// The draft that was being typed when browsing began.
    draft: Draft,
}

impl History {
    pub fn new(path: PathBuf) -> Self {
        Self { path, entries: Vec::new(), unread: Some(u64::MAX), cursor: None }
    }

    /// Adds an entry and saves it. The entry can be recalled even if saving fails.
    pub fn add(&mut self, line: &str) -> io::Result<()> {
        self.cursor = None;
        if line.trim().is_empty() || self.entries.last().is_some_and(|last| last == line) {
            return Ok(());
        }
        self.entries.push(line.to_owned());
        if line.len() <= MAX_SAVED_BYTES {
            let older = append(&self.path, line)?;
            self.unread = self.unread.map(|unread| unread.min(older));
            if older > 2 * KEPT_BYTES {
                self.entries();
                trim(&self.path)?;
            }
        }
        Ok(())
    }

    /// Makes `lines` the newest entries, so that Up finds them first, without saving them again.
    pub fn make_newest(&mut self, lines: &[String]) {
        self.cursor = None;
        if !self.entries.ends_with(lines) {
            self.entries.extend_from_slice(lines);
        }
    }

    pub fn entries(&mut self) -> &[String] {
        if let Some(end) = self.unread.take() {
            let bytes = disk::open_regular(&self.path).and_then(|file| read_tail(&file, end));
            let bytes = bytes.inspect_err(|error| log_unreadable(&self.path, error)).unwrap_or_default();
            let lines = bytes.rsplit(|byte| *byte == b'\n');
            let mut older: Vec<String> =
                lines.filter_map(|line| serde_json::from_slice(line).ok()).take(KEPT_ENTRIES).collect();
            older.reverse();
            self.entries.splice(..0, older);
            self.entries.dedup();
        }
        &self.entries
    }

    /// Whether `draft` is an entry just as it was recalled.
    pub fn recalled(&self, draft: &Draft) -> bool {
        self.cursor.as_ref().is_some_and(|cursor| *draft == Draft::new(&self.entries[cursor.index]))
    }

    pub fn back(&mut self, draft: &mut Draft) {
        let end = self.entries().len();
        let Some(index) = self.cursor.as_ref().map_or(end, |cursor| cursor.index).checked_sub(1) else { return };
        let left = std::mem::replace(draft, Draft::new(&self.entries[index]));
        self.cursor.get_or_insert(HistoryCursor { index, draft: left }).index = index;
    }

    pub fn forward(&mut self, draft: &mut Draft) {
        let Some(cursor) = self.cursor.take() else { return };
        let index = cursor.index + 1;
        match self.entries.get(index) {
            Some(entry) => (*draft, self.cursor) = (Draft::new(entry), Some(HistoryCursor { index, ..cursor })),
            None => *draft = cursor.draft,
        }
    }

    pub fn stop_browsing(&mut self) {
        self.cursor = None;
    }
}

fn log_unreadable(path: &Path, error: &io::Error) {
    if error.kind() != io::ErrorKind::NotFound {
        tracing::warn!(?path, %error, "can't read the history");
    }
}

/// Returns how long the file was before.
fn append(path: &Path, line: &str) -> io::Result<u64> {
    let mut file = lock(path)?;
    let length = file.metadata()?.len();
    // The newline comes first, so that an entry torn by a crash doesn't spoil the next.
    file.write_all(format!("\n{}", serde_json::Value::from(line)).as_bytes())?;
    Ok(length)
}

fn trim(path: &Path) -> io::Result<()> {
    let file = lock(path)?;
    disk::write_private(path, &read_tail(&file, u64::MAX)?)
}

fn lock(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), disk::create_private_dir)?;
    loop {
        let file = disk::private_file().read(true).append(true).open(path)?;
        // Where locks are not supported, appending is still safe.
        if let Err(error) = file.lock() {
            tracing::warn!(?path, %error, "can't lock the history");
        }
        // Another process may have trimmed, and so replaced, the file meanwhile.
        if file.metadata()?.nlink() > 0 {
            return Ok(file);
        }
    }
}

fn read_tail(mut file: &File, end: u64) -> io::Result<Vec<u8>> {
    let end = end.min(file.metadata()?.len());
    let start = file.seek(SeekFrom::Start(end.saturating_sub(KEPT_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(end - start).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_processes_and_a_torn_entry_lose_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history");
        std::fs::write(&path, "\n\"old\"\n\"torn").unwrap();
        let (mut one, mut two) = (History::new(path.clone()), History::new(path.clone()));
        one.add("a\nb").unwrap();
        two.add("c").unwrap();
        one.add("d").unwrap();
        assert_eq!(one.entries(), ["old", "a\nb", "d"]);
        assert_eq!(History::new(path).entries(), ["old", "a\nb", "c", "d"]);
    }

    #[test]
    fn the_file_stays_bounded_and_keeps_its_newest_entries() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history");
        let mut history = History::new(path.clone());
        (0..40).for_each(|number| history.add(&format!("{number}{}", "x".repeat(100_000))).unwrap());
        assert!(path.metadata().unwrap().len() < 2 * KEPT_BYTES + 200_000);
        assert!(History::new(path).entries().last().unwrap().starts_with("39x"));
    }
}
