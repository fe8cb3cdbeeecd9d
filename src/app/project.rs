//! The settings in force: files, environment and flags, with the project's own only once it is trusted.

use std::sync::Arc;

use super::dialog::{StartupDialog, StartupExit};
use crate::app::cli::Cli;
use crate::config::{self, Config, ConfigError, Paths};
use crate::extensions;
use crate::protocol::Event;
use crate::util::disk::blocking;
use crate::workspace::guard::trust::{self, Trust, UntrustedSettings};

/// The config in force for this folder, and whether the project's own files are part of it.
pub struct ProjectSettings {
    pub config: Config,
    pub warnings: Vec<String>,
    /// What trusting the project would switch on; `None` once nothing is held back.
    pub offer: Option<UntrustedSettings>,
    pub is_trusted: bool,
}

impl ProjectSettings {
    /// Blocks.
    pub fn load(cli: &Cli, paths: &Paths) -> Result<Self, ConfigError> {
        let (is_trusted, offer) = match trust::check(paths, extensions::front_matter_hooks(paths)) {
            Trust::NoSettings => (false, None),
            Trust::Untrusted(offer) if !cli.trust => (false, Some(offer)),
            Trust::Untrusted(_) | Trust::Trusted => (true, None),
        };
        Self::with_trust(cli, paths, is_trusted, offer)
    }

    fn with_trust(
        cli: &Cli,
        paths: &Paths,
        is_trusted: bool,
        offer: Option<UntrustedSettings>,
    ) -> Result<Self, ConfigError> {
        let (mut config, warnings) = config::load(paths, is_trusted)?;
        config.model = cli.model.clone().or(config.model);
        config.permissions.mode = cli.mode.unwrap_or(config.permissions.mode);
        config.permissions.allow.extend(cli.net_rules.iter().cloned());
        config.survey.enabled |= cli.survey;
        Ok(Self { config, warnings, offer, is_trusted })
    }

    pub async fn ask_for_trust(
        mut self,
        cli: &Cli,
        paths: &Arc<Paths>,
        dialog: &mut StartupDialog,
    ) -> Result<Self, StartupExit> {
        let Some(offer) = self.offer.take() else { return Ok(self) };
        if !dialog.confirm(format!("{}\nTrust this folder?", offer.to_string().trim_end())).await? {
            self.warnings.push(
                "This folder is not trusted, so its own settings, hooks, commands, agents and MCP servers are \
                 ignored. --trust lets them count."
                    .into(),
            );
            return Ok(self);
        }
        let (cli, paths) = (cli.clone(), paths.clone());
        let (saved, project) = blocking(move || (offer.accept(), Self::with_trust(&cli, &paths, true, None))).await;
        if let Err(error) = saved {
            dialog
                .tell(Event::warning(format!(
                    "The folder is trusted for this run, but that could not be saved: {error}"
                )))
                .await;
        }
        Ok(project?)
    }
}
