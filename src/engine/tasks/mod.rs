//! Background work: sub-agents, moved turns and processes, in one list for the user and the model.

mod activity;
mod allow;
mod batch;
mod ending;
mod isolated;
mod listing;
mod starting;
mod tell;
mod tool;
mod wake;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::activity::TaskActivity;
pub use self::allow::BlockedReview;
use self::isolated::TaskIsolation;
use self::tool::TaskWaiter;
pub use self::wake::Wakes;
use super::runs::RunHandle;
use super::state::TrackedConversation;
use crate::agent::{RunId, RunSetup};
use crate::protocol::{ApprovalRequest, Decision, Event, TaskId, TaskStatus, Usage};
use crate::session::log::{LogEvent, TaskKind, TaskOrigin};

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
    /// What the model was told last about the tasks that run.
    told_of_running: String,
}

/// What is known about a task, whether it runs or has ended.
#[derive(Default)]
struct Task {
    description: String,
    origin: Option<TaskOrigin>,
    /// When it began to run, or to run again, in seconds since 1970.
    started: i64,
    /// How many seconds it ran before its latest end.
    ran_for: i64,
    /// The files that it had changed by its latest end.
    files: Vec<String>,
    /// The folder of its copy, while that holds a change. It is read from the disk on a resume, and is not logged.
    unkept: Option<std::path::PathBuf>,
    /// It is kept after the end, so that `/tell` can set the task going again.
    tracked: TrackedConversation,
    /// Calls that were refused for want of approval, and about which the user has not decided.
    blocked: Vec<ApprovalRequest>,
    /// What `/allow` has granted. Each counts for the next call that asks for the same.
    granted: Vec<(ApprovalRequest, Decision)>,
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

/// The run of a sub-agent or of a moved turn.
pub struct AgentTask {
    pub handle: RunHandle,
    pub max_rounds: u32,
    /// Holds the run until fewer than `tasks.max_running` agents are at work.
    unstarted: Option<RunSetup>,
    isolation: Option<TaskIsolation>,
    /// The files that differ in its copy, once its run has left that.
    files_in_copy: Option<Vec<String>>,
}

impl Tasks {
    /// Applies one record of a task's.
    pub fn apply(&mut self, id: TaskId, event: &LogEvent, foreground: &TrackedConversation) {
        if let LogEvent::TaskStarted { description, at, origin } = event {
            let is_moved = origin.as_ref().is_some_and(|origin| origin.kind == TaskKind::Moved);
            let tracked = if is_moved { foreground.clone() } else { TrackedConversation::default() };
            let (description, origin) = (description.clone(), origin.clone());
            self.all.insert(id, Task { description, origin, started: *at, tracked, ..Task::default() });
        }
        let Some(task) = self.all.get_mut(&id) else { return };
        task.tracked.apply(event);
        match event {
            LogEvent::Change(change) => task.activity.observe(change),
            LogEvent::Usage { usage, .. } => task.usage += *usage,
            LogEvent::TaskBlocked(request) => task.blocked.push(request.clone()),
            LogEvent::TaskReviewed { calls } => drop(task.blocked.drain(..task.blocked.len().min(*calls))),
            LogEvent::TaskResumed { at } => {
                (task.status, task.started) = (TaskStatus::Running, *at);
                task.activity.blocked = Default::default();
                self.unreported.retain(|other| *other != id);
            }
            LogEvent::TaskEnded { status, output, files, at, .. } => {
                task.files.clone_from(files);
                task.ran_for += at.saturating_sub(task.started).max(0);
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

    pub fn run_of(&mut self, id: TaskId) -> Option<(&mut RunHandle, &TrackedConversation)> {
        let TaskWork::Agent(agent) = &mut self.active.get_mut(&id)?.work else { return None };
        Some((&mut agent.handle, &self.all.get(&id)?.tracked))
    }

    pub fn begin_call(&mut self, id: TaskId, call: crate::protocol::Call) {
        self.all.entry(id).and_modify(|task| task.activity.begin_calls([call].into_iter()));
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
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
