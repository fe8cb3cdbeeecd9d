//! Gives a copy git repositories of its own, and brings the commits that a task made there back to the user's.
//!
//! Each has its own index, refs, config and hooks. It borrows the original's objects, through a *lender*: an empty
//! object store that names the original as its alternate. Where the copy covers the workspace's path, the original's
//! objects are mounted on the lender.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::making::copy_file;
use super::{TaskCopy, unless_missing};
use crate::util::disk::read_text;
use crate::util::disk::stored_path::StoredPath;
use crate::util::text::count;
use crate::workspace::git::{GitCommand, GitRepository, folder_behind};
use crate::workspace::places::resolve;

/// What each work tree of a repository has for itself, including the state of a merge or rebase that is under way.
#[rustfmt::skip]
const OWN: [&str; 13] = [
    "HEAD", "index", "config.worktree", "modules", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "CHERRY_PICK_HEAD",
    "REVERT_HEAD", "REBASE_HEAD", "rebase-merge", "rebase-apply", "sequencer",
];
const SHARED: [&str; 7] = ["config", "packed-refs", "refs", "reftable", "info", "hooks", "shallow"];
/// A copied file keeps its size and time, but not its inode. Without this, git would read every file again.
const TRUST_TIMES: &str = "\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n";
const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// One repository of a copy: that of the workspace, a submodule, or one that is merely nested.
#[derive(Serialize, Deserialize)]
pub struct CopiedRepository {
    /// The folder with the original's objects.
    pub original: StoredPath,
    /// Its git folder, relative to the copy's files.
    pub folder: StoredPath,
    pub lender: StoredPath,
    /// The objects that its refs named at the start.
    first_tips: BTreeSet<String>,
}

/// A ref of the copy that leads to commits which the task made.
pub struct NewTip {
    /// It is empty for `HEAD`.
    branch: String,
    id: String,
    commits: usize,
}

/// Copies the repositories of one workspace.
pub struct RepositoryCopier<'a> {
    copy: &'a TaskCopy,
    original: &'a Path,
    pub copied: Vec<CopiedRepository>,
}

impl<'a> RepositoryCopier<'a> {
    pub fn new(copy: &'a TaskCopy, original: &'a Path) -> Self {
        Self { copy, original, copied: Vec::new() }
    }

    pub fn copy(&mut self, dot_git: &Path) -> io::Result<()> {
        let (from, to) = (self.original.join(dot_git), self.copy.folder().join(dot_git));
        let Some(own) = folder_behind(&from) else { return Ok(()) };
        // A submodule's repository is copied with its parent's, and a relative pointer finds it there.
        let is_relative = read_text(&from, MAX_CONFIG_BYTES).is_ok_and(|pointer| !pointer.starts_with("gitdir: /"));
        if is_relative && own.starts_with(self.original) && !own.join("commondir").exists() {
            return copy_file(&from, &to).map(drop);
        }
        let shared = GitRepository::of(from.parent().unwrap_or(self.original)).map(|repository| repository.folder);
        let Some(shared) = shared.filter(|shared| is_repository(shared)) else { return Ok(()) };
        self.copy_repository(&shared, &own, dot_git)?;
        // These would send git to the original's work tree, or say that there is none.
        for config in ["config", "config.worktree"].map(|name| to.join(name)) {
            let Ok(text) = read_text(&config, MAX_CONFIG_BYTES) else { continue };
            let is_kept = |line: &&str| !["worktree =", "bare = true"].iter().any(|key| line.trim().starts_with(key));
            fs::remove_file(&config)?;
            fs::write(&config, String::from_iter(text.split_inclusive('\n').filter(is_kept)) + TRUST_TIMES)?;
        }
        Ok(())
    }

    fn copy_repository(&mut self, shared: &Path, own: &Path, inside: &Path) -> io::Result<()> {
        let to = self.copy.folder().join(inside);
        let lender = self.copy.root.join(format!("objects-{}", self.copied.len()));
        borrow_objects(&lender, &shared.join("objects"))?;
        borrow_objects(&to.join("objects"), &lender)?;
        let first_tips = GitCommand::new(own, self.original).refs().into_iter().map(|(id, _)| id).collect();
        let [original, folder, lender] = [shared, inside, &lender].map(StoredPath::new);
        self.copied.push(CopiedRepository { original, folder, lender, first_tips });

        let names = own.read_dir()?.flatten().map(|entry| entry.file_name());
        let split_index = names.filter(|name| name.as_bytes().starts_with(b"sharedindex."));
        let own_parts = OWN.into_iter().map(Into::into).chain(split_index).map(|name| (own, name));
        for (folder, name) in own_parts.chain(SHARED.map(|name| (shared, name.into()))) {
            // A symlink here would lead the task's writes to the original.
            self.copy_part(&resolve(&folder.join(&name)), &inside.join(name))?;
        }
        unless_missing(fs::remove_file(to.join("refs/stash")))
    }

