//! This module matches paths against the glob of a search.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::tools::ToolError;

/// A glob filter decides which files a search takes in.
pub struct GlobFilter {
    matcher: GlobMatcher,
    /// Without a `/`, the glob is for the file's name at any depth.
    by_name: bool,
    negated: bool,
    /// The glob may be relative to any of these.
    bases: Vec<PathBuf>,
}

impl GlobFilter {
    pub fn new(glob: &str, bases: Vec<PathBuf>) -> Result<Self, ToolError> {
        let (negated, glob) = glob.strip_prefix('!').map_or((false, glob), |rest| (true, rest));
        let by_name = !glob.contains('/');
        let glob = glob.trim_start_matches("./");
        let glob = if glob.ends_with('/') { format!("{glob}**") } else { glob.to_owned() };
        let glob = GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build().map_err(|error| {
            ToolError::Failed(format!("Invalid glob: {}. Write one like *.py or src/**/*.{{c,h}}.", error.kind()))
        })?;
        Ok(Self { matcher: glob.compile_matcher(), by_name, negated, bases })
    }

    pub fn matches(&self, path: &Path) -> bool {
        let matches = if self.by_name {
            path.file_name().is_some_and(|name| self.matcher.is_match(name))
        } else {
            let glob_is_absolute = self.matcher.glob().glob().starts_with('/');
            let relative = self.bases.iter().filter_map(|base| path.strip_prefix(base).ok());
            relative.chain(glob_is_absolute.then_some(path)).any(|path| self.matcher.is_match(path))
        };
        matches != self.negated
    }
}
