//! Works out what undoing or redoing some entries would do to each path and ref, as they are now.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::capture::FileCapture;
use super::git::{GitChange, GitState, WorkspaceRepository};
use super::merge::merge_files;
use super::objects::ObjectStore;
use super::restore::{RestoreOutcome, judge, judge_move};
use super::select::EntryPlace;
use super::step::{ChangeDoubt, EntryStatus, PathChange, PathMove, StepEffect, UndoStep};
use super::tree::{Node, PathState};
use super::{UndoDirection, UndoRequest, UndoScope, describe, only_copy};
use crate::config::Paths;

/// What is to be done with one path or ref.
pub struct RestoreJob<T> {
    /// From how it is now to how it will be.
    pub change: T,
    pub outcome: RestoreOutcome,
    /// Something more that the user should know before agreeing.
    pub remark: Option<&'static str>,
    /// Each entry with what it comes to: a change of its own, or the reason why it makes none.
    pub parts: Vec<(EntryPlace, Result<T, RestoreOutcome>)>,
}

/// All that an undo or a redo does.
#[derive(Default)]
pub struct RestoreJobs {
    pub moves: Vec<RestoreJob<PathMove>>,
    /// In path order.
    pub paths: Vec<RestoreJob<PathChange>>,
    /// `HEAD` comes first, and deletions before the rest.
    pub refs: Vec<RestoreJob<GitChange>>,
    /// Git's state before it.
    pub git: Option<(WorkspaceRepository, GitState)>,
}

/// An entry's change, which is reversed for an undo, and the reason to leave it alone if there is one.
type DirectedChange<T> = (EntryPlace, T, Option<RestoreOutcome>);

/// `places` are oldest first.
pub fn resolve(
    steps: &[UndoStep],
    places: &[EntryPlace],
    request: &UndoRequest,
    folders: &Paths,
    capture: &FileCapture,
) -> io::Result<RestoreJobs> {
    let (is_undo, is_named) = (request.direction == UndoDirection::Undo, !request.names.is_empty());
    let mut places = places.to_vec();
    if is_undo {
        places.reverse();
    } else {
        places.retain(|place| !matches!(place.of(steps).status, EntryStatus::NotUndone(_)));
    }
    let mut paths: BTreeMap<PathBuf, Vec<_>> = BTreeMap::new();
    let mut moves: BTreeMap<u64, Vec<_>> = BTreeMap::new();
    let mut refs: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for place in places {
        let entry = place.of(steps);
        // A rewind takes back both of the runs whose commands overlapped.
        let counts =
            |doubt: &ChangeDoubt| *doubt != ChangeDoubt::Overlap || !matches!(request.scope, UndoScope::Since(_));
        let doubt = entry.doubt.filter(|doubt| is_undo && !is_named && counts(doubt));
        let bar = doubt.map(|doubt| RestoreOutcome::Left(describe::doubt(doubt)));
        match if is_undo { entry.effect.reversed() } else { entry.effect.clone() } {
            StepEffect::Path(change) => paths.entry(change.path.clone()).or_default().push((place, change, bar)),
            StepEffect::Move(moved) => moves.entry(moved.inode).or_default().push((place, moved, bar)),
            StepEffect::Git(change) => refs.entry(change.name.clone()).or_default().push((place, change, bar)),
        }
    }

    let mut jobs = RestoreJobs { moves: moves.into_values().filter_map(move_job).collect(), ..RestoreJobs::default() };
    let moving = jobs.moves.iter().filter(|job| job.outcome == RestoreOutcome::Restore);
    let vacated: HashSet<&Path> = moving.map(|job| job.change.from.as_path()).collect();
    for (path, changes) in &paths {
        let is_vacated = !vacated.is_empty() && path.ancestors().any(|path| vacated.contains(path));
        let now = if is_vacated { Node::ABSENT } else { capture.capture(path)? };
        jobs.paths.push(path_job(path.clone(), now, changes, is_named && !is_undo, capture.objects));
    }
    // Leaving one path alone can endanger the next, which got what that one held.
    let in_danger = |jobs: &[RestoreJob<PathChange>]| {
        if is_undo { only_copy::endangered(jobs, steps, capture) } else { only_copy::stranded(jobs, steps) }
    };
    while let Some(endangered) = Some(in_danger(&jobs.paths)).filter(|entries| !entries.is_empty()) {
        for (job, changes) in jobs.paths.iter_mut().zip(paths.values_mut()) {
            let Some(source) = changes.iter().find_map(|(place, ..)| endangered.get(place)) else { continue };
            let why = match (is_undo, describe::name(source, &folders.cwd)) {
                (true, other) => format!("it was moved from {other}, which is not coming back"),
                (false, other) => format!("it can't be moved to {other} again"),
            };
            changes.iter_mut().for_each(|(.., bar)| *bar = Some(RestoreOutcome::Left(why.clone())));
            *job = path_job(job.change.path.clone(), job.change.before, changes, false, capture.objects);
        }
    }
    if !refs.is_empty() {
        let state =
            |it: WorkspaceRepository| it.state(&GitState::default(), capture.objects).ok()?.map(|now| (it, now));
        jobs.git = WorkspaceRepository::of(&folders.workspace).and_then(state);
        jobs.refs = ref_jobs(refs, jobs.git.as_ref());
    }
    Ok(jobs)
}

