//! Markdown in, rows out.

use proptest::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::super::{OutputStyle, safe};
use super::*;

const COLOUR: OutputStyle = OutputStyle::Screen { colour: true };

fn styled(style: OutputStyle, width: usize, text: &str) -> String {
    let (mut writer, mut page) = (MarkdownWriter::default(), Page::new(style));
    page.width = width;
    writer.write(text, &mut page);
    writer.finish(&mut page);
    page.take()
}

fn rows(text: &str) -> String {
    format!("{}\n", safe(&styled(COLOUR, 30, text)).trim_end_matches('\n'))
}

#[test]
fn markers_become_style() {
    assert_eq!(
        styled(COLOUR, 80, "a **b c** *d* `e` ~~f~~"),
        "a \x1b[1mb c\x1b[0m \x1b[3md\x1b[0m \x1b[36me\x1b[0m \x1b[9mf\x1b[0m\n"
    );
    assert_eq!(
        rows("## Plan\n\n\n---\n***both*** and \\*one\\*"),
        format!("Plan\n\n{}\nboth and *one*\n", "─".repeat(30))
    );
}

#[test]
fn what_only_looks_like_a_marker_stays() {
    let lines =
        ["2*3*4 and 2 * 3", "__init__.py, a_b_c", "*args, **kwargs", "src/**/*.rs **/*.py", "Vec<T> &amp; \\d\\."];
    for line in lines.into_iter().chain(["items[0](x) [1]", "#1 of ~6 or ~7", ">= 3", "an ` alone", "| no table"]) {
        assert_eq!(rows(line), format!("{line}\n"));
    }
}

#[test]
fn lists_and_quotations_hang() {
    let words = "one two three four five six seven";
    assert_eq!(
        rows(&format!("- {words}\n  10. {words}\n> {words}")),
        "• one two three four five six\n  seven\n  10. one two three four five\n      six seven\n\
         │ one two three four five six\n│ seven\n"
    );
}

#[test]
fn a_link_keeps_its_address_once() {
    assert_eq!(rows("[the *docs*](http://a.b/c_(d))."), "the docs (http://a.b/c_(d)).\n");
    assert_eq!(rows("[http://a.b](http://a.b)"), "http://a.b\n");
}

#[test]
fn code_has_no_margin_and_no_added_newline() {
    let code = format!("if a:\n\n\t# **{}**", "long ".repeat(20));
    let in_list = format!("1. Run:\n   ```\n   {}\n   ```\n2. Go.", code.replace('\n', "\n   "));
    assert_eq!(rows(&in_list), format!("1. Run:\n\n{code}\n\n2. Go.\n"));
    assert_eq!(rows("````md\n```\n````"), "md\n```\n");
}

#[test]
fn an_item_that_begins_with_code_keeps_its_number() {
    assert_eq!(rows("1. Go.\n2. ```\n   ls\n   ```"), "1. Go.\n2. \n\nls\n");
}

#[test]
fn code_is_coloured_with_the_terminals_own_colours() {
    assert!(styled(COLOUR, 80, "```json\n[1, \"a\"]\n```").contains("[\x1b[36m1\x1b[0m, \x1b[32m\"a\"\x1b[0m]\n"));
}

#[test]
fn a_table_is_aligned_or_becomes_records() {
    let table = |note: &str| rows(&format!("| Name | N |\n|---|--:|\n| `a|b` | 1 |\n| {note} | 200 |"));
    assert_eq!(table("c"), "Name    N\n────  ───\na|b     1\nc     200\n");
    assert_eq!(
        table("a name that is too long to fit"),
        "Name: a|b\nN:    1\n\nName: a name that is too long\n      to fit\nN:    200\n"
    );
}

#[test]
fn without_colour_the_markers_stay() {
    let text = "# Title\n- **a** `b`\n```sh\nls\n```\n";
    assert_eq!(styled(OutputStyle::Screen { colour: false }, 30, text), text);
}

proptest! {
    #[test]
    fn no_letter_is_lost_whatever_the_markers(text in "([`*#~_|>\\[\\]()\\\\! \n\n-]|é|日|```\n|\\|-\\|\n){0,60}") {
        let shown = rows(&text);
        let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).count();
        // A record repeats the header, and a link that is its own address is shown once.
        prop_assert!(letters(&shown) >= letters(&text) || text.contains("]("), "{shown:?}");
    }

    #[test]
    fn prose_never_passes_the_edge(text in "(> |- |1\\. )?(([a-z]{1,9}|\\*\\*b b\\*\\*|`c c`|日本語) ){0,40}") {
        prop_assert!(rows(&text).lines().all(|row| row.width() <= 30));
    }
}
