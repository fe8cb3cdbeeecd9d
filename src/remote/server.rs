//! The session's side of the socket. Each connection is a task of its own, and can reach only the relay.

use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::FAREWELL;
use super::registry::{Entry, Registry};
use super::relay::Call;
use super::seat::{Holder, Traits};
use super::wire::{self, HANDSHAKE_SECS, Hello, MAX_FRAME_BYTES, Reader, Reply, Request, VERSION, WireError, Writer};
use crate::disk::blocking;
use crate::protocol::{self, Event, FrontPort, SessionInfo};

/// Lets the prompt be drawn before the socket is made.
const HEAD_START: Duration = Duration::from_millis(5);
/// Further clients wait in the system's queue.
const MAX_CONNECTIONS: usize = 32;
/// After a failed `accept`, as when no file descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(200);
/// The most events written at once.
const BATCH: usize = 64;

type Calls = mpsc::UnboundedSender<Call>;

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    Wire(#[from] WireError),
    #[error("it runs steerline {VERSION}, and this is {0}. Use the same version, or resume it once it has ended")]
    Version(String),
    #[error("no request came within {HANDSHAKE_SECS} s")]
    Silent,
    #[error("{0}")]
    Message(String),
}

/// Keeps the current session in the registry and answers its socket, until the relay ends.
pub async fn serve(registry: Registry, mut session: watch::Receiver<Option<SessionInfo>>, calls: Calls) {
    let (mut entry, mut listener) = (None, None::<UnixListener>);
    let mut connections = JoinSet::new();
    loop {
        let is_open = connections.len() < MAX_CONNECTIONS;
        tokio::select! {
            changed = session.changed() => {
                let (Ok(()), Some(info)) = (changed, session.borrow_and_update().clone()) else { break };
                sleep(HEAD_START).await;
                (entry, listener) = open(&registry, info, entry, &calls).await.unzip();
            }
            Some(accepted) = async { Some(listener.as_ref()?.accept().await) }, if is_open => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(stream, calls.clone()))),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
    drop(listener);
    blocking(move || drop(entry)).await;
    let _ = timeout(FAREWELL, async { while connections.join_next().await.is_some() {} }).await;
}

async fn open(
    registry: &Registry,
    info: SessionInfo,
    old: Option<Entry>,
    calls: &Calls,
) -> Option<(Entry, UnixListener)> {
    let place = registry.clone();
    let entered = blocking(move || {
        drop(old);
        let entered = place.enter(info.id, &info.folder);
        place.list();
        entered
    });
    let opened = entered.await.and_then(|(entry, listener)| Ok((entry, UnixListener::from_std(listener)?)));
    let warn = |error: &_| {
        let folder = registry.folder().display();
        let _ = calls.send(Call::Warn(format!("attach and send can't reach this session: {folder}: {error}")));
    };
    opened.inspect_err(warn).ok()
}

async fn converse(stream: UnixStream, calls: Calls) {
    let (mut reader, mut writer) = wire::split(stream, MAX_FRAME_BYTES);
    if let Err(refusal) = answer(&mut reader, &mut writer, &calls).await {
        let _ = timeout(FAREWELL, writer.write(&Reply::Refusal(refusal.to_string()))).await;
    }
}

/// A session that has ended closes the connection without a word.
async fn answer(reader: &mut Reader, writer: &mut Writer, calls: &Calls) -> Result<(), Refusal> {
    let request = tokio::select! {
        request = timeout(Duration::from_secs(HANDSHAKE_SECS), greet(reader, writer)) => request,
        () = calls.closed() => return Ok(()),
    };
    match request.map_err(|_| Refusal::Silent)?? {
        Request::Attach(traits) => hold(reader, writer, traits, calls).await,
        Request::Send { text, delivery } => {
            let (receipt, outcome) = oneshot::channel();
            let _ = calls.send(Call::Send { text, delivery, receipt });
            let Ok(outcome) = outcome.await else { return Ok(()) };
            Ok(writer.write(&Reply::Accepted(outcome.map_err(Refusal::Message)?)).await?)
        }
    }
}

async fn greet(reader: &mut Reader, writer: &mut Writer) -> Result<Request, Refusal> {
    reader.check_peer()?;
    let Hello { steerline: version } = reader.read().await?;
    if version != VERSION {
        return Err(Refusal::Version(crate::text::one_line(&version, 40)));
    }
    writer.write(&Reply::Welcome).await?;
    Ok(reader.read().await?)
}

/// The two directions never wait for each other, so a cancel gets through from a client that isn't reading.
async fn hold(reader: &mut Reader, writer: &mut Writer, traits: Traits, calls: &Calls) -> Result<(), Refusal> {
    let (FrontPort { commands, mut events }, port) = protocol::ports();
    let _ = calls.send(Call::Hold(port, Holder::Attached, traits));
    let inward = async {
        loop {
            let _ = commands.send(reader.read().await?);
        }
    };
    let outward = async {
        let mut batch = Vec::new();
        while events.recv_many(&mut batch, BATCH).await > 0 {
            // Its last commands may still be on their way, so only the reader decides that it has gone.
            let _ = writer.write_all(batch.drain(..).map(portable).map(Reply::Event).collect::<Vec<_>>()).await;
        }
    };
    let outstayed = async {
        commands.closed().await;
        sleep(FAREWELL).await;
    };
    tokio::select! {
        broken = inward => broken,
        () = outward => Ok(()),
        () = outstayed => Ok(()),
    }
}

/// JSON can't carry a path that isn't UTF-8.
fn portable(mut event: Event) -> Event {
    if let Event::Started(info) = &mut event {
        info.folder = info.folder.to_string_lossy().into_owned().into();
    }
    event
}
