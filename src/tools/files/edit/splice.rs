//! This module puts `new_string` into the text. What it shares with `old_string` keeps the file's own characters.

use std::borrow::Cow;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, capture_diff_slices_deadline};

use super::locate::{Leniency, units};
use crate::tools::files::text_file::{Replacement, split_ending};

const ALIGN_TIMEOUT: Duration = Duration::from_millis(200);

/// Returns the edited text and where it was changed.
/// It returns `None` if a match differs from `old` by more than one uniform shift of indentation.
pub fn splice(
    text: &str,
    ranges: &[Range<usize>],
    old: &str,
    new: &str,
    leniency: Leniency,
) -> Option<(String, Vec<Replacement>)> {
    let whole_lines = leniency == Leniency::Indentation;
    let lines = AlignedLines::new(old, new, leniency);
    let mut endings = LineEndings { text, line_break: 0 };
    let mut edited = String::with_capacity(text.len());
    let mut copied = 0;
    let mut replacements = Vec::with_capacity(ranges.len());
    for range in ranges {
        let mut found = &text[range.clone()];
        if whole_lines && !old.ends_with('\n') {
            found = split_ending(found).0;
        }
        edited += &text[copied..range.start];
        copied = range.start + found.len();
        let start = edited.len();
        let mut real: Vec<_> = found.split_inclusive('\n').map(split_ending).collect();
        real.resize(lines.old.len(), ("", ""));
        let shift = if whole_lines { IndentShift::between(&lines.old, &real)? } else { IndentShift::default() };
        let ending = endings.around(copied);
        lines.write(&real, shift, ending, &mut edited)?;
        // The file lacks the final line break that both strings have, and stays so.
        if old.ends_with('\n') && !found.ends_with('\n') && new.ends_with('\n') {
            edited.truncate(start + split_ending(&edited[start..]).0.len());
        }
        replacements.push(Replacement { old: range.start..copied, new: start..edited.len() });
    }
    Some((edited + &text[copied..], replacements))
}

/// These are the lines of `old_string` and `new_string`, paired up by a diff.
struct AlignedLines<'a> {
    old: Vec<&'a str>,
    /// Each with the old line that it keeps or rewrites, if any.
    new: Vec<(&'a str, Option<usize>)>,
    leniency: Leniency,
}

impl<'a> AlignedLines<'a> {
    fn new(old: &'a str, new: &'a str, leniency: Leniency) -> Self {
        let (old, new): (Vec<_>, Vec<_>) = (old.split('\n').collect(), new.split('\n').collect());
        let deadline = Some(Instant::now() + ALIGN_TIMEOUT);
        let sources = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline)
            .into_iter()
            .flat_map(|op| op.old_range().map(Some).chain(std::iter::repeat(None)).take(op.new_range().len()));
        Self { new: new.iter().copied().zip(sources).collect(), old, leniency }
    }

    /// `real` is the file's own version of each old line, with its ending. `after` ends the last one.
    fn write(&self, real: &[(&str, &str)], shift: IndentShift, after: &str, out: &mut String) -> Option<()> {
        let ending_of = |line: usize| Some(real[line].1).filter(|ending| !ending.is_empty());
        let mut ending = ending_of(0).unwrap_or(after);
        for (index, &(line, source)) in self.new.iter().enumerate() {
            if index > 0 {
                *out += ending;
            }
            match source {
                None => *out += &shift.apply(line)?,
                Some(source) if self.old[source] == line => *out += real[source].0,
                Some(source) => {
                    *out +=
                        &rewrite(real[source].0, &shift.apply(self.old[source])?, &shift.apply(line)?, self.leniency)?;
                }
            }
            if let Some(source) = source {
                ending = ending_of(source).unwrap_or(after);
            }
        }
        Some(())
    }
}

/// `new`, but with the start and the end that it shares with `old` taken from `real`, quotes and spaces and all.
/// `None` if that would change spaces which `old` has wrong.
fn rewrite<'a>(real: &str, old: &str, new: &'a str, leniency: Leniency) -> Option<Cow<'a, str>> {
    let (real, old) = (real.trim_end(), old.trim_end());
    let length = |line| units(line, leniency).count();
    if real == old || length(real) != length(old) {
        return (leniency != Leniency::Spacing).then_some(new.into());
    }
    let [real, old, new] = [real, old, new].map(|line| units(line, leniency).collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let changed = start..old.len() - end;
    (leniency != Leniency::Spacing || real[changed.clone()] == old[changed.clone()])
        .then(|| [&real[..start], &new[start..new.len() - end], &real[changed.end..]].concat().concat().into())
}

/// A shift is the indentation that the model left off every line, or added to it.
#[derive(Clone, Copy, Default)]
struct IndentShift<'a> {
    add: &'a str,
    remove: &'a str,
}

impl<'a> IndentShift<'a> {
    fn between(old: &[&'a str], real: &[(&'a str, &str)]) -> Option<Self> {
        let indent = |line: &'a str| &line[..line.len() - line.trim_start().len()];
        let filled = old.iter().zip(real).filter(|(old, _)| !old.trim().is_empty());
        let mut indents = filled.map(|(old, real)| (indent(old), indent(real.0)));
        let (old, real) = indents.next()?;
        let shift = match real.strip_suffix(old) {
            Some(add) => Self { add, remove: "" },
            None => Self { add: "", remove: old.strip_suffix(real)? },
        };
        let fits = |old: &str, real: &str| {
            old.strip_prefix(shift.remove).is_some_and(|rest| real.strip_prefix(shift.add) == Some(rest))
        };
        indents.all(|(old, real)| fits(old, real)).then_some(shift)
    }

    fn apply(self, line: &str) -> Option<Cow<'_, str>> {
        if line.trim().is_empty() {
            return Some(line.into());
        }
        let rest = line.strip_prefix(self.remove)?;
        Some(if self.add.is_empty() { rest.into() } else { [self.add, rest].concat().into() })
    }
}

/// This finds the line ending in use at increasing offsets, in one pass however long the lines are.
struct LineEndings<'a> {
    text: &'a str,
    /// The offset just after the line break that was found last.
    line_break: usize,
}

impl LineEndings<'_> {
    fn around(&mut self, offset: usize) -> &'static str {
        // A match that ends with its line break is on that line, not the next.
        let (bytes, from) = (self.text.as_bytes(), offset.saturating_sub(1));
        if self.line_break <= from {
            let next = memchr::memchr(b'\n', &bytes[from..]).map(|at| from + at);
            match next {
                Some(at) => self.line_break = at + 1,
                // The last line has no ending and follows the one before, as will every later match.
                None => {
                    self.text = &self.text[..memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)];
                    self.line_break = usize::MAX;
                }
            }
        }
        if self.text[..self.line_break.min(self.text.len())].ends_with("\r\n") { "\r\n" } else { "\n" }
    }
}
