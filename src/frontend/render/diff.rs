//! Shows unified diffs, whole or as only their changed lines. The words that differ within a line stand out.

use anstyle::Style;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::page::{Page, Span, Tone};
use super::visible;
use super::wrap::{WordWrapper, clipped};

/// Longer lines are not compared word by word, which takes quadratic time.
const MAX_COMPARED_BYTES: usize = 500;
/// The most columns shown of one changed line under a call.
const LINE_COLUMNS: usize = 400;

/// A unified diff, read into lines that know their place in the file.
pub struct DiffLines<'a>(Vec<DiffLine<'a>>);

struct DiffLine<'a> {
    text: &'a str,
    kind: DiffLineKind,
    /// The line's number: in the old file for a removed line, else in the new one.
    number: usize,
    /// The line that this one replaces, or is replaced by.
    partner: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DiffLineKind {
    FileName,
    /// A hunk's header, or a line of context.
    Unchanged,
    Removed,
    Added,
    /// Anything else, such as a note that the diff was cut.
    Note,
}

impl<'a> DiffLines<'a> {
    pub fn read(diff: &'a str) -> Self {
        use DiffLineKind::*;
        let (mut old, mut new) = (0..0, 0..0);
        let line = |text: &'a str| {
            let is_in_hunk = !old.is_empty() || !new.is_empty();
            let (kind, number) = match text.as_bytes() {
                [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] if !is_in_hunk => (FileName, None),
                [b'@', b'@', ..] => {
                    let mut ranges = text.split(' ').skip(1).map(|range| hunk_range(range).unwrap_or(0..0));
                    (old, new) = (ranges.next().unwrap_or(0..0), ranges.next().unwrap_or(0..0));
                    (Unchanged, None)
                }
                [b'-', ..] => (Removed, old.next()),
                [b'+', ..] => (Added, new.next()),
                [b' ', ..] | [] => (Unchanged, old.next().and(new.next())),
                [b'\\', ..] => (Unchanged, None),
                _ => {
                    (old, new) = (0..0, 0..0);
                    (Note, None)
                }
            };
            DiffLine { text, kind, number: number.unwrap_or(0), partner: None }
        };
        let mut lines: Vec<_> = diff.lines().map(line).collect();
        for change in lines.chunk_by_mut(|a, b| matches!((a.kind, b.kind), (Removed, Removed | Added) | (Added, Added)))
        {
            let (removed, added) = change.split_at_mut(change.partition_point(|line| line.kind == Removed));
            for (old, new) in removed.iter_mut().zip(added) {
                (old.partner, new.partner) = (Some(new.text), Some(old.text));
            }
        }
        Self(lines)
    }

    /// Such as `+3 -1`.
    pub fn counts(&self) -> String {
        let count = |kind, sign| {
            let lines = self.0.iter().filter(|line| line.kind == kind).count();
            (lines > 0).then(|| format!("{sign}{lines}"))
        };
        let counts = [count(DiffLineKind::Added, '+'), count(DiffLineKind::Removed, '-')];
        counts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Writes every line with no margin, so that the diff can be copied and applied.
    pub fn write_whole(&self, page: &mut Page) {
        page.end_line();
        for line in &self.0 {
            page.write_spans(&line.spans(page, usize::MAX));
            page.end_line();
        }
    }

    /// Writes at most `limit` of the changed lines, each after its number. Returns how many it left out.
    pub fn write_changes(&self, limit: usize, page: &mut Page) -> usize {
        let names_files = self.0.iter().filter(|line| line.kind == DiffLineKind::FileName).count() > 2;
        let is_shown = |line: &&DiffLine| match line.kind {
            DiffLineKind::Unchanged => false,
            DiffLineKind::FileName => names_files && !line.text.ends_with("/dev/null"),
            _ => true,
        };
        let mut lines: Vec<_> = self.0.iter().filter(is_shown).collect();
        lines.dedup_by_key(|line| line.file_name().ok_or(std::ptr::from_ref(*line)));
        // A note that one line is left out would take the place of that line.
        let hidden = lines.split_off(if lines.len() > limit + 1 { limit } else { lines.len() }).len();
        let digits = lines.iter().map(|line| line.number.to_string().len()).max().unwrap_or(0);
        for line in lines {
            page.end_line();
            match (line.kind, line.file_name()) {
                (_, Some(name)) => page.write(Tone::Normal, &format!("  {}", visible(name))),
                (DiffLineKind::Note, _) => page.write(Tone::Muted, &format!("  {}", visible(line.text))),
                _ => {
                    page.write(Tone::Muted, &format!("  {:>digits$} ", line.number));
                    let mut wrapper = WordWrapper::continuing(digits + "   +".len());
                    line.spans(page, LINE_COLUMNS).iter().for_each(|span| wrapper.push(span.style, &span.text, page));
                    wrapper.place_word(page);
                }
            }
        }
        page.end_line();
        hidden
    }
}

