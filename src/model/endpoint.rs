//! This module holds one provider's address, key and settings. No other module sees the key.

use std::cell::RefCell;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response};
use tokio::sync::OnceCell;
use url::Url;

use super::dialect::{self, Dialect};
use super::error::RequestError;
use super::http;
use super::key_command::KeyCommand;
use super::providers::{self, ANTHROPIC_BEARER_VARIABLE, BuiltInProvider, Vendor};
use crate::config::{Provider, variable};
use crate::protocol::Api;
use crate::util::text::expand;

const KEY_COMMAND: &str = "api_key_command";
const HOSTED_FIRST_BYTE_SECS: u64 = 600;
const HOSTED_STALL_SECS: u64 = 300;
/// A CPU can take this long over a large prompt.
const SELF_HOSTED_FIRST_BYTE_SECS: u64 = 3600;
/// Ollama sends nothing while the model writes a tool call.
const SELF_HOSTED_STALL_SECS: u64 = 900;
/// Shorter keys are placeholders, like `none`, and hiding them would only garble messages.
const SHORTEST_SECRET: usize = 7;

/// This is one provider's server, with all that is needed to send it a request.
pub struct Endpoint {
    /// The provider's name; none for `--base-url`.
    provider: Option<String>,
    pub vendor: Vendor,
    pub api: Api,
    pub dialect: &'static dyn Dialect,
    pub settings: Provider,
    /// The variable or setting that the key came from, or would come from.
    pub key_source: Option<String>,
    pub has_key: bool,
    base_url: Url,
    headers: HeaderMap,
    secrets: Vec<String>,
    client: OnceCell<Client>,
    key_command: Option<KeyCommand>,
    has_connected: AtomicBool,
}

/// This says what is wrong with a provider's settings.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SetupError {
    #[error("Provider `{0}` has no address. Set `base_url` under [providers.{0}].")]
    NoUrl(String),
    #[error("{0} is not an http:// or https:// address, such as http://127.0.0.1:8080/v1.")]
    BadUrl(String),
    #[error("Provider `{provider}` needs a key, and {variable} is not set.")]
    NoKey { provider: String, variable: String },
    #[error("`api_key_env` under [providers.{0}] takes the name of a variable, not the key itself.")]
    NotAVariable(String),
    #[error("{0} holds a character that no HTTP header can carry.")]
    BadHeader(String),
    #[error("{0} can't be filled in: {1}.")]
    Unfilled(String, String),
}

/// The variables that a provider's table takes keys from: by `api_key_env`, or in a header named like a key.
pub fn key_variables(settings: &Provider) -> Vec<String> {
    let names = RefCell::new(Vec::from_iter(settings.api_key_env.clone()));
    let note = |name: &str| {
        names.borrow_mut().push(name.to_owned());
        Some(String::new())
    };
    for (_, value) in settings.headers.iter().filter(|(name, _)| holds_secret(name)) {
        // Only the names are wanted.
        let _ = expand(value, note);
    }
    names.into_inner()
}

fn holds_secret(header: &str) -> bool {
    ["auth", "key", "token", "secret", "cookie"].iter().any(|word| header.to_lowercase().contains(word))
}

impl Endpoint {
    /// Sets up a provider from its table in the config, which overrides the built-in provider of that name.
    /// Its `api_key_command` runs in `folder`.
    pub fn of_provider(name: &str, settings: Provider, folder: &Path) -> Result<Self, SetupError> {
        let built_in = providers::named(name);
        let from_variable =
            built_in.and_then(|known| Some((known.base_url_from(&variable(known.url_variable)?), known.url_variable)));
        let base_url = match (from_variable, settings.base_url.as_deref().or(built_in.map(|known| known.base_url))) {
            (Some((url, source)), _) => parse_url(&url, source)?,
            (None, Some(url)) => parse_url(url, &format!("`base_url` under [providers.{name}]"))?,
            (None, None) => return Err(SetupError::NoUrl(name.to_owned())),
        };
        if let Some(script) = settings.api_key_command.clone().filter(|script| !script.trim().is_empty()) {
            let endpoint = Self::new(Some(name), built_in, base_url, settings, Some(KEY_COMMAND.into()), None)?;
            return Ok(Self { has_key: true, key_command: Some(KeyCommand::new(script, folder.into())), ..endpoint });
        }
        let default = built_in.map_or(&[][..], |known| known.key_variables);
        let key_variable = match settings.api_key_env.as_deref().map(str::trim) {
            Some("") => None,
            Some(named) if !is_variable_name(named) => return Err(SetupError::NotAVariable(name.to_owned())),
            Some(named) => Some(named),
            None => default.iter().find(|name| variable(name).is_some()).or(default.first()).copied(),
        };
        let key = key_variable.and_then(variable);
        let needs_key = settings.api_key_env.is_some() || providers::hosted_at(&base_url).is_some();
        let key_variable = key_variable.map(str::to_owned);
        if let (None, true, Some(variable)) = (&key, needs_key, &key_variable) {
            return Err(SetupError::NoKey { provider: name.to_owned(), variable: variable.clone() });
        }
        Self::new(Some(name), built_in, base_url, settings, key_variable, key)
    }

