//! Keeps the session's temporary files: `$TMPDIR`, and what commands make in `/tmp` and the host's other shared folders.
//!
//! Each shared folder has a folder of the session's own. With mounts, that one covers the host's, and each of the host's
//! entries is mounted in it, read-only, on an empty placeholder. Programs without those mounts reach the session's
//! entries through symlinks in the host's folder.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, File, Permissions};
use std::io;
use std::os::unix::fs::{DirEntryExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::util::disk;
use crate::workspace::process::{SandboxTier, TempFolder, TempPlace};

const SHARED_FOLDERS: [(&str, &str); 3] = [("/tmp", "tmp"), ("/var/tmp", "var-tmp"), (SHARED_MEMORY, "shm")];
/// With mounts, a sandbox has one of these all to itself.
const SHARED_MEMORY: &str = "/dev/shm";
/// Each entry takes a mount. Of more than this many at once, only the newest are shown.
const MAX_SHOWN: usize = 2000;
/// A folder can change again this soon after a change and keep the same time.
const CLOCK_STEP: Duration = Duration::from_millis(20);

/// These are the session's temp folders. They and their symlinks are removed when this is dropped.
pub struct SessionTemp {
    tmpdir: TempFolder,
    owns: TempFolder,
    shared: Vec<SharedFolder>,
    /// Counts the listings of the host's folders.
    listing: ListingNumber,
}

/// This says how recently one of the host's entries was found. A sandbox shows those up to some number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ListingNumber(u64);

struct SharedFolder {
    place: TempPlace,
    /// When the host's folder had last changed as it was listed.
    listed: Option<SystemTime>,
    entries: HashMap<OsString, HostEntry>,
}

struct HostEntry {
    inode: u64,
    /// The listing that gave it a placeholder, if it has one.
    shown_since: Option<ListingNumber>,
}

impl SessionTemp {
    /// A shared folder that lies in one of `writable` is left as it is.
    pub fn new(writable: &[PathBuf]) -> io::Result<Self> {
        let (tmpdir, owns, mut shared) = (TempFolder::new()?, TempFolder::new()?, Vec::new());
        for (host, own) in SHARED_FOLDERS.map(|(host, name)| (Path::new(host), owns.path().join(name))) {
            if host.canonicalize().is_ok_and(|real| real == host) && !writable.iter().any(|top| host.starts_with(top)) {
                fs::create_dir(&own)?;
                fs::set_permissions(&own, Permissions::from_mode(0o1777))?;
                remove_links(host, TempFolder::has_left_behind);
                shared.push(SharedFolder { place: TempPlace::new(host, &own), listed: None, entries: HashMap::new() });
            }
        }
        Ok(Self { tmpdir, owns, shared, listing: ListingNumber::default() })
    }

    pub fn tmpdir(&self) -> &Path {
        self.tmpdir.path()
    }

    pub fn exists(&self) -> bool {
        self.tmpdir().is_dir() && self.owns.path().is_dir()
    }

    pub fn places(&self, tier: SandboxTier) -> Vec<TempPlace> {
        self.folders(tier).map(|folder| folder.place.clone()).collect()
    }

    fn folders(&self, tier: SandboxTier) -> impl Iterator<Item = &SharedFolder> {
        self.shared.iter().filter(move |folder| !(tier.namespaces && folder.is_shared_memory()))
    }

    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(self.tmpdir()) || self.shared.iter().any(|folder| path.starts_with(folder.place.own()))
    }

    /// Returns where the session keeps what commands know as `path`. A free name counts only with `claims_free_names`.
    pub fn own_path(&self, path: &Path, tier: SandboxTier, claims_free_names: bool) -> Option<PathBuf> {
        self.folders(tier).find_map(|folder| {
            let rest = path.strip_prefix(folder.place.host()).ok()?;
            let name = rest.iter().next()?;
            let is_free = |top: &Path| top.join(name).symlink_metadata().is_err();
            let is_own = match is_free(folder.place.own()) {
                true => claims_free_names && is_free(folder.place.host()),
                false => !folder.is_placeholder(name),
            };
            is_own.then(|| folder.place.own().join(rest))
        })
    }

    /// Gives each of the session's entries a symlink in the host's folder.
    pub fn link_entries(&self) {
        for folder in &self.shared {
            let names = disk::entries(folder.place.own()).map(|entry| entry.file_name());
            // If the host has since taken the name, its own entry stays.
            names.filter(|name| !folder.is_placeholder(name)).for_each(|name| drop(folder.place.link(&name)));
        }
    }

    /// Lists the host's folders again, and returns for each place the names to mount in a sandbox that has `shown` the
    /// earlier ones. The entries that hold one of `needed` are always among them.
    pub fn names_to_show(
        &mut self,
        shown: &mut ListingNumber,
        tier: SandboxTier,
        needed: &[PathBuf],
    ) -> Vec<Vec<OsString>> {
        self.listing.0 += 1;
        for folder in self.shared.iter_mut().filter(|folder| !folder.is_shared_memory()) {
            folder.list(self.listing, needed);
        }
        let since = Some(std::mem::replace(shown, self.listing));
        let fresh = |folder: &SharedFolder| {
            folder.entries.iter().filter(|(_, entry)| entry.shown_since > since).map(|(name, _)| name.clone()).collect()
        };
        self.folders(tier).map(fresh).collect()
    }
}

