//! Keeps the store within its budget by forgetting the oldest turns of all sessions.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use blake3::Hash;

use super::objects::{self, on_disk};
use super::{journal, tree};

pub const BUDGET_BYTES: u64 = 2 << 30;
/// A turn that may still be running counts as this much newer than it is.
const HEAD_START: Duration = Duration::from_secs(7 * 24 * 3600);

/// Does nothing while the store is within `budget`, or in use: the next turn tries again.
pub fn prune(root: &Path, budget: u64) -> io::Result<()> {
    let ledger = root.join(objects::LOCK);
    let used = fs::read(&ledger)?.as_chunks().0.iter().copied().map(u64::from_le_bytes).fold(0, u64::saturating_add);
    if used <= budget {
        return Ok(());
    }
    let mut lock = File::options().append(true).open(&ledger)?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let mut unclaimed: HashMap<Hash, (PathBuf, u64)> = children(&root.join(objects::FOLDER))
        .filter_map(|path| Some((Hash::from_hex(path.file_name()?.to_str()?).ok()?, (path.clone(), size(&path)))))
        .collect();
    let (mut kept, mut full) = (0, false);
    // Lists go before the copies that they name, so that a crash leaves only spare copies.
    for list in lists_newest_first(root) {
        let records = if full { Vec::new() } else { tree::load(&list).unwrap_or_default() };
        let named: HashSet<_> = records.iter().filter_map(|(_, node)| node.state.object()).collect();
        let cost = size(&list) + named.iter().filter_map(|hash| unclaimed.get(hash)).map(|(_, size)| size).sum::<u64>();
        // Room is left, so that the next turn does not prune again.
        full |= kept > 0 && kept + cost > budget / 4 * 3;
        if full {
            fs::remove_file(&list)?;
            let _only_if_empty = list.parent().map(fs::remove_dir);
        } else {
            kept += cost;
            named.iter().for_each(|hash| drop(unclaimed.remove(hash)));
        }
    }
    unclaimed.values().try_for_each(|(path, _)| fs::remove_file(path))?;
    lock.set_len(0)?;
    lock.write_all(&kept.to_le_bytes())
}

/// Every file that names copies: the turns of each session, and each workspace's latest snapshot.
fn lists_newest_first(root: &Path) -> Vec<PathBuf> {
    let turns = children(&root.join(journal::SESSIONS)).flat_map(|session| children(&session));
    let mut lists: Vec<_> = turns.chain(children(&root.join(journal::WORKSPACES))).collect();
    lists.sort_by_cached_key(|list| {
        let written = list.metadata().and_then(|metadata| metadata.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        std::cmp::Reverse((if journal::is_open(list) { written + HEAD_START } else { written }, list.clone()))
    });
    lists
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| on_disk(metadata.len()))
}
