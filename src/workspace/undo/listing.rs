//! Lists one folder, and decides for each entry whether it is copied.
//!
//! We walk the folders ourselves because what is ignored must be recorded too. Otherwise, a turn that deletes
//! `.gitignore` would seem to have created every ignored file, and undo would delete them.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::capture::{node_from_metadata, not_copied, state_for_error};
use super::git::TrackedFiles;
use super::tree::{Node, NotCopiedReason, PathState, Snapshot};
use super::watch::ScanScope;
use crate::util::disk::ignores::{IgnoreCompiler, IgnoreRules};
use crate::workspace::coverage::{self, MAX_FILE_BYTES};

/// How much one scan copies of ignored files. Each counts as at least the smaller size, which bounds their number too.
const IGNORED_BYTES: u64 = 128 << 20;
const LEAST_IGNORED_BYTES: u64 = 64 << 10;
const RULE_FILES: [&str; 3] = [".git", ".gitignore", ".ignore"];

/// What is known of one watched folder.
#[derive(Default)]
pub struct KnownFolder {
    pub entries: HashMap<OsString, Node>,
    /// The files that have another hard link. The kernel reports a write only to the folder of the name that was used.
    pub linked: HashSet<OsString>,
    /// The ignore rules of the folder above.
    pub outer: IgnoreRules,
    pub rules: IgnoreRules,
    /// The ignored folder that this one is, or lies in. Such a folder is watched only while it is small.
    pub ignored_root: Option<PathBuf>,
    /// Set until the first listing of a folder that was there all along. Nothing in that listing is a change.
    pub is_unseen: bool,
}

/// The inputs that all listings of one scan share.
pub struct FolderLister<'a> {
    pub ignores: &'a IgnoreCompiler,
    /// steerline's own data, which may lie in the workspace.
    pub skipped: &'a Path,
    /// Two sources that spare reading a file on the first scan.
    pub cached: &'a Snapshot,
    pub tracked: &'a TrackedFiles,
    pub ignored_bytes: AtomicU64,
}

/// The entries that were found in a folder.
pub struct FolderListing {
    pub rules: IgnoreRules,
    /// Whether an entry that is not listed is gone.
    pub is_complete: bool,
    pub entries: Vec<ListedEntry>,
}

/// One entry of a folder.
pub struct ListedEntry {
    pub name: OsString,
    pub found: FoundContent,
    pub is_ignored: bool,
    pub is_linked: bool,
}

/// An entry's state, or the metadata of a file that has yet to be read.
pub enum FoundContent {
    Known(Node),
    Unread(Box<Metadata>),
}

impl FolderLister<'_> {
    pub fn list(&self, path: &Path, folder: &KnownFolder, scope: &ScanScope) -> io::Result<FolderListing> {
        let names = match scope {
            ScanScope::Names(names) if !RULE_FILES.iter().any(|file| names.contains(OsStr::new(file))) => Some(names),
            _ => None,
        };
        let (found, rules): (Vec<_>, _) = match names {
            Some(names) => {
                let look_up = |name: &OsString| (name.clone(), path.join(name).symlink_metadata());
                (names.iter().map(look_up).collect(), folder.rules.clone())
            }
            None => {
                let found = path.read_dir()?.map(|entry| entry.map(|entry| (entry.file_name(), entry.metadata())));
                let found = found.collect::<io::Result<Vec<_>>>()?;
                let rules = self.ignores.rules(path, &folder.outer, |file| found.iter().any(|(name, _)| name == file));
                (found, rules)
            }
        };
        let entries = found.into_iter().filter(|(name, _)| !is_our_temporary(name)).map(|(name, metadata)| {
            let is_linked = metadata.as_ref().is_ok_and(has_other_links);
            let (found, is_ignored) = match metadata {
                Ok(metadata) => self.classify(&path.join(&name), metadata, folder.entries.get(&name), folder, &rules),
                Err(error) => (FoundContent::Known(state_for_error(&error).into()), false),
            };
            ListedEntry { name, found, is_ignored, is_linked }
        });
        Ok(FolderListing { entries: entries.collect(), rules, is_complete: names.is_none() })
    }

    /// Also returns whether the entry is ignored.
    fn classify(
        &self,
        path: &Path,
        metadata: Metadata,
        earlier: Option<&Node>,
        parent: &KnownFolder,
        rules: &IgnoreRules,
    ) -> (FoundContent, bool) {
        let is_folder = metadata.is_dir();
        let skip = |why| (FoundContent::Known(not_copied(why, &metadata)), true);
        if path.as_os_str().as_bytes().ends_with(b"/.git") && is_folder {
            return skip(NotCopiedReason::Repository);
        }
        if is_folder && path == self.skipped {
            return skip(NotCopiedReason::Generated);
        }
        if let Some(node) = self.tracked.node_of(path, &metadata) {
            return (FoundContent::Known(node), false);
        }
        // A file that has been copied stays covered, so that a command can't hide its change by ignoring the file.
        let is_covered = !is_folder && earlier.is_some_and(|node| !matches!(node.state, PathState::NotCopied(_)));
        let ignores_itself =
            || is_folder && earlier.is_none_or(|node| !node.state.is_folder()) && coverage::ignores_itself(path);
        let is_ignored = !is_covered
            && !self.tracked.includes(path)
            && (parent.ignored_root.is_some() || rules.ignore(path, is_folder) || ignores_itself());
        let known = node_from_metadata(&metadata, earlier.or_else(|| self.cached.0.get(path.as_os_str())));
        if is_ignored && coverage::is_generated(path, is_folder) {
            return skip(NotCopiedReason::Generated);
        }
        let fits = || match is_folder {
            true => parent.ignored_root.is_some() || coverage::is_small_folder(path),
            false => metadata.len() <= MAX_FILE_BYTES && (known.is_some() || self.has_room_for(metadata.len())),
        };
        if is_ignored && !fits() {
            return skip(NotCopiedReason::Ignored);
        }
        (known.map_or_else(|| FoundContent::Unread(Box::new(metadata)), FoundContent::Known), is_ignored)
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        self.ignored_bytes.fetch_add(bytes.max(LEAST_IGNORED_BYTES), Relaxed) < IGNORED_BYTES
    }
}

pub fn has_other_links(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.nlink() > 1
}

/// Whether this names a file that steerline writes and then renames into place.
fn is_our_temporary(name: &OsStr) -> bool {
    let random = name.as_bytes().strip_prefix(b".steerline-").unwrap_or_default();
    matches!(random.len(), 6 | 16) && random.iter().all(u8::is_ascii_alphanumeric)
}
