//! The far side of the socket: `steerline attach` and `steerline send`.

use std::io;
use std::time::Duration;

use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::registry::Live;
use super::seat::Traits;
use super::wire::{self, HANDSHAKE_SECS, Hello, Reader, Reply, Request, VERSION, WireError, Writer};
use crate::disk::blocking;
use crate::protocol::{Command, Delivery, EnginePort, Event, exit};

/// Each reads on from "session ID".
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("has just ended")]
    Ended,
    #[error("refused: {0}")]
    Refused(String),
    #[error("gave no answer in {HANDSHAKE_SECS} s. If Ctrl+Z stopped it (process {0}), `fg` it in its terminal")]
    Silent(u32),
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

/// A session that this process now holds.
pub struct Attachment {
    reader: Reader,
    writer: Writer,
    started: Event,
}

/// Returns once the engine has accepted the message: with how it waits, or `None` if it started a turn.
pub async fn send(live: &Live, text: String, delivery: Option<Delivery>) -> Result<Option<Delivery>, ClientError> {
    let (mut reader, _writer) = request(live, Request::Send { text, delivery }).await?;
    match reader.read().await? {
        Reply::Accepted(waits) => Ok(waits),
        other => Err(unexpected(other)),
    }
}

pub async fn attach(live: &Live, traits: Traits) -> Result<Attachment, ClientError> {
    let (mut reader, writer) = request(live, Request::Attach(traits)).await?;
    match reader.read().await? {
        Reply::Event(started @ Event::Started(_)) => Ok(Attachment { reader, writer, started }),
        other => Err(unexpected(other)),
    }
}

async fn request(live: &Live, request: Request) -> Result<(Reader, Writer), ClientError> {
    if !wire::fits(&request) {
        return Err(ClientError::Wire(WireError::Oversized));
    }
    let greeted = timeout(Duration::from_secs(HANDSHAKE_SECS), greet(live)).await;
    let (reader, mut writer) = greeted.map_err(|_| ClientError::Silent(live.pid))??;
    // If this fails, the reply says why.
    let _ = writer.write(&request).await;
    Ok((reader, writer))
}

async fn greet(live: &Live) -> Result<(Reader, Writer), ClientError> {
    let stream = connect(live.clone()).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => ClientError::Ended,
        _ => ClientError::Unreachable(error),
    })?;
    // An event is as long as what it shows, and the session is the user's own.
    let (mut reader, mut writer) = wire::split(stream, usize::MAX);
    reader.check_peer()?;
    let _ = writer.write(&Hello { steerline: VERSION.into() }).await;
    match reader.read().await? {
        Reply::Welcome => Ok((reader, writer)),
        other => Err(unexpected(other)),
    }
}

async fn connect(live: Live) -> io::Result<UnixStream> {
    let address = blocking(move || live.address()).await?;
    UnixStream::connect(&address.path).await
}

fn unexpected(reply: Reply) -> ClientError {
    match reply {
        Reply::Refusal(reason) => ClientError::Refused(reason),
        Reply::Event(Event::Exit(_)) => ClientError::Ended,
        _ => ClientError::Wire(WireError::Garbage("a reply came out of turn".into())),
    }
}

impl Attachment {
    /// Plays the engine's part for a front end, until either side is done.
    pub async fn serve(self, port: EnginePort) {
        let Self { reader, writer, started } = self;
        let EnginePort { commands, events } = port;
        let code = tokio::select! {
            code = bring_events(started, reader, &events) => code,
            code = carry_commands(commands, writer, &events) => code,
        };
        let _ = events.send(Event::Exit(code)).await;
    }
}

async fn bring_events(started: Event, mut reader: Reader, events: &mpsc::Sender<Event>) -> u8 {
    let mut next = Ok(Reply::Event(started));
    let problem = loop {
        match next {
            Ok(Reply::Event(Event::Exit(code))) => return code,
            Ok(Reply::Event(event)) => drop(events.send(event).await),
            Ok(Reply::Refusal(reason)) => break format!("The session let this terminal go: {reason}."),
            _ => break "The connection is lost: the session was taken over, or its process has ended.".to_owned(),
        }
        next = reader.read().await;
    };
    let _ = events.send(Event::error(problem + " `steerline attach` goes back to it.")).await;
    exit::FAILED
}

/// A hang-up or a signal only closes the connection. What that means is for the session to say, as after a `kill -9`.
async fn carry_commands(
    mut commands: mpsc::UnboundedReceiver<Command>,
    mut writer: Writer,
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
