//! Parses a command line to find the programs that it runs and the files that it redirects.

mod ambiguity;
mod input;
mod walk;
pub mod words;
mod wrappers;

use std::path::{Path, PathBuf};

pub use words::ShellWord;

/// The most working folders that are tracked. Each `cd` doubles the number that a relative path may start from.
const MAX_FOLDERS: usize = 32;

/// What a shell command line does, as far as that can be known without running it.
#[derive(Debug, Default)]
pub struct ShellScript {
    /// Every simple command, including those inside compounds, substitutions, wrappers and `sh -c`.
    pub calls: Vec<SimpleCommand>,
    pub reads: Vec<ShellWord>,
    pub writes: Vec<ShellWord>,
    /// If set, the reason why the script might run a program that is not in `calls`.
    pub unclear: Option<&'static str>,
    /// Whether it does something that no allow rule can cover, such as setting `PATH`.
    pub not_covered_by_rules: bool,
    /// Whether it has a here-document, a `<` or the like, through which any of its programs might get input.
    pub redirects_input: bool,
    /// The words and operators of each text that a shell reads, in order. See [`words::tokens`].
    pub texts: Vec<Vec<ShellWord>>,
}

/// One simple command in a script.
#[derive(Debug)]
pub struct SimpleCommand {
    /// The program and its arguments.
    pub words: Vec<ShellWord>,
    pub role: CommandRole,
    /// Whether it comes after a `|`.
    pub is_piped: bool,
}

/// What a simple command does, which decides whether it needs an allow rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandRole {
    Program,
    /// It only runs another command, as `timeout` does, so it needs no allow rule of its own.
    Wrapper,
    ChangesFolder,
    /// It makes a shell run a file, whose commands we can't see.
    RunsFile,
}

impl ShellScript {
    pub fn parse(command: &str, home: &Path) -> Self {
        let mut walker = walk::ScriptWalker { script: Self::default(), home, depth: 0, is_piped: false };
        walker.read(command);
        walker.script
    }

    /// Every folder that the script may be in at some point. `None` if they can't be listed.
    pub fn folders(&self, start: &Path) -> Option<Vec<PathBuf>> {
        let mut folders = vec![start.to_owned()];
        for call in self.calls.iter().filter(|call| call.role == CommandRole::ChangesFolder) {
            let [_, ShellWord::Known(target)] = call.words.as_slice() else { return None };
            // In a loop, `cd ..` could climb any distance.
            if target.starts_with(['-', '+']) || target.contains("..") || folders.len() > MAX_FOLDERS / 2 {
                return None;
            }
            folders.extend(folders.clone().iter().map(|folder| folder.join(target)));
        }
        Some(folders)
    }
}

fn list_contains(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
