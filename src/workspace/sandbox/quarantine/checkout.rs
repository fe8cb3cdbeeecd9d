//! Recognises the changes to a project's settings that come from checking out the user's own commits.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::snapshot::{PathContent, ProtectedChange};
use crate::workspace::git::history::{GitReader, RefTips, blob_id};

/// What is in these folders is text for a model, or a script that it would have to call.
const TEXT_FOLDERS: [&str; 4] = ["agents", "commands", "rules", "skills"];

/// The versions of the settings that are known not to be a command's work.
pub struct UsersVersions {
    /// The refs as they were before the session's first command.
    tips: RefTips,
    /// What the work tree has held. A stash brings it back.
    pub seen: HashSet<(PathBuf, PathContent)>,
}

impl UsersVersions {
    /// Blocks.
    pub fn new(workspace: &Path) -> Self {
        let tips = if workspace.join(".git").exists() { GitReader(workspace).tips() } else { RefTips::default() };
        Self { tips, seen: HashSet::new() }
    }

    /// Drops the changes under `root` that need no consent. Text may come from any of the user's commits. What runs
    /// programs may come only from the one that was checked out, since another may be a stranger's. Blocks.
    pub fn drop_checked_out(&self, changes: &mut Vec<ProtectedChange>, root: &Path, workspace: &Path) {
        let git = GitReader(workspace);
        let staged = LazyCell::new(|| git.staged_files(root));
        let history = LazyCell::new(|| git.versions(&self.tips.all, root));
        let stashed = LazyCell::new(|| git.versions(&["refs/stash".into()], root));
        let at_start =
            LazyCell::new(|| self.tips.head.iter().flat_map(|head| git.files_in(head, root)).collect::<Vec<_>>());
        let at_users_tip = LazyCell::new(|| {
            git.tips().head.filter(|head| self.tips.all.contains(head)).map(|head| git.files_in(&head, root))
        });
        changes.retain(|ProtectedChange { path, old, new }| {
            let is_checked_out = match (old, new) {
                (_, Some(new)) if self.seen.contains(&(path.clone(), new.clone())) => true,
                (_, Some(new)) => new.bytes().zip(staged.get(path)).is_some_and(|(bytes, id)| {
                    blob_id(bytes, id) == *id
                        && if is_text(path, root, new) {
                            history.has_blob(bytes)
                        } else {
                            at_start.contains(&(path.clone(), id.clone()))
                        }
                }),
                (Some(old), None) => {
                    let is_kept = old.bytes().is_some_and(|bytes| history.has_blob(bytes) || stashed.has_blob(bytes));
                    // Removing a settings file takes its deny rules away.
                    let may_go = is_text(path, root, old)
                        || at_users_tip.as_ref().is_some_and(|files| !files.contains_key(path));
                    is_kept && may_go && !staged.contains_key(path)
                }
                (None, None) => true,
            };
            !is_checked_out
        });
    }
}

fn is_text(path: &Path, root: &Path, content: &PathContent) -> bool {
    let PathContent::File { bytes, .. } = content else { return false };
    let top = path.strip_prefix(root).ok().and_then(|inside| inside.iter().next());
    let is_markdown = path.extension().is_some_and(|extension| extension == "md");
    let text = String::from_utf8_lossy(bytes);
    let front_matter =
        text.trim_start_matches('\u{feff}').strip_prefix("---").and_then(|rest| rest.split("\n---").next());
    let has_hooks =
        front_matter.is_some_and(|fields| fields.to_lowercase().replace(['"', '\'', ' '], "").contains("hooks:"));
    !has_hooks && (is_markdown || top.is_some_and(|top| TEXT_FOLDERS.iter().any(|name| top == *name)))
}
