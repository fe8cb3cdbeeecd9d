//! These tests check where an edit matches, and what it leaves alone.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn edit(text: &str, old: &str, new: &str) -> Result<String, EditError> {
    replace(text, old, new, false).map(|edited| edited.text)
}

#[test]
fn new_lines_end_as_their_neighbours_do() {
    assert_eq!(edit("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz").unwrap(), "x\r\ny\r\nz\r\nc\r\n");
    assert_eq!(edit("a\r\nb\nc\r\nd\n", "a\nb\nc", "a\nb\nB\nc\nC").unwrap(), "a\r\nb\nB\nc\r\nC\r\nd\n");
    assert_eq!(edit("a\r\nb", "b", "b\nc").unwrap(), "a\r\nb\r\nc");
    assert_eq!(edit("a\nb\n", "a\r\nb", "a\r\nc").unwrap(), "a\nc\n");
}

#[test]
fn a_forgiving_match_keeps_the_bytes_that_the_edit_only_quotes() {
    let text = "say “hi” — now  \nx = ‘1’ + 2\nend\u{a0}\n";
    let edited = edit(text, "say \"hi\" - now\nx = '1' + 2\n", "say \"hi\" - now\nx = '1' + 3\n");
    assert_eq!(edited.unwrap(), "say “hi” — now  \nx = ‘1’ + 3\nend\u{a0}\n");
}

#[test]
fn a_uniform_shift_of_indentation_is_followed() {
    let text = "def f():\n    if a:\n        b()\n";
    assert_eq!(
        edit(text, "if a:\n    b()", "if a:\n    c()\n\nd()").unwrap(),
        "def f():\n    if a:\n        c()\n\n    d()\n"
    );
    assert_eq!(edit("a\n  b", "  a\n    b\n", "  a\n    c\n").unwrap(), "a\n  c");
}

#[test]
fn the_spaces_between_words_are_forgiven_and_stay_as_the_file_has_them() {
    assert_eq!(edit("  size = 6  # a box\n", "size  = 6 # a", "size  = 12 # a").unwrap(), "  size = 12  # a box\n");
    assert_eq!(edit("a  = 1\na   = 1\n", "a = 1", "a = 2"), Err(EditError::Ambiguous(vec![0, 7])));
}

#[test]
fn spaces_that_an_edit_would_change_are_never_guessed() {
    for (text, old, new) in [
        ("a=1", "a = 1", "a = 2"),
        ("a b", "a   b", "a  b"),
        ("f(1, 'id    name', 1)", "f(1, 'id name', 1)", "f(2, 'id name', 2)"),
        ("H = 'id    name'", "H = 'id name'", "# h\nH = 'id name age'"),
        ("retries = 10", "retries  = 1", "retries = 10"),
        ("split('  ')", "split(' ')", "split(',')"),
        ("x    = 1  # c", " = 1 # c", " = 2 # c"),
    ] {
        assert_eq!(edit(text, old, new), Err(EditError::Missing), "{text}");
    }
    assert!(replace("a  = 1", "a = 1", "a = 2", true).is_err());
}

#[test]
fn indentation_is_never_guessed() {
    assert_eq!(edit("  a\n  b\n", "a\n    b", "a\n    c"), Err(EditError::Missing));
    assert_eq!(edit("\ta\n", "    a", "    b"), Err(EditError::Missing));
    assert_eq!(edit("  a\n", "    a", "  a"), Err(EditError::Missing));
}

#[test]
fn every_step_needs_a_single_match() {
    assert_eq!(edit("aaa", "aa", "b"), Err(EditError::Ambiguous(vec![0, 1])));
    assert_eq!(edit("a \nb\na  \nb\n", "a\nb", "c"), Err(EditError::Ambiguous(vec![0, 5])));
    assert_eq!(edit("“a”\n\"a\"\n", "\"a\"", "b").unwrap(), "“a”\nb\n");
}

#[test]
fn a_miss_points_at_the_line_that_differs() {
    let text: String = (1..=100).map(|n| format!("let value_{n} = compute({n});\n")).collect();
    let explain = |old| explain::explain(&EditError::Missing, &text, old, "x");
    assert!(explain("let value_50 = compute(50);\nlet value_51 = other();").contains("lines 45-57:"));
    assert!(explain("let valeu_73 = compute(73)").contains("lines 67-79:"));
}

fn text(pieces: &'static [&'static str], length: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..length).prop_map(|pieces| pieces.concat())
}

const PLAIN: &[&str] = &["a", "b", "é", " ", "\n"];
const WILD: &[&str] = &["a", "b", " ", "  ", "\t", "\n", "\n", "\r\n", "\r", "“", "\"", "\u{a0}", "&lt;"];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_exact_edit_is_plain_replacement_in_either_line_ending(
        body in text(PLAIN, 30), old in text(PLAIN, 4), new in text(PLAIN, 6),
    ) {
        prop_assume!(!old.is_empty() && old != new);
        let file = format!("{body}{old}{body}\n");
        let expected = file.replace(&old, &new);
        for ending in ["\n", "\r\n"] {
            let edited = replace(&file.replace('\n', ending), &old, &new, true).unwrap();
            prop_assert_eq!(edited.text, expected.replace('\n', ending));
        }
    }

    #[test]
    fn any_edit_leaves_the_text_around_it_alone_and_any_failure_is_explained(
        body in text(WILD, 20), new in text(WILD, 6), quoted in any::<(usize, usize)>(), typo in 0..5, all: bool,
    ) {
        let chars: Vec<_> = body.chars().collect();
        let old: String = chars.iter().skip(quoted.0 % (chars.len() + 1)).take(quoted.1 % 12).collect();
        let old = match typo {
            0 => old,
            1 => old.replace('“', "\"").replace(" \n", "\n"),
            2 => old.split_inclusive('\n').map(|line| format!("  {line}")).collect(),
            3 => old.replace("  ", " "),
            _ => old.replace('a', "b"),
        };
        for (before, after) in [("", ""), ("X–X", "X–X")] {
            let file = format!("{before}{body}{after}");
            match replace(&file, &old, &new, all) {
                Ok(EditedText { text, replacements, .. }) => {
                    let places = replacements.len();
                    prop_assert!(text.starts_with(before) && text.ends_with(after), "{text:?}");
                    let letters = |text: &str| text.matches(['a', 'b']).count();
                    prop_assert_eq!(letters(&text) + places * letters(&old), letters(&file) + places * letters(&new));
                }
                Err(failure) => prop_assert!(!explain::explain(&failure, &file, &old, &new).is_empty()),
            }
        }
    }
}
