//! Tasks in words: `/tasks`, and the lines that name what still runs.

use super::activity::RecentLines;
use super::{TaskWork, Tasks, now};
use crate::engine::Engine;
use crate::engine::runs::RunOwner;
use crate::protocol::{RunningWork, TaskId, Usage};
use crate::util::text::{count, one_line, some_of};

/// How many running tasks the model is told of.
const TOLD_OF: usize = 20;

impl Engine {
    pub(in crate::engine) fn show_tasks(&mut self, id: Option<String>) {
        match id.map(|id| self.session.state.tasks.find(&id)) {
            None => self.list(self.session.state.tasks.table()),
            Some(Ok(id)) => self.list(self.session.state.tasks.details(id)),
            Some(Err(reason)) => self.warn(reason),
        }
    }

    /// Tells the model which agents are at work beside it, if that has changed since it was last told.
    pub(in crate::engine) fn report_running_tasks(&mut self, owner: RunOwner) {
        let tasks = &mut self.session.state.tasks;
        let line = |(id, _)| {
            let place = if tasks.copy_name(id).is_some() { " in its own copy" } else { "" };
            let files = some_of(tasks.files_changed(id)).map(|names| format!(", which has changed {names}{place}"));
            format!("\n{id} ({}){}", tasks.all[&id].description, files.unwrap_or_default())
        };
        let mut lines: Vec<_> = tasks.agents().take(TOLD_OF).map(line).collect();
        lines.extend(tasks.agents().nth(TOLD_OF).map(|_| "\nand more".to_owned()));
        let list = lines.concat();
        if owner == RunOwner::Foreground
            && std::mem::replace(&mut tasks.told_of_running, list.clone()) != list
            && !list.is_empty()
        {
            self.session
                .note(owner, format!("These background tasks are running. Don't redo or undo their work.{list}"));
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
    pub fn find(&self, typed: &str) -> Result<TaskId, String> {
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

    /// The files that a task has changed, over all the times that it has run.
    pub(super) fn files_changed(&self, id: TaskId) -> Vec<String> {
        let mut files = self.all[&id].files.clone();
        if let Some(TaskWork::Agent(agent)) = self.active.get(&id).map(|task| &task.work) {
            if let Some(files) = &agent.files_in_copy {
                return files.clone();
            }
            let workspace = &agent.handle.workspace;
            let name = |path: &std::path::PathBuf| {
                path.strip_prefix(&workspace.paths.cwd).unwrap_or(path).display().to_string()
            };
            files.extend(workspace.undo.changes_so_far().1.iter().map(name));
        }
        files.sort();
        files.dedup();
        files
    }

    fn row(&self, id: TaskId) -> String {
        let task = &self.all[&id];
        let is_running = self.active.contains_key(&id);
        let age = match task.ran_for + if is_running { now().saturating_sub(task.started).max(0) } else { 0 } {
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
        let files = match self.files_changed(id).len() {
            0 => String::new(),
            files => format!(" ({} changed)", count(files, "file")),
        };
        let files = if task.unkept.is_some() && !is_running { files + " (not yet kept)" } else { files };
        let doing = task.activity.steps.lines.back().filter(|_| is_running);
        let doing = doing.map(|step| format!("\n{:21}now: {}", "", one_line(step, 50))).unwrap_or_default();
        format!("{id:<4} {:<9} {age:>4}  {}{waits}{files}{doing}", task.status, task.description)
    }

    fn details(&self, id: TaskId) -> String {
        let (task, mut text) = (&self.all[&id], self.row(id));
        if task.usage != Usage::default() || self.agents().any(|(agent, _)| agent == id) {
            text += &format!("\nTokens: {} in, {} out", task.usage.input, task.usage.output);
        }
        text.extend(some_of(self.files_changed(id)).map(|names| format!("\nChanged: {names}")));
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
