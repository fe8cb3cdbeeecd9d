//! The front end for editors: the Agent Client Protocol on stdio. Each of an editor's sessions has an engine of its own.

mod calls;
mod diff;
mod host;
mod offers;
mod prompt;
mod questions;
mod router;
mod session;
mod updates;

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;

use agent_client_protocol::v1::schema::{CancelNotification, ClientRequest};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, ByteStreams, Client, Error, ErrorCode};
use libc::{SIGHUP, SIGINT, SIGTERM};
use tokio::sync::mpsc;
use tokio::task::LocalSet;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

pub use host::{EditorServer, EngineHost, ListedSession, SessionOpening};

use self::router::{Router, RouterMessage};
use crate::frontend::input::Commands;
use crate::protocol::exit;
use crate::util::signals::Signals;

type Editor = ConnectionTo<Client>;

/// Serves one editor until it closes stdin or a signal comes, ends every session, and returns the exit code.
pub async fn run(host: impl EngineHost + 'static, commands: Commands) -> io::Result<u8> {
    let transport = ByteStreams::new(as_file(io::stdout())?.compat_write(), as_file(io::stdin())?.compat());
    let mut signals = Signals::listen([SIGINT, SIGTERM, SIGHUP]);
    let (sender, inbox) = mpsc::unbounded_channel();
    let (requests, cancels) = (sender.clone(), sender.clone());
    // The crate reads no further message until a handler returns, so the handlers only pass theirs on.
    let agent = Agent
        .v1()
        .on_receive_request(
            async move |request: ClientRequest, responder: Responder, _: Editor| {
                let _ = requests.send(RouterMessage::Request(Box::new(request), responder));
                Ok(())
            },
            agent_client_protocol::on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: CancelNotification, _: Editor| {
                let _ = cancels.send(RouterMessage::Cancel(cancel.session_id));
                Ok(())
            },
            agent_client_protocol::on_receive_notification!(),
        );
    let mut router = Router::new(Rc::new(host), commands, sender);
    let serving = async {
        let connection = agent.connect_with(transport, async |editor: Editor| {
            router.serve(editor, inbox).await;
            Ok(())
        });
        let ending = tokio::select! {
            served = connection => served.map(|()| exit::DONE),
            signal = signals.next() => Ok(exit::by_signal(signal)),
        };
        router.end_sessions().await;
        ending.map_err(|error| io::Error::other(format!("the connection to the editor failed: {error}")))
    };
    LocalSet::new().run_until(serving).await
}

/// A stream that is read or written on the blocking pool, so that it may be a pipe, a socket or a file.
fn as_file(stream: impl AsFd) -> io::Result<tokio::fs::File> {
    Ok(std::fs::File::from(stream.as_fd().try_clone_to_owned()?).into())
}

/// The error for a request that can't be carried out as it stands.
fn invalid(reason: impl Into<String>) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, reason)
}

/// The error for work that was tried, and failed.
fn failed(reason: impl Into<String>) -> Error {
    Error::new(ErrorCode::INTERNAL_ERROR, reason)
}
