//! Turns the differences that a scan found into what a command did.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::step::{ChangeDoubt, PathChange, PathMove, StepEffect, StepEntry, UndoStep};
use super::tree::{Node, NotCopiedReason, PathState};

/// An effect, with the reason to leave it alone if there is one.
pub type AttributedEffect = (StepEffect, Option<ChangeDoubt>);

/// Works out what a command of `step` did. `began` is when the step's run first changed anything.
pub fn effects_of(mut changes: Vec<PathChange>, step: &UndoStep, began: SystemTime) -> Vec<AttributedEffect> {
    changes.retain(is_real);
    // An inode's number is soon used again, so only its time of birth shows that a file is the same one.
    let is_older = |path: &Path| path.symlink_metadata().and_then(|is| is.created()).map(|born| born < began).ok();
    let moves = take_moves(&mut changes, |path| is_older(path) != Some(false));
    changes.retain(is_worth_listing);

    let earlier = step.entries.iter().filter_map(StepEntry::path_change);
    let copied = changes.iter().chain(earlier).filter(|change| change.before.state.object().is_some());
    let copied: HashSet<u64> = copied.map(|change| change.before.inode).collect();
    let paths = changes.into_iter().map(|change| {
        let is_unknown = change.after.state.object().is_some() && !copied.contains(&change.after.inode);
        let is_new_here = change.before.inode != change.after.inode;
        let is_moved_in =
            is_unknown && is_new_here && is_older(&change.path) == Some(true) && has_one_name(&change.path);
        (StepEffect::Path(change), is_moved_in.then_some(ChangeDoubt::MovedIn))
    });
    moves.into_iter().map(|moved| (StepEffect::Move(moved), None)).chain(paths).collect()
}

/// Whether the path itself changed, and not only whether undo covers it.
pub fn is_real(PathChange { before, after, .. }: &PathChange) -> bool {
    let is_untouched = before.stamp != 0 && before.stamp == after.stamp;
    let is_same_inode = before.inode == after.inode || before.inode == 0;
    let comes_or_goes = before.state == PathState::Absent || after.state == PathState::Absent;
    let is_coverage = before.state.is_unwatched() && (is_same_inode || after.state.is_unwatched())
        || before.state.is_folder() && after.state.is_unwatched() && is_same_inode;
    before.differs_from(after) && !is_untouched && (comes_or_goes || !is_coverage)
}

/// Leaves out new ignored paths, and the deletion of single files of build output.
fn is_worth_listing(PathChange { before, after, .. }: &PathChange) -> bool {
    let is_generated_file = before.state == PathState::NotCopied(NotCopiedReason::Generated) && before.stamp != 0;
    let is_new_and_unwatched = before.state == PathState::Absent && after.state.is_unwatched();
    before.differs_from(after) && !is_generated_file && !is_new_and_unwatched
}

fn has_one_name(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|is| std::os::unix::fs::MetadataExt::nlink(&is) == 1)
}

/// Finds the renames that copies can't take back, since there is no copy at one end, and takes them out of `changes`.
fn take_moves(changes: &mut Vec<PathChange>, may_be_old: impl Fn(&Path) -> bool) -> Vec<PathMove> {
    let lacks_copy = |node: &Node| matches!(node.state, PathState::NotCopied(_));
    let gone = changes.iter().filter(|change| change.after.state == PathState::Absent && change.before.inode != 0);
    let gone: HashMap<u64, &PathChange> = gone.map(|change| (change.before.inode, change)).collect();
    let moves: Vec<_> = (changes.iter())
        .filter_map(|to| {
            let from = gone.get(&to.after.inode)?;
            ((lacks_copy(&from.before) || lacks_copy(&to.after)) && may_be_old(&to.path)).then(|| PathMove {
                from: from.path.clone(),
                to: to.path.clone(),
                inode: to.after.inode,
            })
        })
        .collect();
    let ends = |end: fn(&PathMove) -> &PathBuf| moves.iter().map(|moved| end(moved).as_path()).collect::<HashSet<_>>();
    let (sources, targets) = (ends(|moved| &moved.from), ends(|moved| &moved.to));
    let is_within =
        |path: &Path, ends: &HashSet<&Path>| !ends.is_empty() && path.ancestors().any(|it| ends.contains(it));
    for change in changes.iter_mut().filter(|change| is_within(&change.path, &targets)) {
        change.after = Node::ABSENT;
    }
    // What was copied is also brought back from its copy, in case it changed on the way or can't be moved back.
    changes.retain(|change| !(lacks_copy(&change.before) && is_within(&change.path, &sources)));
    moves
}
