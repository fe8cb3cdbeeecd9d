//! This module holds the handle through which the rest of the program uses one model.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use super::endpoint::Endpoint;
use super::error::{ModelError, RequestError};
use super::explain::explain;
use super::known::KnownModel;
use super::media::MediaPresence;
use super::prices::PriceList;
use super::providers::Vendor;
use super::retries::USUAL_RETRIES;
use super::server_info;
use super::window::{ASSUMED_TOKENS, ContextWindow};

use crate::config::{EditTool, ModelSettings};
use crate::protocol::Usage;
use crate::session::conversation::{Attachment, Content};
use crate::util::sync::lock;

/// No current model makes use of a longer side, and Anthropic refuses one once a request has over 20 images.
const USUAL_IMAGE_SIDE: u32 = 2000;
/// OpenAI refuses a request with more tools, and many servers are gateways to it.
const OPENAI_MAX_TOOLS: usize = 128;

/// These are the limits within which a model takes images.
#[derive(Clone, Copy, Debug)]
pub struct ImageLimits {
    /// In pixels.
    pub max_side: u32,
    /// Of one image, in base64.
    pub max_bytes: usize,
    /// In one request.
    pub max_count: Option<usize>,
}

impl Model {
    pub fn image_limits(&self) -> ImageLimits {
        let known = self.known.as_ref();
        ImageLimits {
            max_side: known.and_then(|known| known.image_side).unwrap_or(USUAL_IMAGE_SIDE),
            max_bytes: known.and_then(|known| known.image_bytes).unwrap_or(self.endpoint.dialect.max_image_bytes()),
            max_count: known.and_then(|known| known.max_images),
        }
    }

    pub fn edit_tool(&self) -> EditTool {
        self.settings.edit_tool.or(self.known.map(|known| known.edit_tool)).unwrap_or(EditTool::Edit)
    }

    /// The most tools that one request may list, if there is a limit.
    pub fn max_tools(&self) -> Option<usize> {
        let maker = self.known.map_or(self.endpoint.vendor, |known| known.vendor);
        let is_unlimited = matches!(maker, Vendor::Anthropic | Vendor::Ollama | Vendor::LlamaCpp | Vendor::Vllm);
        (!is_unlimited).then_some(OPENAI_MAX_TOOLS)
    }
}

/// This is one model of one provider. Clones share connections, and what has been learnt about the server.
#[derive(Clone)]
pub struct Model {
    pub(super) name: Arc<str>,
    /// This is the model's name on the server, without the provider.
    pub(super) id: Arc<str>,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) known: Option<KnownModel>,
    pub(super) prices: Option<PriceList>,
    pub(super) window: Arc<ContextWindow>,
    /// This is the model's own table of the config, filled in from its provider's.
    pub(super) settings: Arc<ModelSettings>,
    pub(super) memory: Arc<ModelMemory>,
    pub(super) chosen_effort: Option<Arc<str>>,
    pub(super) max_retries: Option<u32>,
    /// The user has asked to see the model's reasoning in full.
    pub(super) shows_reasoning: bool,
}

/// This is what requests to one model have shown. It lasts until steerline exits.
#[derive(Default)]
pub struct ModelMemory {
    workarounds: Mutex<Workarounds>,
    /// How much of the last prompt came from the provider's cache.
    pub cached_percent: AtomicU64,
}

/// These are changes to the form of a request, without which the server refuses it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workarounds {
    /// The user and the model must take turns.
    pub alternates: bool,
    /// The server allows less output than the catalogue says that the model can write.
    pub lowers_cap: bool,
    pub dropped_fields: BTreeSet<&'static str>,
}

impl ModelMemory {
    pub fn workarounds(&self) -> Workarounds {
        lock(&self.workarounds).clone()
    }

    pub fn add(&self, more: Workarounds) {
        let mut workarounds = lock(&self.workarounds);
        workarounds.alternates |= more.alternates;
        workarounds.lowers_cap |= more.lowers_cap;
        workarounds.dropped_fields.extend(more.dropped_fields);
    }
}

impl Model {
    /// Every key that the provider's `api_key_command` has printed so far.
    pub fn printed_keys(&self) -> Vec<String> {
        self.endpoint.printed_keys()
    }

    /// Waits for the end of a key command that a cancelled request left running.
    pub async fn wind_down(&self) {
        self.endpoint.wind_down().await;
    }

    /// The full name, in the form that `Catalog::resolve` accepts.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The cost in US dollars, if the price is known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        self.prices.map(|prices| prices.cost(usage))
    }

    /// Whether the cost of a request will be known, from a price or from the provider's own report.
    pub fn is_priced(&self) -> bool {
        self.prices.is_some() || self.endpoint.vendor == Vendor::OpenRouter
    }

    /// The same model, which gives up on an outage as soon as on any other failure.
    pub fn with_usual_retries(self) -> Self {
        Self { max_retries: self.max_retries.or(Some(USUAL_RETRIES)), ..self }
    }

    /// The context window in tokens. The first call may ask the server.
    pub async fn window(&self) -> u64 {
        self.known_window().await.unwrap_or(ASSUMED_TOKENS)
    }

    /// The context window in tokens, if the config, the server or the catalogue has stated it.
    pub async fn known_window(&self) -> Option<u64> {
        if self.settings.context_window.is_none_or(|tokens| tokens == 0) {
            self.window.reported(&self.endpoint, &self.id).await;
        }
        self.window_so_far()
    }

    /// Like [`Self::known_window`], without asking the server.
    pub fn window_so_far(&self) -> Option<u64> {
        let stated = self.settings.context_window.filter(|tokens| *tokens > 0).or(self.window.reported_so_far());
        self.window.lowered(stated.or(self.known.map(|known| known.window)))
    }

    /// The server's address, with no secret in it.
    pub fn address(&self) -> String {
        self.endpoint.address()
    }

    /// The environment variable or the setting that the key came from.
    pub fn key_source(&self) -> Option<&str> {
        self.endpoint.key_source.as_deref().filter(|_| self.endpoint.has_key)
    }

    /// Fails if no server answers. An error response counts as an answer, since many servers can't list their models.
    pub async fn check_reachable(&self) -> Result<(), ModelError> {
        match server_info::models(&self.endpoint).await {
            Ok(_) | Err(RequestError::Api(_) | RequestError::NotAModelServer(_)) => Ok(()),
            Err(error) => Err(explain(&error, &self.endpoint, MediaPresence::None)),
        }
    }

    /// Why the attachment can't be sent, where that is known beforehand.
    pub fn refuses(&self, attachment: &Attachment) -> Option<String> {
        let (endpoint, name) = (&self.endpoint, &attachment.name);
        let (encoded, limit) = match (&attachment.content, endpoint.vendor) {
            (Content::Text(_), _) => return None,
            (Content::Pdf { .. }, Vendor::DeepSeek | Vendor::Ollama | Vendor::LlamaCpp | Vendor::Vllm) => {
                return Some(format!("{name} is a PDF, which this provider can't take. Attach its text instead."));
            }
            (Content::Image { base64, .. }, _) => (base64.len(), endpoint.dialect.max_image_bytes()),
            (Content::Pdf { base64 }, _) => (base64.len(), endpoint.dialect.max_pdf_bytes()),
        };
        let megabytes = |encoded: usize| encoded as f64 * 0.75 / f64::from(1 << 20);
        (encoded > limit).then(|| {
            format!(
                "{name} is too big for this provider: {:.2} MB, over {:.2} MB.",
                megabytes(encoded),
                megabytes(limit)
            )
        })
    }
}
