//! Whether the user has agreed to a project's own config, hooks, servers, commands and agents.

use crate::config::Paths;

pub enum Trust {
    Nothing,
    Trusted,
    Untrusted(Offer),
}

pub struct Offer(String);

impl std::fmt::Display for Offer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Offer {
    pub fn accept(&self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Blocks.
pub fn check(_paths: &Paths) -> Trust {
    Trust::Nothing
}
