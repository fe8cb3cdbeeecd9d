//! This module tells text, images, PDFs and other binary files apart by their first bytes.

use std::fs::File;
use std::io::{self, Read, Seek};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::session::conversation::Content;

/// The largest image that is read. The agent scales it down to what the model takes.
pub const MAX_IMAGE_BYTES: u64 = 20 << 20;
const SNIFFED_BYTES: usize = 8192;

/// A file's kind says how it can be given to a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Text,
    /// The string is its media type.
    Image(&'static str),
    Pdf,
    Binary,
}

impl FileKind {
    pub fn of(bytes: &[u8]) -> Self {
        let start = &bytes[..bytes.len().min(SNIFFED_BYTES)];
        match start {
            [0x89, b'P', b'N', b'G', ..] => Self::Image("image/png"),
            [0xff, 0xd8, 0xff, ..] => Self::Image("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::Image("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::Image("image/webp"),
            [b'%', b'P', b'D', b'F', b'-', ..] => Self::Pdf,
            // UTF-16 is full of zero bytes, but text has no zero unit.
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] if !start.as_chunks().0.contains(&[0, 0]) => Self::Text,
            _ if start.contains(&0) => Self::Binary,
            _ => Self::Text,
        }
    }

    /// Leaves the file at its start.
    pub fn of_file(mut file: &File) -> io::Result<Self> {
        let mut start = Vec::with_capacity(SNIFFED_BYTES);
        file.take(SNIFFED_BYTES as u64).read_to_end(&mut start)?;
        file.rewind()?;
        Ok(Self::of(&start))
    }
}

pub fn image(media_type: &str, bytes: &[u8]) -> Content {
    Content::Image { media_type: media_type.to_owned(), base64: STANDARD.encode(bytes) }
}

pub fn pdf(bytes: &[u8]) -> Content {
    Content::Pdf { base64: STANDARD.encode(bytes) }
}
