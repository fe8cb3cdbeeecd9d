//! This module loads `.claude/rules/`. A rule is an instruction file, which `paths` may limit to certain files.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::reader::InstructionReader;
use crate::extensions::front_matter::MarkdownFile;
use crate::extensions::sources::{SourceLoader, SourceOwner, SourcePath};

/// This is a rule that holds only for the files that its patterns match.
pub struct PathRule {
    pub file: SourcePath,
    pub body: String,
    pub patterns: Vec<String>,
    /// The folder that the patterns start from, relative to the workspace.
    base: PathBuf,
    globs: Vec<GlobMatcher>,
}

impl PathRule {
    /// `path` is relative to the workspace. As in `.gitignore`, a pattern that matches a folder covers what it holds.
    pub fn covers(&self, path: &Path) -> bool {
        let Ok(path) = path.strip_prefix(&self.base) else { return false };
        path.ancestors().any(|path| self.globs.iter().any(|glob| glob.is_match(path)))
    }
}

/// Gives the reader the rules of a `.claude` folder that always hold, and returns the others.
pub fn load(folder: &SourcePath, reader: &mut InstructionReader, sources: &mut SourceLoader) -> Vec<PathRule> {
    let base = folder.path.parent().and_then(|base| base.strip_prefix(&sources.paths.workspace).ok());
    let base = base.filter(|_| folder.owner == SourceOwner::Project).unwrap_or(Path::new("")).to_owned();
    let mut rules = Vec::new();
    for (_, file) in sources.markdown_files_in(&folder.join("rules")) {
        match sources.parse(&file, |text| parse(text, &file, &base)) {
            Some(rule) if rule.globs.is_empty() => reader.add_rule(&file, &rule.body, sources),
            Some(rule) => {
                sources.record("prompt", format!("{} (for {})", sources.label(&file), rule.patterns.join(", ")));
                rules.push(rule);
            }
            None => {}
        }
    }
    rules
}

fn parse(text: &str, file: &SourcePath, base: &Path) -> anyhow::Result<PathRule> {
    let document = MarkdownFile::parse(text)?;
    let patterns = document.patterns("paths").or_else(|| document.patterns("globs")).unwrap_or_default();
    let compile = |pattern: &String| {
        let pattern = pattern.trim_end_matches('/');
        let anchored = match pattern.contains('/') {
            true => pattern.trim_start_matches("./").trim_start_matches('/').to_owned(),
            false => format!("**/{pattern}"),
        };
        GlobBuilder::new(&anchored).literal_separator(true).build().map(|glob| glob.compile_matcher())
    };
    let globs = patterns.iter().map(compile).collect::<Result<_, _>>()?;
    Ok(PathRule { file: file.clone(), body: document.body.to_owned(), patterns, base: base.to_owned(), globs })
}
