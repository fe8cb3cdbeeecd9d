//! A terminal that can erase a row. Finished rows are never touched, and the terminal does all the wrapping.

use super::column::Column;
use super::row::{self, Rows};
use super::{Flow, Live, Surface};
use crate::transcript::Medium;

const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

pub struct Full {
    medium: Medium,
    columns: usize,
    /// Where the conversation ends.
    column: Column,
    /// The rest of the line, waiting for its end because there would be no way back to the middle of it.
    held: String,
    /// We had to end the line, so its own newline is not needed.
    ended_early: bool,
    shown: Rows,
}

impl Full {
    pub fn new(medium: Medium, columns: usize) -> Self {
        Self { medium, columns, column: Column::Start, held: String::new(), ended_early: false, shown: Rows::default() }
    }

    /// Takes what can be printed now from what is held.
    fn release(&mut self, keep_column: bool) -> String {
        if !self.held.is_empty() && std::mem::take(&mut self.ended_early) && self.held.starts_with('\n') {
            self.held.remove(0);
        }
        let line = self.held.rfind('\n').map_or(0, |newline| newline + 1);
        if line > 0 {
            self.column = Column::Start;
        }
        let known = line + self.column.advance(&self.held[line..], self.columns);
        if known < self.held.len() && (!keep_column || self.column == Column::Unknown) {
            self.column = Column::Unknown;
            return std::mem::take(&mut self.held);
        }
        self.held.drain(..known).collect()
    }

    fn erase(&self, column: Column) -> String {
        match self.shown.count {
            0 => String::new(),
            count => format!("\r\x1b[K{}{}", "\x1b[A\x1b[K".repeat(count - 1), column.way_back(self.columns)),
        }
    }

    fn end_line(&mut self, out: &mut String) {
        if self.column != Column::Start {
            out.push('\n');
            (self.column, self.ended_early) = (Column::Start, true);
        }
    }
}

impl Surface for Full {
    fn update(&mut self, text: &str, live: Live, flow: Flow) -> String {
        let column = self.column;
        self.held.push_str(text);
        let text = self.release(live.pressing);
        let has_room = match flow {
            Flow::Streaming => live.pressing,
            Flow::Stalled => live.pressing || self.column != Column::Unknown,
            Flow::Still => true,
        };
        let rows = if has_room { row::lay_out(live, self.columns, self.medium) } else { Rows::default() };
        if text.is_empty() && rows == self.shown {
            return text;
        }

        let mut out = self.erase(column) + &text;
        if rows.count > 0 {
            match self.column {
                Column::Start => {}
                Column::Known { .. } => out.push('\n'),
                Column::Unknown => self.end_line(&mut out),
            }
            out.extend([WRAP_OFF, &rows.bytes, WRAP_ON]);
        }
        self.shown = rows;
        out
    }

    fn vacate(&mut self) -> String {
        let mut out = self.update("", Live::default(), Flow::Still);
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
            if self.column == Column::Unknown {
                (self.column, self.ended_early) = (Column::Start, true);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::Entry;
    use super::*;
    use crate::terminal::draft::Draft;

    const MEDIUM: Medium = Medium::Screen { colour: true };

    fn typing(draft: &Draft) -> Live<'_> {
        let entry = Some(Entry { prompt: "> ", draft, inviting: false });
        Live { label: "Working…", detail: "", entry, pressing: !draft.is_empty() }
    }

    fn screen_after(bytes: &str) -> String {
        let mut terminal = vt100::Parser::new(200.try_into().unwrap(), 20.try_into().unwrap(), 0);
        terminal.process(bytes.replace('\n', "\r\n").as_bytes());
        terminal.screen().contents()
    }

    #[test]
    fn a_stream_with_no_draft_adds_no_bytes() {
        let (mut full, draft) = (Full::new(MEDIUM, 20), Draft::default());
        for piece in ["a long line that ", "wraps 🙂", " and\nmore"] {
            assert_eq!(full.update(piece, typing(&draft), Flow::Streaming), piece);
        }
    }

    #[test]
    fn a_line_of_uncertain_width_waits_for_its_end_while_the_user_types() {
        let (mut full, draft) = (Full::new(MEDIUM, 20), Draft::new("x"));
        let mut bytes = full.update("so 🙂 far", typing(&draft), Flow::Streaming);
        assert_eq!(screen_after(&bytes), "so \n> x");
        bytes += &full.update(" so good\n", typing(&draft), Flow::Streaming);
        assert_eq!(screen_after(&bytes), "so 🙂 far so good\n> x");
    }

    proptest! {
        #[test]
        fn typing_leaves_no_trace_in_a_stream(steps in prop::collection::vec(("[a-c日\n]{0,25}", "[x語\n]{0,30}"), 0..8)) {
            let mut full = Full::new(MEDIUM, 20);
            let mut bytes: String = steps.iter().map(|(text, draft)| full.update(text, typing(&Draft::new(draft)), Flow::Streaming)).collect();
            bytes += &full.update(".", Live::default(), Flow::Streaming);
            let text: String = steps.iter().map(|(text, _)| text.as_str()).chain(["."]).collect();
            prop_assert_eq!(screen_after(&bytes), screen_after(&text));
        }
    }
}
