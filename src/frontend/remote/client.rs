//! The client side of a session's socket, which `steerline attach` and `steerline send` use.

use std::io;
use std::time::Duration;

use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::connected_client::ClientInfo;
use super::registry::LiveSession;
use super::wire::{
    self, FrameReader, FrameWriter, HANDSHAKE_SECS, Hello, SocketReply, SocketRequest, VERSION, WireError,
};
use crate::protocol::{Command, Delivery, EnginePort, Event, exit};
use crate::util::disk::blocking;

/// A reason why a client could not use a session. Each message is worded to follow "session ID".
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("has just ended")]
    Ended,
    #[error("refused: {0}")]
    Refused(String),
    #[error("gave no answer in {HANDSHAKE_SECS} s. If Ctrl+Z stopped it (process {0}), `fg` it in its terminal")]
    TimedOut(u32),
    #[error("can't be reached: {0}. It may be running on another machine that shares this home folder")]
    Unreachable(io::Error),
    #[error("can't be talked to: {0}")]
    Wire(WireError),
}

impl From<WireError> for ClientError {
    fn from(error: WireError) -> Self {
        if matches!(error, WireError::Closed) { Self::Ended } else { Self::Wire(error) }
    }
}

/// An open connection to a session that this process has attached to.
pub struct AttachedSession {
    reader: FrameReader,
    writer: FrameWriter,
    started: Event,
}

/// Sends a message and waits until the engine accepts it. Returns how it was queued, or `None` if it started a turn.
pub async fn send(live: &LiveSession, message: wire::OutsideMessage) -> Result<Option<Delivery>, ClientError> {
    let (mut reader, _writer) = request(live, SocketRequest::Send(message)).await?;
    match reader.read().await? {
        SocketReply::Accepted(waits) => Ok(waits),
        other => Err(unexpected(other)),
    }
}

pub async fn attach(live: &LiveSession, client_info: ClientInfo) -> Result<AttachedSession, ClientError> {
    let (mut reader, writer) = request(live, SocketRequest::Attach(client_info)).await?;
    match reader.read().await? {
        SocketReply::Event(started @ Event::Started(_)) => Ok(AttachedSession { reader, writer, started }),
        other => Err(unexpected(other)),
    }
}

async fn request(live: &LiveSession, request: SocketRequest) -> Result<(FrameReader, FrameWriter), ClientError> {
    if !wire::fits(&request) {
        return Err(ClientError::Wire(WireError::Oversized));
    }
    let connected = timeout(Duration::from_secs(HANDSHAKE_SECS), handshake(live)).await;
    let (reader, mut writer) = connected.map_err(|_| ClientError::TimedOut(live.pid))??;
    // If this fails, the reply says why.
    let _ = writer.write(&request).await;
    Ok((reader, writer))
}

async fn handshake(live: &LiveSession) -> Result<(FrameReader, FrameWriter), ClientError> {
    let stream = connect(live.clone()).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => ClientError::Ended,
        _ => ClientError::Unreachable(error),
    })?;
    // Frames from the server have no size limit: an event can be any length, and the session is the user's own.
    let (mut reader, mut writer) = wire::split(stream, usize::MAX);
    reader.check_peer()?;
    let _ = writer.write(&Hello { steerline: VERSION.into() }).await;
    match reader.read().await? {
        SocketReply::Welcome => Ok((reader, writer)),
        other => Err(unexpected(other)),
    }
}

async fn connect(live: LiveSession) -> io::Result<UnixStream> {
    let address = blocking(move || live.address()).await?;
    UnixStream::connect(&address.path).await
}

fn unexpected(reply: SocketReply) -> ClientError {
    match reply {
        SocketReply::Refusal(reason) => ClientError::Refused(reason),
        SocketReply::Event(Event::Exit(_)) => ClientError::Ended,
        _ => ClientError::Wire(WireError::Malformed("a reply came out of turn".into())),
    }
}

impl AttachedSession {
    /// Forwards events and commands between the socket and a front end's `port`, until either side ends.
    pub async fn serve(self, port: EnginePort) {
        let Self { reader, writer, started } = self;
        let EnginePort { commands, events } = port;
        let code = tokio::select! {
            code = forward_events(started, reader, &events) => code,
            code = forward_commands(commands, writer, &events) => code,
        };
        let _ = events.send(Event::Exit(code)).await;
    }
}

async fn forward_events(started: Event, mut reader: FrameReader, events: &mpsc::Sender<Event>) -> u8 {
    let mut next = Ok(SocketReply::Event(started));
    let problem = loop {
        match next {
            Ok(SocketReply::Event(Event::Exit(code))) => return code,
            Ok(SocketReply::Event(event)) => drop(events.send(event).await),
            Ok(SocketReply::Refusal(reason)) => break format!("The session disconnected this terminal: {reason}."),
            _ => break "The connection is lost: the session was taken over, or its process has ended.".to_owned(),
        }
        next = reader.read().await;
    };
    let _ = events.send(Event::error(problem + " `steerline attach` goes back to it.")).await;
    exit::FAILED
}

/// Forwards the front end's commands to the socket. A hang-up or a signal only closes the connection, just as `kill -9`
/// would, and the session decides whether to keep running.
async fn forward_commands(
    mut commands: mpsc::UnboundedReceiver<Command>,
    mut writer: FrameWriter,
    events: &mpsc::Sender<Event>,
) -> u8 {
    loop {
        match commands.recv().await {
            Some(Command::Shutdown(code)) => return code,
            Some(Command::Detached) | None => return exit::DONE,
            Some(command) if wire::fits(&command) => drop(writer.write(&command).await),
            Some(_) => drop(events.send(Event::error(format!("Not sent: {}.", WireError::Oversized))).await),
        }
    }
}
