//! This is the one place where the bytes of a file become text. They are UTF-8, unless a BOM says that they are UTF-16.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// The text of a file, and what is known about the bytes that it came from.
pub struct DecodedText {
    /// It has no BOM, and its line endings are unchanged. U+FFFD stands for bytes that could not be read.
    pub text: String,
    pub encoding: &'static Encoding,
    pub invalid: Option<InvalidBytes>,
}

/// This error says where a text first has bytes that its encoding does not allow. The caller names the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} has bytes that are not valid {encoding}")]
pub struct InvalidBytes {
    /// The first line is 1.
    pub line: usize,
    pub encoding: &'static str,
}

impl DecodedText {
    pub fn new(bytes: &[u8]) -> Self {
        let (text, encoding, had_errors) = UTF_8.decode(bytes);
        let invalid = had_errors.then(|| {
            let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
            InvalidBytes { line: with_lf(before.to_owned()).matches('\n').count() + 1, encoding: encoding.name() }
        });
        Self { text: text.into_owned(), encoding, invalid }
    }

    /// Returns the text with LF for every kind of line ending.
    pub fn into_lf(self) -> String {
        with_lf(self.text)
    }
}

/// Decodes a whole file and gives it LF endings. Use [`DecodedText`] where someone can be told about invalid bytes.
pub fn decode(bytes: &[u8]) -> String {
    DecodedText::new(bytes).into_lf()
}

/// Decodes a piece from the middle of a UTF-8 stream, where no BOM can be. It also says whether bytes were invalid.
pub fn decode_fragment(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    UTF_8.decode_without_bom_handling(bytes)
}

/// Decodes what a program or a server wrote, where there is no file to name if some bytes are invalid.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    decode_fragment(bytes).0
}

/// Turns CRLF and CR into LF.
pub fn with_lf(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bom_chooses_the_encoding() {
        for bytes in [&b"\xef\xbb\xbf\xc3\xa9\r\n"[..], b"\xff\xfe\xe9\0\r\0\n\0", b"\xfe\xff\0\xe9\0\n", b"\xc3\xa9\r"]
        {
            assert_eq!((decode(bytes).as_str(), DecodedText::new(bytes).invalid), ("é\n", None));
        }
    }

    #[test]
    fn a_stray_byte_spoils_only_itself_and_its_line_is_named() {
        let decoded = DecodedText::new(b"caf\xc3\xa9\r\n\xff");
        assert_eq!(decoded.text, "café\r\n\u{fffd}");
        assert_eq!(decoded.invalid.unwrap().to_string(), "line 2 has bytes that are not valid UTF-8");
    }
}
