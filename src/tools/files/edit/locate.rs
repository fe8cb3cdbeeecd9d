//! Finds `old_string` in a file: exactly, else with more and more forgiven. Text is folded only to search it.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::tools::files::document::split_ending;

/// What a match forgives. Line endings never count.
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

#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    Empty,
    NoChange,
    Missing,
    /// With where each match starts.
    Ambiguous(Vec<usize>),
    TooLarge,
}

/// The places to replace, in order and at least one, as ranges of `text` itself.
pub fn locate(text: &str, old: &str, new: &str, all: bool) -> Result<(Leniency, Vec<Range<usize>>), Failure> {
    if old.is_empty() {
        return Err(Failure::Empty);
    }
    if old == new {
        return Err(Failure::NoChange);
    }
    let is_one_phrase = !all && old == old.trim() && !old.contains('\n') && !new.contains('\n');
    let steps = [Leniency::Exact, Leniency::Punctuation, Leniency::Indentation];
    for leniency in steps.into_iter().chain(is_one_phrase.then_some(Leniency::Spacing)) {
        let needle = Folded::new(old, leniency).text;
        // An edit of the very thing that is forgiven must be exact, or one already made would be made again.
        if leniency != Leniency::Exact && (old.trim().is_empty() || needle == Folded::new(new, leniency).text) {
            break;
        }
        match Folded::new(text, leniency).find(&needle, all) {
            places if places.is_empty() => {}
            places if all || places.len() == 1 => return Ok((leniency, places)),
            places => return Err(Failure::Ambiguous(places.iter().map(|place| place.start).collect())),
        }
    }
    Err(Failure::Missing)
}

/// One character for one, so that a folded line can be laid beside the real one.
fn plain(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        c => c,
    }
}

/// A line in the pieces that each fold to one character: a character, or a forgiven run of spaces.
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

struct Folded {
    text: String,
    /// Offsets in `text` and in the original that correspond, wherever the two fall out of step.
    anchors: Vec<(usize, usize)>,
    /// Whole lines are matched by putting a line break at both ends of text and needle.
    whole_lines: bool,
}

impl Folded {
    fn new(original: &str, leniency: Leniency) -> Self {
        let whole_lines = leniency == Leniency::Indentation;
        let mut folded = Self { text: String::with_capacity(original.len() + 2), anchors: Vec::new(), whole_lines };
        folded.text.extend(whole_lines.then_some('\n'));
        folded.anchors.push((folded.text.len(), 0));
        let mut start = 0;
        for line in original.split_inclusive('\n') {
            let (body, ending) = split_ending(line);
            match leniency {
                Leniency::Exact => folded.text += body,
                Leniency::Punctuation | Leniency::Spacing => {
                    folded.push(if ending.is_empty() { body } else { body.trim_end() }, start, leniency);
                }
                Leniency::Indentation => folded.text.extend(body.trim().chars().map(plain)),
            }
            start += line.len();
            if whole_lines || !ending.is_empty() {
                folded.text.push('\n');
                folded.anchor(start);
            }
        }
        folded
    }

    fn push(&mut self, body: &str, mut start: usize, leniency: Leniency) {
        for unit in units(body, leniency) {
            self.text.extend(unit.chars().next().map(plain));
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
        let (folded, original) = self.anchors[self.anchors.partition_point(|anchor| anchor.0 <= offset) - 1];
        original + offset - folded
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
