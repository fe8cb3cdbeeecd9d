//! This module finds the instructions that hold where a tool call has worked: those of subfolders, and rules with
//! `paths`.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::Value;

use super::reader::InstructionReader;
use super::rules::{self, PathRule};
use crate::agent::plugin::{FoundInstructions, PathInstructions};
use crate::config::Paths;
use crate::extensions::sources::{SourceLoader, SourceOwner, SourcePath};
use crate::session::conversation::ToolCall;
use crate::util::disk;
use crate::util::json::JsonObject;
use crate::util::sync::lock;
use crate::workspace::Workspace;
use crate::workspace::guard::{Action, Ruling};

/// Only this many words of a command are tried as paths.
const MAX_WORDS: usize = 200;
/// The files in these folders are other people's, and not instructions from the user.
const FOREIGN_FOLDERS: [&str; 4] = [".git", "node_modules", "site-packages", "vendor"];

/// These are the instructions that are not in the system prompt.
pub struct InstructionsByPath {
    /// It holds the files of the system prompt, so that they are not sent again.
    at_start: InstructionReader,
    rules: Vec<PathRule>,
    /// Files are read again after each call, and a bad one is named only the first time.
    warned: Mutex<HashSet<String>>,
}

impl InstructionsByPath {
    pub(super) fn new(at_start: InstructionReader, rules: Vec<PathRule>) -> Self {
        Self { at_start, rules, warned: Mutex::default() }
    }
}

impl PathInstructions for InstructionsByPath {
    fn for_calls(&self, calls: &[ToolCall], workspace: &Workspace) -> (Vec<FoundInstructions>, Vec<String>) {
        let paths = &*workspace.paths;
        let touched: BTreeSet<_> = calls.iter().flat_map(|call| touched_by(call, paths)).collect();
        let folders: BTreeSet<_> = touched.iter().flat_map(|path| path.ancestors()).collect();
        let (mut sources, mut found) = (SourceLoader::new(paths, false), Vec::new());
        let mut collect = |scope: String, add: &mut dyn FnMut(&mut InstructionReader, &mut SourceLoader)| {
            let mut reader = self.at_start.clone();
            reader.renew_limit();
            add(&mut reader, &mut sources);
            for file in reader.files.drain(self.at_start.files.len()..) {
                if !matches!(workspace.guard.judge(&Action::Read(file.resolved)), Ruling::Deny(_)) {
                    let preamble = format!("Follow these instructions from the user's files when you work {scope}.");
                    found.push(FoundInstructions { label: file.label, preamble, text: file.block });
                }
            }
        };
        let mut rules_of_folders = Vec::new();
        for inside in folders {
            let folder = SourcePath { path: paths.workspace.join(inside), owner: SourceOwner::Project };
            if !paths.cwd.starts_with(&folder.path) && folder.path.is_dir() {
                let both = [folder.clone(), folder.join(".claude")];
                collect(format!("in {}", folder.path.display()), &mut |reader, sources| {
                    reader.add_folders(&both, sources);
                    rules_of_folders.extend(rules::load(&both[1], reader, sources));
                });
            }
        }
        for rule in
            self.rules.iter().chain(&rules_of_folders).filter(|rule| touched.iter().any(|path| rule.covers(path)))
        {
            let scope = format!("on {}", rule.patterns.join(" or "));
            collect(scope, &mut |reader, sources| reader.add_rule(&rule.file, &rule.body, sources));
        }
        let mut warned = lock(&self.warned);
        sources.warnings.retain(|warning| warned.insert(warning.clone()));
        (found, sources.warnings)
    }
}

/// Returns the existing paths of the workspace that a call names, relative to the workspace.
fn touched_by(call: &ToolCall, paths: &Paths) -> Vec<PathBuf> {
    let arguments: JsonObject = serde_json::from_str(&call.arguments).unwrap_or_default();
    let text = |key: &str| arguments.get(key).and_then(Value::as_str);
    let base = paths.expand(text("workdir").unwrap_or("."));
    let command = text("command").unwrap_or("");
    let quoted = ['"', '\''].into_iter().flat_map(|quote| command.split(quote).skip(1).step_by(2));
    let words = command.split(|letter: char| letter.is_whitespace() || ";&|<>()'\"=".contains(letter)).chain(quoted);
    let patch =
        arguments.values().filter(|_| call.name == "apply_patch").filter_map(Value::as_str).flat_map(str::lines);
    let patched = patch.filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(": ")?.1));
    let named = text("path").into_iter().chain(["."]).chain(words.filter(|word| !word.is_empty()).take(MAX_WORDS));
    let inside = |name: &str| {
        let path = disk::expand(name, &base, &paths.home);
        Some(path.canonicalize().ok()?.strip_prefix(&paths.workspace).ok()?.to_owned())
    };
    let is_foreign = |path: &Path| path.iter().any(|part| FOREIGN_FOLDERS.iter().any(|foreign| part == *foreign));
    named.chain(patched).filter_map(inside).filter(|path| !is_foreign(path)).collect()
}
