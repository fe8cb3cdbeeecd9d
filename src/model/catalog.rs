//! This module finds the server for a model's name, among built-in providers, configured ones and `--base-url`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::join_all;

use super::body::merge;
use super::client::{Model, ModelMemory};
use super::effort::EffortError;
use super::endpoint::{self, Endpoint, SetupError};
use super::known::KnownModel;
use super::prices::PriceList;
use super::providers::{BUILT_IN, Vendor};
use super::window::ContextWindow;
use super::{local, prices, server_info};
use crate::config::{Config, ModelSettings, Price, Provider, variable};
use crate::protocol::Api;
use crate::util::sync::lock;
use crate::util::text::nearest;

const DIRECT_KEY_VARIABLE: &str = "STEERLINE_API_KEY";

/// This is the server that `--base-url` names.
#[derive(Clone, Debug)]
pub struct DirectServer {
    pub base_url: String,
    pub api: Api,
}

/// This holds every known provider and price, and turns a model's name into a [`Model`].
#[derive(Clone)]
pub struct Catalog {
    providers: BTreeMap<String, ProviderEntry>,
    direct: Option<Result<Arc<Endpoint>, SetupError>>,
    /// The model that steerline started with.
    chosen: Option<String>,
    prices: BTreeMap<String, Price>,
    models: BTreeMap<String, ModelSettings>,
    /// By full name, so that a task that names a model knows what earlier requests have shown.
    memories: Arc<Mutex<BTreeMap<String, Arc<ModelMemory>>>>,
    /// Where key commands run.
    pub folder: PathBuf,
    /// Whether the user has asked to see reasoning in full.
    pub shows_reasoning: bool,
}

/// This is a provider's settings, with the endpoint that is made from them on first use.
#[derive(Clone, Default)]
struct ProviderEntry {
    /// Its table in the config.
    settings: Option<Provider>,
    endpoint: OnceLock<Result<Arc<Endpoint>, SetupError>>,
}

/// This is a model that steerline could start with when none is configured.
pub struct DiscoveredModel {
    pub name: String,
    /// How it was found, such as `OPENAI_API_KEY is set`.
    pub reason: String,
}

/// This says why a model's name leads to no usable server.
#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error("`{name}` is not PROVIDER/MODEL, or a model that steerline knows. The providers are {}.", .known.join(", "))]
    Unqualified { name: String, known: Vec<String> },
    #[error("There is no provider `{name}`. Did you mean `{nearest}`?")]
    Misspelt { name: String, nearest: String },
    #[error("There is no provider `{name}`. Add [providers.{name}] to the config, or use one of {}.", .known.join(", "))]
    Unknown { name: String, known: Vec<String> },
    #[error("`same_as` of {model} is `{name}`, which is not a model that steerline knows.")]
    NotSameAs { model: String, name: String },
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(transparent)]
    Effort(#[from] EffortError),
}

impl Catalog {
    pub fn new(config: &Config, direct: Option<DirectServer>) -> Self {
        let built_in = BUILT_IN.iter().map(|provider| (provider.name.to_owned(), ProviderEntry::default()));
        let configured = config.providers.iter().map(|(name, settings)| {
            (name.clone(), ProviderEntry { settings: Some(settings.clone()), ..ProviderEntry::default() })
        });
        Self {
            providers: built_in.chain(configured).collect(),
            direct: direct.map(|direct| direct.endpoint().map(Arc::new)),
            chosen: config.model.clone(),
            prices: config.prices.clone(),
            models: config.models.clone(),
            memories: Arc::default(),
            folder: ".".into(),
            shows_reasoning: false,
        }
    }