    pub fn new(
        provider: Option<&str>,
        built_in: Option<&BuiltInProvider>,
        base_url: Url,
        settings: Provider,
        key_source: Option<String>,
        key: Option<String>,
    ) -> Result<Self, SetupError> {
        let api = settings.api.or(built_in.map(|known| known.api)).unwrap_or_default();
        let dialect = dialect::of(api);
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in dialect.headers() {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        if let Some(key) = &key {
            headers.extend([key_header(dialect, key, key_source.as_deref().unwrap_or("The key"))?]);
        }
        let mut secrets: Vec<String> = key.iter().cloned().collect();
        for (name, value) in &settings.headers {
            let source = format!("The header {name:?}");
            let name = HeaderName::try_from(name).map_err(|_| SetupError::BadHeader(source.clone()))?;
            let value =
                &expand(value, variable).map_err(|unset| SetupError::Unfilled(source.clone(), unset.to_string()))?;
            if holds_secret(name.as_str()) {
                secrets.extend(value.split_whitespace().last().map(str::to_owned));
            }
            headers.insert(name, header_value(value, &source)?);
        }
        secrets.extend(base_url.password().map(str::to_owned));
        secrets.extend(base_url.query_pairs().filter(|(name, _)| name.contains("key")).map(|(_, value)| value.into()));
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Ok(Self {
            provider: provider.map(str::to_owned),
            vendor: built_in.or(providers::hosted_at(&base_url)).map_or(Vendor::Unknown, |known| known.vendor),
            api,
            dialect,
            settings,
            key_source,
            has_key: key.is_some(),
            base_url,
            headers,
            secrets,
            client: OnceCell::new(),
            key_command: None,
            has_connected: AtomicBool::new(false),
        })
    }

    /// A request for `path` under the base URL. Each leading `../` goes up a level first.
    pub async fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, RequestError> {
        let client = self.client.get_or_try_init(|| http::client(&self.base_url)).await?;
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_url.path().trim_end_matches('/')));
        let mut headers = self.headers.clone();
        if let Some(command) = &self.key_command {
            let key = command.key().await.map_err(RequestError::KeyCommand)?;
            let unfit = |_| RequestError::KeyCommand("printed a character that no HTTP header can carry".into());
            headers.extend([key_header(self.dialect, &key, KEY_COMMAND).map_err(unfit)?]);
        }
        Ok(client.request(method, url).headers(headers))
    }

    pub async fn wind_down(&self) {
        if let Some(command) = &self.key_command {
            command.wind_down().await;
        }
    }

    /// Makes the next request run the key command again. Returns whether there is one.
    pub fn forget_key(&self) -> bool {
        self.key_command.as_ref().map(KeyCommand::forget_key).is_some()
    }

    /// Passes on the result of sending a request, and notes whether the server took the connection.
    pub fn note_connection(&self, sent: reqwest::Result<Response>) -> reqwest::Result<Response> {
        // A lookup's timeout may have passed while it was still connecting.
        if !sent.as_ref().is_err_and(|error| error.is_connect() || error.is_builder() || error.is_timeout()) {
            self.has_connected.store(true, Relaxed);
        }
        sent
    }

    pub fn has_connected(&self) -> bool {
        self.has_connected.load(Relaxed)
    }

    /// The scheme, host and port. The diagnostic log gets no more of the URL, as some gateways take a key in the path.
    pub fn origin(&self) -> String {
        self.base_url.origin().ascii_serialization()
    }

    /// The base URL, without the parts that can hold a secret.
    pub fn address(&self) -> String {
        format!("{}{}", self.origin(), self.base_url.path().trim_end_matches('/'))
    }

    /// Whether this is a hosted provider's usual address, and not a proxy or a look-alike.
    pub fn is_official(&self) -> bool {
        providers::hosted_at(&self.base_url).is_some()
    }

    /// Whether the software behind the address is unknown. `OPENAI_BASE_URL` and its like often lead to Ollama.
    pub fn has_unknown_server(&self) -> bool {
        self.vendor == Vendor::Unknown || (self.vendor.is_hosted() && !self.is_official())
    }

    pub fn default_model(&self) -> Option<&'static str> {
        providers::BUILT_IN.iter().find(|known| known.vendor == self.vendor)?.default_model
    }

    /// What the user calls the model that this server calls `id`.
    pub fn name_of(&self, id: &str) -> String {
        self.provider.as_ref().map_or_else(|| id.to_owned(), |provider| format!("{provider}/{id}"))
    }

    /// Every key that `api_key_command` has printed so far.
    pub fn printed_keys(&self) -> Vec<String> {
        self.key_command.as_ref().map(KeyCommand::printed_keys).unwrap_or_default()
    }

    /// Replaces this provider's keys in `text`, because servers quote keys in their errors.
    pub fn hide_secrets(&self, text: &str) -> String {
        let printed = self.printed_keys();
        let secrets = self.secrets.iter().chain(printed.iter().filter(|key| key.len() >= SHORTEST_SECRET));
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }

    /// Tells the user where one of the provider's settings goes.
    pub fn setting(&self, key: &str) -> String {
        format!("`{key}` under [providers.{}] in the config", self.provider.as_deref().unwrap_or("NAME"))
    }

    pub fn first_byte_timeout(&self) -> Duration {
        let default = if self.is_official() { HOSTED_FIRST_BYTE_SECS } else { SELF_HOSTED_FIRST_BYTE_SECS };
        timeout(self.settings.first_byte_timeout_secs.unwrap_or(default))
    }

    pub fn stall_timeout(&self) -> Duration {
        let default = if self.is_official() { HOSTED_STALL_SECS } else { SELF_HOSTED_STALL_SECS };
        timeout(self.settings.stall_timeout_secs.unwrap_or(default))
    }
}

