//! A full disk, a read-only home, and a workspace that is deleted in mid-turn.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde_json::json;

use super::rig::{self, json_lines, of_type};
use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::Terminal;

/// Puts the whole scratch folder on a small disk that only steerline sees.
const ON_A_SMALL_DISK: &str = r#"exec unshare -rm sh -ec '
    root=${HOME%/*}; mount -t tmpfs -o size=1m disk "$TMPDIR"; cp -a "$HOME" "$PWD" "$TMPDIR"
    mkdir "$TMPDIR/tmp"; mount --bind "$TMPDIR" "$root"; cd "$root/project"; exec "$@"' sh"#;

/// A steerline whose disk can fill up. Where nothing may be mounted, a limit on the size of files stands in.
struct Cramped {
    term: Terminal,
    is_mounted: bool,
}

impl Cramped {
    fn start(model: &Model) -> Self {
        let probe = Scratch::new();
        let mounts = probe.program("unshare").args(["-rm", "mount", "-t", "tmpfs", "disk", "."]).output();
        let is_mounted = mounts.is_ok_and(|output| output.status.success());
        let setup = rig::terminal(if is_mounted { ON_A_SMALL_DISK } else { "exec" });
        let term = setup.model(model).mode("full").config("# mine\n").file("notes.txt", "precious\n").start();
        Self { term, is_mounted }
    }

    /// Where the test finds what steerline sees at this path.
    fn path(&self, path: PathBuf) -> PathBuf {
        format!("/proc/{}/root{}", self.term.pid().as_raw_nonzero(), path.display()).into()
    }

    fn read(&self, path: PathBuf) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn set_full(&self, is_full: bool) {
        let (filler, roomy) = (self.path(self.term.scratch.root().join("filler")), getrlimit(Resource::Fsize));
        match (self.is_mounted, is_full) {
            (true, true) => drop(fs::write(filler, vec![0; 1 << 20]).unwrap_err()),
            (true, false) => fs::remove_file(filler).unwrap(),
            (false, _) => {
                let limit = if is_full { Rlimit { current: Some(0), ..roomy } } else { roomy };
                prlimit(Some(self.term.pid()), Resource::Fsize, limit).unwrap();
            }
        }
    }

    fn cause(&self) -> &'static str {
        if self.is_mounted { "No space left" } else { "File too large" }
    }
}

#[test]
fn on_a_full_disk_no_file_is_harmed_and_the_log_catches_up() {
    let long = "new line\n".repeat(2000);
    let work = calls("edit", json!({ "path": "notes.txt", "old_string": "precious", "new_string": long }))
        .calls("write", json!({ "path": "new.txt", "content": long }))
        .runs("seq 100000");
    let model = Model::script([work, says("first"), says("second")]);
    let mut disk = Cramped::start(&model);
    let scratch = disk.term.scratch.clone();
    disk.set_full(true);
    disk.term.exchange("one").wait_for("first").wait_for("The session can't be saved").exchange("/survey on");

    let request = model.request(1);
    let [edit, write, bash] = request.results()[..] else { panic!("{request:#?}") };
    assert!(edit.contains(disk.cause()) && write.contains(disk.cause()), "{edit}\n{write}");
    assert!(bash.contains("100000"), "{bash}");
    assert_eq!(disk.read(scratch.path("notes.txt")), "precious\n");
    assert_eq!(disk.read(scratch.config_file()), "# mine\n");
    assert_eq!(fs::read_dir(disk.path(scratch.project())).unwrap().count(), 1, "half a file was left");

    disk.set_full(false);
    disk.term.exchange("two").wait_for("The session is saved again");
    let folder = fs::read_dir(disk.path(scratch.data().join("sessions"))).unwrap().next().unwrap().unwrap();
    let log = json_lines(&fs::read_to_string(folder.path().join("latest")).unwrap());
    assert_eq!(of_type(&log, "user").map(|line| &line["text"]).collect::<Vec<_>>(), ["one", "two"]);
    assert_eq!((of_type(&log, "reply").count(), of_type(&log, "result").count()), (3, 3));
    disk.term.quit();
}

/// Root writes wherever it likes, so what `start` runs is denied that power. Other users have none to lose.
fn bound_by_modes<T: Send>(start: impl FnOnce() -> T + Send) -> T {
    let on_its_own_thread = || {
        let _ = remove_capability_from_bounding_set(CapabilitySet::DAC_OVERRIDE);
        start()
    };
    std::thread::scope(|scope| scope.spawn(on_its_own_thread).join().unwrap())
}

fn chmod_home(scratch: &Scratch, mode: &str) {
    assert!(scratch.program("chmod").args(["-R", mode]).arg(scratch.home()).status().unwrap().success());
}

#[test]
fn with_a_read_only_home_the_work_goes_on_and_is_saved_once_it_can_be() {
    for mode in ["full", "auto"] {
        let work = calls("write", json!({ "path": "a.txt", "content": "a" })).runs("echo b > b.txt");
        let (scratch, model) = (Arc::new(Scratch::new()), Model::script([work]).otherwise(says("Done.")));
        chmod_home(scratch.config(rig::config(&model.provider("work"))), "a-w");
        let mut term = bound_by_modes(|| rig::terminal("exec").scratch(&scratch).mode(mode).start());
        term.exchange("one").wait_for("Done.").wait_for("The session can't be saved").wait_for("Permission denied");
        assert_eq!(scratch.read("a.txt") + &scratch.read("b.txt"), "ab\n");
        term.exchange("two");
        assert_eq!(term.count("The session can't be saved"), 1);

        chmod_home(&scratch, "u+w");
        term.quit();
        rig::run(&scratch, &["-c", "-p", "three"]).exits(0);
        assert_eq!(model.last_request().prompts(), ["one", "two", "three"]);
    }
}

#[test]
fn a_session_in_a_read_only_home_can_be_read_and_forked() {
    let (scratch, model) = (Scratch::new(), Model::always(says("Done.")));
    rig::run(scratch.config(rig::config(&model.provider("work"))), &["-p", "precious"]).exits(0);
    chmod_home(&scratch, "a-w");
    bound_by_modes(|| {
        rig::run(&scratch, &["export"]).exits(0).prints("precious");
        rig::run(&scratch, &["-c", "-p", "two"]).exits(2).warns("Permission denied");
        rig::run(&scratch, &["-c", "--fork", "-p", "two"]).exits(0).prints("Done.").warns("can't be saved");
    });
    assert_eq!(model.last_request().prompts(), ["precious", "two"]);
    chmod_home(&scratch, "u+w");
}

#[test]
fn when_the_workspace_is_deleted_each_tool_says_so_and_the_session_is_kept() {
    for mode in ["full", "auto"] {
        let gate = Gate::new();
        let blind = runs("ls")
            .calls("read", json!({ "path": "a.txt" }))
            .calls("edit", json!({ "path": "a.txt", "old_string": "a", "new_string": "b" }))
            .calls("grep", json!({ "pattern": "a" }))
            .calls("glob", json!({ "pattern": "*" }))
            .calls("write", json!({ "path": "b.txt", "content": "b" }));
        let model = Model::script([runs("echo a > a.txt"), blind.after(&gate)]).otherwise(says("Done."));
        let mut term = rig::terminal("exec").config(&rig::config(&model.provider("work"))).mode(mode).start();
        term.submit("one");
        gate.reached();
        fs::remove_dir_all(term.scratch.project()).unwrap();
        gate.open();
        term.wait_for("Done.").wait_for_prompt();
        let request = model.request(2);
        let [_, bash, results @ ..] = &request.results()[..] else { panic!("{request:#?}") };
        assert!(bash.contains("can't be entered") || bash.contains("no longer exists"), "{bash}");
        assert!(results.iter().all(|result| result.contains("no longer exists")), "{results:#?}\n{}", term.screen());
        assert!(!term.scratch.project().exists());

        fs::create_dir(term.scratch.project()).unwrap();
        model.then([runs("echo again > c.txt")]);
        term.exchange("two").quit();
        assert_eq!(term.scratch.read("c.txt"), "again\n");
        rig::run(&term.scratch, &["-c", "-p", "three"]).exits(0);
        assert_eq!(model.last_request().prompts(), ["one", "two", "three"]);
    }
}
