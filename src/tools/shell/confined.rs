//! Runs one command in the sandbox, and tells the model what the sandbox did to it, which programs don't know
//! themselves.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast::{self, error::RecvError};

use super::network::CommandConnections;
use super::report;
use crate::protocol::ToolStatus;
use crate::session::conversation::ToolResult;
use crate::tools::{BackgroundJob, ToolContext};
use crate::workspace::process::ProcessSpec;
use crate::workspace::sandbox::{Confinement, Sandbox, SandboxHandle};

pub const WAY_OUT: &str = "If there is no other way, retry with `unsandboxed: true`, which asks the user";

const READ_ONLY_ADVICE: &str = "Point caches and output at $TMPDIR, or leave this step until changes are allowed";

/// This keeps a timeout that falls into an open question from firing again at once.
const LEAST_EXTENSION: Duration = Duration::from_secs(1);

/// The kernel does not tell us when it refuses a file, so that is read from the output. These signs point at the
/// sandbox even when the exit code is lost in a pipeline.
const CLEAR_FILE_SIGNS: [&str; 3] = ["read-only file system", "erofs", "could not write config file"];
const FILE_SIGNS: [&str; 7] = [
    "permission denied",
    "not permitted",
    "resource busy",
    "eacces",
    "eperm",
    "no new privileges",
    "cross-device link",
];

/// A command's sandbox and network. The tool call holds it, and so does a task that outlives the call.
#[derive(Clone)]
pub struct ConfinedCommand {
    handle: Arc<SandboxHandle>,
    connections: Arc<CommandConnections>,
    confinement: Confinement,
}

impl ConfinedCommand {
    /// Blocks.
    pub fn enter(confinement: Confinement, context: &ToolContext) -> io::Result<Self> {
        let connections = CommandConnections::new(context);
        let handle = Arc::new(context.workspace.guard.sandbox().enter(confinement, connections.clone())?);
        Ok(Self { handle, connections, confinement })
    }

    pub fn confine(&self, launch: ProcessSpec) -> ProcessSpec {
        self.handle.confine(launch)
    }

    /// How much longer the command may run for having waited on the user since this was last called, if it has.
    pub fn take_time_asking(&self) -> Option<Duration> {
        let asking = self.connections.take_time_asking();
        (!asking.is_zero()).then(|| asking.max(LEAST_EXTENSION))
    }

    pub async fn answered(&self) {
        self.connections.answered().await;
    }

    /// Keeps the network for as long as the job runs, adds its notes to the job's output, and opens its servers.
    /// The user hears at once of each protected path that is `taken_back`, since the change may be their own.
    pub fn follow(&self, job: BackgroundJob, taken_back: Option<broadcast::Receiver<PathBuf>>) -> BackgroundJob {
        let (command, connections, output, ended) = (self.clone(), self.connections.clone(), job.output, job.ended);
        let (notices, heard) = tokio::sync::mpsc::unbounded_channel();
        let output = move || {
            let mut result = ToolResult::done(output());
            connections.notes(false).iter().for_each(|note| report::note(&mut result, note));
            result.text
        };
        let ended = async move {
            let tell = |own: u16, on_host: u16| {
                let address = format!("http://localhost:{on_host}");
                if own != on_host {
                    command.connections.note(&format!("the user reaches the server on port {own} at {address}"));
                }
                let which = if own == on_host { String::new() } else { format!(" on port {own}") };
                notices.send(format!("its server{which} is open at {address}")).ok();
            };
            let announce = async {
                let mut taken_back = taken_back?;
                loop {
                    let path = match taken_back.recv().await {
                        Ok(path) => path,
                        Err(RecvError::Lagged(_)) => continue,
                        Err(RecvError::Closed) => return None,
                    };
                    let notice = format!("a change to {} is set aside, since this may have made it", path.display());
                    notices.send(notice + ". You are asked about it after the model's next command").ok();
                }
            };
            tokio::select! {
                Some(()) = announce => Ok(()),
                () = command.handle.open_servers(tell), if command.confinement != Confinement::TempOnly => Ok(()),
                ended = ended => ended,
            }
        };
        BackgroundJob { output: Arc::new(output), ended: Box::pin(ended), notices: Some(heard), ..job }
    }

    /// Ends the questions about hosts, and adds what was refused to the call's result.
    pub fn explain(&self, result: &mut ToolResult, sandbox: &Sandbox) {
        self.connections.end_call();
        let failed = result.status == ToolStatus::Failed;
        let mut notes = self.connections.notes(failed);
        if !notes.iter().any(|note| note.contains(WAY_OUT)) {
            notes.extend(self.guess(&result.text, failed, sandbox));
        }
        notes.iter().for_each(|note| report::advise(result, note));
    }

    fn guess(&self, output: &str, failed: bool, sandbox: &Sandbox) -> Option<String> {
        let lowercase = output.to_lowercase();
        let shows = |signs: &[&str]| signs.iter().any(|sign| lowercase.contains(sign));
        let writable = match self.confinement {
            Confinement::TempOnly => "the mode is read-only, so only $TMPDIR and new files in /tmp are writable",
            _ => {
                "only the workspace (but not git's or agents' settings), build caches, $TMPDIR and new files in /tmp are writable"
            }
        };
        let limit = if shows(&CLEAR_FILE_SIGNS) {
            writable.to_owned()
        } else if failed && (shows(&FILE_SIGNS) || sandbox.hides_path_in(output)) {
            let sockets = if sandbox.allows_unix_sockets() { "other programs' sockets" } else { "all Unix sockets" };
            format!("{writable}, and secrets, {sockets} and other processes are out of reach")
        } else {
            return None;
        };
        let advice = if self.confinement == Confinement::TempOnly { READ_ONLY_ADVICE } else { WAY_OUT };
        Some(format!("the sandbox may have blocked this: {limit}. {advice}"))
    }
}
