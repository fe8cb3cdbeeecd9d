//! Background work: sub-agents, moved turns and processes, in one list for the user and the model.

mod activity;
mod batch;
mod ending;
mod listing;
mod starting;
mod tool;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use ending::cut_off;

use self::activity::Activity;
use self::tool::Waiter;
use super::runs::Live;
use super::session::Thread;
use crate::agent::{Run, RunId};
use crate::protocol::{Event, TaskId, TaskStatus, Usage};
use crate::store::sessions::Fact;

#[derive(Default)]
pub struct Tasks {
    all: BTreeMap<TaskId, Task>,
    /// Those that have not ended.
    by_run: HashMap<RunId, TaskId>,
    /// Sub-agents that hold a place.
    at_work: HashSet<TaskId>,
    /// Sub-agents that wait for a free place, first come first.
    in_line: VecDeque<TaskId>,
    /// Ended, and not yet made known to the model.
    unreported: Vec<TaskId>,
    /// Told to stop, and not yet ended.
    stopping: Vec<TaskId>,
    batches: Vec<Vec<TaskId>>,
    pub waiters: Vec<Waiter>,
}

pub struct Task {
    description: String,
    /// In seconds since 1970.
    started: i64,
    state: State,
    pub activity: Activity,
    pub usage: Usage,
    pub max_rounds: Option<u32>,
}

enum State {
    /// It holds its run until a place is free.
    Agent {
        live: Live,
        thread: Box<Thread>,
        unstarted: Option<Box<Run>>,
    },
    Process {
        output: Arc<dyn Fn() -> String + Send + Sync>,
        stop: CancellationToken,
    },
    Ended {
        status: TaskStatus,
        output: String,
    },
}

impl Task {
    fn new(description: String, started: i64, state: State) -> Self {
        Self { description, started, state, activity: Activity::default(), usage: Usage::default(), max_rounds: None }
    }

    pub fn agent(&mut self) -> Option<(&mut Live, &mut Thread)> {
        match &mut self.state {
            State::Agent { live, thread, .. } => Some((live, thread)),
            _ => None,
        }
    }

    fn status(&self) -> TaskStatus {
        match self.state {
            State::Ended { status, .. } => status,
            _ => TaskStatus::Running,
        }
    }

    fn output(&self) -> String {
        match &self.state {
            State::Agent { .. } => self.activity.said().into(),
            State::Process { output, .. } => output(),
            State::Ended { output, .. } => output.clone(),
        }
    }
}

impl Tasks {
    pub fn get_mut(&mut self, id: TaskId) -> Option<&mut Task> {
        self.all.get_mut(&id)
    }

    fn next_id(&self) -> TaskId {
        TaskId(self.all.last_key_value().map_or(1, |(last, _)| last.0.saturating_add(1)))
    }

    pub fn by_run(&self, run: RunId) -> Option<TaskId> {
        self.by_run.get(&run).copied()
    }

    /// Those that have not ended, in no order.
    pub fn running(&self) -> impl Iterator<Item = TaskId> {
        self.by_run.values().copied()
    }

    fn running_agents(&self) -> impl Iterator<Item = TaskId> {
        self.at_work.iter().chain(&self.in_line).copied()
    }

    pub fn any_agent_runs(&self) -> bool {
        self.running_agents().next().is_some()
    }

    pub fn any_stopping(&self) -> bool {
        !self.stopping.is_empty()
    }

    pub fn hear(&mut self, id: TaskId, event: Event) {
        if let Some(task) = self.get_mut(id) {
            task.activity.hear(event);
        }
    }

    /// Takes one record of a log. A task stands as stopped until a record says how it ended.
    pub fn restore(&mut self, id: TaskId, fact: Fact) {
        if let Fact::TaskStarted { description, at } = fact {
            let stopped = State::Ended { status: TaskStatus::Stopped, output: String::new() };
            self.all.insert(id, Task::new(description, at, stopped));
            return self.unreported.push(id);
        }
        let Some(task) = self.all.get_mut(&id) else { return };
        match fact {
            Fact::Change(change) => task.activity.observe(&change),
            Fact::Usage { usage, .. } => task.usage += usage,
            Fact::TaskEnded { status, output, .. } => task.state = State::Ended { status, output },
            Fact::TaskReported => self.unreported.retain(|other| *other != id),
            _ => {}
        }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
