//! This module runs one MCP server. A tokio task connects, keeps the tool list current, and after a failure waits for
//! the user to restart it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use rmcp::model::SubscriptionFilter;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::connection::{EXIT_TIMEOUT, McpClientHandler, McpConnection, McpService, closed_message, explain};
use super::listing::ListedTool;
use super::overflow::OutputLimiter;
use super::settings::{self, McpAddress};
use crate::config::{McpServerConfig, Paths};
use crate::util::text;
use crate::workspace::process::Supervisor;

/// For the handshake, and again for the tool list. A first `npx` run downloads the server in this time.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// This is one MCP server: its settings, its current state, and the signals that restart or stop it.
pub struct McpServer {
    pub name: String,
    pub overflow: OutputLimiter,
    settings: McpServerConfig,
    paths: Arc<Paths>,
    status: watch::Sender<McpStatus>,
    tools_changed: Notify,
    restart: Notify,
    stop: CancellationToken,
    stopped: CancellationToken,
}

struct McpStatus {
    state: McpState,
    /// How many lists were asked for, by a start or by the server.
    lists_wanted: u64,
    /// How many of those have arrived, failed or used up their wait.
    lists_finished: u64,
    last_error: Option<String>,
    /// This is shown to the user once, and then cleared.
    warning: Option<String>,
}

enum McpState {
    Starting,
    Ready { peer: Peer<RoleClient>, tools: Vec<Arc<ListedTool>> },
    Failed,
}

