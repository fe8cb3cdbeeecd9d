//! The job that `tests/install.sh` gives each binary that it installs.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::{Endpoint, Running, Scratch};

#[test]
fn the_binary_does_a_job_with_nothing_beside_it() {
    let binary = std::env::var_os("STEERLINE_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_steerline").into());
    let scratch = Scratch::new();
    scratch.write("greet.sh", "echo helo\n");
    let model = Model::script([
        calls("read", json!({"path": "greet.sh"})),
        calls("edit", json!({"path": "greet.sh", "old_string": "helo", "new_string": "hello"})),
        runs("sh greet.sh"),
        says("Fixed."),
    ]);
    let mut command = scratch.program(binary);
    let ran = Running::start(command.args(model.flags()).args(["--mode", "full", "-p", "fix the typo"])).finish();
    assert_eq!(ran.exits(0).stdout, "Fixed.\n");
    assert_eq!(model.request(3).last_result().trim(), "hello");
}
