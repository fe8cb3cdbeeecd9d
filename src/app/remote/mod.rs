//! This module wires up sessions that outlive a terminal: hosting one, and reaching one with `attach` or `send`.

mod attach;
mod host;
mod send;

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::fs::FileType;

pub use attach::attach;
pub use host::host;
pub use send::send;

use crate::config::Paths;
use crate::frontend::remote::{ClientInfo, LiveSession, Registry};
use crate::frontend::terminal;
use crate::protocol::SessionId;
use crate::session::log::{SessionError, SessionSelector, SessionSummary, Sessions};
use crate::util::text::one_line;

/// A session makes its socket just after its prompt, so a search that finds nothing is repeated after this delay.
const SEARCH_RETRY_DELAY: Duration = Duration::from_millis(100);
const TITLE_CHARS: usize = 40;

/// Describes this process's terminal. Call it before the terminal is opened, since that replaces stdout.
fn client_info() -> ClientInfo {
    ClientInfo { over_ssh: terminal::over_ssh(), is_piped: is_pipe(io::stdout()) }
}

fn is_pipe(stream: impl AsFd) -> bool {
    let kind = rustix::fs::fstat(stream).map(|about| FileType::from_raw_mode(about.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}

/// This holds the live sessions, split into those that match what the user asked for and the others.
struct LiveSessionSearch {
    found: Vec<LiveSession>,
    others: Vec<LiveSession>,
}

impl LiveSessionSearch {
    /// Matches by the start of an id, or else by folder. Blocks.
    fn new(paths: &Paths, id: Option<&str>) -> Self {
        let prefix = id.map(|id| id.trim().to_lowercase());
        let fits = |live: &LiveSession| match &prefix {
            Some(prefix) => !prefix.is_empty() && live.id.0.to_lowercase().starts_with(prefix),
            None => live.is_in(&paths.cwd),
        };
        let search = || Registry::new(&paths.data).list().into_iter().partition::<Vec<_>, _>(fits);
        let (found, others) = Some(search()).filter(|(found, _)| !found.is_empty()).unwrap_or_else(|| {
            std::thread::sleep(SEARCH_RETRY_DELAY);
            search()
        });
        Self { found, others }
    }
}

/// Formats a session as one line of a list. Blocks.
fn describe(live: &LiveSession, sessions: &Sessions) -> String {
    let title = sessions.find(&SessionSelector::Id(live.id.0.clone())).map(|saved| one_line(&saved.title, TITLE_CHARS));
    format!("{}  {}  {}", live.id, live.folder, title.as_deref().unwrap_or("(no message yet)"))
}

/// Finds the saved session that the user means, for when no live one matches. Blocks.
fn find_saved(sessions: &Sessions, id: Option<&str>) -> Result<SessionSummary, SessionError> {
    sessions.find(&id.map_or(SessionSelector::Latest, |id| SessionSelector::Id(id.to_owned())))
}

fn no_socket_message(id: &SessionId) -> String {
    format!(
        "session {id} is running without a terminal (-p, --json or a script), or could not make its socket, \
         so attach and send can't reach it. `steerline export {id}` shows how far it is"
    )
}
