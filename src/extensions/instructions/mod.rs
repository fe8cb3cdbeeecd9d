//! This module loads `AGENTS.md` and files like it: first the user's, then the project's from the root down. Those of
//! other folders, and rules for certain paths, wait until the model works there.

mod by_path;
mod reader;
mod rules;

use self::by_path::InstructionsByPath;
use self::reader::InstructionReader;
use super::sources::{SourceLoader, SourcePath};

const PREAMBLE: &str = "Follow these instructions from the user's files. Where they disagree, the later one holds.";

/// These are the instruction files that hold from the start, and the means to find the others.
pub struct Instructions {
    /// A part of the system prompt.
    pub text: String,
    /// The files, as start-up names them.
    pub labels: Vec<String>,
    pub by_path: InstructionsByPath,
}

pub fn load(sources: &mut SourceLoader) -> Instructions {
    let (mut reader, mut path_rules) = (InstructionReader::default(), Vec::new());
    let home = &sources.paths.home;
    let own = [sources.paths.config_dir.clone(), home.join(".agents"), home.join(".codex"), home.join(".claude")];
    reader.add_folders(&own.map(SourcePath::user), sources);
    path_rules.extend(rules::load(&SourcePath::user(home.join(".claude")), &mut reader, sources));

    reader.renew_limit();
    let folders = sources.project_folders();
    for folder in &folders {
        reader.add_folders(&[folder.clone(), folder.join(".claude")], sources);
    }
    // The rules come last, so that the limit cuts them before any folder's main file.
    let first_rule = reader.files.len();
    for folder in folders.iter().filter(|folder| folder.path != *home) {
        path_rules.extend(rules::load(&folder.join(".claude"), &mut reader, sources));
    }

    let mut labels: Vec<_> = reader.files.iter().map(|file| file.label.clone()).collect();
    labels.iter().for_each(|label| sources.record("prompt", label.clone()));
    let rules = labels.drain(first_rule..).count() + path_rules.len();
    labels.extend((rules > 0).then(|| crate::util::text::count(rules, "rule")));
    let blocks: String = reader.files.iter().map(|file| format!("\n\n{}", file.block)).collect();
    let text = if blocks.is_empty() { blocks } else { format!("{PREAMBLE}{blocks}") };
    Instructions { text, labels, by_path: InstructionsByPath::new(reader, path_rules) }
}
