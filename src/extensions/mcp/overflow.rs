//! This module limits what a server may print without completing a message. The MCP library would read for ever.

use std::future::{pending, ready};

use futures_util::{FutureExt, TryStreamExt};
use rmcp::transport::async_rw::DEFAULT_MAX_LINE_LENGTH as MAX_MESSAGE_BYTES;
use tokio::io::AsyncRead;
use tokio::net::unix::pipe;
use tokio::sync::broadcast;
use tokio_util::io::{ReaderStream, StreamReader};

/// Some servers log to their output, so a few such lines are passed over.
const MAX_STRAY_LINES: usize = 10_000;

/// This error says which limit a server's output exceeded.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum OutputLimitError {
    #[error("it sent a message over the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)]
    Message,
    #[error("it printed {MAX_STRAY_LINES} lines in a row that are no MCP messages")]
    StrayLines,
}

/// The limiter watches a server's output, and tells those who wait when it exceeds a limit.
#[derive(Clone)]
pub struct OutputLimiter(broadcast::Sender<OutputLimitError>);

impl OutputLimiter {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(1))
    }

    pub async fn next(&self) -> OutputLimitError {
        let mut errors = self.0.subscribe();
        loop {
            if let Ok(error) = errors.recv().await {
                return error;
            }
        }
    }

    /// Once a limit is exceeded, the returned reader waits for ever. If it ended, the user would be told that the
    /// server closed the connection, and not the real cause.
    pub fn watch(&self, output: pipe::Receiver) -> impl AsyncRead + use<> {
        let (waiters, mut line_bytes, mut stray_lines) = (self.0.clone(), 0, 0);
        StreamReader::new(ReaderStream::new(output).and_then(move |bytes| {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                if line_bytes == 0 {
                    stray_lines = if piece.trim_ascii_start().starts_with(b"{") { 0 } else { stray_lines + 1 };
                }
                line_bytes = if piece.ends_with(b"\n") { 0 } else { line_bytes + piece.len() };
            }
            let error = (line_bytes > MAX_MESSAGE_BYTES).then_some(OutputLimitError::Message);
            let Some(error) = error.or((stray_lines > MAX_STRAY_LINES).then_some(OutputLimitError::StrayLines)) else {
                return ready(Ok(bytes)).left_future();
            };
            waiters.send(error).ok();
            pending().right_future()
        }))
    }
}
