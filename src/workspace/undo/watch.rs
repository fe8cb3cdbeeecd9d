//! Asks the kernel which folders have changed, so that a scan can pass over the rest.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;

pub use system::FolderWatcher;

/// The part of a folder that needs another look.
pub enum ScanScope {
    Names(HashSet<OsString>),
    /// All of it, with the folders below it.
    Tree,
}

/// The folders in which something has changed.
pub type ChangedFolders = HashMap<PathBuf, ScanScope>;

/// Adds to the part of `folder` that needs another look.
pub fn add_scope(changed: &mut ChangedFolders, folder: PathBuf, scope: ScanScope) {
    match (changed.entry(folder).or_insert(ScanScope::Names(HashSet::new())), scope) {
        (ScanScope::Names(names), ScanScope::Names(more)) => names.extend(more),
        (known, _) => *known = ScanScope::Tree,
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;
    use std::sync::{Mutex, MutexGuard};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::*;
    use crate::util::sync::lock;

    /// ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs. Others, such as NFS and the shared folders of a
    /// virtual machine, can change without this kernel knowing.
    const LOCAL_FILE_SYSTEMS: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e];

    /// An inotify instance, with a watch on each folder.
    pub struct FolderWatcher {
        inotify: OwnedFd,
        state: Mutex<WatchState>,
    }

    #[derive(Default)]
    struct WatchState {
        folders: HashMap<i32, PathBuf>,
        changed: ChangedFolders,
        has_overflowed: bool,
        is_out_of_watches: bool,
    }

    impl FolderWatcher {
        /// Gives `None` where changes can't be watched for.
        pub fn new(root: &Path) -> Option<Self> {
            LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::statfs(root).ok()?.f_type as u32)).then_some(())?;
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { inotify, state: Mutex::default() })
        }

        /// Call it before listing the folder, so that no change falls between the two.
        pub fn watch(&self, folder: &Path) {
            let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::MOVED_TO;
            let contents = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
            let mut state = self.state();
            match inotify::add_watch(&self.inotify, folder, entries | contents | WatchFlags::DONT_FOLLOW) {
                Ok(watch) => drop(state.folders.insert(watch, folder.to_owned())),
                Err(Errno::NOSPC | Errno::NOMEM) => state.is_out_of_watches = true,
                // The folder is gone or can't be read. Its parent reports when that changes.
                Err(_) => {}
            }
        }

        pub fn is_out_of_watches(&self) -> bool {
            self.state().is_out_of_watches
        }

        /// What has changed since the last call, or `None` if events were lost.
        pub fn take_changed(&self) -> Option<ChangedFolders> {
            self.read_events();
            let mut state = self.state();
            let changed = std::mem::take(&mut state.changed);
            (!std::mem::take(&mut state.has_overflowed)).then_some(changed)
        }

        /// Empties the kernel's queue, which holds only so many events.
        pub fn read_events(&self) {
            let state = &mut *self.state();
            let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
            let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                state.has_overflowed |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                let Some(folder) = state.folders.get(&event.wd()) else { continue };
                let is_gone = event.events().contains(ReadFlags::IGNORED);
                let scope = match event.file_name() {
                    Some(name) => ScanScope::Names([OsStr::from_bytes(name.to_bytes()).to_owned()].into()),
                    None if is_gone => ScanScope::Tree,
                    None => continue,
                };
                add_scope(&mut state.changed, folder.clone(), scope);
                if is_gone {
                    state.folders.remove(&event.wd());
                }
            }
        }

        /// It is readable while events wait.
        pub fn descriptor(&self) -> BorrowedFd<'_> {
            self.inotify.as_fd()
        }

        fn state(&self) -> MutexGuard<'_, WatchState> {
            lock(&self.state)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::os::fd::BorrowedFd;
    use std::path::Path;

    use super::ChangedFolders;

    /// There is no watcher on this system, so every scan looks at every folder.
    pub enum FolderWatcher {}

    impl FolderWatcher {
        pub fn new(_: &Path) -> Option<Self> {
            None
        }

        pub fn watch(&self, _: &Path) {}

        pub fn is_out_of_watches(&self) -> bool {
            true
        }

        pub fn take_changed(&self) -> Option<ChangedFolders> {
            None
        }

        pub fn read_events(&self) {}

        pub fn descriptor(&self) -> BorrowedFd<'_> {
            match *self {}
        }
    }
}
