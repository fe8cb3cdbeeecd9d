//! This module decodes a config file, which is the only kind of file that may be Latin-1.
//! Version 0.2.0 accepted that, and a deny rule that stopped matching would be dangerous.

use encoding_rs::{UTF_8, mem::decode_latin1};

use crate::util::text::{DecodedText, decode_fragment, with_lf};

/// Returns the text with LF endings, and a warning if the file has invalid bytes.
/// Only the lines that are not UTF-8 are read as Latin-1, so a stray byte in a comment spoils no rule.
pub fn decode(bytes: &[u8]) -> (String, Option<String>) {
    let decoded = DecodedText::new(bytes);
    let Some(invalid) = decoded.invalid else { return (decoded.into_lf(), None) };
    if decoded.encoding != UTF_8 {
        return (decoded.into_lf(), Some(format!("{invalid}. Save the file as UTF-8")));
    }
    let lines = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).split_inclusive(|byte| *byte == b'\n');
    let text = lines.map(|line| match decode_fragment(line) {
        (text, false) => text,
        (_, true) => decode_latin1(line),
    });
    (with_lf(text.collect()), Some(format!("{invalid}. Such lines are read as Latin-1; save the file as UTF-8")))
}
