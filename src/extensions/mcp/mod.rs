//! This module starts MCP servers in the background, and offers their tools to the model.

mod connection;
mod listing;
mod overflow;
mod server;
mod settings;
mod tool;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;

use self::server::McpServer;
use self::tool::McpTool;
use super::sources::SourceLoader;
use crate::agent::plugin::ToolSource;
use crate::config::{Config, Paths};
use crate::tools::Tool;
use crate::workspace::process::Supervisor;

/// How long a request waits for a server that is starting, or whose tools have changed.
const TOOL_LIST_WAIT: Duration = Duration::from_secs(3);

/// These are all the configured MCP servers.
pub struct McpServers(Vec<Arc<McpServer>>);

impl McpServers {
    pub fn start(paths: &Arc<Paths>, config: &Config, supervisor: &Supervisor, sources: &mut SourceLoader) -> Self {
        let servers = settings::load(config, sources).into_iter();
        Self(
            servers
                .map(|(name, settings)| McpServer::start(name, settings, paths.clone(), supervisor.clone()))
                .collect(),
        )
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn usage(&self) -> String {
        let names: Vec<_> = self.0.iter().map(|server| server.name.as_str()).collect();
        format!("Usage: /mcp [restart NAME]. The servers are: {}", names.join(", "))
    }

    async fn restart(&self, name: &str) -> String {
        let exact = self.0.iter().find(|server| server.name == name);
        let Some(server) = exact.or_else(|| self.0.iter().find(|server| server.name.eq_ignore_ascii_case(name))) else {
            return self.usage();
        };
        server.restart();
        server.wait_for_tools(TOOL_LIST_WAIT).await;
        server.take_warning();
        server.report()
    }
}

#[async_trait]
impl ToolSource for McpServers {
    async fn tools(&self) -> (Vec<Arc<dyn Tool>>, Vec<String>) {
        join_all(self.0.iter().map(|server| server.wait_for_tools(TOOL_LIST_WAIT))).await;
        let (mut tools, mut taken) = (Vec::<Arc<dyn Tool>>::new(), HashSet::new());
        for server in &self.0 {
            for listed in server.tools() {
                let name = listing::wire_name(&server.name, &listed.name, &taken);
                taken.insert(name.clone());
                tools.push(Arc::new(McpTool { name, server: server.clone(), listed }));
            }
        }
        (tools, self.0.iter().filter_map(|server| server.take_warning()).collect())
    }

    async fn control(&self, arguments: &str) -> String {
        let arguments = arguments.trim();
        let (action, name) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
        match action.to_lowercase().as_str() {
            "" | "list" => self.0.iter().map(|server| server.report()).collect::<Vec<_>>().join("\n"),
            "restart" | "reconnect" => self.restart(name.trim()).await,
            _ => self.usage(),
        }
    }

    async fn shut_down(&self) {
        join_all(self.0.iter().map(|server| server.stop())).await;
    }
}
