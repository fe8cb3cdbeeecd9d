//! A content-addressed store for copies of files, shared by all sessions.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use blake3::Hash;
use tokio_util::sync::CancellationToken;

use super::wait_for;
use crate::util::disk;

pub const FOLDER: &str = "objects";
/// Every process that uses the store holds a shared lock on this file, and pruning takes an exclusive one. The file
/// also tracks the store's size: each process appends the number of bytes that it added.
pub const LOCK: &str = "lock";
const BLOCK_BYTES: u64 = 4096;

/// An open handle to the store. Nothing is pruned while one exists.
pub struct ObjectStore {
    folder: PathBuf,
    lock: File,
    added: AtomicU64,
}

impl ObjectStore {
    pub fn open(root: &Path, cancel: &CancellationToken) -> io::Result<Self> {
        let folder = root.join(FOLDER);
        disk::create_private_dir(&folder)?;
        let lock = disk::private_file().read(true).append(true).open(root.join(LOCK))?;
        // On a file system without locks, pruning never runs either, so it is safe to continue without one.
        wait_for(cancel, || (!matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))).then_some(()))?;
        Ok(Self { folder, lock, added: AtomicU64::new(0) })
    }

    /// Stores `bytes` and returns their hash. No temporary file is needed, because concurrent writers write the same
    /// bytes and a truncated copy is detected by its length.
    pub fn put(&self, bytes: &[u8]) -> io::Result<Hash> {
        let hash = blake3::hash(bytes);
        let path = self.path(hash);
        if !path.metadata().is_ok_and(|stored| stored.len() == bytes.len() as u64) {
            self.count(bytes.len());
            disk::private_file().write(true).open(path)?.write_all(bytes)?;
        }
        Ok(hash)
    }

    pub fn get(&self, hash: Hash) -> io::Result<Vec<u8>> {
        let log = |error: &io::Error| tracing::warn!(path = ?self.path(hash), %error, "can't read a copy for undo");
        let bytes = std::fs::read(self.path(hash)).inspect_err(log).ok().filter(|bytes| blake3::hash(bytes) == hash);
        bytes.ok_or_else(|| io::Error::other("its saved copy is missing or damaged"))
    }

    /// Verifies a stored copy and flushes it to disk. Call it before removing the original.
    pub fn verify_and_sync(&self, hash: Hash) -> io::Result<()> {
        self.get(hash)?;
        File::open(self.path(hash))?.sync_data()
    }

    /// Adds a new file of the store to the size that is recorded in the lock file.
    pub fn count(&self, bytes: usize) {
        self.added.fetch_add(on_disk(bytes as u64), Ordering::Relaxed);
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.folder.join(hash.to_hex().as_str())
    }
}

impl Drop for ObjectStore {
    fn drop(&mut self) {
        let added = *self.added.get_mut();
        if added > 0 {
            // If this write fails, the next pruning is only delayed, and it recounts the size anyway.
            if let Err(error) = self.lock.write_all(&added.to_le_bytes()) {
                tracing::warn!(%error, "can't record the undo store's size");
            }
        }
    }
}

pub fn on_disk(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES)
}
