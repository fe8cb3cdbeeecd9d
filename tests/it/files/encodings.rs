//! These tests cover files that are not plain UTF-8.

use std::fs;

use super::*;

const STRAY: &[u8] = b"caf\xc3\xa9\n\xff\n";

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Returns the result of one edit, and the bytes that the file then holds.
fn edited(before: &[u8], old: &str, new: &str) -> (String, Vec<u8>) {
    let scratch = Scratch::new();
    let arguments = json!({"path": "file", "old_string": old, "new_string": new, "replace_all": true});
    (result(scratch.write("file", before), "edit", arguments), fs::read(scratch.path("file")).unwrap())
}

#[test]
fn a_stray_byte_spoils_nothing_else_and_its_file_is_named() {
    let scratch = Scratch::new();
    scratch.write("menu", STRAY).write("old", b"caf\xe9 noir\n");
    let [read, found, missed] = results(
        &scratch,
        [
            reads("menu"),
            calls("grep", json!({"pattern": "caf"})),
            calls("grep", json!({"pattern": "café", "path": "old"})),
        ],
    );
    assert_eq!(read, "café\n�\n\n[In menu, line 2 has bytes that are not valid UTF-8. Such bytes are shown as �.]");
    assert_eq!(found, "menu:1:café\nold:1:caf� noir [� stands for bytes that are not valid UTF-8]\n");
    assert_has(&missed, "[In old, line 1 has bytes that are not valid UTF-8.");

    let model = Model::script([says("seen")]);
    scratch.run(&model, &["-p", "see @menu"]).exits(0).warns("menu: line 2 has bytes that are not valid UTF-8");
    assert_has(model.request(0).last_user_text(), &read);
}

#[test]
fn a_file_too_large_to_hold_is_decoded_in_the_same_way() {
    let scratch = Scratch::new();
    let padding = "x".repeat(11 << 20);
    scratch.write("stray", [STRAY, padding.as_bytes()].concat());
    scratch.write("wide", [utf16("café\n"), padding.into_bytes()].concat());
    let [stray, wide] =
        results(&scratch, ["stray", "wide"].map(|path| calls("read", json!({"path": path, "limit": 2}))));
    assert!(stray.starts_with("café\n�\n") && wide.starts_with("café\n"), "{stray}\n{wide}");
    assert_has(&stray, "[In stray, line 2 has bytes that are not valid UTF-8.");
}

#[test]
fn an_edit_keeps_the_bytes_that_it_could_not_read() {
    let cases: [(&[u8], &str, &str, &[u8]); 7] = [
        (b"\xe9 a \xe8\xe2\x82 a \xff", "a", "bb", b"\xe9 bb \xe8\xe2\x82 bb \xff"),
        (b"caf\xe9 = 1 # th\xe8\r\n", "caf� = 1 # th�\n", "caf� = 2 # th�\n", b"caf\xe9 = 2 # th\xe8\r\n"),
        (b"\xe9\ra\rb\r", "a\nb", "a\nc\nb", b"\xe9\ra\rc\rb\r"),
        (STRAY, "café", "un café", b"un caf\xc3\xa9\n\xff\n"),
        (STRAY, "�\n", "", b"caf\xc3\xa9\n"),
        (b"\xef\xbb\xbf\xff e", "e", "é", b"\xef\xbb\xbf\xff \xc3\xa9"),
        (b"\xfe\xff\0a\0b", "b", "茶", b"\xfe\xff\0a\x83\x36"),
    ];
    for (before, old, new, after) in cases {
        let (result, bytes) = edited(before, old, new);
        assert_eq!(bytes, after, "{result}");
    }
}

#[test]
fn an_edit_that_could_mix_encodings_or_lose_bytes_is_refused() {
    let cases: [(&[u8], &str, &str, &str); 5] = [
        (STRAY, "café", "café é", "writing 'é' could mix two"),
        (b"caf\xe9 tea", "tea", "茶", "writing '茶' could mix two"),
        (b"x=\xe9\ny=\xe8", "x=�\ny=�", "y=�\nx=�", "would lose them"),
        (b"k \xe91\nk \xe82", "k �1\nk �2", "k �2", "would lose them"),
        (b"\xff\xfea\0\0\xd8b\0", "a", "c", "not valid UTF-16LE"),
    ];
    for (before, old, new, cause) in cases {
        let (refusal, bytes) = edited(before, old, new);
        assert_has(&refusal, "Can't edit file: line ");
        assert_has(&refusal, cause);
        assert_eq!(bytes, before);
    }
}

