//! Runs a task in its own copy of the workspace, and keeps track of the copies that hold a change.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Tasks;
use crate::agent::{Run, RunContext, RunReport, RunSetup};
use crate::engine::Engine;
use crate::engine::runs::{RunHandle, RunOwner};
use crate::protocol::{Outcome, TaskId};
use crate::util::disk::blocking;
use crate::workspace::Workspace;
use crate::workspace::isolation::{CopyChange, CopyLock, TaskCopy, delete_discarded};

const IN_A_COPY: &str = "You work in your own copy of the project, and the user will merge your change or drop it.";
const IN_LAYERS: &str = " Large ignored folders such as node_modules are mount points there: you can empty one, but not remove or rename it.";

/// A copy, with the lock that keeps other sessions from it.
type HeldCopy = Arc<(TaskCopy, CopyLock)>;

/// What the run of an isolated task needs besides the run itself.
#[derive(Clone)]
pub struct TaskIsolation {
    /// The copy is made at once, even while the task waits its turn.
    copy: Shared<BoxFuture<'static, Result<HeldCopy, String>>>,
    /// Stops the commands that the task has left running.
    stop_commands: CancellationToken,
    /// Each of those commands holds a receiver.
    commands: Arc<watch::Sender<()>>,
}

impl TaskIsolation {
    pub fn begin(name: String, handle: &RunHandle) -> Self {
        let (guard, cancel) = (handle.workspace.guard.clone(), handle.cancel.clone());
        let make = move || {
            let copy = TaskCopy::named(&guard.paths().data, &name);
            copy.make(&guard, &cancel).map(|lock| Arc::new((copy, lock))).map_err(|error| error.to_string())
        };
        let copy = blocking(make).boxed().shared();
        tokio::spawn(copy.clone().map(drop));
        Self { copy, stop_commands: CancellationToken::new(), commands: Arc::default() }
    }

    /// Makes a background command of the task end before the task does, as its copy may then be removed.
    pub fn tie<T: Send + 'static>(
        &self,
        ended: BoxFuture<'static, T>,
        stop: CancellationToken,
    ) -> BoxFuture<'static, T> {
        let (task_ends, running, mut ended) = (self.stop_commands.clone(), self.commands.subscribe(), ended);
        Box::pin(async move {
            let _running = running;
            if let Some(result) = task_ends.run_until_cancelled(&mut ended).await {
                return result;
            }
            stop.cancel();
            ended.await
        })
    }

    /// Does the run's work in the copy, and then removes the copy if it holds no change.
    pub async fn work(self, mut setup: RunSetup) -> Outcome {
        let RunContext { link, cancel, workspace, .. } = &setup.context;
        let (link, cancel, original) = (link.clone(), cancel.clone(), workspace.clone());
        let failed = |why: String| match cancel.is_cancelled() {
            true => Outcome::Interrupted(None),
            false => Outcome::Failed(format!("The task can't have its copy of the workspace: {why}.")),
        };
        let held = match self.copy.await {
            Ok(held) => held,
            Err(why) => return failed(why),
        };
        let (copy, cwd) = (held.0.clone(), original.paths.cwd.clone());
        let outcome = match blocking(move || copy.enter(&original)).await {
            Err(error) => failed(error.to_string()),
            Ok((workspace, missing)) => {
                let (for_model, for_user) = describe(&workspace, missing);
                link.report(RunReport::Relocated(Box::new(workspace.clone())));
                for_user.into_iter().for_each(|notice| link.report(RunReport::TaskNotice(notice)));
                setup.context.workspace = workspace.clone();
                setup.instructions += &format!("\n\n{for_model}");
                let outcome = Run::new(setup).work().await;
                self.stop_commands.cancel();
                self.commands.closed().await;
                blocking(move || workspace.guard.close()).await;
                outcome
            }
        };
        let settle = move || {
            let settled = held.0.settle(&held.1);
            let empty = settled.as_ref().ok().and_then(Option::as_ref).filter(|change| change.is_empty());
            let discarded = empty.and_then(|change| change.left_out(&cwd));
            (discarded, unkept(&held.0, settled, &cwd))
        };
        let (discarded, (folder, files)) = blocking(settle).await;
        if let Some(names) = discarded {
            let notice = format!("it changed only packages, build output or logs, which went with its copy: {names}");
            link.report(RunReport::TaskNotice(notice));
        }
        link.report(RunReport::CopySettled { folder, files });
        outcome
    }
}

