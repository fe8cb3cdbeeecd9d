//! Tells the model when the sandbox is the likely cause of a failure, which programs don't know themselves.

use crate::workspace::sandbox::{Confinement, Sandbox, SandboxHandle};

/// These point at the sandbox even when the exit code is lost in a pipeline.
const CLEAR_FILE_SIGNS: [&str; 3] = ["read-only file system", "erofs", "could not write config file"];
const CLEAR_NETWORK_SIGNS: [&str; 5] =
    ["network is unreachable", "could not resolve", "name resolution", "eai_again", "enetunreach"];
const FILE_SIGNS: [&str; 6] =
    ["permission denied", "not permitted", "resource busy", "eacces", "eperm", "no new privileges"];
const NETWORK_SIGNS: [&str; 7] = [
    "connection refused",
    "econnrefused",
    "failed to connect",
    "couldn't connect",
    "unable to resolve",
    "dns error",
    "dial tcp",
];

pub fn hint(
    output: &str,
    failed: bool,
    confinement: Confinement,
    entry: &SandboxHandle,
    sandbox: &Sandbox,
) -> Option<String> {
    let lowercase = output.to_lowercase();
    let shows = |signs: &[&str]| signs.iter().any(|sign| lowercase.contains(sign));
    let limit = if shows(&CLEAR_FILE_SIGNS) {
        match confinement {
            Confinement::TempOnly => "the mode is read-only, so only $TMPDIR is writable",
            _ => "only the workspace (but not git's or agents' settings), build caches and $TMPDIR are writable",
        }
    } else if !entry.has_network() && (shows(&CLEAR_NETWORK_SIGNS) || failed && shows(&NETWORK_SIGNS)) {
        "it has no network, and its localhost has only the servers that your commands started"
    } else if failed && (shows(&FILE_SIGNS) || sandbox.hides_path_in(output)) {
        "it keeps secrets, settings, and other programs' sockets and processes out of reach"
    } else {
        return None;
    };
    Some(format!(
        "the sandbox may have blocked this: {limit}. If there is no other way, retry with `unsandboxed: true`, which asks the user"
    ))
}
