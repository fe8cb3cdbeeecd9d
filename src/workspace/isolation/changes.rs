//! Finds what a task has changed in its copy, and shows that as a diff.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::TaskCopy;
use super::base::{CopyBase, FileStamp, PathVersion, changed_at};
use super::listing::TreeLister;
use super::repositories::{NewTip, tracked_files};
use crate::util::disk;
use crate::util::text::{self, count, some_of};
use crate::workspace::coverage;
use crate::workspace::guard::Guard;
use crate::workspace::places::resolve;

/// How a copy differs from its base. Paths are relative to the workspace.
pub struct CopyChange {
    pub(super) base: CopyBase,
    /// Each path before and after.
    pub(super) files: BTreeMap<PathBuf, [PathVersion; 2]>,
    /// Changed paths that a merge leaves out, each with where its changes are, unless a tool can make them again.
    pub(super) left_out: BTreeMap<PathBuf, Option<PathBuf>>,
    /// The new commits of each of the base's repositories.
    pub(super) tips: Vec<Vec<NewTip>>,
}

impl TaskCopy {
    pub fn change(&self) -> io::Result<CopyChange> {
        let (base, folder) = (CopyBase::read(&self.root)?, self.folder());
        let made_at = changed_at(&CopyBase::file(&self.root).metadata()?);
        let mut lister = TreeLister::new(&folder, &[]);
        base.files.iter().for_each(|file| lister.track(file.0.path()));
        let mut listing = lister.list()?;
        if let Some(unreadable) = listing.unreadable.first() {
            return Err(io::Error::other(format!("{} can't be read", folder.join(unreadable).display())));
        }

        let (mut left_out, mut present) = (BTreeMap::new(), listing.files);
        let added = added_to_git(&base, &folder);
        present.extend(added.iter().cloned());
        let added: HashSet<PathBuf> = added.iter().map(|inside| folder.join(inside)).collect();
        let mut leave_out = |inside: &Path, changes: &Path, is_generated: bool| {
            if !coverage::is_tool_cache(inside) && has_changed_since(changes, made_at, &added) {
                left_out.insert(inside.to_owned(), (!is_generated).then(|| changes.to_owned()));
            }
        };
        for (number, layer) in base.layers.iter().enumerate() {
            let is_generated = coverage::is_generated(&base.original.path().join(layer.path()), true);
            leave_out(layer.path(), &self.layer(number).join("upper"), is_generated);
        }
        for inside in listing.ignored_files {
            match coverage::is_generated(&inside, false) {
                true => leave_out(&inside, &folder.join(&inside), true),
                false => present.push(inside),
            }
        }
        for inside in listing.ignored_folders {
            let is_generated = coverage::is_generated(&folder.join(&inside), true);
            match (!is_generated).then(|| lister.list_small(&inside)).flatten() {
                Some(small) => present.extend(small.files),
                None => leave_out(&inside, &folder.join(&inside), is_generated),
            }
        }
        listing.repositories.retain(|dot_git| base.repositories.iter().all(|known| known.folder.path() != dot_git));
        listing.repositories.iter().for_each(|dot_git| leave_out(dot_git, &folder.join(dot_git), false));

        let (pack, mut files) = (File::open(CopyBase::pack(&self.root))?, BTreeMap::new());
        let mut unseen: HashMap<_, _> = base.files.iter().map(|file| (file.0.path().as_os_str(), file)).collect();
        for inside in present {
            let (path, earlier) = (folder.join(&inside), unseen.remove(inside.as_os_str()));
            let stamp = path.symlink_metadata().ok().map(|file| FileStamp::of(&file));
            if earlier.is_none_or(|earlier| Some(earlier.1) != stamp) {
                let before = earlier.map_or(Ok(PathVersion::Absent), |earlier| earlier.version(&pack))?;
                files.insert(inside, [before, PathVersion::of(&path)?]);
            }
        }
        for (inside, earlier) in unseen {
            files.insert(inside.into(), [earlier.version(&pack)?, PathVersion::Absent]);
        }
        files.retain(|_, [before, after]| before != after);
        let tips = base
            .repositories
            .iter()
            .map(|repository| repository.new_tips(self, base.original.path()))
            .collect::<io::Result<_>>()?;
        Ok(CopyChange { base, files, left_out, tips })
    }
}

