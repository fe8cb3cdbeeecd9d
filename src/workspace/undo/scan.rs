//! Takes a snapshot of the whole workspace.
//!
//! We walk the folders ourselves because the snapshot must also record what was ignored. Otherwise, a turn that deletes
//! `.gitignore` would seem to have created every ignored file, and undo would delete them.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;

use super::capture::{FileCapture, MAX_FILE_BYTES, node_from_metadata, state_for_error};
use super::tree::{Node, NotCopiedReason, PathState, Snapshot};
use crate::util::disk::ignores::{IgnoreCompiler, IgnoreRules};

const MAX_ENTRIES: u64 = 100_000;
pub const MAX_TOTAL_BYTES: u64 = 512 << 20;
/// With fewer jobs than this, starting a thread takes longer than doing them.
const JOBS_WORTH_A_THREAD: usize = 32;
const MAX_THREADS: usize = 8;

/// A reason why a snapshot could not be taken.
#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    #[error("it holds over {MAX_ENTRIES} files or {} MiB", MAX_TOTAL_BYTES >> 20)]
    Huge,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The inputs for taking one snapshot.
pub struct Scan<'a> {
    pub capture: &'a FileCapture<'a>,
    pub ignores: &'a IgnoreCompiler,
    /// steerline's own data, which may lie in the workspace.
    pub skipped: &'a Path,
    pub earlier: &'a Snapshot,
    pub cancel: &'a CancellationToken,
}

/// Running totals, which are checked against the limits on a snapshot's size.
#[derive(Default)]
struct ScanTotals {
    entries: AtomicU64,
    bytes: AtomicU64,
}

/// The contents of one folder, sorted by what remains to be done with them.
#[derive(Default)]
struct FolderListing {
    known: Vec<(OsString, Node)>,
    unread: Vec<(PathBuf, Metadata)>,
    folders: Vec<(PathBuf, IgnoreRules)>,
}

impl Scan<'_> {
    /// Takes the snapshot. It lists everything before it copies anything, so that a huge folder is detected quickly.
    pub fn run(&self, workspace: &Path) -> Result<Snapshot, ScanError> {
        let mut tree = Snapshot::default();
        tree.0.reserve(self.earlier.0.len());
        let root = self.capture.capture(workspace, None)?;
        tree.0.insert(workspace.into(), root);
        let mut level = Vec::from_iter(root.state.is_folder().then(|| (workspace.to_owned(), IgnoreRules::default())));
        let (totals, mut unread) = (ScanTotals::default(), Vec::new());
        while !level.is_empty() {
            for listing in
                parallel_map(&std::mem::take(&mut level), |(folder, rules)| self.list(folder, rules, &totals))?
            {
                tree.0.extend(listing.known);
                unread.extend(listing.unread);
                level.extend(listing.folders);
            }
        }
        tree.0.extend(parallel_map(&unread, |(path, metadata)| {
            self.check_cancelled()?;
            Ok((path.into(), self.capture.copy(path, metadata)?))
        })?);
        Ok(tree)
    }

    fn list(&self, folder: &Path, outer: &IgnoreRules, totals: &ScanTotals) -> Result<FolderListing, ScanError> {
        self.check_cancelled()?;
        let mut listing = FolderListing::default();
        let entries = folder.read_dir().and_then(|entries| {
            let named = entries.map(|entry| entry.map(|entry| (entry.file_name(), entry)));
            named.take(MAX_ENTRIES as usize + 1).collect::<io::Result<Vec<_>>>()
        });
        let entries = match entries {
            Ok(entries) => entries,
            Err(error) => {
                return Ok(FolderListing { known: vec![(folder.into(), state_for_error(&error).into())], ..listing });
            }
        };
        add(&totals.entries, entries.len() as u64, MAX_ENTRIES)?;
        let rules = self.ignores.rules(folder, outer, |wanted| entries.iter().any(|(name, _)| name == wanted));
        let mut bytes = 0;
        for (name, entry) in &entries {
            let (path, is_folder) = (folder.join(name), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            let node = if name == ".git" || is_folder && path == self.skipped || rules.ignore(&path, is_folder) {
                PathState::NotCopied(NotCopiedReason::Ignored).into()
            } else {
                match entry.metadata() {
                    Err(error) => state_for_error(&error).into(),
                    Ok(metadata) => {
                        bytes += if is_folder || metadata.len() > MAX_FILE_BYTES { 0 } else { metadata.len() };
                        let Some(node) = node_from_metadata(&metadata, self.earlier.0.get(path.as_os_str())) else {
                            listing.unread.push((path, metadata));
                            continue;
                        };
                        node
                    }
                }
            };
            if node.state.is_folder() {
                listing.folders.push((path.clone(), rules.clone()));
            }
            listing.known.push((path.into(), node));
        }
        add(&totals.bytes, bytes, MAX_TOTAL_BYTES)?;
        Ok(listing)
    }

    fn check_cancelled(&self) -> io::Result<()> {
        if self.cancel.is_cancelled() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }
}

fn add(total: &AtomicU64, more: u64, limit: u64) -> Result<(), ScanError> {
    if total.fetch_add(more, Relaxed) + more > limit { Err(ScanError::Huge) } else { Ok(()) }
}

/// Runs `work` on each job, on several threads if there are many. The results are in no particular order.
fn parallel_map<J: Sync, R: Send>(
    jobs: &[J],
    work: impl Fn(&J) -> Result<R, ScanError> + Sync,
) -> Result<Vec<R>, ScanError> {
    if jobs.len() < JOBS_WORTH_A_THREAD {
        return jobs.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let worker =
        || std::iter::from_fn(|| jobs.get(next.fetch_add(1, Relaxed))).map(&work).collect::<Result<Vec<_>, _>>();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    std::thread::scope(|scope| {
        // If no thread can be started, this one does all the jobs.
        let others: Vec<_> =
            (1..threads).flat_map(|_| std::thread::Builder::new().spawn_scoped(scope, worker)).collect();
        let mut results = worker()?;
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(results)
    })
}
