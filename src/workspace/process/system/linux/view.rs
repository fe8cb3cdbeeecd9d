//! This module mounts a task's copy at the workspace's own path, in a mount namespace that its sandboxes start from.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive, mount_change};

use super::{mounts, namespaces};
use crate::workspace::process::{OverlaySpec, ViewSpec};

/// Moves this process into the view. Returns the namespaces in the order in which to join them, and then the copy's
/// folder.
pub fn enter_view(spec: &ViewSpec) -> io::Result<Vec<OwnedFd>> {
    let mut files = Vec::from_iter(namespaces::make_for_mounts()?);
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    for (folder, place) in &spec.kept_readable {
        mount_bind(folder, place)?;
        mounts::make_read_only(Path::new(place), 0)?;
    }
    spec.overlays.iter().try_for_each(mount_overlay)?;
    mount_bind_recursive(spec.place.folder(), spec.place.original())?;
    files.push(File::open("/proc/self/ns/mnt")?.into());
    files.push(File::open(spec.place.folder())?.into());
    Ok(files)
}

fn mount_overlay(overlay: &OverlaySpec) -> io::Result<()> {
    // The options name descriptors, because a comma or a colon in a path would split them.
    let folders = [File::open(&overlay.lower)?, File::open(&overlay.upper)?, File::open(&overlay.work)?];
    let [lower, upper, work] = folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    let options = CString::new(format!("userxattr,lowerdir={lower},upperdir={upper},workdir={work}"))?;
    Ok(mount("overlay", &overlay.target, "overlay", MountFlags::empty(), options.as_c_str())?)
}
