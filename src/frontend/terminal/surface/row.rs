//! Lays out the live rows, each short enough never to wrap.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{InputRow, LiveRows};
use crate::frontend::render::{OutputStyle, Tone, clipped};
use crate::frontend::terminal::tty::WindowSize;
use crate::util::text::{head, tail};

/// A taller draft scrolls, so that the conversation stays in view.
const MAX_DRAFT_ROWS: usize = 10;
const MAX_BYTES_PER_COLUMN: usize = 4;

/// The live rows, rendered and ready to write.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct RenderedRows {
    /// The text and escape codes, which leave the cursor where the user types.
    pub bytes: String,
    pub count: usize,
    /// How many of the rows are below the cursor.
    pub below_cursor: usize,
}

pub fn lay_out(live: LiveRows, size: WindowSize, style: OutputStyle) -> RenderedRows {
    // The last column stays free, as terminals differ in what they do after filling it.
    let room = size.columns.saturating_sub(1);
    let muted = |text: &str| {
        let mut row = String::new();
        style.paint(&mut row, Tone::Muted, &clipped(&text.replace('\t', " "), room, "…"));
        row
    };
    let mut rows = Vec::new();
    rows.extend((!live.detail.is_empty()).then(|| muted(&format!("  {}", live.detail))));
    rows.extend(split_styled(live.question, room));
    rows.extend((!live.label.is_empty()).then(|| muted(live.label)));

    let (mut below_cursor, mut to_cursor) = (0, String::new());
    if let Some(input) = live.input.filter(InputRow::is_shown) {
        let draft = DraftRows::new(input, room, MAX_DRAFT_ROWS.min(size.rows / 2).max(1));
        below_cursor = draft.rows.len() - 1 - draft.cursor_row;
        // Printing the row's start again finds the cursor's column even where terminals disagree on a width.
        if !input.draft.after().is_empty() {
            to_cursor = format!("{}\r{}", "\x1b[A".repeat(below_cursor), draft.before_cursor);
        }
        rows.extend(draft.rows);
    }
    // The cursor can't go back to a row that has left the window.
    rows.drain(..rows.len().saturating_sub(size.rows.saturating_sub(1).max(1)));
    RenderedRows { bytes: rows.join("\n") + &to_cursor, count: rows.len(), below_cursor }
}

/// The rows of a draft that are around its cursor.
struct DraftRows {
    rows: Vec<String>,
    cursor_row: usize,
    before_cursor: String,
}

impl DraftRows {
    fn new(InputRow { prompt, draft, .. }: InputRow, room: usize, most: usize) -> Self {
        let reach = (room + 1) * most * MAX_BYTES_PER_COLUMN;
        let mut rows = vec![String::new()];
        fill(&mut rows, &[prompt, tail(draft.before(), reach)].concat(), room);
        let (cursor_row, before_cursor) = (rows.len() - 1, rows[rows.len() - 1].clone());
        fill(&mut rows, head(draft.after(), reach), room);

        let first = cursor_row.saturating_sub(most / 2).min(rows.len().saturating_sub(most));
        let last = rows.len().min(first + most) - 1;
        for (edge, hides_more) in [(first, first > 0), (last, last + 1 < rows.len())] {
            if hides_more && edge != cursor_row {
                rows[edge] = "…".into();
            }
        }
        Self { rows: rows.drain(first..=last).collect(), cursor_row: cursor_row - first, before_cursor }
    }
}

/// Adds `text` to the last row, and starts a new row at each newline and at the edge.
fn fill(rows: &mut Vec<String>, text: &str, room: usize) {
    let mut row = rows.pop().unwrap_or_default();
    let mut used = row.width();
    for grapheme in text.graphemes(true).map(|grapheme| if grapheme == "\t" { " " } else { grapheme }) {
        if grapheme == "\n" || used + grapheme.width() > room {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        if grapheme != "\n" {
            row.push_str(grapheme);
            used += grapheme.width();
        }
    }
    rows.push(row);
}

/// Leaves out the characters of `line` that pass `room` columns, and keeps its style codes.
pub fn cut_styled(line: &str, room: usize) -> String {
    let (mut used, mut is_in_code) = (0, false);
    let mut kept = String::new();
    for c in line.chars() {
        if is_in_code || c == '\x1b' {
            is_in_code = c != 'm';
            kept.push(c);
            continue;
        }
        used += if c == '\t' { 8 - used % 8 } else { c.width().unwrap_or(0) };
        kept.extend((used <= room).then_some(c));
    }
    kept
}

/// Breaks `text` into rows of at most `room` columns, and keeps its style codes. Tabs become spaces.
pub fn split_styled(text: &str, room: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in text.lines() {
        let (mut row, mut used, mut is_in_code) = (String::new(), 0, false);
        for c in line.chars() {
            if is_in_code || c == '\x1b' {
                is_in_code = c != 'm';
                row.push(c);
                continue;
            }
            let (c, times) = if c == '\t' { (' ', 8 - used % 8) } else { (c, 1) };
            let width = c.width().unwrap_or(0);
            for _ in 0..times {
                if used + width > room {
                    rows.push(std::mem::take(&mut row));
                    used = 0;
                }
                row.push(c);
                used += width;
            }
        }
        rows.push(row);
    }
    rows
}
