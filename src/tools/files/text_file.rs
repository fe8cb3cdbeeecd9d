//! This module holds a text file as both bytes and text, so that a change to the text can keep every other byte.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::media::FileKind;
use crate::session::conversation::ToolResult;
use crate::util::text::{DecodedText, InvalidBytes};

/// Larger files can be read and searched, but not changed.
pub const MAX_FILE_BYTES: u64 = 10 << 20;

/// A text file is the bytes on disk together with the text that the model is shown.
pub struct TextFile {
    pub bytes: Vec<u8>,
    decoded: DecodedText,
}

/// A replacement says which range of the old text became which range of the new text.
#[derive(Debug)]
pub struct Replacement {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// This error says why a change can't be written to a file that has invalid bytes. It is worded for the model.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeError {
    #[error("{0}, so its encoding is unknown, and writing {1:?} could mix two. Use ASCII, or convert it with bash")]
    UnknownEncoding(InvalidBytes, char),
    #[error("{0}, and writing \u{fffd} in their place would lose them. Use edit on only the text around them")]
    WouldLoseBytes(InvalidBytes),
    #[error("{0}, and an edit could not keep them. Repair it with bash")]
    DamagedUtf16(InvalidBytes),
}

impl TextFile {
    /// Returns `None` for a binary file.
    pub fn decode(bytes: Vec<u8>) -> Option<Self> {
        (FileKind::of(&bytes) == FileKind::Text).then(|| Self { decoded: DecodedText::new(&bytes), bytes })
    }

    /// Returns the text with the line endings that the file has.
    pub fn text(&self) -> &str {
        &self.decoded.text
    }

    pub fn invalid(&self) -> Option<InvalidBytes> {
        self.decoded.invalid
    }

    /// Encodes a text that replaces the whole file, with the file's own encoding and BOM.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, EncodeError> {
        if let Some(invalid) = self.invalid().filter(|_| text.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(EncodeError::WouldLoseBytes(invalid));
        }
        // `encoding_rs` has no encoder for UTF-16.
        let body = match self.decoded.encoding {
            encoding if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            encoding if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => Vec::from(text),
        };
        Ok([self.bom(), &body].concat())
    }

    /// Encodes an edited text. Whatever the replacements leave alone keeps its bytes, even invalid ones.
    pub fn encode_edit(&self, edited: &str, replacements: &[Replacement]) -> Result<Vec<u8>, EncodeError> {
        let Some(invalid) = self.invalid() else { return self.encode(edited) };
        if self.decoded.encoding != UTF_8 {
            return Err(EncodeError::DamagedUtf16(invalid));
        }
        let mut offset_in_file = self.offset_mapper();
        let (mut bytes, mut copied) = (Vec::with_capacity(self.bytes.len()), 0);
        for replacement in replacements {
            let (old, new) = (&self.text()[replacement.old.clone()], &edited[replacement.new.clone()]);
            let (start, end) = shared_ends(old, new);
            let (removed, added) = (&old[start..old.len() - end], &new[start..new.len() - end]);
            // All invalid bytes look alike as text. If some go and others stay, we can't tell which are meant.
            let has_invalid = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
            if has_invalid(added) || has_invalid(removed) && has_invalid(new) {
                return Err(EncodeError::WouldLoseBytes(invalid));
            }
            if let Some(character) = added.chars().find(|c| !c.is_ascii()).filter(|_| self.bom().is_empty()) {
                return Err(EncodeError::UnknownEncoding(invalid, character));
            }
            bytes.extend(&self.bytes[copied..offset_in_file(replacement.old.start + start)]);
            bytes.extend(added.as_bytes());
            copied = offset_in_file(replacement.old.end - end);
        }
        bytes.extend(&self.bytes[copied..]);
        Ok(bytes)
    }

    fn bom(&self) -> &[u8] {
        &self.bytes[..Encoding::for_bom(&self.bytes).map_or(0, |(_, length)| length)]
    }

    /// Returns a function from offsets in the text, which must not decrease, to offsets in a UTF-8 file.
    /// The two differ because a U+FFFD takes three bytes, and may stand for one, two or three.
    fn offset_mapper(&self) -> impl FnMut(usize) -> usize {
        let (mut in_text, mut in_file) = (0, self.bom().len());
        let mut chunks = self.bytes[in_file..].utf8_chunks().peekable();
        move |offset| {
            while let Some(chunk) = chunks.next_if(|chunk| in_text + chunk.valid().len() < offset) {
                in_text += chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8();
                in_file += chunk.valid().len() + chunk.invalid().len();
            }
            in_file + offset - in_text
        }
    }
}

/// Counts the bytes that two texts share at their start, and then those that the rest shares at its end.
fn shared_ends(old: &str, new: &str) -> (usize, usize) {
    let shared = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    let start = old.chars().zip(new.chars()).map_while(shared).sum();
    (start, old[start..].chars().rev().zip(new[start..].chars().rev()).map_while(shared).sum())
}

/// Returns the line that follows a file's text to tell the model that some bytes could not be read.
pub fn invalid_bytes_note(name: &str, invalid: InvalidBytes) -> String {
    format!("\n[In {name}, {invalid}. Such bytes are shown as \u{fffd}.]")
}

/// Splits a line from its ending, which the last line of a text may lack.
pub fn split_ending(line: &str) -> (&str, &str) {
    let body = line.strip_suffix("\r\n").or_else(|| line.strip_suffix('\n')).unwrap_or(line);
    line.split_at(body.len())
}

/// Whether the text holds steerline's own tag, whose `<` the model is shown as `&lt;`.
pub fn has_tags(text: &str) -> bool {
    text.contains('<') && ToolResult::done(text).wire_text() != text
}

/// Turns `&lt;` back into `<` where it starts one of steerline's own tags.
pub fn unescape_tags(text: &str) -> String {
    let mut pieces = text.split("&lt;");
    let mut restored = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_tag = has_tags(&format!("<{}", crate::util::text::head(piece, 64).replace('<', ">")));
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
        fn an_ascii_edit_changes_no_other_byte(
            bom in prop::sample::select(vec![&b""[..], b"\xef\xbb\xbf"]),
            pieces in prop::collection::vec(prop::collection::vec(0x80..=0xfd_u8, 0..6), 1..5),
        ) {
            let join = |separator: &[u8]| [bom, &pieces.join(separator)].concat();
            let file = TextFile::decode(join(b"a")).unwrap();
            let replacements: Vec<_> = (file.text().match_indices('a').enumerate())
                .map(|(earlier, (at, _))| Replacement { old: at..at + 1, new: at + earlier..at + earlier + 2 })
                .collect();
            prop_assert_eq!(file.encode_edit(&file.text().replace('a', "bc"), &replacements), Ok(join(b"bc")));
        }
    }
}
