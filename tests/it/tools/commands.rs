//! A command's folder, the stages of its pipelines, and following it in the background.

use super::*;
use crate::support::scratch::Running;

fn runs_in(folder: &str, command: &str) -> Step {
    calls("bash", json!({"command": command, "workdir": folder}))
}

#[test]
fn a_command_runs_in_its_workdir_and_is_judged_there() {
    let scratch = Scratch::new();
    scratch.write("it's here/a", "").write("sub/a", "").config("[permissions]\ndeny = ['edit(sub/secret.txt)']");
    let [here, denied, missing] = results(
        &scratch,
        "full",
        [runs_in("it's here", "pwd"), runs_in("sub", "true; echo x > secret.txt"), runs_in("absent", "touch made")],
    );
    assert_eq!(here.trim(), scratch.path("it's here").to_str().unwrap());
    assert_has(&denied, "Denied");
    assert_has(&missing, "absent can't be entered");
    assert!(!scratch.exists("sub/secret.txt") && !scratch.exists("made"));
}

#[test]
fn an_allow_rule_does_not_follow_a_command_out_of_the_workspace() {
    let scratch = Scratch::new();
    scratch.write("sub/a", "").config("[permissions]\nallow = ['bash(ls)']");
    let [inside, outside] = results(&scratch, "ask", [runs_in("sub", "ls"), runs_in("..", "ls")]);
    assert_eq!(inside, "a\n");
    assert_has(&outside, "Blocked");
}

#[test]
fn a_failed_earlier_stage_is_named() {
    let cases = [
        ("sh -c 'exit 3' | tail -5", "sh -c 'exit 3'", 3),
        ("cd . && sh -c 'exit 3' 2>&1 | tail -5; echo after", "sh -c 'exit 3' 2>&1", 3),
        ("(true && ls absent |& cat) | cat", "ls absent", 2),
        ("set -e\necho a | grep b \\\n | cat\necho after", "grep b", 1),
        ("sh <<END 2>&1 | tail\nexit 4\nEND", "sh <<END 2>&1", 4),
        ("for n in $(seq 300); do time false | cat; done 2>/dev/null", "false", 1),
    ];
    let named = results(&Scratch::new(), "full", cases.map(|(command, ..)| runs(command)));
    for (result, (_, stage, code)) in named.iter().zip(cases) {
        assert_has(result, &format!("[in a pipeline, `{stage}` failed with exit code {code}"));
        assert_eq!(result.matches("in a pipeline").count(), 1, "{result}");
    }
}

#[test]
fn a_stage_that_only_lost_its_reader_is_not_named() {
    let steps = [runs("yes | cat | head -1"), runs("trap '' PIPE; yes | head -1")];
    results(&Scratch::new(), "full", steps).iter().for_each(|result| assert_lacks(result, "in a pipeline"));
}

#[test]
fn watching_the_stages_changes_nothing_that_a_command_does() {
    let commands = [
        "false | true && echo yes || echo no",
        "(exit 3) | (exit 4) | true; echo ${PIPESTATUS[@]} $?",
        "false; echo $? | cat; echo word; echo $_ | cat",
        "set -euo pipefail; false | cat || echo caught $?",
        "set -e; f() { false; echo never; }; f | cat; echo after",
        "x=1 && cd / && echo $x 2>&1 | cat; pwd; echo $x",
        "! false | true; echo $?; ! echo a | grep -q b; echo $?",
        "trap 'echo bye' EXIT; echo a | while read v; do echo $v; done | tr a b",
        "cat <<END | tr a b\na | a\nEND\nnot-a-program | cat; echo $LINENO",
        "echo 'a | b' \"$(echo c | cat)\" | cat # d | e\ncase b in a|b) echo é | cat;; esac",
        "{ echo out; echo err >&2; } 2>/dev/null | wc -l; echo a > f | cat; cat < f | cat",
        "env | grep -c PRELUDE; true",
    ];
    let scratch = Scratch::new();
    for (result, command) in results(&scratch, "full", commands.map(runs)).iter().zip(commands) {
        let mut bash = scratch.program("bash");
        let plain = Running::start(bash.args(["-c", &format!("exec 2>&1; {command}")])).finish();
        let output = result.lines().filter(|line| !line.starts_with("[in a pipeline"));
        let without_shell = |line: &str| line.rsplit("bash: ").next().unwrap().to_owned();
        assert_eq!(
            output.map(without_shell).collect::<Vec<_>>(),
            plain.stdout.lines().map(without_shell).collect::<Vec<_>>(),
            "{command}"
        );
    }
}

#[test]
fn a_background_command_gives_its_first_output() {
    let starts = |command: &str| calls("bash", json!({"command": command, "background": true}));
    let [server, failed] =
        results(&Scratch::new(), "full", [starts("echo listening; sleep 300"), starts("echo in use; exit 7")]);
    assert_eq!(server, "Running in the background as task t1.\nlistening\n");
    assert_has(&failed, "in use\n[exit code 7]\n[the task has ended]");
}

#[test]
fn a_wait_that_times_out_does_not_use_up_the_result() {
    let command = "echo early; until [ -e go ]; do sleep 0.05; done; echo $((6 * 7))-late";
    let model = Model::script([
        calls("bash", json!({"command": command, "background": true})),
        calls("task", json!({"action": "wait", "id": "t1", "timeout": 0.2})),
        runs("touch go"),
    ])
    .otherwise(answers(|request| if request.contains("42-late") { says("done") } else { runs("date +%N; sleep 0.1") }));
    Scratch::new().run(&model, &["--mode", "full", "--max-rounds", "100", "-p", "go"]).exits(0);
    assert_has(model.request(2).last_result(), "Still running after 0.2 s.");
    assert!(model.last_request().contains("42-late"));
}
