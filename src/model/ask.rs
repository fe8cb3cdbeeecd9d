//! This module sends one request to a model. It retries after failures that may pass, and works around a server that
//! refuses the request's form.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::{Instrument, info, info_span, warn};

use super::attempt::{Attempt, FailedAttempt};
use super::body::RequestBody;
use super::client::{Model, Workarounds};
use super::error::{ModelError, ModelErrorKind, RequestError};
use super::explain::{explain, problem};
use super::media::MediaPresence;
use super::optional_fields::PROGRESS_NOTES;
use super::partial_reply::PartialReply;
use super::request::{Completion, ModelRequest, ReplyListener, ReplyProgress};
use super::retries::Retries;
use super::server_info;
use super::window::{ASSUMED_TOKENS, rough_tokens};
use crate::session::conversation::Conversation;

/// How often a server that is loading its model is asked again.
const LOADING_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A refused prompt is taken to be too long if its estimate fills this much of the window. The estimate runs low.
const OVERFLOW_PERCENT: u64 = 90;
/// An error names the output cap in one of these ways.
const OUTPUT_CAP: &[&str] = &["max_tokens", "max_output_tokens", "maximum tokens"];

impl Model {
    /// Streams a reply, with retries. Dropping the future closes the connection.
    pub async fn ask(
        &self,
        request: ModelRequest<'_>,
        listener: &mut dyn ReplyListener,
    ) -> Result<Completion, ModelError> {
        // The id tells apart the log lines of requests that run at the same time.
        let span = info_span!("request", id = %format_args!("{:04x}", fastrand::u16(..)), model = %self.name);
        self.ask_with_retries(request, listener).instrument(span).await
    }

    async fn ask_with_retries(
        &self,
        request: ModelRequest<'_>,
        listener: &mut dyn ReplyListener,
    ) -> Result<Completion, ModelError> {
        let (endpoint, conversation) = (&*self.endpoint, request.conversation);
        let media = MediaPresence::of(conversation);
        if media != MediaPresence::None && server_info::ignores_media(endpoint, &self.id).await {
            return Err(ModelError {
                kind: ModelErrorKind::Media,
                problem: format!("{} can't see images or PDFs", self.name),
                advice: "/model picks another model.".into(),
            });
        }
        let output_cap = self.output_cap().await;
        let mut workarounds = self.memory.workarounds();
        let mut body = self.encode(request, output_cap, &workarounds);
        let (mut retries, mut is_key_fresh) = (Retries::new(self.max_retries), false);
        let mut dropped = Vec::new();

        let partial = loop {
            let failure = match self.attempt_when_loaded(&body, conversation, listener).await {
                Ok(partial) => break partial,
                Err(failure) => failure,
            };
            let error = &failure.error;
            if let RequestError::Api(api_error) = error {
                if api_error.refuses_key() && endpoint.forget_key() && !std::mem::replace(&mut is_key_fresh, true) {
                    info!("retrying with a new key");
                    continue;
                }
                let mut adapted = workarounds.clone();
                if api_error.wants_alternation() {
                    adapted.alternates = true;
                } else if output_cap != self.settings.max_output_tokens
                    && !adapted.lowers_cap
                    && api_error.rejection().is_some_and(|words| OUTPUT_CAP.iter().any(|name| words.contains(name)))
                {
                    adapted.lowers_cap = true;
                } else if let Some(field) = body.field_named_in(api_error)
                    && adapted.dropped_fields.insert(field)
                {
                    dropped.push((field, problem(error, endpoint)));
                }
                if adapted != workarounds {
                    info!(?adapted, "retrying in another form");
                    workarounds = adapted;
                    body = self.encode(request, output_cap, &workarounds);
                    continue;
                }
            }
            let wait = error.is_transient(media).then(|| retries.next_wait(error, self.is_outage(&failure)));
            let Some(wait) = wait.flatten() else {
                warn!(retries = retries.made, "giving up");
                return Err(self.give_up(error, conversation, &body).await);
            };
            info!(retry = retries.made, ?wait, "retrying");
            listener.on_progress(ReplyProgress::Retrying { reason: problem(error, endpoint), wait }).await;
            sleep(wait).await;
            // A key can expire during a long wait.
            is_key_fresh = false;
        };

        let truncation = self.window.truncation_warning(endpoint, conversation, partial.usage.input);
        let mut completion = partial.complete(conversation, output_cap);
        completion.cost = completion.cost.or_else(|| self.cost(&completion.usage));
        for warning in self.remember(workarounds, dropped).into_iter().chain(truncation) {
            listener.on_progress(ReplyProgress::Warning(warning)).await;
        }
        Ok(completion)
    }

