//! What `grep` and `glob` share: where to look, a parallel walk, and its first findings in a stable order.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ignore::{DirEntry, WalkState};
use tokio_util::sync::CancellationToken;

use super::MAX_RESULT_BYTES;
use super::near::Near;
use super::place::Place;
use crate::disk::blocking;
use crate::disk::ignores::walker;
use crate::tools::{Context, ToolError};

/// Whether a deny rule covers the path, or what it links to.
pub fn is_hidden(path: &Path, context: &Context) -> bool {
    context.guard.hides(path) || path.is_symlink() && path.canonicalize().is_ok_and(|to| context.guard.hides(&to))
}

/// The file or folder to search.
pub struct Scope {
    pub root: Place,
    /// What the result must say first.
    pub notes: String,
}

impl Scope {
    /// A path that isn't there gives way to the working folder, since a wider search harms nothing.
    pub async fn find(given: Option<&str>, context: &Context) -> Result<Self, ToolError> {
        let root = Place::find(given.filter(|given| !given.trim().is_empty()).unwrap_or("."), context).await?;
        root.may_read(context).await?;
        let context = context.clone();
        blocking(move || match root.path.metadata() {
            Ok(metadata) if metadata.is_dir() || metadata.is_file() => Ok(Self { root, notes: String::new() }),
            Ok(_) => Err(root.cannot("search", "it is neither a file nor a folder")),
            Err(_) if root.is_missing() && context.is_hooked => Err(Near::find(&root, &context).error(&root, &context)),
            Err(_) if root.is_missing() && root.path != context.paths.cwd => {
                let advice = Near::find(&root, &context).advice(&context);
                let notes = format!("[{} does not exist, so the working folder was searched. {advice}]\n", root.name);
                Ok(Self { root: Place::at(context.paths.cwd.clone(), &context.paths), notes })
            }
            Err(error) => Err(root.cannot("search", error)),
        })
        .await
    }

    /// Gives each entry that is no folder to one of several visitors, which answers with its lines of output.
    pub fn search<V>(&self, limit: usize, context: &Context, visitor: impl Fn() -> V) -> Result<Findings, ToolError>
    where
        V: FnMut(&DirEntry) -> io::Result<Vec<String>> + Send,
    {
        let findings = Mutex::new(Findings { limit, ..Findings::default() });
        let shared = || -> MutexGuard<'_, Findings> { findings.lock().unwrap_or_else(PoisonError::into_inner) };
        walker(&self.root.path).build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                match entry {
                    _ if context.cancel.is_cancelled() => return WalkState::Quit,
                    Err(error) => shared().unreadable += usize::from(error.is_io()),
                    Ok(entry) if shared().is_past_the_end(entry.path()) => return WalkState::Skip,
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
        Ok(findings.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The lines of the first files by path: just enough of them to pass the limit.
#[derive(Default)]
pub struct Findings {
    files: BTreeMap<PathBuf, Vec<String>>,
    lines: usize,
    limit: usize,
    unreadable: usize,
}

pub struct Listing {
    pub text: String,
    pub lines: usize,
    pub more: bool,
}

impl Findings {
    fn is_past_the_end(&self, path: &Path) -> bool {
        self.lines > self.limit && self.files.last_key_value().is_some_and(|(last, _)| path > last.as_path())
    }

    fn add(&mut self, path: PathBuf, lines: Vec<String>) {
        self.lines += lines.len();
        self.files.insert(path, lines);
        while let Some(last) = self.files.last_entry().filter(|last| self.lines - last.get().len() > self.limit) {
            self.lines -= last.remove().len();
        }
    }

    pub fn listing(self) -> Listing {
        let (mut text, mut lines) = (String::new(), 0);
        for line in self.files.values().flatten().take(self.limit) {
            if text.len() + line.len() > MAX_RESULT_BYTES {
                break;
            }
            text.extend([line, "\n"]);
            lines += 1;
        }
        let more = lines < self.lines;
        if more {
            text += &format!("[These are the first {lines}, and there are more. Narrow the pattern or the path.]\n");
        } else if self.unreadable > 0 {
            text += &format!("[{} could not be searched.]\n", crate::text::count(self.unreadable, "path"));
        }
        Listing { text, lines, more }
    }
}

/// A reader that fails once its work is cancelled.
pub struct Cancellable<'a, R>(pub R, pub &'a CancellationToken);

impl<R: Read> Read for Cancellable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("cancelled")) } else { self.0.read(buffer) }
    }
}
