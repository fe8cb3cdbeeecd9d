//! Attachments on every kind of message, and a model that can't take them.

use serde_json::json;

use super::runs_held;
use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89";

#[test]
fn they_travel_on_steers_and_follow_ups_and_survive_a_resume() {
    for api in [Api::Chat, Api::Messages, Api::Responses] {
        let model = Model::script([runs_held()]).otherwise(says("ok")).api(api);
        let setup = Terminal::with(&model).mode("full").file("a.png", PNG).file("my notes.txt", "NOTED");
        let mut term = setup.file("b.pdf", "%PDF-1.4\n").start();
        term.submit("go @nobody").wait_until_held().submit("see @a.png").submit("/queue and @b.pdf @\"my notes.txt\"");
        term.wait_for("1 queued").release().quit();
        assert_eq!(model.request(1).media().len(), 1);

        term.scratch.run(&model, &["-c", "-p", "again"]).exits(0);
        let last = model.last_request();
        assert_eq!(last.media().iter().map(|(kind, _)| *kind).collect::<Vec<_>>(), ["image/png", "application/pdf"]);
        assert!(last.contains("NOTED") && last.contains("go @nobody"));
    }
}

#[test]
fn an_image_that_the_model_refuses_comes_back_as_the_draft() {
    let model = Model::script([fails(500, "image input is not supported"), says("ok")]);
    let mut term = Terminal::with(&model).file("a.png", PNG).start();
    term.submit("see @a.png").wait_for("image input is not supported").wait_for_row("> see @a.png");
    term.press(Key::Ctrl('u')).exchange("hi");
    assert_eq!(model.request(1).user_texts(), ["hi"]);
}

#[test]
fn an_image_from_a_tool_is_dropped_aloud_and_the_turn_goes_on() {
    let model = Model::script([
        calls("read", json!({"path": "a.png"})),
        fails(500, "image input is not supported"),
        says("blind"),
    ]);
    let mut term = Terminal::with(&model).file("a.png", PNG).start();
    term.exchange("look").wait_for("Going on without images").wait_for("blind");
    assert!(model.request(2).media().is_empty() && model.request(2).last_result().contains("was removed"));
}

#[test]
fn a_steer_that_moved_with_its_turn_comes_back_too() {
    let model = Model::script([runs_held(), fails(500, "image input is not supported"), says("blind")]);
    let mut term = Terminal::with(&model).mode("full").file("a.png", PNG).start();
    term.submit("go").wait_until_held().submit("see @a.png").wait_for("(1 steered)").press(Key::Ctrl('b'));
    term.wait_for("Moved to the background").release().wait_for("t1 completed: blind").wait_for_row("> see @a.png");
}
