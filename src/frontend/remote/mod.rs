//! Lets a session outlive its terminal. A relay switches the engine between terminals, and other processes connect to
//! it through a Unix socket.
//!
//! ```text
//! engine <-> relay <-> the terminal of this process, or
//!                  <-> server <-> socket <-> client <-> the terminal of `steerline attach`
//! ```

mod backlog;
mod client;
mod connected_client;
mod recap;
mod registry;
mod relay;
mod server;
mod wire;

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

pub use client::{AttachedSession, ClientError, attach, send};
pub use connected_client::ClientInfo;
pub use registry::{LiveSession, Registry};
pub use wire::OutsideMessage;

use self::connected_client::ClientKind;
use self::relay::{Relay, RelayRequest};
use crate::protocol::{self, FrontPort};

/// How long a disconnected terminal gets to read its remaining events.
pub const DETACH_TIMEOUT: Duration = Duration::from_secs(5);

/// A handle to the session that runs in this process, through which the local terminal attaches to it.
pub struct SessionHost {
    requests: mpsc::UnboundedSender<RelayRequest>,
    client_info: ClientInfo,
}

impl SessionHost {
    /// Also returns the future that runs the relay and the server. It ends with the engine, and gives its exit code.
    pub fn new(engine: FrontPort, data: PathBuf, client_info: ClientInfo) -> (Self, impl Future<Output = u8>) {
        let (requests, inbox) = mpsc::unbounded_channel();
        let (session, sessions) = watch::channel(None);
        let host = Self { requests: requests.clone(), client_info };
        let serving = async move {
            let relay = Relay::new(engine.commands, session).run(engine.events, inbox);
            tokio::join!(relay, server::serve(Registry::new(&data), sessions, requests)).0
        };
        (host, serving)
    }

    /// Attaches this process's terminal to the session. Make the first call before polling the future from `new`.
    pub fn attach_local(&self) -> FrontPort {
        let (front, port) = protocol::ports();
        let _ = self.requests.send(RelayRequest::Attach(port, ClientKind::Local, self.client_info));
        front
    }

    pub fn shut_down(&self, code: u8) {
        let _ = self.requests.send(RelayRequest::ShutDown(code));
    }

    pub fn has_ended(&self) -> bool {
        self.requests.is_closed()
    }

    pub async fn ended(&self) {
        self.requests.closed().await;
    }
}
