//! This module opens and closes a connection to an MCP server, over stdio or streamable HTTP.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError};
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;

use super::client::McpClient;
use super::oauth::{self, LoginNeeded};
use super::overflow::{OutputLimitError, OutputLimiter};
use super::settings::{HttpAddress, McpAddress, StdioAddress};
use crate::config::Paths;
use crate::model;
use crate::util::text;
use crate::workspace::process::{Child, ProcessSpec, Supervisor};

/// A server gets this long to exit by itself before it is stopped.
pub const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
const CLOSED_MESSAGE: &str = "it closed the connection";
const STDERR_BYTES: usize = 400;
const MAX_ERROR_CHARS: usize = 2000;

/// This is the MCP library's handle on an open session with a server.
pub type McpService = RunningService<RoleClient, McpClient>;

/// A connection opens sessions with one server, and owns the server's process if it has one. The process is kept
/// here and not in the future that starts it, so that it can be stopped and waited for at any point.
pub struct McpConnection {
    paths: Arc<Paths>,
    supervisor: Supervisor,
    overflow: OutputLimiter,
    process: Option<McpProcess>,
}

struct McpProcess {
    child: Child,
    stderr: JoinHandle<String>,
}

impl McpConnection {
    pub fn new(paths: Arc<Paths>, supervisor: Supervisor, overflow: OutputLimiter) -> Self {
        Self { paths, supervisor, overflow, process: None }
    }

    /// Tries `initialize` first: some older servers hang or crash on the newer `server/discover`.
    pub async fn open(&mut self, address: &McpAddress, client: McpClient) -> anyhow::Result<McpService> {
        let refusal = match self.handshake(address, client.clone(), ClientLifecycleMode::Initialize).await? {
            Ok(service) => return Ok(service),
            Err(refusal) => refusal,
        };
        if matches!(refusal, ClientInitializeError::JsonRpcError(_)) {
            self.close().await;
            let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            if let Ok(service) = self.handshake(address, client, discover).await? {
                return Ok(service);
            }
        }
        if let Some(needed) = LoginNeeded::of(refusal.auth_challenge(), refusal.is_authorization_required()) {
            return Err(needed.into());
        }
        Err(match refusal {
            ClientInitializeError::ResponseTooLarge { .. } => anyhow!(OutputLimitError::Message),
            ClientInitializeError::ConnectionClosed(_) => {
                anyhow!(closed_message(matches!(address, McpAddress::Http(_))))
            }
            // Whether a write or a read first meets a process that has gone is a matter of timing.
            ClientInitializeError::TransportError { .. } if self.process.is_some() => anyhow!(CLOSED_MESSAGE),
            _ => anyhow!(explain(&refusal)),
        })
    }

    async fn handshake(
        &mut self,
        address: &McpAddress,
        client: McpClient,
        lifecycle: ClientLifecycleMode,
    ) -> anyhow::Result<Result<McpService, ClientInitializeError>> {
        Ok(match address {
            McpAddress::Stdio(address) => {
                let (output, input) = self.spawn(address).await?;
                client.serve_with_lifecycle((self.overflow.watch(output), input), lifecycle).await
            }
            McpAddress::Http(address) => {
                let config = http_config(address)?;
                let http = model::http::client(&address.url).await.map_err(|error| anyhow!(explain(&error)))?;
                let login = match address.has_own_authorization() {
                    true => None,
                    false => oauth::resume(address, &self.paths).await.map_err(|error| anyhow!(explain(&*error)))?,
                };
                if let Some(login) = login {
                    let transport = StreamableHttpClientTransport::with_client(AuthClient::new(http, login), config);
                    client.serve_with_lifecycle(transport, lifecycle).await
                } else {
                    client
                        .serve_with_lifecycle(StreamableHttpClientTransport::with_client(http, config), lifecycle)
                        .await
                }
            }
        })
    }

