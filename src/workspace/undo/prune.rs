//! Keeps the undo store within its size budget by deleting the oldest steps of all sessions.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use blake3::Hash;

use super::journal;
use super::objects::{self, on_disk};
use crate::util::disk::children;

pub const BUDGET_BYTES: u64 = 2 << 30;
/// An open step counts as this much newer than it is, because its turn may still be running.
const OPEN_STEP_AGE_BONUS: Duration = Duration::from_secs(7 * 24 * 3600);

/// Deletes old steps and unused copies. It does nothing if the store is within `budget`, or if it is in use, in which
/// case the next turn tries again.
pub fn prune(root: &Path, budget: u64) -> io::Result<()> {
    let lock_path = root.join(objects::LOCK);
    let used = fs::read(&lock_path)?.as_chunks().0.iter().copied().map(u64::from_le_bytes).fold(0, u64::saturating_add);
    if used <= budget {
        return Ok(());
    }
    let mut lock = File::options().append(true).open(&lock_path)?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let mut unreferenced: HashMap<Hash, (PathBuf, u64)> = children(&root.join(objects::FOLDER))
        .filter_map(|path| Some((Hash::from_hex(path.file_name()?.to_str()?).ok()?, (path.clone(), size(&path)))))
        .collect();
    let (mut kept, mut full) = (0, false);
    // Delete manifests before the copies that they refer to, so that a crash leaves at worst some unused copies.
    for manifest in manifests_newest_first(root) {
        let log = |error: &io::Error| tracing::warn!(path = ?manifest, %error, "can't read a manifest while pruning");
        let referenced: HashSet<Hash> =
            if full { HashSet::new() } else { journal::copies_in(&manifest).inspect_err(log).unwrap_or_default() };
        let cost = size(&manifest)
            + referenced.iter().filter_map(|hash| unreferenced.get(hash)).map(|(_, size)| size).sum::<u64>();
        // Prune to three quarters of the budget, so that the next turn does not have to prune again.
        full |= kept > 0 && kept + cost > budget / 4 * 3;
        if full {
            fs::remove_file(&manifest)?;
            let _only_if_empty = manifest.parent().map(fs::remove_dir);
        } else {
            kept += cost;
            referenced.iter().for_each(|hash| drop(unreferenced.remove(hash)));
        }
    }
    unreferenced.values().try_for_each(|(path, _)| fs::remove_file(path))?;
    lock.set_len(0)?;
    lock.write_all(&kept.to_le_bytes())
}

/// Returns the manifests, which are the files that refer to copies: each session's steps, and each workspace's latest
/// snapshot.
fn manifests_newest_first(root: &Path) -> Vec<PathBuf> {
    let turns = children(&root.join(journal::SESSIONS)).flat_map(|session| children(&session));
    let mut manifests: Vec<_> = turns.chain(children(&root.join(journal::WORKSPACES))).collect();
    manifests.sort_by_cached_key(|manifest| {
        let written = manifest.metadata().and_then(|metadata| metadata.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        std::cmp::Reverse((
            if journal::is_open(manifest) { written + OPEN_STEP_AGE_BONUS } else { written },
            manifest.clone(),
        ))
    });
    manifests
}

fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| on_disk(metadata.len()))
}
