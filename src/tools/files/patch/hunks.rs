//! This module places the hunks of a patch in a text and makes their changes. Lines that a hunk keeps stay as the
//! file has them.

use std::ops::Range;

use super::syntax::{Hunk, LineChange};
use crate::tools::files::edit::{nearest_lines, to_plain_punctuation};
use crate::tools::files::text_file::{Replacement, split_ending, unescape_tags};

/// This error says why a hunk, counted from 1, can't be placed. It is worded for the model.
#[derive(Debug, thiserror::Error)]
pub enum HunkError {
    #[error("the lines of hunk {0} were not found. Copy them exactly from the file. Nearest are {1}")]
    Missing(usize, String),
    #[error("hunk {0} fits in several places. Give more lines around the change, and keep the hunks in order.")]
    Ambiguous(usize),
    #[error("the `@@` line of hunk {0} was not found, and the hunk has no other line to be placed by.")]
    NoAnchor(usize),
    #[error("hunk {0} overlaps another. Join the two.")]
    Overlap(usize),
}

/// Each form ignores more than the one before, and is tried only if that found nothing.
const FORMS: [fn(&str) -> String; 3] = [
    str::to_owned,
    |line| line.trim_end().to_owned(),
    |line| unescape_tags(line.trim()).chars().map(to_plain_punctuation).collect(),
];

/// Returns the patched text and where it was changed.
pub fn apply(text: &str, hunks: &[Hunk]) -> Result<(String, Vec<Replacement>), HunkError> {
    let usual_ending = if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" };
    let lacks_last_ending = !text.is_empty() && !text.ends_with('\n');
    let ended = if lacks_last_ending { [text, usual_ending].concat() } else { text.to_owned() };
    let lines: Vec<_> = ended.split_inclusive('\n').collect();

    let (mut patched, mut replacements) = (String::with_capacity(text.len()), Vec::<Replacement>::new());
    let (mut next, mut offset) = (0, 0);
    for (number, hunk, range) in place_all(text, hunks)? {
        let before = lines.get(next..range.start).ok_or(HunkError::Overlap(number))?.concat();
        patched += &before;
        offset += before.len();
        next = range.start;
        for (kind, line) in &hunk.lines {
            let (old_start, new_start) = (offset, patched.len());
            match kind {
                LineChange::Kept => patched += lines[next],
                LineChange::Removed => {}
                LineChange::Added => {
                    let neighbour = lines.get(next.saturating_sub(1));
                    patched.extend([line.as_str(), neighbour.map_or(usual_ending, |line| split_ending(line).1)]);
                }
            }
            if *kind != LineChange::Added {
                offset += lines[next].len();
                next += 1;
            }
            match replacements.last_mut() {
                _ if *kind == LineChange::Kept => {}
                Some(last) if last.old.end == old_start => (last.old.end, last.new.end) = (offset, patched.len()),
                _ => replacements.push(Replacement { old: old_start..offset, new: new_start..patched.len() }),
            }
        }
    }
    patched += &ended[offset..];
    if lacks_last_ending {
        patched.truncate(split_ending(&patched).0.len());
        if let Some(last) = replacements.last_mut().filter(|last| last.old.end == ended.len()) {
            // The line break before the last change is what comes or goes, so the change starts there.
            let line_break = split_ending(&ended[..last.old.start]).1.len();
            *last = Replacement {
                old: last.old.start - line_break..text.len(),
                new: last.new.start - line_break..patched.len(),
            };
        }
    }
    Ok((patched, replacements))
}

/// A hunk with its number, and the lines of the text that it replaces.
type PlacedHunk<'a> = (usize, &'a Hunk, Range<usize>);

/// Returns each hunk that changes something with its number and its lines in the text, in the order of the text.
fn place_all<'a>(text: &str, hunks: &'a [Hunk]) -> Result<Vec<PlacedHunk<'a>>, HunkError> {
    let file = LineFinder { text, forms: FORMS.map(|form| text.lines().map(form).collect()) };
    let (mut placed, mut from) = (Vec::new(), 0);
    for (hunk, number) in hunks.iter().zip(1..) {
        let start = file.place(hunk, number, from)?;
        from = start + hunk.old_lines().len();
        placed.extend(hunk.is_change().then_some((number, hunk, start..from)));
    }
    placed.sort_by_key(|(_, _, range)| (range.start, range.end));
    Ok(placed)
}

