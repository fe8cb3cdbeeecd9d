//! Why a request failed, and what the user can do about it.

use std::time::Duration;

use reqwest::header::LOCATION;
use reqwest::{Response, StatusCode};

use super::complaint::{Complaint, Meaning};
use super::endpoint::Endpoint;
use super::http;
use super::media::Media;
use crate::text::one_line;

const MAX_ERROR_BODY_BYTES: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_QUOTED_CHARS: usize = 600;

/// What went wrong, in the server's words where it gave any, then what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}\n{advice}")]
pub struct ModelError {
    pub(super) kind: ErrorKind,
    pub(super) problem: String,
    pub(super) advice: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The conversation is too long for the model.
    Overflow,
    /// The model can't take an image or PDF of the conversation.
    Media,
    /// The server no longer accepts the reasoning that it signed.
    Reasoning,
    Other,
}

impl ModelError {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Why one attempt failed.
#[derive(Debug)]
pub enum Fault {
    Complaint(Complaint),
    Unreachable(String),
    /// A certificate was not trusted, or there were no roots to judge it by.
    Untrusted(String),
    Broken(String),
    NoFirstByte(Duration),
    StillLoading(Duration),
    Stalled(Duration),
    /// Names the limit that was passed.
    TooLarge(String),
    /// Holds the start of a body that no model server would send.
    Foreign(String),
    /// Holds the other server's address.
    Redirected(String),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        match http::root_cause(&error) {
            cause if cause.to_lowercase().contains("certificate") => Self::Untrusted(cause),
            cause if error.is_connect() || error.is_builder() => Self::Unreachable(cause),
            cause => Self::Broken(cause),
        }
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Broken(format!("an event could not be read: {error}"))
    }
}

impl Fault {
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
        Err(Self::Complaint(Complaint::of_response(status, &headers, &String::from_utf8_lossy(&body))))
    }

    pub fn is_passing(&self, media: Media) -> bool {
        match self {
            Self::Complaint(complaint) => complaint.meaning(media) == Meaning::Passing,
            Self::Unreachable(_) | Self::Broken(_) | Self::NoFirstByte(_) | Self::Stalled(_) => true,
            Self::StillLoading(_) | Self::Untrusted(_) | Self::TooLarge(_) | Self::Foreign(_) | Self::Redirected(_) => {
                false
            }
        }
    }

    pub fn explain(&self, endpoint: &Endpoint, media: Media) -> ModelError {
        let kind = match self {
            Self::Complaint(complaint) => match complaint.meaning(media) {
                Meaning::Overflow => ErrorKind::Overflow,
                Meaning::Media => ErrorKind::Media,
                Meaning::Reasoning => ErrorKind::Reasoning,
                _ => ErrorKind::Other,
            },
            _ => ErrorKind::Other,
        };
        ModelError { kind, problem: self.problem(endpoint), advice: self.advice(endpoint, media) }
    }

    pub fn problem(&self, endpoint: &Endpoint) -> String {
        let quote = |words: &str| one_line(&endpoint.hide_secrets(words), MAX_QUOTED_CHARS);
        let address = endpoint.address();
        match self {
            Self::Complaint(Complaint { status, message, .. }) => {
                let lead = match status {
                    Some(status) => format!("The server answered {}", status_words(*status)),
                    None => "The server reported an error".to_owned(),
                };
                if message.trim().is_empty() { lead } else { format!("{lead}: {}", quote(message)) }
            }
            Self::Unreachable(cause) | Self::Untrusted(cause) => format!("Can't reach {address}: {}", quote(cause)),
            Self::Broken(cause) => format!("The reply broke off: {}", quote(cause)),
            Self::NoFirstByte(waited) => format!("{address} sent no reply in {} s", waited.as_secs()),
            Self::StillLoading(waited) => format!("{address} had not loaded its model after {} s", waited.as_secs()),
            Self::Stalled(waited) => format!("The reply stalled for {} s", waited.as_secs()),
            Self::TooLarge(limit) => format!("The reply was stopped at the limit of {limit}"),
            Self::Foreign(body) => format!("{address} did not answer like a model server: {}", quote(body)),
            Self::Redirected(target) => format!("{address} redirects to {target}, and steerline does not follow"),
        }
    }

    fn advice(&self, endpoint: &Endpoint, media: Media) -> String {
        const CHECK_ADDRESS: &str = "the base URL (it usually ends in /v1) and the dialect (`api`)";
        match self {
            Self::Complaint(complaint) => match complaint.meaning(media) {
                Meaning::Overflow => "The conversation is too long for this model. Use /compact or /new.".into(),
                Meaning::Media => "This model seems unable to take the image or PDF. /model picks another.".into(),
                Meaning::BadKey => match &endpoint.key_variable {
                    Some(variable) if endpoint.has_key => format!("Check the key in {variable}."),
                    Some(variable) => format!("The server wants a key: set {variable}."),
                    None => {
                        format!("The server wants a key: name its variable as {}.", endpoint.setting("api_key_env"))
                    }
                },
                Meaning::Spent => "The account's credit or quota is spent. Add to it, or change with /model.".into(),
                Meaning::NotFound => format!("Check the model's name (/model lists them), {CHECK_ADDRESS}."),
                Meaning::Passing => match complaint.retry_after {
                    Some(wait) if !wait.is_zero() => format!("Try again in {} s.", wait.as_secs_f64().ceil()),
                    _ => "Try again in a while, or change with /model.".into(),
                },
                Meaning::Reasoning | Meaning::Rejected => {
                    "If this goes on, `steerline doctor` checks the set-up.".into()
                }
            },
            Self::Unreachable(_) => "Check that the server is running, the base URL, and any proxy variables.".into(),
            Self::Untrusted(_) => "Install the system's CA certificates, or name your own in SSL_CERT_FILE.".into(),
            Self::Broken(_) => "Try again. If this goes on, the server's log may say why.".into(),
            Self::NoFirstByte(_) | Self::StillLoading(_) => {
                format!("To wait longer, set {}.", endpoint.setting("first_byte_timeout_secs"))
            }
            Self::Stalled(_) => format!("To wait longer, set {}.", endpoint.setting("stall_timeout_secs")),
            Self::TooLarge(_) => format!("Ask for less at a time, or set {}.", endpoint.setting("max_output_tokens")),
            Self::Foreign(_) => format!("Check {CHECK_ADDRESS}."),
            Self::Redirected(_) => "If you trust that server with the key, make it the base URL.".into(),
        }
    }
}

fn status_words(status: StatusCode) -> String {
    format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()).trim_end().to_owned()
}
