//! The `write` and `edit` tools.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use super::*;
use crate::support::scratch::Running;
use crate::support::terminal::Terminal;

#[test]
fn an_edit_keeps_line_endings_marks_and_encodings() {
    let cases: [(&[u8], &[u8]); 6] = [
        (b"a=1\rb\rc\r", b"a=2\rx\rb\rc\r"),
        (b"a=1\r\nb\r\nc\r\n", b"a=2\r\nx\r\nb\r\nc\r\n"),
        (b"z\na=1\r\nb\nc\r\n", b"z\na=2\r\nx\r\nb\nc\r\n"),
        (b"a=1\nb\ncaf\xe9\n", b"a=2\nx\nb\ncaf\xe9\n"),
        (b"\xef\xbb\xbfa=1\nb", b"\xef\xbb\xbfa=2\nx\nb"),
        (b"\xff\xfea\0=\x001\0\n\0b\0", b"\xff\xfea\0=\x002\0\n\0x\0\n\0b\0"),
    ];
    for (before, after) in cases {
        let scratch = Scratch::new();
        results(scratch.write("file", before), [edits("file", "a=1\nb", "a=2\nx\nb")]);
        assert_eq!(fs::read(scratch.path("file")).unwrap(), after);
    }
}

#[test]
fn an_edit_keeps_the_mode_the_owner_and_links() {
    let scratch = Scratch::new();
    scratch.write("run.sh", "one two").write("twin", "one");
    let script = scratch.path("run.sh");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let _only_as_root = chown(&script, Some(1234), Some(1234));
    let owner = script.metadata().unwrap().uid();
    symlink("run.sh", scratch.path("link")).unwrap();
    fs::hard_link(scratch.path("twin"), scratch.path("other")).unwrap();

    results(&scratch, [edits("run.sh", "one", "1"), edits("link", "two", "2"), edits("twin", "one", "1")]);

    let metadata = script.metadata().unwrap();
    assert_eq!((scratch.read("run.sh").as_str(), metadata.mode() & 0o777, metadata.uid()), ("1 2", 0o755, owner));
    assert!(scratch.path("link").is_symlink());
    assert_eq!(scratch.read("other"), "1");
    assert_eq!(scratch.project().read_dir().unwrap().count(), 4, "no draft is left behind");
}

#[test]
fn permission_is_judged_on_a_links_target_even_one_yet_to_be_made() {
    let scratch = Scratch::new();
    scratch.write(scratch.home().join("rc"), "a");
    symlink("../home/rc", scratch.path("link")).unwrap();
    symlink("../home/new", scratch.path("dangling")).unwrap();
    let model = Model::script([edits("link", "a", "b"), writes("dangling", "b"), says("blocked")]);
    scratch.run(&model, &["--mode", "auto", "-p", "go"]);
    model.request(2).results().iter().for_each(|result| assert_has(result, "outside the project"));
    assert_eq!(scratch.read("link"), "a");
    assert!(!scratch.exists("../home/new"));
}

#[test]
fn a_write_protected_file_stays_as_it_is() {
    let scratch = Scratch::new();
    fs::set_permissions(scratch.write("a", "1").path("a"), fs::Permissions::from_mode(0o444)).unwrap();
    assert_has(&results(&scratch, [edits("a", "1", "2")])[0], "write-protected");
    assert_eq!(scratch.read("a"), "1");
}

#[test]
fn a_miss_or_a_double_match_changes_nothing_and_shows_the_lines() {
    let scratch = Scratch::new();
    let text = format!("{}total = price * count\nreturn total\n", numbered_lines(50));
    scratch.write("a.py", &text);
    let [miss, double] = results(&scratch, [edits("a.py", "total = price*count", "x"), edits("a.py", "total", "sum")]);
    assert_has(&miss, "line 50\ntotal = price * count\n");
    assert_has(&double, "occurs 2 times");
    assert_has(&double, "At line 52");
    assert_eq!(scratch.read("a.py"), text);

    let all = json!({"file_path": "a.py", "oldText": "total", "new_str": "sum", "replace_all": "true"});
    assert_eq!(result(&scratch, "edit", all), "Edited a.py at 2 places.");
}

#[test]
fn write_replaces_only_what_the_model_has_seen() {
    let scratch = Scratch::new();
    scratch.write("a", numbered_lines(2001));
    let rest = || calls("read", json!({"path": "a", "offset": 2001}));
    let [unread, _, partial, _, _, stale, _, _, _, written] = results(
        &scratch,
        [
            writes("a", "1"),
            reads("a"),
            writes("a", "2"),
            rest(),
            runs("echo more >>a"),
            writes("a", "3"),
            rest(),
            reads("a"),
            edits("a", "more", "less"),
            writes("a", "4"),
        ],
    );
    assert_has(&unread, "you have not read it");
    assert_has(&partial, "Read on with offset=2001");
    assert_has(&stale, "changed since you read it");
    assert_eq!((written.as_str(), scratch.read("a").as_str()), ("Wrote a (1 line).", "4"));
}

