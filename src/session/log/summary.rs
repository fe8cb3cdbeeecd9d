//! A session as a list shows it, from its first line alone.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, io};

use super::format::VERSION;
use super::{id_of, reader, writer};
use crate::protocol::SessionId;
use crate::util::text::one_line;

/// Leaves room for a number in front, within 80 columns.
const TITLE_COLUMNS: usize = 40;

/// What a list of sessions shows of one session.
#[derive(Clone, Debug)]
pub struct SessionSummary {
    pub id: SessionId,
    pub path: PathBuf,
    /// The start of its first message.
    pub title: String,
    /// Where it began, if its first line can be read.
    pub folder: Option<PathBuf>,
    pub written: SystemTime,
    /// A running steerline holds it.
    pub live: bool,
}

impl SessionSummary {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let file = crate::util::disk::open_regular(path)?;
        let opening = reader::opening(&file)?;
        let folder = opening.header.as_ref().map(|header| PathBuf::from(&header.folder));
        let title = match opening.header {
            _ if opening.version.is_some_and(|version| version > VERSION) => "(from a newer steerline)".to_owned(),
            Some(header) => header.title,
            None => "(its first line is damaged)".to_owned(),
        };
        let written = file.metadata()?.modified()?;
        Ok(Self { id: id_of(path), path: path.to_owned(), title, folder, written, live: writer::has_writer(&file) })
    }

    /// In the user's time zone.
    fn written_at(&self) -> String {
        jiff::ZonedDateTime::try_from(self.written)
            .map(|time| time.strftime("%Y-%m-%d %H:%M").to_string())
            .unwrap_or_default()
    }
}

impl fmt::Display for SessionSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let live = if self.live { "(live) " } else { "" };
        write!(f, "{}  {}  {live}{}", self.id, self.written_at(), one_line(&self.title, TITLE_COLUMNS - live.len()))
    }
}
