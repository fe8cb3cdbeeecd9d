//! Lists a workspace or a copy of one, and sets apart what is ignored.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use super::about;
use crate::util::disk::ignores::{IgnoreCompiler, IgnoreRules};
use crate::workspace::coverage;

/// Python makes these again by itself, in every package.
const BYTECODE: &str = "__pycache__";
const NODE_MODULES: &str = "node_modules";

/// The entries below a folder, by their relative paths. A folder comes before what it holds.
#[derive(Default)]
pub struct TreeListing {
    /// Files and symlinks.
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub ignored_files: Vec<PathBuf>,
    /// What these hold is not listed.
    pub ignored_folders: Vec<PathBuf>,
    /// Each entry that is named `.git`.
    pub repositories: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
}

/// Walks one tree.
pub struct TreeLister<'a> {
    root: &'a Path,
    /// Paths that are never listed.
    skipped: &'a [PathBuf],
    /// Paths that are listed whatever the ignore rules say, and the folders above them.
    tracked: HashSet<OsString>,
    ignores: IgnoreCompiler,
}

impl<'a> TreeLister<'a> {
    pub fn new(root: &'a Path, skipped: &'a [PathBuf]) -> Self {
        Self { root, skipped, tracked: HashSet::new(), ignores: IgnoreCompiler::default() }
    }

    pub fn track(&mut self, path: &Path) {
        for path in path.ancestors() {
            if !self.tracked.insert(path.into()) {
                break;
            }
        }
    }

    pub fn list(&self) -> io::Result<TreeListing> {
        let mut listing = TreeListing::default();
        self.visit(Path::new(""), Some(&IgnoreRules::default()), &mut listing).map_err(about(self.root))?;
        Ok(listing)
    }

    /// Lists all that an ignored folder holds, unless that is much or belongs to a tool.
    pub fn list_small(&self, folder: &Path) -> Option<TreeListing> {
        let path = self.root.join(folder);
        (!belongs_to_tool(&path) && coverage::is_small_folder(&path)).then_some(())?;
        let mut listing = TreeListing { folders: vec![folder.to_owned()], ..TreeListing::default() };
        let mut next = 0;
        while let Some(folder) = listing.folders.get(next).cloned() {
            self.visit(&folder, None, &mut listing).ok()?;
            listing.folders.append(&mut listing.ignored_folders);
            next += 1;
        }
        listing.files.append(&mut listing.ignored_files);
        listing.repositories.is_empty().then_some(listing)
    }

    /// `outer` is `None` in an ignored folder.
    fn visit(&self, folder: &Path, outer: Option<&IgnoreRules>, listing: &mut TreeListing) -> io::Result<()> {
        let place = self.root.join(folder);
        let entries = place.read_dir()?.map(|entry| entry.and_then(|it| Ok((it.file_name(), it.file_type()?))));
        let entries = entries.collect::<io::Result<Vec<_>>>()?;
        let has_entry = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let rules = outer.map(|outer| self.ignores.rules(&place, outer, has_entry));
        for (name, kind) in &entries {
            let (inside, is_folder) = (folder.join(name), kind.is_dir());
            let is_skipped = self.skipped.iter().any(|skipped| skipped.as_os_str() == inside.as_os_str());
            if is_skipped || !(is_folder || kind.is_file() || kind.is_symlink()) {
                continue;
            }
            if name == ".git" {
                listing.repositories.push(inside);
                continue;
            }
            let is_tracked = self.tracked.contains(inside.as_os_str());
            let is_ignored = || {
                let path = place.join(name);
                rules.as_ref().is_none_or(|rules| rules.ignore(&path, is_folder))
                    || is_folder && !is_tracked && belongs_to_tool(&path)
            };
            match (is_folder, is_tracked) {
                (false, false) if is_ignored() => listing.ignored_files.push(inside),
                (false, _) => listing.files.push(inside),
                (true, false) if name == BYTECODE => {}
                (true, false) if is_ignored() => listing.ignored_folders.push(inside),
                (true, _) => {
                    listing.folders.push(inside.clone());
                    if self.visit(&inside, rules.as_ref().filter(|_| !is_ignored()), listing).is_err() {
                        listing.unreadable.push(inside);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Such a folder counts as ignored even where no rule says so. It is never copied, because what it holds names the
/// workspace's own path.
fn belongs_to_tool(folder: &Path) -> bool {
    folder.ends_with(NODE_MODULES) || coverage::is_marked_as_generated(folder)
}
