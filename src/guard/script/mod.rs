//! Takes a command line apart into the programs that it runs and the files that it redirects.

mod doubts;
mod walk;
pub mod words;
mod wrappers;

use std::path::{Path, PathBuf};

pub use words::Word;

/// `cd`s multiply the folders that a relative path may start from.
const MOST_FOLDERS: usize = 32;

#[derive(Debug, Default)]
pub struct Script {
    /// Every part of every compound, substitution, wrapper and `sh -c`.
    pub calls: Vec<Call>,
    pub reads: Vec<Word>,
    pub writes: Vec<Word>,
    /// Why a program could run that is not in `calls`.
    pub unclear: Option<&'static str>,
    /// It does something that no rule can speak for, such as setting `PATH`.
    pub beyond_rules: bool,
}

#[derive(Debug)]
pub struct Call {
    /// The program and its arguments.
    pub words: Vec<Word>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Program,
    /// Only runs another call, like `timeout`, so it needs no allow rule of its own.
    Wrapper,
    ChangesFolder,
    /// Has a shell run a file, whose commands we don't see.
    RunsFile,
}

impl Script {
    pub fn parse(command: &str, home: &Path) -> Self {
        let mut reader = walk::Reader { script: Self::default(), home, depth: 0 };
        reader.read(command);
        reader.script
    }

    /// Every folder that the script may be in at some point. `None` if they can't be listed.
    pub fn folders(&self, start: &Path) -> Option<Vec<PathBuf>> {
        let mut folders = vec![start.to_owned()];
        for call in self.calls.iter().filter(|call| call.role == Role::ChangesFolder) {
            let [_, Word::Known(target)] = call.words.as_slice() else { return None };
            // In a loop, `cd ..` could climb any distance.
            if target.starts_with(['-', '+']) || target.contains("..") || folders.len() > MOST_FOLDERS / 2 {
                return None;
            }
            folders.extend(folders.clone().iter().map(|folder| folder.join(target)));
        }
        Some(folders)
    }
}
