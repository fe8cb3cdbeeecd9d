//! The `grep` and `glob` tools.

use super::*;

fn project() -> Scratch {
    let scratch = Scratch::new();
    for name in ["b.rs", "a.py", "src/c.rs", "src/deep/d.rs", ".ci/run", "target/out.rs", ".git/HEAD"] {
        scratch.write(name, "first\r\ncall(needle)\r\n");
    }
    scratch.write(".gitignore", "target/\n");
    scratch
}

fn greps(arguments: Value) -> Step {
    calls("grep", arguments)
}

fn globs(pattern: &str) -> Step {
    calls("glob", json!({"pattern": pattern}))
}

#[test]
fn grep_lists_matches_in_path_order_and_honours_ignore_files() {
    let [all, some, one, ignored] = results(
        &project(),
        [
            greps(json!({"pattern": "needle"})),
            greps(json!({"pattern": "(?i)^FIRST$", "path": "src", "glob": "deep/*.{rs,py}"})),
            greps(json!({"query": "first", "path": "a.py", "glob": ""})),
            greps(json!({"pattern": "first", "path": "target"})),
        ],
    );
    let files = [".ci/run", "a.py", "b.rs", "src/c.rs", "src/deep/d.rs"];
    assert_eq!(all, files.map(|name| format!("{name}:2:call(needle)\n")).concat());
    assert_eq!([some, one, ignored], ["src/deep/d.rs:1:first\n", "a.py:1:first\n", "target/out.rs:1:first\n"]);
}

#[test]
fn grep_makes_the_best_of_a_bad_pattern_and_says_so() {
    let [plain, spanning] = results(
        &project(),
        [greps(json!({"pattern": "call(", "path": "*.py"})), greps(json!({"pattern": "first\\ncall"}))],
    );
    assert_eq!(
        plain,
        "[Searched as plain text, since it is not a valid regex: unclosed group.]\na.py:2:call(needle)\n"
    );
    assert_has(&spanning, "can't span lines");
}

#[test]
fn too_many_results_are_cut_at_the_same_place_every_time() {
    let scratch = Scratch::new();
    for number in 0..600 {
        scratch.write(format!("{}/{number:03}", number / 100), "hit\nhit\n");
    }
    scratch.write("wide", format!("{0}needle{0}", "é".repeat(100_000)));
    let [lines, files, wide] =
        results(&scratch, [greps(json!({"pattern": "hit"})), globs("*"), greps(json!({"pattern": "needle"}))]);
    assert_has(&lines, "0/099:2:hit\n[These are the first 200, and there are more.");
    assert_has(&files, "4/499\n[These are the first 500, and there are more.");
    assert!(wide.len() < 600 && wide.contains("éneedleé"), "{wide}");
}

#[test]
fn glob_reads_a_pattern_as_it_was_meant() {
    let scratch = project();
    let absolute = format!("{}/src/*.rs", scratch.project().display());
    let found = results(
        &scratch,
        [
            globs("*.rs"),
            globs("./*.rs"),
            globs("src/**/*.rs"),
            globs(&absolute),
            globs("src/deep"),
            globs("d.rs"),
            globs("target/*"),
            calls("glob", json!({"pattern": "src/*.rs", "path": "src"})),
        ],
    );
    let expected = [
        "b.rs src/c.rs src/deep/d.rs",
        "b.rs",
        "src/c.rs src/deep/d.rs",
        "src/c.rs",
        "src/deep/d.rs",
        "src/deep/d.rs",
        "target/out.rs",
        "src/c.rs",
    ];
    assert_eq!(found.map(|names| names.trim().replace('\n', " ")), expected);
    assert_has(&result(&scratch, "glob", json!({"pattern": "*.{rs"})), "Invalid glob");
}

#[test]
fn a_denied_file_shows_in_no_search_or_suggestion() {
    let scratch = Scratch::new();
    scratch.config("[permissions]\ndeny = [\"read(.env)\"]").write(".env", "KEY=hush").write("a", "KEY=open");
    std::os::unix::fs::symlink(".env", scratch.path("alias")).unwrap();
    let [lines, files, folder, near, namesake, miss, linked] = results(
        &scratch,
        [
            greps(json!({"pattern": "KEY"})),
            globs("*"),
            reads("."),
            reads(".envv"),
            reads("nowhere/.env"),
            edits(".env", "KEY=x", "y"),
            greps(json!({"pattern": "KEY", "path": "alias"})),
        ],
    );
    assert_eq!([lines, files, folder], ["a:1:KEY=open\n", "a\n", ". is a folder. It holds:\na"]);
    assert!(near.ends_with("which holds: a"), "{near}");
    assert!(!namesake.contains("hush"), "{namesake}");
    [miss, linked].iter().for_each(|result| assert_has(result, "Denied"));
}

#[test]
fn a_search_of_a_missing_path_is_an_error() {
    let misses = results(
        &project(),
        [greps(json!({"pattern": "needle", "path": "deep"})), calls("glob", json!({"pattern": "*", "path": "deep"}))],
    );
    assert_eq!(misses, ["deep does not exist. Did you mean src/deep?"; 2]);
}

#[test]
fn a_search_that_finds_nothing_shows_nothing_else() {
    let scratch = Scratch::new();
    scratch.write("orders.py", "def round_up(): pass\n").write("stock.csv", "item\n");
    let miss = result(&scratch, "grep", json!({"pattern": "round_up", "path": "stock.csv"}));
    assert!(miss.ends_with("stock.csv. Ignored and binary files are skipped."), "{miss}");
}
