//! What this front end needs from the wiring: engines, and the sessions that are stored.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;

use crate::protocol::{Event, FrontPort, SessionId};

/// Starts engines and reads stored sessions. Its errors are worded for the user.
#[async_trait(?Send)]
pub trait EngineHost {
    /// Returns the port of a new engine, and the work that runs it until it has exited.
    async fn open(&self, opening: SessionOpening) -> anyhow::Result<(FrontPort, LocalBoxFuture<'static, ()>)>;

    /// Every exchange of a stored session, or none if it has no log yet.
    async fn history(&self, folder: PathBuf, id: SessionId) -> anyhow::Result<Vec<Event>>;

    /// The sessions of a folder, the last written first. `None` is the folder that steerline was started in.
    async fn list(&self, folder: Option<PathBuf>) -> anyhow::Result<Vec<ListedSession>>;
}

/// The session that an editor asks for.
pub struct SessionOpening {
    pub folder: PathBuf,
    /// `None` starts a new conversation.
    pub resume: Option<SessionId>,
    pub servers: BTreeMap<String, EditorServer>,
}

/// An MCP server that the editor provides.
pub enum EditorServer {
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
    /// The old transport, which steerline tells the editor that it lacks.
    Sse,
}

/// A stored session, as an editor lists it.
pub struct ListedSession {
    pub id: SessionId,
    pub folder: PathBuf,
    pub title: String,
    pub written: SystemTime,
}
