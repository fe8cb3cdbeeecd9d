//! One MCP server's life: a task connects, keeps the tool list fresh, and waits for a restart after a failure.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use rmcp::model::SubscriptionFilter;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::link::{Client, GRACE, Link, Service, explain, hung_up};
use super::listing::Listed;
use super::overflow::Overflow;
use super::settings::{self, Address};
use crate::config::{McpServer, Paths};
use crate::process::Supervisor;
use crate::text;

/// For the handshake, and again for the tool list. A first `npx` run downloads the server in this time.
const START_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Server {
    pub name: String,
    pub overflow: Overflow,
    settings: McpServer,
    paths: Arc<Paths>,
    status: watch::Sender<Status>,
    tools_changed: Notify,
    restart: Notify,
    stop: CancellationToken,
    stopped: CancellationToken,
}

struct Status {
    state: State,
    /// How many lists were asked for, by a start or by the server.
    lists_wanted: u64,
    /// How many of those have arrived, failed or used up their wait.
    lists_settled: u64,
    last_error: Option<String>,
    /// For the user, once.
    news: Option<String>,
}

enum State {
    Starting,
    Ready { peer: Peer<RoleClient>, tools: Vec<Arc<Listed>> },
    Failed,
}

impl Server {
    pub fn start(name: String, settings: McpServer, paths: Arc<Paths>, supervisor: Supervisor) -> Arc<Self> {
        let status = Status { state: State::Starting, lists_wanted: 1, lists_settled: 0, last_error: None, news: None };
        let server = Arc::new(Self {
            name,
            overflow: Overflow::new(),
            settings,
            paths: paths.clone(),
            status: watch::Sender::new(status),
            tools_changed: Notify::new(),
            restart: Notify::new(),
            stop: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        tokio::spawn(server.clone().live(Link::new(paths, supervisor, server.overflow.clone())));
        server
    }

    pub fn explain(&self, error: &ServiceError) -> String {
        match error {
            ServiceError::TransportClosed => hung_up(self.settings.url.is_some()),
            _ => explain(error),
        }
    }

    pub fn restart(&self) {
        self.status.send_modify(|status| {
            status.state = State::Starting;
            status.lists_wanted += 1;
        });
        self.restart.notify_one();
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.stopped.cancelled().await;
    }

    /// Waits for a tool list that is on its way, but only once for each.
    pub async fn settle(&self, patience: Duration) {
        let mut changes = self.status.subscribe();
        if timeout(patience, changes.wait_for(|status| status.lists_settled >= status.lists_wanted)).await.is_ok() {
            return;
        }
        self.status.send_modify(|status| {
            status.lists_settled = status.lists_wanted;
            if matches!(status.state, State::Starting) {
                status.news = Some(format!("The MCP server {} is still starting; going on without it", self.name));
            }
        });
    }

    pub fn tools(&self) -> Vec<Arc<Listed>> {
        if let State::Ready { tools, .. } = &self.status.borrow().state { tools.clone() } else { Vec::new() }
    }

    pub fn peer(&self) -> Option<Peer<RoleClient>> {
        if let State::Ready { peer, .. } = &self.status.borrow().state { Some(peer.clone()) } else { None }
    }

    pub fn call_timeout(&self) -> Duration {
        settings::call_timeout(&self.settings)
    }

    pub fn record_error(&self, error: String) {
        self.status.send_modify(|status| match status.state {
            // Why the server went says more than what that did to a call.
            State::Failed => {}
            _ => status.last_error = Some(error),
        });
    }

    pub fn take_news(&self) -> Option<String> {
        let mut news = None;
        self.status.send_modify(|status| news = status.news.take());
        news
    }

    /// Its lines in `/mcp`.
    pub fn report(&self) -> String {
        let status = self.status.borrow();
        let state = match &status.state {
            State::Starting => "starting".to_owned(),
            State::Failed => format!("failed (/mcp restart {})", self.name),
            State::Ready { tools, .. } => {
                let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
                format!("ready, {}\n  {}", text::count(names.len(), "tool"), names.join(", "))
            }
        };
        let error = status.last_error.as_ref().map(|error| format!("\n  last error: {error}"));
        format!("{}: {}{}", self.name, state.trim_end(), error.unwrap_or_default())
    }

    async fn live(self: Arc<Self>, mut link: Link) {
        let _stopped = self.stopped.clone().drop_guard();
        while !self.stop.is_cancelled() {
            self.status.send_modify(|status| status.state = State::Starting);
            let mut service = None;
            let failure = tokio::select! {
                biased;
                () = self.stop.cancelled() => None,
                () = self.restart.notified() => None,
                excess = self.overflow.next() => Some(anyhow!(excess)),
                Err(failure) = self.serve(&mut link, &mut service) => Some(failure),
            };
            if let Some(mut service) = service {
                service.close_with_timeout(GRACE).await.ok();
            }
            let details = link.close().await;
            if let Some(failure) = failure {
                self.fail(&failure.to_string(), &details);
                self.stop.run_until_cancelled(self.restart.notified()).await;
            }
        }
    }

    /// The details may hold the server's stderr, so they are shown only when the user asks with `/mcp`.
    fn fail(&self, cause: &str, details: &[String]) {
        self.status.send_modify(|status| {
            status.state = State::Failed;
            status.lists_settled = status.lists_wanted;
            status.news = Some(format!("The MCP server {} failed: {cause}. See /mcp", self.name));
            status.last_error = Some(details.iter().fold(cause.to_owned(), |text, detail| text + "; " + detail));
        });
    }

    async fn serve(self: &Arc<Self>, link: &mut Link, slot: &mut Option<Service>) -> anyhow::Result<Infallible> {
        let address = Address::of(&self.settings, &self.paths)?;
        let this = self.clone();
        let client = Client(Arc::new(move || this.want_list()));
        let service = slot.insert(in_time(link.open(&address, client)).await??);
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
            () = link.exited() => Err(anyhow!("it exited")),
        }
    }

    fn want_list(&self) {
        self.status.send_modify(|status| status.lists_wanted += 1);
        self.tools_changed.notify_one();
    }

    /// Only a first list that fails is the server's end; after a later one, the old tools stay.
    async fn list(&self, peer: &Peer<RoleClient>) -> anyhow::Result<()> {
        let wanted = self.status.borrow().lists_wanted;
        let tools = match in_time(peer.list_all_tools()).await {
            Ok(Ok(mut tools)) => {
                tools.sort_by(|a, b| a.name.cmp(&b.name));
                tools.dedup_by(|a, b| a.name == b.name);
                Ok(tools.into_iter().map(|tool| Arc::new(Listed::from(tool))).collect())
            }
            Ok(Err(_)) if peer.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) => Ok(Vec::new()),
            Ok(Err(error)) => Err(anyhow!("it did not list its tools: {}", self.explain(&error))),
            Err(error) => Err(error),
        };
        match tools {
            Ok(tools) => self.status.send_modify(|status| status.state = State::Ready { peer: peer.clone(), tools }),
            Err(error) if self.peer().is_none() => return Err(error),
            Err(error) => self.record_error(error.to_string()),
        }
        self.status.send_modify(|status| status.lists_settled = status.lists_settled.max(wanted));
        Ok(())
    }

    /// Servers of the protocol without `initialize` tell of changes only when asked to.
    async fn subscribe(&self, peer: &Peer<RoleClient>) -> Infallible {
        if peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
            && let Ok(mut changes) = peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
        {
            while let Ok(Some(_)) = changes.next().await {
                self.want_list();
            }
        }
        std::future::pending().await
    }
}

async fn in_time<T>(work: impl Future<Output = T>) -> anyhow::Result<T> {
    timeout(START_TIMEOUT, work).await.with_context(|| format!("it did not answer in {} s", START_TIMEOUT.as_secs()))
}
