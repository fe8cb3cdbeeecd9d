//! Keeps hard links to a repository's objects, so that the files left to git come back even if `.git` is lost too.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use super::WorkspaceRepository;
use super::index_file::blob_name;
use crate::util::disk::{self, children};
use crate::workspace::git::GitCommand;
use crate::workspace::undo::capture::FileCapture;
use crate::workspace::undo::journal::workspace_name;
use crate::workspace::undo::step::PathChange;
use crate::workspace::undo::tree::{BlobId, NotCopiedReason, PathState};

const FOLDER: &str = "git";
/// Each process that uses a mirror holds a shared lock on this file. Its time says when the mirror was last used.
const LOCK: &str = "lock";
const KEPT_UNUSED: Duration = Duration::from_secs(14 * 24 * 3600);
/// How much is copied where the data folder is on another file system, so that nothing can be linked.
const MAX_COPIED_BYTES: u64 = 1 << 30;
const BLOBS_AT_ONCE: usize = 500;

/// A bare repository of our own, with the objects of the workspace's.
pub struct GitMirror {
    workspace: PathBuf,
    folder: PathBuf,
    filling: Option<JoinHandle<()>>,
    _lock: Option<File>,
}

impl GitMirror {
    /// The mirror as an earlier process left it.
    pub fn existing(root: &Path, workspace: &Path) -> Self {
        let folder = root.join(FOLDER).join(workspace_name(workspace));
        Self { workspace: workspace.into(), folder, filling: None, _lock: None }
    }

    /// Links the packs at once, and the loose objects in the background. It fails where there is no git to read them.
    pub fn start(root: &Path, repository: &WorkspaceRepository) -> io::Result<Self> {
        let Self { workspace, folder, .. } = Self::existing(root, &repository.work_tree);
        let (source, target) = (repository.common.join("objects"), folder.join("objects"));
        ["refs", "objects/info"].iter().try_for_each(|name| disk::create_private_dir(&folder.join(name)))?;
        let lock = disk::private_file().write(true).open(folder.join(LOCK))?;
        let is_only_user = lock.try_lock().is_ok();
        if is_only_user || !folder.join("config").exists() {
            let format = if repository.id_bytes() == 32 { "sha256" } else { "sha1" };
            let config = format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {format}\n");
            fs::write(target.join("info/alternates"), source.as_os_str().as_bytes())?;
            fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")?;
            fs::write(folder.join("config"), config)?;
        }
        let _ = (lock.lock_shared(), lock.set_modified(SystemTime::now()));
        GitCommand::new(&folder, &workspace).run(&["rev-parse", "--git-dir"], b"")?;

        let started = SystemTime::now();
        link_folder(&source.join("pack"), &target.join("pack"), &mut 0, is_only_user);
        let mirrors = root.join(FOLDER);
        let filling = std::thread::Builder::new().name("undo-mirror".into()).spawn(move || {
            let mut may_copy = MAX_COPIED_BYTES;
            let loose = (0..=u8::MAX).map(|byte| format!("{byte:02x}"));
            for name in loose.chain(["pack".to_owned()]) {
                // What a command has removed since we started is just what the mirror is for.
                let is_unchanged =
                    source.join(&name).metadata().and_then(|is| is.modified()).is_ok_and(|at| at < started);
                link_folder(&source.join(&name), &target.join(&name), &mut may_copy, is_only_user && is_unchanged);
            }
            remove_unused(&mirrors);
        })?;
        Ok(Self { workspace, folder, filling: Some(filling), _lock: Some(lock) })
    }

    /// Whether every object has been linked or copied.
    pub fn is_complete(&self) -> bool {
        self.filling.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Copies into the store the earlier content of each changed file that only git held.
    pub fn copy_out(&self, changes: &mut [PathChange], capture: &FileCapture) {
        let is_sha256 = || fs::read_to_string(self.folder.join("config")).is_ok_and(|config| config.contains("sha256"));
        let mut wanted = Vec::new();
        for PathChange { path, before, .. } in changes {
            if let PathState::InGit { mode, blob } = before.state {
                let is_hidden = (capture.hides)(path);
                let why = if is_hidden { NotCopiedReason::Denied } else { NotCopiedReason::Unreadable };
                before.state = PathState::NotCopied(why);
                wanted.extend((!is_hidden).then_some((mode, blob, before)));
            }
        }
        for batch in wanted.chunks_mut(BLOBS_AT_ONCE) {
            let blobs = Vec::from_iter(batch.iter().map(|(_, blob, _)| *blob));
            let log = |error: &io::Error| tracing::warn!(kind = %error.kind(), "can't copy a file from git for undo");
            let copies =
                self.read(&blobs, if is_sha256() { 32 } else { 20 }, capture).inspect_err(log).unwrap_or_default();
            for (mode, blob, node) in batch {
                if let Some(content) = copies.get(blob) {
                    node.state = PathState::File { mode: *mode, content: *content };
                }
            }
        }
    }

    fn read(
        &self,
        blobs: &[BlobId],
        id_bytes: usize,
        capture: &FileCapture,
    ) -> io::Result<HashMap<BlobId, blake3::Hash>> {
        let ids: String = blobs.iter().map(|blob| blob_name(blob, id_bytes) + "\n").collect();
        let output = GitCommand::new(&self.folder, &self.workspace)
            .run(&["cat-file", "--buffer", "--batch=%(objectsize)"], ids.as_bytes())?;
        let (mut rest, mut copies) = (&output[..], HashMap::new());
        for blob in blobs {
            let Some(header) = memchr::memchr(b'\n', rest).and_then(|end| rest.split_off(..=end)) else { break };
            // A missing object has a header that is no number, and nothing else.
            let size = str::from_utf8(header).ok().and_then(|header| header.trim().parse::<usize>().ok());
            if let Some((_newline, content)) = size.and_then(|size| rest.split_off(..=size)?.split_last()) {
                copies.insert(*blob, capture.objects.put(content)?);
            }
        }
        Ok(copies)
    }
}

/// Gives `target` each file of `source`. With `drops_others` it also loses those that git has dropped.
fn link_folder(source: &Path, target: &Path, may_copy: &mut u64, drops_others: bool) {
    let mut others: HashSet<_> = children(target).collect();
    let files = disk::entries(source);
    for file in files.filter(|file| file.file_type().is_ok_and(|kind| kind.is_file())) {
        let link = target.join(file.file_name());
        if others.remove(&link) || fs::hard_link(file.path(), &link).is_ok() {
            continue;
        }
        let _ = fs::create_dir(target);
        if fs::hard_link(file.path(), &link).is_err()
            && let Some(left) = file.metadata().ok().and_then(|metadata| may_copy.checked_sub(metadata.len()))
        {
            *may_copy = left;
            let partial = target.join(format!("tmp_{}", std::process::id()));
            if let Err(error) = fs::copy(file.path(), &partial).and_then(|_| fs::rename(&partial, &link)) {
                tracing::warn!(path = ?link, %error, "can't copy one of git's objects");
            }
        }
    }
    others.iter().filter(|_| drops_others).for_each(|stale| drop(fs::remove_file(stale)));
}

fn remove_unused(mirrors: &Path) {
    for mirror in children(mirrors) {
        let Ok(lock) = File::open(mirror.join(LOCK)) else { continue };
        let unused = lock.metadata().and_then(|is| is.modified()).ok().and_then(|used| used.elapsed().ok());
        if unused > Some(KEPT_UNUSED) && lock.try_lock().is_ok() {
            let _ = fs::remove_dir_all(mirror);
        }
    }
}
