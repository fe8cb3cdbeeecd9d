//! What to tell a model that named a path which isn't there.

use std::path::{Path, PathBuf};

use super::place::{Place, name};
use super::{hints, search};
use crate::disk::ignores::walker;
use crate::tools::{Context, ToolError};

const MAX_VISITED: usize = 20_000;
const MAX_SUGGESTED: usize = 5;
const MAX_LISTED: usize = 30;
/// Scores: a namesake has 2, a name that differs in case or extension 1, and a misspelling less.
const NAMESAKE: f64 = 2.0;
const CLOSE: f64 = 0.6;

/// The paths of the workspace that resemble a missing one, best first.
pub struct Near {
    paths: Vec<(f64, PathBuf)>,
    stem: String,
}

impl Near {
    /// Blocks.
    pub fn find(missing: &Place, context: &Context) -> Self {
        let entries = walker(&context.paths.workspace).build().flatten().skip(1).take(MAX_VISITED);
        let mut scored: Vec<_> = entries
            .take_while(|_| !context.cancel.is_cancelled())
            .map(|entry| (resemblance(&missing.path, entry.path()), entry.into_path()))
            .filter(|(score, _)| *score >= CLOSE)
            .collect();
        let shared_end = |path: &Path| path.iter().rev().zip(missing.path.iter().rev()).filter(|(a, b)| a == b).count();
        scored.sort_by(|(a_score, a), (b_score, b)| {
            b_score.total_cmp(a_score).then_with(|| shared_end(b).cmp(&shared_end(a))).then_with(|| a.cmp(b))
        });
        let visible = scored.into_iter().filter(|(_, path)| !search::is_hidden(path, context));
        let stem = missing.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { paths: visible.take(MAX_SUGGESTED).collect(), stem }
    }

    /// The only file of the very name that was asked for.
    pub fn sole_namesake(&self) -> Option<&Path> {
        let mut namesakes = self.paths.iter().filter(|(score, _)| *score >= NAMESAKE).map(|(_, path)| path.as_path());
        namesakes.next().filter(|path| namesakes.next().is_none() && path.is_file())
    }

    /// Blocks.
    pub fn advice(&self, context: &Context) -> String {
        let Self { paths, stem } = self;
        if paths.is_empty() {
            let cwd = &context.paths.cwd;
            let held = listing(cwd, MAX_LISTED, context).unwrap_or_default().join(", ");
            let held = if held.is_empty() { "nothing" } else { &held };
            // The name may be that of something inside a file, such as a function.
            let is_word = stem.len() > 3 && stem.chars().all(|c| c.is_alphanumeric() || c == '_');
            let files = is_word.then(|| hints::mentions(stem, context)).flatten();
            let lead = files.map(|files| format!("\nBut `{stem}` is written inside {files}")).unwrap_or_default();
            return format!("Paths are relative to {}, which holds: {held}{lead}", cwd.display());
        }
        let names: Vec<_> = paths.iter().map(|(_, path)| name(path, &context.paths)).collect();
        format!("Did you mean {}?", names.join(" or "))
    }

    pub fn error(&self, missing: &Place, context: &Context) -> ToolError {
        ToolError::Failed(format!("{} does not exist. {}", missing.name, self.advice(context)))
    }
}

fn resemblance(wanted: &Path, candidate: &Path) -> f64 {
    let folded = |part: Option<&std::ffi::OsStr>| {
        crate::text::head(&part.unwrap_or_default().to_string_lossy(), 64).trim_matches(['@', ' ']).to_lowercase()
    };
    if wanted.file_name() == candidate.file_name() {
        return NAMESAKE;
    }
    let (a, b) = (folded(wanted.file_stem()), folded(candidate.file_stem()));
    let likeness = strsim::normalized_damerau_levenshtein(&a, &b);
    if wanted.extension() == candidate.extension() { likeness } else { likeness * 0.9 }
}

/// The sorted names in a folder, with `/` after each folder. Blocks.
pub fn listing(folder: &Path, limit: usize, context: &Context) -> std::io::Result<Vec<String>> {
    let mut paths: Vec<_> = folder.read_dir()?.flatten().take(MAX_VISITED).map(|entry| entry.path()).collect();
    paths.sort();
    let mut visible = paths.iter().filter(|path| !path.ends_with(".git") && !search::is_hidden(path, context));
    let entry = |path: &PathBuf| {
        format!("{}{}", path.file_name().unwrap_or_default().display(), if path.is_dir() { "/" } else { "" })
    };
    let mut names: Vec<_> = visible.by_ref().take(limit).map(entry).collect();
    names.extend(visible.next().map(|_| "[and more]".to_owned()));
    Ok(names)
}
