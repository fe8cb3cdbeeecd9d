//! This module reads a server's error, in any of the shapes that servers give it, and classifies it.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::media::MediaPresence;

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "exceeds the available context size",
    "exceed_context_size_error",
    "exceed context limit",
    "input token count",
    "too large for model with",
    "maximum prompt length is",
    "reduce the length of the messages",
    "greater than the context length",
    "longer than the context length",
];
/// In an overflow error, the size of the context window follows one of these phrases.
const BEFORE_WINDOW: &[&str] = &[
    "\"n_ctx\":",
    "context size (",
    "context length is ",
    "prompt length is ",
    "tokens > ",
    "tokens allowed (",
    "for model with ",
];
const QUOTA_SPENT: &[&str] =
    &["insufficient_quota", "credit_balance", "credit balance", "spend_limit", "usage_limit_exceeded", "usage limits"];
const BAD_KEY: &[&str] = &["authentication_error", "invalid_api_key", "api key not valid", "valid api key"];
const MEDIA: &[&str] =
    &["image", "pdf", "vision", "multimodal", "multi-modal", "document", "content[].type", "file_data"];
const REASONING: &[&str] = &[
    "bound to a different conversation",
    "`signature` in `thinking`",
    "invalid_encrypted_content",
    "encrypted content",
    "thought signature",
];
/// These errors come as a 500 or inside a stream, but a retry would fail in the same way.
const PERMANENT: &[&str] = &["failed to parse tool call arguments", "invalid_request", "invalid_prompt", "--jinja"];

/// This is an error that the server reported, in a response or in an event of a stream.
#[derive(Debug)]
pub struct ApiError {
    /// An error inside a stream has no status, unless its body names one.
    pub status: Option<StatusCode>,
    /// The server's own words.
    pub message: String,
    pub retry_after: Option<Duration>,
    should_retry: Option<bool>,
    /// This is the whole body in lower case, since the phrase that shows the cause may be in any field.
    body: String,
}

/// This is the cause of an [`ApiError`], as far as its status and wording show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiErrorKind {
    Overflow,
    Media,
    Reasoning,
    BadKey,
    QuotaSpent,
    NotFound,
    /// Worth another try.
    Transient,
    Rejected,
}

