//! The socket's protocol, which is one JSON value per line.
//!
//! A client sends `Hello`, and sends its request only after it receives `Welcome`. If it times out on a stopped
//! process, it therefore leaves no request behind to be acted on later. After `Attach` it sends commands.

use std::io;

use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::connected_client::ClientInfo;
use crate::protocol::{Delivery, Event};
use crate::util::text::one_line;

/// Both ends must have the same version, so a change to the protocol needs a new version of the crate.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The longest line that a session reads.
pub const MAX_FRAME_BYTES: usize = 16 * 1024 * 1024;
/// How long each side waits for the other during the handshake.
pub const HANDSHAKE_SECS: u64 = 10;

/// A client's first frame. Every version must keep its shape, and that of [`SocketReply::Refusal`], so that a version
/// mismatch can be reported.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub steerline: String,
}

/// What a client asks for after the handshake.
#[derive(Serialize, Deserialize)]
pub enum SocketRequest {
    Attach(ClientInfo),
    Send(OutsideMessage),
}

/// The message of one `steerline send`.
#[derive(Serialize, Deserialize)]
pub struct OutsideMessage {
    pub text: String,
    pub delivery: Option<Delivery>,
    /// The id of the task that it is for, if it is not for the foreground.
    pub task: Option<String>,
}

/// A frame that the server sends to a client.
#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "nearly every frame is an event")]
pub enum SocketReply {
    Welcome,
    /// The last line of a connection.
    Refusal(String),
    /// The message was accepted. The value is how it was queued, or `None` if it started a turn.
    Accepted(Option<Delivery>),
    Event(Event),
}

/// A failure to read or write a frame.
#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("the connection has closed")]
    Closed,
    #[error("a frame may be at most {} MiB", MAX_FRAME_BYTES >> 20)]
    Oversized,
    #[error("that is not steerline's protocol: {}", one_line(.0, 200))]
    Malformed(String),
    #[error("the other end belongs to another user")]
    OtherUser,
}

/// The reading half of a connection, which parses one JSON value from each line.
pub struct FrameReader(FramedRead<OwnedReadHalf, LinesCodec>);

/// The writing half of a connection, which writes each value as one line of JSON.
pub struct FrameWriter(OwnedWriteHalf);

pub fn split(stream: UnixStream, max_frame_bytes: usize) -> (FrameReader, FrameWriter) {
    let (input, output) = stream.into_split();
    (FrameReader(FramedRead::new(input, LinesCodec::new_with_max_length(max_frame_bytes))), FrameWriter(output))
}

impl FrameReader {
    /// Checks that the other end is the same user. The folder's permissions keep most others out, but not root.
    pub fn check_peer(&self) -> Result<(), WireError> {
        let peer = self.0.get_ref().as_ref().peer_cred().map_err(|_| WireError::Closed)?;
        if peer.uid() == rustix::process::geteuid().as_raw() { Ok(()) } else { Err(WireError::OtherUser) }
    }

    pub async fn read<T: DeserializeOwned>(&mut self) -> Result<T, WireError> {
        match self.0.next().await {
            Some(Ok(line)) => serde_json::from_str(&line).map_err(|error| WireError::Malformed(error.to_string())),
            Some(Err(LinesCodecError::MaxLineLengthExceeded)) => Err(WireError::Oversized),
            Some(Err(LinesCodecError::Io(error))) if error.kind() == io::ErrorKind::InvalidData => {
                Err(WireError::Malformed(error.to_string()))
            }
            Some(Err(LinesCodecError::Io(_))) | None => Err(WireError::Closed),
        }
    }
}

impl FrameWriter {
    pub async fn write(&mut self, value: &impl Serialize) -> Result<(), WireError> {
        self.write_all([value]).await
    }

    pub async fn write_all(&mut self, values: impl IntoIterator<Item = impl Serialize>) -> Result<(), WireError> {
        let mut lines = Vec::new();
        for value in values {
            serde_json::to_writer(&mut lines, &value).map_err(|error| WireError::Malformed(error.to_string()))?;
            lines.push(b'\n');
        }
        self.0.write_all(&lines).await.map_err(|_| WireError::Closed)
    }
}

/// Whether `value` is small enough for the server to read as one frame.
pub fn fits(value: &impl Serialize) -> bool {
    serde_json::to_vec(value).is_ok_and(|line| line.len() <= MAX_FRAME_BYTES)
}
