//! Runs one hook under the supervisor, until it ends, times out or is cancelled.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio_util::sync::CancellationToken;

use super::settings::Hook;
use crate::config::Paths;
use crate::util::text::lossy;
use crate::workspace::Workspace;
use crate::workspace::process::{Child, ProcessExit, ProcessSpec, Survivors};

/// Of each stream. It leaves room for a whole file in `updatedInput`.
const MAX_OUTPUT_BYTES: u64 = 4 * 1024 * 1024;
const PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

/// How a hook's process ended.
pub enum HookOutcome {
    Exited { exit: ProcessExit, stdout: String, stderr: String },
    TimedOut,
    Cancelled,
    Unkillable(Survivors),
    NotStarted(io::Error),
}

pub async fn run(hook: &Hook, input: &str, workspace: &Workspace, cancel: &CancellationToken) -> HookOutcome {
    let mut child = match workspace.supervisor.spawn(launch(hook, workspace.shown_paths())).await {
        Ok(child) => child,
        Err(error) => return HookOutcome::NotStarted(error),
    };
    let stdin = child.stdin.take();
    let (mut stdout, mut stderr) = (Output::new(child.stdout.take()), Output::new(child.stderr.take()));
    let feed = async move {
        if let Some(mut stdin) = stdin {
            // A hook need not read its input.
            stdin.write_all(input.as_bytes()).await.ok();
        }
    };
    let pump = async {
        tokio::join!(feed, stdout.read_to_end(), stderr.read_to_end());
        std::future::pending().await
    };
    let exit = tokio::select! {
        biased;
        () = cancel.cancelled() => Err(HookOutcome::Cancelled),
        exit = child.wait() => Ok(exit),
        () = tokio::time::sleep(hook.timeout) => Err(HookOutcome::TimedOut),
        never = pump => never,
    };
    match exit {
        Ok(exit) => {
            let outcome = HookOutcome::Exited { exit, stdout: stdout.take_text(), stderr: stderr.take_text() };
            tokio::spawn(let_leftovers_finish(child, stdout, stderr, cancel.clone()));
            outcome
        }
        Err(outcome) => child.stop().await.map_or_else(HookOutcome::Unkillable, |()| outcome),
    }
}

fn launch(hook: &Hook, paths: &Paths) -> ProcessSpec {
    let fill = |word: &String| word.replace(&format!("${{{PROJECT_VARIABLE}}}"), &paths.workspace.to_string_lossy());
    let launch = match &hook.args {
        Some(args) => ProcessSpec::new(fill(&hook.command), &paths.cwd).args(args.iter().map(fill)),
        None => ProcessSpec::shell(&hook.command, &paths.cwd),
    };
    let launch = hook.scope.folder().into_iter().fold(launch, |launch, folder| launch.env("CLAUDE_SKILL_DIR", folder));
    launch.env(PROJECT_VARIABLE, &paths.workspace).pipe_stdin()
}

/// `play done.wav &` is a common hook. The turn does not wait for it, and it ends with a cancel or with steerline.
async fn let_leftovers_finish(mut child: Child, mut stdout: Output, mut stderr: Output, cancel: CancellationToken) {
    cancel.run_until_cancelled(async { tokio::join!(child.wait_for_all(), stdout.discard(), stderr.discard()) }).await;
}

struct Output {
    pipe: Option<Receiver>,
    bytes: Vec<u8>,
}

impl Output {
    fn new(pipe: Option<Receiver>) -> Self {
        Self { pipe, bytes: Vec::new() }
    }

    /// Safe to drop: what was read is kept.
    async fn read_to_end(&mut self) {
        if let Some(pipe) = &mut self.pipe {
            let mut bounded = pipe.take(MAX_OUTPUT_BYTES);
            while bounded.read_buf(&mut self.bytes).await.is_ok_and(|length| length > 0) {}
        }
        self.discard().await;
    }

    async fn discard(&mut self) {
        if let Some(pipe) = &mut self.pipe {
            tokio::io::copy(pipe, &mut tokio::io::sink()).await.ok();
        }
    }

    /// All that was written so far. It does not wait for the pipe's end, which a leftover process may hold open.
    fn take_text(&mut self) -> String {
        let mut chunk = [0; 8192];
        while (self.bytes.len() as u64) < MAX_OUTPUT_BYTES
            && let Some(Ok(length @ 1..)) = self.pipe.as_ref().map(|pipe| rustix::io::read(pipe, &mut chunk))
        {
            self.bytes.extend(&chunk[..length]);
        }
        lossy(&std::mem::take(&mut self.bytes)).into_owned()
    }
}
