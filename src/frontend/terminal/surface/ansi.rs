//! Draws on a terminal that understands escape codes. Finished rows are never touched, and the terminal does all the
//! wrapping.

use super::column::CursorColumn;
use super::row::{self, RenderedRows};
use super::{LiveRows, StreamState, Surface};
use crate::frontend::render::OutputStyle;

const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

/// A [`Surface`] that erases and redraws the live rows with ANSI escape codes.
pub struct AnsiSurface {
    style: OutputStyle,
    columns: usize,
    /// The cursor's position at the end of the conversation.
    column: CursorColumn,
    /// Text that is held back until its line ends. Its width is uncertain, so after drawing the live rows we could not
    /// move the cursor back to continue it.
    held: String,
    /// Whether we ended the line early to draw the live rows, in which case its own newline is skipped.
    ended_early: bool,
    shown: RenderedRows,
}

impl AnsiSurface {
    pub fn new(style: OutputStyle, columns: usize) -> Self {
        Self {
            style,
            columns,
            column: CursorColumn::Start,
            held: String::new(),
            ended_early: false,
            shown: RenderedRows::default(),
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
        let known = line + self.column.advance(&self.held[line..], self.columns);
        if known < self.held.len() && (!keep_column || self.column == CursorColumn::Unknown) {
            self.column = CursorColumn::Unknown;
            return std::mem::take(&mut self.held);
        }
        self.held.drain(..known).collect()
    }

    fn erase(&self, column: CursorColumn) -> String {
        match self.shown.count {
            0 => String::new(),
            count => format!("\r\x1b[K{}{}", "\x1b[A\x1b[K".repeat(count - 1), column.return_codes(self.columns)),
        }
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
        self.held.push_str(text);
        let text = self.take_printable(live.show_while_streaming);
        let has_room = match stream {
            StreamState::Streaming => live.show_while_streaming,
            StreamState::Stalled => live.show_while_streaming || self.column != CursorColumn::Unknown,
            StreamState::Idle => true,
        };
        let rows = if has_room { row::lay_out(live, self.columns, self.style) } else { RenderedRows::default() };
        if text.is_empty() && rows == self.shown {
            return text;
        }

        let mut out = self.erase(column) + &text;
        if rows.count > 0 {
            match self.column {
                CursorColumn::Start => {}
                CursorColumn::Known { .. } => out.push('\n'),
                CursorColumn::Unknown => self.end_line(&mut out),
            }
            out.extend([WRAP_OFF, &rows.bytes, WRAP_ON]);
        }
        self.shown = rows;
        out
    }

    fn release(&mut self) -> String {
        let mut out = self.update("", LiveRows::default(), StreamState::Idle);
        self.end_line(&mut out);
        out
    }

    fn resize(&mut self, columns: usize) {
        if columns == self.columns {
            return;
        }
        self.column = self.column.resized(columns.min(self.columns));
        self.columns = columns;
        if self.shown.count > 0 {
            self.shown.bytes.clear();
            if self.column == CursorColumn::Unknown {
                (self.column, self.ended_early) = (CursorColumn::Start, true);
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
        LiveRows { label: "Working…", detail: "", input, show_while_streaming: !draft.is_empty() }
    }

    fn screen_after(bytes: &str) -> String {
        let mut terminal = vt100::Parser::new(200.try_into().unwrap(), 20.try_into().unwrap(), 0);
        terminal.process(bytes.replace('\n', "\r\n").as_bytes());
        terminal.screen().contents()
    }

    #[test]
    fn a_stream_with_no_draft_adds_no_bytes() {
        let (mut surface, draft) = (AnsiSurface::new(MEDIUM, 20), Draft::default());
        for piece in ["a long line that ", "wraps 🙂", " and\nmore"] {
            assert_eq!(surface.update(piece, typing(&draft), StreamState::Streaming), piece);
        }
    }

    #[test]
    fn a_line_of_uncertain_width_waits_for_its_end_while_the_user_types() {
        let (mut surface, draft) = (AnsiSurface::new(MEDIUM, 20), Draft::new("x"));
        let mut bytes = surface.update("so 🙂 far", typing(&draft), StreamState::Streaming);
        assert_eq!(screen_after(&bytes), "so \n> x");
        bytes += &surface.update(" so good\n", typing(&draft), StreamState::Streaming);
        assert_eq!(screen_after(&bytes), "so 🙂 far so good\n> x");
    }

    proptest! {
        #[test]
        fn typing_leaves_no_trace_in_a_stream(steps in prop::collection::vec(("[a-c日\n]{0,25}", "[x語\n]{0,30}"), 0..8)) {
            let mut surface = AnsiSurface::new(MEDIUM, 20);
            let mut bytes: String = steps.iter().map(|(text, draft)| surface.update(text, typing(&Draft::new(draft)), StreamState::Streaming)).collect();
            bytes += &surface.update(".", LiveRows::default(), StreamState::Streaming);
            let text: String = steps.iter().map(|(text, _)| text.as_str()).chain(["."]).collect();
            prop_assert_eq!(screen_after(&bytes), screen_after(&text));
        }
    }
}
