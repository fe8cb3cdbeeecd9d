//! This module holds the wire dialects. Each is one file, which encodes requests and decodes their events.

mod chat;
mod common;
mod messages;
mod patch_tool;
mod responses;

use super::error::RequestError;
use super::known::KnownModel;
use super::partial_reply::PartialReply;
use super::providers::Vendor;
use super::request::ModelRequest;

use crate::protocol::Api;

pub fn of(api: Api) -> &'static dyn Dialect {
    match api {
        Api::Chat => &chat::ChatDialect,
        Api::Messages => &messages::MessagesDialect,
        Api::Responses => &responses::ResponsesDialect,
    }
}

pub fn all() -> impl Iterator<Item = &'static dyn Dialect> {
    Api::WORDS.iter().filter_map(|word| word.parse().ok()).map(of)
}

/// A dialect is the format of one provider API.
pub trait Dialect: Sync {
    /// Where requests go, under the base URL.
    fn path(&self) -> &'static str;

    /// A request's body. The same history must always give the same bytes, or caches miss and signatures fail.
    fn encode(&self, wire: &WireRequest) -> Vec<u8>;

    fn decoder(&self) -> Box<dyn EventDecoder>;

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The header that takes the key, if it is not a bearer token.
    fn key_header(&self) -> Option<&'static str> {
        None
    }

    /// The size limit of an image. It counts base64 bytes, as [`Self::max_pdf_bytes`] does.
    fn max_image_bytes(&self) -> usize {
        20 << 20
    }

    fn max_pdf_bytes(&self) -> usize {
        32 << 20
    }
}

/// This is a request together with what a dialect must know about the server to encode it.
pub struct WireRequest<'a> {
    pub request: ModelRequest<'a>,
    pub model: &'a str,
    pub vendor: Vendor,
    pub known: Option<&'a KnownModel>,
    pub max_output_tokens: Option<u64>,
    pub effort: Option<&'a str>,
    /// Claude is to send its progress notes in place of its reasoning.
    pub has_notes: bool,
    /// The model is Claude, which caches only up to a marker. The Messages dialect always has markers.
    pub marks_cache: bool,
    /// The server refuses two user messages in a row, so a reply has to be put between them.
    pub alternates: bool,
}

/// A decoder adds the events of one reply to a [`PartialReply`].
pub trait EventDecoder: Send {
    fn decode(&mut self, data: &str, partial: &mut PartialReply) -> Result<DecodeProgress, RequestError>;

    /// Called after the last event.
    fn finish(&mut self, _partial: &mut PartialReply) {}
}

/// This says whether more events of the reply are expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeProgress {
    More,
    Done,
}