/// What the model is told of the copy, and what the user is told if it falls short.
fn describe(workspace: &Workspace, missing: Option<String>) -> (String, Option<String>) {
    let is_mounted = workspace.guard.copy_view().is_some_and(|view| view.is_mounted());
    let shortfall = match (is_mounted, missing) {
        (true, missing) => missing.map(|names| format!("its copy lacks the ignored {names}")),
        (false, None) => None,
        (false, Some(names)) => Some(format!(
            "mounts are not allowed here, so its copy is in {} and lacks the ignored {names}",
            workspace.paths.workspace.display()
        )),
    };
    let for_model = match &shortfall {
        Some(shortfall) => format!(
            "{IN_A_COPY} Note that {}. Install or build what you need there, and never use the original's.",
            shortfall.replace("its copy", "your copy")
        ),
        None => IN_A_COPY.into(),
    };
    let has_layers = workspace.guard.copy_view().is_some_and(|view| view.has_overlays());
    (for_model + if has_layers { IN_LAYERS } else { "" }, shortfall)
}

/// The folder of a copy that is still there, and its changed files. One that can't be read counts as changed.
fn unkept(copy: &TaskCopy, settled: io::Result<Option<CopyChange>>, cwd: &Path) -> (Option<PathBuf>, Vec<String>) {
    let files = settled.ok().flatten().map(|change| change.names(cwd)).unwrap_or_default();
    (copy.exists().then(|| copy.folder()), files)
}

impl Tasks {
    /// Ends when the copies of all running tasks have been made, so that later changes don't show in them.
    pub fn copies_made(&self) -> Option<impl Future<Output = ()> + Send + use<>> {
        let copies = self.agents().filter_map(|(_, agent)| Some(agent.isolation.as_ref()?.copy.clone()));
        let pending = Vec::from_iter(copies.filter(|copy| copy.peek().is_none()).map(|copy| copy.map(drop)));
        (!pending.is_empty()).then(|| join_all(pending).map(drop))
    }

    /// The name of a task's copy, if the task is isolated.
    pub fn copy_name(&self, id: TaskId) -> Option<String> {
        self.all.get(&id)?.origin.as_ref()?.copy.clone()
    }

    pub fn is_running(&self, id: TaskId) -> bool {
        self.active.contains_key(&id)
    }

    pub fn has_unkept_change(&self, id: TaskId) -> bool {
        self.all.get(&id).is_some_and(|task| task.unkept.is_some())
    }

    /// Notes where a task's unkept change is, or that it has none.
    pub fn set_unkept(&mut self, id: TaskId, folder: Option<PathBuf>) {
        self.all.entry(id).and_modify(|task| task.unkept = folder);
    }

    /// Looks for the copies of a session that is being resumed. The disk knows better than the log, because a kill may
    /// have come between the two, and a fork of the session shares them. Blocks.
    pub fn find_copies(&mut self, data: &Path) {
        if self.all.keys().any(|id| self.copy_name(*id).is_some()) {
            delete_discarded(data);
        }
        for id in Vec::from_iter(self.all.keys().copied()) {
            if let Some(copy) = self.copy_name(id).map(|name| TaskCopy::named(data, &name)) {
                let settled = copy.lock().and_then(|lock| copy.settle(&lock));
                self.set_unkept(id, unkept(&copy, settled, Path::new("")).0);
            }
        }
    }

    /// Each task whose change has been neither kept nor dropped, with its description and the folder of its copy.
    pub fn unkept(&self) -> impl Iterator<Item = (TaskId, &str, &Path)> {
        self.all.iter().filter_map(|(id, task)| Some((*id, task.description.as_str(), task.unkept.as_deref()?)))
    }
}

impl Engine {
    pub(in crate::engine) fn relocate_task(&mut self, owner: RunOwner, workspace: Workspace) {
        if let Some((handle, _)) = self.session.run_at(owner) {
            handle.workspace = workspace;
        }
    }

    pub(in crate::engine) fn settle_copy(&mut self, owner: RunOwner, folder: Option<PathBuf>, files: Vec<String>) {
        let Some(id) = owner.task() else { return };
        let tasks = &mut self.session.state.tasks;
        tasks.set_unkept(id, folder);
        if let Some(agent) = tasks.agent(id) {
            agent.files_in_copy = Some(files);
        }
    }

    /// It is a warning, so that `-p` shows it too.
    pub(in crate::engine) fn name_unkept_changes(&mut self) {
        let line = |(id, description, folder): (_, _, &Path)| {
            format!("{id} ({description}) has an unkept change, in {}\n", folder.display())
        };
        let lines: String = self.session.state.tasks.unkept().map(line).collect();
        if !lines.is_empty() {
            let id = &self.session.log.id;
            self.warn(format!("{lines}Resume the session {id} to /keep or /drop it."));
        }
    }
}
