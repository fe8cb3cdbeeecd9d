//! What a server tells about its models. Few tell everything, so each answer is optional.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::endpoint::Endpoint;
use super::error::Fault;
use super::http;
use super::providers::Vendor;

const HOSTED_TIMEOUT: Duration = Duration::from_secs(10);
const OWN_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BODY_BYTES: usize = 16 << 20;

/// Parts of the names of models that can't hold a conversation.
const NOT_FOR_CHAT: &[&str] =
    &["embed", "rerank", "whisper", "tts", "transcribe", "dall-e", "image", "moderation", "audio", "realtime", "sora"];

#[derive(Deserialize)]
struct Listing {
    data: Option<Vec<Listed>>,
}

/// Each vendor has its own word for the window.
#[derive(Deserialize)]
struct Listed {
    id: String,
    meta: Option<LlamaMeta>,
    max_model_len: Option<u64>,
    max_input_tokens: Option<u64>,
    max_context_length: Option<u64>,
    context_length: Option<u64>,
    context_window: Option<u64>,
}

#[derive(Deserialize)]
struct LlamaMeta {
    n_ctx: Option<u64>,
}

impl Listed {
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
pub async fn models(endpoint: &Endpoint) -> Result<Vec<String>, Fault> {
    let ids = listing(endpoint).await?.into_iter().map(|listed| match listed.id.strip_prefix("models/") {
        Some(id) if endpoint.vendor == Vendor::Gemini => id.to_owned(),
        _ => listed.id,
    });
    Ok(ids.filter(|id| !NOT_FOR_CHAT.iter().any(|word| id.to_lowercase().contains(word))).collect())
}

/// The server will know more once it has loaded the model.
pub struct NotLoaded;

/// The context window that the server gives the model.
pub async fn window(endpoint: &Endpoint, id: &str) -> Result<Option<u64>, NotLoaded> {
    if endpoint.vendor == Vendor::Anthropic {
        // Unlike the listing, this knows aliases.
        let window = fetch::<Listed>(endpoint, &format!("models/{id}"), None).await.ok().and_then(|it| it.window());
        if window.is_some() || !endpoint.could_be_anything() {
            return Ok(window);
        }
    }
    if endpoint.vendor == Vendor::Ollama {
        return ollamas_window(endpoint, id).await.map(Some).ok_or(NotLoaded);
    }
    let listed = match listing(endpoint).await {
        Ok(listed) => listed,
        Err(Fault::Complaint(complaint)) if complaint.is_loading() => return Err(NotLoaded),
        Err(_) => return Ok(None),
    };
    // A server with one model answers to any name.
    let only = listed.first().filter(|_| listed.len() == 1);
    Ok(match listed.iter().find(|listed| listed.id == id).or(only).and_then(Listed::window) {
        None if endpoint.could_be_anything() => ollamas_window(endpoint, id).await,
        window => window,
    })
}

async fn ollamas_window(endpoint: &Endpoint, id: &str) -> Option<u64> {
    #[derive(Deserialize)]
    struct Running {
        models: Vec<Loaded>,
    }
    #[derive(Deserialize)]
    struct Loaded {
        name: String,
        context_length: Option<u64>,
    }
    let running: Running = fetch(endpoint, "../api/ps", None).await.ok()?;
    let is_it = |loaded: &&Loaded| loaded.name == id || loaded.name.strip_suffix(":latest") == Some(id);
    running.models.iter().find(is_it)?.context_length.filter(|tokens| *tokens > 0)
}

/// What Ollama says that a model can do, such as `tools` and `vision`. None from other servers.
pub async fn abilities(endpoint: &Endpoint, id: &str) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Version {
        #[serde(rename = "version")]
        _version: String,
    }
    #[derive(Deserialize)]
    struct Shown {
        capabilities: Vec<String>,
    }
    match endpoint.vendor {
        Vendor::Ollama => {}
        _ if endpoint.could_be_anything() => drop(fetch::<Version>(endpoint, "../api/version", None).await.ok()?),
        _ => return None,
    }
    let body = serde_json::json!({ "model": id }).to_string();
    fetch::<Shown>(endpoint, "../api/show", Some(body)).await.ok().map(|shown| shown.capabilities)
}

async fn listing(endpoint: &Endpoint) -> Result<Vec<Listed>, Fault> {
    Ok(fetch::<Listing>(endpoint, "models", None).await?.data.unwrap_or_default())
}

async fn fetch<T: DeserializeOwned>(endpoint: &Endpoint, path: &str, body: Option<String>) -> Result<T, Fault> {
    let request = match body {
        Some(body) => endpoint.request(Method::POST, path).await?.body(body),
        None => endpoint.request(Method::GET, path).await?,
    };
    let timeout = if endpoint.vendor.is_hosted() { HOSTED_TIMEOUT } else { OWN_TIMEOUT };
    let response = Fault::check(request.timeout(timeout).send().await?).await?;
    let body = http::read_limited(response, MAX_BODY_BYTES).await;
    serde_json::from_slice(&body).map_err(|_| Fault::Foreign(String::from_utf8_lossy(&body).into_owned()))
}
