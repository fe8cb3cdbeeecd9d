//! This module resolves the config files and the environment, once, into typed settings.

mod encoding;
mod keys;
mod layers;
mod paths;
mod save;
mod settings;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use encoding::decode;
pub use layers::load;
pub use paths::Paths;
pub use save::save;
pub use settings::*;

use crate::protocol::UnknownWord;

const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// An environment variable, trimmed. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// This error says why the settings could not be read or saved.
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
    #[error("{location}: {problem}")]
    Invalid { location: FileLine, problem: String },
    #[error("{name}: {cause}")]
    Variable { name: &'static str, cause: UnknownWord },
}

impl ConfigError {
    fn invalid(location: FileLine, parser_message: &str) -> Self {
        let message = parser_message.trim().replace('\n', "; ");
        // A value of the wrong type is not repeated, as it may be a key, and Rust's type names help nobody.
        let mismatch = message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid "));
        let Some((_, expected)) = mismatch else { return Self::Invalid { location, problem: message } };
        let expected = match expected {
            "a boolean" => "true or false, without quotes",
            "i64" => "a whole number, without quotes",
            "u32" | "u64" => "a whole number from 0, without quotes",
            "f64" => "a number, without quotes",
            "a string" | "path string" => "text in quotes",
            "a sequence" => "a list in [ ]",
            _ if expected.starts_with("a nonzero") => "a whole number from 1, without quotes",
            _ if expected == "a map" || expected.starts_with("struct ") => "a table",
            _ => expected,
        };
        Self::Invalid { location, problem: format!("expected {expected}") }
    }
}

/// This is a line of a config file. It is shown as `FILE:LINE`.
#[derive(Debug)]
pub struct FileLine {
    path: PathBuf,
    line: usize,
}

impl FileLine {
    fn new(path: &Path, text: &str, span: Option<Range<usize>>) -> Self {
        let before = crate::util::text::head(text, span.map_or(0, |span| span.start));
        Self { path: path.to_owned(), line: before.matches('\n').count() + 1 }
    }
}

impl std::fmt::Display for FileLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)
    }
}
