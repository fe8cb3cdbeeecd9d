//! The `read` tool.

use super::*;
use crate::support::terminal::{Key, Terminal};

#[test]
fn a_long_file_comes_in_pages() {
    let scratch = Scratch::new();
    scratch.write("long.txt", numbered_lines(2500));
    let [first, some, past] = results(
        &scratch,
        [
            reads("long.txt"),
            calls("read", json!({"file_path": "long.txt", "offset": "2499", "limit": 1.0})),
            calls("read", json!({"path": "long.txt", "offset": 9000, "limit": null})),
        ],
    );
    assert!(first.ends_with("line 2000\n\n[Showing lines 1-2000 of 2500. Read on with offset=2001.]"));
    assert!(some.starts_with("line 2499\n\n[Showing lines 2499-2499"));
    assert_has(&past, "past its end. It has 2500 lines");
}

#[test]
fn a_huge_file_gives_a_bounded_page() {
    let scratch = Scratch::new();
    scratch.write("huge.log", format!("{}\nlast\n", "é".repeat(6 << 20)));
    let [page, edit] = results(&scratch, [reads("huge.log"), edits("huge.log", "last", "first")]);
    assert!(page.len() < 51_000);
    assert_has(&page, "é [line cut; for more of it, use bash]\n");
    assert_has(&edit, "it is larger than");
}

#[test]
fn what_is_not_a_text_file_gets_a_clear_result() {
    let scratch = Scratch::new();
    scratch.write("src/a.rs", "").write("program", b"\x7fELF\0\0");
    assert!(scratch.program("mkfifo").arg("pipe").status().unwrap().success());
    std::os::unix::fs::symlink("loop", scratch.path("loop")).unwrap();
    let [folder, empty, binary, pipe, device, looped, written, searched] = results(
        &scratch,
        [
            reads("src"),
            reads("src/a.rs"),
            reads("program"),
            reads("pipe"),
            reads("/dev/zero"),
            reads("loop"),
            writes("pipe", "x"),
            calls("grep", json!({"pattern": "ELF"})),
        ],
    );
    assert_eq!(folder, "src is a folder. It holds:\na.rs");
    assert_eq!(empty, "[The file is empty.]");
    assert_has(&binary, "it is a binary file");
    [pipe, device, written].iter().for_each(|result| assert_has(result, "not a regular file"));
    assert_has(&looped, "form a loop");
    assert_has(&searched, "No matches");
}

#[test]
fn a_wrong_path_is_answered_with_near_ones() {
    let scratch = Scratch::new();
    scratch.write("src/settings.py", "debug = 1\n").write("a/mod.rs", "").write("b/mod.rs", "");
    let [misspelt, twins, unlike, invented, edited] = results(
        &scratch,
        [
            reads("src/setings.py"),
            reads("/project/b/mod.rs"),
            reads("nothing-like-it"),
            reads("/path/to/settings.py"),
            edits("/path/to/settings.py", "1", "0"),
        ],
    );
    assert_eq!(misspelt, "src/setings.py does not exist. Did you mean src/settings.py?");
    assert_has(&twins, "Did you mean b/mod.rs or a/mod.rs?");
    assert_has(&unlike, "which holds: a/, b/, src/");
    assert_eq!(invented, "/path/to/settings.py does not exist. Did you mean src/settings.py?");
    assert_has(&edited, "Did you mean src/settings.py?");
    assert_eq!(scratch.read("src/settings.py"), "debug = 1\n", "a write is never guessed");
}

#[test]
fn a_file_of_the_same_name_elsewhere_is_suggested_but_not_read() {
    let scratch = Scratch::new();
    let [missing] = results(scratch.write("deploy/prod/.env", "KEY=made-up"), [reads(".env")]);
    assert_eq!(missing, ".env does not exist. Did you mean deploy/prod/.env?");
}

#[test]
fn a_limit_of_one_gives_one_line() {
    let first = result(Scratch::new().write("a", "1\n2\n"), "read", json!({"path": "a", "offset": 1, "limit": 1}));
    assert_eq!(first, "1\n\n[Showing lines 1-1 of 2. Read on with offset=2.]");
}

#[test]
fn an_image_goes_to_the_model_in_every_dialect() {
    for api in [Api::Chat, Api::Messages, Api::Responses] {
        let scratch = Scratch::new();
        scratch.write("shot.dat", PNG);
        let model = Model::script([reads("shot.dat"), says("a cat")]).api(api);
        scratch.run(&model, &["-p", "look"]).exits(0);
        assert_eq!(model.last_request().media(), [("image/png", PNG_BASE64)]);
    }
}

#[test]
fn esc_stops_a_read_that_would_take_minutes() {
    let model = Model::script([calls("read", json!({"path": "vast", "offset": 9000}))]);
    let mut term = Terminal::with(&model).file("vast", numbered_lines(2000)).start();
    let sparse = std::fs::File::options().write(true).open(term.scratch.path("vast")).unwrap();
    sparse.set_len(1 << 40).unwrap();
    term.submit("go").wait_for("read vast").press(Key::Esc).wait_for("Interrupted (Esc)");
}
