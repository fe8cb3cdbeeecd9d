//! Where live sessions are found: `<data>/live/`, which nothing clears at logout. Every function here blocks.
//!
//! Each has a socket and a card that says whose it is. The process keeps its card locked, so a listing disturbs no
//! session, and tells one that died from one on another machine that shares the home folder.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir};

use crate::disk::{create_private_dir, open_regular, read_limited};
use crate::protocol::SessionId;

const SOCKET: &str = "sock";
const CARD: &str = "json";
const MAX_CARD_BYTES: u64 = 64 * 1024;

#[derive(Clone)]
pub struct Registry {
    folder: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Live {
    pub id: SessionId,
    /// Where it works.
    pub folder: String,
    pub pid: u32,
    #[serde(skip)]
    socket: PathBuf,
}

/// A session's place in the registry, given up when dropped.
pub struct Entry {
    card: PathBuf,
    _lock: File,
}

impl Registry {
    pub fn new(data: &Path) -> Self {
        Self { folder: data.join("live") }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Clears away what dead sessions have left.
    pub fn list(&self) -> Vec<Live> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let cards = files.filter(|path| path.extension().is_some_and(|extension| extension == CARD));
        let mut sessions: Vec<_> = cards.filter_map(|card| read_card(&card)).collect();
        sessions.sort_by(|a, b| (&a.folder, &a.id.0).cmp(&(&b.folder, &b.id.0)));
        sessions
    }

    pub(super) fn enter(&self, id: SessionId, folder: &Path) -> io::Result<(Entry, UnixListener)> {
        self.make_private()?;
        let card = self.folder.join(format!("{:016x}.{CARD}", fastrand::u64(..)));
        let socket = card.with_extension(SOCKET);
        let listener = UnixListener::bind(&Address::of(&socket)?.path)?;
        let live = Live { id, folder: folder.to_string_lossy().into_owned(), pid: std::process::id(), socket };
        let publish = || {
            fs::set_permissions(&live.socket, Permissions::from_mode(0o600))?;
            listener.set_nonblocking(true)?;
            // Locked and whole before anyone can find it.
            let mut draft = NamedTempFile::new_in(&self.folder)?;
            draft.as_file().lock()?;
            draft.write_all(&serde_json::to_vec(&live)?)?;
            io::Result::Ok(draft.persist(&card)?)
        };
        let lock = publish().inspect_err(|_| remove(&card))?;
        Ok((Entry { card, _lock: lock }, listener))
    }

    fn make_private(&self) -> io::Result<()> {
        create_private_dir(&self.folder)?;
        let about = fs::symlink_metadata(&self.folder)?;
        if !about.is_dir() {
            return Err(io::Error::other("it is a link, not a folder"));
        }
        if about.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        if about.mode() & 0o077 != 0 {
            fs::set_permissions(&self.folder, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }
}

impl Live {
    pub fn is_in(&self, folder: &Path) -> bool {
        self.folder == folder.to_string_lossy()
    }

    pub(super) fn address(&self) -> io::Result<Address> {
        Address::of(&self.socket)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        remove(&self.card);
    }
}

fn read_card(card: &Path) -> Option<Live> {
    match open_regular(card).ok()?.try_lock_shared() {
        Err(TryLockError::WouldBlock) => {
            let live = serde_json::from_slice(&read_limited(card, MAX_CARD_BYTES).ok()?).ok()?;
            Some(Live { socket: card.with_extension(SOCKET), ..live })
        }
        Err(TryLockError::Error(_)) => None,
        Ok(()) => {
            remove(card);
            None
        }
    }
}

fn remove(card: &Path) {
    let _ = fs::remove_file(card.with_extension(SOCKET));
    let _ = fs::remove_file(card);
}

/// A path to a socket that fits in an address, which holds only about 100 bytes. It is good until dropped.
pub struct Address {
    pub path: PathBuf,
    _open_folder: Option<File>,
    _link_folder: Option<TempDir>,
}

impl Address {
    fn of(socket: &Path) -> io::Result<Self> {
        match (socket.parent(), socket.file_name().map(Path::new)) {
            (Some(folder), Some(name)) if SocketAddr::from_pathname(socket).is_err() => {
                Self::through_proc(folder, name).or_else(|_| Self::through_link(folder, name))
            }
            _ => Ok(Self { path: socket.to_owned(), _open_folder: None, _link_folder: None }),
        }
    }

    fn through_proc(folder: &Path, name: &Path) -> io::Result<Self> {
        let open = File::open(folder)?;
        let alias = PathBuf::from(format!("/proc/self/fd/{}", open.as_raw_fd()));
        alias.metadata()?;
        Ok(Self { path: alias.join(name), _open_folder: Some(open), _link_folder: None })
    }

    /// Not in `$TMPDIR`, which may be long itself.
    fn through_link(folder: &Path, name: &Path) -> io::Result<Self> {
        let private = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in("/tmp")?;
        let alias = private.path().join("live");
        std::os::unix::fs::symlink(folder, &alias)?;
        Ok(Self { path: alias.join(name), _open_folder: None, _link_folder: Some(private) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_proc_a_long_path_is_reached_through_a_link_that_leaves_nothing_behind() {
        let data = tempfile::tempdir().unwrap();
        let registry = Registry::new(&data.path().join("long".repeat(50)));
        let _entry = registry.enter(SessionId("abc".into()), Path::new("/project")).unwrap();
        let socket = &registry.list()[0].socket;

        let address = Address::through_link(registry.folder(), socket.file_name().unwrap().as_ref()).unwrap();
        std::os::unix::net::UnixStream::connect(&address.path).unwrap();
        let link_folder = address.path.ancestors().nth(2).unwrap().to_owned();
        drop(address);
        assert!(!link_folder.exists() && socket.exists());
    }
}
