//! What the user can do with the recorded steps: show, undo, redo, review and inherit them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::{fmt, io};

use tokio_util::sync::CancellationToken;

use super::capture::FileCapture;
use super::describe::{self, ListTense};
use super::journal::UndoJournal;
use super::objects::ObjectStore;
use super::recorder::UndoRecorder;
use super::resolve::resolve;
use super::restore::RestoreOutcome;
use super::review::{ReviewDiff, ReviewVerdict};
use super::select::{EntryPlace, select};
use super::step::{EntryStatus, PathChange, StepEffect, StepEntry, UndoStep};
use super::{FOLDER, GitConsent, Undo, UndoDirection, UndoError, UndoRequest, UndoScope, diff};
use crate::protocol::SessionId;

/// What an undo or a redo would do. It displays as the list to confirm.
pub struct UndoPlan {
    request: UndoRequest,
    /// The steps that it works on, as they were when it was made.
    steps: Vec<UndoStep>,
    places: Vec<EntryPlace>,
    text: String,
}

/// A diff that is open in the user's editor.
pub struct PendingReview {
    pub diff: ReviewDiff,
    plan: UndoPlan,
}

impl fmt::Display for UndoPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl UndoPlan {
    /// Keeps only the steps that `places` lie in.
    fn new(request: UndoRequest, steps: Vec<UndoStep>, mut places: Vec<EntryPlace>) -> Self {
        let used = Vec::from_iter(BTreeSet::from_iter(places.iter().map(|place| place.step)));
        places.iter_mut().for_each(|place| place.step = used.partition_point(|step| *step < place.step));
        let steps = steps.into_iter().enumerate().filter(|(at, _)| used.binary_search(at).is_ok());
        Self { request, steps: steps.map(|(_, step)| step).collect(), places, text: String::new() }
    }

    fn entries(&self) -> Vec<StepEntry> {
        self.places.iter().map(|place| place.of(&self.steps).clone()).collect()
    }

    /// Whose changes these are.
    fn subject(&self) -> String {
        match (&self.steps[..], self.request.scope) {
            (_, UndoScope::Since(message)) => format!("what changed since message {message}"),
            ([step], _) if step.entries.len() > self.places.len() => {
                format!("part of {}", describe::author(&step.author))
            }
            ([step], _) | ([step, ..], UndoScope::Task(_)) => describe::author(&step.author),
            _ => "the changes of several turns".into(),
        }
    }
}

impl Undo {
    /// Shows what the request would undo. A run that is still at work counts too.
    pub fn diff(&self, request: UndoRequest) -> Result<String, UndoError> {
        self.with_history(|recorder, capture| {
            let mut steps = recorder.site.journal.steps();
            steps.extend(recorder.open_steps());
            let places = select(&steps, &request, &self.paths);
            let mut entries = UndoPlan::new(request, steps, places).entries();
            entries.dedup_by(|a, b| a.effect == b.effect);
            Some(diff::show(&entries, capture, &self.paths.cwd)).filter(|it| !it.is_empty()).ok_or(UndoError::NoChanges)
        })
    }

    /// Plans an undo or a redo of steps whose runs have ended.
    pub fn plan(&self, request: UndoRequest) -> Result<UndoPlan, UndoError> {
        let (nothing, verb) = match request.direction {
            UndoDirection::Undo => (UndoError::NothingToUndo, "Undoing"),
            UndoDirection::Redo => (UndoError::NothingToRedo, "Redoing"),
        };
        self.with_history(|recorder, capture| {
            let mut plan = self.select(request, recorder).ok_or(nothing)?;
            let jobs = resolve(&plan.steps, &plan.places, &plan.request, &self.paths, capture)?;
            let list = describe::list(&jobs, ListTense::Planned, &self.paths.cwd, &|_| false);
            plan.text = format!("{verb} {} will:{list}", plan.subject());
            let has_conflict = jobs.paths.iter().any(|job| job.outcome == RestoreOutcome::changed_since());
            if plan.request.direction == UndoDirection::Redo && has_conflict {
                plan.text += "\n/redo PATH redoes a file even if it has changed since.";
            } else if plan.steps.iter().any(|step| step.cut_off) {
                plan.text += "\nsteerline was killed in that turn, so this may include changes made since.";
            }
            Ok(plan)
        })
    }

