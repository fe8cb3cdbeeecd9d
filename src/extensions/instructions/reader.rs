//! This module reads the instruction files of a folder, with their imports, so that no text is taken twice.

use std::path::PathBuf;

use crate::extensions::sources::{SourceLoader, SourcePath, is_markdown};
use crate::util::{disk, text};

/// For the user's files, for the project's, and again for each folder or rule that arrives later.
const MAX_BYTES: usize = 32 * 1024;
const MAX_IMPORT_DEPTH: usize = 4;
const OVERRIDE: &str = "AGENTS.override.md";
const NAMES: [&str; 4] = [OVERRIDE, "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md"];
/// A shorter paragraph, such as a heading, gives meaning to what follows it, so it may be repeated.
const MIN_REPEAT_BYTES: usize = 40;

/// This is one instruction file, ready for the model.
#[derive(Clone)]
pub struct InstructionFile {
    pub label: String,
    /// The text inside a tag that names the file.
    pub block: String,
    pub resolved: PathBuf,
    content: String,
}

/// The reader collects instruction files, and leaves out what it has already.
#[derive(Clone, Default)]
pub struct InstructionReader {
    pub files: Vec<InstructionFile>,
    /// The files that were taken or passed over, with links resolved.
    seen: Vec<PathBuf>,
    bytes_used: usize,
    /// The files from this index on are of one folder. Those are often edited copies of each other.
    first_sibling: usize,
}

impl InstructionReader {
    pub fn renew_limit(&mut self) {
        self.bytes_used = 0;
    }

    /// Takes the files of several folders that stand for one place, such as a folder and its `.claude`.
    pub fn add_folders(&mut self, folders: &[SourcePath], sources: &mut SourceLoader) {
        self.first_sibling = self.files.len();
        for folder in folders.iter().filter(|folder| folder.exists()) {
            let mut is_overridden = false;
            for (name, file) in NAMES.iter().filter_map(|name| Some((*name, folder.find(name)?))) {
                if is_overridden && name == "AGENTS.md" {
                    self.seen.push(resolve(&file));
                    sources.pass_over(format!("{}: {OVERRIDE} replaces it", sources.label(&file)));
                } else if let Some(content) = sources.read(&file).filter(|content| !content.trim().is_empty()) {
                    is_overridden |= name == OVERRIDE;
                    self.add(&file, &content, sources);
                    if name.starts_with("CLAUDE") {
                        self.add_imports(&file, &content, MAX_IMPORT_DEPTH, sources);
                    }
                }
            }
        }
        self.first_sibling = self.files.len();
    }

    pub fn add_rule(&mut self, file: &SourcePath, body: &str, sources: &mut SourceLoader) {
        self.first_sibling = self.files.len();
        self.add(file, body, sources);
        self.add_imports(file, body, MAX_IMPORT_DEPTH, sources);
    }

    pub fn has_seen(&self, file: &SourcePath) -> bool {
        self.seen.contains(&resolve(file))
    }

    fn add(&mut self, file: &SourcePath, content: &str, sources: &mut SourceLoader) {
        if self.has_seen(file) {
            return;
        }
        let (label, content, resolved) = (sources.label(file), content.trim(), resolve(file));
        self.seen.push(resolved.clone());
        let new = self.without_repeats(content);
        if new.is_empty() {
            return sources.pass_over(format!("{label}: it adds nothing to the files before it"));
        }
        let kept = text::head(&new, MAX_BYTES - self.bytes_used);
        self.bytes_used += kept.len();
        let mut ending = "";
        if kept.len() < new.len() {
            sources.warnings.push(format!("{label} was cut: instructions may take {} KiB in all", MAX_BYTES / 1024));
            ending = "\n[Cut here. Read the file for the rest.]";
        }
        let block = format!("<instructions file={:?}>\n{kept}{ending}\n</instructions>", file.path);
        self.files.push(InstructionFile { label, block, resolved, content: content.to_owned() });
    }

    /// Only Markdown is taken, so that a repository can't have `.env` sent to the model.
    fn add_imports(&mut self, file: &SourcePath, content: &str, depth: usize, sources: &mut SourceLoader) {
        let Some(depth) = depth.checked_sub(1) else { return };
        for name in imports(content) {
            let path = disk::expand(name, &file.path.with_file_name(""), &sources.paths.home);
            let import = SourcePath { path: path.components().collect(), owner: file.owner };
            if !is_markdown(&import.path) {
                if import.path.is_file() {
                    sources.ignore(format!("the import @{name}, which is not Markdown"), file);
                }
            } else if !import.exists() {
                sources.ignore(format!("the import @{name}, which is missing"), file);
            } else if !self.has_seen(&import)
                && let Some(content) = sources.read(&import)
            {
                self.add(&import, &content, sources);
                self.add_imports(&import, &content, depth, sources);
            }
        }
    }

    fn without_repeats(&self, content: &str) -> String {
        if self.files.iter().any(|file| file.content == content) {
            return String::new();
        }
        let siblings = &self.files[self.first_sibling..];
        let mut rest = format!("\n{content}\n");
        for sibling in siblings {
            rest = rest.replacen(&format!("\n{}\n", sibling.content), "\n", 1);
        }
        let earlier: Vec<_> = siblings.iter().flat_map(|file| paragraphs(&file.content)).map(str::trim).collect();
        let mut paragraphs = paragraphs(&rest);
        if paragraphs.iter().all(|paragraph| earlier.contains(&paragraph.trim())) {
            return String::new();
        }
        paragraphs.retain(|paragraph| paragraph.len() < MIN_REPEAT_BYTES || !earlier.contains(&paragraph.trim()));
        paragraphs.concat().trim().to_owned()
    }
}

fn resolve(file: &SourcePath) -> PathBuf {
    file.path.canonicalize().unwrap_or_else(|_| file.path.clone())
}

/// Splits after blank lines. A block of code stays whole, and with the sentence that leads up to it.
fn paragraphs(text: &str) -> Vec<&str> {
    let (mut paragraphs, mut start) = (Vec::new(), 0);
    for (end, _) in text.match_indices("\n\n") {
        let paragraph = &text[start..end + 2];
        if !paragraph.trim().is_empty()
            && paragraph.matches("```").count().is_multiple_of(2)
            && !text[end..].trim_start().starts_with("```")
        {
            paragraphs.push(paragraph);
            start = end + 2;
        }
    }
    paragraphs.push(&text[start..]);
    paragraphs
}

/// The `@FILE` words outside code, by which a `CLAUDE.md` takes in other files.
fn imports(content: &str) -> impl Iterator<Item = &str> {
    let prose = content.split("```").step_by(2).flat_map(str::lines).flat_map(|line| line.split('`').step_by(2));
    let names = prose.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
    names.map(|name| name.trim_end_matches(['.', ',', ';', ':', ')']))
}
