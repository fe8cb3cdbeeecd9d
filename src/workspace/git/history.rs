//! Asks git what a repository's commits and index hold. Only plumbing commands are used, and they are kept from running
//! any program that the repository names.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ring::digest;

use super::GitCommand;
use crate::util::text::lossy;

/// More would not fit on a command line.
const MAX_TIPS: usize = 5_000;
const SUBMODULE_MODE: &[u8] = b"160000";

/// The commits that a repository's refs named at one moment.
#[derive(Default)]
pub struct RefTips {
    pub head: Option<String>,
    pub all: Vec<String>,
}

/// A set of git's object ids.
#[derive(Default)]
pub struct ObjectIds(HashSet<String>);

/// Reads one work tree's repository. Every method blocks, and finds nothing if git fails.
pub struct GitReader<'a>(pub &'a Path);

impl ObjectIds {
    /// Whether one of them is the id of a file with this content.
    pub fn has_blob(&self, content: &[u8]) -> bool {
        self.0.iter().next().is_some_and(|sample| self.0.contains(&blob_id(content, sample)))
    }
}

/// The id of a file's content, in the same format as `sample`.
pub fn blob_id(content: &[u8], sample: &str) -> String {
    let algorithm = if sample.len() == 40 { &digest::SHA1_FOR_LEGACY_USE_ONLY } else { &digest::SHA256 };
    let hash = digest::digest(algorithm, &[format!("blob {}\0", content.len()).as_bytes(), content].concat());
    hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl GitReader<'_> {
    pub fn tips(&self) -> RefTips {
        let refs = GitCommand::in_workspace(self.0).refs();
        let head = refs.iter().find(|(_, name)| name == "HEAD").map(|(id, _)| id.clone());
        RefTips { head, all: refs.into_iter().take(MAX_TIPS).map(|(id, _)| id).collect() }
    }

    /// Every version of the files under `path`, in these commits and their ancestors.
    pub fn versions(&self, commits: &[String], path: &Path) -> ObjectIds {
        let start = ["rev-list", "--objects", "--full-history", "--no-object-names", "--ignore-missing"];
        let args: Vec<&str> = start.into_iter().chain(commits.iter().map(String::as_str)).collect();
        ObjectIds(lossy(&self.run(&args, &[path])).lines().map(Into::into).collect())
    }

    /// The id of each file under `path` in a commit.
    pub fn files_in(&self, commit: &str, path: &Path) -> HashMap<PathBuf, String> {
        self.entries(&self.run(&["ls-tree", "-r", "-z", commit], &[path]), 2, |_| true).collect()
    }

    /// The id of each file under `path` in the index.
    pub fn staged_files(&self, path: &Path) -> HashMap<PathBuf, String> {
        self.entries(&self.run(&["ls-files", "--stage", "-z"], &[path]), 1, |_| true).collect()
    }

    /// The folders that the index has as submodules. `git status` runs git in each of them.
    pub fn submodules(&self) -> Vec<PathBuf> {
        let listing = self.run(&["ls-files", "--stage", "-z"], &[]);
        self.entries(&listing, 1, |record| record.starts_with(SUBMODULE_MODE)).map(|(path, _)| path).collect()
    }

    /// Reads records of the form `FIELDS<tab>PATH`, where field number `id_field` is an id.
    fn entries(
        &self,
        listing: &[u8],
        id_field: usize,
        keep: impl Fn(&[u8]) -> bool,
    ) -> impl Iterator<Item = (PathBuf, String)> {
        listing.split(|byte| *byte == 0).filter(move |record| keep(record)).filter_map(move |record| {
            let (fields, path) = record.split_at(record.iter().position(|byte| *byte == b'\t')?);
            let id = str::from_utf8(fields).ok()?.split(' ').nth(id_field)?;
            Some((self.0.join(OsStr::from_bytes(&path[1..])), id.to_owned()))
        })
    }

    fn run(&self, args: &[&str], paths: &[&Path]) -> Vec<u8> {
        let words = ["--literal-pathspecs"].iter().chain(args).chain(&["--"]).map(OsStr::new);
        let arguments = Vec::from_iter(words.chain(paths.iter().map(|path| path.as_os_str())));
        GitCommand::in_workspace(self.0).run(&arguments, b"").unwrap_or_default()
    }
}
