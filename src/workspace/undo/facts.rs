//! Sums up a step for the line that ends a turn.

use std::path::Path;
use std::time::Duration;

use super::capture::FileCapture;
use super::describe::relative;
use super::diff::{count_all_lines, net_changes};
use super::recorder::OpenStep;
use super::step::{ChangeDoubt, PathChange, StepEffect};
use super::tree::{NotCopiedReason, PathState};
use crate::protocol::TurnChanges;

/// Lines are counted only for as long as `limit`.
pub fn of(open: &OpenStep, capture: &FileCapture, cwd: &Path, limit: Duration) -> TurnChanges {
    let is_shown = |effect: &StepEffect| !effect.paths().into_iter().any(capture.hides);
    let entries = open.step.entries.iter().filter(|entry| is_shown(&entry.effect)).cloned();
    let (shared, own): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.doubt == Some(ChangeDoubt::Overlap));
    let [shared, changes] = [&shared, &own].map(|entries| net_changes(entries, capture.objects));

    let mut files = Vec::from_iter(changes.iter().filter(|it| it.is_of_file()).map(|it| relative(&it.path, cwd)));
    let mut has_moved_refs = false;
    for entry in &own {
        match &entry.effect {
            StepEffect::Move(moved) => files.extend([&moved.from, &moved.to].map(|path| relative(path, cwd))),
            StepEffect::Git(change) => has_moved_refs |= change.is_of_ref(),
            StepEffect::Path(_) => {}
        }
    }
    files.sort();
    files.dedup();
    let mut lost =
        Vec::from_iter(changes.iter().chain(&shared).filter(|it| is_loss(it)).map(|it| relative(&it.path, cwd)));
    lost.extend(open.lost_commits.then(|| "commits that git has pruned".to_owned()));
    TurnChanges {
        files,
        lines: count_all_lines(&changes, capture.objects, limit),
        shared_files: shared.iter().filter(|change| change.is_of_file()).count(),
        commits: open.commits,
        has_moved_refs,
        last_command: open.last_command,
        lost,
    }
}

/// Whether something is gone of which there is no copy, and which can't be made again.
fn is_loss(PathChange { before, after, .. }: &PathChange) -> bool {
    matches!(before.state, PathState::NotCopied(why) if why != NotCopiedReason::Generated)
        && !matches!(after.state, PathState::NotCopied(_))
}
