//! What crosses the socket: one JSON value a line.
//!
//! A client says `Hello`, and makes its `Request` only once it is welcome, so one that gives up on a stopped process
//! leaves nothing behind to be acted on later. After `Attach` it sends commands.

use std::io;

use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::seat::Traits;
use crate::protocol::{Delivery, Event};
use crate::text::one_line;

/// Both ends must have the same, so a change to the protocol needs a new one.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The longest line that a session reads.
pub const MAX_FRAME_BYTES: usize = 16 * 1024 * 1024;
/// How long each side waits for the other's first words.
pub const HANDSHAKE_SECS: u64 = 10;

/// Every version must keep this shape, and that of [`Reply::Refusal`].
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub steerline: String,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Attach(Traits),
    Send { text: String, delivery: Option<Delivery> },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Welcome,
    /// The last line of a connection.
    Refusal(String),
    /// `None` if the message started a turn.
    Accepted(Option<Delivery>),
    Event(Event),
}

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("the connection has closed")]
    Closed,
    #[error("a frame may be at most {} MiB", MAX_FRAME_BYTES >> 20)]
    Oversized,
    #[error("that is not steerline's protocol: {}", one_line(.0, 200))]
    Garbage(String),
    #[error("the other end belongs to another user")]
    Stranger,
}

pub struct Reader(FramedRead<OwnedReadHalf, LinesCodec>);

pub struct Writer(OwnedWriteHalf);

pub fn split(stream: UnixStream, max_frame_bytes: usize) -> (Reader, Writer) {
    let (input, output) = stream.into_split();
    (Reader(FramedRead::new(input, LinesCodec::new_with_max_length(max_frame_bytes))), Writer(output))
}

impl Reader {
    /// The folder keeps other users out; this holds even where it fails to, as for root.
    pub fn check_peer(&self) -> Result<(), WireError> {
        let peer = self.0.get_ref().as_ref().peer_cred().map_err(|_| WireError::Closed)?;
        if peer.uid() == rustix::process::geteuid().as_raw() { Ok(()) } else { Err(WireError::Stranger) }
    }

    pub async fn read<T: DeserializeOwned>(&mut self) -> Result<T, WireError> {
        match self.0.next().await {
            Some(Ok(line)) => serde_json::from_str(&line).map_err(|error| WireError::Garbage(error.to_string())),
            Some(Err(LinesCodecError::MaxLineLengthExceeded)) => Err(WireError::Oversized),
            Some(Err(LinesCodecError::Io(error))) if error.kind() == io::ErrorKind::InvalidData => {
                Err(WireError::Garbage(error.to_string()))
            }
            Some(Err(LinesCodecError::Io(_))) | None => Err(WireError::Closed),
        }
    }
}

impl Writer {
    pub async fn write(&mut self, value: &impl Serialize) -> Result<(), WireError> {
        self.write_all([value]).await
    }

    pub async fn write_all(&mut self, values: impl IntoIterator<Item = impl Serialize>) -> Result<(), WireError> {
        let mut lines = Vec::new();
        for value in values {
            serde_json::to_writer(&mut lines, &value).map_err(|error| WireError::Garbage(error.to_string()))?;
            lines.push(b'\n');
        }
        self.0.write_all(&lines).await.map_err(|_| WireError::Closed)
    }
}

/// Whether a session would read `value`.
pub fn fits(value: &impl Serialize) -> bool {
    serde_json::to_vec(value).is_ok_and(|line| line.len() <= MAX_FRAME_BYTES)
}
