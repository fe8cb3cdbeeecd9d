//! This module keeps the start and the end of a command's output, in bounded memory however much it prints.

use std::collections::VecDeque;
use std::io::{self, Write};

/// The spill file gets this much of the start, which is written as it arrives, and this much of the end, which stays
/// in memory until the command has finished.
pub const KEPT_HEAD: usize = 2 * 1024 * 1024;
pub const KEPT_TAIL: usize = 512 * 1024;
const SAVED_AT_ONCE: usize = 64 * 1024;
/// What the model gets of a longer output. Errors come last, so the end gets more.
const EXCERPT_HEAD: usize = 8_000;
const EXCERPT_TAIL: usize = 16_000;
const EXCERPT: usize = EXCERPT_HEAD + EXCERPT_TAIL;

/// A capture holds the start and the end of one command's output, and counts the rest.
pub struct OutputCapture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// This part of the start is not yet in the spill file. It is `None` if there will be no such file.
    unsaved: Option<Vec<u8>>,
    total: u64,
}

impl Default for OutputCapture {
    fn default() -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), unsaved: Some(Vec::new()), total: 0 }
    }
}

impl OutputCapture {
    pub fn push(&mut self, bytes: &[u8]) {
        let among_first = |count: usize| &bytes[..bytes.len().min((count as u64).saturating_sub(self.total) as usize)];
        self.head.extend(among_first(EXCERPT_HEAD));
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.extend(among_first(KEPT_HEAD));
        }
        self.total += bytes.len() as u64;

        let room = if self.unsaved.is_some() && !self.fits_excerpt() { KEPT_TAIL } else { EXCERPT };
        let latest = &bytes[bytes.len().saturating_sub(room)..];
        self.tail.drain(..(self.tail.len() + latest.len()).saturating_sub(room));
        self.tail.reserve_exact(room - self.tail.len());
        self.tail.extend(latest);
    }

    /// A capture of the same output that holds no more than an excerpt needs.
    pub fn shrunk(&self) -> Self {
        Self { head: self.head.clone(), tail: self.last(EXCERPT).into(), unsaved: None, total: self.total }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn fits_excerpt(&self) -> bool {
        self.total <= EXCERPT as u64
    }

    /// Bytes that the spill file will lack.
    pub fn lost(&self) -> u64 {
        self.total.saturating_sub((KEPT_HEAD + KEPT_TAIL) as u64)
    }

    /// The last `count` bytes, or as many as have been kept.
    pub fn last(&self, count: usize) -> Vec<u8> {
        self.tail.range(self.tail.len().saturating_sub(count)..).copied().collect()
    }

    /// The next piece of the spill file, once it is worth a write.
    pub fn take_piece(&mut self) -> Option<Vec<u8>> {
        self.unsaved.as_mut().filter(|unsaved| unsaved.len() >= SAVED_AT_ONCE).map(std::mem::take)
    }

    /// All of the output, or its start and end around a note of the cut that ends with `where_to_look`.
    pub fn excerpt(&self, where_to_look: &str) -> String {
        if self.fits_excerpt() {
            return printable(&self.last(EXCERPT));
        }
        let tail = self.last(EXCERPT_TAIL);
        let (head, tail) = (ending_cleanly(&self.head), starting_cleanly(&tail));
        let cut = self.total - (head.len() + tail.len()) as u64;
        let (head, tail) = (printable(head), printable(tail));
        format!("{}\n[{cut} of {} bytes cut here.{where_to_look}]\n{tail}", head.trim_end_matches('\n'), self.total)
    }

    /// What came after the first `seen` bytes, or as much of its end as an excerpt holds.
    pub fn since(&self, seen: u64) -> String {
        match self.total - seen {
            _ if seen == 0 => self.excerpt(""),
            fresh if fresh <= EXCERPT as u64 => printable(&self.last(fresh as usize)),
            fresh => {
                let tail = self.last(EXCERPT);
                let tail = starting_cleanly(&tail);
                format!("[{} of {fresh} bytes cut here.]\n{}", fresh - tail.len() as u64, printable(tail))
            }
        }
    }

    /// Writes the part of the spill file that `take_piece` has not returned.
    pub fn write_rest(&mut self, file: &mut impl Write) -> io::Result<()> {
        file.write_all(self.unsaved.as_deref().unwrap_or_default())?;
        if self.lost() > 0 {
            write!(file, "\n[{} bytes were not kept]\n", self.lost())?;
        }
        let after_head = (self.total - self.lost()).saturating_sub(KEPT_HEAD as u64) as usize;
        let tail = self.tail.make_contiguous();
        file.write_all(&tail[tail.len().saturating_sub(after_head)..])
    }
}

