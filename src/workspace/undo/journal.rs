//! Stores one session's undo steps on disk, one file each.
//!
//! A step that is still open is a log that only grows, so that an edit costs the same however much came before it.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use blake3::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::git::{GitState, GitValue};
use super::objects::ObjectStore;
use super::step::{PathChange, StepAuthor, StepEntry, Tick, UndoStep};
use super::{legacy, tree};
use crate::protocol::SessionId;
use crate::util::disk::{self, children};

pub const SESSIONS: &str = "sessions";
pub const WORKSPACES: &str = "workspaces";
const CLOSED: &str = "step";
const OPEN: &str = "log";

/// The files from which the changes of a command are found after a kill. They last as long as the process.
pub const BASE_SNAPSHOT: &str = "base.open";
pub const SNAPSHOT_CHANGES: &str = "since.open";
pub const GIT_STATE: &str = "git.open";
pub const RUNNING_COMMANDS: &str = "commands.open";

/// The folder that holds one session's undo steps.
#[derive(Clone)]
pub struct UndoJournal {
    folder: PathBuf,
}

/// One line in the log of an open step.
#[derive(Default, Serialize, Deserialize)]
pub struct StepAddition {
    pub began: Tick,
    pub author: StepAuthor,
    pub message: usize,
    pub entries: Vec<StepEntry>,
    /// Paths that a file tool is about to write, each with its present state on both sides.
    pub writing: Vec<PathChange>,
}

/// Whether a running process may still need this file.
pub fn is_open(file: &Path) -> bool {
    has_extension(file, OPEN) || has_extension(file, "open")
}

/// The name of a workspace's own files in the store.
pub fn workspace_name(workspace: &Path) -> String {
    blake3::hash(workspace.as_os_str().as_bytes()).to_hex().to_string()
}

/// The copies that a file of any journal, or a workspace's snapshot, refers to.
pub fn copies_in(file: &Path) -> io::Result<HashSet<Hash>> {
    let of_entries = |entries: &[StepEntry]| Vec::from_iter(entries.iter().flat_map(|entry| entry.effect.copies()));
    Ok(if has_extension(file, CLOSED) {
        of_entries(&read_json::<UndoStep>(file)?.entries).into_iter().collect()
    } else if has_extension(file, OPEN) {
        let additions = read_log(file)?;
        let written = additions.iter().flat_map(|it| &it.writing).filter_map(|change| change.before.state.object());
        additions.iter().flat_map(|addition| of_entries(&addition.entries)).chain(written).collect()
    } else if file.ends_with(GIT_STATE) {
        read_json::<GitState>(file)?.values.values().filter_map(GitValue::copy).collect()
    } else if file.ends_with(RUNNING_COMMANDS) {
        HashSet::new()
    } else {
        tree::load(file)?.iter().filter_map(|(_, node)| node.state.object()).collect()
    })
}

impl UndoJournal {
    pub fn new(root: &Path, session: &SessionId) -> Self {
        Self { folder: root.join(SESSIONS).join(&session.0) }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The closed steps, oldest first. A damaged one is passed over, so that the others can still be undone.
    pub fn steps(&self) -> Vec<UndoStep> {
        let mut steps = Vec::new();
        for file in children(&self.folder) {
            let step = if has_extension(&file, CLOSED) { Some(read_json(&file)) } else { legacy::read_step(&file) };
            match step {
                Some(Ok(step)) => steps.push((!has_extension(&file, CLOSED), step)),
                Some(Err(error)) => tracing::warn!(path = ?file, kind = %error.kind(), "can't read an undo step"),
                None => {}
            }
        }
        // A crash can leave a step in both formats.
        steps.sort_by_key(|(is_legacy, step): &(bool, UndoStep)| (step.began, *is_legacy));
        steps.dedup_by_key(|(_, step)| step.began);
        steps.into_iter().map(|(_, step)| step).collect()
    }

    pub fn save(&self, step: &UndoStep, objects: &ObjectStore) -> io::Result<()> {
        let bytes = serde_json::to_vec(step)?;
        objects.count(bytes.len());
        disk::write_private(&self.step_file(step.began, CLOSED), &bytes)?;
        legacy::file_names(step.began).iter().try_for_each(|name| remove(&self.file(name)))
    }

    pub fn append(&self, addition: &StepAddition) -> io::Result<()> {
        disk::create_private_dir(&self.folder)?;
        // The newline goes first, so that a line torn by a full disk does not damage the next.
        let line = [&b"\n"[..], &serde_json::to_vec(addition)?].concat();
        disk::private_file().append(true).open(self.step_file(addition.began, OPEN))?.write_all(&line)
    }

    /// Saves the step if it changed anything, and removes its log.
    pub fn close(&self, step: &UndoStep, objects: &ObjectStore) -> io::Result<()> {
        if !step.entries.is_empty() {
            self.save(step, objects)?;
        }
        remove(&self.step_file(step.began, OPEN))
    }

    /// The logs of the steps that are open.
    pub fn logs(&self) -> Vec<PathBuf> {
        children(&self.folder).filter(|file| has_extension(file, OPEN)).collect()
    }

    pub fn remove_command_files(&self) -> io::Result<()> {
        let names = [RUNNING_COMMANDS, BASE_SNAPSHOT, SNAPSHOT_CHANGES, GIT_STATE];
        names.iter().try_for_each(|name| remove(&self.file(name)))?;
        let _only_if_empty = fs::remove_dir(&self.folder);
        Ok(())
    }

    /// Gives a fork the steps of this session. Running commands stay this session's, since it may be live.
    pub fn copy_to(&self, fork: &Self) -> io::Result<()> {
        let is_inherited = |file: &PathBuf| !has_extension(file, "open") || legacy::is_open_step(file);
        for file in children(&self.folder).filter(is_inherited) {
            disk::write_private(&fork.folder.join(file.file_name().unwrap_or_default()), &fs::read(&file)?)?;
        }
        Ok(())
    }

    fn step_file(&self, began: Tick, extension: &str) -> PathBuf {
        self.file(&format!("{:08}.{extension}", began.0))
    }
}

/// Reads the log of an open step, without any line that is torn.
pub fn read_log(file: &Path) -> io::Result<Vec<StepAddition>> {
    Ok(fs::read(file)?.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(file)?)?)
}

pub fn remove(file: &Path) -> io::Result<()> {
    disk::unless_missing(fs::remove_file(file))
}

fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|is| is == extension)
}
