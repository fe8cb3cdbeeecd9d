//! This module runs a `llama-server` that listens on loopback, requires a key, and ends when steerline does.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::error::LocalError;
use super::progress::SetupListener;
use super::source;
use crate::config::{LocalModelConfig, Provider};
use crate::model::endpoint::{Endpoint, parse_url};
use crate::model::providers;
use crate::util::disk::stream::read_log_tail;
use crate::workspace::process::{Child, ProcessSpec, Supervisor};

/// This is the local provider's name. Used as a model's name, it means whichever model `[local]` gives.
pub const PROVIDER: &str = "local";

const CONTEXT_TOKENS: u64 = 32_768;
const LOAD_TIMEOUT: Duration = Duration::from_secs(900);
const HEALTH_INTERVAL: Duration = Duration::from_millis(100);
/// How much of the server's log is shown when it fails to start.
const OUTPUT_TAIL_BYTES: usize = 1500;
const OUTPUT_TAIL_TIMEOUT: Duration = Duration::from_secs(1);

/// This is the running `llama-server`. Dropping it ends the server.
pub struct LocalServer {
    child: Child,
    id: String,
    pub(in crate::model) endpoint: Arc<Endpoint>,
}

impl LocalServer {
    pub(super) async fn start(
        program: &Path,
        weights: &Path,
        settings: &LocalModelConfig,
        supervisor: &Supervisor,
        listener: &mut dyn SetupListener,
        cancel: &CancellationToken,
    ) -> Result<Self, LocalError> {
        let id = source::stem(&weights.file_name().unwrap_or_default().to_string_lossy()).to_owned();
        listener.on_status(format!("Loading {id} into llama-server.")).await;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        // Other users, and any page in a browser, can reach loopback.
        let key = random_key()?;
        let context = settings.context_window.unwrap_or(CONTEXT_TOKENS);
        // Not in the project, since llama.cpp loads libraries from the folder that it starts in.
        let spec = ProcessSpec::new(program, "/")
            .args(["--model".as_ref(), weights.as_os_str()])
            .args(["--alias", &id, "--jinja", "--ctx-size", &context.to_string()])
            .args(&settings.server_args)
            .args(["--host", "127.0.0.1", "--port", &port.to_string()])
            .env("LLAMA_API_KEY", &key)
            .merge_output();
        let endpoint = parse_url(&format!("http://127.0.0.1:{port}/v1"), PROVIDER)
            .and_then(|url| {
                Endpoint::new(Some(PROVIDER), providers::named("llamacpp"), url, Provider::default(), None, Some(key))
            })
            .map_err(|error| LocalError::Start(error.to_string()))?;

        let mut child = supervisor.spawn(spec).await.map_err(|error| LocalError::Start(error.to_string()))?;
        let log = tokio::spawn(read_log_tail(child.stdout.take(), OUTPUT_TAIL_BYTES));
        let problem = tokio::select! {
            () = until_healthy(&endpoint) => return Ok(Self { child, id, endpoint: endpoint.into() }),
            () = cancel.cancelled() => None,
            () = sleep(LOAD_TIMEOUT) => Some(format!("It was still loading after {} s.", LOAD_TIMEOUT.as_secs())),
            _ = child.wait() => Some("It exited.".to_owned()),
        };
        let survivors = child.stop().await.err().map(|survivors| format!("\n{survivors}")).unwrap_or_default();
        let Some(problem) = problem else { return Err(LocalError::Cancelled) };
        let output_text = timeout(OUTPUT_TAIL_TIMEOUT, log).await.ok().and_then(Result::ok).unwrap_or_default();
        Err(LocalError::Start(format!("{problem} Its log ends:\n{}{survivors}", output_text.trim())))
    }

    /// The name that selects this model after `Catalog::add_local`.
    pub fn model_name(&self) -> String {
        format!("{PROVIDER}/{}", self.id)
    }

    /// Ends the server, and waits for its memory to be free.
    pub async fn stop(mut self) {
        // A failure is in the diagnostic log already, and the supervisor goes on trying.
        let _ = self.child.stop().await;
    }
}

async fn until_healthy(endpoint: &Endpoint) {
    let request = || async { endpoint.request(Method::GET, "../health").await.ok()?.send().await.ok() };
    while !request().await.is_some_and(|response| response.status().is_success()) {
        sleep(HEALTH_INTERVAL).await;
    }
}

fn random_key() -> std::io::Result<String> {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    let bytes = random.map_err(|_| std::io::Error::other("the system gives no random numbers"))?.expose();
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
