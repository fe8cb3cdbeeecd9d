//! `/mcp`.

use crate::engine::Engine;
use crate::engine::commands::Aside;
use crate::protocol::Event;

impl Engine {
    pub(super) fn control_mcp(&mut self, words: Option<String>) {
        let Some(servers) = self.kit.plugins.tools.clone() else {
            return self.list("No MCP servers. Add one under [mcp.NAME] in the config file, or in .mcp.json.");
        };
        let words = words.unwrap_or_default();
        self.asides.spawn(async move { Aside::Show(Event::Listing(servers.control(&words).await)) });
    }
}