    /// Returns a report for both the user and the model.
    pub fn apply(&self, plan: UndoPlan, consent: GitConsent) -> Result<String, UndoError> {
        self.with_history(|recorder, capture| {
            check_current(&plan, recorder)?;
            self.carry_out(plan, consent, recorder, capture)
        })
    }

    /// The diff that the user may edit.
    pub fn review(&self, request: UndoRequest) -> Result<PendingReview, UndoError> {
        self.with_history(|recorder, capture| {
            let plan = self.select(request, recorder).ok_or(UndoError::NoChanges)?;
            let changes = diff::net_changes(&plan.entries(), capture.objects);
            let diff = ReviewDiff::new(&changes, capture, &self.paths.cwd).ok_or(UndoError::NoChanges)?;
            Ok(PendingReview { diff, plan })
        })
    }

    /// Undoes the hunks that the user deleted, if any, and returns the report. Each of their files gets two entries in
    /// place of its own, one for the hunks that stay and one for those that go, so that `/redo` knows the second.
    pub fn undo_hunks(&self, review: PendingReview, verdict: &ReviewVerdict) -> Result<Option<String>, UndoError> {
        let PendingReview { diff, mut plan } = review;
        self.with_history(|recorder, capture| {
            let reverted = diff.reverted(verdict, capture.objects)?;
            if reverted.is_empty() {
                return Ok(None);
            }
            check_current(&plan, recorder)?;
            let (mut replaced, mut places) = (HashSet::new(), Vec::new());
            for (change, middle) in reverted {
                let is_of_file = |place: &&EntryPlace| {
                    matches!(&place.of(&plan.steps).effect, StepEffect::Path(it) if it.path == change.path)
                };
                let own = Vec::from_iter(plan.places.iter().filter(is_of_file).copied());
                let Some(last) = own.last().copied() else { continue };
                let half = |change| StepEntry { effect: StepEffect::Path(change), doubt: None, status: EntryStatus::Applied, ..last.of(&plan.steps).clone() };
                let stays = change.before.differs_from(&middle).then(|| half(PathChange { after: middle, ..change.clone() }));
                let goes = half(PathChange { before: middle, ..change.clone() });
                let entries = &mut plan.steps[last.step].entries;
                entries.extend(stays.into_iter().chain([goes]));
                places.push(EntryPlace { entry: entries.len() - 1, ..last });
                replaced.extend(own.iter().map(|place| (place.step, place.entry)));
            }
            for (at, step) in plan.steps.iter_mut().enumerate() {
                let (length, mut entry) = (step.entries.len(), 0..);
                step.entries.retain(|_| entry.next().is_some_and(|entry| !replaced.contains(&(at, entry))));
                places.iter_mut().filter(|place| place.step == at).for_each(|it| it.entry -= length - step.entries.len());
            }
            self.carry_out(UndoPlan { places, ..plan }, GitConsent::Given, recorder, capture).map(Some)
        })
    }

    /// The files that changed after each of the user's messages and before the next, by the message's number.
    pub fn files_by_message(&self) -> Result<BTreeMap<usize, BTreeSet<String>>, UndoError> {
        self.with_history(|recorder, _| {
            let mut files: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
            let entries = recorder.site.journal.steps().into_iter().flat_map(|step| step.entries);
            for entry in entries.filter(|entry| entry.status == EntryStatus::Applied) {
                let is_listed = !matches!(&entry.effect, StepEffect::Path(change) if !change.is_of_file());
                let paths = entry.effect.paths().into_iter().filter(|_| is_listed);
                files.entry(entry.message).or_default().extend(paths.map(|path| describe::name(path, &self.paths.cwd)));
            }
            Ok(files)
        })
    }