impl Drop for SessionTemp {
    fn drop(&mut self) {
        for SharedFolder { place, .. } in &self.shared {
            remove_links(place.host(), |target| target.starts_with(place.own()) || TempFolder::has_left_behind(target));
        }
    }
}

impl SharedFolder {
    fn is_shared_memory(&self) -> bool {
        self.place.host() == Path::new(SHARED_MEMORY)
    }

    fn is_placeholder(&self, name: &OsStr) -> bool {
        self.entries.get(name).is_some_and(|entry| entry.shown_since.is_some())
    }

    fn list(&mut self, listing: ListingNumber, needed: &[PathBuf]) {
        let (host, own) = (self.place.host(), self.place.own());
        let changed = fs::metadata(host).and_then(|folder| folder.modified()).ok();
        if changed.is_some() && changed == self.listed {
            return;
        }
        self.listed = changed.filter(|time| time.elapsed().is_ok_and(|age| age > CLOCK_STEP));
        let mut found: HashMap<_, _> = disk::entries(host).map(|entry| (entry.file_name(), entry)).collect();
        self.entries.retain(|name, known| {
            let stays = found.get(name).is_some_and(|entry| entry.ino() == known.inode);
            if stays {
                found.remove(name);
            } else if known.shown_since.is_some() {
                // This also takes away what any sandbox has mounted on it.
                fs::remove_file(own.join(name)).or_else(|_| fs::remove_dir(own.join(name))).ok();
            }
            stays
        });

        let mut fresh: Vec<DirEntry> = found.into_values().collect();
        if fresh.len() > MAX_SHOWN {
            fresh.sort_by_cached_key(|entry| {
                let is_needed = needed.iter().any(|path| path.starts_with(entry.path()));
                Reverse((is_needed, entry.metadata().and_then(|file| file.modified()).ok()))
            });
        }
        for (index, entry) in fresh.into_iter().enumerate() {
            let shown_since = (index < MAX_SHOWN && self.make_placeholder(&entry)).then_some(listing);
            self.entries.insert(entry.file_name(), HostEntry { inode: entry.ino(), shown_since });
        }
    }

    /// It fails if a command has taken the name first.
    fn make_placeholder(&self, entry: &DirEntry) -> bool {
        let placeholder = self.place.own().join(entry.file_name());
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => fs::create_dir(placeholder).is_ok(),
            Ok(kind) if kind.is_symlink() && self.place.is_linked(&entry.file_name()) => false,
            Ok(kind) if kind.is_file() || kind.is_symlink() => File::create_new(placeholder).is_ok(),
            // The host's sockets and pipes are not for commands.
            _ => false,
        }
    }
}

/// Whether `path` lies in one of the host's shared temp folders.
pub fn is_shared(path: &Path) -> bool {
    SHARED_FOLDERS.iter().any(|(host, _)| path.starts_with(host))
}

fn remove_links(folder: &Path, leads_there: impl Fn(&Path) -> bool) {
    let links = disk::entries(folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    for link in links.map(|entry| entry.path()).filter(|link| link.read_link().is_ok_and(|target| leads_there(&target)))
    {
        // Another user's link can't be removed, and is no concern of ours.
        fs::remove_file(link).ok();
    }
}
