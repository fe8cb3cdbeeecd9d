//! This module holds what `grep` and `glob` share: a parallel walk that keeps its first results in path order.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ignore::{DirEntry, WalkState};
use tokio_util::sync::CancellationToken;

use super::path::ResolvedPath;
use super::suggest;
use crate::tools::{ToolContext, ToolError};
use crate::util::disk::blocking;
use crate::util::disk::ignores::walker;
use crate::util::sync::lock;

/// Whether a deny rule covers the path, or what it links to.
pub fn is_hidden(path: &Path, context: &ToolContext) -> bool {
    context.workspace.guard.hides(path)
        || path.is_symlink() && path.canonicalize().is_ok_and(|to| context.workspace.guard.hides(&to))
}

/// A scope is the file or folder that a search starts from.
pub struct SearchScope {
    pub root: ResolvedPath,
}

impl SearchScope {
    /// Resolves and authorizes the path of a call. With no path, the working folder is searched.
    pub async fn resolve(given: Option<&str>, context: &ToolContext) -> Result<Self, ToolError> {
        let root =
            ResolvedPath::resolve(given.filter(|given| !given.trim().is_empty()).unwrap_or("."), context).await?;
        root.authorize_read(context).await?;
        let context = context.clone();
        blocking(move || match root.path.metadata() {
            Ok(metadata) if metadata.is_dir() || metadata.is_file() => Ok(Self { root }),
            Ok(_) => Err(root.cannot("search", "it is neither a file nor a folder")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(suggest::not_found(&root, &context)),
            Err(error) => Err(root.cannot("search", error)),
        })
        .await
    }

    /// Walks the scope in parallel. Each thread has a visitor, which returns the output lines for one file.
    pub fn search<V>(
        &self,
        limit: usize,
        context: &ToolContext,
        visitor: impl Fn() -> V,
    ) -> Result<SearchResults, ToolError>
    where
        V: FnMut(&DirEntry) -> io::Result<Vec<String>> + Send,
    {
        let results =
            Mutex::new(SearchResults { limit, max_bytes: super::result_bytes(context), ..SearchResults::default() });
        let shared = || -> MutexGuard<'_, SearchResults> { lock(&results) };
        walker(&self.root.path).build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                match entry {
                    _ if context.cancel.is_cancelled() => return WalkState::Quit,
                    Err(error) => shared().unreadable += usize::from(error.is_io()),
                    Ok(entry) if shared().is_past_limit(entry.path()) => return WalkState::Skip,
                    Ok(entry) if entry.file_type().is_none_or(|kind| kind.is_dir()) => {}
                    Ok(entry) => match visit(&entry) {
                        Ok(lines) if lines.is_empty() => {}
                        _ if is_hidden(entry.path(), context) => {}
                        Ok(lines) => shared().add(entry.into_path(), lines),
                        Err(_) => shared().unreadable += 1,
                    },
                }
                WalkState::Continue
            })
        });
        if context.cancel.is_cancelled() {
            return Err(ToolError::Cancelled);
        }
        Ok(results.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// These are the output lines of the first files in path order. Only enough are kept to exceed the limit.
#[derive(Default)]
pub struct SearchResults {
    files: BTreeMap<PathBuf, Vec<String>>,
    lines: usize,
    limit: usize,
    max_bytes: usize,
    unreadable: usize,
}

/// This is the text that a search gives the model, with its number of results and whether there are more.
pub struct SearchOutput {
    pub text: String,
    pub lines: usize,
    pub more: bool,
}

impl SearchResults {
    fn is_past_limit(&self, path: &Path) -> bool {
        self.lines > self.limit && self.files.last_key_value().is_some_and(|(last, _)| path > last.as_path())
    }

    fn add(&mut self, path: PathBuf, lines: Vec<String>) {
        self.lines += lines.len();
        self.files.insert(path, lines);
        while let Some(last) = self.files.last_entry().filter(|last| self.lines - last.get().len() > self.limit) {
            self.lines -= last.remove().len();
        }
    }

    pub fn output(self) -> SearchOutput {
        let (mut text, mut lines) = (String::new(), 0);
        for line in self.files.values().flatten().take(self.limit) {
            let line = &crate::util::text::cut_middle(line, self.max_bytes);
            if lines > 0 && text.len() + line.len() > self.max_bytes {
                break;
            }
            text.extend([line, "\n"]);
            lines += 1;
        }
        let more = lines < self.lines;
        if more {
            text += &format!("[These are the first {lines}, and there are more. Narrow the pattern or the path.]\n");
        } else if self.unreadable > 0 {
            text += &format!("[{} could not be searched.]\n", crate::util::text::count(self.unreadable, "path"));
        }
        SearchOutput { text, lines, more }
    }
}

/// This reader fails once its token is cancelled.
pub struct CancellableReader<'a, R>(pub R, pub &'a CancellationToken);

impl<R: Read> Read for CancellableReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("cancelled")) } else { self.0.read(buffer) }
    }
}