/// Reads `-7,3` or `+7`.
fn hunk_range(text: &str) -> Option<std::ops::Range<usize>> {
    let numbers = text.get(1..)?;
    let (start, length) = numbers.split_once(',').unwrap_or((numbers, "1"));
    let start: usize = start.parse().ok()?;
    Some(start..start.saturating_add(length.parse().ok()?))
}

impl DiffLine<'_> {
    fn file_name(&self) -> Option<&str> {
        let name = self.text.get(4..).filter(|_| self.kind == DiffLineKind::FileName)?;
        name.strip_prefix("a/").or(name.strip_prefix("b/")).or(Some(name))
    }

    fn spans(&self, page: &Page, columns: usize) -> Vec<Span> {
        let style = Style::from(match self.kind {
            DiffLineKind::FileName => Tone::Strong,
            DiffLineKind::Added => Tone::Good,
            DiffLineKind::Removed => Tone::Bad,
            DiffLineKind::Unchanged | DiffLineKind::Note => Tone::Muted,
        });
        let is_compared =
            |other: &&str| page.style.has_colour() && other.len().max(self.text.len()) <= MAX_COMPARED_BYTES;
        let marked = self.partner.filter(is_compared).and_then(|other| with_changes_marked(self.text, other, style));
        marked.unwrap_or_else(|| vec![Span::new(style, clipped(&visible(self.text), columns, "..."))])
    }
}

/// Returns `None` where the lines have so little in common that marking would be noise.
fn with_changes_marked(line: &str, other: &str, style: Style) -> Option<Vec<Span>> {
    let [words, others] = [line, other]
        .map(|line| line[1..].split_word_bounds().flat_map(|word| word.split_inclusive('.')).collect::<Vec<_>>());
    let (mut spans, mut shared) = (vec![Span::new(style, &line[..1])], 0);
    for op in capture_diff_slices(Algorithm::Myers, &words, &others) {
        let text = words[op.old_range()].concat();
        let is_shared = matches!(op, DiffOp::Equal { .. });
        shared += if is_shared { text.trim().len() } else { 0 };
        spans.push(Span::new(if is_shared { style } else { style.invert() }, visible(&text)));
    }
    (shared > 0 && shared * 3 >= line[1..].trim().len().max(other[1..].trim().len())).then_some(spans)
}

#[cfg(test)]
mod tests {
    use super::super::OutputStyle;
    use super::*;

    fn changes(diff: &str, colour: bool) -> String {
        let mut page = Page::new(OutputStyle::Screen { colour });
        DiffLines::read(diff).write_changes(9, &mut page);
        page.take()
    }

    #[test]
    fn changed_lines_have_their_numbers_and_a_removed_comment_is_no_header() {
        let diff = "@@ -8,3 +8,3 @@\n a\n--- comment\n b\n+c\n";
        assert_eq!(changes(diff, false), "   9 --- comment\n  10 +c\n");
        assert_eq!(DiffLines::read(diff).counts(), "+1 -1");
    }

    #[test]
    fn several_files_are_named() {
        let diff = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n--- /dev/null\n+++ b/y\n@@ -0,0 +1 @@\n+c\n";
        assert_eq!(changes(diff, false), "  x\n  1 -a\n  1 +b\n  y\n  1 +c\n");
    }

    #[test]
    fn only_the_changed_word_stands_out() {
        let shown = changes("@@ -1 +1 @@\n-return a - b\n+return a + b\n", true);
        assert!(shown.contains("+return a \x1b[0m\x1b[7m\x1b[32m+\x1b[0m"), "{shown:?}");
    }
}
