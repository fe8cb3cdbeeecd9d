//! The wire dialects. Each is one file, which turns a conversation into a request and events into a reply.

mod chat;
mod common;
mod messages;
mod responses;

use super::Request;
use super::draft::Draft;
use super::error::Fault;
use super::providers::Vendor;
use crate::config::Provider;
use crate::protocol::Api;

pub fn of(api: Api) -> &'static dyn Dialect {
    match api {
        Api::Chat => &chat::Chat,
        Api::Messages => &messages::Messages,
        Api::Responses => &responses::Responses,
    }
}

pub fn all() -> impl Iterator<Item = &'static dyn Dialect> {
    Api::WORDS.iter().filter_map(|word| word.parse().ok()).map(of)
}

pub trait Dialect: Sync {
    /// Where requests go, under the base URL.
    fn path(&self) -> &'static str;

    /// A request's body. The same history must always give the same bytes, or caches miss and signatures fail.
    fn encode(&self, question: &Question) -> Vec<u8>;

    fn decoder(&self) -> Box<dyn Decoder>;

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The header that takes the key, if it is not a bearer token.
    fn key_header(&self) -> Option<&'static str> {
        None
    }

    /// Counted in base64, as is [`Self::max_pdf_bytes`].
    fn max_image_bytes(&self) -> usize {
        20 << 20
    }

    fn max_pdf_bytes(&self) -> usize {
        32 << 20
    }
}

/// A request, and whom it is for.
pub struct Question<'a> {
    pub request: Request<'a>,
    pub model: &'a str,
    pub vendor: Vendor,
    pub settings: &'a Provider,
    /// The server wants a reply before each of the user's messages but the first.
    pub alternates: bool,
}

/// Reads the events of one reply.
pub trait Decoder: Send {
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<Flow, Fault>;

    /// Called after the last event.
    fn finish(&mut self, _draft: &mut Draft) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    More,
    Done,
}
