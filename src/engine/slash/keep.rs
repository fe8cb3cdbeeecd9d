//! `/keep` and `/drop`, and `/diff` for the change of an isolated task.

use std::io;

use crate::engine::Engine;
use crate::engine::runs::RunOwner;
use crate::engine::slow_command::OnCancel;
use crate::protocol::{Confirmation, Event, TaskId};
use crate::workspace::isolation::{KeepConcerns, KeepOutcome, TaskCopy, delete_discarded};

impl Engine {
    pub(super) fn keep_change(&mut self, typed: String) {
        self.with_ended_task(&typed, |engine, id| engine.merge_change(id, KeepConcerns::default()));
    }

    pub(super) fn offer_drop(&mut self, typed: String) {
        self.with_ended_task(&typed, |engine, id| {
            engine.confirm(Confirmation::Drop { task: id }, move |engine| engine.drop_change(id));
        });
    }

    /// Whether the task's changes are in a copy, and not in the workspace.
    pub(super) fn has_copy(&self, id: TaskId) -> bool {
        let tasks = &self.session.state.tasks;
        tasks.has_unkept_change(id) || tasks.is_running(id) && tasks.copy_name(id).is_some()
    }

    pub(super) fn show_copy_diff(&mut self, id: TaskId, names: Vec<String>) {
        let (guard, copy) = (self.session.workspace.guard.clone(), self.copy_of(id));
        let diff = move || {
            let copy = copy();
            copy.exists().then(|| copy.change().map(|change| change.diff(&names, &guard))).transpose()
        };
        self.after_blocking(diff, OnCancel::Abandon, move |engine, diff| match diff {
            Ok(Some(diff)) if !diff.is_empty() => engine.outbox.push(Event::Diff(diff)),
            Ok(_) => engine.list("No changes to show."),
            Err(error) => engine.warn(format!("Can't read the copy of {id}: {error}.")),
        });
    }

    fn with_ended_task(&mut self, typed: &str, then: impl FnOnce(&mut Self, TaskId) + 'static) {
        match self.session.state.tasks.find(typed) {
            Ok(id) => self.after_task_in_script(Some(id), move |engine| {
                if !engine.refuses_change(id) {
                    then(engine, id);
                }
            }),
            Err(reason) => self.warn(reason),
        }
    }

    /// It is asked again after a question, since a message from outside may have set the task going meanwhile.
    fn refuses_change(&mut self, id: TaskId) -> bool {
        let tasks = &self.session.state.tasks;
        let reason = match tasks.copy_name(id) {
            None => format!("{id} is not isolated, so its changes are in the workspace. /undo {id} takes them back."),
            Some(_) if tasks.is_running(id) => format!("{id} is still running. Wait for it, or /stop {id}."),
            Some(_) if !tasks.has_unkept_change(id) => {
                format!("{id} has no change to keep or drop. If you kept it and then used /undo, /redo brings it back.")
            }
            Some(_) => return false,
        };
        self.warn(reason);
        true
    }

    fn merge_change(&mut self, id: TaskId, agreed: KeepConcerns) {
        if self.running_work().is_some_and(|work| work.turn || work.command) {
            return self.warn("/keep needs an idle conversation. Wait for the turn, or stop it.");
        }
        if self.refuses_change(id) {
            return;
        }
        let (workspace, copy) = (self.session.workspace.clone(), self.copy_of(id));
        let keep = move || copy().keep(id, &workspace, &agreed);
        self.after_blocking(keep, OnCancel::Finish, move |engine, outcome| match outcome {
            Ok(KeepOutcome::Kept { report, warnings }) => {
                engine.forget_copy(id);
                engine.report_undo("/keep", report);
                warnings.into_iter().for_each(|warning| engine.warn(warning));
            }
            Ok(KeepOutcome::Asks(concerns)) => {
                let KeepConcerns { conflicts, protected } = concerns.clone();
                let about = Confirmation::Keep { task: id, conflicts, protected };
                engine.confirm(about, move |engine| engine.merge_change(id, concerns));
            }
            Err(error) => engine.warn(format!("Can't keep the change of {id}: {error}.")),
        });
    }

    fn drop_change(&mut self, id: TaskId) {
        if self.refuses_change(id) {
            return;
        }
        let copy = self.copy_of(id);
        let remove = move || {
            let copy = copy();
            if copy.exists() { copy.discard(&copy.lock()?) } else { io::Result::Ok(()) }
        };
        self.after_blocking(remove, OnCancel::Finish, move |engine, removed| match removed {
            Ok(()) => {
                engine.forget_copy(id);
                engine.report_task_results(RunOwner::Foreground);
                engine.session.note(RunOwner::Foreground, format!("The user discarded the change of {id}."));
                engine.list(format!("Dropped the change of {id}."));
            }
            Err(error) => engine.warn(format!("Can't drop the change of {id}: {error}.")),
        });
    }

    /// Follows the discarding of a copy. Only the exit waits for its files to be deleted.
    fn forget_copy(&mut self, id: TaskId) {
        self.session.state.tasks.set_unkept(id, None);
        let paths = self.session.workspace.paths.clone();
        self.deletions.spawn_blocking(move || delete_discarded(&paths.data));
    }

    /// Finding the copy's folder blocks, so that is left to the caller's thread.
    fn copy_of(&self, id: TaskId) -> impl FnOnce() -> TaskCopy + Send + use<> {
        let (paths, name) = (self.session.workspace.paths.clone(), self.session.state.tasks.copy_name(id));
        move || TaskCopy::named(&paths.data, &name.unwrap_or_default())
    }
}
