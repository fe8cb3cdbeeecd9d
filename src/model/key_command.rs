//! This module gets a provider's key from the user's `api_key_command`.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use crate::util::text::{lossy, one_line};
use crate::workspace::process::{ProcessSpec, Supervisor};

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
}

impl KeyCommand {
    pub fn new(script: String, folder: PathBuf) -> Self {
        Self { script, folder, current: Default::default(), printed: Mutex::default() }
    }

    /// The error completes the sentence "The key command …". Dropping the future ends the command.
    pub async fn key(&self) -> Result<String, String> {
        let mut current = self.current.lock().await;
        if let Some(key) = &*current {
            return Ok(key.clone());
        }
        let key = tokio::time::timeout(TIMEOUT, self.run()).await;
        let key = key.map_err(|_| format!("did not end in {} s", TIMEOUT.as_secs()))??;
        let secret = key.trim_start_matches("Bearer ").to_owned();
        self.printed.lock().unwrap_or_else(PoisonError::into_inner).push(secret);
        Ok(current.insert(key).clone())
    }

    pub fn forget_key(&self) {
        // If the lock is taken, another request is already getting a new key.
        if let Ok(mut current) = self.current.try_lock() {
            *current = None;
        }
    }

    /// Every key so far, since a server may quote an old one.
    pub fn printed_keys(&self) -> Vec<String> {
        self.printed.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn run(&self) -> Result<String, String> {
        // The session's supervisor withholds key variables, and this command may need one to get its token.
        let supervisor = Supervisor::new(Vec::new());
        let child = supervisor.spawn(ProcessSpec::shell(&self.script, &self.folder)).await;
        let mut child = child.map_err(|error| format!("did not start: {error}"))?;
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