    /// Keeps the workarounds of a request that succeeded, and returns a warning for each field that it `dropped`.
    /// Those of a failed request are not kept, as an error may name a field without being about it.
    fn remember(&self, workarounds: Workarounds, dropped: Vec<(&str, String)>) -> Vec<String> {
        self.memory.add(workarounds);
        let noticeable = dropped.into_iter().filter(|(field, _)| *field != PROGRESS_NOTES);
        let warning = |(field, problem)| {
            let setting = self.endpoint.setting("omit");
            format!("`{field}` is left out of requests from now on. To never send it, add it to {setting}. {problem}")
        };
        noticeable.map(warning).collect()
    }

    /// Whether a passing failure is an overload, a rate limit or a lost network.
    fn is_outage(&self, failure: &FailedAttempt) -> bool {
        match &failure.error {
            // A hosted provider's 500 passes, but a local server's usually comes again for the same request.
            RequestError::Api(api_error) => {
                api_error.is_overload() || (self.endpoint.is_official() && !failure.was_accepted)
            }
            RequestError::Unreachable(_) | RequestError::Broken(_) => {
                !failure.was_accepted && self.endpoint.has_connected()
            }
            _ => false,
        }
    }

    async fn give_up(&self, error: &RequestError, conversation: &Conversation, body: &RequestBody) -> ModelError {
        let mut explained = explain(error, &self.endpoint, MediaPresence::of(conversation));
        let RequestError::Api(api_error) = error else { return explained };
        if !matches!(explained.kind, ModelErrorKind::Overflow | ModelErrorKind::Rejected) {
            return explained;
        }
        let window = self.known_window().await;
        let max_bytes = self.known.and_then(|known| known.max_request_bytes);
        if window.is_some_and(|window| rough_tokens(conversation) >= window / 100 * OVERFLOW_PERCENT)
            || max_bytes.is_some_and(|limit| body.bytes.len() > limit)
        {
            explained = explained.into_overflow();
        }
        if explained.kind == ModelErrorKind::Overflow {
            self.window.record_overflow(api_error.stated_window(), conversation, window.unwrap_or(ASSUMED_TOKENS));
        }
        explained
    }

    /// Waits while the server loads its model. That can take minutes, so it is limited by the first-byte timeout and
    /// uses up no retry.
    async fn attempt_when_loaded(
        &self,
        body: &RequestBody,
        conversation: &Conversation,
        listener: &mut dyn ReplyListener,
    ) -> Result<PartialReply, FailedAttempt> {
        let (began, limit) = (Instant::now(), self.endpoint.first_byte_timeout());
        let mut is_first_wait = true;
        loop {
            match Attempt::new(self, conversation, listener).run(body).await {
                Err(FailedAttempt { error: RequestError::Api(api_error), .. }) if api_error.is_loading() => {}
                outcome => return outcome,
            }
            if began.elapsed() >= limit {
                return Err(FailedAttempt { error: RequestError::StillLoading(limit), was_accepted: false });
            }
            if std::mem::take(&mut is_first_wait) {
                let warning = "The server is still loading its model. Waiting for it.";
                listener.on_progress(ReplyProgress::Warning(warning.into())).await;
            }
            sleep(LOADING_POLL_INTERVAL).await;
        }
    }
}
