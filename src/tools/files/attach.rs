//! This module loads the files that a message names with `@PATH`, and those that a front end sends with it.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::media::{self, FileKind, MAX_IMAGE_BYTES};
use super::text_file::invalid_bytes_note;
use crate::config::Paths;
use crate::protocol::{Upload, UploadContent};
use crate::session::conversation::{Attachment, Content};
use crate::util::disk;
use crate::util::text::{self, DecodedText};

const MAX_TEXT_BYTES: u64 = 256 << 10;
const MAX_PDF_BYTES: u64 = 10 << 20;
const MAX_MESSAGE_BYTES: usize = 20 << 20;
/// No path is longer, so a long paste is scanned in linear time.
const MAX_PATH_BYTES: usize = 4096;
const CLOSING_PUNCTUATION: [char; 12] = ['.', ',', ';', ':', '!', '?', ')', ']', '}', '"', '\'', '`'];

/// This error names a file that could not be attached, and says why.
#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    #[error("Can't attach {name}: {reason}. Without the @, it is only a name in your message.")]
    Mentioned { name: String, reason: io::Error },
    #[error("Can't attach {name}: {reason}.")]
    Uploaded { name: String, reason: io::Error },
}

/// Returns the uploads, each file that `message` mentions, and warnings about invalid bytes and mistyped paths.
/// An `@word` that names no file is only text. Blocks.
pub fn attachments(
    message: &str,
    uploads: Vec<Upload>,
    paths: &Paths,
) -> Result<(Vec<Attachment>, Vec<String>), AttachError> {
    let (mut attached, mut warnings) = (Vec::new(), Vec::new());
    let mut known = HashSet::new();
    let mut total = 0;
    for Upload { name, content } in uploads {
        match load_upload(&name, content, &mut total, &mut warnings) {
            Ok(content) => attached.push(Attachment { name, content }),
            Err(reason) => return Err(AttachError::Uploaded { name, reason }),
        }
    }
    let mut unknown = Vec::new();
    for mention in mentions(message) {
        let Some((name, path)) = find_file(&mention, paths) else {
            unknown.push(mention);
            continue;
        };
        if !known.insert(path.clone()) {
            continue;
        }
        match load(&name, &path, &mut total, &mut warnings) {
            Ok(content) => attached.push(Attachment { name, content }),
            Err(reason) => return Err(AttachError::Mentioned { name, reason }),
        }
    }
    let unknown = unknown.iter().map(|mention| mention.trim_end_matches(CLOSING_PUNCTUATION));
    warnings.extend(super::mistyped::warnings(unknown, paths));
    Ok((attached, warnings))
}

/// What follows each `@` that starts a word, without its quotes or escapes.
fn mentions(message: &str) -> impl Iterator<Item = String> {
    let starts_word = |at: usize| message[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    message.match_indices('@').filter(move |(at, _)| starts_word(*at)).filter_map(|(at, _)| {
        let rest = text::head(&message[at + 1..], MAX_PATH_BYTES);
        match rest.chars().next()? {
            quote @ ('"' | '\'') => rest[1..].split_once(quote).map(|(name, _)| name.to_owned()),
            _ => Some(bare_word(rest)),
        }
    })
}

fn bare_word(text: &str) -> String {
    let mut word = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next().filter(|c| !c.is_whitespace()) {
        word.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    word
}

/// The file that a mention names, where need be without the punctuation of its sentence.
fn find_file(mention: &str, paths: &Paths) -> Option<(String, PathBuf)> {
    let mut names = std::iter::successors(Some(mention), |name| name.strip_suffix(CLOSING_PUNCTUATION));
    names.find_map(|name| {
        let path = paths.expand(name);
        let path = path.canonicalize().ok().filter(|path| !path.is_dir())?;
        Some((name.to_owned(), path))
    })
}

fn load(name: &str, path: &Path, total: &mut usize, warnings: &mut Vec<String>) -> io::Result<Content> {
    let kind = FileKind::of_file(&disk::open_regular(path)?)?;
    content(name, kind, |limit| disk::read_limited(path, limit), total, warnings)
}

fn load_upload(
    name: &str,
    upload: UploadContent,
    total: &mut usize,
    warnings: &mut Vec<String>,
) -> io::Result<Content> {
    let (kind, bytes) = match upload {
        UploadContent::Text(text) => (FileKind::Text, text.into_bytes()),
        UploadContent::Base64(text) => {
            let bytes = STANDARD.decode(text).map_err(|_| io::Error::other("its data is not valid base64"))?;
            (FileKind::of(&bytes), bytes)
        }
    };
    let within = |limit| match bytes.len() as u64 <= limit {
        true => Ok(bytes),
        false => Err(io::Error::other(format!("it is larger than {} KiB", limit >> 10))),
    };
    content(name, kind, within, total, warnings)
}

/// `bytes_within` gives the file's bytes, or fails if there are more than its argument.
fn content(
    name: &str,
    kind: FileKind,
    bytes_within: impl FnOnce(u64) -> io::Result<Vec<u8>>,
    total: &mut usize,
    warnings: &mut Vec<String>,
) -> io::Result<Content> {
    let read = |limit| {
        let bytes = bytes_within(limit)?;
        *total += bytes.len();
        if *total > MAX_MESSAGE_BYTES {
            return Err(io::Error::other(format!("one message takes at most {} MiB", MAX_MESSAGE_BYTES >> 20)));
        }
        Ok(bytes)
    };
    match kind {
        FileKind::Text => {
            let decoded = DecodedText::new(&read(MAX_TEXT_BYTES)?);
            warnings
                .extend(decoded.invalid.map(|invalid| format!("{name}: {invalid}. Such bytes are sent as \u{fffd}")));
            let note = decoded.invalid.map(|invalid| invalid_bytes_note(name, invalid)).unwrap_or_default();
            Ok(Content::Text(decoded.into_lf() + &note))
        }
        FileKind::Image(media_type) => Ok(media::image(media_type, &read(MAX_IMAGE_BYTES)?)),
        FileKind::Pdf => Ok(media::pdf(&read(MAX_PDF_BYTES)?)),
        FileKind::Binary => Err(io::Error::other("it is not text, a PDF, or a PNG, JPEG, GIF or WebP image")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_starts_a_word_and_may_be_quoted() {
        let found: Vec<_> = mentions("@a me@b.org (@c) @\"d e\" @'f g' @h\\ i\n@j @\"open @").collect();
        assert_eq!(found, ["a", "c)", "d e", "f g", "h i", "j"]);
    }
}
