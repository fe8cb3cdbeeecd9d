//! `/mcp`.

use crate::engine::Engine;
use crate::engine::slow_command::OnCancel;

impl Engine {
    pub(super) fn control_mcp(&mut self, words: Option<String>) {
        let Some(servers) = self.services.plugins.tools.clone() else {
            return self.list("No MCP servers. Add one under [mcp.NAME] in the config file, or in .mcp.json.");
        };
        let words = words.unwrap_or_default();
        self.after(async move { servers.control(&words).await }, OnCancel::Abandon, Self::list);
    }
}
