//! Files, environment and flags, resolved once into typed settings.

mod keys;
mod layers;
mod paths;
mod save;
mod settings;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use layers::load;
pub use paths::Paths;
pub use save::save;
pub use settings::*;

use crate::protocol::UnknownWord;

const MAX_FILE_BYTES: u64 = 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("can't work in {}: {cause}", .path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("can't find your home folder; set HOME")]
    NoHome,
    #[error("can't read {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("can't write {}: {cause}", .path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{place}: {problem}")]
    Invalid { place: Place, problem: String },
    #[error("{name}: {cause}")]
    Variable { name: &'static str, cause: UnknownWord },
}

/// A line of a file, shown as `FILE:LINE`. The line's text is never shown, as it may hold a key.
#[derive(Debug)]
pub struct Place {
    path: PathBuf,
    line: usize,
}

impl Place {
    fn new(path: &Path, text: &str, span: Option<Range<usize>>) -> Self {
        let before = crate::text::head(text, span.map_or(0, |span| span.start));
        Self { path: path.to_owned(), line: before.matches('\n').count() + 1 }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)
    }
}
