//! This module decides which model a conversation starts with: the configured one, a discovered one, or a local one.

use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::dialog::{StartupDialog, StartupExit};
use crate::app::cli::Cli;
use crate::config::{self, Config, Paths};
pub use crate::model::local::LocalServer;
use crate::model::local::{self, LocalError, LocalPlan, SetupListener};
use crate::model::{Catalog, DirectServer, DiscoveredModel, Model, ResolveError};
use crate::protocol::{Activity, Event, Status};
use crate::util::disk::blocking;
use crate::workspace::process::Supervisor;

const MAX_OFFERED: usize = 30;

/// This is the model that a conversation starts with, and the local server if one was started for it.
pub struct ChosenModel {
    pub catalog: Catalog,
    pub model: Model,
    pub local: Option<LocalServer>,
}

pub async fn choose(
    cli: &Cli,
    config: &Config,
    paths: &Arc<Paths>,
    supervisor: &Supervisor,
    dialog: &mut StartupDialog,
) -> Result<ChosenModel, StartupExit> {
    let mut catalog = catalog(cli, config, paths);
    let name = match &config.model {
        _ if wants_local(cli, config) => None,
        Some(name) => Some(name.clone()),
        None => find(cli, &catalog, config, paths, dialog).await?,
    };
    if let Some(name) = name {
        return Ok(ChosenModel { model: resolve(cli, &catalog, &name)?, catalog, local: None });
    }
    let server = start_local(plan(config, paths).await?, supervisor, dialog).await?;
    catalog.add_local(&server);
    Ok(ChosenModel { model: resolve(cli, &catalog, &server.model_name())?, catalog, local: Some(server) })
}

pub fn catalog(cli: &Cli, config: &Config, paths: &Paths) -> Catalog {
    let direct = cli.base_url.clone().map(|base_url| DirectServer { base_url, api: cli.api.unwrap_or_default() });
    let mut catalog = Catalog::new(config, direct);
    catalog.folder.clone_from(&paths.cwd);
    catalog.shows_reasoning = cli.verbose || cli.json;
    catalog
}

/// The model of that name, with the effort of `--effort`.
pub fn resolve(cli: &Cli, catalog: &Catalog, name: &str) -> Result<Model, ResolveError> {
    let model = catalog.resolve(name)?;
    Ok(match &cli.effort {
        Some(level) => model.with_effort(level)?,
        None => model,
    })
}

/// Whether to start a local server. The model name `local` asks for one, unless the user has a provider of that name.
pub fn wants_local(cli: &Cli, config: &Config) -> bool {
    let provider = config.model.as_deref().and_then(|name| name.trim().split('/').next());
    let is_taken = cli.base_url.is_some() || config.providers.contains_key(local::PROVIDER);
    cli.local || (provider == Some(local::PROVIDER) && !is_taken)
}

pub async fn plan(config: &Config, paths: &Paths) -> Result<LocalPlan, LocalError> {
    let (settings, paths) = (config.local.clone(), paths.clone());
    blocking(move || LocalPlan::new(&settings, &paths)).await
}

pub fn no_model_advice(cli: &Cli, paths: &Paths) -> String {
    if cli.base_url.is_some() {
        return "No model is set, and --base-url leads to no list of models. Check it, or add --model NAME.".into();
    }
    format!(
        "No model is set, and none was found. Do one of these:
  set a key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY
  start Ollama, llama.cpp or vLLM, with a model, on its usual port
  give --base-url URL --model NAME, for any other server
  give --local, to download a model and run it on this machine
  set model = \"PROVIDER/MODEL\" in {}",
        paths.config_file.display()
    )
}

/// Returns the name of a discovered model, or `None` if the user has agreed to run a local one.
async fn find(
    cli: &Cli,
    catalog: &Catalog,
    config: &Config,
    paths: &Paths,
    dialog: &mut StartupDialog,
) -> Result<Option<String>, StartupExit> {
    let mut found = dialog.wait_for(catalog.discover()).await??;
    found.truncate(MAX_OFFERED);
    let give_up = || StartupExit::Error(no_model_advice(cli, paths));
    let describe = |found: &DiscoveredModel| format!("{} ({})", found.name, found.reason);
    match &found[..] {
        [] if cli.base_url.is_some() || !dialog.can_ask => Err(give_up()),
        [] => {
            let needs = plan(config, paths).await?.downloads();
            let cost = needs.map(|needs| format!("A local model needs a download: {needs}.\n")).unwrap_or_default();
            let offer =
                format!("No model is set, and no key or running server was found.\n{cost}Run a model on this machine?");
            if !dialog.confirm(offer).await? {
                return Err(give_up());
            }
            if !config.providers.contains_key(local::PROVIDER) {
                save(local::PROVIDER, paths, dialog).await;
            }
            Ok(None)
        }
        [_, _, ..] if dialog.can_ask => {
            let items: Vec<_> = found.iter().map(describe).collect();
            let picked = dialog.pick("No model is set. Which of these should steerline use?", &items).await?;
            let name = &found
                [picked.ok_or_else(|| StartupExit::Error("No model was picked. --model names one.".into()))?]
            .name;
            // A bare name means nothing without its --base-url.
            if cli.base_url.is_none() {
                save(name, paths, dialog).await;
            }
            Ok(Some(name.clone()))
        }
        [first, ..] => {
            dialog.tell(Event::info(format!("Using {}. --model picks another.", describe(first)))).await;
            Ok(Some(first.name.clone()))
        }
    }
}

async fn save(name: &str, paths: &Paths, dialog: &StartupDialog) {
    let (file, value) = (paths.config_file.clone(), name.to_owned());
    let event = match blocking(move || config::save(&file, &["model"], value)).await {
        Ok(()) => Event::info(format!("Saved model = {name:?} in {}.", paths.config_file.display())),
        Err(error) => Event::warning(format!("The choice was not saved: {error}")),
    };
    dialog.tell(event).await;
}

async fn start_local(
    plan: LocalPlan,
    supervisor: &Supervisor,
    dialog: &mut StartupDialog,
) -> Result<LocalServer, StartupExit> {
    let cancel = CancellationToken::new();
    let mut events = SetupEvents { events: dialog.events(), cancel: cancel.clone() };
    let mut start = pin!(plan.start(supervisor, &mut events, &cancel));
    let halt = match dialog.wait_for(&mut start).await {
        Ok(started) => return Ok(started?),
        Err(halt) => halt,
    };
    cancel.cancel();
    if let Ok(server) = start.await {
        server.stop().await;
    }
    dialog.tell(Event::info(LocalError::Cancelled.to_string())).await;
    Err(halt)
}

/// This passes the local model's progress to the front end, until a cancel.
struct SetupEvents {
    events: mpsc::Sender<Event>,
    cancel: CancellationToken,
}

impl SetupEvents {
    async fn show(&self, event: Event) {
        let _ = self.cancel.run_until_cancelled(self.events.send(event)).await;
    }
}

#[async_trait]
impl SetupListener for SetupEvents {
    async fn on_status(&mut self, text: String) {
        // A status takes the last download's bar off the screen.
        self.show(Event::Status(Status { activity: Activity::Working, ..Status::default() })).await;
        self.show(Event::info(text)).await;
    }

    async fn on_download(&mut self, label: &str, done: u64, total: u64) {
        self.show(Event::Progress { label: label.to_owned(), done, total }).await;
    }
}
