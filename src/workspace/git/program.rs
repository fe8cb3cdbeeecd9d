//! Finds the user's git, which steerline runs outside the sandbox.

use std::path::{Path, PathBuf};

/// The first `git` on the `PATH` that lies outside the workspace. A folder of the workspace, such as a virtual
/// environment, may be on the `PATH`, and a sandboxed command can write a `git` of its own there.
pub fn find_program(workspace: &Path) -> Option<PathBuf> {
    let outside = |path: &Path| path.canonicalize().ok().filter(|real| !real.starts_with(workspace));
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    folders.iter().filter(|folder| folder.is_absolute()).find_map(|folder| outside(&outside(folder)?.join("git")))
}