/// Zero means no limit.
fn timeout(secs: u64) -> Duration {
    const YEAR: u64 = 365 * 24 * 3600;
    Duration::from_secs(if secs == 0 { YEAR } else { secs.min(YEAR) })
}

pub fn parse_url(text: &str, source: &str) -> Result<Url, SetupError> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| SetupError::BadUrl(source.to_owned()))?;
    // Documentation tends to give the whole address of a request, and people paste that.
    let path = url.path().trim_end_matches('/').to_owned();
    if let Some(base) = dialect::all().find_map(|dialect| path.strip_suffix(dialect.path())?.strip_suffix('/')) {
        url.set_path(base);
    }
    Ok(url)
}

fn is_variable_name(text: &str) -> bool {
    const LONGEST_LOWER_CASE_NAME: usize = 30;
    let looks_random = text.len() > LONGEST_LOWER_CASE_NAME && text.contains(char::is_lowercase);
    !looks_random && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A key goes in the dialect's own header, unless it is written as a bearer token or comes from the variable for one.
fn key_header(dialect: &dyn Dialect, key: &str, source: &str) -> Result<(HeaderName, HeaderValue), SetupError> {
    let token = key.strip_prefix("Bearer ");
    Ok(match dialect.key_header().filter(|_| token.is_none() && source != ANTHROPIC_BEARER_VARIABLE) {
        Some(name) => (HeaderName::from_static(name), header_value(key, source)?),
        None => (AUTHORIZATION, header_value(&format!("Bearer {}", token.unwrap_or(key)), source)?),
    })
}

fn header_value(text: &str, source: &str) -> Result<HeaderValue, SetupError> {
    let mut value = HeaderValue::from_str(text).map_err(|_| SetupError::BadHeader(source.to_owned()))?;
    value.set_sensitive(true);
    Ok(value)
}