    fn select(&self, request: UndoRequest, recorder: &UndoRecorder) -> Option<UndoPlan> {
        let steps = recorder.site.journal.steps();
        let places = select(&steps, &request, &self.paths);
        (!places.is_empty()).then(|| UndoPlan::new(request, steps, places))
    }

    /// Each path is looked at again, since the user may have changed it while the question was open.
    fn carry_out(
        &self,
        plan: UndoPlan,
        consent: GitConsent,
        recorder: &mut UndoRecorder,
        capture: &FileCapture,
    ) -> Result<String, UndoError> {
        let subject = plan.subject();
        let UndoPlan { request, mut steps, places, .. } = plan;
        let journal = recorder.site.journal.clone();
        let save = |steps: &[UndoStep], in_progress| {
            steps.iter().try_for_each(|step| journal.save(&UndoStep { in_progress, ..step.clone() }, capture.objects))
        };
        let mut jobs = resolve(&steps, &places, &request, &self.paths, capture)?;
        save(&steps, true)?;
        jobs.carry_out(consent, capture);
        jobs.mark(&mut steps, &places, request.direction, || recorder.tick());
        save(&steps, false)?;

        let paths: HashSet<&Path> = jobs.paths.iter().map(|job| job.change.path.as_path()).collect();
        let moved = |path: &Path| {
            jobs.moves.iter().any(|job| path.starts_with(&job.change.from) || path.starts_with(&job.change.to))
        };
        recorder.look_if_running(capture, |path| paths.contains(path) || moved(path), !jobs.refs.is_empty())?;

        let (verb, command) =
            if request.direction == UndoDirection::Undo { ("Undid", "/undo") } else { ("Redid", "/redo") };
        let mut report =
            format!("{verb} {subject}:{}", describe::list(&jobs, ListTense::Done, &self.paths.cwd, capture.hides));
        if places.iter().any(|place| place.of(&steps).has_failed) {
            report += &format!("\n{command} tries the rest again.");
        }
        Ok(report)
    }

    fn with_history<T>(
        &self,
        work: impl FnOnce(&mut UndoRecorder, &FileCapture) -> Result<T, UndoError>,
    ) -> Result<T, UndoError> {
        let never = CancellationToken::new();
        let mut recorder = self.recorder(&never)?;
        let capture = FileCapture { objects: &ObjectStore::open(&recorder.site.root, &never)?, hides: &*self.hides };
        recorder.recover(&capture)?;
        recorder.look_if_running(&capture, |_| false, false)?;
        work(&mut recorder, &capture)
    }
}

fn check_current(plan: &UndoPlan, recorder: &UndoRecorder) -> Result<(), UndoError> {
    let steps = recorder.site.journal.steps();
    if plan.steps.iter().all(|step| steps.contains(step)) { Ok(()) } else { Err(UndoError::Outdated) }
}

/// Gives a fork the undo history of the session that it came from. If it has only the first `messages` of the user's
/// messages, later changes count as following the last of those, and later tasks lose their ids, which it uses again.
pub fn inherit(data: &Path, source: &SessionId, fork: &SessionId, messages: Option<usize>) -> io::Result<()> {
    let root = data.join(FOLDER);
    let journal = UndoJournal::new(&root, fork);
    UndoJournal::new(&root, source).copy_to(&journal)?;
    let Some(messages) = messages else { return Ok(()) };
    for mut step in journal.steps().into_iter().filter(|step| step.entries.iter().any(|it| it.message > messages)) {
        step.author.task.take_if(|_| step.entries.iter().all(|entry| entry.message > messages));
        step.entries.iter_mut().for_each(|entry| entry.message = entry.message.min(messages));
        journal.save(&step, &ObjectStore::open(&root, &CancellationToken::new())?)?;
    }
    Ok(())
}
