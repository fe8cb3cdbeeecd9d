//! The start and the end of a command's output, in bounded memory however much it prints.

use std::collections::VecDeque;
use std::io::{self, Write};

/// Kept for the spill file. Errors come last, so the end gets more.
pub const KEPT_HEAD: usize = 512 * 1024;
pub const KEPT_TAIL: usize = 1024 * 1024;
/// What the model gets of a longer output.
const EXCERPT_HEAD: usize = 8_000;
const EXCERPT_TAIL: usize = 16_000;

pub struct Capture {
    head: Vec<u8>,
    /// What came after `head` was full, or the last of it.
    tail: VecDeque<u8>,
    head_room: usize,
    tail_room: usize,
    total: u64,
}

impl Default for Capture {
    fn default() -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), head_room: KEPT_HEAD, tail_room: KEPT_TAIL, total: 0 }
    }
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (start, rest) = bytes.split_at(bytes.len().min(self.head_room - self.head.len()));
        self.head.extend_from_slice(start);
        let rest = &rest[rest.len().saturating_sub(self.tail_room)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(self.tail_room));
        if !rest.is_empty() {
            self.tail.reserve_exact(self.tail_room - self.tail.len());
            self.tail.extend(rest);
        }
    }

    /// A capture of the same output that holds no more than an excerpt needs.
    pub fn shrunk(&self) -> Self {
        let mut small = Self { head_room: EXCERPT_HEAD, tail_room: EXCERPT_TAIL, ..Self::default() };
        let (older, newer) = self.tail.as_slices();
        [&self.head, older, newer].into_iter().for_each(|part| small.push(part));
        Self { total: self.total, ..small }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn fits_excerpt(&self) -> bool {
        self.total <= (EXCERPT_HEAD + EXCERPT_TAIL) as u64
    }

    /// Bytes that are neither in the start nor in the end.
    pub fn lost(&self) -> u64 {
        self.total - (self.head.len() + self.tail.len()) as u64
    }

    /// The last `count` bytes, or as many as have been kept in one piece.
    pub fn last(&self, count: usize) -> Vec<u8> {
        let from_tail = count.min(self.tail.len());
        let from_head = if self.lost() == 0 { (count - from_tail).min(self.head.len()) } else { 0 };
        let mut bytes = self.head[self.head.len() - from_head..].to_vec();
        bytes.extend(self.tail.range(self.tail.len() - from_tail..));
        bytes
    }

    /// All of the output, or its start and end around a note of the cut that ends with `where_to_look`.
    pub fn excerpt(&self, where_to_look: &str) -> String {
        if self.fits_excerpt() {
            return printable(&self.last(EXCERPT_HEAD + EXCERPT_TAIL));
        }
        let tail = self.last(EXCERPT_TAIL);
        let (head, tail) = (ending_cleanly(&self.head[..EXCERPT_HEAD]), starting_cleanly(&tail));
        let cut = self.total - (head.len() + tail.len()) as u64;
        let (head, tail) = (printable(head), printable(tail));
        format!("{}\n[{cut} of {} bytes cut here.{where_to_look}]\n{tail}", head.trim_end_matches('\n'), self.total)
    }

    pub fn write_to(&self, file: &mut impl Write) -> io::Result<()> {
        file.write_all(&self.head)?;
        if self.lost() > 0 {
            write!(file, "\n[{} bytes were not kept]\n", self.lost())?;
        }
        let (older, newer) = self.tail.as_slices();
        file.write_all(older)?;
        file.write_all(newer)
    }
}

/// Output as text. Bytes that are no text shrink to `?`, so that binary output can't outgrow its limit.
pub fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(['\0', char::REPLACEMENT_CHARACTER], "?")
}

/// Without the bytes of a character that is still to be finished.
pub fn whole_characters(bytes: &[u8]) -> &[u8] {
    let unfinished = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    &bytes[..bytes.len() - unfinished]
}

/// Up to the last line break, unless that loses more than half.
fn ending_cleanly(bytes: &[u8]) -> &[u8] {
    memchr::memrchr(b'\n', bytes).filter(|at| *at > bytes.len() / 2).map_or(whole_characters(bytes), |at| &bytes[..=at])
}

/// From after the first line break, unless that loses more than half.
pub fn starting_cleanly(bytes: &[u8]) -> &[u8] {
    let inside_character = bytes.iter().take(3).take_while(|byte| *byte & 0xc0 == 0x80).count();
    &bytes[memchr::memchr(b'\n', bytes).filter(|at| *at < bytes.len() / 2).map_or(inside_character, |at| at + 1)..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_excerpt_is_the_true_start_and_end(chars in 0..40_000_usize, chunk in 1..70_000_usize) {
            let text: String = (0..chars).map(|n| ['a', 'é', '語', '🦀', 'z'][n % 5]).collect();
            let (before, after) = text.as_bytes().split_at(text.len() / 3);
            let mut capture = Capture::default();
            before.chunks(chunk).for_each(|bytes| capture.push(bytes));
            capture = capture.shrunk();
            after.chunks(chunk).for_each(|bytes| capture.push(bytes));

            let excerpt = capture.excerpt("");
            if let [head, note, tail] = excerpt.lines().collect::<Vec<_>>()[..] {
                prop_assert!(text.starts_with(head) && text.ends_with(tail));
                prop_assert!(head.len() + tail.len() > EXCERPT_HEAD + EXCERPT_TAIL - 8);
                let cut = text.len() - head.len() - tail.len();
                prop_assert_eq!(note, format!("[{cut} of {} bytes cut here.]", text.len()));
            } else {
                prop_assert_eq!(excerpt, text);
            }
        }
    }
}
