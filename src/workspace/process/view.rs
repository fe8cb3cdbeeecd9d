//! This module shows a task's copy of the workspace to programs. With mounts they find it at the workspace's own path,
//! and otherwise in its own folder.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Launcher, Namespaces};

/// steerline reaches the mounts of another namespace through a descriptor in this folder.
const DESCRIPTORS: &str = "/proc/self/fd";

/// This lists the mounts that show a copy at the workspace's path.
#[derive(Serialize, Deserialize)]
pub struct ViewSpec {
    pub place: CopyPlace,
    pub overlays: Vec<OverlaySpec>,
    /// Each pair is a folder, and where it is to stay readable once the copy covers it.
    pub kept_readable: Vec<(OsString, OsString)>,
}

/// This pairs the folder of a copy with the workspace that it was made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CopyPlace {
    original: OsString,
    folder: OsString,
}

/// This describes one copy-on-write folder, in the words of the kernel's overlay file system.
#[derive(Serialize, Deserialize)]
pub struct OverlaySpec {
    pub lower: OsString,
    pub upper: OsString,
    pub work: OsString,
    pub target: OsString,
}

/// This translates between the paths by which a task, its programs and steerline know the files of one copy.
pub struct CopyView {
    pub place: CopyPlace,
    mounts: Option<ViewMounts>,
}

struct ViewMounts {
    /// It lives in the mount namespace, and starts the programs that are not confined.
    launcher: Arc<Launcher>,
    /// The copy's folder in that namespace.
    root: OwnedFd,
    namespaces: Vec<OwnedFd>,
    overlays: Vec<PathBuf>,
}

impl CopyPlace {
    pub fn new(original: &Path, folder: &Path) -> Self {
        Self { original: original.into(), folder: folder.into() }
    }

    pub fn original(&self) -> &Path {
        self.original.as_ref()
    }

    pub fn folder(&self) -> &Path {
        self.folder.as_ref()
    }

    /// Turns a path of the workspace into that of the copy, and leaves any other as it is.
    pub fn rebase(&self, path: &Path) -> PathBuf {
        // The copy lies inside a workspace that is the home folder.
        if path.starts_with(self.folder()) { path.to_owned() } else { moved(path, self.original(), self.folder()) }
    }

    /// Does the reverse of [`Self::rebase`].
    pub fn in_original(&self, path: &Path) -> PathBuf {
        moved(path, self.folder(), self.original())
    }
}

impl CopyView {
    pub fn separate(place: CopyPlace) -> Self {
        Self { place, mounts: None }
    }

    /// Makes the mounts, which last until this is dropped and the last program has ended. Blocks.
    pub fn mount(spec: &ViewSpec) -> io::Result<Self> {
        let (launcher, mut namespaces) = Launcher::in_view(spec)?;
        let root = namespaces.pop().ok_or_else(|| io::Error::other("the launcher sent no folder"))?;
        let overlays = spec.overlays.iter().map(|overlay| overlay.target.clone().into()).collect();
        let mounts = ViewMounts { launcher: Arc::new(launcher), root, namespaces, overlays };
        Ok(Self { place: spec.place.clone(), mounts: Some(mounts) })
    }

    pub fn is_mounted(&self) -> bool {
        self.mounts.is_some()
    }

    pub fn has_overlays(&self) -> bool {
        self.mounts.as_ref().is_some_and(|mounts| !mounts.overlays.is_empty())
    }

    /// Makes the first sandbox start from this view's mounts.
    pub fn lend_namespaces(&self, to: &mut Namespaces) -> io::Result<()> {
        if let Some(mounts) = self.mounts.as_ref().filter(|_| to.0.is_empty()) {
            to.0 = mounts.namespaces.iter().map(OwnedFd::try_clone).collect::<io::Result<_>>()?;
        }
        Ok(())
    }

    /// Returns where steerline finds what the task calls `path`. It follows no symlink.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let path = self.place.rebase(path);
        match &self.mounts {
            Some(mounts) if mounts.overlays.iter().any(|overlay| path.starts_with(overlay)) => {
                moved(&path, self.place.folder(), &mounts.root_path())
            }
            _ => path,
        }
    }

    /// Returns the path in the copy's folder that a result of [`Self::locate`] stands for.
    pub fn in_folder(&self, path: &Path) -> PathBuf {
        self.mounts.as_ref().map_or_else(|| path.into(), |mounts| moved(path, &mounts.root_path(), self.place.folder()))
    }

    /// Returns the path by which programs know a file of the copy.
    pub fn shown(&self, path: &Path) -> PathBuf {
        if self.is_mounted() { self.place.in_original(&self.in_folder(path)) } else { path.to_owned() }
    }

    pub(super) fn launcher(&self) -> Option<Arc<Launcher>> {
        self.mounts.as_ref().map(|mounts| mounts.launcher.clone())
    }

    /// Without mounts, an active virtual environment or a `PYTHONPATH` would lead programs back to the user's files.
    pub(super) fn variable(&self, value: &OsStr) -> Option<OsString> {
        let leads_back = !self.is_mounted()
            && !self.place.folder().starts_with(self.place.original())
            && std::env::split_paths(value).any(|path| path.starts_with(self.place.original()));
        let rebased = std::env::split_paths(value).map(|path| self.place.rebase(&path));
        leads_back.then(|| std::env::join_paths(rebased).ok()).flatten()
    }
}

impl ViewMounts {
    fn root_path(&self) -> PathBuf {
        Path::new(DESCRIPTORS).join(self.root.as_raw_fd().to_string())
    }
}

/// For a path in a copy-on-write folder, as [`CopyView::locate`] gives it, returns its path from the workspace's root.
pub fn behind_descriptor(path: &Path) -> Option<&Path> {
    let mut rest = path.strip_prefix(DESCRIPTORS).ok()?.components();
    rest.next().map(|_| rest.as_path())
}

fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from).map_or_else(|_| path.to_owned(), |inside| to.iter().chain(inside).collect())
}
