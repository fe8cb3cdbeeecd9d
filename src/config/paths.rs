//! The folders and files that a run of steerline works with.

use std::path::PathBuf;

/// All absolute.
#[derive(Clone, Debug)]
pub struct Paths {
    /// Where steerline started, with symlinks resolved.
    pub cwd: PathBuf,
    /// `cwd`, or the root of the git work tree around it.
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// `$XDG_CONFIG_HOME/steerline`.
    pub config_dir: PathBuf,
    /// The user's config file, where settings are saved.
    pub config_file: PathBuf,
    /// `$XDG_DATA_HOME/steerline`.
    pub data: PathBuf,
}
