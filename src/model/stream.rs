//! This module reads a streamed reply, enforces its limits of size and time, and passes its deltas on in batches.

use std::num::NonZeroUsize;
use std::pin::{Pin, pin};
use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use sse_core::{SseDecoder, SseEvent};
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::api_error::ApiError;
use super::dialect::{DecodeProgress, EventDecoder};
use super::endpoint::Endpoint;
use super::error::RequestError;
use super::partial_reply::PartialReply;
use super::request::{ReplyListener, ReplyProgress};
use crate::util::text::lossy;

const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(16 << 20).unwrap();
const MAX_STREAM_BYTES: usize = 256 << 20;
/// This much is kept of a body that holds no event, to quote it in the error.
const QUOTED_BYTES: usize = 4096;

/// The user is warned when the first byte takes this long.
const SLOW_START: Duration = Duration::from_secs(30);
/// After a reply has finished, its token counts and the end of the body are awaited for this long.
const TRAILER_TIMEOUT: Duration = Duration::from_secs(2);

/// Deltas are passed on at most this often, because showing one costs far more than decoding it. The first delta, and
/// any that follows a pause this long, is passed on at once.
const BATCH_INTERVAL: Duration = Duration::from_millis(33);

/// This timer limits how long the server may stay silent, before the first token and between later ones.
pub struct StreamTimeout<'a> {
    endpoint: &'a Endpoint,
    began: Instant,
    stage: StreamStage,
    timer: Pin<Box<Sleep>>,
}

#[derive(Clone, Copy)]
enum StreamStage {
    Sent,
    SlowStart,
    Thinking,
    Streaming,
}

impl<'a> StreamTimeout<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Self {
        Self {
            endpoint,
            began: Instant::now(),
            stage: StreamStage::Sent,
            timer: Box::pin(sleep(SLOW_START.min(endpoint.first_byte_timeout()))),
        }
    }

    /// Returns a warning when the start is slow, and an error when the time is up. Safe to cancel.
    pub async fn expired(&mut self) -> Result<ReplyProgress, RequestError> {
        self.timer.as_mut().await;
        let limit = self.endpoint.first_byte_timeout();
        match self.stage {
            StreamStage::Sent if limit > SLOW_START => {
                self.wait(StreamStage::SlowStart, limit - SLOW_START);
                Ok(ReplyProgress::Warning(format!(
                    "No reply yet: the model may be loading, or reading the prompt. Waiting up to {} s \
                     (first_byte_timeout_secs).",
                    limit.as_secs()
                )))
            }
            StreamStage::Sent | StreamStage::SlowStart | StreamStage::Thinking => Err(RequestError::NoFirstByte(limit)),
            StreamStage::Streaming => Err(RequestError::Stalled(self.endpoint.stall_timeout())),
        }
    }

    /// Restarts the timer after a chunk. Servers send headers and opening events before they read the prompt, so the
    /// first-byte timeout holds until there is content.
    fn restart(&mut self, partial: &PartialReply) {
        if partial.finish_reason.is_some() {
            self.wait(StreamStage::Streaming, TRAILER_TIMEOUT);
        } else if partial.has_begun() {
            if !matches!(self.stage, StreamStage::Streaming) {
                tracing::info!(elapsed = ?self.began.elapsed(), "first token arrived");
            }
            self.wait(StreamStage::Streaming, self.endpoint.stall_timeout());
        } else if partial.is_thinking() {
            // Hidden thinking sends only pings, or nothing at all.
            self.wait(StreamStage::Thinking, self.endpoint.first_byte_timeout());
        }
    }

    fn wait(&mut self, stage: StreamStage, time: Duration) {
        self.stage = stage;
        self.timer.as_mut().reset(Instant::now() + time);
    }
}

pub async fn read(
    mut response: Response,
    decoder: Box<dyn EventDecoder>,
    mut stream_timeout: StreamTimeout<'_>,
    partial: &mut PartialReply,
    listener: &mut dyn ReplyListener,
) -> Result<(), RequestError> {
    let mut reader = StreamReader::new(decoder, partial);
    let outcome = read_events(&mut response, &mut reader, &mut stream_timeout, listener).await;
    reader.flush(listener).await;
    match outcome {
        Ok(DecodeProgress::Done) => {
            // Only a body that was read to its end leaves the connection fit for the next request.
            tokio::spawn(timeout(TRAILER_TIMEOUT, async move { while let Ok(Some(_)) = response.chunk().await {} }));
        }
        Ok(DecodeProgress::More)
        | Err(RequestError::Broken(_) | RequestError::BadEvent(_) | RequestError::Stalled(_))
            if reader.partial.finish_reason.is_some() => {}
        Ok(DecodeProgress::More) => return Err(reader.early_end_error()),
        Err(error) => return Err(error),
    }
    reader.decoder.finish(reader.partial);
    Ok(())
}

/// Feeds the reader until the dialect's last event, or the end of the body.
async fn read_events(
    response: &mut Response,
    reader: &mut StreamReader<'_>,
    stream_timeout: &mut StreamTimeout<'_>,
    listener: &mut dyn ReplyListener,
) -> Result<DecodeProgress, RequestError> {
    let mut next_batch = pin!(sleep(Duration::ZERO));
    loop {
        tokio::select! {
            biased;
            () = &mut next_batch, if reader.partial.has_deltas() => {}
            chunk = response.chunk() => {
                let Some(chunk) = chunk? else { return reader.feed_end() };
                if reader.feed(chunk)? == DecodeProgress::Done {
                    return Ok(DecodeProgress::Done);
                }
                stream_timeout.restart(reader.partial);
            }
            expired = stream_timeout.expired() => listener.on_progress(expired?).await,
        }
        if reader.partial.has_deltas() && Instant::now() >= next_batch.deadline() {
            reader.flush(listener).await;
            next_batch.as_mut().reset(Instant::now() + BATCH_INTERVAL);
        }
    }
}

