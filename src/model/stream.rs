//! Reads a streamed reply: within limits, without waiting for ever, and cheaply however fast it comes.

use std::num::NonZeroUsize;
use std::pin::{Pin, pin};
use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use sse_core::{SseDecoder, SseEvent};
use tokio::runtime::Handle;
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::complaint::Complaint;
use super::dialect::{Decoder, Flow};
use super::draft::Draft;
use super::endpoint::Endpoint;
use super::error::Fault;
use super::lull::Lull;
use super::{Listener, Progress};

const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(16 << 20).unwrap();
const MAX_STREAM_BYTES: usize = 256 << 20;
/// How much is kept, to quote, of a body that holds no event.
const QUOTED_BYTES: usize = 4096;

/// The user hears of a first byte that takes this long.
const SLOW_START: Duration = Duration::from_secs(30);
/// How long usage, and the end of the body, may follow the end of a reply.
const AFTERWORD: Duration = Duration::from_secs(2);

/// Waking for each delta of a fast stream costs far more than decoding it, so they are left to gather: for this share
/// of the stream's age, by which its end can be late, and never so long that text would seem to come in jerks.
const GATHER_SHARE: u32 = 16;
const LONGEST_GATHER: Duration = Duration::from_millis(33);
/// A stream with longer gaps than this is slow, and each delta is passed on by itself.
const SLOW_GAP: Duration = Duration::from_millis(4);
/// A short reply, such as a tool call, is never held up.
const CHUNKS_BEFORE_GATHERING: usize = 100;

/// How long the server may stay silent.
pub struct Patience<'a> {
    endpoint: &'a Endpoint,
    stage: Stage,
    timer: Pin<Box<Sleep>>,
}

#[derive(Clone, Copy)]
enum Stage {
    Asked,
    SlowStart,
    Streaming,
}

impl<'a> Patience<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Self {
        Self { endpoint, stage: Stage::Asked, timer: Box::pin(sleep(SLOW_START.min(endpoint.first_byte_timeout()))) }
    }

    /// Ends with word for the user when a start is slow, and with a fault when time is up. Safe to cancel.
    pub async fn alarm(&mut self) -> Result<Progress, Fault> {
        self.timer.as_mut().await;
        let limit = self.endpoint.first_byte_timeout();
        match self.stage {
            Stage::Asked if limit > SLOW_START => {
                self.wait(Stage::SlowStart, limit - SLOW_START);
                Ok(Progress::Warning(format!(
                    "No reply yet: the model may be loading, or reading the prompt. Waiting up to {} s \
                     (first_byte_timeout_secs).",
                    limit.as_secs()
                )))
            }
            Stage::Asked | Stage::SlowStart => Err(Fault::NoFirstByte(limit)),
            Stage::Streaming => Err(Fault::Stalled(self.endpoint.stall_timeout())),
        }
    }

    /// Servers send headers and opening events before they read the prompt, so only content starts the stream.
    fn heard(&mut self, draft: &Draft) {
        if draft.ending.is_some() {
            self.wait(Stage::Streaming, AFTERWORD);
        } else if draft.has_begun() {
            self.wait(Stage::Streaming, self.endpoint.stall_timeout());
        }
    }

    fn wait(&mut self, stage: Stage, time: Duration) {
        self.stage = stage;
        self.timer.as_mut().reset(Instant::now() + time);
    }
}

pub async fn read(
    mut response: Response,
    decoder: Box<dyn Decoder>,
    mut patience: Patience<'_>,
    listener: &mut dyn Listener,
) -> Result<Draft, Fault> {
    let mut reader = Reader::new(decoder);
    let outcome = pump(&mut response, &mut reader, &mut patience, listener).await;
    reader.tell(listener).await;
    match outcome {
        Ok(Flow::Done) => {
            // Only a body that was read to its end leaves the connection fit for the next request.
            tokio::spawn(timeout(AFTERWORD, async move { while let Ok(Some(_)) = response.chunk().await {} }));
        }
        Ok(Flow::More) | Err(Fault::Broken(_) | Fault::Stalled(_)) if reader.draft.ending.is_some() => {}
        Ok(Flow::More) => return Err(reader.cut_short()),
        Err(fault) => return Err(fault),
    }
    reader.decoder.finish(&mut reader.draft);
    Ok(reader.draft)
}

