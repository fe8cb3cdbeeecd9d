//! This module asks a server about its models. Few servers tell everything, so each answer is optional.

use std::time::{Duration, Instant};

use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::endpoint::Endpoint;
use super::error::RequestError;
use super::explain::log_summary;
use super::http;
use super::providers::Vendor;
use crate::util::text::lossy;

const HOSTED_TIMEOUT: Duration = Duration::from_secs(10);
const SELF_HOSTED_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BODY_BYTES: usize = 16 << 20;

/// Parts of the names of models that can't hold a conversation.
const NOT_FOR_CHAT: &[&str] =
    &["embed", "rerank", "whisper", "tts", "transcribe", "dall-e", "image", "moderation", "audio", "realtime", "sora"];

#[derive(Deserialize)]
struct ModelListing {
    data: Option<Vec<ListedModel>>,
}

/// This is one model in a server's listing. Each vendor has its own field for the context window.
#[derive(Deserialize)]
struct ListedModel {
    id: String,
    meta: Option<LlamaMeta>,
    max_model_len: Option<u64>,
    max_input_tokens: Option<u64>,
    max_context_length: Option<u64>,
    context_length: Option<u64>,
    context_window: Option<u64>,
    max_tokens: Option<u64>,
    max_output_tokens: Option<u64>,
    top_provider: Option<OpenRouterProvider>,
}

#[derive(Deserialize)]
struct OpenRouterProvider {
    max_completion_tokens: Option<u64>,
}

/// These are the limits, in tokens, that a server states for a model.
#[derive(Clone, Copy, Default)]
pub struct ReportedLimits {
    pub window: Option<u64>,
    pub max_output: Option<u64>,
}

#[derive(Deserialize)]
struct LlamaMeta {
    n_ctx: Option<u64>,
}

impl ListedModel {
    fn limits(&self) -> ReportedLimits {
        let routed = self.top_provider.as_ref().and_then(|provider| provider.max_completion_tokens);
        // Some gateways use `max_tokens` for the window. Beside `max_input_tokens`, it is the output cap.
        let caps = [self.max_output_tokens, self.max_tokens.filter(|_| self.max_input_tokens.is_some()), routed];
        ReportedLimits { window: self.window(), max_output: caps.into_iter().flatten().find(|tokens| *tokens > 0) }
    }

    fn window(&self) -> Option<u64> {
        let loaded = self.meta.as_ref().and_then(|meta| meta.n_ctx);
        [loaded, self.max_model_len, self.max_input_tokens, self.max_context_length, self.context_length]
            .into_iter()
            .chain([self.context_window])
            .flatten()
            .find(|tokens| *tokens > 0)
    }
}

/// The ids of the models that can hold a conversation, in the server's order.
pub async fn models(endpoint: &Endpoint) -> Result<Vec<String>, RequestError> {
    let ids = listing(endpoint).await?.into_iter().map(|listed| match listed.id.strip_prefix("models/") {
        Some(id) if endpoint.vendor == Vendor::Gemini => id.to_owned(),
        _ => listed.id,
    });
    Ok(ids.filter(|id| !NOT_FOR_CHAT.iter().any(|word| id.to_lowercase().contains(word))).collect())
}

/// This error means that the server can answer only after it has loaded the model.
pub struct ModelNotLoaded;

/// The limits that the server gives the model.
pub async fn limits(endpoint: &Endpoint, id: &str) -> Result<ReportedLimits, ModelNotLoaded> {
    if endpoint.vendor == Vendor::Anthropic {
        // Unlike the listing, this knows aliases.
        let listed = fetch::<ListedModel>(endpoint, &format!("models/{id}"), None).await;
        let limits = listed.map(|listed| listed.limits()).unwrap_or_default();
        if limits.window.is_some() || !endpoint.has_unknown_server() {
            return Ok(limits);
        }
    }
    if endpoint.vendor == Vendor::Ollama {
        let window = ollama_window(endpoint, id).await.ok_or(ModelNotLoaded)?;
        return Ok(ReportedLimits { window: Some(window), max_output: None });
    }
    let listed = match listing(endpoint).await {
        Ok(listed) => listed,
        Err(RequestError::Api(api_error)) if api_error.is_loading() => return Err(ModelNotLoaded),
        Err(_) => return Ok(ReportedLimits::default()),
    };
    // A server with one model answers to any name.
    let only = listed.first().filter(|_| listed.len() == 1);
    let mut limits = listed.iter().find(|listed| listed.id == id).or(only).map(ListedModel::limits).unwrap_or_default();
    if limits.window.is_none() && endpoint.has_unknown_server() {
        limits.window = ollama_window(endpoint, id).await;
    }
    Ok(limits)
}

