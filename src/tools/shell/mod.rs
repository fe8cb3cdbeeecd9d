//! The `bash` tool, and the user's own `!COMMAND`.

mod arguments;
mod capture;
mod confined;
mod quarantine;
mod report;
mod running;
mod spill;

use std::time::Duration;

use async_trait::async_trait;

use self::arguments::BashArguments;
use self::capture::OutputCapture;
use self::running::{CommandOutcome, RunningCommand};
use self::spill::{SpillFile, SpillFiles};
use super::{ChangeTarget, Tool, ToolContext, ToolError, ToolInfo};

use crate::protocol::ToolStatus;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::util::disk::blocking;
use crate::util::text::one_line;
use crate::workspace::guard::Action;
use crate::workspace::process::ProcessSpec;
use crate::workspace::sandbox::{Confinement, ProtectedPathWatch, SandboxHandle};

/// Nobody is at the keyboard, so nothing may wait for a key.
const UNATTENDED: [(&str, &str); 10] = [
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
];

/// Of a command, in the list of tasks.
const DESCRIPTION_CHARS: usize = 200;

/// Runs shell commands in the workspace of the calling run.
#[derive(Default)]
pub struct Shell {
    spills: SpillFiles,
}

impl Shell {
    /// Runs the user's own command: supervised, but with no ruling, sandbox or timeout.
    pub async fn run_for_user(&self, command: &str, context: &ToolContext) -> ToolResult {
        match self.start(launch(command, context), context).await {
            Ok(running) => self.finish(running, command, Duration::MAX, context).await,
            Err(error) => error.into(),
        }
    }

    /// Removes the spill files.
    pub async fn close(&self) {
        self.spills.remove_all().await;
    }

    async fn start(&self, launch: ProcessSpec, context: &ToolContext) -> Result<RunningCommand, ToolError> {
        if context.cancel.is_cancelled() {
            return Err(ToolError::Cancelled);
        }
        context.workspace.supervisor.spawn(launch).await.map(RunningCommand::new).map_err(|error| {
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
}

fn launch(command: &str, context: &ToolContext) -> ProcessSpec {
    let launch = ProcessSpec::shell(command, &context.workspace.paths.cwd).merge_output();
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
        let BashArguments { command, timeout, background, unsandboxed } = BashArguments::parse(arguments)?;
        let action = Action::Run { command: command.clone(), unsandboxed };
        let permit = context.authorize(action, None).await;
        for warning in context.workspace.guard.sandbox().take_warnings() {
            context.host.warn(&warning);
        }
        let permit = permit?;
        let command = permit.edited.as_deref().unwrap_or(&command);
        if permit.confinement != Confinement::TempOnly {
            context.host.will_change(ChangeTarget::Anything).await;
        }
        let sandbox = enter_sandbox(command, permit.confinement, context).await?;
        let launch = sandbox.iter().fold(launch(command, context), |launch, (entry, _)| entry.confine(launch));
        let running = self.start(launch, context).await?;
        let mut result = if background {
            send_to_background(running, command, context).await?
        } else {
            self.finish(running, command, timeout, context).await
        };
        if let Some((entry, watch)) = sandbox {
            let failed = result.status == ToolStatus::Failed;
            if let Some(hint) =
                confined::hint(&result.text, failed, permit.confinement, &entry, context.workspace.guard.sandbox())
            {
                report::advise(&mut result, &hint);
            }
            quarantine::review(watch, &mut result, context).await;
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
) -> Result<Option<(SandboxHandle, ProtectedPathWatch)>, ToolError> {
    if confinement == Confinement::Unconfined {
        return Ok(None);
    }
    let (guard, command) = (context.workspace.guard.clone(), command.to_owned());
    let enter = move || guard.sandbox().enter(confinement).map(|entry| (entry, guard.watch(&command, confinement)));
    blocking(enter).await.map(Some).map_err(|error| {
        ToolError::Failed(format!(
            "Nothing ran, as the sandbox failed ({error}). `unsandboxed: true` would ask the user."
        ))
    })
}

async fn send_to_background(
    mut running: RunningCommand,
    command: &str,
    context: &ToolContext,
) -> Result<ToolResult, ToolError> {
    running.take_output();
    match context.host.adopt(running.into_job(one_line(command, DESCRIPTION_CHARS), true)).await {
        Some(id) => Ok(ToolResult::done(format!("Running in the background as task {id}."))),
        None => Ok(ToolResult::new(ToolStatus::Interrupted, "Interrupted: the command was started, and then stopped.")),
    }
}
