//! This module finds `old_string` in a file. It tries an exact match first, and then more and more lenient ones.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::tools::files::text_file::split_ending;

/// The leniency says which differences a match ignores. Line endings are always ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leniency {
    Exact,
    /// Trailing spaces, and typographic quotes, dashes and spaces.
    Punctuation,
    /// Those, and the indentation of whole lines.
    Indentation,
    /// Within one line, the number of spaces between words that the edit only quotes.
    Spacing,
}

/// This error says why an edit could not be made.
#[derive(Debug, PartialEq, Eq)]
pub enum EditError {
    Empty,
    NoChange,
    Missing,
    /// The offsets are where each match starts.
    Ambiguous(Vec<usize>),
    TooLarge,
}

/// Returns the ranges of `text` to replace. They are in order, and there is at least one.
pub fn locate(text: &str, old: &str, new: &str, all: bool) -> Result<(Leniency, Vec<Range<usize>>), EditError> {
    if old.is_empty() {
        return Err(EditError::Empty);
    }
    if old == new {
        return Err(EditError::NoChange);
    }
    let is_one_phrase = !all && old == old.trim() && !old.contains('\n') && !new.contains('\n');
    let steps = [Leniency::Exact, Leniency::Punctuation, Leniency::Indentation];
    for leniency in steps.into_iter().chain(is_one_phrase.then_some(Leniency::Spacing)) {
        let needle = NormalizedText::new(old, leniency).text;
        // If the strings differ only in what this step ignores, the match must be exact.
        // Otherwise an edit that was already made would match again.
        if leniency != Leniency::Exact && (old.trim().is_empty() || needle == NormalizedText::new(new, leniency).text) {
            break;
        }
        match NormalizedText::new(text, leniency).find(&needle, all) {
            ranges if ranges.is_empty() => {}
            ranges if all || ranges.len() == 1 => return Ok((leniency, ranges)),
            ranges => return Err(EditError::Ambiguous(ranges.iter().map(|range| range.start).collect())),
        }
    }
    Err(EditError::Missing)
}

/// Maps a typographic character to one ASCII character, so that positions in a line stay comparable.
pub fn to_plain_punctuation(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        c => c,
    }
}

/// Splits a line into pieces that each normalize to one character: a character, or a run of ignored spaces.
pub fn units(line: &str, leniency: Leniency) -> impl Iterator<Item = &str> {
    let (mut rest, words) = (line, line.trim_start().len());
    std::iter::from_fn(move || {
        let is_forgiven = leniency == Leniency::Spacing && rest.len() < words;
        let spaces = if is_forgiven { rest.len() - rest.trim_start_matches(' ').len() } else { 0 };
        let unit;
        (unit, rest) = rest.split_at(spaces.max(rest.chars().next()?.len_utf8()));
        Some(unit)
    })
}

/// This is a copy of a text without the differences that a leniency ignores. It is only used for searching.
struct NormalizedText {
    text: String,
    /// Offsets in `text` and in the original that correspond, recorded wherever the distance between them changes.
    anchors: Vec<(usize, usize)>,
    /// Whole lines are matched by putting a line break at both ends of text and needle.
    whole_lines: bool,
}

impl NormalizedText {
    fn new(original: &str, leniency: Leniency) -> Self {
        let whole_lines = leniency == Leniency::Indentation;
        let mut normalized = Self { text: String::with_capacity(original.len() + 2), anchors: Vec::new(), whole_lines };
        normalized.text.extend(whole_lines.then_some('\n'));
        normalized.anchors.push((normalized.text.len(), 0));
        let mut start = 0;
        for line in original.split_inclusive('\n') {
            let (body, ending) = split_ending(line);
            match leniency {
                Leniency::Exact => normalized.text += body,
                Leniency::Punctuation | Leniency::Spacing => {
                    normalized.push(if ending.is_empty() { body } else { body.trim_end() }, start, leniency);
                }
                Leniency::Indentation => normalized.text.extend(body.trim().chars().map(to_plain_punctuation)),
            }
            start += line.len();
            if whole_lines || !ending.is_empty() {
                normalized.text.push('\n');
                normalized.anchor(start);
            }
        }
        normalized
    }

    fn push(&mut self, body: &str, mut start: usize, leniency: Leniency) {
        for unit in units(body, leniency) {
            self.text.extend(unit.chars().next().map(to_plain_punctuation));
            start += unit.len();
            self.anchor(start);
        }
    }

    fn anchor(&mut self, original: usize) {
        if self.anchors.last().is_none_or(|last| self.text.len() - last.0 != original - last.1) {
            self.anchors.push((self.text.len(), original));
        }
    }

    fn original(&self, offset: usize) -> usize {
        let (normalized, original) = self.anchors[self.anchors.partition_point(|anchor| anchor.0 <= offset) - 1];
        original + offset - normalized
    }

    fn find(&self, needle: &str, all: bool) -> Vec<Range<usize>> {
        let finder = Finder::new(needle);
        let find_from = |from: usize| finder.find(&self.text.as_bytes()[from..]).map(|at| from + at);
        let lead = usize::from(self.whole_lines);
        let mut starts: Vec<_> =
            std::iter::successors(find_from(0), |at| find_from(at + needle.len() - lead)).collect();
        if let (false, &[only]) = (all, starts.as_slice()) {
            // A second match may overlap the first.
            starts.extend(find_from(only + 1));
        }
        starts.into_iter().map(|at| self.original(at + lead)..self.original(at + needle.len())).collect()
    }
}
