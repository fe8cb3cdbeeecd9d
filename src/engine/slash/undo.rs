//! `/diff`, `/undo` and `/redo`.

use crate::disk::blocking;
use crate::engine::Engine;
use crate::engine::commands::Aside;
use crate::engine::questions::Intent;
use crate::engine::runs::Home;
use crate::protocol::Event;
use crate::slash::All;
use crate::store::undo::{Direction, Plan};

impl Engine {
    pub(super) fn show_diff(&mut self, all: Option<All>) {
        let undo = self.session.undo.clone();
        self.asides.spawn(async move {
            let diff = blocking(move || undo.diff(all.is_some())).await;
            Aside::Show(diff.map_or_else(|error| Event::Listing(error.to_string()), Event::Diff))
        });
    }

    pub(super) async fn offer_undo(&mut self, direction: Direction) {
        if self.refuses_undo() {
            return;
        }
        let undo = self.session.undo.clone();
        match blocking(move || undo.plan(direction)).await {
            Ok(plan) => self.ask_confirmation(plan.to_string(), Intent::Undo(plan)),
            Err(error) => self.list(error.to_string()),
        }
    }

    /// The actor waits for this, so that no work starts on a half-restored tree.
    pub(in crate::engine) async fn apply_undo(&mut self, plan: Plan) {
        // A message from outside may have started a turn while the question was open.
        if self.refuses_undo() {
            return;
        }
        let undo = self.session.undo.clone();
        match blocking(move || undo.apply(plan)).await {
            Ok(report) => {
                self.session.note(Home::Foreground, format!("The user changed files with /undo or /redo.\n{report}"));
                self.list(report);
            }
            Err(error) => self.warn(error.to_string()),
        }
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
