//! Decides which model a conversation starts with.

use std::sync::Arc;

use super::dialog::{Dialog, Halt};
use crate::cli::Cli;
use crate::config::{Config, Paths};
use crate::model::{Catalog, Direct, Model};
use crate::process::Supervisor;

pub struct Chosen {
    pub catalog: Catalog,
    pub model: Model,
    pub local: Option<LocalServer>,
}

pub enum LocalServer {}

impl LocalServer {
    pub async fn stop(self) {}
}

pub async fn choose(
    cli: &Cli,
    config: &Config,
    paths: &Arc<Paths>,
    _: &Supervisor,
    _: &mut Dialog,
) -> Result<Chosen, Halt> {
    let direct = cli.base_url.clone().map(|base_url| Direct { base_url, api: cli.api.unwrap_or_default() });
    let catalog = Catalog::new(config, direct);
    let Some(name) = &config.model else {
        return Err(Halt::Error(format!(
            "No model is set. Give --model PROVIDER/MODEL, or --base-url URL with --model NAME, or set `model` in {}.",
            paths.config_file.display()
        )));
    };
    Ok(Chosen { model: catalog.resolve(name)?, catalog, local: None })
}
