//! Tests of undo on a scratch project.

mod authors;
mod git;
mod model_based;
mod random;
mod review;
mod scenarios;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use super::*;

const NO_WARNINGS: [&str; 0] = [];

/// A workspace and a data folder. Files named `secret` are denied.
struct UndoFixture {
    _scratch: tempfile::TempDir,
    paths: Arc<Paths>,
    undo: Undo,
}

/// A new process's handle on a session. Unless `is_large`, it takes the workspace for a small one.
fn session(paths: &Arc<Paths>, id: &str, is_large: bool) -> Undo {
    let undo = Undo::new(paths.clone(), &SessionId(id.into()), Arc::new(|path| path.ends_with("secret")));
    if is_large {
        undo.recorder.lock().unwrap().site.small = 0;
    }
    undo
}

fn request(direction: UndoDirection, scope: UndoScope, names: &[&str]) -> UndoRequest {
    UndoRequest { direction, scope, names: names.iter().map(ToString::to_string).collect() }
}

fn latest(direction: UndoDirection) -> UndoRequest {
    request(direction, UndoScope::Latest, &[])
}

/// Waits until the file system's clock has passed all that was written so far.
fn let_files_age() {
    std::thread::sleep(Duration::from_millis(25));
}

impl UndoFixture {
    fn new(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let (cwd, data) = (home.join("project"), home.join("data"));
        fs::create_dir(&cwd).unwrap();
        let (config_dir, config_file) = (home.join("config"), home.join("config/config.toml"));
        let paths = Arc::new(Paths { workspace: cwd.clone(), cwd, home, config_dir, config_file, data });
        let project = Self { _scratch: scratch, undo: session(&paths, "one", false), paths };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// Makes undo rely on the watcher and on git's objects, as it does in a large repository.
    fn large(self) -> Self {
        Self { undo: session(&self.paths, "one", true), ..self }
    }

    /// Commits the files to a new repository.
    fn committed(self) -> Self {
        self.shell("git init -qb main; git add .; git commit -qm first");
        self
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

    fn shell(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.paths.home);
        shell.envs(
            ["AUTHOR", "COMMITTER"]
                .iter()
                .flat_map(|who| ["NAME", "EMAIL"].map(|what| (format!("GIT_{who}_{what}"), "test"))),
        );
        let output = shell.args(["-ec", script]).current_dir(&self.paths.cwd).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn task(&self, id: u32) -> Undo {
        let task = self.undo.for_run();
        task.become_task(TaskId(id), true);
        task
    }

    fn tool_writes(&self, run: &Undo, name: &str, text: &str) {
        let ((), warnings) =
            run.record_write(&[&self.path(name)], &CancellationToken::new(), || self.write(name, text));
        assert_eq!(warnings, NO_WARNINGS);
    }

    /// Returns the warnings.
    fn command_runs(&self, run: &Undo, script: &str) -> Vec<String> {
        let warnings = run.begin_command(script, &CancellationToken::new());
        self.shell(script);
        [warnings, run.end_command(false)].concat()
    }

    fn turn(&self, script: &str) -> TurnChanges {
        let run = self.undo.for_run();
        assert_eq!([self.command_runs(&run, script), run.end_run(false)].concat(), NO_WARNINGS);
        run.summary()
    }

    fn carry_out(&self, request: UndoRequest) -> String {
        self.undo.apply(self.undo.plan(request).unwrap(), GitConsent::Given).unwrap()
    }

    fn apply(&self, direction: UndoDirection) -> String {
        self.carry_out(latest(direction))
    }

    /// Every path outside `.git`, with its type, mode and bytes.
    fn tree_state(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let mut entries = ignore::WalkBuilder::new(&self.paths.cwd);
        let entries = entries.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git").build();
        let describe = |path: PathBuf| {
            let link = path.read_link().map(|target| target.into_os_string().into_vec());
            let state =
                (path.symlink_metadata().unwrap().mode(), link.or_else(|_| fs::read(&path)).unwrap_or_default());
            (path, state)
        };
        entries.map(|entry| describe(entry.unwrap().into_path())).collect()
    }

    fn git_state(&self) -> String {
        self.shell("cat .git/HEAD; git for-each-ref; git stash list --format='%H %gs'; git ls-files --stage")
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
