//! `/diff`, `/undo` and `/redo`.

use crate::engine::Engine;
use crate::engine::runs::RunOwner;
use crate::engine::slow_command::OnCancel;
use crate::protocol::slash::All;
use crate::protocol::{Confirmation, Event};
use crate::workspace::undo::{UndoDirection, UndoPlan};

impl Engine {
    pub(super) fn show_diff(&mut self, all: Option<All>) {
        let undo = self.session.workspace.undo.clone();
        self.after_blocking(
            move || undo.diff(all.is_some()),
            OnCancel::Abandon,
            |engine, diff| match diff {
                Ok(diff) => engine.outbox.push(Event::Diff(diff)),
                Err(error) => engine.list(error.to_string()),
            },
        );
    }

    pub(super) fn offer_undo(&mut self, direction: UndoDirection) {
        if self.refuses_undo() {
            return;
        }
        let undo = self.session.workspace.undo.clone();
        self.after_blocking(
            move || undo.plan(direction),
            OnCancel::Abandon,
            |engine, plan| match plan {
                Ok(plan) => {
                    engine.confirm(Confirmation::Undo { plan: plan.to_string() }, |engine| engine.apply_undo(plan))
                }
                Err(error) => engine.list(error.to_string()),
            },
        );
    }

    /// Later commands wait for this, so no work starts on a half-restored tree.
    fn apply_undo(&mut self, plan: UndoPlan) {
        // A message from outside may have started a turn while the question was open.
        if self.refuses_undo() {
            return;
        }
        let undo = self.session.workspace.undo.clone();
        self.after_blocking(
            move || undo.apply(plan),
            OnCancel::Finish,
            |engine, applied| match applied {
                Ok(report) => {
                    engine
                        .session
                        .note(RunOwner::Foreground, format!("The user changed files with /undo or /redo.\n{report}"));
                    engine.list(report);
                }
                Err(error) => engine.warn(error.to_string()),
            },
        );
    }

    fn refuses_undo(&mut self) -> bool {
        let running = self.running_work();
        if let Some(work) = &running {
            self.warn(format!(
                "/undo and /redo need an idle conversation. Wait for, or stop, what is running: {work}."
            ));
        }
        running.is_some()
    }
}
