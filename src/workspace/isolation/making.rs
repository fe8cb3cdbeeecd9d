//! Makes a copy of the workspace's files as they are now.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;

use super::base::{BaseFile, CopyBase, FileStamp, PackOffset, small_content};
use super::listing::{TreeLister, TreeListing};
use super::repositories::{RepositoryCopier, tracked_files};
use super::{CopyLock, TaskCopy, about};
use crate::util::disk::stored_path::StoredPath;
use crate::util::disk::{self, create_private_dir};
use crate::util::parallel::parallel_map;
use crate::workspace::coverage::{self, MAX_FILE_BYTES};
use crate::workspace::guard::Guard;

/// Small ignored files and folders are copied, up to these limits. A mount can't stand in for them: it shows no single
/// file, and would make `rm -r dist` fail.
const MAX_IGNORED_FILES: usize = 500;
const MAX_IGNORED_BYTES: u64 = 32 << 20;
const MAX_LAYERS: usize = 200;
/// More files than this is a folder such as a home, and not a project.
const MAX_FILES: usize = 500_000;

/// What a copy is made of, by relative path.
#[derive(Default)]
struct CopyContents {
    listing: TreeListing,
    /// Build output, which is copied but is no part of the base.
    generated: Vec<PathBuf>,
    layers: Vec<PathBuf>,
    missing: Vec<PathBuf>,
}

impl TaskCopy {
    /// Makes the copy of the guard's workspace, unless it exists.
    pub fn make(&self, guard: &Guard, cancel: &CancellationToken) -> io::Result<CopyLock> {
        create_private_dir(&self.root).map_err(about(&self.root))?;
        let mut lock = self.lock()?;
        if self.exists() {
            return Ok(lock);
        }
        if self.folder().exists() {
            self.remove(&lock)?;
            create_private_dir(&self.root)?;
            lock = self.lock()?;
        }
        match self.fill(guard, cancel) {
            Ok(()) => Ok(lock),
            Err(error) => self.remove(&lock).and(Err(error)),
        }
    }

    fn fill(&self, guard: &Guard, cancel: &CancellationToken) -> io::Result<()> {
        let (original, folder) = (&guard.paths().workspace, self.folder());
        let CopyContents { listing, generated, layers, mut missing } = contents(original, guard)?;
        if listing.files.len() > MAX_FILES {
            return Err(io::Error::other(format!("it has more than {MAX_FILES} files that are not ignored")));
        }
        fs::create_dir(&folder)?;
        listing.folders.iter().try_for_each(|inside| fs::create_dir(folder.join(inside)).map_err(about(inside)))?;

        let (pack, end) = (disk::private_file().write(true).open(CopyBase::pack(&self.root))?, AtomicU64::new(0));
        let jobs = listing.files.iter().map(|file| (file, true)).chain(generated.iter().map(|file| (file, false)));
        let jobs = Vec::from_iter(jobs);
        let copied = parallel_map(&jobs, |&(inside, is_in_base)| {
            if cancel.is_cancelled() {
                return Err(io::Error::from(io::ErrorKind::Interrupted));
            }
            let (stamp, content) = match copy_file(&original.join(inside), &folder.join(inside)) {
                Ok((file, content)) => (FileStamp::of(&file), content),
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
                    return Ok(Err(inside));
                }
                Err(error) => return Err(about(inside)(error)),
            };
            let content = if is_in_base { &content[..] } else { &[] };
            let offset = end.fetch_add(content.len() as u64, Relaxed);
            pack.write_all_at(content, offset)?;
            Ok(Ok(is_in_base.then(|| BaseFile(StoredPath::new(inside), stamp, PackOffset(offset)))))
        })?;
        let mut files = Vec::new();
        for outcome in copied {
            outcome.map_or_else(|unread| missing.push(unread.clone()), |file| files.extend(file));
        }

        let mut copier = RepositoryCopier::new(self, original);
        listing.repositories.iter().try_for_each(|dot_git| copier.copy(dot_git).map_err(about(dot_git)))?;
        let stored = |paths: Vec<PathBuf>| paths.iter().map(|path| StoredPath::new(path)).collect();
        let (original, layers, missing) = (StoredPath::new(original), stored(layers), stored(missing));
        CopyBase { original, files, layers, missing, repositories: copier.copied }.write(&self.root)
    }
}

