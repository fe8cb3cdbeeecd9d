//! This module words a failed request, for the user and for the diagnostic log.

use reqwest::StatusCode;

use super::api_error::{ApiError, ApiErrorKind};
use super::endpoint::Endpoint;
use super::error::{ModelError, ModelErrorKind, OVERFLOW_ADVICE, RequestError};
use super::media::MediaPresence;
use crate::util::text::one_line;

const MAX_QUOTED_CHARS: usize = 600;

/// Builds the error that the user sees once no retry is left.
pub fn explain(error: &RequestError, endpoint: &Endpoint, media: MediaPresence) -> ModelError {
    let kind = match error {
        RequestError::Api(api_error) => match api_error.kind(media) {
            ApiErrorKind::Overflow => ModelErrorKind::Overflow,
            ApiErrorKind::Media => ModelErrorKind::Media,
            ApiErrorKind::Reasoning => ModelErrorKind::Reasoning,
            ApiErrorKind::Refused => ModelErrorKind::Refused,
            ApiErrorKind::Rejected if api_error.rejection().is_some() => ModelErrorKind::Rejected,
            _ => ModelErrorKind::Other,
        },
        _ => ModelErrorKind::Other,
    };
    ModelError { kind, problem: problem(error, endpoint), advice: advice(error, endpoint, media) }
}

/// Says what went wrong, with the server's own words and without the keys in them.
pub fn problem(error: &RequestError, endpoint: &Endpoint) -> String {
    let quote = |words: &str| one_line(&endpoint.hide_secrets(words), MAX_QUOTED_CHARS);
    let address = endpoint.address();
    match error {
        RequestError::Api(ApiError { status, message, .. }) => {
            let lead = match status {
                Some(status) => format!("The server answered {}", status_text(*status)),
                None => "The server reported an error".to_owned(),
            };
            let message = page_title(message).unwrap_or(message);
            if message.trim().is_empty() { lead } else { format!("{lead}: {}", quote(message)) }
        }
        RequestError::Unreachable(cause) | RequestError::Untrusted(cause) => {
            format!("Can't reach {address}: {}", quote(cause))
        }
        RequestError::Broken(cause) => format!("The reply broke off: {}", quote(cause)),
        RequestError::BadEvent(cause) => {
            format!("The reply broke off: an event could not be read: {}", quote(&cause.to_string()))
        }
        RequestError::NoFirstByte(waited) => format!("{address} sent no reply in {} s", waited.as_secs()),
        RequestError::StillLoading(waited) => {
            format!("{address} had not loaded its model after {} s", waited.as_secs())
        }
        RequestError::Stalled(waited) => format!("The reply stalled for {} s", waited.as_secs()),
        RequestError::TooLarge(limit) => format!("The reply was stopped at the limit of {limit}"),
        RequestError::NotAModelServer(body) => format!("{address} did not answer like a model server: {}", quote(body)),
        RequestError::KeyCommand(how) => format!("The key command {}", quote(how)),
        RequestError::Redirected(target) => format!("{address} redirects to {target}, and steerline does not follow"),
    }
}

/// The title of a gateway's error page, which is all of it that is worth a line. `None` for text that is no page.
fn page_title(text: &str) -> Option<&str> {
    let lowercase = text.to_ascii_lowercase();
    ["<html", "<!doctype html"].iter().any(|start| lowercase.trim_start().starts_with(start)).then_some(())?;
    let between = lowercase.find("<title>").zip(lowercase.find("</title>"));
    between.and_then(|(start, end)| text.get(start + "<title>".len()..end))
}