/// This decodes the bytes of a stream into a [`PartialReply`].
struct StreamReader<'a> {
    events: SseDecoder,
    decoder: Box<dyn EventDecoder>,
    partial: &'a mut PartialReply,
    bytes: usize,
    /// The start of the body, until it has held an event.
    start: Option<Vec<u8>>,
}

impl<'a> StreamReader<'a> {
    fn new(decoder: Box<dyn EventDecoder>, partial: &'a mut PartialReply) -> Self {
        let events = SseDecoder::with_limit(MAX_EVENT_BYTES);
        Self { events, decoder, partial, bytes: 0, start: Some(Vec::new()) }
    }

    fn feed(&mut self, mut chunk: Bytes) -> Result<DecodeProgress, RequestError> {
        self.bytes += chunk.len();
        if self.bytes > MAX_STREAM_BYTES {
            return Err(RequestError::TooLarge(format!("{} MiB a stream", MAX_STREAM_BYTES >> 20)));
        }
        if let Some(start) = &mut self.start {
            start.extend(chunk.iter().take(QUOTED_BYTES - start.len()));
        }
        while let Some(event) = self.events.next(&mut chunk) {
            let event =
                event.map_err(|_| RequestError::TooLarge(format!("{} MiB an event", MAX_EVENT_BYTES.get() >> 20)))?;
            let SseEvent::Message(event) = event else { continue };
            self.start = None;
            let flow = match (&*event.event, event.data.trim()) {
                ("error", data) => return Err(RequestError::Api(ApiError::of_event(data))),
                ("ping", _) | (_, "") => continue,
                (_, "[DONE]") => DecodeProgress::Done,
                (_, data) => self.decoder.decode(data, self.partial)?,
            };
            self.partial.check_size()?;
            if flow == DecodeProgress::Done {
                return Ok(DecodeProgress::Done);
            }
        }
        Ok(DecodeProgress::More)
    }

    /// Ends the last event, since some servers leave out the blank line after it.
    fn feed_end(&mut self) -> Result<DecodeProgress, RequestError> {
        self.feed(Bytes::from_static(b"\n\n"))
    }

    async fn flush(&mut self, listener: &mut dyn ReplyListener) {
        for delta in self.partial.take_deltas() {
            listener.on_progress(delta).await;
        }
    }

    /// Why a body ended before its reply did.
    fn early_end_error(&self) -> RequestError {
        let body = lossy(self.start.as_deref().unwrap_or_default());
        match body.trim() {
            body if body.is_empty() || body.starts_with(':') || body.starts_with("event:") => {
                RequestError::Broken("the server closed the stream before the end".into())
            }
            body if body.starts_with(['{', '[']) && body.contains("\"error\"") => {
                RequestError::Api(ApiError::of_event(body))
            }
            body => RequestError::NotAModelServer(body.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::StreamExt;

    use super::*;
    use crate::config::Provider;

    /// Notes each batch of text with the time since the stream began.
    struct Batches(Instant, Vec<(u128, String)>);

    #[async_trait::async_trait]
    impl ReplyListener for Batches {
        fn on_estimate(&mut self, _charge: crate::model::Charge) {}
        async fn on_progress(&mut self, progress: ReplyProgress) {
            let ReplyProgress::Text(text) = progress else { panic!("{progress:?}") };
            self.1.push((self.0.elapsed().as_millis(), text));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_delta_is_passed_on_at_once_and_quick_ones_in_a_batch() {
        let began = Instant::now();
        let arrivals = futures_util::stream::iter([(5, "a"), (6, "b"), (7, "c"), (500, "d"), (501, "e")]);
        let events = arrivals.then(move |(millis, text)| async move {
            tokio::time::sleep_until(began + Duration::from_millis(millis)).await;
            let chunk = serde_json::json!({ "choices": [{ "delta": { "content": text } }] });
            std::io::Result::Ok(format!("data: {chunk}\n\n{}", if text == "e" { "data: [DONE]\n\n" } else { "" }))
        });
        let response = http::Response::new(reqwest::Body::wrap_stream(events)).into();
        let url = "http://127.0.0.1:0/v1".parse().unwrap();
        let endpoint = Endpoint::new(None, None, url, Provider::default(), None, None).unwrap();
        let mut batches = Batches(began, Vec::new());
        read(
            response,
            endpoint.dialect.decoder(),
            StreamTimeout::new(&endpoint),
            &mut PartialReply::default(),
            &mut batches,
        )
        .await
        .unwrap();
        assert_eq!(batches.1, [(5, "a"), (38, "bc"), (500, "d"), (501, "e")].map(|(at, text)| (at, text.to_owned())));
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_of_ones_own_may_take_an_hour_to_begin_and_the_user_is_told() {
        let url = "http://127.0.0.1:0/v1".parse().unwrap();
        // As when OPENAI_BASE_URL leads to it.
        let endpoint =
            Endpoint::new(None, crate::model::providers::named("openai"), url, Provider::default(), None, None)
                .unwrap();
        let (mut stream_timeout, asked) = (StreamTimeout::new(&endpoint), Instant::now());
        assert!(
            matches!(stream_timeout.expired().await, Ok(ReplyProgress::Warning(text)) if text.contains("first_byte_timeout"))
        );
        assert_eq!(asked.elapsed().as_secs(), 30);
        assert!(matches!(stream_timeout.expired().await, Err(RequestError::NoFirstByte(_))));
        assert_eq!(asked.elapsed().as_secs(), 3600);
    }
}