impl McpServer {
    pub fn start(name: String, settings: McpServerConfig, paths: Arc<Paths>, supervisor: Supervisor) -> Arc<Self> {
        let status = McpStatus {
            state: McpState::Starting,
            lists_wanted: 1,
            lists_finished: 0,
            last_error: None,
            warning: None,
        };
        let server = Arc::new(Self {
            name,
            overflow: OutputLimiter::new(),
            settings,
            paths: paths.clone(),
            status: watch::Sender::new(status),
            tools_changed: Notify::new(),
            restart: Notify::new(),
            stop: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        tokio::spawn(server.clone().supervise(McpConnection::new(paths, supervisor, server.overflow.clone())));
        server
    }

    pub fn explain(&self, error: &ServiceError) -> String {
        match error {
            ServiceError::TransportClosed => closed_message(self.settings.url.is_some()),
            _ => explain(error),
        }
    }

    pub fn restart(&self) {
        self.status.send_modify(|status| {
            status.state = McpState::Starting;
            status.lists_wanted += 1;
        });
        self.restart.notify_one();
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.stopped.cancelled().await;
    }

    /// Waits up to `limit` for a tool list that has been requested. A list that times out is not waited for again.
    pub async fn wait_for_tools(&self, limit: Duration) {
        let mut changes = self.status.subscribe();
        if timeout(limit, changes.wait_for(|status| status.lists_finished >= status.lists_wanted)).await.is_ok() {
            return;
        }
        self.status.send_modify(|status| {
            status.lists_finished = status.lists_wanted;
            if matches!(status.state, McpState::Starting) {
                status.warning = Some(format!("The MCP server {} is still starting; going on without it", self.name));
            }
        });
    }

    pub fn tools(&self) -> Vec<Arc<ListedTool>> {
        if let McpState::Ready { tools, .. } = &self.status.borrow().state { tools.clone() } else { Vec::new() }
    }

    pub fn peer(&self) -> Option<Peer<RoleClient>> {
        if let McpState::Ready { peer, .. } = &self.status.borrow().state { Some(peer.clone()) } else { None }
    }

    pub fn call_timeout(&self) -> Duration {
        settings::call_timeout(&self.settings)
    }

    pub fn record_error(&self, error: String) {
        self.status.send_modify(|status| match status.state {
            // Keep the reason that the server failed, which explains more than the call's error.
            McpState::Failed => {}
            _ => status.last_error = Some(error),
        });
    }

    pub fn take_warning(&self) -> Option<String> {
        let mut warning = None;
        self.status.send_modify(|status| warning = status.warning.take());
        warning
    }

    /// Returns the lines that `/mcp` shows for this server.
    pub fn report(&self) -> String {
        let status = self.status.borrow();
        let state = match &status.state {
            McpState::Starting => "starting".to_owned(),
            McpState::Failed => format!("failed (/mcp restart {})", self.name),
            McpState::Ready { tools, .. } => {
                let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
                format!("ready, {}\n  {}", text::count(names.len(), "tool"), names.join(", "))
            }
        };
        let error = status.last_error.as_ref().map(|error| format!("\n  last error: {error}"));
        format!("{}: {}{}", self.name, state.trim_end(), error.unwrap_or_default())
    }

    async fn supervise(self: Arc<Self>, mut connection: McpConnection) {
        let _stopped = self.stopped.clone().drop_guard();
        while !self.stop.is_cancelled() {
            self.status.send_modify(|status| status.state = McpState::Starting);
            let mut service = None;
            let failure = tokio::select! {
                biased;
                () = self.stop.cancelled() => None,
                () = self.restart.notified() => None,
                error = self.overflow.next() => Some(anyhow!(error)),
                Err(failure) = self.serve(&mut connection, &mut service) => Some(failure),
            };
            if let Some(mut service) = service {
                service.close_with_timeout(EXIT_TIMEOUT).await.ok();
            }
            let details = connection.close().await;
            if let Some(failure) = failure {
                self.fail(&failure.to_string(), &details);
                self.stop.run_until_cancelled(self.restart.notified()).await;
            }
        }
    }

    /// The details may hold the server's stderr, so they are shown only when the user asks with `/mcp`.
    fn fail(&self, cause: &str, details: &[String]) {
        self.status.send_modify(|status| {
            status.state = McpState::Failed;
            status.lists_finished = status.lists_wanted;
            status.warning = Some(format!("The MCP server {} failed: {cause}. See /mcp", self.name));
            status.last_error = Some(details.iter().fold(cause.to_owned(), |text, detail| text + "; " + detail));
        });
    }

    async fn serve(
        self: &Arc<Self>,
        connection: &mut McpConnection,
        slot: &mut Option<McpService>,
    ) -> anyhow::Result<Infallible> {
        let address = McpAddress::of(&self.settings, &self.paths)?;
        let this = self.clone();
        let client = McpClientHandler(Arc::new(move || this.request_tool_list()));
        let service = slot.insert(with_start_timeout(connection.open(&address, client)).await??);
        let peer = service.peer().clone();
        let follow = async {
            loop {
                self.list(&peer).await?;
                self.tools_changed.notified().await;
            }
        };
        tokio::select! {
            failure = follow => failure,
            never = self.subscribe(&peer) => match never {},
            () = connection.exited() => Err(anyhow!("it exited")),
        }
    }

    fn request_tool_list(&self) {
        self.status.send_modify(|status| status.lists_wanted += 1);
        self.tools_changed.notify_one();
    }

    /// Fetches the tool list. If the first fetch fails, the server has failed. If a later one does, the old tools stay.
    async fn list(&self, peer: &Peer<RoleClient>) -> anyhow::Result<()> {
        let wanted = self.status.borrow().lists_wanted;
        let tools = match with_start_timeout(peer.list_all_tools()).await {
            Ok(Ok(mut tools)) => {
                tools.sort_by(|a, b| a.name.cmp(&b.name));
                tools.dedup_by(|a, b| a.name == b.name);
                Ok(tools.into_iter().map(|tool| Arc::new(ListedTool::from(tool))).collect())
            }
            Ok(Err(_)) if peer.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) => Ok(Vec::new()),
            Ok(Err(error)) => Err(anyhow!("it did not list its tools: {}", self.explain(&error))),
            Err(error) => Err(error),
        };
        match tools {
            Ok(tools) => self.status.send_modify(|status| status.state = McpState::Ready { peer: peer.clone(), tools }),
            Err(error) if self.peer().is_none() => return Err(error),
            Err(error) => self.record_error(error.to_string()),
        }
        self.status.send_modify(|status| status.lists_finished = status.lists_finished.max(wanted));
        Ok(())
    }

    /// Servers of the protocol without `initialize` tell of changes only when asked to.
    async fn subscribe(&self, peer: &Peer<RoleClient>) -> Infallible {
        if peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
            && let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
        {
            while let Ok(Some(_)) = changes.next().await {
                self.request_tool_list();
            }
        }
        std::future::pending().await
    }
}

async fn with_start_timeout<T>(work: impl Future<Output = T>) -> anyhow::Result<T> {
    timeout(START_TIMEOUT, work).await.with_context(|| format!("it did not answer in {} s", START_TIMEOUT.as_secs()))
}
