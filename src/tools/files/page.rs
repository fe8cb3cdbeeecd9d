//! This module takes a limited number of lines from a text of any size.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::text_file::split_ending;
use crate::util::text::{self, InvalidBytes};

pub const MAX_LINES: usize = 2000;
/// The first line of a page may fill it, so that a longer line can still be read.
const MAX_LINE_BYTES: usize = 2000;

/// A page is the consecutive lines that one `read` call returns.
pub struct LinePage {
    pub text: String,
    /// Line numbers, from 1. Empty, just after the last line, if the text ends before the offset.
    pub lines: Range<usize>,
    /// The runs of lines that were not cut.
    pub whole: Vec<Range<usize>>,
    /// Whether the text goes on after this page.
    pub more: bool,
    pub invalid: Option<InvalidBytes>,
}

/// This says which lines a call wants, and in what form.
#[derive(Clone, Copy)]
pub struct PageRequest {
    /// The first line, from 1.
    pub offset: usize,
    pub limit: usize,
    pub line_numbers: bool,
    pub max_bytes: usize,
}

impl LinePage {
    pub fn take(mut reader: impl BufRead, request: PageRequest) -> io::Result<Self> {
        let PageRequest { offset, limit, line_numbers, max_bytes } = request;
        let mut first = 1;
        while first < offset && reader.skip_until(b'\n')? > 0 {
            first += 1;
        }
        let mut page = Self { text: String::new(), lines: first..first, whole: Vec::new(), more: false, invalid: None };
        let mut bytes = Vec::new();
        while !reader.fill_buf()?.is_empty() {
            bytes.clear();
            let room = if page.lines.is_empty() { max_bytes } else { MAX_LINE_BYTES };
            reader.by_ref().take((room + "\r\n".len()) as u64).read_until(b'\n', &mut bytes)?;
            let (line, had_errors) = text::decode_fragment(&bytes);
            let (body, ending) = split_ending(&line);
            let kept = text::head(body, room);
            if page.lines.len() == limit.min(MAX_LINES) || page.text.len() + kept.len() > max_bytes {
                page.more = true;
                break;
            }
            // A character that the size limit split is an error too, but it lies beyond what is kept.
            if had_errors && kept.contains(char::REPLACEMENT_CHARACTER) {
                page.invalid.get_or_insert(InvalidBytes { line: page.lines.end, encoding: "UTF-8" });
            }
            if line_numbers {
                page.text += &format!("{}\t", page.lines.end);
            }
            page.push(kept, kept.len() == body.len(), !ending.is_empty());
            if ending.is_empty() {
                reader.skip_until(b'\n')?;
            }
        }
        Ok(page)
    }

    fn push(&mut self, line: &str, is_whole: bool, has_ending: bool) {
        let number = self.lines.end;
        self.lines.end += 1;
        self.text += line;
        if !is_whole {
            let advice = if number == self.lines.start { "use bash".into() } else { format!("read offset={number}") };
            self.text += &format!(" [line cut; for more of it, {advice}]\n");
            return;
        }
        self.text.extend(has_ending.then_some('\n'));
        match self.whole.last_mut() {
            Some(run) if run.end == number => run.end += 1,
            _ => self.whole.push(number..number + 1),
        }
    }
}
