//! This module suggests what a model may have meant by a path that does not exist.

use std::path::{Path, PathBuf};

use super::edit::to_plain_punctuation;
use super::path::{ResolvedPath, display_name};
use super::search;
use crate::tools::{ToolContext, ToolError};
use crate::util::disk::ignores::walker;

pub const MAX_VISITED: usize = 20_000;
const MAX_SUGGESTED: usize = 5;
const MAX_LISTED: usize = 30;
/// A file of exactly the wanted name scores 2. One that differs in case scores 1, and a misspelling less.
const SAME_NAME_SCORE: f64 = 2.0;
const MIN_SCORE: f64 = 0.6;

/// Returns the error for a path that does not exist. Blocks.
pub fn not_found(missing: &ResolvedPath, context: &ToolContext) -> ToolError {
    ToolError::Failed(format!("{} does not exist. {}", missing.name, did_you_mean(&missing.path, context)))
}

/// Names the paths that resemble a missing one or, if none does, what the working folder holds. Blocks.
pub fn did_you_mean(missing: &Path, context: &ToolContext) -> String {
    let name = |path: &PathBuf| spelled_out(&display_name(path, &context.workspace.paths));
    let names: Vec<_> = similar_paths(missing, context).iter().map(name).collect();
    if !names.is_empty() {
        return format!("Did you mean {}?", names.join(" or "));
    }
    let cwd = &context.workspace.paths.cwd;
    let held = list_folder(cwd, MAX_LISTED, context).unwrap_or_default().join(", ");
    format!("Paths are relative to {}, which holds: {}", cwd.display(), if held.is_empty() { "nothing" } else { &held })
}

/// Shows as JSON escapes the characters that pass for others or can't be seen, such as the narrow space that macOS puts
/// in the name of a screenshot. Otherwise a suggestion would look just like the name that was not found.
fn spelled_out(name: &str) -> String {
    let is_unseen =
        |c: &char| matches!(c, '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}');
    let misleads = |c: &char| is_unseen(c) || c.is_control() || to_plain_punctuation(*c) != *c;
    let Some(first) = name.chars().find(misleads) else {
        return if name == name.trim() { name.to_owned() } else { format!("\"{name}\"") };
    };
    let spell = |c: char| if misleads(&c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    format!("\"{}\" (as a JSON string; it has U+{:04X})", name.chars().map(spell).collect::<String>(), u32::from(first))
}

/// Returns the paths of the workspace that resemble `missing`, best first.
fn similar_paths(missing: &Path, context: &ToolContext) -> Vec<PathBuf> {
    let entries = walker(&context.workspace.paths.workspace).build().flatten().skip(1).take(MAX_VISITED);
    let mut scored: Vec<_> = entries
        .take_while(|_| !context.cancel.is_cancelled())
        .map(|entry| (resemblance(missing, entry.path()), entry.into_path()))
        .filter(|(score, _)| *score >= MIN_SCORE)
        .collect();
    let shared_end = |path: &Path| path.iter().rev().zip(missing.iter().rev()).filter(|(a, b)| a == b).count();
    scored.sort_by(|(a_score, a), (b_score, b)| {
        b_score.total_cmp(a_score).then_with(|| shared_end(b).cmp(&shared_end(a))).then_with(|| a.cmp(b))
    });
    let paths = scored.into_iter().map(|(_, path)| path);
    paths.filter(|path| !search::is_hidden(path, context)).take(MAX_SUGGESTED).collect()
}

pub fn resemblance(wanted: &Path, candidate: &Path) -> f64 {
    let normalized = |part: Option<&std::ffi::OsStr>| {
        crate::util::text::head(&part.unwrap_or_default().to_string_lossy(), 64).trim_matches(['@', ' ']).to_lowercase()
    };
    if wanted.file_name() == candidate.file_name() {
        return SAME_NAME_SCORE;
    }
    let (a, b) = (normalized(wanted.file_stem()), normalized(candidate.file_stem()));
    let likeness = strsim::normalized_damerau_levenshtein(&a, &b);
    if wanted.extension() == candidate.extension() { likeness } else { likeness * 0.9 }
}

/// The sorted names in a folder, with `/` after each folder. Blocks.
pub fn list_folder(folder: &Path, limit: usize, context: &ToolContext) -> std::io::Result<Vec<String>> {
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
