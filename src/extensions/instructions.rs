//! This module loads `AGENTS.md` and files like it: first the user's, then the project's from the root down.

use std::path::PathBuf;

use super::sources::{SourceLoader, SourcePath, is_markdown};
use crate::util::text;

/// For the user's files, and again for all of the project's.
const MAX_BYTES: usize = 32 * 1024;
const MAX_IMPORT_DEPTH: usize = 4;
/// The first of these in a folder counts.
const NAMES: [&str; 3] = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"];
const PREAMBLE: &str = "Follow these instructions from the user's files. Where they disagree, the later one holds.";

/// These are the instruction files, joined into one part of the system prompt.
#[derive(Default)]
pub struct Instructions {
    pub text: String,
    /// The files, as start-up names them.
    pub labels: Vec<String>,
    resolved: Vec<PathBuf>,
    bytes_left: usize,
}

pub fn load(sources: &mut SourceLoader) -> Instructions {
    let mut instructions = Instructions { bytes_left: MAX_BYTES, ..Instructions::default() };
    let home = &sources.paths.home;
    let own = [sources.paths.config_dir.clone(), home.join(".agents"), home.join(".codex"), home.join(".claude")];
    instructions.add_first(&own.map(SourcePath::user), sources);

    instructions.bytes_left = MAX_BYTES;
    for folder in sources.project_folders() {
        let hidden = folder.join(".claude");
        instructions.add_first(&[folder, hidden], sources);
    }
    instructions
}

impl Instructions {
    fn add_first(&mut self, folders: &[SourcePath], sources: &mut SourceLoader) {
        let folders = folders.iter().filter(|folder| folder.exists());
        for file in folders.flat_map(|folder| NAMES.iter().filter_map(|name| folder.find(name))) {
            if let Some(content) = sources.read(&file).filter(|content| !content.trim().is_empty()) {
                let depth = if file.stem().eq_ignore_ascii_case("claude") { MAX_IMPORT_DEPTH } else { 0 };
                return self.add(&file, &content, depth, sources);
            }
        }
    }

    fn add(&mut self, file: &SourcePath, content: &str, import_depth: usize, sources: &mut SourceLoader) {
        let resolved = file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
        if self.resolved.contains(&resolved) {
            return;
        }
        self.resolved.push(resolved);

        let (label, content) = (sources.label(file), content.trim());
        let kept = text::head(content, self.bytes_left);
        self.bytes_left -= kept.len();
        let mut ending = "";
        if kept.len() < content.len() {
            let limit = MAX_BYTES / 1024;
            sources.warnings.push(format!("{label} was cut: instructions may take {limit} KiB in all"));
            ending = "\n[Cut here. Read the file for the rest.]";
        }
        if self.text.is_empty() {
            self.text += PREAMBLE;
        }
        self.text += &format!("\n\n<instructions file={:?}>\n{kept}{ending}\n</instructions>", file.path);
        self.labels.push(label);

        let Some(import_depth) = import_depth.checked_sub(1) else { return };
        for name in imports(kept) {
            let path = match name.strip_prefix("~/") {
                Some(name) => sources.paths.home.join(name),
                None => file.path.with_file_name("").join(name),
            };
            let import = SourcePath { path: path.components().collect(), owner: file.owner };
            if import.exists()
                && let Some(content) = sources.read(&import)
            {
                self.add(&import, &content, import_depth, sources);
            }
        }
    }
}

/// The `@FILE.md` words outside code, by which a `CLAUDE.md` takes in other files.
/// Only Markdown is taken, so that a repository can't have `.env` sent to the model.
fn imports(content: &str) -> impl Iterator<Item = &str> {
    let prose = content.split("```").step_by(2).flat_map(str::lines).flat_map(|line| line.split('`').step_by(2));
    let names = prose.flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix('@'));
    names.map(|name| name.trim_end_matches(['.', ',', ';', ':', ')'])).filter(|name| is_markdown(name.as_ref()))
}
