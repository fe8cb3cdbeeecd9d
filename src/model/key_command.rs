//! This module gets a provider's key from the user's `api_key_command`.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use crate::util::sync::lock;
use crate::util::text::{lossy, one_line};
use crate::workspace::process::{Child, ProcessSpec, Supervisor};

/// This leaves time to unlock a password manager.
const TIMEOUT: Duration = Duration::from_secs(120);
/// Once the command has ended, its output is awaited this long, as an agent that it started may hold the pipes open.
const OUTPUT_TIMEOUT: Duration = Duration::from_millis(200);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
const MAX_QUOTED_CHARS: usize = 300;

/// This is a command that prints a key. It runs when the key is first needed, and again once the server refuses it.
pub struct KeyCommand {
    script: String,
    folder: PathBuf,
    /// The lock is held while the command runs, so that requests that start together share one run.
    current: tokio::sync::Mutex<Option<String>>,
    printed: Mutex<Vec<String>>,
    /// The command's process. It is kept here so that one whose request was dropped can be stopped and awaited.
    child: tokio::sync::Mutex<Option<Child>>,
}

impl KeyCommand {
    pub fn new(script: String, folder: PathBuf) -> Self {
        Self { script, folder, current: Default::default(), printed: Mutex::default(), child: Default::default() }
    }

    /// The error completes the sentence "The key command …". After dropping the future, call `wind_down`.
    pub async fn key(&self) -> Result<String, String> {
        let mut current = self.current.lock().await;
        if let Some(key) = &*current {
            return Ok(key.clone());
        }
        let key = tokio::time::timeout(TIMEOUT, self.run()).await;
        let key = key.map_err(|_| format!("did not end in {} s", TIMEOUT.as_secs()))??;
        let secret = key.trim_start_matches("Bearer ").to_owned();
        lock(&self.printed).push(secret);
        Ok(current.insert(key).clone())
    }

    /// Stops the command if no request waits for it any more, and waits for its end.
    pub async fn wind_down(&self) {
        if let Some(mut child) = self.child.try_lock().ok().and_then(|mut slot| slot.take())
            && let Err(survivors) = child.stop().await
        {
            tracing::warn!(%survivors, "can't stop the key command");
        }
    }

    pub fn forget_key(&self) {
        // If the lock is taken, another request is already getting a new key.
        if let Ok(mut current) = self.current.try_lock() {
            *current = None;
        }
    }

    /// Every key so far, since a server may quote an old one.
    pub fn printed_keys(&self) -> Vec<String> {
        lock(&self.printed).clone()
    }

    async fn run(&self) -> Result<String, String> {
        // The session's supervisor withholds key variables, and this command may need one to get its token.
        let supervisor = Supervisor::new(Vec::new());
        let child = supervisor.spawn(ProcessSpec::shell(&self.script, &self.folder)).await;
        let mut slot = self.child.lock().await;
        let child = slot.insert(child.map_err(|error| format!("did not start: {error}"))?);
        let (pipes, mut stdout, mut stderr) = ((child.stdout.take(), child.stderr.take()), Vec::new(), Vec::new());
        let ended = async {
            child.wait().await;
            tokio::time::sleep(OUTPUT_TIMEOUT).await;
        };
        tokio::select! {
            _ = async { tokio::join!(read(pipes.0, &mut stdout), read(pipes.1, &mut stderr)) } => {}
            () = ended => {}
        }
        let exit = child.wait().await;
        *slot = None;
        if !exit.success() {
            let said = one_line(&lossy(&stderr), MAX_QUOTED_CHARS);
            return Err(format!("failed ({exit}){}{said}", if said.is_empty() { "" } else { ": " }));
        }
        // Password managers print notes after the first line.
        let stdout = lossy(&stdout);
        stdout.trim().lines().next().map(|key| key.trim().to_owned()).ok_or_else(|| "printed no key".into())
    }
}

async fn read(pipe: Option<Receiver>, bytes: &mut Vec<u8>) {
    let Some(mut pipe) = pipe.map(|pipe| pipe.take(MAX_OUTPUT_BYTES)) else { return };
    while pipe.read_buf(bytes).await.is_ok_and(|length| length > 0) {}
}
