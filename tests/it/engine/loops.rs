//! The loop guard: cycles of several calls are stopped, and polling is not.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;

#[test]
fn a_read_and_a_failing_edit_that_alternate_are_stopped() {
    let model = Model::always(answers(|request| match request.results().len() % 2 {
        0 => calls("read", json!({"path": "a"})),
        _ => calls("edit", json!({"path": "a", "old_string": "missing", "new_string": "x"})),
    }));
    Scratch::new().write("a", "text\n").run(&model, &["-p", "go"]).exits(3).warns("repeated the same 2 calls 6 times");
    assert!(!model.request(5).contains("same 2 calls") && model.request(6).contains("same 2 calls 3 times"));
    assert_eq!(model.requests().len(), 12);
}

#[test]
fn polling_goes_on_in_one_call_or_two() {
    for poll in [vec![runs("sleep 0.2; echo pending")], vec![runs("sleep 0.2"), runs("echo pending")]] {
        let model = Model::script(vec![poll; 7].concat()).otherwise(says("ready"));
        Scratch::new().run(&model, &["--mode", "full", "-p", "go"]).exits(0).prints("ready");
        assert!(!model.last_request().contains("You have made the same"));
    }
}