/// Takes a path from `now` through as many of the changes as fit, merging where someone else has changed other lines.
/// With `overwrites`, a change that does not fit is made all the same.
pub fn path_job(
    path: PathBuf,
    now: Node,
    changes: &[DirectedChange<PathChange>],
    overwrites: bool,
    objects: &ObjectStore,
) -> RestoreJob<PathChange> {
    let (mut node, mut remark) = (now, None);
    let parts = advance(changes, |change| {
        let after = match judge(change, node.state) {
            RestoreOutcome::Restore => change.after,
            outcome if outcome != RestoreOutcome::changed_since() => return Err(outcome),
            outcome => match merge_files([change.before.state, change.after.state, node.state], objects) {
                Ok(Some(state)) if state == node.state => return Err(RestoreOutcome::AlreadyThere),
                Ok(Some(state)) => {
                    remark = remark.or(Some("later changes to other lines stay"));
                    Node { state, ..node }
                }
                Ok(None) if overwrites && (node.state.object().is_some() || node.state == PathState::Absent) => {
                    remark = Some("it has changed since, and /undo brings that back");
                    change.after
                }
                Ok(None) => return Err(outcome),
                Err(error) => return Err(RestoreOutcome::Failed(error.to_string())),
            },
        };
        Ok(PathChange { path: path.clone(), before: std::mem::replace(&mut node, after), after })
    });
    RestoreJob::new(PathChange { path, before: now, after: node }, now.state != node.state, remark, parts)
}

/// Several renames of one file are taken as one.
fn move_job(moves: Vec<DirectedChange<PathMove>>) -> Option<RestoreJob<PathMove>> {
    let change = PathMove { to: moves.last()?.1.to.clone(), ..moves.first()?.1.clone() };
    let outcome = moves.iter().find_map(|(_, _, bar)| bar.clone()).unwrap_or_else(|| judge_move(&change));
    let part =
        |(place, moved, _)| (place, if outcome == RestoreOutcome::Restore { Ok(moved) } else { Err(outcome.clone()) });
    Some(RestoreJob { parts: moves.into_iter().map(part).collect(), change, outcome, remark: None })
}

fn ref_jobs(
    refs: BTreeMap<String, Vec<DirectedChange<GitChange>>>,
    git: Option<&(WorkspaceRepository, GitState)>,
) -> Vec<RestoreJob<GitChange>> {
    let job = |(name, changes): (String, Vec<DirectedChange<GitChange>>)| {
        let now = git.and_then(|(_, state)| state.values.get(&name)).cloned();
        let mut value = now.clone();
        let parts = advance(&changes, |change| match git {
            None => Err(RestoreOutcome::Left("git can't read the repository".into())),
            _ if change.after == value => Err(RestoreOutcome::AlreadyThere),
            _ if change.before != value => Err(RestoreOutcome::changed_since()),
            _ => Ok(GitChange { before: std::mem::replace(&mut value, change.after.clone()), ..change.clone() }),
        });
        let packs = changes.iter().flat_map(|(_, change, _)| change.packs.clone()).collect();
        let (differs, change) = (now != value, GitChange { name, before: now, after: value, packs });
        let is_pushed =
            differs && git.is_some_and(|(repository, state)| repository.drops_pushed_commit(&change, state));
        let remark = match git {
            Some((repository, _)) if differs && !change.is_of_ref() => repository.unfinished_work(),
            _ => is_pushed.then_some("this drops a commit that is already pushed"),
        };
        RestoreJob::new(change, differs, remark, parts)
    };
    let mut jobs = Vec::from_iter(refs.into_iter().map(job));
    jobs.sort_by_key(|job| (job.change.name != "HEAD", job.change.after.is_some()));
    if let Some((_, state)) = git {
        let (changes, mut outcomes): (Vec<_>, Vec<_>) =
            jobs.iter().map(|it| (it.change.clone(), it.outcome.clone())).unzip();
        state.keep_consistent(&changes, &mut outcomes);
        jobs.iter_mut().zip(outcomes).for_each(|(job, outcome)| job.outcome = outcome);
    }
    jobs
}

/// Tries the changes in order, and then again those that did not fit, for as long as one more does. Those that were
/// made come first in the result, in the order in which they were made.
fn advance<T>(
    changes: &[DirectedChange<T>],
    mut attempt: impl FnMut(&T) -> Result<T, RestoreOutcome>,
) -> Vec<(EntryPlace, Result<T, RestoreOutcome>)> {
    let unfit = |bar: &Option<RestoreOutcome>| bar.clone().unwrap_or_else(RestoreOutcome::changed_since);
    let mut waiting = Vec::from_iter(changes.iter().map(|(place, change, bar)| (*place, change, unfit(bar))));
    let mut parts = Vec::new();
    loop {
        let made_before = parts.len();
        waiting.retain_mut(|(place, change, hindrance)| {
            if *hindrance != RestoreOutcome::changed_since() {
                return true;
            }
            attempt(change).map(|made| parts.push((*place, Ok(made)))).map_err(|outcome| *hindrance = outcome).is_err()
        });
        if parts.len() == made_before {
            parts.extend(waiting.into_iter().map(|(place, _, hindrance)| (place, Err(hindrance))));
            return parts;
        }
    }
}

impl<T> RestoreJob<T> {
    fn new(
        change: T,
        differs: bool,
        remark: Option<&'static str>,
        parts: Vec<(EntryPlace, Result<T, RestoreOutcome>)>,
    ) -> Self {
        let mut hindrances = parts.iter().filter_map(|(_, part)| part.as_ref().err());
        let hindrance = hindrances.find(|outcome| **outcome != RestoreOutcome::AlreadyThere).cloned();
        let (outcome, remark) = match hindrance {
            Some(_) if differs => {
                (RestoreOutcome::Restore, remark.or(Some("only in part, since others changed it too")))
            }
            None if differs => (RestoreOutcome::Restore, remark),
            hindrance => (hindrance.unwrap_or(RestoreOutcome::AlreadyThere), None),
        };
        Self { change, outcome, remark, parts }
    }
}
