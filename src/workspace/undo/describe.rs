//! The lists that are shown before and after an undo.

use std::path::Path;

use super::git::{GitChange, GitValue};
use super::resolve::{RestoreJob, RestoreJobs};
use super::restore::RestoreOutcome;
use super::step::{ChangeDoubt, PathChange, StepAuthor, without_implied_folders};
use super::tree::{NotCopiedReason, PathState};
use crate::util::text::count;
use crate::workspace::coverage::MAX_FILE_BYTES;

const MAX_LISTED: usize = 100;
const SHORT_ID: usize = 7;

/// Formats a path on one line, relative to the working folder if it is inside it.
pub fn name(path: &Path, cwd: &Path) -> String {
    relative(path, cwd).replace(char::is_control, "?")
}

pub fn relative(path: &Path, cwd: &Path) -> String {
    let relative = path.strip_prefix(cwd).ok().filter(|relative| !relative.as_os_str().is_empty());
    relative.unwrap_or(path).to_string_lossy().into_owned()
}

pub fn author(StepAuthor { title, task, .. }: &StepAuthor) -> String {
    match task {
        Some(id) => format!("task {id} ({title})"),
        None if title.is_empty() => "a turn".into(),
        None => format!("the turn \"{title}\""),
    }
}

pub fn reason(why: NotCopiedReason) -> String {
    match why {
        NotCopiedReason::Ignored | NotCopiedReason::Generated => "it is ignored, so no copy was kept".to_owned(),
        NotCopiedReason::Repository => "it is a git repository, so no copy was kept".to_owned(),
        NotCopiedReason::TooLarge => format!("it is over {} MiB, so no copy was kept", MAX_FILE_BYTES >> 20),
        NotCopiedReason::NoRoom => "there was no room for a copy".to_owned(),
        NotCopiedReason::Denied => "a rule denies reading it".to_owned(),
        NotCopiedReason::Unreadable => "it could not be read".to_owned(),
    }
}

pub fn doubt(doubt: ChangeDoubt) -> String {
    let why = match doubt {
        ChangeDoubt::Overlap => "it changed while another turn or task was running a command too",
        ChangeDoubt::AfterKill => "it changed after steerline was killed",
        ChangeDoubt::MovedIn => "it was moved here from elsewhere, and may be the only copy",
    };
    format!("{why}. Name it to undo it")
}

/// A ref's change, as in "from 1a2b3c4 to 5d6e7f8". It is empty for the index.
pub fn movement(change: &GitChange) -> String {
    let value = |value: &GitValue| match value {
        GitValue::Object(id) => Some(id.chars().take(SHORT_ID).collect()),
        GitValue::Branch(name) => Some(name.trim_start_matches("refs/heads/").to_owned()),
        GitValue::Stash(entries) => Some(count(entries.len(), "saved change")),
        GitValue::Index(_) => None,
    };
    match [&change.before, &change.after].map(|side| side.as_ref().and_then(value)) {
        [Some(before), Some(after)] => format!(" from {before} to {after}"),
        [Some(only), None] | [None, Some(only)] => format!(" ({only})"),
        [None, None] => String::new(),
    }
}

/// Whether a list describes an undo that is planned or one that has been done.
#[derive(Clone, Copy)]
pub enum ListTense {
    Planned,
    Done,
}

/// Lists what is changed, one item per line, followed by what is left alone. Paths that `hides` matches are left out.
pub fn list(jobs: &RestoreJobs, tense: ListTense, cwd: &Path, hides: &dyn Fn(&Path) -> bool) -> String {
    let [delete, recreate, restore, rename, leave] = match tense {
        ListTense::Planned => ["delete", "bring back", "restore", "move", "leave alone"],
        ListTense::Done => ["deleted", "brought back", "restored", "moved", "left alone"],
    };
    let verb = |is_there: bool, will_be_there: bool| match (is_there, will_be_there) {
        (_, false) => delete,
        (false, _) => recreate,
        _ => restore,
    };
    let path_name = |change: &PathChange| {
        let states = [change.after.state, change.before.state];
        let is_folder = states.iter().any(|is| is.is_folder())
            && states.iter().all(|is| is.is_folder() || *is == PathState::Absent);
        name(&change.path, cwd) + if is_folder { "/" } else { "" }
    };
    let paths = Vec::from_iter(jobs.paths.iter().filter(|job| !hides(&job.change.path)));
    let moves = Vec::from_iter(jobs.moves.iter().filter(|job| !hides(&job.change.from) && !hides(&job.change.to)));

    let restored = Vec::from_iter(paths.iter().filter(|job| job.is_made()).map(|job| job.change.clone()));
    let restored = without_implied_folders(&restored).map(|change| {
        let job = paths.binary_search_by(|job| job.change.path.cmp(&change.path)).ok().map(|at| paths[at]);
        let verb = verb(change.before.state != PathState::Absent, change.after.state != PathState::Absent);
        format!("\n  {verb} {}{}", path_name(change), job.map(RestoreJob::aside).unwrap_or_default())
    });
    let moved = (moves.iter().filter(|job| job.is_made()))
        .map(|job| format!("\n  {rename} {} to {}", name(&job.change.from, cwd), name(&job.change.to, cwd)));
    let refs = jobs.refs.iter().filter(|job| job.is_made()).map(|job| {
        let verb = verb(job.change.before.is_some(), job.change.after.is_some());
        format!("\n  {verb} {}{}{}", job.change.subject(), movement(&job.change), job.aside())
    });

    let left = (jobs.refs.iter().filter_map(|job| Some((job.change.subject(), job.hindrance()?))))
        .chain(moves.iter().filter_map(|job| Some((name(&job.change.from, cwd), job.hindrance()?))))
        .chain(paths.iter().filter_map(|job| Some((path_name(&job.change), job.hindrance()?))))
        .map(|(name, why)| format!("\n  {leave} {name}: {why}"));
    let list = join_limited(moved.chain(restored)) + &join_limited(refs) + &join_limited(left);
    if list.is_empty() { "\n  no file needs to change".to_owned() } else { list }
}

impl<T> RestoreJob<T> {
    fn is_made(&self) -> bool {
        self.outcome == RestoreOutcome::Restore
    }

    fn aside(&self) -> String {
        self.remark.map(|remark| format!(": {remark}")).unwrap_or_default()
    }

    fn hindrance(&self) -> Option<&str> {
        match &self.outcome {
            RestoreOutcome::Restore | RestoreOutcome::AlreadyThere => None,
            RestoreOutcome::Left(why) | RestoreOutcome::Failed(why) => Some(why),
        }
    }
}

pub fn join_limited(mut lines: impl Iterator<Item = String>) -> String {
    let first: String = lines.by_ref().take(MAX_LISTED).collect();
    match lines.count() {
        0 => first,
        more => format!("{first}\n  and {more} more"),
    }
}
