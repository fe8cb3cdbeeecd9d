//! What one run has seen of each file, so that `write` destroys nothing unseen.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct Seen(Mutex<HashMap<PathBuf, Sight>>);

/// One version of a file, and the lines of it that were never shown.
#[derive(Clone)]
struct Sight {
    version: blake3::Hash,
    unseen: Vec<Range<usize>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Knowledge {
    Whole,
    Unread,
    /// With the first line not shown, from 1.
    Partial(usize),
    Stale,
}

impl Seen {
    /// A copy, for a run that starts from this one's conversation.
    pub fn fork(&self) -> Self {
        Self(Mutex::new(self.files().clone()))
    }

    /// For when the conversation no longer holds what was read.
    pub fn clear(&self) {
        self.files().clear();
    }

    /// Notes which lines, from 1, were shown of a file that has `total`.
    pub(super) fn saw_lines(&self, path: &Path, bytes: &[u8], shown: &[Range<usize>], total: usize) {
        let version = blake3::hash(bytes);
        let mut files = self.files();
        let earlier = files.remove(path).filter(|sight| sight.version == version);
        let mut unseen = earlier.map_or_else(|| Vec::from_iter(Some(1..total + 1)), |sight| sight.unseen);
        for shown in shown {
            let around = |gap: Range<usize>| [gap.start..gap.end.min(shown.start), gap.start.max(shown.end)..gap.end];
            unseen = unseen.into_iter().flat_map(around).filter(|gap| !gap.is_empty()).collect();
        }
        files.insert(path.to_owned(), Sight { version, unseen });
    }

    pub(super) fn saw_all(&self, path: &Path, bytes: &[u8]) {
        let sight = Sight { version: blake3::hash(bytes), unseen: Vec::new() };
        self.files().insert(path.to_owned(), sight);
    }

    /// How much is known of the file, given what it holds now.
    pub(super) fn knowledge(&self, path: &Path, bytes: &[u8]) -> Knowledge {
        let version = blake3::hash(bytes);
        match self.files().get(path) {
            _ if bytes.is_empty() => Knowledge::Whole,
            None => Knowledge::Unread,
            Some(sight) if sight.version != version => Knowledge::Stale,
            Some(sight) => sight.unseen.first().map_or(Knowledge::Whole, |gap| Knowledge::Partial(gap.start)),
        }
    }

    fn files(&self) -> MutexGuard<'_, HashMap<PathBuf, Sight>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
