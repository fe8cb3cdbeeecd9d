//! This module runs one MCP server. A tokio task connects, keeps the tool list current, and after a failure waits for
//! the user to restart it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use rmcp::model::SubscriptionFilter;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::client::McpClient;
use super::connection::{EXIT_TIMEOUT, McpConnection, McpService, closed_message, explain};
use super::oauth::LoginNeeded;
use super::offer::McpOffer;
use super::overflow::OutputLimiter;
use super::prompts;
use super::settings::{self, McpAddress, ToolFilter};
use crate::agent::plugin::SourceNews;
use crate::config::{McpServerConfig, Paths};
use crate::util::text;
use crate::workspace::process::Supervisor;

/// For the handshake, and again for the tool list. A first `npx` run downloads the server in this time.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// This is one MCP server: its settings, its current state, and the signals that restart or stop it.
pub struct McpServer {
    pub name: String,
    pub overflow: OutputLimiter,
    pub client: McpClient,
    pub paths: Arc<Paths>,
    settings: McpServerConfig,
    news: mpsc::UnboundedSender<SourceNews>,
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
    /// What the server said when it last asked for a login.
    challenge: Option<String>,
    /// This is shown to the user once, and then cleared.
    warning: Option<String>,
}

enum McpState {
    Starting,
    Ready { peer: Peer<RoleClient>, offer: Arc<McpOffer> },
    WantsLogin,
    Failed,
}

