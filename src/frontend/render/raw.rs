//! Streams an answer as the model wrote it, for a file, a pipe or `markdown = "raw"`.

use super::markdown::Fence;
use super::page::{OutputStyle, Page, Tone};

/// A word that is longer than this is not held back.
const MAX_WORD_BYTES: usize = 64;

/// This writer passes every character on. It holds an unfinished line of code, and on a screen an unfinished word, so
/// that nothing that is printed meanwhile lands inside them.
#[derive(Default)]
pub struct RawWriter {
    line: String,
    /// How many bytes of `line` are on the page.
    written: usize,
    fence: Option<Fence>,
}

impl RawWriter {
    pub fn write(&mut self, text: &str, page: &mut Page) {
        for piece in text.split_inclusive('\n') {
            self.line.push_str(piece);
            if piece.ends_with('\n') {
                self.write_held(page);
                let line = std::mem::take(&mut self.line);
                self.written = 0;
                self.fence = match self.fence {
                    Some(fence) => (!fence.is_closed_by(&line)).then_some(fence),
                    None => Fence::opened_by(line.trim()).map(|(fence, _)| fence),
                };
            } else if self.fence.is_none() {
                let held = self.held();
                let word = held.rsplit(char::is_whitespace).next().unwrap_or_default().len();
                let waits = page.style != OutputStyle::File && word <= MAX_WORD_BYTES;
                let ready = held.len() - if waits { word } else { 0 };
                page.write(Tone::Normal, &held[..ready]);
                self.written += ready;
            }
        }
    }

    pub fn held(&self) -> &str {
        &self.line[self.written..]
    }

    pub fn write_held(&mut self, page: &mut Page) {
        page.write(Tone::Normal, self.held());
        self.written = self.line.len();
    }

    /// Writes the held word if it ends a sentence.
    pub fn settle(&mut self, page: &mut Page) {
        if self.fence.is_none() && super::markdown::ends_sentence(self.held()) {
            self.write_held(page);
        }
    }
}
