//! Tests of undo on a scratch project.

mod random;
mod scenarios;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use super::*;

/// A workspace and a data folder. Files named `secret` are denied.
struct UndoFixture {
    _scratch: tempfile::TempDir,
    paths: Arc<Paths>,
    undo: Undo,
}

fn session(paths: &Arc<Paths>, id: &str) -> Undo {
    Undo::new(paths.clone(), &SessionId(id.into()), Arc::new(|path| path.ends_with("secret")))
}

impl UndoFixture {
    fn new(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let (cwd, data) = (home.join("project"), home.join("data"));
        fs::create_dir(&cwd).unwrap();
        let (config_dir, config_file) = (home.join("config"), home.join("config/config.toml"));
        let paths = Arc::new(Paths { workspace: cwd.clone(), cwd, home, config_dir, config_file, data });
        let project = Self { _scratch: scratch, undo: session(&paths, "one"), paths };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.paths.cwd.join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn tool_writes(&self, name: &str, text: &str) {
        assert_eq!(self.undo.will_change(Some(&self.path(name)), &CancellationToken::new()), [""; 0]);
        self.write(name, text);
    }

    /// Returns the warnings.
    fn command_runs(&self, script: &str) -> Vec<String> {
        let warnings = self.undo.will_change(None, &CancellationToken::new());
        let shell = std::process::Command::new("sh").args(["-ec", script]).current_dir(&self.paths.cwd).status();
        assert!(shell.unwrap().success());
        warnings
    }

    fn turn(&self, script: &str) {
        assert_eq!([self.command_runs(script), self.undo.end_turn()].concat(), [""; 0]);
    }

    fn apply(&self, direction: UndoDirection) -> String {
        self.undo.apply(self.undo.plan(direction).unwrap()).unwrap()
    }

    /// Every path with its type, mode and bytes.
    fn tree_state(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let entries = ignore::WalkBuilder::new(&self.paths.cwd).standard_filters(false).build();
        let describe = |path: PathBuf| {
            let link = path.read_link().map(|target| target.into_os_string().into_vec());
            let state =
                (path.symlink_metadata().unwrap().mode(), link.or_else(|_| fs::read(&path)).unwrap_or_default());
            (path, state)
        };
        entries.map(|entry| describe(entry.unwrap().into_path())).collect()
    }
}
