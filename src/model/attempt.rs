//! This module sends a request once, and accounts for it if it fails or is cancelled.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;

use reqwest::Method;
use tokio::time::Instant;
use tracing::{info, warn};

use super::body::RequestBody;
use super::client::Model;
use super::error::RequestError;
use super::explain::log_summary;
use super::partial_reply::PartialReply;
use super::request::{Charge, ReplyListener};
use super::stream::{self, StreamTimeout};
use super::window::{BYTES_PER_TOKEN, rough_tokens};
use crate::protocol::Usage;
use crate::session::conversation::Conversation;

const PROGRESS_NOTES_BETA: &str = "thinking-display-updates-2026-08-18";

/// This is one try at a request. A cancel drops its future, so the cancel is logged and charged for on `Drop`.
pub struct Attempt<'a> {
    model: &'a Model,
    conversation: &'a Conversation,
    listener: &'a mut dyn ReplyListener,
    partial: PartialReply,
    began: Instant,
    stage: AttemptStage,
}

#[derive(Clone, Copy, PartialEq)]
enum AttemptStage {
    Preparing,
    Sent,
    Accepted,
    Ended,
}

/// This is why an attempt failed, and how far it got.
pub struct FailedAttempt {
    pub error: RequestError,
    /// The server had answered with a success status.
    pub was_accepted: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(model: &'a Model, conversation: &'a Conversation, listener: &'a mut dyn ReplyListener) -> Self {
        let (partial, began) = (PartialReply::default(), Instant::now());
        Self { model, conversation, listener, partial, began, stage: AttemptStage::Preparing }
    }

    pub async fn run(mut self, body: &RequestBody) -> Result<PartialReply, FailedAttempt> {
        let endpoint = &*self.model.endpoint;
        info!(server = %endpoint.origin(), path = endpoint.dialect.path(), bytes = body.bytes.len(), "request started");
        let result = self.send(body).await;
        let was_accepted = std::mem::replace(&mut self.stage, AttemptStage::Ended) == AttemptStage::Accepted;
        let PartialReply { usage, finish_reason, reported_cost, .. } = self.partial;
        let elapsed = self.began.elapsed();
        if let Err(error) = result {
            warn!(?elapsed, error = log_summary(&error, endpoint), "request failed");
            // Providers don't charge for a request that they turn away before the model starts.
            if self.partial.has_begun() || self.partial.is_thinking() {
                self.charge_estimate();
            }
            return Err(FailedAttempt { error, was_accepted });
        }
        info!(
            ?elapsed,
            tokens_in = usage.input,
            tokens_out = usage.output,
            tokens_cached = usage.cache_read,
            finish = finish_reason.map(tracing::field::debug),
            "request finished"
        );
        match usage.cache_read.saturating_mul(100).checked_div(usage.input) {
            Some(percent) => self.model.memory.cached_percent.store(percent.min(100), Relaxed),
            // Without this, a server that reports no usage would never reach a cost limit.
            None if usage == Usage::default() && reported_cost.is_none() && self.model.prices.is_some() => {
                self.charge_estimate();
            }
            None => {}
        }
        Ok(std::mem::take(&mut self.partial))
    }

    async fn send(&mut self, body: &RequestBody) -> Result<(), RequestError> {
        let endpoint = &*self.model.endpoint;
        let mut request = endpoint.request(Method::POST, endpoint.dialect.path()).await?.body(body.bytes.clone());
        if body.has_notes {
            request = request.header("anthropic-beta", PROGRESS_NOTES_BETA);
        }
        self.partial.reasoning_is_notes = body.has_notes;
        self.stage = AttemptStage::Sent;
        let mut stream_timeout = StreamTimeout::new(endpoint);
        let mut sent = pin!(request.send());
        let response = loop {
            tokio::select! {
                response = &mut sent => break endpoint.note_connection(response)?,
                expired = stream_timeout.expired() => self.listener.on_progress(expired?).await,
            }
        };
        info!(status = response.status().as_u16(), elapsed = ?self.began.elapsed(), "headers arrived");
        let response = RequestError::check(response).await?;
        self.stage = AttemptStage::Accepted;
        stream::read(response, endpoint.dialect.decoder(), stream_timeout, &mut self.partial, self.listener).await
    }

    /// Reports the counts that the server had sent, and estimates the rest from the text.
    fn charge_estimate(&mut self) {
        let mut usage = self.partial.usage;
        if usage.input == 0 {
            usage.input = rough_tokens(self.conversation);
            usage.cache_read = usage.input * self.model.memory.cached_percent.load(Relaxed) / 100;
        }
        usage.output = usage.output.max(self.partial.bytes().div_ceil(BYTES_PER_TOKEN) as u64);
        let cost = self.partial.reported_cost.or_else(|| self.model.cost(&usage));
        self.listener.on_estimate(Charge { usage, cost, is_estimate: true });
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if self.stage != AttemptStage::Ended {
            info!(elapsed = ?self.began.elapsed(), "request cancelled");
        }
        if matches!(self.stage, AttemptStage::Sent | AttemptStage::Accepted) {
            self.charge_estimate();
        }
    }
}