impl ApiError {
    pub fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
        let millis = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
        let api_error = Self::of_event(body);
        Self {
            status: Some(status),
            retry_after: millis.or_else(|| header("retry-after").and_then(seconds_or_date)).or(api_error.retry_after),
            should_retry: header("x-should-retry").and_then(|value| value.parse().ok()),
            ..api_error
        }
    }

    pub fn of_event(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = json.get(0).unwrap_or(&json);
        let error = outer.get("error").filter(|error| !error.is_null()).unwrap_or(outer);
        let words = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str).unwrap_or(body);
        let message = match error["metadata"]["raw"].as_str() {
            // OpenRouter's own message is only "Provider returned error".
            Some(upstream) => format!("{words}: {upstream}"),
            None => words.to_owned(),
        };
        let mut details = error["details"].as_array().into_iter().flatten();
        Self {
            status: error["code"].as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok()),
            message,
            retry_after: details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?)),
            should_retry: None,
            // Written out again, so that escapes such as `\u003e` don't hide a phrase.
            body: if json.is_null() { body.to_lowercase() } else { json.to_string().to_lowercase() },
        }
    }

    pub fn kind(&self, media: MediaPresence) -> ApiErrorKind {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.body.contains(phrase));
        let status = self.status.map(|status| status.as_u16());
        let kind = match status {
            _ if says(QUOTA_SPENT) => return ApiErrorKind::QuotaSpent,
            Some(402) if self.retry_after.is_none() => return ApiErrorKind::QuotaSpent,
            Some(401) => return ApiErrorKind::BadKey,
            _ if says(BAD_KEY) => return ApiErrorKind::BadKey,
            Some(402 | 429) => ApiErrorKind::Transient,
            _ if says(OVERFLOW) => return ApiErrorKind::Overflow,
            Some(400) if says(REASONING) => return ApiErrorKind::Reasoning,
            Some(400 | 404 | 415 | 422 | 500) | None if media != MediaPresence::None && self.mentions_media() => {
                return ApiErrorKind::Media;
            }
            Some(400 | 413 | 415 | 422) if media == MediaPresence::New => return ApiErrorKind::Media,
            Some(413) => return ApiErrorKind::Overflow,
            Some(404 | 405) => ApiErrorKind::NotFound,
            Some(500) | None if says(PERMANENT) => ApiErrorKind::Rejected,
            Some(408 | 409 | 500..) | None => ApiErrorKind::Transient,
            Some(_) => ApiErrorKind::Rejected,
        };
        match (kind, self.should_retry) {
            (_, Some(true)) => ApiErrorKind::Transient,
            (ApiErrorKind::Transient, Some(false)) => ApiErrorKind::Rejected,
            _ => kind,
        }
    }

    /// Matches whole words, so that `provisioning` and `documentation` don't count. A gateway's HTML page never
    /// matches.
    fn mentions_media(&self) -> bool {
        let stands_alone = |(at, word): (usize, &str)| {
            let (before, after) = (&self.body[..at], &self.body[at + word.len()..]);
            !before.ends_with(char::is_alphabetic) && !after.trim_start_matches('s').starts_with(char::is_alphabetic)
        };
        !self.body.trim_start().starts_with('<')
            && MEDIA.iter().any(|word| self.body.match_indices(word).any(stands_alone))
    }

    /// Whether this is the error that llama.cpp returns until its model is in memory.
    pub fn is_loading(&self) -> bool {
        self.status == Some(StatusCode::SERVICE_UNAVAILABLE) && self.body.contains("loading model")
    }

    /// Whether the server refused two user messages in a row, as the templates of Gemma, Mistral and Llama 2 do.
    pub fn wants_alternation(&self) -> bool {
        self.body.contains("must alternate")
    }

    /// The context window that an overflow error names.
    pub fn stated_window(&self) -> Option<u64> {
        BEFORE_WINDOW.iter().find_map(|phrase| {
            let (_, rest) = self.body.split_once(phrase)?;
            let number = rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
            number.replace(',', "").parse().ok().filter(|tokens| *tokens > 0)
        })
    }
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn seconds_or_date(text: &str) -> Option<Duration> {
    seconds(text).or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn api_error(status: u16, headers: &[(&'static str, &str)], body: &str) -> ApiError {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        ApiError::of_response(StatusCode::from_u16(status).unwrap(), &headers, body)
    }

    #[test]
    fn the_servers_words_are_found_in_every_shape() {
        for body in [
            r#"{"error":{"message":"no","code":"x"}}"#,
            r#"{"type":"error","error":{"type":"x","message":"no"}}"#,
            r#"[{"error":{"code":400,"message":"no"}}]"#,
            r#"{"object":"error","message":"no","error":null}"#,
            r#"{"error":"no"}"#,
            r#"{"detail":"no"}"#,
            "no",
        ] {
            assert_eq!(api_error(400, &[], body).message, "no", "{body}");
        }
    }

    #[test]
    fn every_servers_overflow_is_known_with_its_window() {
        for (message, window) in [
            ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
            ("Your input exceeds the context window of this model.", None),
            ("This model's maximum context length is 32,768 tokens. However, you requested 40000", Some(32_768)),
            ("The input token count (1200) exceeds the maximum number of tokens allowed (1000).", Some(1000)),
            ("Prompt contains 99 tokens, too large for model with 64 maximum context length", Some(64)),
            ("This model's maximum prompt length is 131072 but the request contains 537812 tokens", Some(131_072)),
            ("Please reduce the length of the messages or completion", None),
        ] {
            let body = json!({ "error": { "message": message } }).to_string().replace('>', "\\u003e");
            let api_error = api_error(400, &[], &body);
            assert_eq!(
                (api_error.kind(MediaPresence::New), api_error.stated_window()),
                (ApiErrorKind::Overflow, window)
            );
        }
    }

    #[test]
    fn only_what_may_pass_is_tried_again() {
        let kind = |status, headers, body| api_error(status, headers, body).kind(MediaPresence::None);
        for status in [408, 409, 429, 500, 503, 529] {
            assert_eq!(kind(status, &[], ""), ApiErrorKind::Transient);
        }
        assert_eq!(kind(429, &[], r#"{"error":{"type":"insufficient_quota"}}"#), ApiErrorKind::QuotaSpent);
        assert_eq!(kind(429, &[], r#"{"error":{"code":"project_spend_limit_exceeded"}}"#), ApiErrorKind::QuotaSpent);
        assert_eq!(
            kind(429, &[], "Too many tokens a minute: reduce the length of the messages"),
            ApiErrorKind::Transient
        );
        assert_eq!(kind(402, &[], ""), ApiErrorKind::QuotaSpent);
        assert_eq!(kind(402, &[("retry-after", "1")], ""), ApiErrorKind::Transient);
        assert_eq!(kind(400, &[], "API key not valid. Please pass a valid API key."), ApiErrorKind::BadKey);
        assert_eq!(kind(403, &[], ""), ApiErrorKind::Rejected);
        assert_eq!(kind(500, &[("x-should-retry", "false")], ""), ApiErrorKind::Rejected);
        assert_eq!(kind(400, &[("x-should-retry", "true")], ""), ApiErrorKind::Transient);
        assert_eq!(kind(401, &[("x-should-retry", "true")], ""), ApiErrorKind::BadKey);
    }

    #[test]
    fn media_is_blamed_only_when_it_can_be_the_cause() {
        let kind = |media, body| api_error(400, &[], body).kind(media);
        assert_eq!(kind(MediaPresence::None, "bad image"), ApiErrorKind::Rejected);
        assert_eq!(kind(MediaPresence::Answered, "bad image"), ApiErrorKind::Media);
        assert_eq!(kind(MediaPresence::Answered, "bad request"), ApiErrorKind::Rejected);
        assert_eq!(kind(MediaPresence::New, "bad request"), ApiErrorKind::Media);
        assert_eq!(kind(MediaPresence::Answered, "unknown variant `image_url`"), ApiErrorKind::Media);
        assert_eq!(kind(MediaPresence::Answered, "PDFs are not supported"), ApiErrorKind::Media);
        for passing in ["see the documentation", "still provisioning", "<html><script>document.title</script>"] {
            assert_eq!(api_error(500, &[], passing).kind(MediaPresence::New), ApiErrorKind::Transient, "{passing}");
        }
    }

    #[test]
    fn a_wait_is_read_in_every_form() {
        let wait = |headers, body| api_error(429, headers, body).retry_after.map(|wait| wait.as_millis());
        assert_eq!(wait(&[("retry-after", "1.5")], ""), Some(1500));
        assert_eq!(wait(&[("retry-after", "9"), ("retry-after-ms", "20")], ""), Some(20));
        assert_eq!(wait(&[("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT")], ""), Some(0));
        assert!(wait(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")], "") > Some(1_000_000));
        assert_eq!(wait(&[], r#"[{"error":{"details":[{},{"retryDelay":"3s"}]}}]"#), Some(3000));
        for nonsense in [&[("retry-after", "-1")], &[("retry-after", "NaN")], &[("retry-after", "soon")]] {
            assert_eq!(wait(nonsense, ""), None);
        }
    }
}
