//! A `llama-server` of our own, on loopback and behind a key, that ends when steerline does.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Audience, LocalError, PROVIDER, choice};
use crate::config::{Local, Provider};
use crate::disk::stream::last_words;
use crate::model::endpoint::{Endpoint, parse_url};
use crate::model::providers;
use crate::process::{Child, Launch, Supervisor};

const CONTEXT_TOKENS: u64 = 32_768;
const LOAD_TIMEOUT: Duration = Duration::from_secs(900);
const HEALTH_EVERY: Duration = Duration::from_millis(100);
/// How much of the server's log is shown when it fails to start.
const LAST_WORDS_BYTES: usize = 1500;
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(1);

/// Dropping it ends the server.
pub struct Server {
    child: Child,
    id: String,
    pub(in crate::model) endpoint: Arc<Endpoint>,
}

impl Server {
    pub(super) async fn start(
        program: &Path,
        weights: &Path,
        settings: &Local,
        supervisor: &Supervisor,
        audience: &mut dyn Audience,
        cancel: &CancellationToken,
    ) -> Result<Self, LocalError> {
        let id = choice::stem(&weights.file_name().unwrap_or_default().to_string_lossy()).to_owned();
        audience.tell(format!("Loading {id} into llama-server.")).await;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        // Other users, and any page in a browser, can reach loopback.
        let key = random_key()?;
        let context = settings.context_window.unwrap_or(CONTEXT_TOKENS);
        // Not in the project, since llama.cpp loads libraries from the folder that it starts in.
        let launch = Launch::new(program, "/")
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

        let mut child = supervisor.spawn(launch).await.map_err(|error| LocalError::Start(error.to_string()))?;
        let log = tokio::spawn(last_words(child.stdout.take(), LAST_WORDS_BYTES));
        let problem = tokio::select! {
            () = until_healthy(&endpoint) => return Ok(Self { child, id, endpoint: endpoint.into() }),
            () = cancel.cancelled() => None,
            () = sleep(LOAD_TIMEOUT) => Some(format!("It was still loading after {} s.", LOAD_TIMEOUT.as_secs())),
            _ = child.wait() => Some("It exited.".to_owned()),
        };
        let survivors = child.stop().await.err().map(|survivors| format!("\n{survivors}")).unwrap_or_default();
        let Some(problem) = problem else { return Err(LocalError::Cancelled) };
        let said = timeout(LAST_WORDS_TIMEOUT, log).await.ok().and_then(Result::ok).unwrap_or_default();
        Err(LocalError::Start(format!("{problem} Its log ends:\n{}{survivors}", said.trim())))
    }

    /// As the catalog resolves it, once it has been given this server.
    pub fn model_name(&self) -> String {
        format!("{PROVIDER}/{}", self.id)
    }

    /// Ends the server, and waits for its memory to be free.
    pub async fn stop(mut self) {
        // The supervisor goes on trying, whatever is reported here.
        let _ = self.child.stop().await;
    }
}

async fn until_healthy(endpoint: &Endpoint) {
    let ask = || async { endpoint.request(Method::GET, "../health").await?.send().await };
    while !ask().await.is_ok_and(|response| response.status().is_success()) {
        sleep(HEALTH_EVERY).await;
    }
}

fn random_key() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    std::fs::File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
