//! Files attached with `@PATH`.

use super::*;
use crate::support::terminal::{Key, Terminal};

#[test]
fn text_images_and_pdfs_are_attached_and_other_words_stay_text() {
    let scratch = Scratch::new();
    scratch.write("my notes.txt", b"\xff\xfeh\0\xe9\0").write("shot.png", PNG).write("paper.pdf", "%PDF-1.7");
    scratch.write(scratch.home().join("rc"), "from home").write("src/mail", "not this");
    let message =
        "see @\"my notes.txt\", (@shot.png), @paper.pdf and @~/rc. Not @nobody, @src or me@src/mail; @./shot.png";
    let model = Model::script([says("seen")]);
    scratch.run(&model, &["-p", message]).exits(0);

    let request = model.request(0);
    let files = "<file name=\"my notes.txt\">\nhé\n</file>\n\n<file name=\"~/rc\">\nfrom home\n</file>";
    assert_has(request.last_user_text(), &format!("{message}\n\n{files}"));
    assert!(!request.contains("not this"));
    assert_eq!(request.media(), [("image/png", PNG_BASE64), ("application/pdf", "JVBERi0xLjc=")]);
}

#[test]
fn a_file_that_cannot_be_attached_is_named_and_the_draft_comes_back() {
    let model = Model::script([says("fine")]);
    let mut term = Terminal::with(&model).file("big.txt", "x".repeat(300_000)).file("program", "\0").start();
    for (name, reason) in [("big.txt", "it is larger than 256 KiB"), ("program", "it is not text")] {
        term.submit(&format!("see @{name}")).wait_for(&format!("Can't attach {name}: {reason}"));
        term.wait_for_row(&format!("> see @{name}")).press(Key::Ctrl('u'));
    }
    term.exchange("hello");
    assert_eq!(model.request(0).prompts(), ["hello"]);
}
