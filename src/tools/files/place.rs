//! Turns the path that a model wrote into the file that it leads to.

use std::io;
use std::path::{Component, Path, PathBuf};

use crate::config::Paths;
use crate::disk::blocking;
use crate::guard::Action;
use crate::text;
use crate::tools::{Context, ToolError};

const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Absolute, with no symlink or `..` in it. It need not exist.
    pub path: PathBuf,
    /// What results call it.
    pub name: String,
}

impl Place {
    pub fn at(path: PathBuf, paths: &Paths) -> Self {
        Self { name: name(&path, paths), path }
    }

    pub async fn find(given: &str, context: &Context) -> Result<Self, ToolError> {
        let failure = |why: &str| ToolError::Failed(format!("Can't use the path {:?}: {why}.", text::head(given, 200)));
        if given.trim().is_empty() || given.len() > MAX_PATH_BYTES || given.contains(['\0', '\n']) {
            return Err(failure("`path` takes one path, relative to the working folder"));
        }
        let paths = &context.paths;
        let path = Path::new(given).strip_prefix("~").map_or_else(|_| paths.cwd.join(given), |to| paths.home.join(to));
        let path = blocking(move || resolve(&path)).await.map_err(|error| failure(&error.to_string()))?;
        Ok(Self::at(path, paths))
    }

    pub async fn may_read(&self, context: &Context) -> Result<(), ToolError> {
        context.authorize(Action::Read(self.path.clone()), None).await.map(drop)
    }

    pub fn is_missing(&self) -> bool {
        self.path.metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// As in `Can't read src/main.rs: it is a folder.`
    pub fn cannot(&self, verb: &str, why: impl std::fmt::Display) -> ToolError {
        ToolError::Failed(format!("Can't {verb} {}: {why}.", self.name))
    }
}

/// A path in the form that the tools take back: relative, if it is under the working folder.
pub fn name(path: &Path, paths: &Paths) -> String {
    match path.strip_prefix(&paths.cwd) {
        Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
        Ok(relative) => relative.display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// Like `canonicalize`, but the path, or the target of a link in it, need not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    follow(&mut resolved, path, &mut 0).map(|()| resolved)
}

fn follow(resolved: &mut PathBuf, path: &Path, links: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            _ => {
                resolved.push(component);
                if let Ok(target) = resolved.read_link() {
                    *links += 1;
                    if *links > MAX_LINKS {
                        return Err(io::Error::other("its symbolic links form a loop"));
                    }
                    resolved.pop();
                    follow(resolved, &target, links)?;
                }
            }
        }
    }
    Ok(())
}
