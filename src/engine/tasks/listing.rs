//! Tasks in words: `/tasks`, and the lines that name what still runs.

use super::activity::Latest;
use super::{State, Task, Tasks, now};
use crate::engine::Engine;
use crate::protocol::{TaskId, Usage};
use crate::text::one_line;

/// How many tasks a sentence names.
const NAMED: usize = 8;

impl Engine {
    pub(in crate::engine) fn show_tasks(&mut self, id: Option<String>) {
        match id.map(|id| self.session.tasks.find(&id)) {
            None => self.list(self.session.tasks.table()),
            Some(Ok((id, task))) => self.list(details(id, task)),
            Some(Err(reason)) => self.warn(reason),
        }
    }

    pub(in crate::engine) fn name_running_tasks(&mut self) {
        if let Some(names) = self.session.tasks.name_running() {
            self.tell(format!("Still running: {names}. /stop ID or /stop all ends them."));
        }
    }
}

impl Tasks {
    pub(super) fn find(&self, typed: &str) -> Result<(TaskId, &Task), String> {
        let found = typed.parse().ok().and_then(|id| Some((id, self.all.get(&id)?)));
        found.ok_or_else(|| match some_of(self.all.keys().map(ToString::to_string).collect()) {
            Some(known) => format!("There is no task {typed}. The tasks are: {known}."),
            None => format!("There is no task {typed}: there are no tasks."),
        })
    }

    pub fn name_running(&self) -> Option<String> {
        let mut running: Vec<_> = self.running().collect();
        running.sort_unstable();
        some_of(running.iter().map(|id| format!("{id} ({})", one_line(&self.all[id].description, 30))).collect())
    }

    pub(super) fn table(&self) -> String {
        if self.all.is_empty() {
            return "No tasks.".into();
        }
        self.all.iter().map(|(id, task)| row(*id, task)).collect::<Vec<_>>().join("\n")
    }
}

pub(super) fn some_of(names: Vec<String>) -> Option<String> {
    match names.len() {
        0 => None,
        1..=NAMED => Some(names.join(", ")),
        all => Some(format!("{} and {} more", names[..NAMED].join(", "), all - NAMED)),
    }
}

fn row(id: TaskId, task: &Task) -> String {
    let age = match now().saturating_sub(task.started).max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    };
    let waits = if matches!(task.state, State::Agent { unstarted: Some(_), .. }) { " (waiting its turn)" } else { "" };
    format!("{id:<4} {:<9} {age:>4}  {}{waits}", task.status(), task.description)
}

fn details(id: TaskId, task: &Task) -> String {
    let mut text = row(id, task);
    if task.usage != Usage::default() || matches!(task.state, State::Agent { .. }) {
        text += &format!("\nTokens: {} in, {} out", task.usage.input, task.usage.output);
    }
    text += &section("Activity", &task.activity.steps);
    text += &section("Blocked", &task.activity.blocked);
    match task.output().trim_end() {
        "" => text + "\nNo output.",
        output => format!("{text}\nOutput:\n{output}"),
    }
}

pub(super) fn section(title: &str, latest: &Latest) -> String {
    let lines: String = latest.lines.iter().map(|line| format!("\n  {line}")).collect();
    match latest.earlier {
        _ if lines.is_empty() => lines,
        0 => format!("\n{title}:{lines}"),
        earlier => format!("\n{title} (after {earlier} more):{lines}"),
    }
}
