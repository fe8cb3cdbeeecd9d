//! Captures git's state: `HEAD`, the branches, the tags, the stash and the index.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::WorkspaceRepository;
use super::index_file::{IndexFile, blob_name};
use crate::util::disk;
use crate::util::disk::stamp::ChangeStamp;
use crate::workspace::undo::capture::stamp;
use crate::workspace::undo::hex;
use crate::workspace::undo::objects::ObjectStore;

pub const HEAD: &str = "HEAD";
pub const INDEX: &str = "index";
pub const STASH: &str = "refs/stash";
pub const BRANCHES: &str = "refs/heads/";
const TAGS: &str = "refs/tags/";
/// A pack with no object has only a header and a checksum.
const EMPTY_PACK_BYTES: usize = 12 + 32;

/// The value of each ref and of the index, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GitState {
    pub values: BTreeMap<String, GitValue>,
    /// Digests of the times of git's files. While they match, git need not be asked again.
    #[serde(skip)]
    refs_stamp: Option<u64>,
    #[serde(skip)]
    index_stamp: Option<u64>,
}

/// What a ref or the index holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GitValue {
    Object(String),
    /// The full name of the branch that `HEAD` is on.
    Branch(String),
    /// Each entry's commit and message, newest first.
    Stash(Vec<(String, String)>),
    Index(IndexCopy),
}

/// A copy of the index file. Two are equal if they stage the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexCopy {
    #[serde(with = "hex")]
    staged: Hash,
    #[serde(with = "hex")]
    pub file: Hash,
}

/// A pack in the store, with objects that no ref reached when it was made and that `git gc` may have removed since.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptPack(#[serde(with = "hex")] pub Hash);

/// The value of one ref, or of the index, before and after a change. `None` means that it did not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitChange {
    pub name: String,
    pub before: Option<GitValue>,
    pub after: Option<GitValue>,
    pub packs: Vec<KeptPack>,
}

impl PartialEq for IndexCopy {
    fn eq(&self, other: &Self) -> bool {
        self.staged == other.staged
    }
}

impl GitValue {
    /// The commits or tags that it points at.
    pub fn tips(&self) -> Vec<&str> {
        match self {
            Self::Object(id) => vec![id],
            Self::Stash(entries) => entries.iter().map(|(id, _)| id.as_str()).collect(),
            Self::Branch(_) | Self::Index(_) => Vec::new(),
        }
    }

    pub fn copy(&self) -> Option<Hash> {
        if let Self::Index(index) = self { Some(index.file) } else { None }
    }
}

impl GitChange {
    pub fn copies(&self) -> Vec<Hash> {
        let indexes = self.before.iter().chain(&self.after).filter_map(GitValue::copy);
        indexes.chain(self.packs.iter().map(|pack| pack.0)).collect()
    }

    pub fn is_of_ref(&self) -> bool {
        self.name != INDEX
    }

    /// The name that a user would type for it.
    pub fn short_name(&self) -> &str {
        [BRANCHES, TAGS, "refs/"].iter().find_map(|prefix| self.name.strip_prefix(prefix)).unwrap_or(&self.name)
    }

    /// What it is, as in "branch main".
    pub fn subject(&self) -> String {
        match self.name.as_str() {
            HEAD => HEAD.into(),
            INDEX => "git's index".into(),
            STASH => "git's stash".into(),
            name => format!("{} {}", if name.starts_with(TAGS) { "tag" } else { "branch" }, self.short_name()),
        }
    }
}

impl GitState {
    pub fn changes_to(&self, after: &Self) -> Vec<GitChange> {
        let names: BTreeSet<_> = self.values.keys().chain(after.values.keys()).collect();
        let changed = names.into_iter().filter(|name| self.values.get(*name) != after.values.get(*name));
        let value = |state: &Self, name| state.values.get::<String>(name).cloned();
        changed
            .map(|name| GitChange {
                name: name.clone(),
                before: value(self, name),
                after: value(after, name),
                packs: vec![],
            })
            .collect()
    }

    /// Lines that tell `git rev-list --stdin` to stop at anything that this state reaches.
    pub(super) fn exclusions(&self) -> String {
        self.values.values().flat_map(GitValue::tips).map(|tip| format!("^{tip}\n")).collect()
    }
}

impl WorkspaceRepository {
    /// Reads the state. It gives `None` if git's files are as they were for `earlier`.
    pub fn state(&self, earlier: &GitState, objects: &ObjectStore) -> io::Result<Option<GitState>> {
        let (refs_stamp, index_stamp) = (stamp_of(self.ref_files()), stamp_of([self.own.join(INDEX)]));
        let is_known = |now: Option<u64>, then| now.is_some() && now == then;
        let knows_refs = is_known(refs_stamp, earlier.refs_stamp);
        let knows_index = is_known(index_stamp, earlier.index_stamp);
        if knows_refs && knows_index {
            return Ok(None);
        }
        let mut values = if knows_refs { earlier.values.clone() } else { self.refs()? };
        let known = earlier.values.get(INDEX);
        values.remove(INDEX);
        let index = if knows_index { known.cloned() } else { self.index(known, objects)? };
        values.extend(index.map(|index| (INDEX.into(), index)));
        Ok(Some(GitState { values, refs_stamp, index_stamp }))
    }

    /// When a ref last changed.
    pub fn refs_changed_at(&self) -> Option<SystemTime> {
        self.ref_files()
            .iter()
            .filter_map(|file| file.symlink_metadata().ok())
            .map(|is| ChangeStamp::of(&is).changed_at())
            .max()
    }

