//! This module finds the folders and files that steerline works with.

use std::io;
use std::path::{Path, PathBuf};

use super::ConfigError;
use crate::util::disk;

/// These are the folders and files that steerline works with. All of the paths are absolute.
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

impl Paths {
    /// `dir` is `-C` and `config_file` is `--config`; both must exist. Creates nothing.
    pub fn discover(dir: Option<&Path>, config_file: Option<&Path>) -> Result<Self, ConfigError> {
        let dir = dir.unwrap_or(Path::new("."));
        let cwd = real_folder(dir).map_err(|cause| ConfigError::Folder { path: dir.to_owned(), cause })?;
        let workspace = cwd.ancestors().find(|folder| is_work_tree(folder)).unwrap_or(&cwd).to_owned();
        let home = dirs::home_dir().and_then(|home| std::path::absolute(home).ok()).ok_or(ConfigError::NoHome)?;
        let config_dir = our_folder("XDG_CONFIG_HOME", dirs::config_dir)?;
        let data = our_folder("XDG_DATA_HOME", dirs::data_dir)?;
        let config_file = match config_file {
            None => config_dir.join("config.toml"),
            Some(file) => file
                .metadata()
                .and_then(|_| std::path::absolute(file))
                .map_err(|cause| ConfigError::Unreadable { path: file.to_owned(), cause })?,
        };
        Ok(Self { cwd, workspace, home, config_dir, config_file, data })
    }

    /// A path as it is typed: absolute, from `~`, or from the working folder.
    pub fn expand(&self, path: impl AsRef<Path>) -> PathBuf {
        disk::expand(path, &self.cwd, &self.home)
    }

    /// The project's config file, which may not exist.
    pub fn project_config(&self) -> PathBuf {
        self.workspace.join(".steerline/config.toml")
    }
}

fn real_folder(path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize()?;
    if real.is_dir() { Ok(real) } else { Err(io::Error::new(io::ErrorKind::NotADirectory, "it is not a folder")) }
}

/// `.git` is a file in a linked work tree or a submodule.
fn is_work_tree(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// `dirs` reads the XDG variables only on Linux; we honour them everywhere.
fn our_folder(variable: &str, usual: fn() -> Option<PathBuf>) -> Result<PathBuf, ConfigError> {
    let chosen = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = chosen.or_else(usual).and_then(|path| std::path::absolute(path).ok());
    Ok(base.ok_or(ConfigError::NoHome)?.join("steerline"))
}
