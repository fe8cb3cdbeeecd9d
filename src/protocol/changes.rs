//! What a turn changed, as steerline saw it and not as the model tells it.

use serde::{Deserialize, Serialize};

/// The facts about a turn's changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnChanges {
    /// In order, and relative to the working folder where they are inside it.
    pub files: Vec<String>,
    /// `None` where counting them would have taken too long.
    pub lines: Option<LineCounts>,
    /// How many more files changed while another run's command ran too, so that their author is not known.
    pub shared_files: usize,
    pub commits: usize,
    /// Whether `HEAD`, a branch, a tag or the stash changed.
    pub has_moved_refs: bool,
    pub last_command: Option<LastCommand>,
    /// What was destroyed and can't be brought back.
    pub lost: Vec<String>,
}

/// How many lines some changes add and remove.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineCounts {
    pub added: usize,
    pub removed: usize,
}

/// How a turn's last command ended, and whether it saw the files as they are now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastCommand {
    pub failed: bool,
    pub files_changed_after: bool,
}
