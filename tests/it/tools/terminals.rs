//! Commands on a terminal, and what is typed into them.

use std::sync::Arc;

use super::*;
use crate::support::scratch::eventually;
use crate::support::terminal::Terminal;

#[test]
fn a_shell_on_a_terminal_keeps_its_state_and_takes_ctrl_c() {
    let sleeps = calls(
        "task",
        json!({"action": "send", "id": "t1", "input": "sh -c 'printf slow; exec sleep 300'", "timeout": 20}),
    );
    let steps =
        [opens(SHELL), types("x=6"), types("[ -t 0 ] && echo $((x * 7))\n"), sleeps, types("\u{3}"), types("exit 5")];
    let [opened, _, answer, _, interrupted, left] = results(&Scratch::new(), "full", steps);
    assert_eq!(opened, "Running on a terminal as task t1.\n> ");
    assert_eq!(answer, "42\n> ");
    assert!(interrupted.ends_with("> "), "{interrupted:?}");
    assert_has(&left, "[exit code 5]\n[the task has ended]");
}

#[test]
fn the_model_gets_a_terminals_text_without_its_escape_codes() {
    let steps = [
        opens(r"printf '\033[1G\033[32mgreen\033[0m\n> '; read line"),
        calls("task", json!({"action": "stop", "id": "t1"})),
    ];
    let [opened, stopped] = results(&Scratch::new(), "full", steps);
    assert_eq!(opened, "Running on a terminal as task t1.\ngreen\n> ");
    assert_eq!(stopped, "Task t1 stopped.\n");
}

#[test]
fn only_a_running_command_with_a_terminal_takes_input() {
    let sends = |id: &str| calls("task", json!({"action": "send", "id": id, "input": "x"}));
    let [_, plain, unknown, _, ended] = results(
        &Scratch::new(),
        "full",
        [
            calls("bash", json!({"command": "echo; sleep 300", "background": true})),
            sends("t1"),
            sends("t9"),
            calls("task", json!({"action": "stop", "id": "t1"})),
            sends("t1"),
        ],
    );
    assert_has(&plain, "has no terminal");
    assert_has(&unknown, "There is no task t9");
    assert_has(&ended, "t1 has ended");
}

#[test]
fn input_to_a_shell_is_judged_as_a_command_in_its_folder() {
    let scratch = Scratch::new();
    scratch.write("sub/a", "").config("[permissions]\ndeny = ['bash(touch *)', 'edit(sub/secret)']");
    let inputs = ["touch made", "tou", "ch made", "tou\\", "touc\t made", "cd sub", "echo x > secret"];
    let model = Model::script([opens(SHELL)].into_iter().chain(inputs.map(types)).chain([says("finished")]));
    // With deny rules, starting a shell asks even in `full`.
    let scratch = Arc::new(scratch);
    Terminal::with(&model).scratch(&scratch).mode("full").start().submit("go").answer("y").wait_for("finished");

    let request = model.last_request();
    let [_, whole, _, _, continued, completed, _, redirected] = request.results()[..] else { panic!("{request:?}") };
    [whole, redirected].iter().for_each(|result| assert_has(result, "Denied"));
    [continued, completed].iter().for_each(|result| assert_has(result, "Nothing was sent"));
    assert!(!scratch.exists("made") && !scratch.exists("sub/secret"));
}

#[test]
fn input_to_an_unsandboxed_process_asks_and_can_be_undone() {
    let command = "printf 'name? '; read name; echo $name > name.txt";
    let model = Model::script([
        calls("bash", json!({"command": command, "tty": true, "unsandboxed": true})),
        types("refused"),
        types("allowed"),
        says("finished"),
    ]);
    let scratch = Arc::new(Scratch::new());
    let mut term = Terminal::with(&model).scratch(&scratch).mode("auto").start();
    term.submit("go").answer("y").wait_for("typed into task t1; it runs outside the sandbox").answer("n");
    term.wait_for_count("typed into task t1", 2).answer("y").wait_for("finished").wait_for_prompt();
    assert_eq!(scratch.read("name.txt"), "allowed\n");
    term.submit("/undo").answer("y");
    assert!(eventually(|| !scratch.exists("name.txt")));
}
