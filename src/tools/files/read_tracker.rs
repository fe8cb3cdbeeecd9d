//! This module tracks what a run has read of each file, so that `write` never destroys text that the model has not seen.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::util::sync::lock;

/// The read tracker records which lines of which files one run has been shown.
#[derive(Default)]
pub struct ReadTracker(Mutex<HashMap<PathBuf, ReadRecord>>);

/// A record identifies one version of a file, and lists the lines of it that were never shown.
#[derive(Clone)]
struct ReadRecord {
    version: blake3::Hash,
    unseen: Vec<Range<usize>>,
}

/// The read state says how much of a file's current content the model has seen.
#[derive(Debug, PartialEq, Eq)]
pub enum ReadState {
    Whole,
    Unread,
    /// The number is the first line that was not shown, counted from 1.
    Partial(usize),
    /// The file has changed since it was read.
    Stale,
}

impl ReadTracker {
    /// A copy, for a run that starts from this one's conversation.
    pub fn fork(&self) -> Self {
        Self(Mutex::new(self.files().clone()))
    }

    /// Forgets everything. Call it when the conversation no longer holds what was read.
    pub fn clear(&self) {
        self.files().clear();
    }

    /// Notes which lines, from 1, were shown of a file that has `total`.
    pub(super) fn record_lines(&self, path: &Path, bytes: &[u8], shown: &[Range<usize>], total: usize) {
        let version = blake3::hash(bytes);
        let mut files = self.files();
        let earlier = files.remove(path).filter(|record| record.version == version);
        let mut unseen = earlier.map_or_else(|| Vec::from_iter(Some(1..total + 1)), |record| record.unseen);
        for shown in shown {
            let around = |gap: Range<usize>| [gap.start..gap.end.min(shown.start), gap.start.max(shown.end)..gap.end];
            unseen = unseen.into_iter().flat_map(around).filter(|gap| !gap.is_empty()).collect();
        }
        files.insert(path.to_owned(), ReadRecord { version, unseen });
    }

    pub(super) fn record_whole(&self, path: &Path, bytes: &[u8]) {
        let record = ReadRecord { version: blake3::hash(bytes), unseen: Vec::new() };
        self.files().insert(path.to_owned(), record);
    }

    /// How much is known of the file, given what it holds now.
    pub(super) fn read_state(&self, path: &Path, bytes: &[u8]) -> ReadState {
        let version = blake3::hash(bytes);
        match self.files().get(path) {
            _ if bytes.is_empty() => ReadState::Whole,
            None => ReadState::Unread,
            Some(record) if record.version != version => ReadState::Stale,
            Some(record) => record.unseen.first().map_or(ReadState::Whole, |gap| ReadState::Partial(gap.start)),
        }
    }

    fn files(&self) -> MutexGuard<'_, HashMap<PathBuf, ReadRecord>> {
        lock(&self.0)
    }
}
