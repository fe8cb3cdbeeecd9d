//! This module resolves the path that a model wrote to the file that it leads to.

use std::path::{Path, PathBuf};

use crate::config::Paths;
use crate::tools::{Consent, ToolContext, ToolError};
use crate::util::disk::blocking;
use crate::util::text;
use crate::workspace::guard::Action;
use crate::workspace::process::behind_descriptor;

const MAX_PATH_BYTES: usize = 4096;

/// A resolved path is the real location that a tool's `path` argument leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedPath {
    /// Absolute, with no symlink or `..` in it. It need not exist.
    pub path: PathBuf,
    /// What results call it.
    pub name: String,
}

impl ResolvedPath {
    pub async fn resolve(given: &str, context: &ToolContext) -> Result<Self, ToolError> {
        let failure = |why: &str| ToolError::Failed(format!("Can't use the path {:?}: {why}.", text::head(given, 200)));
        if given.trim().is_empty() || given.len() > MAX_PATH_BYTES || given.contains(['\0', '\n']) {
            return Err(failure("`path` takes one path, relative to the working folder"));
        }
        let (workspace, given) = (context.workspace.clone(), given.to_owned());
        let found = blocking(move || {
            let (guard, paths) = (&workspace.guard, &workspace.paths);
            let in_tmpdir =
                ["$TMPDIR", "${TMPDIR}"].into_iter().find_map(|name| Path::new(&given).strip_prefix(name).ok());
            let named =
                workspace.resolve(&in_tmpdir.map_or_else(|| paths.expand(&given), |rest| guard.tmpdir().join(rest)));
            let name = display_name(&workspace.shown_path(&named), workspace.shown_paths());
            match guard.as_commands_see(named) {
                path if !has_no_symlink(&path) => Err("its symbolic links form a loop".to_owned()),
                path if path.starts_with(&paths.cwd) && !paths.cwd.is_dir() => {
                    Err(format!("the working folder {} no longer exists", paths.cwd.display()))
                }
                path => Ok(Self { path, name }),
            }
        });
        found.await.map_err(|why| failure(&why))
    }

    pub async fn authorize_read(&self, context: &ToolContext) -> Result<(), ToolError> {
        context.authorize(Action::Read(self.path.clone()), None).await.map(drop)
    }

    /// A failed edit shows lines of the file, so it needs permission to read.
    /// If a hook demands approval, the user is asked only once, for the write.
    pub async fn authorize_read_for_change(&self, context: &ToolContext) -> Result<(), ToolError> {
        let consent = if context.consent == Consent::MustAsk { Consent::AsRuled } else { context.consent };
        self.authorize_read(&ToolContext { consent, ..context.clone() }).await
    }

    pub fn changed_meanwhile(&self) -> ToolError {
        self.cannot("write", "it changed while this call waited. Read it, then try again")
    }

    /// Returns an error such as `Can't read src/main.rs: it is a folder.`
    pub fn cannot(&self, verb: &str, why: impl std::fmt::Display) -> ToolError {
        ToolError::Failed(format!("Can't {verb} {}: {why}.", self.name))
    }
}

/// Returns a path as results show it, which is relative if it is under the working folder.
pub fn display_name(path: &Path, paths: &Paths) -> String {
    let in_copy = behind_descriptor(path).map(|inside| paths.workspace.join(inside));
    let path = in_copy.as_deref().unwrap_or(path);
    match path.strip_prefix(&paths.cwd) {
        Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
        Ok(relative) => relative.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// Whether no part of the path is a symlink. Blocks.
pub fn has_no_symlink(path: &Path) -> bool {
    let is_descriptor = |part: &Path| behind_descriptor(part) == Some(Path::new(""));
    !path.ancestors().take_while(|part| !is_descriptor(part)).any(Path::is_symlink)
}
