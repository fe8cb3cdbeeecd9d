//! Copies of files, each stored once under the hash of its content, and shared by every session.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use blake3::Hash;
use tokio_util::sync::CancellationToken;

use super::wait_for;
use crate::disk;

pub const FOLDER: &str = "objects";
/// Any number of processes hold this file shared while they work. Pruning holds it alone.
/// It is also the ledger: each holder appends how many bytes it added to the store.
pub const LOCK: &str = "lock";
const BLOCK_BYTES: u64 = 4096;

/// While this lives, nothing is pruned.
pub struct Objects {
    folder: PathBuf,
    lock: File,
    added: AtomicU64,
}

impl Objects {
    pub fn open(root: &Path, cancel: &CancellationToken) -> io::Result<Self> {
        let folder = root.join(FOLDER);
        disk::create_private_dir(&folder)?;
        let lock = disk::private_file().read(true).append(true).open(root.join(LOCK))?;
        // A file system without locks can't prune either, so going on without one is safe.
        wait_for(cancel, || (!matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))).then_some(()))?;
        Ok(Self { folder, lock, added: AtomicU64::new(0) })
    }

    /// Writes in place: rival writers write the same bytes, and a copy cut short is found by its length.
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
        let bytes = std::fs::read(self.path(hash)).ok().filter(|bytes| blake3::hash(bytes) == hash);
        bytes.ok_or_else(|| io::Error::other("its saved copy is missing or damaged"))
    }

    /// Makes sure that a copy is whole and on the disk, before the original goes.
    pub fn secure(&self, hash: Hash) -> io::Result<()> {
        self.get(hash)?;
        File::open(self.path(hash))?.sync_data()
    }

    /// Enters a new file of the store in the ledger.
    pub fn count(&self, bytes: usize) {
        self.added.fetch_add(on_disk(bytes as u64), Ordering::Relaxed);
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.folder.join(hash.to_hex().as_str())
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        let added = *self.added.get_mut();
        if added > 0 {
            // A lost entry only puts off the next pruning, which counts afresh.
            let _ = self.lock.write_all(&added.to_le_bytes());
        }
    }
}

pub fn on_disk(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES)
}
