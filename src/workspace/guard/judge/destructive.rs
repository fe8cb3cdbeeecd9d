//! Finds what a command plainly destroys and undo could not bring back: a repository, or data that is too large to copy.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::Judge;
use crate::util::disk::ignores::{IgnoreCompiler, IgnoreRules};
use crate::util::disk::{self, read_limited};
use crate::workspace::coverage::{MAX_FILE_BYTES, is_generated, is_small_folder};
use crate::workspace::guard::script::words::base_name;
use crate::workspace::guard::script::{ShellWord, SimpleCommand};
use crate::workspace::places::resolve;

/// The search gives up after this many entries, so that no command waits long for it.
const MAX_ENTRIES: usize = 200_000;
/// The parts of a `.git` that hold the history.
const HISTORY: [&str; 4] = ["objects", "refs", "packed-refs", "modules"];

/// The paths that one call removes, and how far it goes into them.
struct Removal {
    targets: Vec<PathBuf>,
    folders: bool,
    repositories: bool,
    ignored: bool,
    unignored: bool,
    /// For `git clean`, which leaves tracked files: the bytes of git's index, in which their paths appear.
    tracked: Option<Vec<u8>>,
}

/// A search through what a removal would take.
struct LossSearch<'a> {
    judge: &'a Judge<'a>,
    removal: &'a Removal,
    ignores: IgnoreCompiler,
    entries: usize,
}

impl Judge<'_> {
    /// Why the call needs approval, if it destroys something for good. `folders` are those that it may run in.
    pub(super) fn destroys(&self, call: &SimpleCommand, command: &str, folders: &[PathBuf]) -> Option<String> {
        let workspace = &self.places.paths.workspace;
        let removal = match base_name(call.words.first()?.known()?) {
            "rm" => Removal::by_rm(&call.words[1..], command, folders),
            "git" => Removal::by_git_clean(&call.words[1..], folders, workspace)?,
            _ => return None,
        };
        let mut search = LossSearch { judge: self, removal: &removal, ignores: IgnoreCompiler::default(), entries: 0 };
        let lost = removal.targets.iter().find_map(|target| search.in_target(target))?;
        Some(format!("/undo can't bring back {}", lost.strip_prefix(workspace).unwrap_or(&lost).display()))
    }
}

impl Removal {
    fn by_rm(words: &[ShellWord], command: &str, folders: &[PathBuf]) -> Self {
        let (options, names) = split_options(words);
        let mut targets = Vec::from_iter(folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))));
        if words.contains(&ShellWord::Unknown) {
            // A parsed word has lost its wildcards, so they are read from the command's text.
            let parts = command.split([';', '&', '|', '\n', '(', ')']).filter_map(shlex::split);
            let operands = parts.flat_map(|words| words.into_iter().skip_while(|word| base_name(word) != "rm"));
            for pattern in operands.filter(|word| word.contains(['*', '?', '[', '{']) && !word.contains(['$', '`'])) {
                targets.extend(folders.iter().flat_map(|folder| expand(folder, &pattern)));
            }
        }
        let folders = count_option(&options, &['r', 'R'], "--recursive") > 0;
        Self { targets, folders, repositories: true, ignored: true, unignored: true, tracked: None }
    }

    fn by_git_clean(words: &[ShellWord], folders: &[PathBuf], workspace: &Path) -> Option<Self> {
        let (mut words, mut start) = (words, PathBuf::new());
        let words = loop {
            match (words.split_off_first()?.known()?, words.first().and_then(ShellWord::known)) {
                ("clean", _) => break words,
                (option @ ("-C" | "-c"), value) => {
                    start.extend(value.filter(|_| option == "-C"));
                    words.split_off_first();
                }
                (option, _) if option.starts_with('-') => {}
                _ => return None,
            }
        };
        let is_exclusion = |at: usize| at > 0 && matches!(words[at - 1].known(), Some("-e" | "--exclude"));
        let words = Vec::from_iter((0..words.len()).filter(|at| !is_exclusion(*at)).map(|at| words[at].clone()));
        let (options, names) = split_options(&words);
        let has = |letter| count_option(&options, &[letter], "") > 0;
        (count_option(&options, &['n'], "--dry-run") == 0).then_some(())?;
        let places = if names.is_empty() { &["."] } else { &names[..] };
        Some(Self {
            targets: folders.iter().flat_map(|it| places.iter().map(|place| it.join(&start).join(place))).collect(),
            folders: has('d') || !names.is_empty(),
            repositories: count_option(&options, &['f'], "--force") > 1,
            ignored: has('x') || has('X'),
            unignored: !has('X'),
            tracked: Some(read_limited(&workspace.join(".git/index"), 1 << 30).unwrap_or_default()),
        })
    }
}

