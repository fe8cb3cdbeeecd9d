//! Lays out the live rows, each short enough never to wrap.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{InputRow, LiveRows};
use crate::frontend::render::{OutputStyle, Tone};

/// In a narrow window the label is dropped, so that the draft has at least this many columns.
const MIN_DRAFT_COLUMNS: usize = 12;

/// The live rows, rendered and ready to write.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct RenderedRows {
    /// The text and escape codes, which leave the cursor where the user types.
    pub bytes: String,
    pub count: usize,
}

pub fn lay_out(live: LiveRows, columns: usize, style: OutputStyle) -> RenderedRows {
    // The last column stays free, as terminals differ in what they do after filling it.
    let room = columns.saturating_sub(1);
    let input = live.input.filter(InputRow::is_shown);
    let mut rows = RenderedRows::default();
    if !live.detail.is_empty() {
        style.paint(&mut rows.bytes, Tone::Muted, &start(&format!("  {}", live.detail), room));
        rows.bytes.push('\n');
        rows.count += 1;
    }
    match input {
        None if live.label.is_empty() => return RenderedRows::default(),
        None => style.paint(&mut rows.bytes, Tone::Muted, &start(live.label, room)),
        Some(InputRow { prompt, draft, .. }) => {
            let mut room = room.saturating_sub(prompt.len());
            if !live.label.is_empty() && live.label.width() + MIN_DRAFT_COLUMNS < room {
                style.paint(&mut rows.bytes, Tone::Muted, live.label);
                rows.bytes.push(' ');
                room -= live.label.width() + 1;
            }
            let before = end(draft.before(), room - start(draft.after(), room / 3).width());
            let after = start(draft.after(), room.saturating_sub(before.width()));
            rows.bytes.extend([prompt, &before, &after]);
            if !after.is_empty() {
                rows.bytes.push_str(&format!("\x1b[{}D", after.width()));
            }
        }
    }
    rows.count += 1;
    rows
}

fn start(text: &str, room: usize) -> String {
    fitting(text.graphemes(true), room).concat()
}

fn end(text: &str, room: usize) -> String {
    fitting(text.graphemes(true).rev(), room).into_iter().rev().collect()
}

/// Returns as many graphemes as fit in `room` columns, with an ellipsis in place of the rest.
fn fitting<'a>(graphemes: impl Iterator<Item = &'a str>, room: usize) -> Vec<&'a str> {
    let (mut kept, mut used) = (Vec::new(), 0);
    for grapheme in graphemes {
        let shown = match grapheme {
            "\n" => "↵",
            "\t" => " ",
            other => other,
        };
        used += shown.width();
        kept.push(shown);
        if used > room {
            while used >= room
                && let Some(last) = kept.pop()
            {
                used -= last.width();
            }
            kept.extend((room > 0).then_some("…"));
            break;
        }
    }
    kept
}
