//! This module replaces the content of a user's file, and keeps everything else about it.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

/// Makes the resolved `path` a file that holds `bytes`. An existing file keeps its owner, attributes, hard links
/// and, unless `mode` is given, its mode. This is one atomic step wherever a new file can have all of those.
pub fn replace(path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
    let Some(old) = path.symlink_metadata().ok().filter(Metadata::is_file) else {
        let temp = write_temp(path, bytes, mode.map_or(0o666, |_| 0o600))?;
        set_mode(temp.as_file(), mode)?;
        return rename_into_place(temp, path);
    };
    if old.nlink() > 1 {
        return overwrite(path, bytes, mode);
    }
    let swapped = write_temp(path, bytes, 0o600).and_then(|temp| {
        let new = temp.as_file().metadata()?;
        if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
            fchown(temp.as_file(), Some(old.uid()), Some(old.gid()))?;
        }
        copy_attributes(path, temp.as_file());
        set_mode(temp.as_file(), mode.or(Some(old.mode())))?;
        // Otherwise a power cut could leave neither the old content nor the new.
        temp.as_file().sync_data()?;
        rename_into_place(temp, path)
    });
    match swapped.as_ref().map_err(io::Error::kind) {
        // Someone else's file, a folder that takes no new file, or a mount point.
        Err(io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy) => overwrite(path, bytes, mode),
        _ => swapped,
    }
}

/// The umask applies to `mode`.
fn write_temp(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    let mut temp =
        tempfile::Builder::new().prefix(".steerline-").permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    temp.as_file_mut().write_all(bytes)?;
    Ok(temp)
}

fn rename_into_place(temp: NamedTempFile, path: &Path) -> io::Result<()> {
    temp.persist(path).map(drop).map_err(|failure| failure.error)
}

fn set_mode(file: &File, mode: Option<u32>) -> io::Result<()> {
    match mode {
        // Some file systems refuse every change of mode, so ask only for a real one.
        Some(mode) if (file.metadata()?.mode() ^ mode) & 0o7777 != 0 => {
            file.set_permissions(Permissions::from_mode(mode))
        }
        _ => Ok(()),
    }
}

/// Writes in place, and puts the old content back if that fails.
fn overwrite(path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(path)?;
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let fill = |bytes: &[u8]| file.write_all_at(bytes, 0).and_then(|()| file.set_len(bytes.len() as u64));
    fill(bytes).or_else(|error| fill(&old).and(Err(error)))?;
    set_mode(&file, mode)
}

/// Access lists and labels live in extended attributes. One that we may not set is no reason to fail.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn copy_attributes(from: &Path, to: &File) {
    use rustix::fs::{XattrFlags, fsetxattr, getxattr, listxattr};

    let (mut names, mut value) = (vec![0_u8; 1 << 16], vec![0_u8; 1 << 16]);
    let length = listxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let copied = getxattr(from, name, &mut value[..])
            .and_then(|length| fsetxattr(to, name, &value[..length], XattrFlags::empty()));
        if let Err(error) = copied {
            tracing::warn!(path = ?from, %error, "can't copy an extended attribute");
        }
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn copy_attributes(_: &Path, _: &File) {}
