//! This module sends one request to a model, and retries it after failures that may pass.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, StatusCode};
use tokio::time::{Instant, sleep};
use tracing::{Instrument, info, info_span, warn};

use super::client::Model;
use super::dialect::WireRequest;
use super::endpoint::Endpoint;
use super::error::{ModelError, ModelErrorKind, RequestError};
use super::explain::{explain, log_summary, problem};
use super::media::MediaPresence;
use super::partial_reply::PartialReply;
use super::request::{Completion, ModelRequest, ReplyListener, ReplyProgress};
use super::server_info;
use super::stream::{self, StreamTimeout};

const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A rate limit lasts longer than other passing failures.
const FIRST_RATE_LIMIT_WAIT: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait gets no retry.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
/// How often a server that is loading its model is asked again.
const LOADING_POLL_INTERVAL: Duration = Duration::from_millis(500);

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
        let mut alternates = self.alternates.load(Relaxed);
        let mut body = self.encode(request, alternates);

        let mut retries = 0;
        let partial = loop {
            let error = match self.attempt_when_loaded(&body, listener).await {
                Ok(partial) => break partial,
                Err(RequestError::Api(api_error)) if api_error.wants_alternation() && !alternates => {
                    info!("retrying with alternating roles");
                    alternates = true;
                    self.alternates.store(alternates, Relaxed);
                    body = self.encode(request, alternates);
                    continue;
                }
                Err(error) => error,
            };
            let wait = wait_after(&error, retries);
            if retries >= endpoint.max_retries() || wait > LONGEST_RETRY_AFTER || !error.is_transient(media) {
                let explained = explain(&error, endpoint, media);
                if let (ModelErrorKind::Overflow, RequestError::Api(api_error)) = (explained.kind, &error) {
                    self.window.record_overflow(api_error.stated_window(), conversation);
                }
                warn!(retries, "giving up");
                return Err(explained);
            }
            retries += 1;
            info!(retry = retries, ?wait, "retrying");
            listener.on_progress(ReplyProgress::Retrying { reason: problem(&error, endpoint), wait }).await;
            sleep(wait).await;
        };

        if let Some(warning) = self.window.truncation_warning(endpoint, conversation, partial.usage.input) {
            listener.on_progress(ReplyProgress::Warning(warning)).await;
        }
        Ok(partial.complete(conversation, endpoint.settings.max_output_tokens))
    }

    fn encode(&self, request: ModelRequest<'_>, alternates: bool) -> Bytes {
        let Endpoint { dialect, vendor, settings, .. } = &*self.endpoint;
        dialect.encode(&WireRequest { request, model: &self.id, vendor: *vendor, settings, alternates }).into()
    }

    /// Waits while the server loads its model. That can take minutes, so it is limited by the first-byte timeout and
    /// uses up no retry.
    async fn attempt_when_loaded(
        &self,
        body: &Bytes,
        listener: &mut dyn ReplyListener,
    ) -> Result<PartialReply, RequestError> {
        let (began, limit) = (Instant::now(), self.endpoint.first_byte_timeout());
        let mut is_first_wait = true;
        loop {
            match self.attempt(body.clone(), listener).await {
                Err(RequestError::Api(api_error)) if api_error.is_loading() => {}
                outcome => return outcome,
            }
            if began.elapsed() >= limit {
                return Err(RequestError::StillLoading(limit));
            }
            if std::mem::take(&mut is_first_wait) {
                listener
                    .on_progress(ReplyProgress::Warning(
                        "The server is still loading its model. Waiting for it.".into(),
                    ))
                    .await;
            }
            sleep(LOADING_POLL_INTERVAL).await;
        }
    }

    async fn attempt(&self, body: Bytes, listener: &mut dyn ReplyListener) -> Result<PartialReply, RequestError> {
        let endpoint = &*self.endpoint;
        info!(server = %endpoint.origin(), path = endpoint.dialect.path(), bytes = body.len(), "request started");
        let timer = AttemptTimer(Some(Instant::now()));
        let result = self.send(body, listener).await;
        let elapsed = timer.stop();
        match &result {
            Ok(PartialReply { usage, finish_reason, .. }) => {
                info!(
                    ?elapsed,
                    tokens_in = usage.input,
                    tokens_out = usage.output,
                    tokens_cached = usage.cache_read,
                    finish = finish_reason.map(tracing::field::debug),
                    "request finished"
                );
            }
            Err(error) => warn!(?elapsed, error = log_summary(error, endpoint), "request failed"),
        }
        result
    }

    async fn send(&self, body: Bytes, listener: &mut dyn ReplyListener) -> Result<PartialReply, RequestError> {
        let (endpoint, began) = (&*self.endpoint, Instant::now());
        let request = endpoint.request(Method::POST, endpoint.dialect.path()).await?.body(body);
        let mut stream_timeout = StreamTimeout::new(endpoint);
        let mut sent = pin!(request.send());
        let response = loop {
            tokio::select! {
                response = &mut sent => break response?,
                expired = stream_timeout.expired() => listener.on_progress(expired?).await,
            }
        };
        info!(status = response.status().as_u16(), elapsed = ?began.elapsed(), "headers arrived");
        stream::read(RequestError::check(response).await?, endpoint.dialect.decoder(), stream_timeout, listener).await
    }
}

/// This times one attempt. A cancel drops the attempt's future, so dropping a running timer logs the cancel.
struct AttemptTimer(Option<Instant>);

impl AttemptTimer {
    fn stop(mut self) -> Duration {
        self.0.take().map_or(Duration::ZERO, |began| began.elapsed())
    }
}

impl Drop for AttemptTimer {
    fn drop(&mut self) {
        if let Some(began) = self.0 {
            info!(elapsed = ?began.elapsed(), "request cancelled");
        }
    }
}

fn wait_after(error: &RequestError, retries: u32) -> Duration {
    let first = match error {
        RequestError::Api(api_error) => match api_error.retry_after {
            Some(wait) => return wait,
            None if api_error.status == Some(StatusCode::TOO_MANY_REQUESTS) => FIRST_RATE_LIMIT_WAIT,
            None => FIRST_WAIT,
        },
        _ => FIRST_WAIT,
    };
    // The jitter keeps tasks that failed together from trying again together.
    first.saturating_mul(2u32.saturating_pow(retries)).min(LONGEST_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0)
}
