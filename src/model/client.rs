//! This module holds the handle through which the rest of the program uses one model.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::endpoint::Endpoint;
use super::error::{ModelError, RequestError};
use super::explain::explain;
use super::known::{EditTool, KnownModel};
use super::media::MediaPresence;
use super::prices::PriceList;
use super::providers::Vendor;
use super::server_info;
use super::window::{ASSUMED_TOKENS, ContextWindow};

use crate::protocol::Usage;
use crate::session::conversation::{Attachment, Content};

/// No current model makes use of a longer side, and Anthropic refuses one once a request has over 20 images.
const USUAL_IMAGE_SIDE: u32 = 2000;
/// OpenAI refuses a request with more tools, and many servers are gateways to it.
const OPENAI_MAX_TOOLS: usize = 128;

/// These are the limits within which a model takes images.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code)]
pub struct ImageLimits {
    /// In pixels.
    pub max_side: u32,
    /// Of one image, in base64.
    pub max_bytes: usize,
    /// In one request.
    pub max_count: Option<usize>,
}

#[allow(dead_code)]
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
        self.known.map_or(EditTool::Edit, |known| known.edit_tool)
    }

    /// The most tools that one request may list, if there is a limit.
    pub fn max_tools(&self) -> Option<usize> {
        let maker = self.known.map_or(self.endpoint.vendor, |known| known.vendor);
        let is_unlimited = matches!(maker, Vendor::Anthropic | Vendor::Ollama | Vendor::LlamaCpp | Vendor::Vllm);
        (!is_unlimited).then_some(OPENAI_MAX_TOOLS)
    }

    /// The reasoning effort that requests ask for. `None` leaves it to the server.
    pub fn effort(&self) -> Option<&str> {
        self.endpoint.settings.reasoning_effort.as_deref()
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
    /// Set once the server has refused a history in which the user and the model don't take turns.
    pub(super) alternates: Arc<AtomicBool>,
}

impl Model {
    /// The full name, in the form that `Catalog::resolve` accepts.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The cost in US dollars, if the price is known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        self.prices.map(|prices| prices.cost(usage))
    }

    /// The context window in tokens. The first call may ask the server.
    pub async fn window(&self) -> u64 {
        self.known_window().await.unwrap_or(ASSUMED_TOKENS)
    }

    /// The context window in tokens, if the config, the server or the catalogue has stated it.
    pub async fn known_window(&self) -> Option<u64> {
        self.window.tokens(&self.endpoint, &self.id, self.known.map(|known| known.window)).await
    }

    /// The server's address, with no secret in it.
    pub fn address(&self) -> String {
        self.endpoint.address()
    }

    /// The environment variable that the key came from.
    pub fn key_variable(&self) -> Option<&str> {
        self.endpoint.key_variable.as_deref().filter(|_| self.endpoint.has_key)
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