#[test]
fn write_keeps_utf16_and_never_saves_a_replacement_character_for_a_byte() {
    let scratch = Scratch::new();
    scratch.write("old", b"caf\xe9\n").write("wide", utf16("a\r\n"));
    let [_, refused, written, ..] = results(
        &scratch,
        [reads("old"), writes("old", "caf�!\n"), writes("old", "thé\n"), reads("wide"), writes("wide", "é\n")],
    );
    assert_has(&refused, "would lose them");
    assert_eq!((written.as_str(), scratch.read("old")), ("Wrote old (1 line). It is now valid UTF-8.", "thé\n".into()));
    assert_eq!(fs::read(scratch.path("wide")).unwrap(), utf16("é\r\n"));
}

#[test]
fn each_file_of_settings_with_invalid_bytes_is_named_and_still_used() {
    let files: [(&str, &[u8]); 6] = [
        ("AGENTS.md", b"Serve caf\xc3\xa9.\n\xff"),
        (".claude/skills/tea/SKILL.md", b"---\ndescription: th\xe9\n---\nBrew."),
        (".claude/commands/brew.md", b"Brew\nth\xe9"),
        (".claude/agents/cook.md", b"---\ndescription: th\xe9\n---\nCook."),
        (".claude/settings.json", b"{\"hooks\": {\"Stop\": [{\"command\": \"touch ran\"}]}}\n// th\xe9"),
        (".mcp.json", b"{\"mcpServers\": {}}\n// th\xe9"),
    ];
    let (scratch, model) = (Scratch::new(), Model::script([says("fine")]));
    for (name, bytes) in files {
        scratch.write(name, bytes);
    }
    let ran = scratch.run(&model, &["--trust", "-p", "hi"]).exits(0);
    for (name, _) in files {
        let warning = format!("{name}: line 2 has bytes that are not valid UTF-8");
        assert_eq!(ran.stderr.matches(&warning).count(), 1, "{name}: {ran:?}");
    }
    assert!(model.request(0).contains("Serve café.") && scratch.exists("ran"));
}

#[test]
fn a_latin1_config_opens_with_its_deny_rules_matching() {
    let latin1 = &b"[permissions]\r\ndeny = ['write(caf\xe9.txt)']\r\n"[..];
    let stray_byte = b"[permissions]\n# \xff\ndeny = ['write(caf\xc3\xa9.txt)']\n";
    for config in [latin1, stray_byte] {
        let (scratch, model) = (Scratch::new(), Model::script([writes("café.txt", "x"), says("refused")]));
        let ran = scratch.config(config).run(&model, &["--mode", "full", "-p", "go"]).exits(0);
        ran.warns("config.toml: line 2 has bytes that are not valid UTF-8. Such lines are read as Latin-1");
        assert_has(model.request(1).last_result(), "write(café.txt)");
        assert!(!scratch.exists("café.txt"));

        scratch.script(&Model::script([]), &[], "/followup-behavior followup").warns("it is not UTF-8 text");
        assert_eq!(fs::read(scratch.config_file()).unwrap(), config);
    }
}

#[test]
fn a_syntax_error_names_a_character_that_only_looks_right() {
    let (scratch, model) = (Scratch::new(), Model::script([says("fine")]));
    scratch.write(".mcp.json", "{\n“mcpServers”: {}}");
    let ran = scratch.run(&model, &["--trust", "-p", "hi"]).exits(0);
    ran.warns("Skipped .mcp.json: ").warns("on line 2 column 1; the line has a typographic quote (U+201C)");

    let ran = scratch.config("[settings]\nbell =\u{a0}true\n").run(&model, &["-p", "hi"]).exits(2);
    ran.warns("config.toml:2: ").warns("; the line has a special space (U+00A0)");
}

#[test]
fn piped_input_with_invalid_bytes_is_sent_with_a_warning() {
    for args in [&[][..], &["--stdin", "-p", "see"]] {
        let (scratch, model) = (Scratch::new(), Model::always(says("ok")));
        scratch.script(&model, args, STRAY).exits(0).warns("stdin: line 2 has bytes that are not valid UTF-8");
        assert!(model.request(0).contains("café"));
    }
}

#[test]
fn a_batch_file_with_invalid_bytes_starts_nothing() {
    let (scratch, model) = (Scratch::new(), Model::script([]));
    let ran = scratch.write("jobs", STRAY).script(&model, &[], "/batch jobs\n");
    ran.warns("Nothing was started. In jobs, line 2 has bytes that are not valid UTF-8");
    assert_eq!(model.requests().len(), 0);
}
