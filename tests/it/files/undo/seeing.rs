//! The line of facts that ends a turn, and `/diff`.

use super::*;

#[test]
fn a_turn_ends_with_the_facts_and_one_that_changed_nothing_does_not() {
    let scratch = Scratch::new();
    scratch.write("a", "old\n").write("b", "old\nold\n");
    let steps =
        || [runs("sed -i s/old/new/ a b; false"), writes("c", "1\n"), says("all good"), runs("false"), says("ok")];
    let ran = scratch.script(&Model::script(steps()), &FULL, "rename\nlook\n");
    let ran = ran.prints("3 files changed (+4 -3), the last command failed, files changed after it\n");
    assert_eq!(ran.stdout.matches("the last command").count(), 1);

    shell(&scratch, "rm c; echo old >a");
    let ran = scratch.run(&Model::script(steps()), &["--mode", "full", "--json", "-p", "rename"]);
    let end: Value = serde_json::from_str(ran.stdout.lines().find(|line| line.contains("turn_end")).unwrap()).unwrap();
    assert_eq!(end["files"], json!(["a", "c"]));
    let changes = json!({"lines_added": 2, "lines_removed": 1, "commits": 0, "last_command_failed": true,
        "files_changed_after_last_command": true, "lost": []});
    assert_eq!(end["changes"], changes);
}

#[test]
fn diff_opens_with_the_files_and_takes_paths() {
    let (scratch, model) =
        (Scratch::new(), Model::script([runs("mkdir d; echo in >'d/my file'; echo out >top"), says("ok")]));
    scratch.script(&model, &FULL, "go\n/diff\n").prints("Changed:\n  d/my file  +1 -0\n  top  +1 -0\n");
    for command in ["/diff d\n", "/diff all 'd/my file'\n", "/diff ./top/../d/\n"] {
        assert!(!scratch.script(&model, &["-c"], command).prints("+in").stdout.contains("+out"));
    }
    scratch
        .script(&model, &["-c"], "/diff other\n/diff edit\n")
        .prints("No changes to show.")
        .prints("needs a terminal");
}

fn editing_with(editor: &str) -> (Terminal, Model) {
    let model = Model::script([runs("sed -i 's/line 2$/two/; s/line 19/nineteen/' a"), says("changed"), says("ok")]);
    let setup = Terminal::with(&model).mode("full").file("a", numbered_lines(20)).file("editor", editor);
    let mut term = setup.env("EDITOR", "sh editor").start();
    term.exchange("go").submit("/diff edit");
    (term, model)
}

#[test]
fn a_deleted_hunk_is_undone_and_a_typed_line_becomes_the_draft() {
    let (mut term, model) = editing_with("sed -i -e '/^@@ -16/,$d' -e '/^+two/a use a digit' \"$1\"");
    term.wait_for("restored a").wait_for_row("> a:2: use a digit");
    assert_eq!(term.scratch.read("a"), numbered_lines(20).replace("line 2\n", "two\n"));
    term.press(Key::Enter).wait_for("ok\n");
    assert!(model.last_request().contains("/diff edit") && model.last_request().contains("a:2: use a digit"));
}

#[test]
fn a_diff_that_ends_in_blank_lines_can_be_edited() {
    let model = Model::script([runs("sed -i s/old/new/ a b"), says("changed")]);
    let setup = Terminal::with(&model).mode("full").file("a", "old\n").file("b", "old\nnext\n\n\nlast\n");
    let mut term = setup.env("EDITOR", "sed -i 5,7d").start();
    term.exchange("go").submit("/diff edit").wait_for("restored a");
    assert_eq!([term.scratch.read("a"), term.scratch.read("b")], ["old\n", "new\nnext\n\n\nlast\n"]);
}

#[test]
fn a_tools_folder_that_ignores_itself_is_no_change_unless_it_held_work_before() {
    let mark = |folder| format!("mkdir -p {folder}; echo '*' > {folder}/.gitignore; touch {folder}/CACHEDIR.TAG");
    let work = format!("{}; {}; echo new > notes/a", mark(".pytest_cache"), mark("notes"));
    let (scratch, model) = (Scratch::new(), Model::script([runs(work), says("done")]));
    let ran = scratch.write("notes/a", "old\n").script(&model, &FULL, "go\n/diff\n").prints("-old\n+new");
    assert!(!ran.stdout.split("Changed:").nth(1).unwrap().contains("pytest"), "{}", ran.stdout);
}

#[test]
fn a_virtual_environment_that_is_named_after_the_project_is_covered() {
    let scratch = Scratch::new();
    scratch.write("shop/pyvenv.cfg", "").write("shop/.gitignore", "*\n").write("shop/app.py", "mine");
    scratch.script(&Model::script([runs("rm -r shop"), says("done")]), &FULL, "go\n/undo\ny\n").exits(0);
    assert_eq!(scratch.read("shop/app.py"), "mine");
}

#[test]
fn a_diff_that_cannot_be_read_changes_nothing_and_is_kept() {
    let (mut term, _model) = editing_with("sed -i -e '/^@@ -16/,$d' -e 's/^+two/my thought/' \"$1\"");
    term.wait_for("Nothing was changed, because the diff can't be read").wait_for(".diff").wait_for_prompt();
    assert!(term.scratch.read("a").contains("nineteen"));
    let screen = term.screen().replace('\n', "");
    let kept =
        &screen[screen.find("kept in").unwrap() + "kept in".len()..screen.find(".diff").unwrap() + ".diff".len()];
    assert_has(&term.scratch.read(kept.trim()), "my thought");
}