async fn ollama_window(endpoint: &Endpoint, id: &str) -> Option<u64> {
    #[derive(Deserialize)]
    struct OllamaProcesses {
        models: Vec<OllamaLoadedModel>,
    }
    #[derive(Deserialize)]
    struct OllamaLoadedModel {
        name: String,
        context_length: Option<u64>,
    }
    let running: OllamaProcesses = fetch(endpoint, "../api/ps", None).await.ok()?;
    let is_match = |loaded: &&OllamaLoadedModel| loaded.name == id || loaded.name.strip_suffix(":latest") == Some(id);
    running.models.iter().find(is_match)?.context_length.filter(|tokens| *tokens > 0)
}

/// Whether the server would accept images and drop them. Ollama does that, with no error, for a model without vision.
pub async fn ignores_media(endpoint: &Endpoint, id: &str) -> bool {
    capabilities(endpoint, id).await.is_some_and(|all| !all.iter().any(|capability| capability == "vision"))
}

/// What Ollama says that a model can do, such as `tools` and `vision`. None from other servers.
async fn capabilities(endpoint: &Endpoint, id: &str) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct OllamaVersion {
        #[serde(rename = "version")]
        _version: String,
    }
    #[derive(Deserialize)]
    struct OllamaModelInfo {
        capabilities: Vec<String>,
    }
    match endpoint.vendor {
        Vendor::Ollama => {}
        _ if endpoint.has_unknown_server() => {
            drop(fetch::<OllamaVersion>(endpoint, "../api/version", None).await.ok()?)
        }
        _ => return None,
    }
    let body = serde_json::json!({ "model": id }).to_string();
    fetch::<OllamaModelInfo>(endpoint, "../api/show", Some(body)).await.ok().map(|shown| shown.capabilities)
}

async fn listing(endpoint: &Endpoint) -> Result<Vec<ListedModel>, RequestError> {
    Ok(fetch::<ModelListing>(endpoint, "models", None).await?.data.unwrap_or_default())
}

async fn fetch<T: DeserializeOwned>(endpoint: &Endpoint, path: &str, body: Option<String>) -> Result<T, RequestError> {
    let began = Instant::now();
    let result = fetch_json(endpoint, path, body).await;
    let elapsed = began.elapsed();
    match &result {
        Ok(_) => tracing::info!(server = %endpoint.origin(), path, ?elapsed, "lookup finished"),
        Err(error) => {
            tracing::warn!(server = %endpoint.origin(), path, ?elapsed, error = log_summary(error, endpoint), "lookup failed");
        }
    }
    result
}

async fn fetch_json<T: DeserializeOwned>(
    endpoint: &Endpoint,
    path: &str,
    body: Option<String>,
) -> Result<T, RequestError> {
    let request = match body {
        Some(body) => endpoint.request(Method::POST, path).await?.body(body),
        None => endpoint.request(Method::GET, path).await?,
    };
    let timeout = if endpoint.vendor.is_hosted() { HOSTED_TIMEOUT } else { SELF_HOSTED_TIMEOUT };
    let response = RequestError::check(endpoint.note_connection(request.timeout(timeout).send().await)?).await?;
    let body = http::read_limited(response, MAX_BODY_BYTES).await;
    serde_json::from_slice(&body).map_err(|_| RequestError::NotAModelServer(lossy(&body).into_owned()))
}
