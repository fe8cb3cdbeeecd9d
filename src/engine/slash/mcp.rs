//! This module is `/mcp`, and passes on the news of MCP servers.

use crate::agent::plugin::{Plugins, SourceNews};
use crate::engine::Engine;
use crate::engine::slow_command::OnCancel;
use crate::protocol::Event;

impl Engine {
    pub(in crate::engine) fn control_mcp(&mut self, words: Option<String>) {
        let Some(servers) = self.services.plugins.tools.clone() else {
            return self.list("No MCP servers. Add one under [mcp.NAME] in the config file, or in .mcp.json.");
        };
        let words = words.unwrap_or_default();
        self.after(async move { servers.control(&words).await }, OnCancel::Abandon, Self::list);
    }

    pub(in crate::engine) fn take_mcp_news(&mut self, news: SourceNews) {
        match news {
            SourceNews::Notice(text) => self.tell(text),
            SourceNews::CommandsChanged => {
                let commands = self.services.plugins.commands.as_ref().map(|commands| commands.list());
                self.outbox.push(Event::CommandsChanged(commands.unwrap_or_default()));
            }
        }
    }

    /// Waits for news of the servers, if there are any. Safe to drop.
    pub(in crate::engine) async fn mcp_news(plugins: &Plugins) -> Option<SourceNews> {
        plugins.tools.as_ref()?.news().await
    }
}