impl LossSearch<'_> {
    /// Only the workspace is searched. The sandbox keeps a command from removing anything else of the user's.
    fn in_target(&mut self, target: &Path) -> Option<PathBuf> {
        let workspace = &self.judge.places.paths.workspace;
        let mut target = match target.parent().zip(target.file_name()) {
            Some((parent, name)) if !target.as_os_str().as_bytes().ends_with(b"/") => resolve(parent).join(name),
            _ => resolve(target),
        };
        if workspace.starts_with(&target) {
            target.clone_from(workspace);
        }
        let parts = Vec::from_iter(target.strip_prefix(workspace).ok()?);
        target
            .symlink_metadata()
            .ok()
            .filter(|is| !is.is_dir() || self.removal.folders || self.removal.tracked.is_some())?;

        let (mut path, mut rules, mut is_ignored) = (workspace.clone(), IgnoreRules::default(), false);
        for (depth, part) in parts.iter().enumerate() {
            rules = self.ignores.rules(&path, &rules, |name| path.join(name).exists());
            path.push(part);
            let Some(inner) = parts.get(depth + 1) else { return self.in_entry(&path, &rules, is_ignored) };
            if *part == ".git" {
                return HISTORY.iter().any(|name| inner == name).then_some(target.clone());
            }
            let is_first_ignored = !is_ignored && rules.ignore(&path, true);
            is_ignored |= is_first_ignored;
            if is_ignored && is_generated(&path, true) {
                return None;
            }
            if is_first_ignored && self.removal.ignored && !is_small_folder(&path) {
                return Some(target.clone());
            }
        }
        self.in_folder(&path, &rules, false)
    }

    fn in_folder(&mut self, folder: &Path, outer: &IgnoreRules, is_ignored: bool) -> Option<PathBuf> {
        let mut entries = Vec::from_iter(folder.read_dir().ok()?.flatten().map(|entry| entry.path()));
        entries.sort();
        self.entries += entries.len();
        let rules = self.ignores.rules(folder, outer, |name| entries.iter().any(|entry| entry.ends_with(name)));
        (self.entries <= MAX_ENTRIES).then_some(())?;
        entries.iter().find_map(|entry| self.in_entry(entry, &rules, is_ignored))
    }

    fn in_entry(&mut self, path: &Path, rules: &IgnoreRules, is_in_ignored: bool) -> Option<PathBuf> {
        let (removal, metadata) = (self.removal, path.symlink_metadata().ok()?);
        let relative = path.strip_prefix(&self.judge.places.paths.workspace).ok()?;
        let is_ignored = is_in_ignored || rules.ignore(path, metadata.is_dir());
        let is_taken = if is_ignored { removal.ignored } else { removal.unignored };
        let is_lost = if path.ends_with(".git") {
            metadata.is_dir() && removal.repositories && (removal.tracked.is_none() || relative != ".git")
        } else if is_ignored && (!is_taken || is_generated(path, metadata.is_dir())) {
            false
        } else if !metadata.is_dir() {
            let name = [relative.as_os_str().as_bytes(), b"\0"].concat();
            let is_tracked =
                || removal.tracked.as_ref().is_some_and(|index| memchr::memmem::find(index, &name).is_some());
            is_taken && (metadata.len() > MAX_FILE_BYTES || self.judge.hides(path)) && !is_tracked()
        } else if is_ignored && !removal.folders || !removal.repositories && path.join(".git").exists() {
            false
        } else if is_ignored && !is_in_ignored && !is_small_folder(path) {
            true
        } else {
            return self.in_folder(path, rules, is_ignored);
        };
        is_lost.then(|| path.to_owned())
    }
}

/// Splits the known words into options and operands.
fn split_options(words: &[ShellWord]) -> (Vec<&str>, Vec<&str>) {
    let mut known = words.iter().filter_map(ShellWord::known).filter(|word| !word.is_empty());
    let before_dashes = known.by_ref().take_while(|word| *word != "--");
    let (options, mut operands): (_, Vec<_>) = before_dashes.partition(|word| word.starts_with('-'));
    operands.extend(known);
    (options, operands)
}

fn count_option(options: &[&str], letters: &[char], long: &str) -> usize {
    let count = |option: &&str| match option.starts_with("--") {
        true => usize::from(*option == long),
        false => option.matches(letters).count(),
    };
    options.iter().map(count).sum()
}

/// The paths that the shell would put in place of a pattern.
fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    Path::new(pattern).components().fold(vec![folder.to_owned()], |paths, part| {
        let text = part.as_os_str().to_string_lossy();
        let glob = globset::Glob::new(&text).ok().filter(|_| matches!(part, Component::Normal(_)));
        let Some(glob) = glob.map(|glob| glob.compile_matcher()) else {
            return paths.into_iter().map(|path| path.join(part)).collect();
        };
        let matches = |entry: &std::fs::DirEntry| {
            let name = entry.file_name();
            glob.is_match(&name)
                && (text.contains(['.', '{']) && !text.starts_with('*') || !name.as_bytes().starts_with(b"."))
        };
        let entries = paths.iter().flat_map(|path| disk::entries(path));
        entries.filter(matches).map(|entry| entry.path()).collect()
    })
}
