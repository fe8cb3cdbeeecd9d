//! The file tools' optional arguments, and arguments that no tool knows.

use super::*;

#[test]
fn grep_shows_context_or_only_the_files() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "1\nhit\n3\nhit\n5\n6\n7\nhit\n").write("b.txt", "hit\n2\n").write("c.txt", "no\n");
    let greps = |extra: &str, value: Value| calls("grep", json!({"pattern": "hit", extra: value}));
    let [around, after, files] = results(
        &scratch,
        "auto",
        [greps("context", json!(1)), greps("-A", json!("1")), greps("files_only", json!(true))],
    );
    let first = "a.txt-1-1\na.txt:2:hit\na.txt-3-3\na.txt:4:hit\na.txt-5-5\n";
    assert_eq!(around, format!("{first}--\na.txt-7-7\na.txt:8:hit\n--\nb.txt:1:hit\nb.txt-2-2\n"));
    assert!(after.starts_with("a.txt:2:hit\na.txt-3-3\n"), "{after}");
    assert_eq!(files, "a.txt\nb.txt\n");
}

#[test]
fn a_huge_context_is_limited_and_still_shows_the_match() {
    let scratch = Scratch::new();
    let filler = format!("{}\n", "x".repeat(400)).repeat(2000);
    scratch.write("a.txt", format!("{filler}needle\n{filler}"));
    let [found] = results(&scratch, "auto", [calls("grep", json!({"pattern": "needle", "context": 1e9}))]);
    assert!(found.contains("a.txt:2001:needle") && found.len() < 51_000, "{found:.500}");
    assert_has(&found, "context is limited");
}

#[test]
fn read_numbers_the_lines_on_request() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "one\ntwo\nthree\n");
    let [page] =
        results(&scratch, "auto", [calls("read", json!({"path": "a.txt", "offset": 2, "line_numbers": true}))]);
    assert!(page.starts_with("2\ttwo\n3\tthree\n"), "{page}");
}

#[test]
fn a_suggestion_shows_a_character_that_looks_like_another() {
    let scratch = Scratch::new();
    scratch.write("Shot 9.10.11\u{202f}PM.png", "x");
    let [missing] = results(&scratch, "auto", [calls("read", json!({"path": "Shot 9.10.11 PM.png"}))]);
    assert_has(&missing, r#""Shot 9.10.11\u202fPM.png""#);
    assert_has(&missing, "U+202F");
}

#[test]
fn a_list_of_edits_is_made_in_order_or_not_at_all() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "one\r\ntwo\r\ntwo\r\n").write("b.txt", "one\n");
    let as_text = json!([{"oldText": "two", "newText": "2", "replace_all": true}]).to_string();
    let [_, _, failed, mixed, stray] = results(
        &scratch,
        "auto",
        [
            edit_list("a.txt", &[("one", "uno"), ("uno", "1")]),
            calls("edit", json!({"path": "a.txt", "edits": as_text, "old_string": "", "new_string": ""})),
            edit_list("b.txt", &[("one", "1"), ("absent", "x")]),
            calls("edit", json!({"path": "b.txt", "edits": as_text, "old_string": "one", "new_string": "1"})),
            calls("edit", json!({"path": "b.txt", "edits": [{"path": "c", "old_string": "one", "new_string": "1"}]})),
        ],
    );
    assert_eq!((scratch.read("a.txt"), scratch.read("b.txt")), ("1\r\n2\r\n2\r\n".into(), "one\n".into()));
    assert_has(&failed, "Edit 2 of 2 failed, so none was made");
    assert_has(&mixed, "belong inside each edit");
    assert_has(&stray, "in edit 1, unknown field `path`");
}

#[test]
fn an_unknown_argument_is_refused_or_named() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "kept\n");
    let [command, appended, two_paths, remark, search, task] = results(
        &scratch,
        "full",
        [
            calls("bash", json!({"command": "touch made", "dry_run": true})),
            calls("write", json!({"path": "made", "content": "x", "append": true})),
            calls("write", json!({"path": "made", "file_path": "other", "content": "x"})),
            calls("bash", json!({"command": "echo hi", "description": "Greets", "env": null})),
            calls("grep", json!({"pattern": "kept", "multiline": true})),
            calls("task", json!({"action": "list", "timeout": 5, "prompt": ""})),
        ],
    );
    assert!(!scratch.exists("made") && !scratch.exists("other"));
    assert_has(&command, "Nothing was done, as bash has no argument `dry_run`. It takes: command,");
    assert_has(&appended, "`append`");
    assert_has(&two_paths, "`file_path`");
    assert_has(&remark, "hi\n[Ignored: bash has no argument `description`.");
    assert_has(&search, "a.txt:1:kept\n[Ignored: grep has no argument `multiline`.");
    assert_has(&task, "[Ignored: this action takes no `timeout`.]");
}
