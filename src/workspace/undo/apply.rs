//! Carries out an undo or a redo, and notes in each entry what became of it.

use std::io;

use super::capture::FileCapture;
use super::git::GitChange;
use super::resolve::{RestoreJob, RestoreJobs};
use super::restore::{self, RestoreOutcome};
use super::select::EntryPlace;
use super::step::{EntryStatus, StepEffect, Tick, UndoStep};
use super::{GitConsent, UndoDirection};

impl RestoreJobs {
    /// Changes the files and refs, and sets each job's outcome to what really happened.
    pub fn carry_out(&mut self, consent: GitConsent, capture: &FileCapture) {
        let mut moves = Vec::from_iter(self.moves.iter_mut().filter(|job| job.outcome == RestoreOutcome::Restore));
        moves.iter_mut().for_each(|job| job.outcome = restore::rename(&job.change));

        let paths = Vec::from_iter(self.paths.iter_mut().filter(|job| job.outcome == RestoreOutcome::Restore));
        let changes = Vec::from_iter(paths.iter().map(|job| job.change.clone()));
        paths.into_iter().zip(restore::restore(&changes, capture)).for_each(|(job, outcome)| job.outcome = outcome);

        // Restoring the other paths may have cleared the way.
        for job in moves.into_iter().filter(|job| matches!(job.outcome, RestoreOutcome::Failed(_))) {
            job.outcome = restore::rename(&job.change);
        }

        let Some((repository, state)) = &self.git else { return };
        let mut staying = state.clone();
        staying.values.retain(|name, _| self.refs.iter().all(|job| job.change.name != *name));
        for job in self.refs.iter_mut().filter(|job| job.outcome == RestoreOutcome::Restore) {
            let restored = match consent {
                GitConsent::Assumed => Err(io::Error::other("a script must answer y to change it")),
                GitConsent::Given => repository.restore(&mut job.change, &staying, capture.objects),
            };
            if let Err(error) = restored {
                job.outcome = RestoreOutcome::Failed(error.to_string());
            }
        }
    }

    /// Updates the entries at `places`, which are oldest first. `tick` gives the next tick of the session's clock.
    pub fn mark(
        &self,
        steps: &mut [UndoStep],
        places: &[EntryPlace],
        direction: UndoDirection,
        mut tick: impl FnMut() -> Tick,
    ) {
        let mut marker = EntryMarker { steps, direction, now: tick() };
        if direction == UndoDirection::Redo {
            for entry in places {
                let entry = entry.of_mut(marker.steps);
                if matches!(entry.status, EntryStatus::NotUndone(_)) {
                    entry.status = EntryStatus::Applied;
                }
            }
        }
        self.moves.iter().for_each(|job| marker.mark(job, StepEffect::Move));
        self.paths.iter().for_each(|job| marker.mark(job, StepEffect::Path));
        for job in &self.refs {
            marker.mark(job, |change| StepEffect::Git(GitChange { packs: job.change.packs.clone(), ..change }));
        }
        if direction == UndoDirection::Redo {
            for place in places {
                let entry = place.of_mut(steps);
                entry.at = if entry.status == EntryStatus::Applied { tick() } else { entry.at };
            }
        }
    }
}

struct EntryMarker<'a> {
    steps: &'a mut [UndoStep],
    direction: UndoDirection,
    now: Tick,
}

impl EntryMarker<'_> {
    fn mark<T: Clone>(&mut self, job: &RestoreJob<T>, effect: impl Fn(T) -> StepEffect) {
        let is_undo = self.direction == UndoDirection::Undo;
        // Entries may have fitted out of order, and the way back must be the exact reverse.
        let made = Vec::from_iter(job.parts.iter().filter(|(_, part)| part.is_ok()).map(|(place, _)| *place));
        let mut ticks = Vec::from_iter(made.iter().map(|place| place.of(self.steps).at));
        ticks.sort_by(|a, b| if is_undo { b.cmp(a) } else { a.cmp(b) });
        made.iter().zip(ticks).for_each(|(place, at)| place.of_mut(self.steps).at = at);
        for (place, part) in &job.parts {
            // After a crash, a path that is already there was put there by us.
            let was_interrupted = self.steps[place.step].in_progress;
            let entry = place.of_mut(self.steps);
            let outcome = part.as_ref().err().unwrap_or(&job.outcome);
            let is_made = match outcome {
                RestoreOutcome::Restore => true,
                RestoreOutcome::AlreadyThere => part.is_ok() || was_interrupted || !is_undo,
                RestoreOutcome::Failed(_) if !entry.has_failed => {
                    entry.has_failed = true;
                    continue;
                }
                RestoreOutcome::Failed(_) | RestoreOutcome::Left(_) => false,
            };
            // The entry becomes what was really done, so that going back again is exact even after a merge.
            if let (true, Ok(change)) = (is_made && !was_interrupted, part) {
                let made = effect(change.clone());
                entry.effect = if is_undo { made.reversed() } else { made };
            }
            entry.has_failed = false;
            entry.status = match (is_undo, is_made, entry.status) {
                (true, true, _) => EntryStatus::Undone(self.now),
                (true, false, _) => EntryStatus::NotUndone(self.now),
                (false, true, _) => EntryStatus::Applied,
                (false, false, EntryStatus::Undone(at)) => EntryStatus::NotRedone(at),
                (false, false, status) => status,
            };
        }
    }
}