/// Feeds the reader until the dialect's last event, or the end of the body.
async fn pump(
    response: &mut Response,
    reader: &mut Reader,
    patience: &mut Patience<'_>,
    listener: &mut dyn Listener,
) -> Result<Flow, Fault> {
    let mut news_due = pin!(sleep(Duration::ZERO));
    let (mut chunks, began, mut lull) = (0, Instant::now(), None);
    // Unless the runtime has slept for it, a chunk was there already, and more may be. A clock can't tell that.
    let runtime = Handle::current().metrics();
    loop {
        let (asked, sleeps, had_news) = (Instant::now(), runtime.worker_park_count(0), reader.draft.has_news());
        let chunk = tokio::select! {
            biased;
            () = &mut news_due, if had_news => {
                reader.tell(listener).await;
                continue;
            }
            chunk = response.chunk() => chunk?,
            alarm = patience.alarm() => {
                listener.hear(alarm?).await;
                continue;
            }
        };
        let gap = asked.elapsed();
        let Some(chunk) = chunk else { return reader.feed_end() };
        if reader.feed(chunk)? == Flow::Done {
            return Ok(Flow::Done);
        }
        chunks += 1;
        let gather = ((asked - began) / GATHER_SHARE).min(LONGEST_GATHER);
        if gap >= SLOW_GAP || chunks <= CHUNKS_BEFORE_GATHERING {
            reader.tell(listener).await;
        } else if runtime.worker_park_count(0) > sleeps && reader.draft.ending.is_none() {
            reader.tell(listener).await;
            lull.get_or_insert_with(|| Lull::of(response)).sleep(gather).await;
        } else if !had_news {
            news_due.as_mut().reset(asked + gather);
        }
        patience.heard(&reader.draft);
    }
}

/// Bytes in, a draft out.
struct Reader {
    events: SseDecoder,
    decoder: Box<dyn Decoder>,
    draft: Draft,
    bytes: usize,
    /// The start of the body, until it has held an event.
    start: Option<Vec<u8>>,
}

impl Reader {
    fn new(decoder: Box<dyn Decoder>) -> Self {
        let events = SseDecoder::with_limit(MAX_EVENT_BYTES);
        Self { events, decoder, draft: Draft::default(), bytes: 0, start: Some(Vec::new()) }
    }

    fn feed(&mut self, mut chunk: Bytes) -> Result<Flow, Fault> {
        self.bytes += chunk.len();
        if self.bytes > MAX_STREAM_BYTES {
            return Err(Fault::TooLarge(format!("{} MiB a stream", MAX_STREAM_BYTES >> 20)));
        }
        if let Some(start) = &mut self.start {
            start.extend(chunk.iter().take(QUOTED_BYTES - start.len()));
        }
        while let Some(event) = self.events.next(&mut chunk) {
            let event = event.map_err(|_| Fault::TooLarge(format!("{} MiB an event", MAX_EVENT_BYTES.get() >> 20)))?;
            let SseEvent::Message(event) = event else { continue };
            self.start = None;
            let flow = match (&*event.event, event.data.trim()) {
                ("error", data) => return Err(Fault::Complaint(Complaint::of_event(data))),
                ("ping", _) | (_, "") => continue,
                (_, "[DONE]") => Flow::Done,
                (_, data) => self.decoder.decode(data, &mut self.draft)?,
            };
            self.draft.check_size()?;
            if flow == Flow::Done {
                return Ok(Flow::Done);
            }
        }
        Ok(Flow::More)
    }

    /// Some servers leave out the blank line after their last event.
    fn feed_end(&mut self) -> Result<Flow, Fault> {
        self.feed(Bytes::from_static(b"\n\n"))
    }

    async fn tell(&mut self, listener: &mut dyn Listener) {
        for news in self.draft.take_news() {
            listener.hear(news).await;
        }
    }

    /// Why a body ended before its reply did.
    fn cut_short(&self) -> Fault {
        let body = String::from_utf8_lossy(self.start.as_deref().unwrap_or_default());
        match body.trim() {
            body if body.is_empty() || body.starts_with(':') || body.starts_with("event:") => {
                Fault::Broken("the server closed the stream before the end".into())
            }
            body if body.starts_with(['{', '[']) && body.contains("\"error\"") => {
                Fault::Complaint(Complaint::of_event(body))
            }
            body => Fault::Foreign(body.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Provider;

    #[tokio::test(start_paused = true)]
    async fn a_server_of_ones_own_may_take_an_hour_to_begin_and_the_user_is_told() {
        let url = "http://127.0.0.1:0/v1".parse().unwrap();
        // As when OPENAI_BASE_URL leads to it.
        let endpoint =
            Endpoint::new(None, crate::model::providers::named("openai"), url, Provider::default(), None, None)
                .unwrap();
        let (mut patience, asked) = (Patience::new(&endpoint), Instant::now());
        assert!(matches!(patience.alarm().await, Ok(Progress::Warning(text)) if text.contains("first_byte_timeout")));
        assert_eq!(asked.elapsed().as_secs(), 30);
        assert!(matches!(patience.alarm().await, Err(Fault::NoFirstByte(_))));
        assert_eq!(asked.elapsed().as_secs(), 3600);
    }
}
