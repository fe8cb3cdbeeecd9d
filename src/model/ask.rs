//! One request to a model, tried again for as long as that is worth it.

use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, StatusCode};
use tokio::time::{Instant, sleep};

use super::dialect::Question;
use super::draft::{Draft, Ending};
use super::endpoint::Endpoint;
use super::error::Fault;
use super::media::{self, Media};
use super::stream::{self, Patience};
use super::{Completion, ErrorKind, Listener, Model, ModelError, Progress, Request};

const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A rate limit takes longer to lift than a hiccup.
const FIRST_RATE_LIMIT_WAIT: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait gets no retry.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
/// How often a server that is loading its model is asked again.
const WHILE_LOADING: Duration = Duration::from_millis(500);

impl Model {
    /// Dropping the future closes the connection.
    pub async fn ask(&self, request: Request<'_>, listener: &mut dyn Listener) -> Result<Completion, ModelError> {
        let (endpoint, conversation) = (&*self.endpoint, request.conversation);
        let media = Media::of(conversation);
        if media != Media::None && media::would_be_ignored(endpoint, &self.id).await {
            return Err(ModelError {
                kind: ErrorKind::Media,
                problem: format!("{} can't see images or PDFs", self.name),
                advice: "/model picks another model.".into(),
            });
        }
        let mut alternates = self.alternates.load(Relaxed);
        let mut body = self.encode(request, alternates);

        let mut retries = 0;
        let draft = loop {
            let fault = match self.attempt_when_loaded(&body, listener).await {
                Ok(draft) => break draft,
                Err(Fault::Complaint(complaint)) if complaint.wants_alternation() && !alternates => {
                    alternates = true;
                    self.alternates.store(alternates, Relaxed);
                    body = self.encode(request, alternates);
                    continue;
                }
                Err(fault) => fault,
            };
            let wait = wait_after(&fault, retries);
            if retries >= endpoint.max_retries() || wait > LONGEST_RETRY_AFTER || !fault.is_passing(media) {
                let error = fault.explain(endpoint, media);
                if let (ErrorKind::Overflow, Fault::Complaint(complaint)) = (error.kind, &fault) {
                    self.window.overflowed(complaint.stated_window(), conversation);
                }
                return Err(error);
            }
            listener.hear(Progress::Retrying { reason: fault.problem(endpoint), wait }).await;
            sleep(wait).await;
            retries += 1;
        };

        if draft.ending == Some(Ending::Filtered) {
            listener.hear(Progress::Warning("The provider's content filter stopped this reply.".into())).await;
        }
        if let Some(warning) = self.window.truncation(endpoint, conversation, draft.usage.input) {
            listener.hear(Progress::Warning(warning)).await;
        }
        Ok(draft.complete(conversation, endpoint.settings.max_output_tokens))
    }

    fn encode(&self, request: Request<'_>, alternates: bool) -> Bytes {
        let Endpoint { dialect, vendor, settings, .. } = &*self.endpoint;
        dialect.encode(&Question { request, model: &self.id, vendor: *vendor, settings, alternates }).into()
    }

    /// A load takes minutes and is no fault, so it gets the time of a first byte and uses up no retry.
    async fn attempt_when_loaded(&self, body: &Bytes, listener: &mut dyn Listener) -> Result<Draft, Fault> {
        let (began, limit) = (Instant::now(), self.endpoint.first_byte_timeout());
        let mut is_news = true;
        loop {
            match self.attempt(body.clone(), listener).await {
                Err(Fault::Complaint(complaint)) if complaint.is_loading() => {}
                outcome => return outcome,
            }
            if began.elapsed() >= limit {
                return Err(Fault::StillLoading(limit));
            }
            if std::mem::take(&mut is_news) {
                listener.hear(Progress::Warning("The server is still loading its model. Waiting for it.".into())).await;
            }
            sleep(WHILE_LOADING).await;
        }
    }

    async fn attempt(&self, body: Bytes, listener: &mut dyn Listener) -> Result<Draft, Fault> {
        let endpoint = &*self.endpoint;
        let request = endpoint.request(Method::POST, endpoint.dialect.path()).await?.body(body);
        let mut patience = Patience::new(endpoint);
        let mut sent = pin!(request.send());
        let response = loop {
            tokio::select! {
                response = &mut sent => break response?,
                alarm = patience.alarm() => listener.hear(alarm?).await,
            }
        };
        stream::read(Fault::check(response).await?, endpoint.dialect.decoder(), patience, listener).await
    }
}

fn wait_after(fault: &Fault, retries: u32) -> Duration {
    let first = match fault {
        Fault::Complaint(complaint) => match complaint.retry_after {
            Some(wait) => return wait,
            None if complaint.status == Some(StatusCode::TOO_MANY_REQUESTS) => FIRST_RATE_LIMIT_WAIT,
            None => FIRST_WAIT,
        },
        _ => FIRST_WAIT,
    };
    // The jitter keeps tasks that failed together from trying again together.
    first.saturating_mul(2u32.saturating_pow(retries)).min(LONGEST_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0)
}
