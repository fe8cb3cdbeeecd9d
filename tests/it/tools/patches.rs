//! `apply_patch`: its format, its all-or-none rule, and its forms on the wire.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::scratch::Running;

#[test]
fn a_patch_adds_updates_moves_and_deletes_and_undo_takes_it_back() {
    let scratch = Scratch::new();
    let source = "class A:\r\n    x = 1\r\nclass B:\r\n    x = 1\r\n    y = “2”";
    scratch.write("a.py", source).write("run.sh", "old\n").write("gone.txt", "x\n");
    std::fs::set_permissions(scratch.path("run.sh"), PermissionsExt::from_mode(0o755)).unwrap();
    let patch = patches(
        "*** Update File: a.py\n@@ class B:\n-    x = 1\n+    x = 2\n     y = \"2\"\n+    z = 3\n*** End of File\n\
         *** Update File: run.sh\n*** Move to: bin/run\n@@\n-old\n+new\n\
         *** Add File: new.txt\n+hello\n+\n*** Delete File: gone.txt",
    );
    let model = Model::script([patch, says("finished")]);
    let mut running = Running::start(&mut scratch.command(&model));
    running.send("go\n").wait_for("finished");
    let report = "Updated a.py.\nMoved run.sh to bin/run.\nCreated new.txt.\nDeleted gone.txt.";
    assert_eq!(model.last_request().last_result(), report);
    assert_eq!(scratch.read("a.py"), "class A:\r\n    x = 1\r\nclass B:\r\n    x = 2\r\n    y = “2”\r\n    z = 3");
    assert_eq!((scratch.read("bin/run"), scratch.read("new.txt")), ("new\n".into(), "hello\n\n".into()));
    assert_eq!(scratch.path("bin/run").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(!scratch.exists("run.sh") && !scratch.exists("gone.txt"));

    running.send("/undo\ny\n").finish().exits(0);
    assert_eq!(["a.py", "run.sh", "gone.txt"].map(|path| scratch.read(path)), [source, "old\n", "x\n"]);
    assert!(!scratch.exists("new.txt") && !scratch.exists("bin/run"));
}

#[test]
fn a_patch_that_fails_anywhere_changes_nothing() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "one\n").write("b.txt", "two\n").write("secret", "s\n");
    scratch.config("[permissions]\ndeny = ['edit(secret)', 'edit(vault/**)']");
    std::os::unix::fs::symlink("b.txt", scratch.path("link")).unwrap();
    let cases = [
        ("*** Update File: b.txt\n@@\n-too\n+2", "hunk 1 were not found"),
        ("*** Update File: b.txt\n@@\ntwo", "before each line of a hunk"),
        ("*** Update File: absent.txt\n@@\n-x", "does not exist"),
        ("*** Add File: b.txt\n+unread", "it exists"),
        ("*** Update File: b.txt\n*** Move to: a.txt", "it exists"),
        ("*** Delete File: link", "symbolic link"),
        ("*** Delete File: secret", "Denied"),
        ("*** Update File: b.txt\n*** Move to: vault/b.txt", "Denied"),
        ("*** Add File: ../outside.txt\n+x", "Blocked"),
        ("*** Add File: new\n+x\n*** Add File: new/inner\n+x", "Can't write new/inner"),
    ];
    let steps = cases.map(|(rest, _)| patches(&format!("*** Update File: a.txt\n@@\n-one\n+1\n{rest}")));
    for (result, (_, expected)) in results(&scratch, "auto", steps).iter().zip(cases) {
        assert_has(result, expected);
    }
    assert_eq!(["a.txt", "b.txt", "secret"].map(|path| scratch.read(path)), ["one\n", "two\n", "s\n"]);
    assert!(!scratch.exists("new"));
}

#[test]
fn a_later_part_of_a_patch_builds_on_an_earlier_one() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "old\n");
    let patch = patches("*** Delete File: a.txt\n*** Add File: a.txt\n+one\n*** Update File: a.txt\n@@\n one\n+two");
    results(&scratch, "auto", [patch]);
    assert_eq!(scratch.read("a.txt"), "one\ntwo\n");
}

#[test]
fn a_marked_model_gets_the_built_in_tool_and_other_models_can_take_over() {
    let operation = json!({"type": "update_file", "path": "a.txt", "diff": "@@\n-one\n+two\n"});
    let item = |status: &str, operation: &Value| json!({"type": "apply_patch_call", "id": "apc_1", "call_id": "call_p", "status": status, "operation": operation});
    let begun = json!({"type": "update_file", "path": "a.txt", "diff": ""});
    let events = [
        json!({"type": "response.output_item.added", "output_index": 0, "item": item("in_progress", &begun)}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item("completed", &operation)}),
        json!({"type": "response.completed", "response": {}}),
    ];
    let stream = raw(200, events.map(|event| format!("data: {event}\n\n")).concat());
    let steps = [stream.header("content-type", "text/event-stream"), says("ok"), says("ok")];
    let responses = Model::script(steps).api(Api::Responses);
    let (chat, messages) = (Model::always(says("ok")), Model::always(says("ok")).api(Api::Messages));
    let scratch = Scratch::new();
    scratch.write("a.txt", "one\n");
    scratch.config([responses.provider("r"), chat.provider("c"), messages.provider("m")].concat());
    let marked = format!("r/{PATCH_MODEL}");
    let script = format!("go\n/model r/other\nnext\n/model c/{PATCH_MODEL}\nnext\n/model m/other\nnext\n");
    Running::start(scratch.steerline().args(["--model", &marked])).send(script).finish().exits(0);
    assert_eq!(scratch.read("a.txt"), "two\n");

    let native = responses.request(1);
    assert!(native.body["tools"].as_array().unwrap().contains(&json!({"type": "apply_patch"})));
    assert!(native.tool("edit").is_none() && native.tool("write").is_none());
    let [.., call, output] = &native.body["input"].as_array().unwrap()[..] else { panic!("{native:?}") };
    assert_eq!(
        *call,
        json!({"type": "apply_patch_call", "call_id": "call_p", "operation": operation, "status": "completed"})
    );
    assert_eq!(
        *output,
        json!({"type": "apply_patch_call_output", "call_id": "call_p", "status": "completed", "output": "Updated a.txt."})
    );
    for (request, patches) in [(responses.request(2), false), (chat.request(0), true), (messages.request(0), false)] {
        assert_eq!(request.calls(), [("apply_patch", &operation)]);
        assert_eq!((request.tool("apply_patch").is_some(), request.tool("edit").is_some()), (patches, !patches));
        assert_lacks(&request.body.to_string(), "apply_patch_call");
    }
}
