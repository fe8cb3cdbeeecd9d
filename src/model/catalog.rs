//! From a model's name to its server: built-in providers, the config's, and `--base-url`.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;

use super::endpoint::{self, Endpoint, SetupError};
use super::providers::BUILT_IN;
use super::window::Window;
use super::{Model, local, prices, served};
use crate::config::{Config, Price, Provider, variable};
use crate::protocol::Api;
use crate::text::nearest;

const DIRECT_KEY_VARIABLE: &str = "STEERLINE_API_KEY";

/// A server given on the command line.
#[derive(Clone, Debug)]
pub struct Direct {
    pub base_url: String,
    pub api: Api,
}

#[derive(Clone)]
pub struct Catalog {
    providers: BTreeMap<String, Entry>,
    direct: Option<Result<Arc<Endpoint>, SetupError>>,
    /// The model that steerline started with.
    chosen: Option<String>,
    prices: BTreeMap<String, Price>,
}

#[derive(Clone, Default)]
struct Entry {
    /// Its table in the config.
    settings: Option<Provider>,
    endpoint: OnceLock<Result<Arc<Endpoint>, SetupError>>,
}

/// A model that a first run could use.
pub struct Found {
    pub name: String,
    /// How it was found, such as `OPENAI_API_KEY is set`.
    pub because: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error("`{name}` is not PROVIDER/MODEL. The providers are {}.", .known.join(", "))]
    Unqualified { name: String, known: Vec<String> },
    #[error("There is no provider `{name}`. Did you mean `{nearest}`?")]
    Misspelt { name: String, nearest: String },
    #[error("There is no provider `{name}`. Add [providers.{name}] to the config, or use one of {}.", .known.join(", "))]
    Unknown { name: String, known: Vec<String> },
    #[error(transparent)]
    Setup(#[from] SetupError),
}

impl Catalog {
    pub fn new(config: &Config, direct: Option<Direct>) -> Self {
        let built_in = BUILT_IN.iter().map(|provider| (provider.name.to_owned(), Entry::default()));
        let configured = config
            .providers
            .iter()
            .map(|(name, settings)| (name.clone(), Entry { settings: Some(settings.clone()), ..Entry::default() }));
        Self {
            providers: built_in.chain(configured).collect(),
            direct: direct.map(|direct| direct.endpoint().map(Arc::new)),
            chosen: config.model.clone(),
            prices: config.prices.clone(),
        }
    }

    /// Takes `PROVIDER/MODEL`, or the bare name of a model at `--base-url`.
    pub fn resolve(&self, name: &str) -> Result<Model, ResolveError> {
        let name = name.trim();
        let parts = name.split_once('/').filter(|(_, id)| !id.is_empty());
        // Bare names have slashes too, so only the user's own tables can take one from `--base-url`.
        let leaves_direct =
            self.chosen.as_deref() != Some(name) && parts.is_some_and(|(provider, _)| self.is_configured(provider));
        let (endpoint, id) = match (&self.direct, parts) {
            (Some(direct), _) if !leaves_direct && !name.is_empty() => (direct.clone()?, name),
            (_, Some((provider, id))) => (self.endpoint(provider)?, id),
            (_, None) => return Err(ResolveError::Unqualified { name: name.to_owned(), known: self.names() }),
        };
        let configured_price = self.prices.get(name).or(self.prices.get(id)).copied();
        Ok(Model {
            name: name.into(),
            id: id.into(),
            price: configured_price.or_else(|| prices::built_in(endpoint.vendor, id)),
            window: Arc::new(Window::default()),
            alternates: Arc::default(),
            endpoint,
        })
    }

    /// The models of every provider that has a key or a table, and of local servers that answer.
    pub async fn list(&self) -> Vec<String> {
        let in_use = self.providers.keys().filter(|name| self.is_configured(name) || self.is_at_hand(name));
        let endpoints = self.direct.iter().flatten().cloned().chain(in_use.filter_map(|name| self.endpoint(name).ok()));
        join_all(endpoints.map(|endpoint| async move {
            let mut ids = served::models(&endpoint).await.unwrap_or_default();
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
    pub async fn discover(&self) -> Result<Vec<Found>, ResolveError> {
        if let Some(direct) = &self.direct {
            return Ok(offers(&*direct.clone()?).await);
        }
        let endpoints = self.providers.keys().filter_map(|name| Some((name, self.endpoint(name).ok()?)));
        let (chosen, others): (Vec<_>, Vec<_>) = endpoints
            .filter(|(name, _)| self.is_configured(name) || self.is_at_hand(name))
            .partition(|(name, endpoint)| self.is_configured(name) || endpoint.vendor.is_hosted());
        for group in [chosen, others] {
            let found: Vec<_> =
                join_all(group.iter().map(|(_, endpoint)| offers(endpoint))).await.into_iter().flatten().collect();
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

    /// Makes the managed server a provider.
    pub fn add_local(&mut self, server: &local::Server) {
        let entry = Entry { settings: Some(Provider::default()), endpoint: Ok(server.endpoint.clone()).into() };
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

    /// Whether a built-in provider is worth asking with no table of its own.
    fn is_at_hand(&self, provider: &str) -> bool {
        let is_usable = |endpoint: Arc<Endpoint>| endpoint.has_key || !endpoint.vendor.is_hosted();
        self.direct.is_none() && self.endpoint(provider).is_ok_and(is_usable)
    }

    fn names(&self) -> Vec<String> {
        self.providers.keys().cloned().collect()
    }

    fn endpoint(&self, name: &str) -> Result<Arc<Endpoint>, ResolveError> {
        let Some(entry) = self.providers.get(name) else {
            return Err(match nearest(name, self.providers.keys().map(String::as_str)) {
                Some(nearest) => ResolveError::Misspelt { name: name.to_owned(), nearest: nearest.to_owned() },
                None => ResolveError::Unknown { name: name.to_owned(), known: self.names() },
            });
        };
        let set_up = || Endpoint::of_provider(name, entry.settings.clone().unwrap_or_default()).map(Arc::new);
        Ok(entry.endpoint.get_or_init(set_up).clone()?)
    }
}

/// A hosted provider offers its default model, and any other server what it has.
async fn offers(endpoint: &Endpoint) -> Vec<Found> {
    let usual = endpoint.default_model();
    // A base-URL variable may lead to a server that lacks the default.
    let listed = match usual {
        Some(_) if endpoint.is_vendors_own() => Vec::new(),
        _ => served::models(endpoint).await.unwrap_or_default(),
    };
    let ids = match usual {
        Some(usual) if listed.is_empty() || listed.iter().any(|id| id == usual) => vec![usual.to_owned()],
        Some(_) => listed.into_iter().take(1).collect(),
        None => listed,
    };
    let because = match &endpoint.key_variable {
        Some(variable) if endpoint.has_key && usual.is_some() => format!("{variable} is set"),
        _ => format!("served at {}", endpoint.address()),
    };
    ids.iter().map(|id| Found { name: endpoint.name_of(id), because: because.clone() }).collect()
}

impl Direct {
    fn endpoint(self) -> Result<Endpoint, SetupError> {
        let url = endpoint::parse_url(&self.base_url, "--base-url")?;
        let settings = Provider { api: Some(self.api), ..Provider::default() };
        let key = variable(DIRECT_KEY_VARIABLE);
        Endpoint::new(None, None, url, settings, Some(DIRECT_KEY_VARIABLE.to_owned()), key)
    }
}