/// This holds the lines of a text in each of the `FORMS`.
struct LineFinder<'a> {
    text: &'a str,
    forms: [Vec<String>; FORMS.len()],
}

impl LineFinder<'_> {
    /// As in the vendor's own tool, the first match after the anchors and the previous hunk is the place. If there is
    /// none, a match anywhere will do, provided that it is the only one.
    fn place(&self, hunk: &Hunk, number: usize, previous_end: usize) -> Result<usize, HunkError> {
        let (old, length) = (hunk.old_lines(), self.forms[0].len());
        let after = |from: usize, anchor: &String| Some(self.starts(&[anchor], from, true).first()? + 1);
        let anchored = |from: usize| hunk.anchors.iter().try_fold(from, after);
        // The anchor of a second hunk in one function lies before the first hunk.
        let from = anchored(previous_end).or_else(|| anchored(0).map(|from| from.max(previous_end)));
        if old.is_empty() {
            let appends = hunk.anchors.is_empty() || hunk.ends_file;
            return if appends { Ok(length) } else { from.ok_or(HunkError::NoAnchor(number)) };
        }
        let at_end = hunk.ends_file.then(|| length.saturating_sub(old.len()));
        // A hunk may repeat its anchor as its first line.
        let repeats_anchor = hunk.anchors.last().is_some_and(|anchor| anchor == old[0].trim());
        let from = from.map(|from| from.saturating_sub(repeats_anchor.into()));
        let in_order = at_end.into_iter().chain(from).find_map(|from| self.starts(&old, from, false).first().copied());
        in_order.map_or_else(
            || match self.starts(&old, 0, false)[..] {
                [] => Err(HunkError::Missing(number, nearest_lines(self.text, &old))),
                [only] => Ok(only),
                _ => Err(HunkError::Ambiguous(number)),
            },
            Ok,
        )
    }

    /// Returns the first two places from line `from` on where `wanted` starts, in the strictest form that has any.
    /// With `loosely`, only the last form is used.
    fn starts(&self, wanted: &[&str], from: usize, loosely: bool) -> Vec<usize> {
        let forms = FORMS.iter().zip(&self.forms).skip(if loosely { FORMS.len() - 1 } else { 0 });
        let mut found = forms.map(|(form, lines)| {
            let wanted: Vec<_> = wanted.iter().map(|line| form(line)).collect();
            let windows = lines.windows(wanted.len()).enumerate().skip(from);
            windows.filter(|(_, window)| *window == wanted).map(|(start, _)| start).take(2).collect::<Vec<_>>()
        });
        found.find(|starts| !starts.is_empty()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_replacements_lead_from_the_old_text_to_the_new(
            kinds in prop::collection::vec(prop::sample::select(vec![' ', '-', '+']), 1..7),
            ending in prop::sample::select(vec!["\n", "\r\n"]),
            has_last_ending: bool,
        ) {
            let kind = |sign| match sign { ' ' => LineChange::Kept, '-' => LineChange::Removed, _ => LineChange::Added };
            let lines = kinds.iter().enumerate().map(|(number, sign)| (kind(*sign), format!("é{number}"))).collect();
            let hunk = Hunk { lines, ..Hunk::default() };
            let join = |lines: Vec<&str>| [vec!["a", "b"], lines].concat().join(ending) + if has_last_ending { ending } else { "" };
            let (old, new) = (join(hunk.old_lines()), join(hunk.new_lines()));

            let (patched, replacements) = apply(&old, &[hunk]).unwrap();
            prop_assert_eq!(&patched, &new);
            let mut rebuilt = old;
            for replacement in replacements.into_iter().rev() {
                rebuilt.replace_range(replacement.old, &new[replacement.new]);
            }
            prop_assert_eq!(rebuilt, new);
        }
    }
}
