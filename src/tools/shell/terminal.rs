//! This module types into a command that runs on a terminal, as `task send` asks, once the input has been judged.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use rustix::termios::{LocalModes, tcgetattr, tcgetpgrp};
use tokio::net::unix::pipe;

use super::task_output::{OutputWait, TaskOutput};
use super::{enter_sandbox, in_folder, quarantine};
use crate::protocol::{ApprovalRequest, ApprovalSubject, Decision, Mode, TaskId};
use crate::session::conversation::ToolResult;
use crate::tools::context::denied;
use crate::tools::{Consent, ToolContext, ToolError};
use crate::util::disk::blocking;
use crate::util::sync::lock;
use crate::workspace::guard::{Action, Ruling};
use crate::workspace::sandbox::Confinement;

/// These programs are shells, or hand their input to one.
const SHELLS: &str = "sh bash rbash dash ash ksh mksh zsh fish csh tcsh nu pwsh ssh su script SHELL";
/// Ctrl+C, Ctrl+D, Ctrl+Z and Ctrl+\.
const CONTROL_KEYS: [&str; 4] = ["\u{3}", "\u{4}", "\u{1a}", "\u{1c}"];
/// A terminal that collects whole lines drops the rest of a longer one.
const MAX_LINE_BYTES: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_WAIT: Duration = Duration::from_secs(5);

/// This is the terminal of a task that was started with `tty`.
pub struct TaskTerminal {
    pub keyboard: pipe::Sender,
    pub output: Arc<TaskOutput>,
    pub launched: LaunchedCommand,
}

/// This says what was started, where, and how confined.
pub struct LaunchedCommand {
    pub command: String,
    pub folder: PathBuf,
    pub confinement: Confinement,
}

/// These are the terminals of running tasks. Each task owns its own, so an entry goes dead when the task ends.
#[derive(Default)]
pub struct TaskTerminals(Mutex<HashMap<TaskId, Weak<TaskTerminal>>>);

impl TaskTerminals {
    pub fn insert(&self, id: TaskId, terminal: Weak<TaskTerminal>) {
        let mut terminals = lock(&self.0);
        terminals.retain(|_, terminal| terminal.strong_count() > 0);
        terminals.insert(id, terminal);
    }

    pub fn get(&self, id: TaskId) -> Option<Arc<TaskTerminal>> {
        lock(&self.0).get(&id)?.upgrade()
    }
}

impl TaskTerminal {
    /// Returns what the task has printed since the model last saw its output.
    pub async fn send(
        self: Arc<Self>,
        id: TaskId,
        input: &str,
        timeout: Option<Duration>,
        context: &ToolContext,
    ) -> Result<ToolResult, ToolError> {
        let (mut keys, mut edited, mut watch) = (input.to_owned(), None, None);
        if !input.is_empty() {
            edited = self.authorize(id, input, context).await?;
            keys = edited.clone().unwrap_or(keys);
            // Each input is a whole line, or a command could be sent in pieces that are harmless one by one.
            if !keys.ends_with('\n') && !CONTROL_KEYS.contains(&keys.as_str()) {
                keys.push('\n');
            }
            if self.launched.confinement != Confinement::TempOnly {
                context.begin_command(&keys).await;
            }
            watch = enter_sandbox(&keys, self.launched.confinement, context).await?.map(|(_, watch)| watch);
        }
        let printed_before = if keys.is_empty() { self.output.seen() } else { self.output.printed() };
        self.type_in(&keys, context).await?;
        let wait = timeout.map_or(OutputWait::brief(DEFAULT_WAIT), OutputWait::until_prompt);
        self.output.settle(printed_before, wait, &context.cancel).await;
        let mut result = self.output.take_unseen();
        context.end_command(result.status).await;
        if let Some(watch) = watch {
            quarantine::review(watch, &mut result, context).await;
        }
        if let Some(edited) = edited {
            result.text.insert_str(0, &format!("[the user changed the input to: {edited}]\n"));
        }
        Ok(result)
    }

