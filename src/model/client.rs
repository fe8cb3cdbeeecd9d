//! This module holds the handle through which the rest of the program uses one model.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::endpoint::Endpoint;
use super::error::{ModelError, RequestError};
use super::explain::explain;
use super::media::MediaPresence;
use super::providers::Vendor;
use super::window::{ASSUMED_TOKENS, ContextWindow};
use super::{prices, server_info};
use crate::config::Price;
use crate::protocol::Usage;
use crate::session::conversation::{Attachment, Content};

/// This is one model of one provider. Clones share connections, and what has been learnt about the server.
#[derive(Clone)]
pub struct Model {
    pub(super) name: Arc<str>,
    /// This is the model's name on the server, without the provider.
    pub(super) id: Arc<str>,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) price: Option<Price>,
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
        self.price.map(|price| prices::cost(price, usage))
    }

    /// The context window in tokens. The first call may ask the server.
    pub async fn window(&self) -> u64 {
        self.known_window().await.unwrap_or(ASSUMED_TOKENS)
    }

    /// The context window in tokens, if the config or the server has stated it.
    pub async fn known_window(&self) -> Option<u64> {
        self.window.tokens(&self.endpoint, &self.id).await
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
