//! Sessions that outlive their terminal: the relay that lets terminals come and go, and the socket they come through.
//!
//! ```text
//! engine <-> relay <-> the terminal of this process, or
//!                  <-> server <-> socket <-> client <-> the terminal of `steerline attach`
//! ```

mod backlog;
mod client;
mod recap;
mod registry;
mod relay;
mod seat;
mod server;
mod wire;

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

pub use client::{Attachment, ClientError, attach, send};
pub use registry::{Live, Registry};
pub use seat::Traits;

use self::relay::{Call, Relay};
use self::seat::Holder;
use crate::protocol::{self, FrontPort};

/// How long a terminal that has lost the session gets to read what is left for it.
pub const FAREWELL: Duration = Duration::from_secs(5);

/// This process's own way into its session.
pub struct Host {
    calls: mpsc::UnboundedSender<Call>,
    traits: Traits,
}

impl Host {
    /// Also returns the work of serving, which ends with the engine and gives its exit code.
    pub fn new(engine: FrontPort, data: PathBuf, traits: Traits) -> (Self, impl Future<Output = u8>) {
        let (calls, inbox) = mpsc::unbounded_channel();
        let (session, sessions) = watch::channel(None);
        let host = Self { calls: calls.clone(), traits };
        let serving = async move {
            let relay = Relay::new(engine.commands, session).run(engine.events, inbox);
            tokio::join!(relay, server::serve(Registry::new(&data), sessions, calls)).0
        };
        (host, serving)
    }

    /// Gives the session to the terminal of this process. The first time, call it before serving begins.
    pub fn hold(&self) -> FrontPort {
        let (front, port) = protocol::ports();
        let _ = self.calls.send(Call::Hold(port, Holder::Local, self.traits));
        front
    }

    pub fn shut_down(&self, code: u8) {
        let _ = self.calls.send(Call::ShutDown(code));
    }

    pub fn has_ended(&self) -> bool {
        self.calls.is_closed()
    }

    pub async fn ended(&self) {
        self.calls.closed().await;
    }
}
