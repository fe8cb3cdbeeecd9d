//! Undo takes back one author's work, and spares everyone else's.

use super::*;

#[test]
fn what_the_user_saves_during_a_turn_is_spared() {
    let thinking = Gate::new();
    let model = Model::script([runs("ls"), writes("made", "1").after(&thinking), says("done")]);
    let mut term = Terminal::with(&model).mode("full").file("mine", "old").start();
    term.submit("make a file");
    thinking.reached();
    term.scratch.write("mine", "new");
    thinking.open();
    term.wait_for("1 file changed").wait_for_prompt().submit("/undo").wait_for("Undoing the turn \"make a file\"");
    term.answer("y").wait_for("deleted made");
    assert_eq!(term.scratch.read("mine"), "new");
}

#[test]
fn a_turn_and_a_task_around_it_are_undone_apart() {
    let between = Gate::new();
    let model = Model::script([writes("turn", "1"), says("turn done"), says("noted")])
        .route("job", [writes("first", "1"), runs("echo 2 >second").after(&between), says("job done")]);
    let mut term = Terminal::with(&model).mode("full").start();
    term.exchange("/bg job");
    between.reached();
    term.exchange("go").exchange("/undo t1").wait_for("what is running: t1");
    between.open();
    term.wait_for("t1 completed").exchange("/diff t1").wait_for("second  +1 -0");

    term.submit("/undo").answer("y").wait_for("deleted turn").wait_for_prompt();
    assert!(term.scratch.exists("first") && term.scratch.exists("second"));
    term.submit("/undo t1 second").answer("y").wait_for("Undid part of task t1 (job)").wait_for_prompt();
    assert!(term.scratch.exists("first") && !term.scratch.exists("second"));

    term.exchange("and now?");
    let told = model.last_request().user_texts().join("\n");
    assert!(told.find("job done").unwrap() < told.find("deleted second").unwrap(), "{told}");
}

#[test]
fn fifty_tasks_that_each_edit_their_own_line_are_all_undone_in_any_order() {
    let (scratch, numbers) = (Scratch::new(), || 1..=50);
    let list: String = numbers().map(|number| format!("todo {number}.\n")).collect();
    scratch.write("list", &list).write("jobs", &list);
    let model = Model::always(answers(|request| match request.first_prompt() {
        job if request.results().is_empty() => edits("list", job, &job.replace("todo", "done")),
        _ => says("ok"),
    }));
    scratch.script(&model, &FULL, "/batch jobs\n").prints("50 completed");
    assert_eq!(scratch.read("list"), list.replace("todo", "done"));

    let odd: String = numbers().step_by(2).map(|number| format!("/undo t{number}\ny\n")).collect();
    scratch.script(&model, &["-c"], odd + &"/undo\ny\n".repeat(25)).exits(0);
    assert_eq!(scratch.read("list"), list);
}

#[test]
fn a_script_waits_for_the_task_that_it_names() {
    let (scratch, model) = (Scratch::new(), Model::script([runs("echo made >file"), says("ok")]));
    scratch.script(&model, &FULL, "/bg job\n/diff t1\n/undo t1\ny\n/undo t9\n").prints("+made").prints("no task t9");
    assert!(!scratch.exists("file"));
}

#[test]
fn undo_works_while_a_server_runs_and_leaves_its_files() {
    let start = calls(
        "bash",
        json!({"command": "while [ ! -e go ]; do sleep 0.02; done; touch served; sleep 300", "background": true}),
    );
    let thinking = Gate::new();
    let model = Model::script([runs("true"), start, edits("a", "1", "2").after(&thinking), says("done")]);
    let mut term = Terminal::with(&model).mode("full").file("a", "1\n").start();
    term.submit("serve and edit");
    thinking.reached();
    term.scratch.write("go", "");
    assert!(eventually(|| term.scratch.exists("served")));
    thinking.open();
    term.wait_for("1 file changed").wait_for_prompt().submit("/undo").answer("y").wait_for("restored a");
    assert!(term.scratch.exists("served") && term.scratch.read("a") == "1\n");
}

#[test]
fn a_formatting_hook_is_part_of_the_edit() {
    let scratch = Scratch::new();
    scratch
        .write("a", "old\n")
        .config("[[hooks.PostToolUse]]\nmatcher = 'Edit'\nhooks = [{ command = 'echo NEW >a' }]");
    let model = Model::script([edits("a", "old", "new"), says("done")]);
    scratch.script(&model, &FULL, "go\n/diff\n/undo\ny\n").prints("+NEW");
    assert_eq!(scratch.read("a"), "old\n");
}

#[test]
fn a_command_cut_off_by_kill_9_is_undone_without_later_edits() {
    let scratch = Arc::new(Scratch::new());
    scratch.write("a", "precious").write("mine", "old");
    let model = Model::script([runs("rm a; sleep 300")]);
    let mut term = Terminal::with(&model).mode("full").scratch(&scratch).start();
    term.submit("tidy up");
    assert!(eventually(|| !scratch.exists("a")));
    term.signal(Signal::KILL).exit_code();

    scratch.script(&model, &["-c"], "!echo new >mine\n/undo\ny\n").prints("it changed after steerline was killed");
    assert_eq!([scratch.read("a"), scratch.read("mine")], ["precious", "new\n"]);
}