    fn copy_part(&mut self, from: &Path, inside: &Path) -> io::Result<()> {
        let to = self.copy.folder().join(inside);
        match from.symlink_metadata() {
            Ok(_) if from.extension().is_some_and(|ending| ending == "lock" || ending == "sample") => Ok(()),
            Ok(found) if found.is_dir() && is_repository(from) => self.copy_repository(from, from, inside),
            Ok(found) if found.is_dir() => {
                fs::create_dir(to)?;
                let mut entries = from.read_dir()?.flatten();
                entries.try_for_each(|entry| self.copy_part(&entry.path(), &inside.join(entry.file_name())))
            }
            _ => unless_missing(copy_file(from, &to).map(drop)),
        }
    }
}

impl CopiedRepository {
    /// The refs with commits that the repository lacked at the start. `HEAD` comes first, and each commit once.
    pub fn new_tips(&self, copy: &TaskCopy, workspace: &Path) -> io::Result<Vec<NewTip>> {
        let (folder, mut tips) = (copy.folder().join(self.folder.path()), Vec::<NewTip>::new());
        let git = GitCommand::new(&folder, workspace);
        for (id, name) in git.refs().into_iter().chain(stashes(&git)) {
            let branch = match name.strip_prefix("refs/heads/") {
                Some(branch) => branch,
                None if name == "HEAD" => "",
                None if name == "refs/stash" => "stash",
                None => continue,
            };
            if self.first_tips.contains(&id) || tips.iter().any(|tip| tip.id == id) {
                continue;
            }
            let arguments = ["rev-list", "--ignore-missing", "--stdin"];
            let listed = git.run(&arguments, self.range([&id]).as_bytes())?;
            let commits = listed.iter().filter(|byte| **byte == b'\n').count();
            tips.extend((commits > 0).then(|| NewTip { branch: branch.into(), id, commits }));
        }
        Ok(tips)
    }

    /// Copies the commits of `tips` to the original, under `refs/steerline/`. Returns a line for each ref.
    pub fn save(&self, tips: &[NewTip], copy: &TaskCopy, workspace: &Path) -> io::Result<Vec<String>> {
        let folder = copy.folder().join(self.folder.path());
        let theirs = GitCommand::new(&folder, workspace);
        let ours = GitCommand::new(self.original.path(), workspace).for_writing();
        // The user may have pruned an object that a ref named at the start, which `pack-objects` would refuse.
        let range = self.range(tips.iter().map(|tip| &tip.id));
        let objects = theirs.run(&["rev-list", "--ignore-missing", "--objects", "--stdin"], range.as_bytes())?;
        ours.run(&["unpack-objects", "-q"], &theirs.run(&["pack-objects", "-q", "--stdout"], &objects)?)?;
        let place = match self.folder.path() {
            folder if folder == Path::new(".git") => String::new(),
            folder => format!(" in {}", folder.display()),
        };
        let save = |NewTip { branch, id, commits }: &NewTip| {
            // The id is part of the name, so that a task which is kept twice loses nothing.
            let parts = [&copy.name[..], &branch.replace('/', "-"), crate::util::text::head(id, 7)];
            let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
            let name = format!("steerline/{}", parts.join("-"));
            ours.run(&["update-ref", &format!("refs/{name}"), id], b"")?;
            let made = if branch == "stash" { "a stash".to_owned() } else { count(*commits, "commit") };
            Ok(format!("It made {made}, which git now knows as {name}{place}."))
        };
        tips.iter().map(save).collect()
    }

    fn range<'a>(&self, tips: impl IntoIterator<Item = &'a String>) -> String {
        let known = self.first_tips.iter().map(|id| format!("^{id}\n"));
        tips.into_iter().map(|id| format!("{id}\n")).chain(known).collect()
    }
}

/// The files in a repository's index, relative to `root`.
pub fn tracked_files(root: &Path, dot_git: &Path, workspace: &Path) -> Vec<PathBuf> {
    let list =
        |folder: PathBuf| GitCommand::new(&folder, workspace).run(&["ls-files", "-z", "--full-name", ":/"], b"").ok();
    let names = folder_behind(&root.join(dot_git)).and_then(list).unwrap_or_default();
    let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| dot_git.with_file_name(OsStr::from_bytes(name))).collect()
}

/// Every entry of the stash, as an object and a ref's name. The ref itself names only the newest.
fn stashes(git: &GitCommand<'_>) -> Vec<(String, String)> {
    let listed = git.text(&["rev-list", "--walk-reflogs", "refs/stash", "--"]).unwrap_or_default();
    listed.lines().map(|id| (id.into(), "refs/stash".into())).collect()
}

fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}

fn borrow_objects(store: &Path, from: &Path) -> io::Result<()> {
    ["info", "pack"].into_iter().try_for_each(|name| fs::create_dir_all(store.join(name)))?;
    fs::write(store.join("info/alternates"), [from.as_os_str().as_bytes(), b"\n"].concat())
}
