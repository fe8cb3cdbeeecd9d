//! The server side of a session's socket. Each connection runs as its own task, and can reach only the relay.

use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::DETACH_TIMEOUT;
use super::connected_client::{ClientInfo, ClientKind};
use super::registry::{Registration, Registry};
use super::relay::RelayRequest;
use super::wire::{
    self, FrameReader, FrameWriter, HANDSHAKE_SECS, Hello, MAX_FRAME_BYTES, SocketReply, SocketRequest, VERSION,
    WireError,
};
use crate::protocol::{self, Event, FrontPort, SessionInfo};
use crate::util::disk::blocking;

/// The socket is created after this delay, so that the prompt is drawn first.
const STARTUP_DELAY: Duration = Duration::from_millis(5);
/// Further clients wait in the system's queue.
const MAX_CONNECTIONS: usize = 32;
/// The pause after a failed `accept`, such as when no file descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(200);
/// The most events written at once.
const BATCH: usize = 64;

type RelaySender = mpsc::UnboundedSender<RelayRequest>;

/// A reason for refusing a connection or its request, which is sent to the client.
#[derive(Debug, thiserror::Error)]
enum RefusalReason {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error("it runs steerline {VERSION}, and this is {0}. Use the same version, or resume it once it has ended")]
    Version(String),
    #[error("no request came within {HANDSHAKE_SECS} s")]
    TimedOut,
    #[error("{0}")]
    Message(String),
}

/// Keeps the current session in the registry and answers its socket, until the relay ends.
pub async fn serve(registry: Registry, mut session: watch::Receiver<Option<SessionInfo>>, relay: RelaySender) {
    let (mut registration, mut listener) = (None, None::<UnixListener>);
    let mut connections = JoinSet::new();
    loop {
        let is_open = connections.len() < MAX_CONNECTIONS;
        tokio::select! {
            changed = session.changed() => {
                let (Ok(()), Some(info)) = (changed, session.borrow_and_update().clone()) else { break };
                sleep(STARTUP_DELAY).await;
                (registration, listener) = open(&registry, info, registration, &relay).await.unzip();
            }
            Some(accepted) = async { Some(listener.as_ref()?.accept().await) }, if is_open => match accepted {
                Ok((stream, _)) => drop(connections.spawn(serve_connection(stream, relay.clone()))),
                Err(error) => {
                    tracing::warn!(%error, "can't accept a connection to the session's socket");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
            Some(_) = connections.join_next() => {}
        }
    }
    drop(listener);
    blocking(move || drop(registration)).await;
    let _ = timeout(DETACH_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
}

async fn open(
    registry: &Registry,
    info: SessionInfo,
    old: Option<Registration>,
    relay: &RelaySender,
) -> Option<(Registration, UnixListener)> {
    let owned_registry = registry.clone();
    let registered = blocking(move || {
        drop(old);
        let registered = owned_registry.register(info.id, &info.folder);
        owned_registry.list();
        registered
    });
    let opened =
        registered.await.and_then(|(registration, listener)| Ok((registration, UnixListener::from_std(listener)?)));
    let warn = |error: &_| {
        let folder = registry.folder().display();
        let _ = relay.send(RelayRequest::Warn(format!("attach and send can't reach this session: {folder}: {error}")));
    };
    opened.inspect_err(warn).ok()
}

async fn serve_connection(stream: UnixStream, relay: RelaySender) {
    let (mut reader, mut writer) = wire::split(stream, MAX_FRAME_BYTES);
    if let Err(refusal) = serve_request(&mut reader, &mut writer, &relay).await {
        let _ = timeout(DETACH_TIMEOUT, writer.write(&SocketReply::Refusal(refusal.to_string()))).await;
    }
}

/// Serves one request. If the session has ended, the connection is closed without a reply.
async fn serve_request(
    reader: &mut FrameReader,
    writer: &mut FrameWriter,
    relay: &RelaySender,
) -> Result<(), RefusalReason> {
    let request = tokio::select! {
        request = timeout(Duration::from_secs(HANDSHAKE_SECS), handshake(reader, writer)) => request,
        () = relay.closed() => return Ok(()),
    };
    match request.map_err(|_| RefusalReason::TimedOut)?? {
        SocketRequest::Attach(client_info) => serve_attached(reader, writer, client_info, relay).await,
        SocketRequest::Send(message) => {
            let (reply, outcome) = oneshot::channel();
            let _ = relay.send(RelayRequest::Send { message, reply });
            let Ok(outcome) = outcome.await else { return Ok(()) };
            Ok(writer.write(&SocketReply::Accepted(outcome.map_err(RefusalReason::Message)?)).await?)
        }
    }
}

async fn handshake(reader: &mut FrameReader, writer: &mut FrameWriter) -> Result<SocketRequest, RefusalReason> {
    reader.check_peer()?;
    let Hello { steerline: version } = reader.read().await?;
    if version != VERSION {
        return Err(RefusalReason::Version(crate::util::text::one_line(&version, 40)));
    }
    writer.write(&SocketReply::Welcome).await?;
    Ok(reader.read().await?)
}

/// Forwards an attached client's commands and events. The two directions never wait for each other, so a cancel gets
/// through even from a client that isn't reading.
async fn serve_attached(
    reader: &mut FrameReader,
    writer: &mut FrameWriter,
    client_info: ClientInfo,
    relay: &RelaySender,
) -> Result<(), RefusalReason> {
    let (FrontPort { commands, mut events }, port) = protocol::ports();
    let _ = relay.send(RelayRequest::Attach(port, ClientKind::Remote, client_info));
    let read_commands = async {
        loop {
            let _ = commands.send(reader.read().await?);
        }
    };
    let write_events = async {
        let mut batch = Vec::new();
        while events.recv_many(&mut batch, BATCH).await > 0 {
            // Ignore write errors. The client's last commands may still be unread, so only the reading side decides
            // that it has gone.
            let _ = writer
                .write_all(batch.drain(..).map(with_utf8_paths).map(SocketReply::Event).collect::<Vec<_>>())
                .await;
        }
    };
    let detach_timeout = async {
        commands.closed().await;
        sleep(DETACH_TIMEOUT).await;
    };
    tokio::select! {
        broken = read_commands => broken,
        () = write_events => Ok(()),
        () = detach_timeout => Ok(()),
    }
}

/// JSON can't carry a path that isn't UTF-8.
fn with_utf8_paths(mut event: Event) -> Event {
    if let Event::Started(info) = &mut event {
        info.folder = info.folder.to_string_lossy().into_owned().into();
    }
    event
}
