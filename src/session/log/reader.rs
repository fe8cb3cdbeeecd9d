//! Reads a log a line at a time, past any damage.

use std::io::{self, BufRead, BufReader, Read, Seek};

use super::Record;
use super::format::{Codec, Header, Versioned};
use crate::util::text::count;

/// A longer line counts as damaged.
const MAX_LINE_BYTES: u64 = 256 * 1024 * 1024;
const MAX_HEADER_BYTES: u64 = 16 * 1024;
const DAMAGED_LINES_NAMED: usize = 5;

/// What the first line says, where it can be read.
#[derive(Default)]
pub struct FirstLine {
    pub version: Option<u64>,
    pub header: Option<Header>,
}

pub fn opening(file: impl Read) -> io::Result<FirstLine> {
    let mut line = Vec::new();
    BufReader::with_capacity(512, file.take(MAX_HEADER_BYTES)).read_until(b'\n', &mut line)?;
    let line = trimmed(&line);
    let version = serde_json::from_slice(line).ok().map(|Versioned { version }| version);
    Ok(FirstLine { version, header: serde_json::from_slice(line).ok() })
}

/// The lines that were skipped.
#[derive(Debug, Default, PartialEq)]
pub struct Damage {
    count: usize,
    first_lines: Vec<usize>,
}

impl Damage {
    fn note(&mut self, line: usize) {
        self.count += 1;
        if self.first_lines.len() < DAMAGED_LINES_NAMED {
            self.first_lines.push(line);
        }
    }

    pub fn describe(&self) -> Option<String> {
        let lines = self.first_lines.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        let (plural, more) =
            (if self.count > 1 { "s" } else { "" }, if self.count > DAMAGED_LINES_NAMED { ", ..." } else { "" });
        (self.count > 0).then(|| format!("{} (line{plural} {lines}{more})", count(self.count, "damaged record")))
    }
}

/// Gives `each` every good record, with the line that it came from.
pub fn records(
    mut file: impl Read + Seek,
    codec: &mut Codec,
    mut each: impl FnMut(Record, &[u8]),
) -> io::Result<Damage> {
    file.rewind()?;
    let mut file = BufReader::with_capacity(64 * 1024, file);
    let (mut damage, mut line) = (Damage::default(), Vec::new());
    for number in 1.. {
        line.clear();
        match file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64 {
            0 => break,
            MAX_LINE_BYTES if !line.ends_with(b"\n") => drop(file.skip_until(b'\n')?),
            _ => {}
        }
        // A crash can leave a run of NULs where a line was, with a whole record right behind it.
        let hole = memchr::memrchr(0, &line);
        let text = trimmed(&line[hole.map_or(0, |last| last + 1)..]);
        let is_header = || number == 1 && serde_json::from_slice::<Versioned>(text).is_ok();
        let readable = text.is_empty() || is_header() || codec.decode(text).map(|record| each(record, text)).is_some();
        if hole.is_some() || !readable {
            damage.note(number);
        }
    }
    Ok(damage)
}

fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}
