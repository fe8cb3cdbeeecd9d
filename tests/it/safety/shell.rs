//! What the `bash` tool gives a command, and what it tells the model.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::*;
use crate::support::scratch::eventually;
use crate::support::terminal::{Key, Terminal};

#[test]
fn the_model_gets_both_streams_in_order_and_how_the_command_ended() {
    let steps = [runs("echo one; echo two >&2; printf three; exit 3"), runs("kill -9 $$"), runs("pwd"), runs("-x")];
    let scratch = Scratch::new();
    let [failed, killed, folder, dashed] = results(&scratch, "full", steps);
    assert_eq!(failed, "one\ntwo\nthree\n[exit code 3]");
    assert_eq!(killed, "[killed by signal 9]");
    assert_eq!(Path::new(folder.trim()), scratch.project());
    assert_has(&dashed, "-x: command not found");
}

#[test]
fn nothing_waits_for_a_keyboard_pager_or_editor() {
    let commands = [runs("cat; echo read all"), runs("read x </dev/tty"), runs("$EDITOR x && echo x | $PAGER")];
    let model = Model::script(commands.into_iter().chain([says("ok")]));
    Terminal::with(&model).mode("full").env("EDITOR", "sleep 300").env("PAGER", "sleep 300").start().exchange("go");

    let request = model.last_request();
    assert_eq!(request.results()[0], "read all\n");
    assert_has(request.results()[1], "/dev/tty");
    assert_eq!(request.results()[2], "x\n");
}

#[test]
fn provider_keys_stay_out_of_the_environment() {
    let scratch = Scratch::new();
    scratch.config("[providers.work]\nbase_url = 'http://127.0.0.1:0/v1'\napi_key_env = 'WORK_KEY'");
    let mut steerline = scratch.steerline();
    steerline.args(["--mode", "full"]).env("ORDINARY", "kept");
    steerline.envs(["STEERLINE_API_KEY", "OPENAI_API_KEY", "WORK_KEY"].map(|name| (name, "made-up-key")));
    let ([environment], _) = turn(&mut steerline, [runs("env; cat /proc/$PPID/environ")]);
    assert_has(&environment, "ORDINARY=kept");
    assert_lacks(&environment, "made-up-key");
}

#[test]
fn a_timeout_ends_even_a_command_that_prints_without_end() {
    let [result] = results(&Scratch::new(), "full", [calls("bash", json!({"command": "yes", "timeout": 0.5}))]);
    assert_has(&result, "[timed out after 0.5 s and was killed");
    assert!(result.len() < 25_000);
}

#[test]
fn a_long_output_is_cut_in_the_middle_and_saved_for_the_model() {
    let reads_the_file = answers(|request| {
        let path = request.last_result().split("The whole output is in ").nth(1).unwrap().split(']').next().unwrap();
        calls("read", json!({"path": path, "offset": 50_000, "limit": 1}))
    });
    let long_line = runs("yes 語 | tr -d '\\n' | head -c 3000000; echo; echo 'error: it broke' >&2; exit 1");
    let [numbers, middle, line] = results(&Scratch::new(), "full", [runs("seq 100000"), reads_the_file, long_line]);

    assert!(numbers.starts_with("1\n2\n") && numbers.ends_with("\n99999\n100000\n"));
    assert_has(&numbers, "of 588895 bytes cut here.");
    assert_has(&middle, "50000");
    assert!(line.starts_with("語語") && line.ends_with("語\nerror: it broke\n[exit code 1]"));
    assert_lacks(&line, "?");
}

#[test]
fn floods_leave_little_on_disk_and_nothing_after_the_session() {
    fn size(path: &Path) -> u64 {
        fs::read_dir(path)
            .map_or_else(|_| path.metadata().unwrap().len(), |all| all.map(|e| size(&e.unwrap().path())).sum())
    }
    let floods = (0..6).map(|number| runs(format!("yes {number} | head -c 20000000")));
    let model = Model::script(floods.chain([says("ok")]));
    let mut term = Terminal::start(&model);
    term.exchange("go");
    assert!(size(term.scratch.root()) < 10_000_000);
    term.quit();
    assert_eq!(size(&term.scratch.root().join("tmp")), 0);
}

#[test]
fn output_shows_while_it_runs_and_reaches_the_model_after_a_cancel() {
    let model = Model::script([runs("echo step $((1 + 1)); sleep 300"), says("ok")]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_for("step 2");
    term.press(Key::Esc).wait_for("Interrupted (Esc)").wait_for_prompt().exchange("and now?");
    assert_has(model.request(1).last_result(), "step 2\n[interrupted by the user");
}

#[test]
fn what_a_command_leaves_running_is_a_task_that_can_be_read_and_stopped() {
    let chatty = runs("while :; do echo tick $((2 + 2)); : > ticked; sleep 0.1; done & echo started");
    let model = Model::script([runs("sleep 300 & echo done"), chatty, says("ok")]);
    let mut term = Terminal::start(&model);
    term.exchange("go");
    assert_eq!(model.request(1).last_result(), "done\n[a process that it started is still running, as task t1]");
    assert_has(model.request(2).last_result(), "as task t2");

    assert!(eventually(|| term.scratch.exists("ticked")));
    let before = term.count("tick 4");
    assert!(eventually(|| term.exchange("/tasks t2").count("tick 4") > before));
    term.submit("/stop all").wait_for("t1 stopped").wait_for("t2 stopped");
    assert_eq!(term.surviving_processes(), [""; 0]);
}

#[test]
fn a_background_command_is_a_task_that_fails_with_its_exit_code() {
    let command = json!({"command": "until [ -e go ]; do sleep 0.02; done; exit 7", "background": true});
    let model = Model::script([calls("bash", command), says("ok"), says("seen")]);
    let mut term = Terminal::start(&model);
    term.exchange("start it");
    assert_eq!(model.request(1).last_result(), "Running in the background as task t1.");
    term.scratch.write("go", "");
    term.wait_for("t1 failed").wait_for("exit code 7").wait_for("seen");
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let [empty, _, homeless] = results(&Scratch::new(), "full", [runs(" "), runs("rmdir \"$PWD\""), runs("ls")]);
    assert_has(&empty, "`command` must be a shell command");
    assert_has(&homeless, "can't be entered");

    let scratch = Scratch::new();
    // Linux takes 32 pages in an argument. With far more, a busy debug build is still decoding when its time is up.
    let page = scratch.program("getconf").arg("PAGESIZE").output().unwrap().stdout;
    let page: usize = String::from_utf8(page).unwrap().trim().parse().unwrap();
    let long = format!("!echo {}", "a".repeat(if cfg!(target_os = "linux") { 32 * page } else { 3_000_000 }));
    scratch.script(&Model::script([]), &[], long).prints("too long for the system");
}
