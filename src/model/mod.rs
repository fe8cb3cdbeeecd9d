//! Asking a model: which server, in which dialect, and what to do when that goes wrong.

mod ask;
mod catalog;
mod complaint;
mod dialect;
mod draft;
mod endpoint;
mod error;
pub mod http;
pub mod local;
mod lull;
mod media;
mod prices;
mod providers;
mod served;
mod stream;
mod window;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use async_trait::async_trait;

pub use catalog::{Catalog, Direct, Found};
pub use error::{ErrorKind, ModelError};

use self::endpoint::Endpoint;
use self::error::Fault;
use self::media::Media;
use self::window::Window;
use crate::config::Price;
use crate::conversation::{Attachment, Conversation, Reply};
use crate::protocol::Usage;

/// One model of one provider. Clones share connections, and what was learnt of the server.
#[derive(Clone)]
pub struct Model {
    name: Arc<str>,
    /// What the server calls it.
    id: Arc<str>,
    endpoint: Arc<Endpoint>,
    price: Option<Price>,
    window: Arc<Window>,
    /// Set once the server has refused a history in which the user and the model don't take turns.
    alternates: Arc<AtomicBool>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub conversation: &'a Conversation,
    /// The tools are listed either way, since history refers to them.
    pub allow_tools: bool,
    /// The same for requests that share a prefix.
    pub cache_key: &'a str,
}

#[async_trait]
pub trait Listener: Send {
    async fn hear(&mut self, progress: Progress);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Text(String),
    Reasoning(String),
    /// The reply starts over: what was heard so far is no part of it.
    Retrying {
        reason: String,
        wait: Duration,
    },
    Warning(String),
}

#[derive(Clone, Debug)]
pub struct Completion {
    /// May be empty. Its calls are whole, and their ids are unique in the conversation.
    pub reply: Reply,
    pub usage: Usage,
    /// The reply stopped at the output cap.
    pub cut_off: bool,
}

impl Model {
    /// As [`Catalog::resolve`] takes it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// In US dollars, if the price is known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        self.price.map(|price| prices::cost(price, usage))
    }

    /// The context window in tokens. The first call may ask the server.
    pub async fn window(&self) -> u64 {
        self.known_window().await.unwrap_or(window::ASSUMED_TOKENS)
    }

    /// The context window, unless it has to be assumed.
    pub async fn known_window(&self) -> Option<u64> {
        self.window.tokens(&self.endpoint, &self.id).await
    }

    /// The server's address, with no secret in it.
    pub fn address(&self) -> String {
        self.endpoint.address()
    }

    /// The variable that its key came from.
    pub fn key_variable(&self) -> Option<&str> {
        self.endpoint.key_variable.as_deref().filter(|_| self.endpoint.has_key)
    }

    /// Fails if no server answers. One that answers with an error is there: many can't list their models.
    pub async fn reach(&self) -> Result<(), ModelError> {
        match served::models(&self.endpoint).await {
            Ok(_) | Err(Fault::Complaint(_) | Fault::Foreign(_)) => Ok(()),
            Err(fault) => Err(fault.explain(&self.endpoint, Media::None)),
        }
    }

    /// Why the attachment can't be sent, where that is known beforehand.
    pub fn refuses(&self, attachment: &Attachment) -> Option<String> {
        media::refusal(&self.endpoint, attachment)
    }
}
