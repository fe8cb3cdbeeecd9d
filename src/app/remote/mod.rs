//! Wiring for sessions that outlive a terminal: hosting one, and `attach` and `send`, which reach one.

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
use crate::protocol::SessionId;
use crate::remote::{ClientInfo, LiveSession, Registry};
use crate::store::sessions::{SessionError, Sessions, Summary, Which};
use crate::terminal;
use crate::text::one_line;

/// A session makes its socket just after its prompt, so a search that finds nothing is made once more after this.
const SECOND_LOOK: Duration = Duration::from_millis(100);
const TITLE_CHARS: usize = 40;

/// Of the terminal that this process runs on. Ask before it is opened, which replaces stdout.
fn client_info() -> ClientInfo {
    ClientInfo { over_ssh: terminal::over_ssh(), is_piped: is_pipe(io::stdout()) }
}

fn is_pipe(stream: impl AsFd) -> bool {
    let kind = rustix::fs::fstat(stream).map(|about| FileType::from_raw_mode(about.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}

/// The live sessions, sorted by whether they are what the user asked for.
struct Search {
    found: Vec<LiveSession>,
    others: Vec<LiveSession>,
}

impl Search {
    /// By the start of an id, or else by folder. Blocks.
    fn new(paths: &Paths, id: Option<&str>) -> Self {
        let prefix = id.map(|id| id.trim().to_lowercase());
        let fits = |live: &LiveSession| match &prefix {
            Some(prefix) => !prefix.is_empty() && live.id.0.to_lowercase().starts_with(prefix),
            None => live.is_in(&paths.cwd),
        };
        let look = || Registry::new(&paths.data).list().into_iter().partition::<Vec<_>, _>(fits);
        let (found, others) = Some(look()).filter(|(found, _)| !found.is_empty()).unwrap_or_else(|| {
            std::thread::sleep(SECOND_LOOK);
            look()
        });
        Self { found, others }
    }
}

/// A line for a list. Blocks.
fn describe(live: &LiveSession, sessions: &Sessions) -> String {
    let title = sessions.find(&Which::Id(live.id.0.clone())).map(|saved| one_line(&saved.title, TITLE_CHARS));
    format!("{}  {}  {}", live.id, live.folder, title.as_deref().unwrap_or("(no message yet)"))
}

/// The saved session that the user means, which has no socket. Blocks.
fn saved(sessions: &Sessions, id: Option<&str>) -> Result<Summary, SessionError> {
    sessions.find(&id.map_or(Which::Latest, |id| Which::Id(id.to_owned())))
}

fn has_no_socket(id: &SessionId) -> String {
    format!(
        "session {id} is running without a terminal (-p, --json or a script), or could not make its socket, \
         so attach and send can't reach it. `steerline export {id}` shows how far it is"
    )
}
