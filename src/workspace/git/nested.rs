//! Finds the repositories inside a workspace, cheaply enough to do it before and after each command.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::history::GitReader;
use super::{GitRepository, folder_behind, settings_in};
use crate::util::disk;
use crate::util::disk::stamp::ChangeStamp;
use crate::util::parallel::parallel_map;

/// The search goes outwards from the top, and stops after this many folders.
const MAX_FOLDERS: usize = 2_000;
/// These are large, and nobody runs git in them. A submodule in one is still found, through the index.
const SKIPPED_FOLDERS: [&str; 6] = ["node_modules", "target", ".venv", "venv", "__pycache__", ".cache"];

/// Remembers what each folder held, so that only those that have changed are listed again.
#[derive(Default)]
pub struct RepositoryFinder {
    /// The keys are strings, which hash much faster than paths.
    listings: HashMap<OsString, SearchedFolder>,
    /// The index's submodules, with the stamp of the index.
    submodules: (Option<ChangeStamp>, Vec<PathBuf>),
}

struct SearchedFolder {
    stamp: Option<ChangeStamp>,
    folders: Vec<OsString>,
    has_dot_git: bool,
    is_bare_repository: bool,
}

impl SearchedFolder {
    fn read(folder: &Path) -> Self {
        let stamp = ChangeStamp::settled(folder);
        let entries: Vec<_> = disk::entries(folder).collect();
        let names: Vec<_> = entries.iter().map(fs::DirEntry::file_name).collect();
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        let is_bare_repository = has("HEAD") && (has("objects") && has("refs") || has("commondir"));
        let folders = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let folders = folders.map(fs::DirEntry::file_name).filter(|name| name != ".git").collect();
        Self { stamp, folders, has_dot_git: has(".git"), is_bare_repository }
    }
}

impl RepositoryFinder {
    /// Returns each `.git` in the workspace, and the paths in each repository that can make git run programs. Blocks.
    pub fn settings(&mut self, workspace: &Path) -> Vec<PathBuf> {
        let (mut work_trees, mut settings) = (Vec::new(), Vec::new());
        let (mut pending, mut earlier) = (VecDeque::from([workspace.to_owned()]), self.take_unchanged());
        let mut has_skipped = false;
        self.listings.reserve(earlier.len());
        while self.listings.len() < MAX_FOLDERS
            && let Some(folder) = pending.pop_front()
        {
            let listing = earlier.remove(folder.as_os_str()).unwrap_or_else(|| SearchedFolder::read(&folder));
            work_trees.extend(listing.has_dot_git.then(|| folder.clone()));
            settings.extend(if listing.is_bare_repository { settings_in(&folder) } else { Vec::new() });
            for name in &listing.folders {
                if SKIPPED_FOLDERS.iter().any(|skipped| name == skipped)
                    || listing.is_bare_repository && name == "objects"
                {
                    has_skipped = true;
                } else {
                    pending.push_back(folder.join(name));
                }
            }
            self.listings.insert(folder.into(), listing);
        }
        if has_skipped || !pending.is_empty() {
            work_trees.extend_from_slice(self.submodules(workspace));
        }
        let dot_gits: Vec<_> = work_trees.iter().map(|folder| folder.join(".git")).collect();
        settings.extend(settings_behind(&dot_gits, workspace));
        settings
    }

    /// Takes the listings that still hold. Looking at each folder is most of a search, so it is done on all cores.
    fn take_unchanged(&mut self) -> HashMap<OsString, SearchedFolder> {
        let mut listings = std::mem::take(&mut self.listings);
        let Ok(changed) = parallel_map(&Vec::from_iter(&listings), |(folder, listing)| {
            let holds = listing.stamp.is_some() && listing.stamp == ChangeStamp::settled(Path::new(folder));
            Ok::<_, Infallible>((!holds).then(|| OsString::clone(folder)))
        });
        changed.iter().flatten().for_each(|folder| drop(listings.remove(folder)));
        listings
    }

    fn submodules(&mut self, workspace: &Path) -> &[PathBuf] {
        let index = folder_behind(&workspace.join(".git")).map(|folder| folder.join("index"));
        let Some(index) = index.filter(|index| index.is_file()) else { return &[] };
        let stamp = ChangeStamp::settled(&index);
        if stamp.is_none() || stamp != self.submodules.0 {
            self.submodules = (stamp, GitReader(workspace).submodules());
        }
        &self.submodules.1
    }
}

/// Returns these `.git` paths, and the settings of the repositories that they lead to, as far as those are the workspace's.
pub fn settings_behind(dot_gits: &[PathBuf], workspace: &Path) -> Vec<PathBuf> {
    let mut settings = dot_gits.to_vec();
    for folder in dot_gits.iter().filter_map(|dot_git| folder_behind(dot_git)) {
        let common = folder.ancestors().nth(2).filter(|_| folder.join("commondir").exists());
        let folders = [Some(folder.as_path()), common].into_iter().flatten();
        settings.extend(folders.filter(|folder| belongs_to(folder, workspace)).flat_map(settings_in));
    }
    settings
}

/// Whether a resolved folder is in the workspace or in its repository.
pub fn belongs_to(folder: &Path, workspace: &Path) -> bool {
    folder.starts_with(workspace) || GitRepository::of(workspace).is_some_and(|top| folder.starts_with(top.folder))
}
