//! Copies of protected paths, and the ways to change those paths without following a command's symlinks.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, Mode, OFlags};

use crate::util::disk;
use crate::util::disk::stamp::ChangeStamp;

const ASIDE: &str = "unapproved";
const MAX_COPY_BYTES: u64 = 4 * 1024 * 1024;
/// Claude Code keeps whole checkouts and its logs here. They are not settings.
const SKIPPED_FOLDERS: [&str; 2] = [".claude/worktrees", ".claude/projects"];

/// What is at one path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathContent {
    Folder,
    File {
        bytes: Arc<[u8]>,
        mode: u32,
    },
    Link(PathBuf),
    /// Too large, unreadable or not a regular file, so there is no copy.
    Uncopied(ChangeStamp),
}

/// A copy of one protected path, with everything below it. It is empty if the path is missing.
#[derive(Clone, Default)]
pub struct ProtectedCopy(BTreeMap<PathBuf, (PathContent, Option<ChangeStamp>)>);

/// One path that differs between two copies.
pub struct ProtectedChange {
    pub path: PathBuf,
    pub old: Option<PathContent>,
    pub new: Option<PathContent>,
}

impl PathContent {
    /// The bytes that git would store for it.
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::File { bytes, .. } => Some(bytes),
            Self::Link(target) => Some(target.as_os_str().as_encoded_bytes()),
            Self::Folder | Self::Uncopied(_) => None,
        }
    }
}

impl ProtectedCopy {
    /// Reads only the files that have changed since `earlier`.
    pub fn take(root: &Path, earlier: &Self) -> Self {
        let (mut copy, mut pending) = (Self::default(), vec![root.to_owned()]);
        while let Some(path) = pending.pop() {
            let Ok(file) = path.symlink_metadata() else { continue };
            let stamp = ChangeStamp::of(&file);
            let settled = Some(stamp).filter(ChangeStamp::is_settled);
            let content = match earlier.0.get(&path) {
                _ if file.is_dir() => PathContent::Folder,
                Some((content, known)) if *known == Some(stamp) => content.clone(),
                _ if file.is_symlink() => path.read_link().map_or(PathContent::Uncopied(stamp), PathContent::Link),
                _ => disk::read_limited(&path, MAX_COPY_BYTES).map_or(PathContent::Uncopied(stamp), |bytes| {
                    PathContent::File { bytes: bytes.into(), mode: file.mode() & 0o777 }
                }),
            };
            // The parts of a `.git` folder that matter are copied separately.
            if file.is_dir() && !path.ends_with(".git") && !SKIPPED_FOLDERS.iter().any(|name| path.ends_with(name)) {
                let entries = disk::entries(&path);
                let is_set_aside = |entry: &fs::DirEntry| {
                    let extension = entry.path().extension().map(OsStr::to_string_lossy).map(|text| text.into_owned());
                    extension.is_some_and(|text| text.starts_with(ASIDE)) && entry.path().is_file()
                };
                pending.extend(entries.filter(|entry| !is_set_aside(entry)).map(|entry| entry.path()));
            }
            copy.0.insert(path, (content, settled));
        }
        copy
    }

    pub fn contents(&self) -> impl Iterator<Item = (&PathBuf, &PathContent)> {
        self.0.iter().map(|(path, (content, _))| (path, content))
    }

    /// Returns the differences, with a folder before what is in it. A folder that only comes or goes is none.
    pub fn changes_to(&self, new: &Self) -> Vec<ProtectedChange> {
        let mut paths: Vec<_> = self.0.keys().chain(new.0.keys()).collect();
        paths.sort();
        paths.dedup();
        let content = |copy: &Self, path| copy.0.get(path).map(|(content, _)| content.clone());
        let changes = paths.into_iter().map(|path| ProtectedChange {
            path: path.clone(),
            old: content(self, path),
            new: content(new, path),
        });
        let is_no_file = |content: &Option<PathContent>| matches!(content, None | Some(PathContent::Folder));
        changes.filter(|ProtectedChange { old, new, .. }| old != new && !(is_no_file(old) && is_no_file(new))).collect()
    }

    /// Records that `path` holds `content` now.
    pub fn set(&mut self, path: &Path, content: Option<PathContent>) {
        match content {
            Some(content) => self.0.insert(path.to_owned(), (content, None)),
            None => self.0.remove(path),
        };
    }
}

/// An entry of a folder that was reached through no symlink. A command may be running while we change it.
pub struct FolderSlot<'a> {
    folder: OwnedFd,
    path: &'a Path,
    name: &'a OsStr,
}

impl<'a> FolderSlot<'a> {
    /// Makes the missing folders on the way that are at or below `root`.
    pub fn open(path: &'a Path, root: &Path) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let (mut folder, mut reached) = (rustix::fs::open("/", flags, Mode::empty())?, PathBuf::from("/"));
        for part in parent.iter().skip(1) {
            reached.push(part);
            if reached.starts_with(root) {
                rustix::fs::mkdirat(&folder, part, Mode::from_raw_mode(0o777)).ok();
            }
            folder = rustix::fs::openat(&folder, part, flags, Mode::empty())?;
        }
        Ok(Self { folder, path, name })
    }

    /// Renames the entry to a name that nothing reads, and returns that.
    pub fn move_aside(&self) -> io::Result<PathBuf> {
        let aside = self.free_name();
        rustix::fs::renameat(&self.folder, self.name, &self.folder, aside.file_name().unwrap_or_default())?;
        Ok(aside)
    }

    /// Saves `content` under such a name, and leaves the entry alone.
    pub fn save_aside(&self, content: &PathContent) -> io::Result<PathBuf> {
        let aside = self.free_name();
        self.create(aside.file_name().unwrap_or_default(), content).map(|()| aside)
    }

    /// Renames a sibling to this entry.
    pub fn move_from(&self, sibling: &Path) -> io::Result<()> {
        Ok(rustix::fs::renameat(&self.folder, sibling.file_name().unwrap_or_default(), &self.folder, self.name)?)
    }

    /// Replaces the entry in one step.
    pub fn write(&self, content: &PathContent) -> io::Result<()> {
        self.move_from(&self.save_aside(content)?)
    }

    pub fn remove(&self) -> io::Result<()> {
        let remove = |flags| rustix::fs::unlinkat(&self.folder, self.name, flags);
        Ok(remove(AtFlags::empty()).or_else(|_| remove(AtFlags::REMOVEDIR))?)
    }

    fn create(&self, name: &OsStr, content: &PathContent) -> io::Result<()> {
        match content {
            PathContent::Folder => Ok(rustix::fs::mkdirat(&self.folder, name, Mode::from_raw_mode(0o777))?),
            PathContent::Link(target) => Ok(rustix::fs::symlinkat(target, &self.folder, name)?),
            PathContent::File { bytes, mode } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(rustix::fs::openat(&self.folder, name, flags, Mode::RUSR | Mode::WUSR)?);
                file.write_all(bytes)?;
                file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(*mode))
            }
            PathContent::Uncopied(_) => Err(io::Error::other("there is no copy of it")),
        }
    }

    fn free_name(&self) -> PathBuf {
        let (mut aside, mut number) = (self.path.with_added_extension(ASIDE), 1);
        while aside.symlink_metadata().is_ok() {
            number += 1;
            aside = self.path.with_added_extension(format!("{ASIDE}-{number}"));
        }
        aside
    }
}
