//! Draws on a terminal that understands escape codes. Finished rows are never touched.

use super::column::CursorColumn;
use super::row::{self, RenderedRows};
use super::{LiveRows, StreamState, Surface};
use crate::frontend::render::OutputStyle;
use crate::frontend::terminal::tty::WindowSize;

const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// A [`Surface`] that erases and redraws the live rows with ANSI escape codes.
pub struct AnsiSurface {
    style: OutputStyle,
    size: WindowSize,
    /// The cursor's position at the end of the conversation.
    column: CursorColumn,
    /// Text that is held back until its line ends. Its width is uncertain, so after drawing the live rows we could not
    /// move the cursor back to continue it.
    held: String,
    /// Whether we ended the line early to draw the live rows, in which case its own newline is skipped.
    ended_early: bool,
    /// The text that is shown after the end of the conversation, and that may still change.
    tail: String,
    shown: RenderedRows,
    /// How many rows are drawn below the one on which the conversation ends.
    rows_below: usize,
}

impl AnsiSurface {
    pub fn new(style: OutputStyle, size: WindowSize) -> Self {
        Self {
            style,
            size,
            column: CursorColumn::Start,
            held: String::new(),
            ended_early: false,
            tail: String::new(),
            shown: RenderedRows::default(),
            rows_below: 0,
        }
    }

    /// Removes and returns the part of the held text that can be printed now.
    fn take_printable(&mut self, keep_column: bool) -> String {
        if !self.held.is_empty() && std::mem::take(&mut self.ended_early) && self.held.starts_with('\n') {
            self.held.remove(0);
        }
        let line = self.held.rfind('\n').map_or(0, |newline| newline + 1);
        if line > 0 {
            self.column = CursorColumn::Start;
        }
        let known = line + self.column.advance(&self.held[line..], self.size.columns);
        let rest = &self.held[known..];
        let waits = keep_column || row::cut_styled(rest, self.column.room(self.size.columns)) == rest;
        if !rest.is_empty() && (!waits || self.column == CursorColumn::Unknown) {
            self.column = CursorColumn::Unknown;
            return std::mem::take(&mut self.held);
        }
        self.held.drain(..known).collect()
    }

    /// The held text and the preview, cut to what the window can show above `rows` live rows.
    fn tail(&self, preview: &str, rows: usize) -> String {
        if self.column == CursorColumn::Unknown {
            return String::new();
        }
        let text = [&self.held, preview.trim_end_matches('\n')].concat();
        let rooms = [self.column].into_iter().chain(std::iter::repeat(CursorColumn::Start));
        let lines = text.split('\n').zip(rooms).take(self.size.rows.saturating_sub(rows));
        lines.map(|(line, column)| row::cut_styled(line, column.room(self.size.columns))).collect::<Vec<_>>().join("\n")
    }

    /// Whether `tail` surely stays on the row on which the conversation ends.
    fn is_on_one_row(&self, tail: &str) -> bool {
        !tail.contains('\n') && { self.column }.advance(tail, self.size.columns) == tail.len()
    }

    /// Removes the tail and the live rows. `column` is where the conversation ended when they were drawn.
    fn erase(&self, column: CursorColumn) -> String {
        if self.shown.count == 0 && self.tail.is_empty() {
            return String::new();
        }
        let (down, up) = ("\x1b[B".repeat(self.shown.below_cursor), "\r\x1b[K\x1b[A".repeat(self.rows_below));
        [down, up, column.return_codes(self.size.columns)].concat()
    }

    fn end_line(&mut self, out: &mut String) {
        if self.column != CursorColumn::Start {
            out.push('\n');
            (self.column, self.ended_early) = (CursorColumn::Start, true);
        }
    }
}