fn advice(error: &RequestError, endpoint: &Endpoint, media: MediaPresence) -> String {
    const CHECK_ADDRESS: &str = "the base URL (it usually ends in /v1) and the dialect (`api`)";
    match error {
        RequestError::Api(api_error) => match api_error.kind(media) {
            ApiErrorKind::Overflow => OVERFLOW_ADVICE.into(),
            ApiErrorKind::Media => "This model seems unable to take the image or PDF. /model picks another.".into(),
            ApiErrorKind::BadKey => match &endpoint.key_source {
                Some(variable) if endpoint.has_key => format!("Check the key in {variable}."),
                Some(variable) => format!("The server wants a key: set {variable}."),
                None => {
                    format!("The server wants a key: name its variable as {}.", endpoint.setting("api_key_env"))
                }
            },
            ApiErrorKind::QuotaSpent => {
                "The account's credit or quota is spent. Add to it, or change with /model.".into()
            }
            ApiErrorKind::Refused => "Word the request differently, or change with /model.".into(),
            ApiErrorKind::NotFound => format!("Check the model's name (/model lists them), {CHECK_ADDRESS}."),
            ApiErrorKind::Transient => match api_error.retry_after {
                Some(wait) if !wait.is_zero() => format!("Try again in {} s.", wait.as_secs_f64().ceil()),
                _ => "Try again in a while, or change with /model.".into(),
            },
            ApiErrorKind::Reasoning | ApiErrorKind::Rejected => {
                "If this goes on, `steerline doctor` checks the set-up.".into()
            }
        },
        RequestError::Unreachable(_) => {
            "Check that the server is running, the base URL, and any proxy variables.".into()
        }
        RequestError::Untrusted(_) => "Install the system's CA certificates, or name your own in SSL_CERT_FILE.".into(),
        RequestError::Broken(_) | RequestError::BadEvent(_) => {
            "Try again. If this goes on, the server's log may say why.".into()
        }
        RequestError::NoFirstByte(_) | RequestError::StillLoading(_) => {
            format!("To wait longer, set {}.", endpoint.setting("first_byte_timeout_secs"))
        }
        RequestError::Stalled(_) => format!("To wait longer, set {}.", endpoint.setting("stall_timeout_secs")),
        RequestError::TooLarge(_) => {
            format!("Ask for less at a time, or set {}.", endpoint.setting("max_output_tokens"))
        }
        RequestError::NotAModelServer(_) => format!("Check {CHECK_ADDRESS}."),
        RequestError::KeyCommand(_) => {
            format!("Check {}. It runs without a terminal, so log in first.", endpoint.setting("api_key_command"))
        }
        RequestError::Redirected(_) => "If you trust that server with the key, make it the base URL.".into(),
    }
}

/// Describes a failure for the diagnostic log. Unlike [`problem`], it quotes nothing that the server sent, since a
/// server may echo a key in a form that can't be recognised, and it leaves out the base URL's path.
pub fn log_summary(error: &RequestError, endpoint: &Endpoint) -> String {
    match error {
        RequestError::Api(api_error) => {
            let status = api_error.status.map_or_else(|| "error event".to_owned(), status_text);
            format!("{status} ({:?})", api_error.kind(MediaPresence::None))
        }
        RequestError::Unreachable(cause) | RequestError::Untrusted(cause) => {
            format!("can't connect: {}", endpoint.hide_secrets(cause))
        }
        RequestError::Broken(cause) => format!("broke off: {}", endpoint.hide_secrets(cause)),
        RequestError::BadEvent(cause) => {
            format!("unreadable event ({:?} error at column {})", cause.classify(), cause.column())
        }
        RequestError::NoFirstByte(_) => "no reply in time".into(),
        RequestError::StillLoading(_) => "the model did not load in time".into(),
        RequestError::Stalled(_) => "stalled".into(),
        RequestError::TooLarge(limit) => format!("over the limit of {limit}"),
        RequestError::NotAModelServer(_) => "not a model server's answer".into(),
        RequestError::KeyCommand(_) => "the key command failed".into(),
        RequestError::Redirected(_) => "redirected to another server".into(),
    }
}

fn status_text(status: StatusCode) -> String {
    format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()).trim_end().to_owned()
}