    /// Returns the input as the user edited it, if they did.
    async fn authorize(
        self: &Arc<Self>,
        id: TaskId,
        input: &str,
        context: &ToolContext,
    ) -> Result<Option<String>, ToolError> {
        let this = self.clone();
        let (is_shell, folder) = blocking(move || this.foreground()).await;
        let is_key = CONTROL_KEYS.contains(&input);
        let text = input.trim_end_matches('\n');
        if is_shell && !is_key && (text.contains(|c: char| c.is_control() && c != '\n') || text.ends_with('\\')) {
            return Err(ToolError::Failed(
                "Nothing was sent. A shell takes whole commands, with no tab or other control character, as its line \
                 editor would change them. Send Ctrl+C or Ctrl+D alone."
                    .into(),
            ));
        }
        let (guard, mode) = (context.workspace.guard.clone(), context.workspace.guard.mode());
        let unsandboxed = self.launched.confinement == Confinement::Unconfined && mode != Mode::Full;
        let as_command = |input: &str| Action::Run { command: in_folder(input, &folder, context), unsandboxed };
        let judge = |action: Action| {
            let guard = guard.clone();
            blocking(move || guard.judge(&action))
        };
        // Any program may pass its input on to a shell, so deny and ask rules hold for all input.
        let reason = match judge(as_command(input)).await {
            Ruling::Deny(reason) => return Err(denied(&reason)),
            Ruling::Ask { reason, by_rule: true, .. } => Some(reason),
            _ if context.consent == Consent::MustAsk => Some("a hook asks".to_owned()),
            _ if mode == Mode::ReadOnly && self.launched.confinement != Confinement::TempOnly => {
                Some("it can write, and the mode is read-only".to_owned())
            }
            _ if context.consent == Consent::Given => None,
            _ if unsandboxed => Some("it runs outside the sandbox".to_owned()),
            Ruling::Ask { reason, .. } if !is_key && (is_shell || mode == Mode::Ask) => Some(reason),
            _ => None,
        };
        let Some(reason) = reason else { return Ok(None) };
        let reason = format!("typed into task {id}{}{reason}", if reason.is_empty() { "" } else { "; " });
        let subject = ApprovalSubject::Run { command: text.to_owned() };
        match context.ask(ApprovalRequest { subject, reason, always: None }).await? {
            Decision::Edited(edited) => match judge(as_command(&edited)).await {
                Ruling::Deny(reason) => Err(denied(&reason)),
                _ => Ok(Some(edited)),
            },
            _ => Ok(None),
        }
    }

    /// Says whether a shell may read the input, and in which folder. Without `/proc`, the command has to tell. Blocks.
    fn foreground(&self) -> (bool, PathBuf) {
        let names_shell = |text: &str| {
            let mut words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
            words.any(|word| SHELLS.split(' ').any(|shell| shell == word))
        };
        let process = tcgetpgrp(&self.keyboard).map(|group| PathBuf::from(format!("/proc/{}", group.as_raw_nonzero())));
        let about = |name: &str| process.as_ref().ok().map(|process| process.join(name));
        let command_line = about("cmdline").and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        // The `bash -c` that runs the command does not read the terminal.
        let words: Vec<_> = command_line.split('\0').collect();
        let runs_shell = names_shell(words[0].trim_start_matches('-')) && !words.contains(&"-c");
        let folder = about("cwd").and_then(|link| link.read_link().ok());
        (runs_shell || names_shell(&self.launched.command), folder.unwrap_or_else(|| self.launched.folder.clone()))
    }

    async fn type_in(&self, keys: &str, context: &ToolContext) -> Result<(), ToolError> {
        let collects_lines =
            tcgetattr(&self.keyboard).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON));
        if collects_lines && keys.lines().any(|line| line.len() > MAX_LINE_BYTES) {
            return Err(ToolError::Failed(format!(
                "Nothing was sent: a line can have at most {MAX_LINE_BYTES} bytes."
            )));
        }
        let mut rest = keys.as_bytes();
        let write = async {
            while !rest.is_empty() {
                self.keyboard.writable().await?;
                match self.keyboard.try_write(rest) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    written => rest = &rest[written?..],
                }
            }
            io::Result::Ok(())
        };
        let why = match context.cancel.run_until_cancelled(tokio::time::timeout(WRITE_TIMEOUT, write)).await {
            Some(Ok(Ok(()))) => return Ok(()),
            None if rest.len() == keys.len() => return Err(ToolError::Cancelled),
            None => "the user interrupted".to_owned(),
            Some(Ok(Err(error))) => error.to_string(),
            Some(Err(_)) => "the program is not reading".to_owned(),
        };
        Err(ToolError::Failed(format!("Only {} of {} bytes were sent: {why}.", keys.len() - rest.len(), keys.len())))
    }
}
