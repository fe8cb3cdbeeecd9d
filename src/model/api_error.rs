//! This module reads a server's error, in any of the shapes that servers give it, and classifies it.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::media::MediaPresence;

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "prompt exceeds",
    "context_length_exceeded",
    "context length exceeded",
    "context_window_exceeded",
    "context window exceed",
    "contextwindowexceeded",
    "context limit",
    "model's context length",
    "configured context size",
    "maximum allowed input length",
    "range of input length",
    "input tokens exceed",
    "prompt token count",
    "model token limit",
    "token limit exceeded",
    "too many tokens",
    "too many input tokens",
    "too many total text bytes",
    "request_too_large",
    "exceeds the context window",
    "maximum context length",
    "exceeds the available context size",
    "exceed_context_size_error",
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
    "configured limit of ",
    "exceeds the limit of ",
    "model token limit: ",
    "context length (",
    "context size is ",
    "input length of ",
];
/// These mean that the server is busy, in an error whose status does not say so.
const OVERLOAD: &[&str] = &[
    "overload",
    "rate_limit",
    "rate limit",
    "too many requests",
    "throttl",
    "resource_exhausted",
    "slow_down",
    "at capacity",
    "high demand",
    "service_unavailable",
    "please wait",
];
/// A wait follows one of these phrases in an error's text.
const BEFORE_WAIT: &[&str] = &["try again in ", "try again after ", "retry in ", "retry after ", "please wait "];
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
/// A content filter or a usage policy names itself in one of these ways.
const REFUSAL: &[&str] = &[
    "policy_violation",
    "policyviolation",
    "\"content_filter\"",
    "content management policy",
    "content filtering policy",
    "violating our usage polic",
    "your input was flagged",
    "data_inspection_failed",
    "content exists risk",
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
    /// A content filter or a usage policy turned the request away.
    Refused,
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
        let delay = details.find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?));
        let retry_after = delay.or_else(|| wait_in_text(&message.to_lowercase()));
        Self {
            status: error["code"].as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok()),
            message,
            retry_after,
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
            _ if says(REFUSAL) => return ApiErrorKind::Refused,
            Some(402 | 429) => ApiErrorKind::Transient,
            Some(500..) | None if says(OVERLOAD) => ApiErrorKind::Transient,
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

    /// Whether a passing error is an overload or a rate limit, or comes from a gateway whose server is away.
    pub fn is_overload(&self) -> bool {
        self.status.is_some_and(|status| matches!(status.as_u16(), 429 | 502..=504 | 520..=524 | 529))
            || self.retry_after.is_some()
            || OVERLOAD.iter().any(|phrase| self.body.contains(phrase))
    }

    /// Whether a new key might be accepted. Bedrock answers 403 to one that has expired.
    pub fn refuses_key(&self) -> bool {
        self.status == Some(StatusCode::FORBIDDEN) || self.kind(MediaPresence::None) == ApiErrorKind::BadKey
    }

    /// The body in lower case, if the server refused the request's form for no cause that is known here.
    pub fn rejection(&self) -> Option<&str> {
        let is_about_form = self.status.is_none_or(|status| matches!(status.as_u16(), 400 | 422));
        let is_unexplained = self.kind(MediaPresence::None) == ApiErrorKind::Rejected;
        (is_about_form && is_unexplained).then_some(&self.body)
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

/// Reads a wait such as `25s`, `1m30.5s`, `20ms` or `2 minutes`.
fn wait_in_text(message: &str) -> Option<Duration> {
    let (_, mut rest) = BEFORE_WAIT.iter().find_map(|phrase| message.split_once(phrase))?;
    let parts = std::iter::from_fn(|| {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        rest = after.trim_start();
        let unit_seconds = match unit {
            "ms" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hour" | "hours" => 3600.0,
            _ => return None,
        };
        Some(number.parse::<f64>().ok()? * unit_seconds)
    });
    Duration::try_from_secs_f64(parts.reduce(|sum, part| sum + part)?).ok()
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
            ("Input is too long for requested model.", None),
            ("Input tokens exceed the configured limit of 272000 tokens.", Some(272_000)),
            ("prompt token count of 130000 exceeds the limit of 128000", Some(128_000)),
            ("Your request exceeded model token limit: 262144", Some(262_144)),
            ("litellm.ContextWindowExceededError: too much", None),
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
        let in_stream = |body| ApiError::of_event(body).kind(MediaPresence::None);
        assert_eq!(in_stream(r#"{"code":"misalignment_policy_violation"}"#), ApiErrorKind::Refused);
        assert_eq!(in_stream("Too many tokens, please wait before trying again."), ApiErrorKind::Transient);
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
        assert_eq!(wait(&[], "Rate limit reached. Please try again in 25s. Visit us"), Some(25_000));
        assert_eq!(wait(&[], "Try again in 1m30.5s"), Some(90_500));
        assert_eq!(wait(&[], "try again in 20ms."), Some(20));
        assert_eq!(wait(&[], "Please retry after 2 seconds."), Some(2000));
        assert_eq!(wait(&[], "Try again in a while."), None);
        for nonsense in [&[("retry-after", "-1")], &[("retry-after", "NaN")], &[("retry-after", "soon")]] {
            assert_eq!(wait(nonsense, ""), None);
        }
    }
}
