//! This module defines the ways in which a request can fail. `explain.rs` turns them into words.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::LOCATION;

use super::api_error::{ApiError, ApiErrorKind};
use super::http;
use super::media::MediaPresence;
use crate::util::text::lossy;

pub const OVERFLOW_ADVICE: &str = "The conversation is too long for this model. Use /compact or /new.";
const MAX_ERROR_BODY_BYTES: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// This is the final failure of a request: what went wrong, in the server's words if it gave any, and what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}\n{advice}")]
pub struct ModelError {
    pub(super) kind: ModelErrorKind,
    pub(super) problem: String,
    pub(super) advice: String,
}

/// This tells the agent whether changing the conversation could fix a [`ModelError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// The conversation is too long for the model.
    Overflow,
    /// The model can't take an image or PDF of the conversation.
    Media,
    /// The server no longer accepts the reasoning that it signed.
    Reasoning,
    /// A content filter or a usage policy turned the request away, and would do so again.
    Refused,
    /// The server refused the request, and neither its words nor the model's limits show why.
    Rejected,
    Other,
}

impl ModelError {
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }

    pub(super) fn into_overflow(self) -> Self {
        Self { kind: ModelErrorKind::Overflow, advice: OVERFLOW_ADVICE.into(), ..self }
    }
}

/// This says why one attempt at a request failed.
#[derive(Debug)]
pub enum RequestError {
    Api(ApiError),
    Unreachable(String),
    /// The server's certificate was not trusted, or the system has no root certificates.
    Untrusted(String),
    Broken(String),
    /// An event of the stream was not the JSON that the dialect expects.
    BadEvent(serde_json::Error),
    NoFirstByte(Duration),
    StillLoading(Duration),
    Stalled(Duration),
    /// Names the limit that was passed.
    TooLarge(String),
    /// Holds the start of a body that no model server would send.
    NotAModelServer(String),
    /// Holds the other server's address.
    Redirected(String),
    /// Says how `api_key_command` failed.
    KeyCommand(String),
}

impl From<reqwest::Error> for RequestError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        match http::root_cause(&error) {
            cause if cause.to_lowercase().contains("certificate") => Self::Untrusted(cause),
            cause if error.is_connect() || error.is_builder() => Self::Unreachable(cause),
            cause => Self::Broken(cause),
        }
    }
}

impl From<serde_json::Error> for RequestError {
    fn from(error: serde_json::Error) -> Self {
        Self::BadEvent(error)
    }
}

impl RequestError {
    /// Passes a successful response on, and reads any other.
    pub async fn check(response: Response) -> Result<Response, Self> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let headers = response.headers().clone();
        if status.is_redirection()
            && let Some(target) = headers.get(LOCATION).and_then(|to| response.url().join(to.to_str().ok()?).ok())
        {
            return Err(Self::Redirected(target.origin().ascii_serialization()));
        }
        let body = tokio::time::timeout(ERROR_BODY_TIMEOUT, http::read_limited(response, MAX_ERROR_BODY_BYTES)).await;
        let body = body.unwrap_or_default();
        Err(Self::Api(ApiError::of_response(status, &headers, &lossy(&body))))
    }

    pub fn is_transient(&self, media: MediaPresence) -> bool {
        match self {
            Self::Api(api_error) => api_error.kind(media) == ApiErrorKind::Transient,
            Self::Unreachable(_) | Self::Broken(_) | Self::BadEvent(_) | Self::NoFirstByte(_) | Self::Stalled(_) => {
                true
            }
            Self::StillLoading(_)
            | Self::KeyCommand(_)
            | Self::Untrusted(_)
            | Self::TooLarge(_)
            | Self::NotAModelServer(_)
            | Self::Redirected(_) => false,
        }
    }
}