fn contents(original: &Path, guard: &Guard) -> io::Result<CopyContents> {
    let secrets = guard.secrets().iter().filter(|secret| secret.exists());
    let secrets = Vec::from_iter(secrets.filter_map(|secret| Some(secret.strip_prefix(original).ok()?.to_owned())));
    let mut lister = TreeLister::new(original, &secrets);
    let mut listing = lister.list()?;
    // Git tracks a file that was added by force, although a rule ignores it.
    let is_ignored: std::collections::HashSet<_> =
        listing.ignored_files.iter().chain(&listing.ignored_folders).map(|path| path.as_os_str()).collect();
    let repositories = listing.repositories.iter().filter(|_| !is_ignored.is_empty());
    let tracked = repositories.flat_map(|dot_git| tracked_files(original, dot_git, original));
    let forced =
        Vec::from_iter(tracked.filter(|file| file.ancestors().any(|path| is_ignored.contains(path.as_os_str()))));
    if !forced.is_empty() {
        forced.iter().for_each(|file| lister.track(file));
        listing = lister.list()?;
    }

    let files = std::mem::take(&mut listing.ignored_files).into_iter().map(|path| (path, false));
    let folders = std::mem::take(&mut listing.ignored_folders).into_iter().map(|path| (path, true));
    let mut ignored = Vec::from_iter(files.chain(folders).map(|(path, is_folder)| {
        (coverage::is_generated(&original.join(&path), is_folder), path.iter().count(), path, is_folder)
    }));
    ignored.sort();
    let mut contents = CopyContents { missing: std::mem::take(&mut listing.unreadable), listing, ..Default::default() };
    let (mut files_left, mut bytes_left) = (MAX_IGNORED_FILES, MAX_IGNORED_BYTES);
    for (is_generated, _, path, is_folder) in ignored {
        let small = match is_folder {
            _ if files_left == 0 => None,
            true => lister.list_small(&path),
            false => Some(TreeListing { files: vec![path.clone()], ..TreeListing::default() }),
        };
        let size = |file: &PathBuf| original.join(file).symlink_metadata().map_or(0, |file| file.len());
        let bytes: u64 = small.iter().flat_map(|small| &small.files).map(size).sum();
        match small.filter(|small| small.files.len() <= files_left && bytes <= bytes_left) {
            Some(small) => {
                (files_left, bytes_left) = (files_left - small.files.len(), bytes_left - bytes);
                contents.listing.folders.extend(small.folders);
                if is_generated { &mut contents.generated } else { &mut contents.listing.files }.extend(small.files);
            }
            None if is_folder && !secrets.iter().any(|secret| secret.starts_with(&path)) => contents.layers.push(path),
            None => contents.missing.push(path),
        }
    }
    contents.layers.sort_by_key(|path| path.iter().count());
    contents.missing.extend(contents.layers.split_off(MAX_LAYERS.min(contents.layers.len())));
    Ok(contents)
}

/// Copies a file or a symlink to a new path. A file keeps its time, by which build tools tell what is up to date.
/// Returns the copy's metadata, and its content unless it is large.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<(Metadata, Vec<u8>)> {
    let source = from.symlink_metadata()?;
    if source.is_symlink() {
        let target = small_content(from, &source)?;
        symlink(std::ffi::OsStr::from_bytes(&target), to)?;
        return Ok((to.symlink_metadata()?, target));
    }
    let create = || OpenOptions::new().write(true).create_new(true).mode(source.mode() & 0o777).open(to);
    let (copy, content): (File, _) = if source.len() > MAX_FILE_BYTES {
        let (mut large, mut copy) = (disk::open_regular(from)?, create()?);
        io::copy(&mut large, &mut copy)?;
        (copy, Vec::new())
    } else {
        let (content, mut copy) = (small_content(from, &source)?, create()?);
        copy.write_all(&content)?;
        (copy, content)
    };
    copy.set_modified(source.modified()?)?;
    Ok((copy.metadata()?, content))
}
