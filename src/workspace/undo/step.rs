//! An undo step, which is everything that one turn or task changed.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::git::GitChange;
use super::only_copy::MoveSource;
use super::tree::{Node, PathState};
use crate::protocol::TaskId;
use crate::util::disk::stored_path;

/// A moment in a session's undo history. Later moments are greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tick(pub u64);

/// One author's changes, in the order in which they were made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UndoStep {
    /// When the run first changed something. It also names the step's file.
    pub began: Tick,
    pub author: StepAuthor,
    /// Whether steerline was killed during one of the step's commands.
    pub cut_off: bool,
    /// Set while an undo or a redo works on the step, so that the next one can finish what a crash left half done.
    pub in_progress: bool,
    pub entries: Vec<StepEntry>,
}

/// The turn or task that made a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepAuthor {
    /// The first part of the message that started it.
    pub title: String,
    pub task: Option<TaskId>,
    /// Whether it is a task that the user started, and so no part of any turn.
    pub is_separate: bool,
}

/// One change within a step. A path has several if someone else changed it in between.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepEntry {
    pub effect: StepEffect,
    /// When it was made, or last redone.
    pub at: Tick,
    /// How many messages the user had sent when it was made.
    pub message: usize,
    pub status: EntryStatus,
    pub doubt: Option<ChangeDoubt>,
    /// The paths that its content was moved from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<MoveSource>,
    /// Whether the last try to undo or redo it failed. After a second failure it no longer holds up earlier steps.
    pub has_failed: bool,
}

/// What an entry changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepEffect {
    Path(PathChange),
    Move(PathMove),
    Git(GitChange),
}

/// The state of one path before and after a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathChange {
    #[serde(with = "stored_path")]
    pub path: PathBuf,
    pub before: Node,
    pub after: Node,
}

/// The rename of a file or folder of which no copy is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathMove {
    #[serde(with = "stored_path")]
    pub from: PathBuf,
    #[serde(with = "stored_path")]
    pub to: PathBuf,
    pub inode: u64,
}

/// Whether an entry is in force. Each tick is that of the undo which reached the entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryStatus {
    Applied,
    Undone(Tick),
    /// The undo left it alone. Naming it, or its task, tries again.
    NotUndone(Tick),
    /// It was undone, and a redo left it alone. Naming it tries again.
    NotRedone(Tick),
}

/// A reason why a change is taken back only if the user names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeDoubt {
    /// Another run's command was running too.
    Overlap,
    /// It happened after steerline was killed.
    AfterKill,
    /// The file is older than the step and came from a place that isn't watched, so it may be the only copy.
    MovedIn,
}

impl PathChange {
    /// Whether it counts as a changed file. Folders, repositories and build output do not.
    pub fn is_of_file(&self) -> bool {
        let is_file = |node: &Node| match node.state {
            PathState::Absent | PathState::Folder { .. } => false,
            PathState::NotCopied(_) => node.stamp != 0,
            _ => true,
        };
        is_file(&self.before) || is_file(&self.after)
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after, after: self.before }
    }
}

impl StepEffect {
    pub fn reversed(&self) -> Self {
        match self {
            Self::Path(change) => Self::Path(change.reversed()),
            Self::Move(PathMove { from, to, inode }) => {
                Self::Move(PathMove { from: to.clone(), to: from.clone(), inode: *inode })
            }
            Self::Git(change) => {
                Self::Git(GitChange { before: change.after.clone(), after: change.before.clone(), ..change.clone() })
            }
        }
    }

    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Path(change) => vec![&change.path],
            Self::Move(moved) => vec![&moved.from, &moved.to],
            Self::Git(_) => Vec::new(),
        }
    }

    /// The copies in the store that it needs.
    pub fn copies(&self) -> Vec<Hash> {
        match self {
            Self::Path(change) => [change.before, change.after].iter().filter_map(|node| node.state.object()).collect(),
            Self::Move(_) => Vec::new(),
            Self::Git(change) => change.copies(),
        }
    }

    /// The path or ref whose states follow one another.
    fn subject(&self) -> Option<&OsStr> {
        match self {
            Self::Path(change) => Some(change.path.as_os_str()),
            Self::Move(_) => None,
            Self::Git(change) => Some(change.name.as_ref()),
        }
    }

    /// Takes in `next` if that starts where this ends.
    fn extend(&mut self, next: &Self) -> bool {
        match (self, next) {
            (Self::Path(change), Self::Path(next)) if !change.after.differs_from(&next.before) => {
                change.after = next.after;
            }
            (Self::Git(change), Self::Git(next)) if change.after == next.before => {
                change.after.clone_from(&next.after);
                change.packs.extend_from_slice(&next.packs);
            }
            _ => return false,
        }
        true
    }

    fn is_nothing(&self) -> bool {
        match self {
            Self::Path(change) => !change.before.differs_from(&change.after),
            Self::Move(_) => false,
            Self::Git(change) => change.before == change.after,
        }
    }
}

impl StepEntry {
    pub fn new(effect: StepEffect, at: Tick, message: usize, doubt: Option<ChangeDoubt>) -> Self {
        Self { effect, at, message, status: EntryStatus::Applied, doubt, sources: Vec::new(), has_failed: false }
    }

    pub fn path_change(&self) -> Option<&PathChange> {
        if let StepEffect::Path(change) = &self.effect { Some(change) } else { None }
    }
}

/// Joins the entries of one path or ref that follow on from each other and that `may_join`, and drops those that
/// then change nothing. `entries` are oldest first.
pub fn join_entries(entries: &[StepEntry], may_join: impl Fn(&StepEntry, &StepEntry) -> bool) -> Vec<StepEntry> {
    let mut joined: Vec<StepEntry> = Vec::new();
    let mut last: HashMap<&OsStr, usize> = HashMap::new();
    for entry in entries {
        let subject = entry.effect.subject();
        if let Some(earlier) = subject.and_then(|subject| last.get(subject)).map(|at| &mut joined[*at])
            && may_join(earlier, entry)
            && earlier.effect.extend(&entry.effect)
        {
            earlier.at = entry.at;
            earlier.sources.extend_from_slice(&entry.sources);
            continue;
        }
        last.extend(subject.map(|subject| (subject, joined.len())));
        joined.push(entry.clone());
    }
    joined.retain(|entry| !entry.effect.is_nothing());
    joined
}

impl UndoStep {
    /// The step with as few entries as tell the same story.
    pub fn compacted(&self) -> Self {
        let entries = join_entries(&self.entries, |a, b| (a.message, a.doubt) == (b.message, b.doubt));
        Self { entries, author: self.author.clone(), ..*self }
    }
}

/// Leaves out the creation or removal of a folder when changes to its contents already imply it. `changes` are in
/// path order.
pub fn without_implied_folders(changes: &[PathChange]) -> impl Iterator<Item = &PathChange> {
    let implied = |change: &PathChange, next: &PathChange| match (change.before.state, change.after.state) {
        (PathState::Absent, PathState::Folder { .. }) | (PathState::Folder { .. }, PathState::Absent) => {
            next.path.starts_with(&change.path)
        }
        _ => false,
    };
    let indexed = changes.iter().enumerate();
    indexed
        .filter(move |(at, change)| changes.get(at + 1).is_none_or(|next| !implied(change, next)))
        .map(|(_, change)| change)
}