/// Output as text. Bytes that are no text shrink to `?`, so that binary output can't outgrow its limit.
pub fn printable(bytes: &[u8]) -> String {
    crate::util::text::decode_fragment(bytes).0.replace(['\0', char::REPLACEMENT_CHARACTER], "?")
}

/// Drops an incomplete character from the end.
pub fn whole_characters(bytes: &[u8]) -> &[u8] {
    let unfinished = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    &bytes[..bytes.len() - unfinished]
}

/// Cuts off what follows the last line break, unless that loses more than half.
fn ending_cleanly(bytes: &[u8]) -> &[u8] {
    memchr::memrchr(b'\n', bytes).filter(|at| *at > bytes.len() / 2).map_or(whole_characters(bytes), |at| &bytes[..=at])
}

/// Cuts off everything up to the first line break, unless that loses more than half.
pub fn starting_cleanly(bytes: &[u8]) -> &[u8] {
    let inside_character = bytes.iter().take(3).take_while(|byte| *byte & 0xc0 == 0x80).count();
    &bytes[memchr::memchr(b'\n', bytes).filter(|at| *at < bytes.len() / 2).map_or(inside_character, |at| at + 1)..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_spill_file_is_the_whole_output_or_its_true_start_and_end() {
        let kept = KEPT_HEAD + KEPT_TAIL;
        let bytes: Vec<_> = (0..kept + 70_000).map(|n| (n % 251) as u8).collect();
        for size in [EXCERPT + 1, KEPT_HEAD, KEPT_HEAD + 1, kept, kept + 1, bytes.len()] {
            let (output, mut capture, mut file) = (&bytes[..size], OutputCapture::default(), Vec::new());
            for chunk in output.chunks(9_999) {
                capture.push(chunk);
                file.extend(capture.take_piece().unwrap_or_default());
            }
            capture.write_rest(&mut file).unwrap();
            if size <= kept {
                assert!(file == output, "{size}");
            } else {
                let note = format!("\n[{} bytes were not kept]\n", size - kept);
                assert!(
                    file == [&output[..KEPT_HEAD], note.as_bytes(), &output[size - KEPT_TAIL..]].concat(),
                    "{size}"
                );
            }
        }
    }

    proptest! {
        #[test]
        fn the_excerpt_is_the_true_start_and_end(chars in 0..40_000_usize, chunk in 1..70_000_usize) {
            let text: String = (0..chars).map(|n| ['a', 'é', '語', '🦀', 'z'][n % 5]).collect();
            let (before, after) = text.as_bytes().split_at(text.len() / 3);
            let mut capture = OutputCapture::default();
            before.chunks(chunk).for_each(|bytes| capture.push(bytes));
            capture = capture.shrunk();
            after.chunks(chunk).for_each(|bytes| capture.push(bytes));

            let excerpt = capture.excerpt("");
            if let [head, note, tail] = excerpt.lines().collect::<Vec<_>>()[..] {
                prop_assert!(text.starts_with(head) && text.ends_with(tail));
                prop_assert!(head.len() + tail.len() > EXCERPT - 8);
                let cut = text.len() - head.len() - tail.len();
                prop_assert_eq!(note, format!("[{cut} of {} bytes cut here.]", text.len()));
            } else {
                prop_assert_eq!(excerpt, text);
            }
        }
    }
}
