//! The registry lists running sessions in `<data>/live/`, which, unlike a runtime folder, is not cleared at logout.
//! Every function here blocks.
//!
//! Each session has a socket and a JSON file that describes it. Its process keeps that file locked. A listing can
//! therefore check the lock instead of connecting, and can tell a dead session from one that runs on another machine
//! with the same home folder.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir};

use crate::protocol::SessionId;
use crate::util::disk::{children, create_private_dir, open_regular, read_limited, unless_missing};

const SOCKET_EXTENSION: &str = "sock";
const INFO_EXTENSION: &str = "json";
const MAX_INFO_BYTES: u64 = 64 * 1024;

/// The folder in which running sessions register themselves.
#[derive(Clone)]
pub struct Registry {
    folder: PathBuf,
}

/// A running session, as described by its file in the registry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LiveSession {
    pub id: SessionId,
    /// The session's working folder.
    pub folder: String,
    pub pid: u32,
    #[serde(skip)]
    socket: PathBuf,
}

/// A session's registration. Dropping it removes the session's files from the registry.
pub struct Registration {
    info_file: PathBuf,
    _lock: File,
}

impl Registry {
    pub fn new(data: &Path) -> Self {
        Self { folder: data.join("live") }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Lists the running sessions, and removes the files that dead ones left behind.
    pub fn list(&self) -> Vec<LiveSession> {
        let files = children(&self.folder);
        let info_files = files.filter(|path| path.extension().is_some_and(|extension| extension == INFO_EXTENSION));
        let mut sessions: Vec<_> = info_files.filter_map(|info_file| read_info(&info_file)).collect();
        sessions.sort_by(|a, b| (&a.folder, &a.id.0).cmp(&(&b.folder, &b.id.0)));
        sessions
    }

    pub(super) fn register(&self, id: SessionId, folder: &Path) -> io::Result<(Registration, UnixListener)> {
        self.make_private()?;
        let info_file = self.folder.join(format!("{:016x}.{INFO_EXTENSION}", fastrand::u64(..)));
        let socket = info_file.with_extension(SOCKET_EXTENSION);
        let listener = UnixListener::bind(&ShortSocketPath::of(&socket)?.path)?;
        let live = LiveSession { id, folder: folder.to_string_lossy().into_owned(), pid: std::process::id(), socket };
        let publish = || {
            fs::set_permissions(&live.socket, Permissions::from_mode(0o600))?;
            listener.set_nonblocking(true)?;
            // Lock and write the file under a temporary name, so that nobody sees it unlocked or incomplete.
            let mut temp = NamedTempFile::new_in(&self.folder)?;
            temp.as_file().lock()?;
            temp.write_all(&serde_json::to_vec(&live)?)?;
            io::Result::Ok(temp.persist(&info_file)?)
        };
        let lock = publish().inspect_err(|_| remove(&info_file))?;
        Ok((Registration { info_file, _lock: lock }, listener))
    }

    fn make_private(&self) -> io::Result<()> {
        create_private_dir(&self.folder)?;
        let metadata = fs::symlink_metadata(&self.folder)?;
        if !metadata.is_dir() {
            return Err(io::Error::other("it is a link, not a folder"));
        }
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user"));
        }
        if metadata.mode() & 0o077 != 0 {
            fs::set_permissions(&self.folder, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }
}

impl LiveSession {
    pub fn is_in(&self, folder: &Path) -> bool {
        self.folder == folder.to_string_lossy()
    }

    pub(super) fn address(&self) -> io::Result<ShortSocketPath> {
        ShortSocketPath::of(&self.socket)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        remove(&self.info_file);
    }
}

fn read_info(info_file: &Path) -> Option<LiveSession> {
    match open_regular(info_file).ok()?.try_lock_shared() {
        Err(TryLockError::WouldBlock) => {
            let live = serde_json::from_slice(&read_limited(info_file, MAX_INFO_BYTES).ok()?).ok()?;
            Some(LiveSession { socket: info_file.with_extension(SOCKET_EXTENSION), ..live })
        }
        Err(TryLockError::Error(error)) => {
            tracing::warn!(path = ?info_file, %error, "can't tell whether a session is live");
            None
        }
        Ok(()) => {
            remove(info_file);
            None
        }
    }
}

fn remove(info_file: &Path) {
    for path in [&info_file.with_extension(SOCKET_EXTENSION), info_file] {
        if let Err(error) = unless_missing(fs::remove_file(path)) {
            tracing::warn!(?path, %error, "can't remove an ended session's file");
        }
    }
}

/// A path to a socket that is short enough for a socket address, which holds only about 100 bytes. It is valid until
/// this value is dropped.
pub struct ShortSocketPath {
    pub path: PathBuf,
    _open_folder: Option<File>,
    _link_folder: Option<TempDir>,
}

impl ShortSocketPath {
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

    /// Makes a short symlink in `/tmp`. `$TMPDIR` is not used, because it may be a long path itself.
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
        let _entry = registry.register(SessionId("abc".into()), Path::new("/project")).unwrap();
        let socket = &registry.list()[0].socket;

        let address = ShortSocketPath::through_link(registry.folder(), socket.file_name().unwrap().as_ref()).unwrap();
        std::os::unix::net::UnixStream::connect(&address.path).unwrap();
        let link_folder = address.path.ancestors().nth(2).unwrap().to_owned();
        drop(address);
        assert!(!link_folder.exists() && socket.exists());
    }
}
