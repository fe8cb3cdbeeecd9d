//! Tests that the same bytes give the same keys, however they are split into reads.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Parses chunks of bytes, each of which arrives after the given number of milliseconds.
fn parse(chunks: &[(u64, &[u8])]) -> Vec<Key> {
    let (mut parser, mut now, mut keys) = (KeyParser::new(Duration::from_millis(25)), Instant::now(), Vec::new());
    for (silence, bytes) in chunks {
        now += Duration::from_millis(*silence);
        if parser.deadline().is_some_and(|deadline| deadline <= now) {
            keys.extend(parser.expire());
        }
        keys.extend(parser.feed(bytes, now));
    }
    keys.extend(parser.expire());
    keys
}

fn text(text: &str) -> Key {
    Key::Text(text.into())
}

fn paste(text: &str) -> Key {
    Key::Paste(text.into())
}

#[test]
fn only_a_lone_escape_times_out() {
    assert_eq!(parse(&[(0, b"\x1b"), (20, b"[A")]), [Key::Up]);
    assert_eq!(parse(&[(0, b"\x1b"), (20, b"\r")]), [Key::NewLine]);
    assert_eq!(parse(&[(0, b"\x1b"), (30, b"[A")]), [Key::Esc, text("[A")]);
    assert_eq!(parse(&[(0, b"\x1b[1;"), (5000, b"5D"), (0, b"\xc3"), (5000, b"\xa9")]), [Key::Alt('b'), text("é")]);
}

#[test]
fn alt_keys_are_never_escape_and_a_double_escape_is() {
    assert_eq!(parse(&[(0, b"\x1bx\x1b\x1b[A\x1b\x7f")]), [Key::Alt('x'), Key::Up, Key::ALT_BACKSPACE]);
    assert_eq!(parse(&[(0, b"\x1b\x1b")]), [Key::Esc]);
}

#[test]
fn ctrl_c_gets_through_whatever_was_left_unfinished() {
    for start in [&b"\x1b[1;"[..], b"\x1bO", b"\xe2\x82", b"\x1b[200~half"] {
        assert_eq!(parse(&[(0, start), (2000, b"\x03")]).last(), Some(&Key::Ctrl('c')), "{start:?}");
    }
}

#[test]
fn one_line_and_its_enter_submit() {
    for ending in ["\r", "\n", "\r\n"] {
        assert_eq!(parse(&[(0, format!("/he\t{ending}").as_bytes())]), [text("/he"), Key::Tab, Key::Enter]);
    }
    assert_eq!(parse(&[(0, b"a\r"), (11, b"b\r")]), [text("a"), Key::Enter, text("b"), Key::Enter]);
}

#[test]
fn a_typed_enter_does_not_wait() {
    assert_eq!(KeyParser::new(Duration::ZERO).feed(b"\r", Instant::now()), [Key::Enter]);
}

#[test]
fn text_straight_after_a_line_break_makes_a_paste() {
    assert_eq!(parse(&[(0, b"a\tb\r"), (9, b"/new\r\n"), (40, b"c\r")]), [paste("a\tb\n/new\nc\n")]);
    assert_eq!(parse(&[(0, b"a\rb"), (60, b"\r")]), [paste("a\nb"), Key::Enter]);
}

#[test]
fn a_marked_paste_hides_its_keys() {
    assert_eq!(parse(&[(0, b"\x1b[200~a\x03\x1b"), (900, b"\rb\x1b[201~\r")]), [paste("a\x03\x1b\rb"), Key::Enter]);
}

#[test]
fn little_more_than_the_limit_is_kept_of_a_huge_paste() {
    let (line, lines) = ([b'x'; 4096], [[b'x'; 4095].as_slice(), b"\r"].concat());
    for (start, middle, end) in
        [(&b"\x1b[200~"[..], &line[..], &b"\x1b[201~"[..]), (&line, &line, b"\r"), (&lines, &lines, b"x")]
    {
        let middle = std::iter::repeat_n(middle, MAX_PASTE_BYTES / 4096 + 10);
        let chunks: Vec<_> = [start].into_iter().chain(middle).chain([end]).map(|chunk| (1, chunk)).collect();
        let [Key::Paste(kept)] = &parse(&chunks)[..] else { panic!("not one paste") };
        assert!((1..=4096).contains(&(kept.len() - MAX_PASTE_BYTES)));
    }
}

/// Joins neighbouring text, which is split by how it arrived.
fn joined(keys: Vec<Key>) -> Vec<Key> {
    keys.into_iter().fold(Vec::new(), |mut all, key| {
        match (all.last_mut(), key) {
            (Some(Key::Text(start)), Key::Text(rest)) => start.push_str(&rest),
            (_, key) => all.push(key),
        }
        all
    })
}

fn keyboard_noise() -> impl Strategy<Value = Vec<u8>> {
    let pieces = ["\x1b", "[", "O", "1;5", "A", "~", "\x1b[200~", "\x1b[201~", "é", "日", "\t", "\x03", "a"];
    let piece = prop_oneof![
        4 => prop::sample::select(pieces.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn where_bytes_are_split_makes_no_difference(mut bytes in keyboard_noise(), size in 1..8_usize) {
        // Only line breaks are interpreted by their timing, so they are left out.
        bytes.retain(|byte| !b"\r\n".contains(byte));
        let split: Vec<_> = bytes.chunks(size).map(|chunk| (1, chunk)).collect();
        prop_assert_eq!(joined(parse(&split)), joined(parse(&[(0, &bytes)])));
    }

    #[test]
    fn typed_text_never_holds_a_control_code(chunks in prop::collection::vec((0..60_u64, keyboard_noise()), 0..6)) {
        let chunks: Vec<_> = chunks.iter().map(|(silence, bytes)| (*silence, &bytes[..])).collect();
        for key in parse(&chunks) {
            prop_assert!(!matches!(&key, Key::Text(text) if text.is_empty() || text.contains(char::is_control)));
        }
    }

    #[test]
    fn an_unmarked_paste_arrives_whole_and_never_submits(text in "([a-z/ é]{1,9}\n){2,9}", size in 1..30_usize) {
        let sent = text.replace('\n', "\r");
        let chunks: Vec<_> = sent.as_bytes().chunks(size).map(|chunk| (2, chunk)).collect();
        let draft: Option<String> = parse(&chunks).into_iter().map(|key| match key {
            Key::Text(text) | Key::Paste(text) => Some(text),
            _ => None,
        }).collect();
        prop_assert_eq!(draft, Some(text));
    }
}