    fn ref_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from([HEAD, "reftable/tables.list"].map(|name| self.own.join(name)));
        files.extend(["packed-refs", "reftable/tables.list", STASH, "logs/refs/stash"].map(|it| self.common.join(it)));
        // Git changes a ref by a rename, which shows in the time of the ref's folder.
        let mut folders = Vec::from([BRANCHES, TAGS].map(|name| self.common.join(name)));
        while let Some(folder) = folders.pop() {
            let entries = disk::entries(&folder);
            folders.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
            files.push(folder);
        }
        files
    }

    fn refs(&self) -> io::Result<BTreeMap<String, GitValue>> {
        let git = self.git();
        let listed = git.text(&["for-each-ref", "--format=%(refname) %(objectname)", BRANCHES, TAGS, STASH])?;
        let refs = listed.lines().filter_map(|line| line.split_once(' '));
        let mut values = BTreeMap::from_iter(refs.map(|(name, id)| (name.to_owned(), GitValue::Object(id.into()))));
        let head = git.text(&["symbolic-ref", "--quiet", HEAD]).map(GitValue::Branch);
        values.insert(HEAD.into(), head.or_else(|_| git.text(&["rev-parse", "--verify", HEAD]).map(GitValue::Object))?);
        if let Some(stash) = values.get_mut(STASH) {
            let log = git.text(&["log", "--walk-reflogs", "--format=%H %gs", STASH, "--"])?;
            let entries = log.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
            *stash = GitValue::Stash(entries.map(|(id, message)| (id.into(), message.into())).collect());
        }
        Ok(values)
    }

    fn index(&self, known: Option<&GitValue>, objects: &ObjectStore) -> io::Result<Option<GitValue>> {
        let bytes = match self.read_index() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        // An index that can't be read as entries is compared as bytes.
        let staged = IndexFile::parse(&bytes, self.id_bytes()).map_or_else(|| blake3::hash(&bytes), |it| it.digest());
        Ok(Some(match known {
            Some(known @ GitValue::Index(index)) if index.staged == staged => known.clone(),
            _ => GitValue::Index(IndexCopy { staged, file: objects.put(&bytes)? }),
        }))
    }

    /// Packs the objects that only the `before` sides of `changes` reach, and adds the pack to each change.
    pub fn keep_objects(&self, changes: &mut [GitChange], now: &GitState, objects: &ObjectStore) -> io::Result<()> {
        let staged = |value: Option<&GitValue>| -> io::Result<HashSet<_>> {
            let bytes = value.and_then(GitValue::copy).map(|file| objects.get(file)).transpose()?.unwrap_or_default();
            let index = IndexFile::parse(&bytes, self.id_bytes()).unwrap_or_default();
            Ok(index.files.iter().filter(|file| file.is_blob() && file.marks as u16 == 0).map(|it| it.blob).collect())
        };
        let (mut wanted, id_bytes) = (String::new(), self.id_bytes());
        for change in &*changes {
            wanted.extend(change.before.iter().flat_map(GitValue::tips).map(|tip| format!("{tip}\n")));
            let (before, after) = (staged(change.before.as_ref())?, staged(change.after.as_ref())?);
            wanted.extend(before.difference(&after).map(|blob| blob_name(blob, id_bytes) + "\n"));
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let revisions = wanted + &now.exclusions();
        let pack =
            self.git().run(&["pack-objects", "--revs", "--stdout", "--quiet", "--window=0"], revisions.as_bytes())?;
        if pack.len() > EMPTY_PACK_BYTES {
            let pack = KeptPack(objects.put(&pack)?);
            changes
                .iter_mut()
                .filter(|change| !change.packs.contains(&pack))
                .for_each(|change| change.packs.push(pack));
        }
        Ok(())
    }

    /// Whether git has pruned a commit that one of the changes took a ref off.
    pub fn lacks_commits(&self, changes: &[GitChange]) -> bool {
        let mut tips = changes.iter().flat_map(|change| &change.before).flat_map(GitValue::tips);
        tips.any(|tip| self.git().text(&["cat-file", "-e", tip]).is_err())
    }

    /// Counts the commits that `changes` brought in and that were made since `began`, so not merely fetched.
    pub fn commits_made(&self, changes: &[GitChange], before: &GitState, began: SystemTime) -> usize {
        let moved = changes.iter().filter(|change| change.name == HEAD || change.name.starts_with(BRANCHES));
        let tips: String =
            moved.flat_map(|it| &it.after).flat_map(GitValue::tips).map(|tip| format!("{tip}\n")).collect();
        let since = began.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        if tips.is_empty() { 0 } else { self.count(&(tips + &before.exclusions()), &[&format!("--max-age={since}")]) }
    }

    /// Counts commits, given revisions one to a line. A failure counts none.
    pub(super) fn count(&self, revisions: &str, options: &[&str]) -> usize {
        let arguments = [&["rev-list", "--count", "--ignore-missing", "--stdin"], options].concat();
        let output = self.git().run(&arguments, revisions.as_bytes()).unwrap_or_default();
        str::from_utf8(&output).ok().and_then(|count| count.trim().parse().ok()).unwrap_or(0)
    }
}

/// Gives `None` if a file changed so lately that it could change again and keep its times.
fn stamp_of(files: impl IntoIterator<Item = PathBuf>) -> Option<u64> {
    let mut found = files.into_iter().filter_map(|file| file.symlink_metadata().ok());
    found.try_fold(0_u64, |sum, metadata| {
        ChangeStamp::of(&metadata).is_settled().then(|| sum.wrapping_add(stamp(&metadata)))
    })
}
