//! This module finds the ignore rules that apply in each folder. It reads the ignore files itself, with a size limit,
//! because in a cloned repository one may be a link to a device or a FIFO.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::util::disk;
use crate::util::sync::lock;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Honours ignore files, with or without git. Takes in dotfiles but for `.git`, and follows no symlink.
pub fn walker(root: &Path) -> WalkBuilder {
    let folders = FolderRulesCache::default();
    let mut walker = WalkBuilder::new(root);
    walker.standard_filters(false).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.file_name() != ".git" && !folders.rules_for_entry(entry.path()).ignore(entry.path(), is_folder)
    });
    walker
}

/// This cache holds the rules of each folder that one walk has reached.
#[derive(Default)]
struct FolderRulesCache {
    compiler: IgnoreCompiler,
    known: RwLock<HashMap<OsString, IgnoreRules>>,
}

impl FolderRulesCache {
    fn rules_for_entry(&self, path: &Path) -> IgnoreRules {
        let Some(folder) = path.parent() else { return IgnoreRules::default() };
        if let Some(rules) = self.known.read().unwrap_or_else(PoisonError::into_inner).get(folder.as_os_str()) {
            return rules.clone();
        }
        let rules = self.compiler.rules(folder, &self.rules_for_entry(folder), |name| folder.join(name).exists());
        self.known.write().unwrap_or_else(PoisonError::into_inner).insert(folder.into(), rules.clone());
        rules
    }
}

/// These are the ignore rules that apply in one folder. Those of outer folders come first.
#[derive(Clone, Default)]
pub struct IgnoreRules(Vec<Arc<Gitignore>>);

impl IgnoreRules {
    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let mut matches = self.0.iter().rev().map(|rules| rules.matched(path, is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}

/// The compiler turns ignore files into rules. It keeps them until their text changes, because compiling takes
/// longer than the rest of a small undo snapshot.
#[derive(Default)]
pub struct IgnoreCompiler {
    compiled: Mutex<HashMap<PathBuf, (String, Arc<Gitignore>)>>,
    global_excludes: OnceLock<Option<PathBuf>>,
}

impl IgnoreCompiler {
    /// The rules for what `folder` holds. `has_entry` tells whether it has an entry of some name.
    pub fn rules(&self, folder: &Path, outer: &IgnoreRules, has_entry: impl Fn(&str) -> bool) -> IgnoreRules {
        let mut files = Vec::new();
        let mut rules = outer.clone();
        if has_entry(".git") {
            rules = IgnoreRules::default();
            files.extend(self.global_excludes.get_or_init(gitconfig_excludes_path).clone());
            files.push(folder.join(".git/info/exclude"));
        }
        files
            .extend([".gitignore", ".ignore"].into_iter().filter(|name| has_entry(name)).map(|name| folder.join(name)));
        let texts: Vec<_> = files.iter().filter_map(|file| read_rules(file)).collect();
        if !texts.is_empty() {
            rules.0.push(self.compile(folder, texts.join("\n")));
        }
        rules
    }

    fn compile(&self, folder: &Path, text: String) -> Arc<Gitignore> {
        let compiled = || lock(&self.compiled);
        if let Some((_, rules)) = compiled().get(folder).filter(|(known, _)| *known == text) {
            return rules.clone();
        }
        let mut builder = GitignoreBuilder::new(folder);
        for line in text.lines() {
            // Git passes over a line that it can't parse, too.
            let _ = builder.add_line(None, line);
        }
        let rules = Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()));
        compiled().insert(folder.to_owned(), (text, rules.clone()));
        rules
    }
}

fn read_rules(path: &Path) -> Option<String> {
    let log = |error: &std::io::Error| {
        if !disk::is_missing(error) {
            tracing::warn!(?path, %error, "can't read an ignore file");
        }
    };
    disk::read_text(path, MAX_FILE_BYTES).inspect_err(log).ok()
}