    async fn spawn(&mut self, address: &StdioAddress) -> anyhow::Result<(pipe::Receiver, pipe::Sender)> {
        let StdioAddress { program, args, env, cwd } = address;
        let is_folder = tokio::fs::metadata(cwd).await.is_ok_and(|found| found.is_dir());
        anyhow::ensure!(is_folder, "its `cwd`, {}, is not a folder", cwd.display());
        let launch =
            ProcessSpec::new(program, cwd).args(args).env("CLAUDE_PROJECT_DIR", &self.paths.workspace).pipe_stdin();
        let launch = env.iter().fold(launch, |launch, (name, value)| launch.env(name, value));
        let mut child =
            self.supervisor.spawn(launch).await.map_err(|error| anyhow!("`{program}` can't run: {error}"))?;
        let pipes = child.stdout.take().zip(child.stdin.take()).context("it has no pipes");
        self.process = Some(McpProcess { stderr: tokio::spawn(stderr_tail(child.stderr.take())), child });
        pipes
    }

    /// Waits for the server's process to exit; for ever, where it has none.
    pub async fn exited(&mut self) {
        match &mut self.process {
            Some(process) => drop(process.child.wait().await),
            None => std::future::pending().await,
        }
    }

    /// Ends the process, and returns what may explain a failure: how it exited, and the end of its stderr.
    pub async fn close(&mut self) -> Vec<String> {
        let Some(McpProcess { mut child, stderr }) = self.process.take() else { return Vec::new() };
        let exit = tokio::time::timeout(EXIT_TIMEOUT, child.wait()).await.ok().map(|exit| exit.to_string());
        let survivors = child.stop().await.err().map(|survivors| survivors.to_string());
        let stderr = tokio::time::timeout(EXIT_TIMEOUT, stderr).await.ok().and_then(Result::ok);
        let stderr = stderr.filter(|text| !text.is_empty()).map(|text| format!("its last output: {text}"));
        [exit, survivors, stderr].into_iter().flatten().collect()
    }
}

async fn stderr_tail(stderr: Option<pipe::Receiver>) -> String {
    text::one_line(&crate::util::disk::stream::read_log_tail(stderr, STDERR_BYTES).await, STDERR_BYTES)
}

fn http_config(address: &HttpAddress) -> anyhow::Result<StreamableHttpClientTransportConfig> {
    let headers = address.headers.iter().map(|(name, value)| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        header.with_context(|| format!("the header {name} holds a character that HTTP forbids"))
    });
    Ok(StreamableHttpClientTransportConfig::with_uri(address.url.as_str())
        .custom_headers(headers.collect::<Result<_, _>>()?))
}

/// Over HTTP the library drops an oversized event, and reports only that the stream is over.
pub fn closed_message(is_http: bool) -> String {
    if is_http { format!("{CLOSED_MESSAGE}, or {}", OutputLimitError::Message) } else { CLOSED_MESSAGE.into() }
}

/// The innermost cause. The outer ones name Rust types, and the URL, which may hold a key.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    if let Some(ServiceError::ResponseTooLarge { .. }) = error.downcast_ref() {
        return OutputLimitError::Message.to_string();
    }
    let inner = match (error.downcast_ref(), error.downcast_ref::<StreamableHttpError<reqwest::Error>>()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _) => Some(&*error.error as &(dyn Error + 'static)),
        (_, Some(StreamableHttpError::Client(error))) => Some(error as _),
        (_, Some(StreamableHttpError::ResponseBodyTooLarge { .. })) => return OutputLimitError::Message.to_string(),
        _ => error.source(),
    };
    inner.map_or_else(|| text::one_line(without_html_page(&error.to_string()), MAX_ERROR_CHARS), explain)
}

/// A wrong address is answered with a web page, which adds nothing to its status.
fn without_html_page(message: &str) -> &str {
    [": <!", ": <html"].iter().find_map(|start| message.split_once(start)).map_or(message, |(status, _)| status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_librarys_advice_to_programmers_is_not_passed_on() {
        let error = ServiceError::ResponseTooLarge { max_line_length: 16 << 20 };
        assert_eq!(explain(&error), "it sent a message over the limit of 16 MiB");
    }
}
