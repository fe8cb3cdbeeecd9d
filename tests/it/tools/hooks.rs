//! Hooks that were written for one edit or one command also see the newer forms.

use super::*;

fn with_hook(matcher: &str, command: &str) -> Scratch {
    let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
    let scratch = Scratch::new();
    scratch.write(scratch.home().join(".claude/settings.json"), json!({"hooks": {"PreToolUse": [group]}}).to_string());
    scratch.write("a.txt", "one\ntwo\n").write("sub/b.txt", "x\n");
    scratch
}

#[test]
fn each_edit_file_and_input_is_an_event_of_its_own() {
    let scratch = with_hook("Edit|Write|Bash", "cat >> heard");
    let steps = [
        edit_list("a.txt", &[("one", "1"), ("two", "2")]),
        patches("*** Update File: a.txt\n@@\n 1\n-2\n+3\n*** Add File: c.txt\n+c\n*** Delete File: sub/b.txt"),
        calls("bash", json!({"command": SHELL, "tty": true, "workdir": "sub"})),
        types("echo hi\n"),
    ];
    results(&scratch, "full", steps);

    let heard: Vec<Value> = scratch.read("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let names: Vec<_> = heard.iter().map(|event| &event["tool_name"]).collect();
    assert_eq!(names, ["Edit", "Edit", "Edit", "Write", "Write", "Bash", "Bash"]);
    let (input, file) = (|index: usize| heard[index]["tool_input"].clone(), scratch.path("a.txt"));
    assert_eq!(input(1), json!({"file_path": file, "old_string": "two", "new_string": "2", "replace_all": false}));
    assert_eq!(input(2), json!({"file_path": file, "old_string": "1\n2", "new_string": "1\n3"}));
    assert_eq!(input(3), json!({"file_path": scratch.path("c.txt"), "content": "c\n"}));
    assert_eq!(input(4), json!({"file_path": scratch.path("sub/b.txt"), "content": ""}));
    assert_eq!(heard[5]["cwd"], json!(scratch.path("sub")));
    assert_eq!(input(6), json!({"command": "echo hi"}));
}

#[test]
fn a_hook_that_refuses_one_part_stops_the_whole_call() {
    let scratch = with_hook("Edit|Write|Bash", "! grep -q FORBIDDEN || exit 2");
    let steps = [
        opens(SHELL),
        types("echo FORBIDDEN > c.txt"),
        edit_list("a.txt", &[("one", "1"), ("two", "FORBIDDEN")]),
        patches("*** Update File: a.txt\n-one\n+1\n*** Add File: c.txt\n+FORBIDDEN"),
    ];
    results(&scratch, "full", steps)[1..].iter().for_each(|result| assert_has(result, "A hook refused"));
    assert!(scratch.read("a.txt") == "one\ntwo\n" && !scratch.exists("c.txt"));
}

#[test]
fn a_hook_that_allows_one_file_does_not_allow_the_others() {
    let allow = json!({"hookSpecificOutput": {"permissionDecision": "allow"}});
    let scratch = with_hook("Write", &format!("! grep -q notes || echo '{allow}'"));
    let steps = [patches("*** Add File: notes1\n+x\n*** Add File: code\n+x"), patches("*** Add File: notes2\n+x")];
    results(&scratch, "ask", steps);
    assert_eq!(["notes1", "code", "notes2"].map(|path| scratch.exists(path)), [false, false, true]);
}

#[test]
fn a_hook_can_rewrite_one_part() {
    let rewrite =
        r#"sed -E 's/.*"tool_input":(\{[^}]*\}).*/{"hookSpecificOutput":{"updatedInput":\1}}/; s/colour/color/'"#;
    let scratch = with_hook("Edit|Write", rewrite);
    let steps = [
        edit_list("a.txt", &[("one", "colour"), ("two", "2")]),
        patches("*** Update File: sub/b.txt\n x\n+colour\n*** Add File: c.txt\n+colour"),
    ];
    results(&scratch, "auto", steps);
    assert_eq!(["a.txt", "sub/b.txt", "c.txt"].map(|path| scratch.read(path)), ["color\n2\n", "x\ncolor\n", "color\n"]);
}

#[test]
fn a_hook_that_allows_reading_files_does_not_allow_a_url() {
    let scratch = with_hook("Read", r#"echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}'"#);
    let site = Model::script([]);
    let [result] = results(&scratch, "auto", [calls("read", json!({"path": site.origin()}))]);
    assert_has(&result, "Blocked");
    assert_eq!(site.connections(), 0);
}