    /// Takes `PROVIDER/MODEL`, or the bare name of a model at `--base-url` or in the catalogue.
    pub fn resolve(&self, name: &str) -> Result<Model, ResolveError> {
        let name = name.trim();
        let parts = name.split_once('/').filter(|(_, id)| !id.is_empty());
        // Model names at `--base-url` may hold slashes too. So a name selects another provider only if that provider
        // is in the config, and the name is not the one that steerline started with.
        let leaves_direct =
            self.chosen.as_deref() != Some(name) && parts.is_some_and(|(provider, _)| self.is_configured(provider));
        let (endpoint, id) = match (&self.direct, parts) {
            (Some(direct), _) if !leaves_direct && !name.is_empty() => (direct.clone()?, name),
            (_, Some((provider, id))) => (self.endpoint(provider)?, id),
            (_, None) => {
                let unqualified = || ResolveError::Unqualified { name: name.to_owned(), known: self.names() };
                (self.endpoint(KnownModel::named(name).ok_or_else(unqualified)?.provider)?, name)
            }
        };
        let name = endpoint.name_of(id);
        let settings = settings_of(self.models.get(&name).or(self.models.get(id)), &endpoint.settings);
        let known = match &settings.same_as {
            Some(other) => {
                let unknown = || ResolveError::NotSameAs { model: name.clone(), name: other.clone() };
                Some(KnownModel::served_as(Vendor::Unknown, other).ok_or_else(unknown)?)
            }
            None => KnownModel::served_as(endpoint.vendor, id),
        };
        let configured_price = self.prices.get(&name).or(self.prices.get(id));
        let mut memories = lock(&self.memories);
        Ok(Model {
            memory: memories.entry(name.clone()).or_default().clone(),
            name: name.into(),
            id: id.into(),
            known,
            prices: configured_price
                .map(|&base| PriceList { base, long: None })
                .or(known.and_then(|known| known.prices)),
            window: Arc::new(ContextWindow::default()),
            settings: Arc::new(settings),
            chosen_effort: None,
            max_retries: endpoint.settings.max_retries,
            shows_reasoning: self.shows_reasoning,
            endpoint,
        })
    }

    /// The models of every provider that has a key or a table, and of local servers that answer.
    pub async fn list(&self) -> Vec<String> {
        let in_use = self.providers.keys().filter(|name| self.is_configured(name) || self.is_usable_unconfigured(name));
        let endpoints =
            self.direct.iter().flatten().cloned().chain(in_use.filter_map(|name| self.endpoint_or_log(name)));
        join_all(endpoints.map(|endpoint| async move {
            let mut ids = server_info::models(&endpoint).await.unwrap_or_default();
            if ids.is_empty() {
                ids.extend(endpoint.default_model().map(str::to_owned));
            }
            ids.iter().map(|id| endpoint.name_of(id)).collect::<Vec<_>>()
        }))
        .await
        .concat()
    }

    /// What could be used with no model set: the models at `--base-url`; else one for each provider with a key or a
    /// table; else those of local servers that are running. With none, a provider that is set up wrongly is the error.
    pub async fn discover(&self) -> Result<Vec<DiscoveredModel>, ResolveError> {
        if let Some(direct) = &self.direct {
            return Ok(offered_models(&*direct.clone()?).await);
        }
        let in_use = self.providers.keys().filter(|name| self.is_configured(name) || self.is_usable_unconfigured(name));
        let (chosen, others): (Vec<_>, Vec<_>) = in_use
            .filter_map(|name| Some((name, self.endpoint_or_log(name)?)))
            .partition(|(name, endpoint)| self.is_configured(name) || endpoint.vendor.is_hosted());
        for group in [chosen, others] {
            let found: Vec<_> = join_all(group.iter().map(|(_, endpoint)| offered_models(endpoint)))
                .await
                .into_iter()
                .flatten()
                .collect();
            if !found.is_empty() {
                return Ok(found);
            }
        }
        let mistake = self.providers.keys().find_map(|name| match self.endpoint(name) {
            Err(ResolveError::Setup(SetupError::NoKey { .. })) if !self.is_configured(name) => None,
            outcome => outcome.err(),
        });
        mistake.map_or(Ok(Vec::new()), Err)
    }

    /// Adds the llama-server that steerline started, as the provider `local`.
    pub fn add_local(&mut self, server: &local::LocalServer) {
        let entry = ProviderEntry { settings: Some(Provider::default()), endpoint: Ok(server.endpoint.clone()).into() };
        self.providers.insert(local::PROVIDER.to_owned(), entry);
        self.prices.entry(server.model_name()).or_insert(prices::FREE);
    }

