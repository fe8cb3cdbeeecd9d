//! The `bash` tool, and the user's own `!COMMAND`.

mod arguments;
mod capture;
mod confined;
mod network;
mod quarantine;
mod report;
mod running;
mod spill;
mod stages;
mod task_output;
mod terminal;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use self::arguments::{BashArguments, DEFAULT_TIMEOUT};
use self::capture::OutputCapture;
use self::confined::ConfinedCommand;
use self::running::{CommandOutcome, RunningCommand};
use self::spill::{SpillFile, SpillFiles};
use self::stages::{PRELUDE_VARIABLE, PipelineStages};
use self::task_output::OutputWait;
use self::terminal::{LaunchedCommand, TaskTerminal, TaskTerminals};
use super::files::ResolvedPath;
use super::{Tool, ToolContext, ToolError, ToolInfo};

use crate::protocol::ToolStatus;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::util::disk::blocking;
use crate::util::text::one_line;
use crate::workspace::guard::Action;
use crate::workspace::process::ProcessSpec;
use crate::workspace::sandbox::{Confinement, ProtectedPathWatch};

/// Nobody is at the keyboard, so nothing may wait for a key.
const UNATTENDED: [(&str, &str); 12] = [
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PYTHONUNBUFFERED", "1"),
    // A look for a newer version of the tool would ask the user about a host, even during `npm test`.
    ("npm_config_update_notifier", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
];

/// Of a command, in the list of tasks.
const DESCRIPTION_CHARS: usize = 200;
/// A call that starts a task waits this long at most for its first output.
const FIRST_OUTPUT_WAIT: Duration = Duration::from_secs(1);
/// A program on a terminal gets longer, since its prompt is sure to come.
const FIRST_PROMPT_WAIT: Duration = Duration::from_secs(5);

/// Runs shell commands in the workspace of the calling run.
#[derive(Default)]
pub struct Shell {
    spills: SpillFiles,
    terminals: TaskTerminals,
}

impl Shell {
    /// Runs the user's own command: supervised, but with no ruling, sandbox or timeout.
    pub async fn run_for_user(&self, command: &str, context: &ToolContext) -> ToolResult {
        match self.start(launch(command, &context.workspace.paths.cwd).merge_output(), None, None, context).await {
            Ok(running) => self.finish(running, command, Duration::MAX, context).await,
            Err(error) => error.into(),
        }
    }

    /// Types `input` into the terminal of a task that the engine has found to be running.
    pub(super) async fn send(
        &self,
        id: &str,
        input: &str,
        timeout: Option<Duration>,
        context: &ToolContext,
    ) -> Result<ToolResult, ToolError> {
        match id.parse().ok().and_then(|id| Some((id, self.terminals.get(id)?))) {
            Some((id, terminal)) => terminal.send(id, input, timeout, context).await,
            None => {
                Err(ToolError::Failed(format!("Task {id} has no terminal. Start it with `tty: true` to type into it.")))
            }
        }
    }

    /// For a task that runs on a terminal, returns a way to get the output that the model has not seen by then.
    pub(super) fn terminal_output(&self, id: &str) -> Option<impl FnOnce() -> String + use<>> {
        let output = self.terminals.get(id.parse().ok()?)?.output.clone();
        Some(move || output.take_unseen_text())
    }

    /// Removes the spill files.
    pub async fn close(&self) {
        self.spills.remove_all().await;
    }

    async fn start(
        &self,
        launch: ProcessSpec,
        stages: Option<PipelineStages>,
        confined: Option<ConfinedCommand>,
        context: &ToolContext,
    ) -> Result<RunningCommand, ToolError> {
        let launch = match &confined {
            Some(confined) => confined.confine(launch),
            None => {
                let guard = context.workspace.guard.clone();
                blocking(move || guard.sandbox().share_temp()).await;
                launch
            }
        };
        if context.cancel.is_cancelled() {
            return Err(ToolError::Cancelled);
        }
        context
            .workspace
            .supervisor
            .spawn(launch)
            .await
            .map(|child| RunningCommand::new(child, stages, confined))
            .map_err(|error| {
                ToolError::Failed(match error.kind() {
                    std::io::ErrorKind::ArgumentListTooLong => {
                        "The command is too long for the system. Write it to a file, and run that.".into()
                    }
                    _ => format!("The command could not be started: {error}."),
                })
            })
    }

    async fn finish(
        &self,
        mut running: RunningCommand,
        command: &str,
        timeout: Duration,
        context: &ToolContext,
    ) -> ToolResult {
        let mut spill = self.spills.begin();
        let outcome = running.follow(timeout, &mut spill, context).await;
        let left_behind = matches!(outcome, CommandOutcome::LeftBehind(_));
        let stopped = if left_behind { Ok(()) } else { running.stop().await };
        let mut result = report::of(outcome, excerpt(running.take_output(), spill).await);
        for note in running.failed_stages(&result.text) {
            report::note(&mut result, &note);
        }
        if left_behind {
            let job = running.into_job(format!("left running by: {}", one_line(command, DESCRIPTION_CHARS)), false);
            let note = match context.host.adopt(job).await {
                Some(id) => format!("a process that it started is still running, as task {id}"),
                None => "a process that it left running was stopped".into(),
            };
            report::note(&mut result, &note);
        }
        if let Err(survivors) = stopped {
            context.host.warn(&survivors.to_string());
            report::advise(&mut result, &survivors.to_string());
        }
        result
    }

    /// Makes a task of the command, and returns its first output.
    async fn send_to_background(
        &self,
        mut running: RunningCommand,
        launched: LaunchedCommand,
        timeout: Option<Duration>,
        context: &ToolContext,
    ) -> ToolResult {
        running.take_output();
        let (description, output) = (one_line(&launched.command, DESCRIPTION_CHARS), Arc::new(running.task_output()));
        let terminal = running
            .take_keyboard()
            .map(|keyboard| Arc::new(TaskTerminal { keyboard, output: output.clone(), launched }));
        let weak_terminal = terminal.as_ref().map(Arc::downgrade);
        let mut job = running.into_job(description, true);
        let (task_output, with_notes) = (output.clone(), job.output);
        job.output = Arc::new(move || task_output.readable(with_notes()));
        let ended = job.ended;
        job.ended = Box::pin(async move {
            let _open_while_it_runs = terminal;
            ended.await
        });
        let Some(id) = context.host.adopt(job).await else {
            return ToolResult::new(ToolStatus::Interrupted, "Interrupted: the command was started, and then stopped.");
        };
        let (place, longest) = match weak_terminal {
            Some(terminal) => {
                self.terminals.insert(id, terminal);
                ("on a terminal", timeout.map_or(FIRST_PROMPT_WAIT, |timeout| timeout.min(FIRST_PROMPT_WAIT)))
            }
            None => ("in the background", FIRST_OUTPUT_WAIT),
        };
        output.settle(0, OutputWait::brief(longest), &context.cancel).await;
        let mut result = output.take_unseen();
        let line_break = if result.text.is_empty() { "" } else { "\n" };
        result.text.insert_str(0, &format!("Running {place} as task {id}.{line_break}"));
        result
    }
}

/// Returns a command line that does in the working folder what `command` does in `folder`. The guard judges that line
/// and the user is shown it, so that both know where the command's paths lead.
fn in_folder(command: &str, folder: &Path, context: &ToolContext) -> String {
    let name = match folder.strip_prefix(&context.workspace.paths.cwd) {
        Ok(relative) if relative.as_os_str().is_empty() => return command.to_owned(),
        Ok(relative) if !relative.to_string_lossy().starts_with(['-', '+']) => relative.to_string_lossy(),
        _ => folder.to_string_lossy(),
    };
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if is_plain {
        format!("cd {name} && {command}")
    } else {
        format!("cd '{}' && {command}", name.replace('\'', "'\\''"))
    }
}

fn launch(command: &str, folder: &Path) -> ProcessSpec {
    let launch = ProcessSpec::shell(command, folder);
    UNATTENDED.into_iter().fold(launch, |launch, (name, value)| launch.env(name, value))
}

async fn excerpt(mut capture: OutputCapture, spill: SpillFile) -> String {
    if capture.fits_excerpt() {
        return capture.excerpt("");
    }
    blocking(move || {
        let where_to_look = spill.finish(&mut capture);
        capture.excerpt(&where_to_look)
    })
    .await
}

#[async_trait]
impl Tool for Shell {
    fn spec(&self) -> ToolSpec {
        arguments::spec()
    }

    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&arguments::INFO)
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let arguments = BashArguments::parse(arguments)?;
        let BashArguments { timeout, background, tty, unsandboxed, .. } = arguments;
        let folder = match arguments.workdir() {
            Some(given) => ResolvedPath::resolve(given, context).await?.path,
            None => context.workspace.paths.cwd.clone(),
        };
        let judged = in_folder(&arguments.command, &folder, context);
        let action = Action::Run { command: judged.clone(), unsandboxed };
        let permit = context.authorize(action, None).await;
        for warning in context.workspace.guard.sandbox().take_warnings() {
            context.host.warn(&warning);
        }
        let permit = permit?;
        // The line that the user edited has the `cd` in it.
        let (command, folder) = match &permit.edited {
            Some(edited) => (edited, context.workspace.paths.cwd.clone()),
            None => (&arguments.command, folder),
        };
        if permit.confinement != Confinement::TempOnly && !background {
            context.begin_command(command).await;
        }
        // This comes last, since a protected path that changes from here on is taken for the command's doing.
        let mut sandbox = enter_sandbox(permit.edited.as_ref().unwrap_or(&judged), permit.confinement, context).await?;
        let parsed = command.clone();
        let stages =
            if tty || !command.contains('|') { None } else { blocking(move || PipelineStages::of(&parsed)).await };
        let launch = match &stages {
            Some(stages) => launch(&stages.script, &folder).env(PRELUDE_VARIABLE.0, PRELUDE_VARIABLE.1),
            // The model's input stays out of the user's own history.
            None if tty => launch(command, &folder).on_terminal().env("HISTFILE", "/dev/null"),
            None => launch(command, &folder).merge_output(),
        };
        let guard = context.workspace.guard.clone();
        let launch = if unsandboxed { launch.env("TMPDIR", blocking(move || guard.tmpdir()).await) } else { launch };
        let confined = sandbox.as_ref().map(|(confined, _)| confined.clone());
        let mut running = self.start(launch, stages, confined, context).await?;
        let watch = sandbox.as_mut().and_then(|(_, watch)| watch.take());
        running.watch = watch.clone();
        let mut result = if background || tty {
            let launched = LaunchedCommand { command: command.clone(), folder, confinement: permit.confinement };
            self.send_to_background(running, launched, timeout, context).await
        } else {
            self.finish(running, command, timeout.unwrap_or(DEFAULT_TIMEOUT), context).await
        };
        quarantine::review(watch, &mut result, context).await;
        context.end_command(result.status).await;
        if let Some((confined, _)) = sandbox {
            if background || tty {
                confined.answered().await;
            }
            confined.explain(&mut result, context.workspace.guard.sandbox());
        }
        if permit.edited.is_some() {
            result.text.insert_str(0, &format!("[the user changed the command to: {command}]\n"));
        }
        Ok(result)
    }
}

async fn enter_sandbox(
    command: &str,
    confinement: Confinement,
    context: &ToolContext,
) -> Result<Option<(ConfinedCommand, Option<ProtectedPathWatch>)>, ToolError> {
    if confinement == Confinement::Unconfined {
        return Ok(None);
    }
    let (guard, context, command) = (context.workspace.guard.clone(), context.clone(), command.to_owned());
    let enter = move || {
        let (confinement, watch) = guard.watch(&command, confinement)?;
        ConfinedCommand::enter(confinement, &context).map(|entry| (entry, watch))
    };
    blocking(enter).await.map(Some).map_err(|error| {
        ToolError::Failed(format!(
            "Nothing ran, as the sandbox failed ({error}). `unsandboxed: true` would ask the user."
        ))
    })
}
