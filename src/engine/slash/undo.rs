//! `/undo` and `/redo`, and the argument that they share with `/diff`.

use crate::engine::Engine;
use crate::engine::questions::CommandQuestion;
use crate::engine::runs::RunOwner;
use crate::engine::slow_command::OnCancel;
use crate::protocol::TaskId;
use crate::protocol::slash::{Argument, Misuse};
use crate::workspace::undo::{GitConsent, UndoDirection, UndoPlan, UndoRequest, UndoScope};

/// `[ID] [PATH...]`. A path with spaces is quoted as in a shell.
pub struct ChangesArgument {
    pub task: Option<TaskId>,
    pub names: Vec<String>,
}

impl Argument for ChangesArgument {
    fn read(text: &str) -> Result<Self, Misuse> {
        let mut names = shlex::split(text).ok_or(Misuse::Usage)?;
        let task = names.first().filter(|word| word.starts_with(['t', 'T'])).and_then(|word| word.parse().ok());
        names.drain(..usize::from(task.is_some()));
        Ok(Self { task, names })
    }
}

impl ChangesArgument {
    pub fn request(self, direction: UndoDirection) -> UndoRequest {
        UndoRequest { direction, scope: self.task.map_or(UndoScope::Latest, UndoScope::Task), names: self.names }
    }
}

impl Engine {
    pub(super) fn offer_undo(&mut self, direction: UndoDirection, argument: ChangesArgument) {
        self.after_task_in_script(argument.task, move |engine| {
            if engine.refuses_undo(argument.task) {
                return;
            }
            let undo = engine.session.workspace.undo.clone();
            let plan = move || undo.plan(argument.request(direction));
            engine.after_blocking(plan, OnCancel::Abandon, |engine, plan| match plan {
                Ok(plan) => engine.ask(CommandQuestion::Undo(Box::new(plan))),
                Err(error) => engine.list(error.to_string()),
            });
        });
    }

    /// Later commands wait for this, so no work starts on a half-restored tree.
    pub(in crate::engine) fn apply_undo(&mut self, plan: UndoPlan, consent: GitConsent) {
        // A message from outside may have started a turn while the question was open.
        if self.refuses_undo(None) {
            return;
        }
        let undo = self.session.workspace.undo.clone();
        self.after_blocking(
            move || undo.apply(plan, consent),
            OnCancel::Finish,
            |engine, applied| match applied {
                Ok(report) => engine.report_undo("/undo or /redo", report),
                Err(error) => engine.warn(error.to_string()),
            },
        );
    }

    /// The results of tasks go first, or the model would hear of a task's work after hearing that it was undone.
    pub(super) fn report_undo(&mut self, command: &str, report: String) {
        self.report_task_results(RunOwner::Foreground);
        self.session.note(RunOwner::Foreground, format!("The user changed files with {command}.\n{report}"));
        self.list(report);
    }

    /// Tasks may go on, since their changes are their own, except for the one that is to be undone.
    pub(super) fn refuses_undo(&mut self, task: Option<TaskId>) -> bool {
        let work = self.running_work().map(|mut work| {
            work.tasks.retain(|(id, _)| Some(*id) == task);
            work
        });
        let Some(work) = work.filter(|work| *work != Default::default()) else { return false };
        self.warn(format!("/undo and /redo need an idle conversation. Wait for, or stop, what is running: {work}."));
        true
    }

    /// Calls `then`, unless there is no such task. A script can't watch for a task's end, so there it waits for that.
    pub(in crate::engine) fn after_task_in_script(
        &mut self,
        task: Option<TaskId>,
        then: impl FnOnce(&mut Self) + 'static,
    ) {
        let Some(id) = task else { return then(self) };
        if let Err(reason) = self.session.state.tasks.find(&id.to_string()) {
            return self.warn(reason);
        }
        match self.session.state.tasks.agent(id).filter(|_| !self.services.attended) {
            Some(agent) => {
                let mut ended = agent.handle.ended.subscribe();
                self.after(async move { ended.changed().await }, OnCancel::Abandon, |engine, _| then(engine));
            }
            None => then(self),
        }
    }
}