impl McpServer {
    pub fn start(
        name: String,
        settings: McpServerConfig,
        paths: Arc<Paths>,
        supervisor: Supervisor,
        news: mpsc::UnboundedSender<SourceNews>,
    ) -> Arc<Self> {
        let status = McpStatus {
            state: McpState::Starting,
            lists_wanted: 1,
            lists_finished: 0,
            last_error: None,
            challenge: None,
            warning: None,
        };
        let server = Arc::new_cyclic(|server| Self {
            name,
            client: McpClient::new(server.clone()),
            news,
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

    pub fn address(&self) -> anyhow::Result<McpAddress> {
        McpAddress::of(&self.settings, &self.paths)
    }

    /// Says why a request failed. If the server wants a login, this keeps what it asked for.
    pub fn explain(&self, error: &ServiceError) -> String {
        match (error, login_needed(error)) {
            (_, Some(needed)) => self.want_login(&needed),
            (ServiceError::TransportClosed, _) => closed_message(self.settings.url.is_some()),
            _ => explain(error),
        }
    }

    fn want_login(&self, needed: &LoginNeeded) -> String {
        self.status.send_modify(|status| status.challenge.clone_from(&needed.challenge));
        match self.address() {
            Ok(McpAddress::Http(address)) if address.has_own_authorization() => {
                "it refused the Authorization in its `headers`".into()
            }
            _ => format!("{needed}: /mcp login {}", self.name),
        }
    }

    pub fn challenge(&self) -> Option<String> {
        self.status.borrow().challenge.clone()
    }

    pub fn announce(&self, news: SourceNews) {
        // This fails only during a shutdown.
        self.news.send(news).ok();
    }

    /// Waits up to `limit` for the new start, and returns the lines of [`Self::report`].
    pub async fn restart(&self, limit: Duration) -> String {
        self.status.send_modify(|status| {
            status.state = McpState::Starting;
            status.last_error = status.last_error.take().filter(|_| status.challenge.is_none());
            status.lists_wanted += 1;
        });
        self.restart.notify_one();
        self.wait_for_tools(limit).await;
        self.take_warning();
        self.report()
    }

    pub async fn wait_for_start(&self, limit: Duration) {
        let mut changes = self.status.subscribe();
        let started = changes.wait_for(|status| !matches!(status.state, McpState::Starting));
        self.stop.run_until_cancelled(timeout(limit, started)).await;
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

    /// A server that is not ready offers nothing.
    pub fn offer(&self) -> Arc<McpOffer> {
        if let McpState::Ready { offer, .. } = &self.status.borrow().state { offer.clone() } else { Arc::default() }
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
            McpState::WantsLogin => "not logged in".to_owned(),
            McpState::Ready { offer, .. } => {
                let tools: Vec<_> = offer.tools.iter().map(|tool| tool.name.as_str()).collect();
                let prompts =
                    offer.prompts.iter().map(|prompt| format!("/{}", prompts::command_name(self, &prompt.name)));
                let lists = [tools.join(", "), prompts.collect::<Vec<_>>().join(", ")];
                let lists: String =
                    lists.iter().filter(|list| !list.is_empty()).map(|list| format!("\n  {list}")).collect();
                format!("ready, {}{lists}", text::count(tools.len(), "tool"))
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
                self.fail(&failure, &details);
                self.stop.run_until_cancelled(self.restart.notified()).await;
            }
        }
    }

    /// The details may hold the server's stderr, so they are shown only when the user asks with `/mcp`.
    fn fail(&self, failure: &anyhow::Error, details: &[String]) {
        let (state, cause, ending) = match failure.downcast_ref() {
            Some(needed) => (McpState::WantsLogin, self.want_login(needed), ""),
            None => (McpState::Failed, failure.to_string(), ". See /mcp"),
        };
        self.status.send_modify(|status| {
            status.state = state;
            status.lists_finished = status.lists_wanted;
            status.warning = Some(format!("The MCP server {} failed: {cause}{ending}", self.name));
            status.last_error = Some(details.iter().fold(cause, |text, detail| text + "; " + detail));
        });
        self.announce(SourceNews::CommandsChanged);
    }

    async fn serve(
        self: &Arc<Self>,
        connection: &mut McpConnection,
        slot: &mut Option<McpService>,
    ) -> anyhow::Result<Infallible> {
        let (address, filter) = (self.address()?, ToolFilter::of(&self.settings)?);
        let service = slot.insert(with_start_timeout(connection.open(&address, self.client.clone())).await??);
        let peer = service.peer().clone();
        let follow = async {
            loop {
                self.list(&peer, &filter).await?;
                self.tools_changed.notified().await;
            }
        };
        tokio::select! {
            failure = follow => failure,
            never = self.subscribe(&peer) => match never {},
            () = connection.exited() => Err(anyhow!("it exited")),
        }
    }

    pub fn request_lists(&self) {
        self.status.send_modify(|status| status.lists_wanted += 1);
        self.tools_changed.notify_one();
    }

    /// Fetches the lists. If the first fetch fails, the server has failed. If a later one does, the old lists stay.
    async fn list(&self, peer: &Peer<RoleClient>, filter: &ToolFilter) -> anyhow::Result<()> {
        let wanted = self.status.borrow().lists_wanted;
        let offer = with_start_timeout(McpOffer::fetch(peer, filter)).await.and_then(|offer| {
            offer.map_err(|error| match login_needed(&error) {
                Some(needed) => needed.into(),
                None => anyhow!("it did not list its tools: {}", self.explain(&error)),
            })
        });
        match offer {
            Ok(offer) => {
                let is_news = !offer.problems.is_empty() && offer.problems != self.offer().problems;
                self.status.send_modify(|status| {
                    if is_news {
                        status.last_error = Some(offer.problems.join("; "));
                        status.warning = Some(format!("The MCP server {}: {}", self.name, offer.problems.join("; ")));
                    }
                    status.state = McpState::Ready { peer: peer.clone(), offer: Arc::new(offer) };
                });
                self.announce(SourceNews::CommandsChanged);
            }
            Err(error) if self.peer().is_none() => return Err(error),
            Err(error) => self.record_error(error.to_string()),
        }
        self.status.send_modify(|status| status.lists_finished = status.lists_finished.max(wanted));
        Ok(())
    }

    /// Servers of the protocol without `initialize` tell of changes only when asked to.
    async fn subscribe(&self, peer: &Peer<RoleClient>) -> Infallible {
        let lists = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().resources_list_changed();
        if peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
            && let Ok(mut changes) = peer.listen(lists.build()).await
        {
            while let Ok(Some(_)) = changes.next().await {
                self.request_lists();
            }
        }
        std::future::pending().await
    }
}

fn login_needed(error: &ServiceError) -> Option<LoginNeeded> {
    LoginNeeded::of(error.auth_challenge(), error.is_authorization_required())
}

async fn with_start_timeout<T>(work: impl Future<Output = T>) -> anyhow::Result<T> {
    timeout(START_TIMEOUT, work).await.with_context(|| format!("it did not answer in {} s", START_TIMEOUT.as_secs()))
}
