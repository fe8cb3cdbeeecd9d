//! A text file decoded so that encoding it again gives the same bytes.

use super::media::Kind;
use crate::conversation::ToolResult;

/// Larger files can be read and searched, but not changed.
pub const MAX_FILE_BYTES: u64 = 10 << 20;

pub struct Document {
    /// With its line endings as they are.
    pub text: String,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
    /// Stands in for every legacy encoding: one character a byte, so each byte survives.
    Latin1,
}

impl Document {
    /// `None` for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let utf8 = |bytes| std::str::from_utf8(bytes).ok().map(str::to_owned);
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
            (units, []) => char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<_, _>>().ok(),
            _ => None,
        };
        let (text, encoding) = match bytes {
            _ if Kind::of(bytes) != Kind::Text => return None,
            [0xff, 0xfe, rest @ ..] => (utf16(rest, u16::from_le_bytes), Encoding::Utf16Le),
            [0xfe, 0xff, rest @ ..] => (utf16(rest, u16::from_be_bytes), Encoding::Utf16Be),
            [0xef, 0xbb, 0xbf, rest @ ..] => (utf8(rest), Encoding::Utf8WithBom),
            _ => (utf8(bytes), Encoding::Utf8),
        };
        Some(match text {
            Some(text) => Self { text, encoding },
            None => Self { text: bytes.iter().copied().map(char::from).collect(), encoding: Encoding::Latin1 },
        })
    }
}

impl Encoding {
    /// Fails with the first character that the encoding lacks.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let units = || std::iter::once(0xfeff).chain(text.encode_utf16());
        match self {
            Self::Utf8 => Ok(text.into()),
            Self::Utf8WithBom => Ok(["\u{feff}", text].concat().into()),
            Self::Utf16Le => Ok(units().flat_map(u16::to_le_bytes).collect()),
            Self::Utf16Be => Ok(units().flat_map(u16::to_be_bytes).collect()),
            Self::Latin1 => text.chars().map(|c| u8::try_from(c).map_err(|_| c)).collect(),
        }
    }
}

/// A line and its ending, which the last line of a text may lack.
pub fn split_ending(line: &str) -> (&str, &str) {
    let body = line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')).unwrap_or(line);
    line.split_at(body.len())
}

/// Whether the text holds steerline's own tag, whose `<` the model is shown as `&lt;`.
pub fn has_tags(text: &str) -> bool {
    text.contains('<') && ToolResult::done(text).wire_text() != text
}

/// Takes that escape back.
pub fn unescape_tags(text: &str) -> String {
    let mut pieces = text.split("&lt;");
    let mut restored = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_tag = has_tags(&format!("<{}", crate::text::head(piece, 64).replace('<', ">")));
        restored += if is_tag { "<" } else { "&lt;" };
        restored += piece;
    }
    restored
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn whatever_decodes_encodes_to_the_same_bytes(
            mark in prop::sample::select(vec![&b""[..], b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf"]),
            rest in prop_oneof![prop::collection::vec(any::<u8>(), 0..12), ".{0,8}".prop_map(String::into_bytes)],
        ) {
            let bytes = [mark, &rest].concat();
            if let Some(document) = Document::decode(&bytes) {
                prop_assert_eq!(document.encoding.encode(&document.text), Ok(bytes));
            }
        }
    }
}
