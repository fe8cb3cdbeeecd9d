//! Makes a file tool's path in `/tmp` or `$TMPDIR` mean what it means to the run's commands.

use std::path::{Path, PathBuf};

use super::{Action, Guard, Ruling};
use crate::protocol::Mode;
use crate::workspace::places::resolve;
use crate::workspace::sandbox::{Confinement, SandboxFit};

impl Guard {
    /// The folder that the run's commands know as `$TMPDIR`. Blocks.
    pub fn tmpdir(&self) -> PathBuf {
        let has_sandbox = self.mode() != Mode::Full && self.sandbox().fit(Confinement::TempOnly) != SandboxFit::Missing;
        has_sandbox.then(|| self.sandbox().tmpdir()).flatten().unwrap_or_else(std::env::temp_dir)
    }

    /// Returns the real path of what commands know as `path`, which is resolved. Blocks.
    pub fn as_commands_see(&self, path: PathBuf) -> PathBuf {
        let own = |path: PathBuf| {
            // A file that a rule allows or the user approves is made on the host, where it outlasts the session.
            let is_scratch = || {
                self.mode() == Mode::Auto
                    && matches!(self.judge(&Action::Write(path.clone())), Ruling::Ask { by_rule: false, .. })
                    && self.sandbox().fit(Confinement::Workspace) != SandboxFit::Missing
            };
            self.sandbox().own_temp_path(&path, is_scratch).map(|own| resolve(&own)).unwrap_or(path)
        };
        // The second step is for a symlink from one of the session's files to another.
        own(own(path))
    }

    /// Whether a file tool may write there unasked, as commands do.
    pub(super) fn is_scratch_file(&self, path: &Path) -> bool {
        self.mode() == Mode::Auto && self.sandbox().is_temporary(&resolve(&self.paths().cwd.join(path)))
    }
}
