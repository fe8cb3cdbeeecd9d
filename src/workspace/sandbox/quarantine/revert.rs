//! Decides which changes to one protected path need consent, takes them back, and makes them again after a yes.

use std::io;
use std::path::{Path, PathBuf};

use super::snapshot::{FolderSlot, PathContent, ProtectedChange, ProtectedCopy};
use crate::workspace::git::config::WithheldSettings;
use crate::workspace::git::{folder_behind, nested};

/// What a protected path is, which decides the changes that are harmless.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProtectedKind {
    GitConfig,
    GitHooks,
    /// A `.git`, which may be a file or a symlink that leads to a repository elsewhere.
    DotGit,
    /// The file in which a linked worktree names its repository.
    CommonDir,
    Settings,
}

/// The changes to one protected path that were taken back, and are waiting for the user's word.
pub struct QuarantinedPath {
    pub root: PathBuf,
    /// Each changed path, with the name that its new version was moved to. A path that was removed has none.
    pub moved: Vec<(PathBuf, Option<PathBuf>)>,
    /// Whether none of the paths existed before.
    pub is_new: bool,
    /// For git's config, the settings that were taken out. Its other changes were kept.
    pub settings: Option<WithheldSettings>,
    /// Set if something could not be taken back.
    pub error: Option<io::Error>,
}

impl ProtectedKind {
    pub fn of(root: &Path) -> Self {
        match root.file_name().and_then(|name| name.to_str()) {
            Some("config" | "config.worktree") => Self::GitConfig,
            Some("hooks") => Self::GitHooks,
            Some(".git") => Self::DotGit,
            Some("commondir") => Self::CommonDir,
            _ => Self::Settings,
        }
    }

    /// Whether git makes such a change in everyday work, and nothing runs because of it.
    pub fn is_harmless(self, change: &ProtectedChange, workspace: &Path) -> bool {
        let ProtectedChange { path, new, .. } = change;
        match (self, new) {
            (Self::GitConfig, _) => withheld(change, workspace).is_some_and(|settings| settings.is_empty()),
            (Self::GitHooks, _) => path.extension().is_some_and(|extension| extension == "sample") && !path.is_dir(),
            (Self::DotGit, None | Some(PathContent::Folder)) => path.parent() != Some(workspace),
            (Self::DotGit, _) => {
                path.parent() != Some(workspace)
                    && folder_behind(path).is_some_and(|folder| nested::belongs_to(&folder, workspace))
            }
            (Self::CommonDir, Some(PathContent::File { bytes, .. })) => {
                bytes.trim_ascii_end() == b"../.."
                    && path.ancestors().nth(2).is_some_and(|list| list.ends_with("worktrees"))
            }
            (Self::CommonDir | Self::Settings, _) => false,
        }
    }
}

impl QuarantinedPath {
    /// Takes `changes` back, and records in `copy` what the paths hold afterwards.
    pub(super) fn revert(root: &Path, changes: &[ProtectedChange], copy: &mut ProtectedCopy, workspace: &Path) -> Self {
        let is_new = changes.iter().all(|change| change.old.is_none());
        let mut found = Self { root: root.to_owned(), moved: Vec::new(), is_new, settings: None, error: None };
        for change in changes {
            // What was in a folder that is now aside has gone with it.
            let is_in_moved_folder = found.moved.iter().any(|(path, _)| change.path.starts_with(path));
            let reverted =
                if is_in_moved_folder && change.old.is_none() { Ok(None) } else { found.revert_one(change, workspace) };
            match reverted {
                Ok(content) => copy.set(&change.path, content),
                Err(error) => found.error = Some(error),
            }
        }
        found
    }

    fn revert_one(&mut self, change: &ProtectedChange, workspace: &Path) -> io::Result<Option<PathContent>> {
        let slot = FolderSlot::open(&change.path, &self.root)?;
        if ProtectedKind::of(&self.root) == ProtectedKind::GitConfig
            && let Some((settings, new)) = withheld(change, workspace).zip(change.new.as_ref())
        {
            let cleaned = edited(new, |text| settings.take_out(text));
            let aside = slot.save_aside(new)?;
            slot.write(&cleaned)?;
            self.moved.push((change.path.clone(), Some(aside)));
            self.settings = Some(settings);
            return Ok(Some(cleaned));
        }
        let aside = change.new.as_ref().map(|_| slot.move_aside()).transpose()?;
        self.moved.push((change.path.clone(), aside));
        // An empty `.git` would be no repository.
        let old = change.old.clone().filter(|old| *old != PathContent::Folder || !change.path.ends_with(".git"));
        old.iter().try_for_each(|old| slot.write(old))?;
        Ok(old)
    }

    /// Makes the changes again.
    pub(super) fn reapply(&self) -> io::Result<()> {
        for (path, aside) in self.moved.iter().rev() {
            let slot = FolderSlot::open(path, &self.root)?;
            match (aside, &self.settings) {
                (Some(aside), Some(settings)) => {
                    // The file may have gained harmless settings since.
                    let copy = ProtectedCopy::take(path, &ProtectedCopy::default());
                    let (_, now) = copy.contents().next().ok_or(io::ErrorKind::NotFound)?;
                    slot.write(&edited(now, |text| settings.put_in(text)))?;
                    FolderSlot::open(aside, &self.root)?.remove()?;
                }
                (Some(aside), None) if aside.is_dir() || path.is_dir() => {
                    slot.remove().ok();
                    slot.move_from(aside)?;
                }
                (Some(aside), None) => slot.move_from(aside)?,
                (None, _) => slot.remove()?,
            }
        }
        Ok(())
    }
}

/// For a config file that can be compared setting by setting, what in its change needs consent.
fn withheld(change: &ProtectedChange, workspace: &Path) -> Option<WithheldSettings> {
    fn text(content: &PathContent) -> Option<&str> {
        if let PathContent::File { bytes, .. } = content { str::from_utf8(bytes).ok() } else { None }
    }
    let old = change.old.as_ref().map_or(Some(""), text)?;
    WithheldSettings::between(old, text(change.new.as_ref()?)?, change.path.parent()?, workspace)
}

fn edited(file: &PathContent, edit: impl Fn(&str) -> String) -> PathContent {
    match file {
        PathContent::File { bytes, mode } => {
            PathContent::File { bytes: edit(&String::from_utf8_lossy(bytes)).into_bytes().into(), mode: *mode }
        }
        other => other.clone(),
    }
}