impl CopyChange {
    /// Whether removing the copy would lose nothing but installed packages and build output.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.has_commits() && self.left_out.values().all(Option::is_none)
    }

    fn has_commits(&self) -> bool {
        self.tips.iter().any(|tips| !tips.is_empty())
    }

    /// The changed files, by their names from the folder `cwd` of the workspace.
    pub fn names(&self, cwd: &Path) -> Vec<String> {
        self.files.keys().map(|inside| self.name(inside, cwd)).collect()
    }

    pub(super) fn name(&self, inside: &Path, cwd: &Path) -> String {
        let path = self.base.original.path().join(inside);
        path.strip_prefix(cwd).unwrap_or(&path).display().to_string()
    }

    /// Names the changed paths that a merge leaves out, if there are any.
    pub fn left_out(&self, cwd: &Path) -> Option<String> {
        some_of(self.left_out.keys().map(|inside| self.name(inside, cwd)).collect())
    }

    /// A list of files and a unified diff, of everything or of the paths that the user `named`. It is empty if there
    /// is nothing to show.
    pub fn diff(&self, named: &[String], guard: &Guard) -> String {
        let paths = guard.paths();
        let named = Vec::from_iter(named.iter().map(|name| resolve(&paths.expand(name))));
        let (mut list, mut diffs, mut unshown) = (String::new(), String::new(), 0);
        for (inside, [before, after]) in &self.files {
            let (path, name) = (self.base.original.path().join(inside), self.name(inside, &paths.cwd));
            if !(named.is_empty() || named.iter().any(|top| path.starts_with(top))) {
                continue;
            }
            if diffs.len() > text::diff::MAX_SHOWN_BYTES {
                unshown += 1;
                continue;
            }
            let body = if guard.hides(&path) { "[not shown: it is hidden]\n".into() } else { body(before, after) };
            let lines = |mark| body.lines().filter(|line| line.starts_with(mark)).count();
            list += &format!("\n  {name}  +{} -{}", lines('+'), lines('-'));
            let [from, to] = text::diff::file_header(&name, [before, after].map(|it| *it != PathVersion::Absent));
            diffs += &format!("{from}\n{to}\n{body}");
        }
        if unshown > 0 {
            list += &format!("\n  and {}", count(unshown, "more path"));
        }
        if named.is_empty() {
            list.extend(self.has_commits().then_some("\n  (It has also made git commits.)"));
            list.extend(self.left_out(&paths.cwd).map(|names| format!("\n  {names} (which /keep leaves out)")));
        }
        if list.is_empty() { list } else { format!("Changed:{list}\n\n{diffs}") }
    }
}

fn body(before: &PathVersion, after: &PathVersion) -> String {
    let describe = |version: &PathVersion| match version {
        PathVersion::Absent => "absent".to_owned(),
        PathVersion::Link(target) => format!("a symbolic link to {}", target.display()),
        PathVersion::File { is_executable: true, .. } => "an executable file".into(),
        PathVersion::File { .. } => "a file".into(),
        PathVersion::Large { bytes, .. } => format!("a file of {bytes} bytes"),
        PathVersion::Other => "a special file".into(),
    };
    let kinds = format!("[was {}, now {}]\n", describe(before), describe(after));
    let is_executable = |version: &PathVersion| matches!(version, PathVersion::File { is_executable: true, .. });
    match (content(before), content(after)) {
        (Some(old), Some(new)) if is_executable(before) == is_executable(after) => text::diff::of_contents(old, new),
        (Some(old), Some(new)) if old != new => kinds + &text::diff::of_contents(old, new),
        _ => kinds,
    }
}

/// A missing file counts as an empty one.
fn content(version: &PathVersion) -> Option<&[u8]> {
    match version {
        PathVersion::File { content, .. } => Some(content),
        PathVersion::Absent => Some(&[]),
        _ => None,
    }
}

/// The new files in the copy's git indexes. They are part of the change, even where a rule ignores them.
fn added_to_git(base: &CopyBase, folder: &Path) -> Vec<PathBuf> {
    let known: HashSet<&Path> = base.files.iter().map(|file| file.0.path()).collect();
    let dot_gits = base.repositories.iter().map(|it| it.folder.path()).filter(|path| path.ends_with(".git"));
    // The task can write any name into its index.
    let is_own_file = |inside: &Path| {
        let path = folder.join(inside);
        inside.components().all(|part| matches!(part, Component::Normal(name) if name != ".git"))
            && path.parent().is_some_and(|parent| resolve(parent) == parent)
            && path.symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
    };
    let tracked = dot_gits.flat_map(|dot_git| tracked_files(folder, dot_git, base.original.path()));
    tracked.filter(|inside| !known.contains(inside.as_path()) && is_own_file(inside.as_path())).collect()
}

/// Whether any file at or below `path`, other than the `merged` ones, has changed since that time.
fn has_changed_since(path: &Path, time: i64, merged: &HashSet<PathBuf>) -> bool {
    match path.symlink_metadata() {
        _ if coverage::is_tool_cache(path) => false,
        Ok(folder) if folder.is_dir() => disk::children(path).any(|inner| has_changed_since(&inner, time, merged)),
        found => found.is_ok_and(|file| changed_at(&file) > time) && !merged.contains(path),
    }
}
