//! Records what each file was when the copy was made, which is the common ancestor in a merge.
//!
//! Git's objects can't serve for that: a workspace may have none, and filters make them differ from the files.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::about;
use super::repositories::CopiedRepository;
use crate::util::disk;
use crate::util::disk::stored_path::StoredPath;
use crate::workspace::coverage::MAX_FILE_BYTES;

/// The record of how a copy began.
#[derive(Serialize, Deserialize)]
pub struct CopyBase {
    /// The workspace that was copied. The paths below are relative to it.
    pub original: StoredPath,
    pub files: Vec<BaseFile>,
    /// The folders that were left out of the copy, and that layers show.
    pub layers: Vec<StoredPath>,
    /// What was left out, and no layer shows.
    pub missing: Vec<StoredPath>,
    pub repositories: Vec<CopiedRepository>,
}

/// One file or symlink as it was copied.
#[derive(Serialize, Deserialize)]
pub struct BaseFile(pub StoredPath, pub FileStamp, pub PackOffset);

/// Where a file's content, or a symlink's target, begins in the pack. A large file is not in the pack.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PackOffset(pub u64);

/// A file's mode, size, and times of modification and of change. A file with the same stamp is taken to be unchanged.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp(u32, u64, i64, i64);

/// What a path holds, in the base, the copy or the workspace.
#[derive(Clone, PartialEq, Eq)]
pub enum PathVersion {
    Absent,
    Link(PathBuf),
    File {
        is_executable: bool,
        content: Vec<u8>,
    },
    /// A file that is too large to merge. Copying keeps its time, so that stands for its content.
    Large {
        is_executable: bool,
        bytes: u64,
        modified: i64,
    },
    /// A folder, socket, device or the like.
    Other,
}

impl CopyBase {
    pub fn file(root: &Path) -> PathBuf {
        root.join("base.json")
    }

    /// The file that holds the contents, one after another.
    pub fn pack(root: &Path) -> PathBuf {
        root.join("base.pack")
    }

    pub fn read(root: &Path) -> io::Result<Self> {
        let file = Self::file(root);
        fs::read(&file).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(about(&file))
    }

    pub fn write(&self, root: &Path) -> io::Result<()> {
        disk::write_private(&Self::file(root), &serde_json::to_vec(self)?)
    }

    /// Fails unless the copy was made from this workspace.
    pub fn check_origin(&self, workspace: &Path) -> io::Result<()> {
        match self.original.path() {
            original if original == workspace => Ok(()),
            original => Err(io::Error::other(format!("it was made from {}, so resume there", original.display()))),
        }
    }
}

impl FileStamp {
    pub fn of(file: &Metadata) -> Self {
        Self(file.mode(), file.len(), nanoseconds(file.mtime(), file.mtime_nsec()), changed_at(file))
    }

    fn version(self, read: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<PathVersion> {
        let Self(mode, bytes, modified, _) = self;
        let is_executable = mode & 0o100 != 0;
        Ok(match mode >> 12 {
            0o12 => PathVersion::Link(OsString::from_vec(read()?).into()),
            0o10 if bytes > MAX_FILE_BYTES => PathVersion::Large { is_executable, bytes, modified },
            0o10 => PathVersion::File { is_executable, content: read()? },
            _ => PathVersion::Other,
        })
    }
}

impl BaseFile {
    pub fn version(&self, pack: &File) -> io::Result<PathVersion> {
        let Self(_, stamp, PackOffset(offset)) = *self;
        stamp.version(|| {
            let mut content = vec![0; stamp.1 as usize];
            pack.read_exact_at(&mut content, offset).map(|()| content)
        })
    }
}

impl PathVersion {
    pub fn of(path: &Path) -> io::Result<Self> {
        let version = match path.symlink_metadata() {
            Ok(file) => FileStamp::of(&file).version(|| small_content(path, &file)),
            Err(error) if disk::is_missing(&error) => Ok(Self::Absent),
            Err(error) => Err(error),
        };
        version.map_err(about(path))
    }
}

/// The content of a file that is not large, or the target of a symlink.
pub fn small_content(path: &Path, file: &Metadata) -> io::Result<Vec<u8>> {
    if file.is_symlink() {
        return Ok(fs::read_link(path)?.into_os_string().into_vec());
    }
    disk::read_limited(path, MAX_FILE_BYTES)
}

/// When a file's content or attributes last changed, in nanoseconds since 1970.
pub fn changed_at(file: &Metadata) -> i64 {
    nanoseconds(file.ctime(), file.ctime_nsec())
}

fn nanoseconds(seconds: i64, rest: i64) -> i64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(rest)
}
