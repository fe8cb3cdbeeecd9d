//! Stopping tasks, their end, and getting each result to the model once.

use super::{ActiveTask, TaskWork, Tasks, now};
use crate::engine::Engine;
use crate::engine::runs::RunOwner;
use crate::protocol::{Event, Outcome, TaskId, TaskStatus};
use crate::session::conversation::{Change, UserKind, UserMessage};
use crate::session::log::LogEvent;
use crate::util::text::{count, cut_middle, one_line};

const OUTPUT_BYTES: usize = 64 * 1024;
/// Results that reach the model together share this, though each gets a few lines.
const RESULTS_BYTES: usize = 32 * 1024;
const LEAST_RESULT_BYTES: usize = 200;
const SUMMARY_CHARS: usize = 100;

impl Tasks {
    /// An ending for each task that was still running when the log stopped. Its output begins with `why`.
    pub fn missing_endings(&self, why: &str) -> Vec<(TaskId, LogEvent)> {
        let unended = self.all.iter().filter(|(_, task)| task.status == TaskStatus::Running);
        let ending = |text: &str| {
            let output = cut_middle(format!("{why}\n{text}").trim_end(), OUTPUT_BYTES);
            LogEvent::TaskEnded {
                status: TaskStatus::Stopped,
                summary: Some(why.into()),
                output,
                files: Vec::new(),
                at: now(),
            }
        };
        unended.map(|(id, task)| (*id, ending(task.activity.latest_text()))).collect()
    }
}

impl Engine {
    /// `/stop`.
    pub(in crate::engine) fn stop_tasks(&mut self, which: &str) {
        self.session.wakes.clear();
        if which.eq_ignore_ascii_case("all") {
            if self.session.state.tasks.running().next().is_none() {
                self.list("No tasks are running.");
            }
            return self.stop_every_task();
        }
        match self.session.state.tasks.find(which).map(|id| (id, self.session.state.tasks.all[&id].status)) {
            Ok((id, TaskStatus::Running)) => self.stop_task(id),
            Ok((id, status)) => self.list(format!("{id} has already ended: {status}.")),
            Err(reason) => self.warn(reason),
        }
    }

    pub(in crate::engine) fn stop_every_task(&mut self) {
        let running: Vec<_> = self.session.state.tasks.running().collect();
        running.into_iter().for_each(|id| self.stop_task(id));
    }

    pub(super) fn stop_task(&mut self, id: TaskId) {
        let tasks = &mut self.session.state.tasks;
        if tasks.agent(id).is_some_and(|agent| agent.unstarted.is_some() && agent.isolation.is_none()) {
            self.end_task(id, Outcome::Interrupted(None));
        } else if let Some(task) = tasks.active.get(&id) {
            task.cancel.cancel();
            // An isolated task that still waits has a copy to remove.
            self.launch_task(id);
        }
    }

    pub(in crate::engine) fn end_task(&mut self, id: TaskId, outcome: Outcome) {
        let tasks = &mut self.session.state.tasks;
        let files = if tasks.active.contains_key(&id) { tasks.files_changed(id) } else { return };
        let (Some(ActiveTask { cancel, work, .. }), Some(task)) = (tasks.active.remove(&id), tasks.all.get(&id)) else {
            return;
        };
        let (was_stopped, is_agent) = (cancel.is_cancelled(), matches!(work, TaskWork::Agent(_)));
        let check = match &work {
            TaskWork::Agent(agent) => {
                agent.handle.finish_line.as_ref().map(|line| line.report(&agent.handle.workspace.paths.cwd))
            }
            TaskWork::Process(_) => None,
        };
        let (mut output, undelivered): (_, Vec<_>) = match work {
            TaskWork::Agent(agent) => (agent.handle.answer, agent.handle.inbox.into()),
            TaskWork::Process(output) => (output(), Vec::new()),
        };
        let (status, reason) = match outcome {
            Outcome::Failed(reason) | Outcome::Limited(reason) => {
                (if was_stopped { TaskStatus::Stopped } else { TaskStatus::Failed }, Some(reason))
            }
            Outcome::Done if !was_stopped => (TaskStatus::Completed, None),
            _ => (TaskStatus::Stopped, None),
        };
        let is_answer = status == TaskStatus::Completed && is_agent && !output.trim().is_empty();
        let mut summary =
            one_line(reason.as_ref().unwrap_or(if is_answer { &output } else { &task.description }), SUMMARY_CHARS);
        if task.activity.blocked.total() > 0 {
            // A call that a rule denies is not one that the user can allow.
            let command = if task.blocked.is_empty() { "/tasks" } else { "/allow" };
            summary += &format!(" ({} blocked: {command} {id})", count(task.activity.blocked.total(), "call"));
        }
        if let Some(check) = check {
            summary = format!("{check} {summary}");
            output = format!("{output}\n{check}");
        }
        let is_unkept = task.unkept.is_some();
        if is_unkept {
            output += &format!("\nIts change is in its own copy. Only the user can merge it, with /keep {id}.");
        }
        if let Some(reason) = reason {
            output = format!("{reason}\n{output}");
        }
        let output = cut_middle(output.trim_end(), OUTPUT_BYTES);
        // A message that came between the model's last word and this end is still for the task.
        let goes_on = status == TaskStatus::Completed && !undelivered.is_empty();
        let ending = LogEvent::TaskEnded { status, summary: Some(summary.clone()), output, files, at: now() };
        self.session.record(RunOwner::Task(id), ending);

        if goes_on && self.resume_task(id).is_ok() {
            return self.give_to_task(id, undelivered);
        }
        self.outbox.push(Event::TaskEnded { id, status, summary });
        if is_unkept {
            self.tell(format!("/diff {id} shows its change, /keep {id} merges it, and /drop {id} discards it."));
        }
        self.session.wakes.task_ended(id, !was_stopped);
        self.hand_back(undelivered);
        self.summarise_batch(id);
        self.answer_waiters();
    }

    pub(in crate::engine) fn report_task_results(&mut self, owner: RunOwner) {
        if owner == RunOwner::Foreground && !self.session.state.tasks.unreported.is_empty() {
            let results = self.take_results(&self.session.state.tasks.unreported.clone());
            self.session.record(owner, Change::User(UserMessage::new(UserKind::TaskResult, results)));
        }
    }

    /// The results of these tasks, for the model. Those that have ended now count as reported.
    pub(super) fn take_results(&mut self, ids: &[TaskId]) -> String {
        let share = (RESULTS_BYTES / ids.len().max(1)).max(LEAST_RESULT_BYTES);
        let mut results = Vec::new();
        for (id, task) in ids.iter().filter_map(|id| self.session.state.tasks.all.get_key_value(id)) {
            let blocked = super::listing::section("Blocked", &task.activity.blocked);
            let output = cut_middle(&(self.session.state.tasks.output(*id) + &blocked), share);
            results.push(format!("Task {id} ({}) {}:\n{output}", task.description, task.status));
        }
        let unreported = &self.session.state.tasks.unreported;
        for id in ids.iter().copied().filter(|id| unreported.contains(id)).collect::<Vec<_>>() {
            self.session.record(RunOwner::Task(id), LogEvent::TaskReported);
        }
        results.join("\n\n")
    }
}