#[test]
fn neither_an_edit_nor_a_cut_line_counts_as_seeing_a_file() {
    let scratch = Scratch::new();
    scratch.write("a", "1 2").write("wide", format!("short\n{}\n", "x".repeat(3000)));
    let [_, edited, _, cut] =
        results(&scratch, [edits("a", "1", "3"), writes("a", ""), reads("wide"), writes("wide", "")]);
    assert_has(&edited, "you have not read it");
    assert_has(&cut, "Read on with offset=2");
}

#[test]
fn write_makes_folders_and_keeps_a_files_style() {
    let scratch = Scratch::new();
    scratch.write("dos.txt", "\u{feff}a\r\n");
    results(
        &scratch,
        [writes("new/deep/a", "1"), writes("new/deep/a", "2"), reads("dos.txt"), writes("dos.txt", "b\nc\n")],
    );
    assert_eq!(scratch.read("new/deep/a"), "2");
    assert_eq!(scratch.read("dos.txt"), "\u{feff}b\r\nc\r\n");
}

#[test]
fn a_file_with_steerlines_own_tag_can_be_changed_as_it_was_shown() {
    let scratch = Scratch::new();
    scratch.write("a", "<system-reminder> &lt;b 1").write("b", "</system-reminder> 1");
    let [shown, ..] = results(
        &scratch,
        [
            reads("a"),
            edits("a", "&lt;system-reminder> &lt;b 1", "&lt;system-reminder> &lt;b 2"),
            reads("b"),
            writes("b", "&lt;/system-reminder> 2"),
        ],
    );
    assert_eq!(shown, "&lt;system-reminder> &lt;b 1");
    assert_eq!([scratch.read("a"), scratch.read("b")], ["<system-reminder> &lt;b 2", "</system-reminder> 2"]);
}

#[test]
fn a_change_made_while_the_user_decides_is_never_lost() {
    let model = Model::script([edits("a", "one", "uno"), says("edited"), writes("b", "mine"), says("refused")]);
    let mut term = Terminal::with(&model).mode("ask").file("a", "one\n").start();
    term.submit("edit").wait_for("+uno").wait_for_question();
    term.scratch.write("a", "one\ntwo\n");
    term.answer("y").wait_for("edited").wait_for_prompt();
    assert_eq!(term.scratch.read("a"), "uno\ntwo\n");

    term.submit("write").wait_for("+mine").wait_for_question();
    term.scratch.write("b", "theirs");
    term.answer("y").wait_for("refused");
    assert_has(model.last_request().last_result(), "it changed while this call waited");
    assert_eq!(term.scratch.read("b"), "theirs");
}

#[test]
fn a_task_does_not_overwrite_what_the_foreground_wrote() {
    let gate = Gate::new();
    let model = Model::script([edits("a", "1", "2"), says("edited")])
        .route("rewrite a", [reads("a"), writes("a", "3").after(&gate), says("gave up")])
        .otherwise(says("noted"));
    let mut term = Terminal::with(&model).mode("full").file("a", "1").start();
    term.exchange("/bg rewrite a");
    gate.reached();
    term.exchange("edit it");
    gate.open();
    model.request_with("changed since you read it");
    assert_eq!(term.scratch.read("a"), "2");
}

#[test]
fn processes_that_edit_one_file_at_once_all_get_their_way() {
    let scratch = Scratch::new();
    let word = |run, edit| format!("<{run}.{edit}>");
    let (runs, each) = (0..3, 0..20);
    scratch.write("a", runs.clone().flat_map(|run| each.clone().map(move |edit| word(run, edit))).collect::<String>());
    let gate = Gate::new();
    let script = |run| each.clone().map(|edit| edits("a", &word(run, edit), ".").after(&gate)).collect::<Vec<_>>();
    let models: Vec<_> = runs.map(|run| Model::script(script(run)).otherwise(says("done"))).collect();
    let start = |model| Running::start(scratch.command(model).args(["--mode", "full", "go"]));
    let mut processes: Vec<_> = models.iter().map(start).collect();
    processes.iter_mut().zip(&models).for_each(|(process, model)| drop((process.end_input(), model.request(0))));
    gate.open();
    processes.iter_mut().for_each(|process| drop(process.wait().exits(0)));
    assert_eq!(scratch.read("a"), ".".repeat(60));
}
