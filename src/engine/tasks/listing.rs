//! Tasks in words: `/tasks`, and the lines that name what still runs.

use super::activity::RecentLines;
use super::{TaskWork, Tasks, now};
use crate::engine::Engine;
use crate::protocol::{RunningWork, TaskId, Usage};
use crate::util::text::some_of;

impl Engine {
    pub(in crate::engine) fn show_tasks(&mut self, id: Option<String>) {
        match id.map(|id| self.session.state.tasks.find(&id)) {
            None => self.list(self.session.state.tasks.table()),
            Some(Ok(id)) => self.list(self.session.state.tasks.details(id)),
            Some(Err(reason)) => self.warn(reason),
        }
    }

    pub(in crate::engine) fn name_running_tasks(&mut self) {
        let tasks = self.session.state.tasks.descriptions_of_running();
        if !tasks.is_empty() {
            let names = RunningWork { tasks, ..RunningWork::default() };
            self.tell(format!("Still running: {names}. /stop ID or /stop all ends them."));
        }
    }
}

impl Tasks {
    pub(super) fn find(&self, typed: &str) -> Result<TaskId, String> {
        let found = typed.parse().ok().filter(|id| self.all.contains_key(id));
        found.ok_or_else(|| match some_of(self.all.keys().map(ToString::to_string).collect()) {
            Some(known) => format!("There is no task {typed}. The tasks are: {known}."),
            None => format!("There is no task {typed}: there are no tasks."),
        })
    }

    pub fn descriptions_of_running(&self) -> Vec<(TaskId, String)> {
        self.running().map(|id| (id, self.all[&id].description.clone())).collect()
    }

    pub(super) fn table(&self) -> String {
        if self.all.is_empty() {
            return "No tasks.".into();
        }
        self.all.keys().map(|id| self.row(*id)).collect::<Vec<_>>().join("\n")
    }

    fn row(&self, id: TaskId) -> String {
        let task = &self.all[&id];
        let age = match now().saturating_sub(task.started).max(0) {
            seconds @ ..60 => format!("{seconds}s"),
            seconds @ ..3600 => format!("{}m", seconds / 60),
            seconds @ ..86_400 => format!("{}h", seconds / 3600),
            seconds => format!("{}d", seconds / 86_400),
        };
        let work = self.active.get(&id).map(|task| &task.work);
        let waits = if matches!(work, Some(TaskWork::Agent(agent)) if agent.unstarted.is_some()) {
            " (waiting its turn)"
        } else {
            ""
        };
        format!("{id:<4} {:<9} {age:>4}  {}{waits}", task.status, task.description)
    }

    fn details(&self, id: TaskId) -> String {
        let (task, mut text) = (&self.all[&id], self.row(id));
        if task.usage != Usage::default() || self.agents().any(|(agent, _)| agent == id) {
            text += &format!("\nTokens: {} in, {} out", task.usage.input, task.usage.output);
        }
        text += &section("Activity", &task.activity.steps);
        text += &section("Blocked", &task.activity.blocked);
        match self.output(id).trim_end() {
            "" => text + "\nNo output.",
            output => format!("{text}\nOutput:\n{output}"),
        }
    }
}

pub(super) fn section(title: &str, latest: &RecentLines) -> String {
    let lines: String = latest.lines.iter().map(|line| format!("\n  {line}")).collect();
    match latest.earlier {
        _ if lines.is_empty() => lines,
        0 => format!("\n{title}:{lines}"),
        earlier => format!("\n{title} (after {earlier} more):{lines}"),
    }
}
