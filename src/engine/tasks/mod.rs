//! Background work: sub-agents, moved turns and processes, in one list for the user and the model.

mod activity;
mod batch;
mod ending;
mod listing;
mod starting;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::activity::TaskActivity;
use self::tool::TaskWaiter;
use super::runs::RunHandle;
use super::state::TrackedConversation;
use crate::agent::{Run, RunId};
use crate::protocol::{Event, TaskId, TaskStatus, Usage};
use crate::session::log::LogEvent;

/// The tasks of one conversation.
#[derive(Default)]
pub struct Tasks {
    /// What the log says of every task.
    all: BTreeMap<TaskId, Task>,
    /// The work behind each task that has not ended.
    active: BTreeMap<TaskId, ActiveTask>,
    /// Tasks that have ended, and whose result the model has not been given yet.
    unreported: Vec<TaskId>,
    batches: Vec<Vec<TaskId>>,
    pub waiters: Vec<TaskWaiter>,
}

/// What is known about a task, whether it runs or has ended.
struct Task {
    description: String,
    /// In seconds since 1970.
    started: i64,
    status: TaskStatus,
    /// Empty until it ends.
    result: String,
    activity: TaskActivity,
    usage: Usage,
}

/// A task that is running, or waiting for its turn to run.
struct ActiveTask {
    run: RunId,
    /// Cancelled once the task has been told to stop.
    cancel: CancellationToken,
    work: TaskWork,
}

enum TaskWork {
    Agent(Box<AgentTask>),
    /// With a function that returns the output so far.
    Process(Arc<dyn Fn() -> String + Send + Sync>),
}

/// A sub-agent or a moved turn, with its own conversation.
pub struct AgentTask {
    pub handle: RunHandle,
    pub tracked: TrackedConversation,
    pub max_rounds: u32,
    /// Holds the run until fewer than `tasks.max_running` agents are at work.
    unstarted: Option<Run>,
}

impl Tasks {
    /// Applies one record of a task's.
    pub fn apply(&mut self, id: TaskId, event: &LogEvent) {
        if let LogEvent::TaskStarted { description, at } = event {
            let (description, status) = (description.clone(), TaskStatus::Running);
            let (result, activity, usage) = Default::default();
            self.all.insert(id, Task { description, started: *at, status, result, activity, usage });
        }
        if let Some(agent) = self.agent(id) {
            agent.tracked.apply(event);
        }
        let Some(task) = self.all.get_mut(&id) else { return };
        match event {
            LogEvent::Change(change) => task.activity.observe(change),
            LogEvent::Usage { usage, .. } => task.usage += *usage,
            LogEvent::TaskEnded { status, output, .. } => {
                (task.status, task.result) = (*status, output.clone());
                task.activity.forget_text();
                self.unreported.push(id);
            }
            LogEvent::TaskReported => self.unreported.retain(|other| *other != id),
            _ => {}
        }
    }

    pub fn agent(&mut self, id: TaskId) -> Option<&mut AgentTask> {
        match &mut self.active.get_mut(&id)?.work {
            TaskWork::Agent(agent) => Some(agent),
            TaskWork::Process(_) => None,
        }
    }

    pub fn by_run(&self, run: RunId) -> Option<TaskId> {
        self.active.iter().find(|(_, task)| task.run == run).map(|(id, _)| *id)
    }

    /// The tasks that have not ended, oldest first.
    pub fn running(&self) -> impl Iterator<Item = TaskId> {
        self.active.keys().copied()
    }

    pub fn any_agent_runs(&self) -> bool {
        self.agents().next().is_some()
    }

    pub fn any_stopping(&self) -> bool {
        self.active.values().any(|task| task.cancel.is_cancelled())
    }

    /// Takes an event that would have been shown, had the task been in the foreground.
    pub fn observe(&mut self, id: TaskId, event: Event) {
        if let Some(task) = self.all.get_mut(&id) {
            task.activity.observe_event(event);
        }
    }

    fn agents(&self) -> impl Iterator<Item = (TaskId, &AgentTask)> {
        self.active.iter().filter_map(|(id, task)| match &task.work {
            TaskWork::Agent(agent) => Some((*id, &**agent)),
            TaskWork::Process(_) => None,
        })
    }

    /// The agents that wait for their turn, oldest first.
    fn unstarted(&self) -> impl Iterator<Item = TaskId> {
        self.agents().filter(|(_, agent)| agent.unstarted.is_some()).map(|(id, _)| id)
    }

    fn next_id(&self) -> TaskId {
        TaskId(self.all.last_key_value().map_or(1, |(last, _)| last.0.saturating_add(1)))
    }

    /// The result of a task that has ended, or what a running one has written so far.
    fn output(&self, id: TaskId) -> String {
        match (self.active.get(&id).map(|task| &task.work), self.all.get(&id)) {
            (Some(TaskWork::Process(output)), _) => output(),
            (Some(TaskWork::Agent(_)), Some(task)) => task.activity.latest_text().into(),
            (_, task) => task.map(|task| task.result.clone()).unwrap_or_default(),
        }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
