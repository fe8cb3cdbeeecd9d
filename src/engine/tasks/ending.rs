//! Stopping tasks, their end, and getting each result to the model once.

use super::{State, now};
use crate::conversation::{Change, UserKind, UserMessage};
use crate::engine::Engine;
use crate::engine::runs::Home;
use crate::protocol::{Event, Outcome, TaskId, TaskStatus};
use crate::store::sessions::Fact;
use crate::text::{count, cut_middle, one_line};

const OUTPUT_BYTES: usize = 64 * 1024;
/// Results that reach the model together share this, though each gets a few lines.
const RESULTS_BYTES: usize = 32 * 1024;
const LEAST_RESULT_BYTES: usize = 200;
const SUMMARY_CHARS: usize = 100;

/// The end of a task that was running when steerline was killed, having last said `said`.
pub fn cut_off(said: &str) -> Fact {
    let output = cut_middle(format!("Cut off when steerline ended.\n{said}").trim_end(), OUTPUT_BYTES);
    Fact::TaskEnded { status: TaskStatus::Stopped, output, at: now() }
}

impl Engine {
    /// `/stop`.
    pub(in crate::engine) fn stop_tasks(&mut self, which: &str) {
        if which.eq_ignore_ascii_case("all") {
            if self.session.tasks.running().next().is_none() {
                self.list("No tasks are running.");
            }
            return self.stop_every_task();
        }
        match self.session.tasks.find(which).map(|(id, task)| (id, task.status())) {
            Ok((id, TaskStatus::Running)) => self.stop_task(id),
            Ok((id, status)) => self.list(format!("{id} has already ended: {status}.")),
            Err(reason) => self.warn(reason),
        }
    }

    pub(in crate::engine) fn stop_every_task(&mut self) {
        let mut running: Vec<_> = self.session.tasks.running().collect();
        running.sort_unstable();
        running.into_iter().for_each(|id| self.stop_task(id));
    }

    pub(super) fn stop_task(&mut self, id: TaskId) {
        let tasks = &mut self.session.tasks;
        match tasks.all.get(&id).map(|task| &task.state) {
            Some(State::Agent { unstarted: Some(_), .. }) => return self.end_task(id, Outcome::Interrupted(None)),
            Some(State::Agent { live, .. }) => live.cancel.cancel(),
            Some(State::Process { stop, .. }) => stop.cancel(),
            Some(State::Ended { .. }) | None => return,
        }
        tasks.stopping.push(id);
    }

    pub(in crate::engine) fn end_task(&mut self, id: TaskId, outcome: Outcome) {
        let tasks = &mut self.session.tasks;
        let was_stopped = tasks.stopping.contains(&id);
        tasks.stopping.retain(|other| *other != id);
        tasks.at_work.remove(&id);
        tasks.in_line.retain(|other| *other != id);
        tasks.by_run.retain(|_, other| *other != id);
        let Some(task) = tasks.all.get_mut(&id) else { return };

        let (mut output, undelivered) = match task.agent() {
            Some((live, _)) => (std::mem::take(&mut live.answer), live.inbox.drain(..).collect()),
            None => (task.output(), Vec::new()),
        };
        let (status, reason) = match outcome {
            Outcome::Failed(reason) | Outcome::Limited(reason) => {
                (if was_stopped { TaskStatus::Stopped } else { TaskStatus::Failed }, Some(reason))
            }
            Outcome::Done if !was_stopped => (TaskStatus::Completed, None),
            _ => (TaskStatus::Stopped, None),
        };
        let is_answer = status == TaskStatus::Completed && task.agent().is_some() && !output.trim().is_empty();
        let mut summary =
            one_line(reason.as_ref().unwrap_or(if is_answer { &output } else { &task.description }), SUMMARY_CHARS);
        if task.activity.blocked.total() > 0 {
            summary += &format!(" ({} blocked: /tasks {id})", count(task.activity.blocked.total(), "call"));
        }
        if let Some(reason) = reason {
            output = format!("{reason}\n{output}");
        }
        let output = cut_middle(output.trim_end(), OUTPUT_BYTES);
        task.state = State::Ended { status, output: output.clone() };
        tasks.unreported.push(id);

        self.session.journal.note(Some(id), Fact::TaskEnded { status, output, at: now() });
        self.outbox.push(Event::TaskEnded { id, status, summary });
        self.hand_back(undelivered);
        self.sum_up_batch(id);
        self.answer_waiters();
    }

    pub(in crate::engine) fn report_task_results(&mut self, home: Home) {
        if home == Home::Foreground && !self.session.tasks.unreported.is_empty() {
            let results = self.take_results(&self.session.tasks.unreported.clone());
            self.session.record(home, Change::User(UserMessage::new(UserKind::TaskResult, results)));
        }
    }

    /// The results of these tasks, for the model. Those that have ended now count as reported.
    pub(super) fn take_results(&mut self, ids: &[TaskId]) -> String {
        let share = (RESULTS_BYTES / ids.len().max(1)).max(LEAST_RESULT_BYTES);
        let mut results = Vec::new();
        for (id, task) in ids.iter().filter_map(|id| self.session.tasks.all.get_key_value(id)) {
            let blocked = super::listing::section("Blocked", &task.activity.blocked);
            let output = cut_middle(&(task.output() + &blocked), share);
            results.push(format!("Task {id} ({}) {}:\n{output}", task.description, task.status()));
        }
        for id in self.session.tasks.unreported.extract_if(.., |id| ids.contains(id)) {
            self.session.journal.note(Some(id), Fact::TaskReported);
        }
        results.join("\n\n")
    }
}