impl Surface for AnsiSurface {
    fn update(&mut self, text: &str, live: LiveRows, stream: StreamState) -> String {
        let column = self.column;
        let can_append = self.shown.count == 0 && self.is_on_one_row(&self.tail);
        self.held.push_str(text);
        let text = self.take_printable(live.show_while_streaming);
        let has_room = match stream {
            StreamState::Streaming => live.show_while_streaming,
            StreamState::Stalled => live.show_while_streaming || self.column != CursorColumn::Unknown,
            StreamState::Idle => true,
        };
        let rows = if has_room { row::lay_out(live, self.size, self.style) } else { RenderedRows::default() };
        let tail = self.tail(live.preview, rows.count);
        if text.is_empty() && rows == self.shown && tail == self.tail {
            return text;
        }
        // Nearly always a stream only adds to the word that was shown, which then need not be erased.
        if can_append
            && rows.count == 0
            && self.is_on_one_row(&tail)
            && let Some(added) = [text.as_str(), &tail].concat().strip_prefix(&self.tail)
        {
            (self.tail, self.rows_below) = (tail, 0);
            return added.to_owned();
        }

        let mut out = self.erase(column) + &text;
        if rows.count > 0 && self.column == CursorColumn::Unknown {
            self.end_line(&mut out);
        }
        let needs_new_row = rows.count > 0 && (self.column != CursorColumn::Start || !tail.is_empty());
        let new_row = if needs_new_row { "\n" } else { "" };
        match tail.is_empty() {
            true if rows.count == 0 => {}
            true => out.extend([new_row, WRAP_OFF, &rows.bytes, WRAP_ON]),
            false => out.extend([WRAP_OFF, &tail, new_row, &rows.bytes, WRAP_ON]),
        }
        self.rows_below = tail.matches('\n').count() + new_row.len() + rows.count.saturating_sub(1);
        (self.tail, self.shown) = (tail, rows);
        out
    }

    fn release(&mut self) -> String {
        let mut out = self.erase(self.column);
        (self.tail, self.shown, self.rows_below) = Default::default();
        if !self.held.is_empty() {
            out += &std::mem::take(&mut self.held);
            self.column = CursorColumn::Unknown;
        }
        self.end_line(&mut out);
        out
    }

    fn resize(&mut self, size: WindowSize) {
        let columns = std::mem::replace(&mut self.size, size).columns;
        if size.columns == columns {
            return;
        }
        self.column = self.column.resized(size.columns.min(columns));
        self.shown.bytes.clear();
        if self.column == CursorColumn::Unknown {
            // The row on which the conversation ends can't be found again, so it is left as it is.
            self.tail.clear();
            if self.shown.count > 0 {
                (self.column, self.ended_early) = (CursorColumn::Start, true);
                self.rows_below = self.shown.count - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::InputRow;
    use super::*;
    use crate::frontend::terminal::draft::Draft;

    const MEDIUM: OutputStyle = OutputStyle::Screen { colour: true };

    fn typing(draft: &Draft) -> LiveRows<'_> {
        let input = Some(InputRow { prompt: "> ", draft, show_when_empty: false });
        LiveRows { label: "Working…", input, show_while_streaming: !draft.is_empty(), ..LiveRows::default() }
    }

    fn screen_after(bytes: &str) -> String {
        let mut terminal = vt100::Parser::new(200.try_into().unwrap(), 20.try_into().unwrap(), 0);
        terminal.process(bytes.replace('\n', "\r\n").as_bytes());
        terminal.screen().contents()
    }

    #[test]
    fn a_stream_with_no_draft_adds_no_bytes() {
        let (mut surface, draft) = (AnsiSurface::new(MEDIUM, WindowSize { columns: 20, rows: 200 }), Draft::default());
        for piece in ["a long line that ", "wraps", " 🙂 and\nmore"] {
            assert_eq!(surface.update(piece, typing(&draft), StreamState::Streaming), piece);
        }
    }

    #[test]
    fn a_line_of_uncertain_width_stays_live_until_its_end() {
        let (mut surface, draft) = (AnsiSurface::new(MEDIUM, WindowSize { columns: 20, rows: 200 }), Draft::new("x"));
        let mut bytes = surface.update("so 🙂 far", typing(&draft), StreamState::Streaming);
        assert_eq!(screen_after(&bytes), "so 🙂 far\nWorking…\n> x");
        bytes += &surface.update(" so good\n", typing(&draft), StreamState::Streaming);
        assert_eq!(screen_after(&bytes), "so 🙂 far so good\nWorking…\n> x");
    }

    proptest! {
        #[test]
        fn typing_and_previews_leave_no_trace_in_a_stream(
            steps in prop::collection::vec(("[a-c日\n]{0,25}", "[a-c\n]{0,3}", "[x語\n]{0,30}", "[x\n]{0,3}"), 0..8),
        ) {
            let mut surface = AnsiSurface::new(MEDIUM, WindowSize { columns: 20, rows: 200 });
            let mut bytes = String::new();
            for (text, preview, before, after) in &steps {
                let draft = Draft::around_cursor(before, after);
                bytes += &surface.update(text, LiveRows { preview, ..typing(&draft) }, StreamState::Streaming);
            }
            bytes += &surface.update(".", LiveRows::default(), StreamState::Streaming);
            let text: String = steps.iter().map(|(text, ..)| text.as_str()).chain(["."]).collect();
            prop_assert_eq!(screen_after(&bytes), screen_after(&text));
        }
    }
}
