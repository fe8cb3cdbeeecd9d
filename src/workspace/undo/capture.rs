//! Captures the state of one path, and stores a copy of its content.

use std::fs::Metadata;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::objects::ObjectStore;
use super::tree::{Node, NotCopiedReason, PathState};
use crate::util::disk;
use crate::util::disk::stamp::ChangeStamp;
use crate::workspace::coverage::MAX_FILE_BYTES;

/// A reader of files that saves their contents in the object store, except for those that `hides` matches.
pub struct FileCapture<'a> {
    pub objects: &'a ObjectStore,
    pub hides: &'a (dyn Fn(&Path) -> bool + Send + Sync),
}

impl FileCapture<'_> {
    /// Captures `path`. Fails only when the copy can't be stored.
    pub fn capture(&self, path: &Path) -> io::Result<Node> {
        match path.symlink_metadata() {
            _ if has_symlink_ancestor(path) => Ok(PathState::Absent.into()),
            Ok(metadata) => node_from_metadata(&metadata, None).map_or_else(|| self.copy(path, &metadata), Ok),
            Err(error) => Ok(state_for_error(&error).into()),
        }
    }

    /// Reads a file or a symlink, and stores its content.
    pub fn copy(&self, path: &Path, metadata: &Metadata) -> io::Result<Node> {
        let node = |state, stamp| Node { state, stamp, inode: metadata.ino() };
        if (self.hides)(path) {
            return Ok(node(PathState::NotCopied(NotCopiedReason::Denied), stamp(metadata)));
        }
        let lasting_stamp = if ChangeStamp::of(metadata).is_settled() { stamp(metadata) } else { 0 };
        Ok(match contents(path, metadata) {
            Ok(bytes) if bytes.len() as u64 > MAX_FILE_BYTES => {
                node(PathState::NotCopied(NotCopiedReason::TooLarge), stamp(metadata))
            }
            Ok(bytes) if metadata.is_symlink() => {
                node(PathState::Link { target: self.objects.put(&bytes)? }, lasting_stamp)
            }
            Ok(bytes) => {
                node(PathState::File { mode: mode(metadata), content: self.objects.put(&bytes)? }, lasting_stamp)
            }
            Err(error) => node(state_for_error(&error), stamp(metadata)),
        })
    }
}

/// Returns the path's node if the metadata is enough to determine it, so that the content need not be read.
pub fn node_from_metadata(metadata: &Metadata, earlier: Option<&Node>) -> Option<Node> {
    if metadata.is_dir() {
        Some(Node { state: PathState::Folder { mode: mode(metadata) }, stamp: 0, inode: metadata.ino() })
    } else if !metadata.is_file() && !metadata.is_symlink() {
        Some(not_copied(NotCopiedReason::Generated, metadata))
    } else if metadata.len() > MAX_FILE_BYTES {
        Some(not_copied(NotCopiedReason::TooLarge, metadata))
    } else {
        let has_copy = |earlier: &Node| !matches!(earlier.state, PathState::NotCopied(_));
        earlier.filter(|earlier| has_copy(earlier) && earlier.stamp == stamp(metadata)).copied()
    }
}

/// The node of a path of which no copy is kept. A folder gets no stamp, since its times say nothing of what it holds.
pub fn not_copied(why: NotCopiedReason, metadata: &Metadata) -> Node {
    let stamp = if metadata.is_dir() { 0 } else { stamp(metadata) };
    Node { state: PathState::NotCopied(why), stamp, inode: metadata.ino() }
}

/// Whether a folder above `path` is a symlink. If so, the path no longer names the file that was recorded under it.
pub fn has_symlink_ancestor(path: &Path) -> bool {
    path.ancestors().skip(1).any(Path::is_symlink)
}

pub fn state_for_error(error: &io::Error) -> PathState {
    if disk::is_missing(error) { PathState::Absent } else { PathState::NotCopied(NotCopiedReason::Unreadable) }
}

fn contents(path: &Path, metadata: &Metadata) -> io::Result<Vec<u8>> {
    if metadata.is_symlink() {
        return Ok(path.read_link()?.into_os_string().into_vec());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    disk::open_regular(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn stamp(metadata: &Metadata) -> u64 {
    let times = (metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec());
    BuildHasherDefault::<DefaultHasher>::new().hash_one((times, metadata.len(), metadata.ino(), metadata.mode())) | 1
}
