//! This module copies the data folder and the project of 0.2.0 into a scratch folder, as if they had been made there.
//!
//! It knows how 0.2.0 named and checksummed its files, and must not follow the program if that changes.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::fixture;
use crate::support::scratch::Scratch;

pub const SURVEY: &str = "vsw77uz76v";
pub const TASKS: &str = "dqaxs9pnc2";
pub const COMPACTED: &str = "netfjq5am8";
pub const STEERED: &str = "zukxmxdf27";
pub const UNDONE: &str = "jwypujr6up";
pub const KILLED: &str = "ssr3rkv58w";
const OLDEST_FIRST: [&str; 6] = [SURVEY, TASKS, COMPACTED, STEERED, UNDONE, KILLED];

const ORIGINAL_PROJECT: &str = "/home/user/project";
const UNDO_HEADER: &[u8] = b"steerline undo 1\n";

/// A scratch folder in which 0.2.0 has been used.
pub fn used_by_release() -> Scratch {
    let scratch = Scratch::new();
    let project = scratch.project().into_os_string().into_string().unwrap();
    copy(&fixture("project"), &scratch.project(), &project);
    copy(&fixture("data"), &scratch.data(), &project);

    // Sessions are listed by their files' times, which git does not keep.
    for log in scratch.logs() {
        let place = OLDEST_FIRST.iter().position(|id| log.file_stem().unwrap() == *id).unwrap();
        let written = SystemTime::now() - Duration::from_hours(24) + Duration::from_mins(place as u64);
        File::open(log).unwrap().set_modified(written).unwrap();
    }
    scratch
}

fn copy(from: &Path, to: &Path, project: &str) {
    let metadata = from.symlink_metadata().unwrap();
    if metadata.is_symlink() {
        return symlink(from.read_link().unwrap(), to).unwrap();
    }
    if metadata.is_dir() {
        fs::create_dir_all(to).unwrap();
        for entry in from.read_dir().unwrap().map(Result::unwrap) {
            copy(&entry.path(), &to.join(moved_name(entry.file_name().to_str().unwrap(), project)), project);
        }
    } else {
        fs::write(to, moved_content(fs::read(from).unwrap(), project)).unwrap();
    }
    // Undo compares modes, so they can't be left to the umask of the checkout or of the test.
    let is_executable = metadata.permissions().mode() & 0o100 != 0;
    fs::set_permissions(to, Permissions::from_mode(if is_executable { 0o755 } else { 0o644 })).unwrap();
}

/// A name may end in the hash of the project's path: all 64 digits of it, or the first 32 or 16.
fn moved_name(name: &str, project: &str) -> String {
    let [old, new] = [ORIGINAL_PROJECT, project].map(|path| blake3::hash(path.as_bytes()).to_hex());
    [64, 32, 16].into_iter().fold(name.to_owned(), |name, digits| name.replace(&old[..digits], &new[..digits]))
}

/// An undo record is binary. Each path in it ends in a NUL, and a hash of all the rest ends the file.
fn moved_content(bytes: Vec<u8>, project: &str) -> Vec<u8> {
    if !bytes.starts_with(UNDO_HEADER) {
        return replace_project(&bytes, project);
    }
    let (body, checksum) = bytes.split_last_chunk().unwrap();
    assert_eq!(blake3::hash(body), *checksum, "an undo record of the fixture has been changed");
    let body = replace_project(body, project);
    [&body[..], blake3::hash(&body).as_bytes()].concat()
}

fn replace_project(bytes: &[u8], project: &str) -> Vec<u8> {
    let Some(at) = memchr::memmem::find(bytes, ORIGINAL_PROJECT.as_bytes()) else { return bytes.to_vec() };
    [&bytes[..at], project.as_bytes(), &replace_project(&bytes[at + ORIGINAL_PROJECT.len()..], project)].concat()
}
