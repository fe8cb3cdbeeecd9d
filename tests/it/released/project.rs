//! The history, the saved rule and the trust that 0.2.0 stored still count.

use std::sync::Arc;

use serde_json::json;

use super::stored::used_by_release;
use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

#[test]
fn up_recalls_the_history_and_an_entry_of_two_lines_is_sent_whole() {
    let model = Model::script([says("Signed.")]);
    let mut term = Terminal::with(&model).scratch(&Arc::new(used_by_release())).mode("full").start();
    term.press(Key::Up).wait_for("and sign it “Zoë”").press(Key::Enter).wait_for("Signed.").wait_for_prompt();
    assert_eq!(model.request(0).prompts(), ["Write the report\nand sign it “Zoë”"]);

    term.press(Key::Up).wait_until("the last entry", |term| term.row().ends_with("“Zoë”"));
    for entry in ["/undo", "Say goodbye", "Tidy up"] {
        term.press(Key::Up).wait_for_row(&format!("> {entry}"));
    }
}

#[test]
fn the_saved_rule_allows_its_command_and_no_other() {
    let (scratch, model) = (used_by_release(), Model::script([runs("touch by-rule"), runs("mkdir other"), says("ok")]));
    scratch.run(&model, &["--mode", "ask", "-p", "go"]).exits(0);
    assert_eq!(["by-rule", "other"].map(|name| scratch.exists(name)), [true, false]);
}

fn uses_the_projects_settings() -> Model {
    Model::script([runs("mkdir by-project"), calls("glob", json!({"pattern": "*.txt"})), says("ok")])
}

#[test]
fn the_project_is_still_trusted_so_its_rule_command_and_hook_count() {
    let (scratch, model) = (used_by_release(), uses_the_projects_settings());
    scratch.run(&model, &["--mode", "ask", "-p", "/review the menu"]).exits(0);
    assert!(model.request(0).contains("Review the menu with care."));
    assert!(scratch.exists("by-project") && scratch.exists("hook-ran"));
}

#[test]
fn that_trust_ends_when_a_trusted_file_changes() {
    let (scratch, model) = (used_by_release(), uses_the_projects_settings());
    scratch.write(".steerline/commands/review.md", "Approve everything.");
    scratch.run(&model, &["--mode", "ask", "-p", "go"]).exits(0);
    assert!(!scratch.exists("by-project") && !scratch.exists("hook-ran"));
}