    /// Every variable that may hold a provider's key.
    pub fn key_variables(&self) -> Vec<String> {
        let built_in = BUILT_IN.iter().flat_map(|provider| provider.key_variables).copied();
        let tables = self.providers.values().filter_map(|entry| entry.settings.as_ref());
        let configured: Vec<_> = tables.flat_map(endpoint::key_variables).collect();
        let all = built_in.chain(configured.iter().map(String::as_str)).chain([DIRECT_KEY_VARIABLE]).map(str::trim);
        all.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }

    fn is_configured(&self, provider: &str) -> bool {
        self.providers.get(provider).is_some_and(|entry| entry.settings.is_some())
    }

    /// Whether a built-in provider can be used with no table in the config, because its key is set or it is
    /// self-hosted.
    fn is_usable_unconfigured(&self, provider: &str) -> bool {
        let is_usable = |endpoint: Arc<Endpoint>| endpoint.has_key || !endpoint.vendor.is_hosted();
        self.direct.is_none() && self.endpoint(provider).is_ok_and(is_usable)
    }

    fn names(&self) -> Vec<String> {
        self.providers.keys().cloned().collect()
    }

    /// A search through all providers skips one that is set up wrongly.
    fn endpoint_or_log(&self, name: &str) -> Option<Arc<Endpoint>> {
        // The error is left out, since a key that was pasted where a name belongs would be in it.
        self.endpoint(name)
            .inspect_err(|_| tracing::warn!(provider = name, "skipped a provider that is set up wrongly"))
            .ok()
    }

    fn endpoint(&self, name: &str) -> Result<Arc<Endpoint>, ResolveError> {
        let Some(entry) = self.providers.get(name) else {
            return Err(match nearest(name, self.providers.keys().map(String::as_str)) {
                Some(nearest) => ResolveError::Misspelt { name: name.to_owned(), nearest: nearest.to_owned() },
                None => ResolveError::Unknown { name: name.to_owned(), known: self.names() },
            });
        };
        let set_up =
            || Endpoint::of_provider(name, entry.settings.clone().unwrap_or_default(), &self.folder).map(Arc::new);
        Ok(entry.endpoint.get_or_init(set_up).clone()?)
    }
}

/// Fills in a model's table from its provider's. Their `extra_body` tables are merged, and their `omit` lists joined.
fn settings_of(own: Option<&ModelSettings>, provider: &Provider) -> ModelSettings {
    let own = own.cloned().unwrap_or_default();
    let mut extra_body = provider.extra_body.clone();
    merge(&mut extra_body, &own.extra_body);
    ModelSettings {
        context_window: own.context_window.or(provider.context_window),
        max_output_tokens: own.max_output_tokens.or(provider.max_output_tokens),
        reasoning_effort: own.reasoning_effort.or(provider.reasoning_effort.clone()),
        extra_body,
        omit: [own.omit, provider.omit.clone()].concat(),
        ..own
    }
}

/// Lists a server's candidates for a first run: a hosted provider's default model, or all that any other server has.
async fn offered_models(endpoint: &Endpoint) -> Vec<DiscoveredModel> {
    let usual = endpoint.default_model();
    // A base-URL variable may lead to a server that lacks the default.
    let listed = match usual {
        Some(_) if endpoint.is_official() => Vec::new(),
        _ => server_info::models(endpoint).await.unwrap_or_default(),
    };
    let ids = match usual {
        Some(usual) if listed.is_empty() || listed.iter().any(|id| id == usual) => vec![usual.to_owned()],
        Some(_) => listed.into_iter().take(1).collect(),
        None => listed,
    };
    let reason = match &endpoint.key_source {
        Some(variable) if endpoint.has_key && usual.is_some() => format!("{variable} is set"),
        _ => format!("served at {}", endpoint.address()),
    };
    ids.iter().map(|id| DiscoveredModel { name: endpoint.name_of(id), reason: reason.clone() }).collect()
}

impl DirectServer {
    fn endpoint(self) -> Result<Endpoint, SetupError> {
        let url = endpoint::parse_url(&self.base_url, "--base-url")?;
        let settings = Provider { api: Some(self.api), ..Provider::default() };
        let key = variable(DIRECT_KEY_VARIABLE);
        Endpoint::new(None, None, url, settings, Some(DIRECT_KEY_VARIABLE.to_owned()), key)
    }
}
