//! Session logs: one append-only JSONL file a conversation, in a folder for each working folder.

mod format;
mod markdown;
mod reader;
mod record;
mod replay;
mod rewind;
mod summary;
#[cfg(test)]
mod tests;
mod writer;

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use markdown::MarkdownExport;
pub use record::*;
pub use replay::{DescribeCall, Replay};
pub use summary::SessionSummary;
pub use writer::SessionLog;

use crate::config::Paths;
use crate::protocol::SessionId;
use crate::util::disk;
use format::{Codec, Header, VERSION};

const EXTENSION: &str = "jsonl";
/// A link to the log that was written last.
const LATEST: &str = "latest";
const MATCHES_NAMED: usize = 5;

/// Names the session to open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionSelector {
    /// Of this folder.
    Latest,
    /// An id or its start. This folder's sessions are tried before the others.
    Id(String),
}

/// Why a session can't be opened.
#[derive(Debug, thiserror::Error)]
pub enum SessionError {
    #[error("there is no session in this folder yet")]
    NoneHere,
    #[error("no session starts with `{0}`; `steerline sessions` lists this folder's")]
    Unknown(String),
    #[error("several sessions start with `{prefix}`: {}", .ids.join(", "))]
    Ambiguous { prefix: String, ids: Vec<String> },
    #[error(
        "session {0} is in use by another steerline. Join it with `steerline attach {0}`, \
         or work in a copy with `steerline --resume {0} --fork`"
    )]
    InUse(SessionId),
    #[error(
        "session {id} was written by a newer steerline (format version {version}; this one reads {VERSION}). Upgrade to open it"
    )]
    Newer { id: SessionId, version: u64 },
    #[error("can't open {}: {cause}", .path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
}

/// The store of all session logs. Every method except `new` and `create` blocks.
#[derive(Clone)]
pub struct Sessions {
    paths: Arc<Paths>,
}

impl Sessions {
    pub fn new(paths: Arc<Paths>) -> Self {
        Self { paths }
    }

    pub fn create(&self) -> SessionLog {
        self.new_log(String::new(), None)
    }

    /// This folder's sessions, the last written first.
    pub fn list(&self) -> Vec<SessionSummary> {
        let mut summaries: Vec<_> = logs_in(&self.folder()).filter_map(|path| SessionSummary::of(&path).ok()).collect();
        summaries.sort_by(|a, b| (b.written, &b.id.0).cmp(&(a.written, &a.id.0)));
        summaries
    }

    /// Gives `each` the session's records in order, and returns its writer, or with `fork` a copy's.
    pub fn open(
        &self,
        selector: SessionSelector,
        fork: bool,
        each: &mut dyn FnMut(Record),
    ) -> Result<(SessionLog, Vec<String>), SessionError> {
        let source = OpenLog::open(self.locate(&selector)?, !fork)?;
        let mut warnings = Vec::new();
        if let Some(header) = source.header.as_ref().filter(|header| header.folder != self.paths.cwd.to_string_lossy())
        {
            warnings.push(format!("Session {} began in another folder, {}.", source.id, header.folder));
        }
        let mut codec = Codec::default();
        if fork {
            let mut log = self.new_fork(&source);
            log.begin().map_err(|cause| unreadable(log.path(), cause))?;
            warnings.extend(source.read(&mut codec, |record, line| {
                log.copy(line);
                each(record);
            })?);
            log.codec = codec;
            warnings.extend(log.append(&[]).err().map(|cause| format!("The copy is not saved yet: {cause}")));
            return Ok((log, warnings));
        }
        if !writer::lock(&source.file) {
            return Err(SessionError::InUse(source.id));
        }
        warnings.extend(source.read(&mut codec, |record, _| each(record))?);
        let OpenLog { id, path, file, header } = source;
        let mut log = SessionLog::reopened(id, path.clone(), file, codec).map_err(|cause| unreadable(&path, cause))?;
        header.and_then(|header| header.cache_key).into_iter().for_each(|key| log.set_cache_key(key));
        Ok((log, warnings))
    }

    /// The session that `selector` names, live or not.
    pub fn find(&self, selector: &SessionSelector) -> Result<SessionSummary, SessionError> {
        let path = self.locate(selector)?;
        SessionSummary::of(&path).map_err(|cause| unreadable(&path, cause))
    }

    /// Reads a session without taking it from its writer. Returns a warning if it is damaged.
    pub fn read(&self, session: &SessionSummary, each: &mut dyn FnMut(Record)) -> Result<Option<String>, SessionError> {
        OpenLog::open(session.path.clone(), false)?.read(&mut Codec::default(), |record, _| each(record))
    }

