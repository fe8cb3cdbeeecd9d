//! A snapshot of the state of many paths at one moment, and its format on disk.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use blake3::{Hash, OUT_LEN};
use serde::{Deserialize, Serialize};

use super::hex;

const FORMAT: &[u8] = b"steerline undo 1\n";

/// What is at a path: nothing, a file, a symlink, a folder, or something of which no copy was kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathState {
    Absent,
    File {
        mode: u32,
        #[serde(with = "hex")]
        content: Hash,
    },
    Link {
        #[serde(with = "hex")]
        target: Hash,
    },
    /// A file that git holds byte for byte. It is copied from git when it changes, so no step has this state.
    #[serde(skip)]
    InGit {
        mode: u32,
        blob: BlobId,
    },
    Folder {
        mode: u32,
    },
    /// Something is there, but there is no copy of it.
    NotCopied(NotCopiedReason),
}

/// The id of a git blob. A SHA-1 is padded with zeros.
pub type BlobId = [u8; OUT_LEN];

/// A reason why no copy of a path was kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotCopiedReason {
    /// It is ignored, and not small.
    Ignored,
    /// It is ignored, and holds dependencies or build output.
    Generated,
    /// It is a `.git`.
    Repository,
    TooLarge,
    /// The store could not take it, or too much changed at once.
    NoRoom,
    Denied,
    Unreadable,
}

impl PathState {
    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether changes within the path go unseen.
    pub fn is_unwatched(self) -> bool {
        use NotCopiedReason::{Generated, Ignored, Repository};
        matches!(self, Self::NotCopied(Ignored | Generated | Repository))
    }

    pub fn object(self) -> Option<Hash> {
        match self {
            Self::File { content: hash, .. } | Self::Link { target: hash } => Some(hash),
            _ => None,
        }
    }
}

/// A path's state, together with the metadata that detects later changes to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub state: PathState,
    /// A digest of the file's size and times. While it matches, the file need not be read again. Zero never matches.
    pub stamp: u64,
    pub inode: u64,
}

impl From<PathState> for Node {
    fn from(state: PathState) -> Self {
        Self { state, stamp: 0, inode: 0 }
    }
}

impl Node {
    pub const ABSENT: Self = Self { state: PathState::Absent, stamp: 0, inode: 0 };

    pub fn differs_from(&self, other: &Self) -> bool {
        self.state != other.state || matches!(self.state, PathState::NotCopied(_)) && self.stamp != other.stamp
    }
}

/// A map from absolute paths to their nodes. The keys are strings, which hash much faster than paths.
#[derive(Default)]
pub struct Snapshot(pub HashMap<OsString, Node>);

impl Snapshot {
    pub fn save(&self, file: &Path) -> io::Result<()> {
        save(file, self.0.iter().map(|(path, node)| (path.as_os_str(), node)))
    }

    pub fn load(file: &Path) -> io::Result<Self> {
        load(file).map(|records| Self(records.into_iter().collect()))
    }
}

/// Writes binary records, since paths need not be text and a snapshot has very many.
pub fn save<'a>(file: &Path, records: impl Iterator<Item = (impl AsRef<OsStr>, &'a Node)>) -> io::Result<()> {
    let mut bytes = FORMAT.to_vec();
    for (path, node) in records {
        let (tag, mode) = match node.state {
            PathState::Absent => (b'-', 0),
            PathState::File { mode, .. } => (b'f', mode),
            PathState::Link { .. } => (b'l', 0),
            PathState::InGit { mode, .. } => (b'g', mode),
            PathState::Folder { mode } => (b'd', mode),
            PathState::NotCopied(NotCopiedReason::Generated) => (b'G', 0),
            PathState::NotCopied(NotCopiedReason::Repository) => (b'R', 0),
            PathState::NotCopied(NotCopiedReason::NoRoom) => (b'N', 0),
            PathState::NotCopied(NotCopiedReason::Ignored) => (b'I', 0),
            PathState::NotCopied(NotCopiedReason::TooLarge) => (b'L', 0),
            PathState::NotCopied(NotCopiedReason::Denied) => (b'D', 0),
            PathState::NotCopied(NotCopiedReason::Unreadable) => (b'U', 0),
        };
        let object = match node.state {
            PathState::InGit { blob, .. } => blob,
            state => state.object().map_or([0; OUT_LEN], Into::into),
        };
        let (mode, stamp, inode) = (mode.to_le_bytes(), node.stamp.to_le_bytes(), node.inode.to_le_bytes());
        for field in [&[tag][..], &mode, &stamp, &inode, &object, path.as_ref().as_bytes(), &[0]] {
            bytes.extend_from_slice(field);
        }
    }
    // Append a checksum, because a truncated snapshot would make old files look new, and undo would delete them.
    bytes.extend_from_slice(blake3::hash(&bytes).as_bytes());
    crate::util::disk::write_private(file, &bytes)
}

pub fn load(file: &Path) -> io::Result<Vec<(OsString, Node)>> {
    let bytes = std::fs::read(file)?;
    let damaged = || io::Error::new(io::ErrorKind::InvalidData, format!("{} is damaged", file.display()));
    let (body, _) = bytes.split_last_chunk().filter(|(body, sum)| blake3::hash(body) == **sum).ok_or_else(damaged)?;
    let mut rest = body.strip_prefix(FORMAT).ok_or_else(damaged)?;
    let mut records = Vec::new();
    while !rest.is_empty() {
        records.push(take_record(&mut rest).ok_or_else(damaged)?);
    }
    Ok(records)
}

fn take_record(rest: &mut &[u8]) -> Option<(OsString, Node)> {
    fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
        rest.split_off(..N)?.try_into().ok()
    }
    let ([tag], mode) = (take(rest)?, u32::from_le_bytes(take(rest)?));
    let (stamp, inode) = (u64::from_le_bytes(take(rest)?), u64::from_le_bytes(take(rest)?));
    let object = Hash::from_bytes(take(rest)?);
    let (_, path) = rest.split_off(..=memchr::memchr(0, rest)?)?.split_last()?;
    let state = match tag {
        b'-' => PathState::Absent,
        b'f' => PathState::File { mode, content: object },
        b'l' => PathState::Link { target: object },
        b'g' => PathState::InGit { mode, blob: object.into() },
        b'd' => PathState::Folder { mode },
        b'G' => PathState::NotCopied(NotCopiedReason::Generated),
        b'R' => PathState::NotCopied(NotCopiedReason::Repository),
        b'N' => PathState::NotCopied(NotCopiedReason::NoRoom),
        b'I' => PathState::NotCopied(NotCopiedReason::Ignored),
        b'L' => PathState::NotCopied(NotCopiedReason::TooLarge),
        b'D' => PathState::NotCopied(NotCopiedReason::Denied),
        b'U' => PathState::NotCopied(NotCopiedReason::Unreadable),
        _ => return None,
    };
    Some((OsStr::from_bytes(path).to_owned(), Node { state, stamp, inode }))
}
