//! The words for what a turn changed.

use crate::protocol::{LastCommand, LineCounts, TurnChanges};
use crate::util::text::{count, some_of};

/// The line of facts that ends a turn. There is none if the turn changed nothing.
pub fn facts(changes: &TurnChanges) -> Option<String> {
    let lines = changes.lines.filter(|lines| *lines != LineCounts::default());
    let lines = lines.map(|LineCounts { added, removed }| format!(" (+{added} -{removed})")).unwrap_or_default();
    let mut parts = Vec::from_iter(
        (!changes.files.is_empty()).then(|| format!("{} changed{lines}", count(changes.files.len(), "file"))),
    );
    if changes.shared_files > 0 {
        parts.push(format!("{} changed by this turn or a task", count(changes.shared_files, "file")));
    }
    match changes.commits {
        0 => parts.extend(changes.has_moved_refs.then(|| "git's refs changed".into())),
        commits => parts.push(format!("{} made", count(commits, "commit"))),
    }
    if parts.is_empty() {
        return None;
    }
    if let Some(LastCommand { failed, files_changed_after }) = changes.last_command {
        parts.extend(failed.then(|| "the last command failed".into()));
        parts.extend(
            files_changed_after
                .then(|| format!("files changed after {}", if failed { "it" } else { "the last command" })),
        );
    }
    Some(parts.join(", "))
}

/// The warning about what is gone for good, if anything is.
pub fn losses(changes: &TurnChanges) -> Option<String> {
    some_of(changes.lost.clone()).map(|lost| format!("Deleted, and /undo can't bring it back: {lost}"))
}
