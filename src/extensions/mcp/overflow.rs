//! Watches a server's output for more than any message holds. The library would read on for ever.

use std::future::{pending, ready};

use futures_util::{FutureExt, TryStreamExt};
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH as MAX_MESSAGE_BYTES;
use tokio::io::AsyncRead;
use tokio::net::unix::pipe;
use tokio::sync::broadcast;
use tokio_util::io::{ReaderStream, StreamReader};

/// Some servers log to their output, so a few such lines are passed over.
const MAX_STRAY_LINES: usize = 10_000;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Excess {
    #[error("it sent a message over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)]
    Message,
    #[error("it printed {MAX_STRAY_LINES} lines in a row that are no MCP messages")]
    StrayLines,
}

#[derive(Clone)]
pub struct Overflow(broadcast::Sender<Excess>);

impl Overflow {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(1))
    }

    pub async fn next(&self) -> Excess {
        let mut excesses = self.0.subscribe();
        loop {
            if let Ok(excess) = excesses.recv().await {
                return excess;
            }
        }
    }

    /// After an excess nothing more is read. An end of the output would be reported in its place.
    pub fn watch(&self, output: pipe::Receiver) -> impl AsyncRead + use<> {
        let (waiters, mut line_bytes, mut stray_lines) = (self.0.clone(), 0, 0);
        StreamReader::new(ReaderStream::new(output).and_then(move |bytes| {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                if line_bytes == 0 {
                    stray_lines = if piece.trim_ascii_start().starts_with(b"{") { 0 } else { stray_lines + 1 };
                }
                line_bytes = if piece.ends_with(b"\n") { 0 } else { line_bytes + piece.len() };
            }
            let excess = (line_bytes > MAX_MESSAGE_BYTES).then_some(Excess::Message);
            let Some(excess) = excess.or((stray_lines > MAX_STRAY_LINES).then_some(Excess::StrayLines)) else {
                return ready(Ok(bytes)).left_future();
            };
            waiters.send(excess).ok();
            pending().right_future()
        }))
    }
}