    /// steerline's data folder.
    pub fn data(&self) -> &Path {
        &self.paths.data
    }

    fn new_fork(&self, source: &OpenLog) -> SessionLog {
        let title = source.header.as_ref().map(|header| header.title.clone());
        self.new_log(title.unwrap_or_default(), Some(source.id.clone()))
    }

    fn new_log(&self, title: String, forked_from: Option<SessionId>) -> SessionLog {
        let (id, folder) = (new_id(), self.paths.cwd.to_string_lossy().into_owned());
        let path = self.folder().join(&id).with_extension(EXTENSION);
        SessionLog::new(
            path,
            Header { version: VERSION, id, time: format::now(), folder, title, forked_from, cache_key: None },
        )
    }

    fn root(&self) -> PathBuf {
        self.paths.data.join("sessions")
    }

    /// The name is for people; the hash tells folders apart.
    fn folder(&self) -> PathBuf {
        let name = self.paths.cwd.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_')).take(40).collect();
        self.root().join(format!("{name}-{}", &blake3::hash(self.paths.cwd.as_os_str().as_bytes()).to_hex()[..16]))
    }

    fn locate(&self, selector: &SessionSelector) -> Result<PathBuf, SessionError> {
        let folder = self.folder();
        let SessionSelector::Id(prefix) = selector else {
            let linked = folder.join(LATEST).read_link().ok().map(|name| folder.join(name)).filter(|log| log.is_file());
            let newest = || logs_in(&folder).max_by_key(|log| log.metadata().and_then(|log| log.modified()).ok());
            return linked.or_else(newest).ok_or(SessionError::NoneHere);
        };
        let prefix = prefix.trim().to_lowercase();
        let fits = |log: &PathBuf| !prefix.is_empty() && id_of(log).0.to_lowercase().starts_with(&prefix);
        let mut found: Vec<_> = logs_in(&folder).filter(fits).collect();
        if found.is_empty() {
            found = disk::children(&self.root()).flat_map(|folder| logs_in(&folder)).filter(fits).collect();
        }
        found.sort();
        match &found[..] {
            [] => Err(SessionError::Unknown(prefix)),
            [only] => Ok(only.clone()),
            several => several.iter().find(|log| id_of(log).0 == prefix).cloned().ok_or_else(|| {
                let ids = several.iter().take(MATCHES_NAMED).map(|log| id_of(log).0);
                let more = (several.len() > MATCHES_NAMED).then(|| "...".to_owned());
                SessionError::Ambiguous { ids: ids.chain(more).collect(), prefix }
            }),
        }
    }
}

/// An open log of a version that we know.
struct OpenLog {
    id: SessionId,
    path: PathBuf,
    file: File,
    header: Option<Header>,
}

impl OpenLog {
    fn open(path: PathBuf, to_append: bool) -> Result<Self, SessionError> {
        let id = id_of(&path);
        let failed = |cause| unreadable(&path, cause);
        let mut file = disk::open_regular(&path).map_err(failed)?;
        let opening = reader::opening(&file).map_err(failed)?;
        if let Some(version) = opening.version.filter(|version| *version > VERSION) {
            return Err(SessionError::Newer { id, version });
        }
        if to_append {
            file = File::options().read(true).append(true).open(&path).map_err(failed)?;
        }
        Ok(Self { id, path, file, header: opening.header })
    }

    fn read(&self, codec: &mut Codec, each: impl FnMut(Record, &[u8])) -> Result<Option<String>, SessionError> {
        let damage = reader::records(&self.file, codec, each).map_err(|cause| unreadable(&self.path, cause))?;
        Ok(damage.describe().map(|damage| format!("Skipped {damage} of {}.", self.path.display())))
    }
}

fn unreadable(path: &Path, cause: io::Error) -> SessionError {
    SessionError::Unreadable { path: path.to_owned(), cause }
}

/// It starts with a letter, so that no prefix looks like a number from a list, and has no look-alike characters.
fn new_id() -> String {
    const ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
    const LETTERS: usize = 23;
    (0..10).map(|at| char::from(ALPHABET[fastrand::usize(..if at == 0 { LETTERS } else { ALPHABET.len() })])).collect()
}

fn id_of(log: &Path) -> SessionId {
    SessionId(log.file_stem().unwrap_or_default().to_string_lossy().into_owned())
}

fn logs_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    disk::children(folder).filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
}
