//! Lays out an answer's Markdown for a screen as it streams. Text is held only until its layout is certain, so the
//! result is the same however the stream is cut. Where there is no colour to show a style, its markers stay.

mod code;
mod highlight;
mod inline;
mod line_start;
mod prose;
mod table;
#[cfg(test)]
mod tests;

use self::code::CodeBlock;
pub use self::code::Fence;
use self::line_start::LineStart;
use self::prose::ProseLine;
pub use self::prose::ends_sentence;
use self::table::Table;
use super::page::{Page, Tone};
use crate::util::text::head;

/// The start of a line is judged after this many bytes, even if they are all markers.
const MAX_START_BYTES: usize = 256;
const RULE_COLUMNS: usize = 40;
/// No row of a screen shows more of a held line than this.
const PREVIEW_BYTES: usize = 2048;

/// This writer turns streaming Markdown into styled, wrapped lines.
#[derive(Default)]
pub struct MarkdownWriter {
    line: LineState,
    code: Option<CodeBlock>,
    table: Table,
    /// Whether a blank line goes before whatever comes next.
    owes_gap: bool,
    has_begun: bool,
    /// Within a list, an indented line is prose. Elsewhere it is code.
    is_in_list: bool,
}

enum LineState {
    /// The line has had nothing but markers, so its kind is not known yet.
    Start(String),
    /// The line is laid out only once it is whole, as it is code or a row of a table.
    Held(String),
    Prose(ProseLine),
}

impl Default for LineState {
    fn default() -> Self {
        Self::Start(String::new())
    }
}

impl MarkdownWriter {
    pub fn write(&mut self, text: &str, page: &mut Page) {
        for c in text.chars() {
            match &mut self.line {
                _ if c == '\n' => self.end_line(page),
                LineState::Prose(prose) => prose.push(c, page),
                LineState::Held(line) => line.push(c),
                LineState::Start(start) => {
                    start.push(c);
                    if !LineStart::is_marker(c) || start.len() > MAX_START_BYTES {
                        let start = std::mem::take(start);
                        self.line = self.judge(start, page);
                    }
                }
            }
        }
    }

    pub fn finish(mut self, page: &mut Page) {
        if !matches!(&self.line, LineState::Start(start) if start.is_empty()) {
            self.end_line(page);
        }
        // Without a blank line, what follows would read as more of the code or the table.
        let needs_gap = self.owes_gap || self.code.is_some() || !self.table.is_empty();
        self.table.flush(page);
        if needs_gap && page.style.has_colour() {
            page.gap();
        }
    }

    /// Writes the held word if it ends a sentence.
    pub fn settle(&mut self, page: &mut Page) {
        if let LineState::Prose(prose) = &mut self.line {
            prose.settle(page);
        }
    }

    /// Writes the held text roughly as it will look, and keeps holding it.
    pub fn preview(&self, page: &mut Page) {
        let line = match &self.line {
            LineState::Prose(prose) => return prose.clone().preview(page),
            LineState::Start(line) | LineState::Held(line) => head(line, PREVIEW_BYTES),
        };
        match &self.code {
            _ if !line.contains(char::is_alphanumeric) => {}
            Some(code) => page.write(Tone::Normal, code.without_margin(line)),
            None if Fence::opened_by(LineStart::of(line).rest).is_some() => {}
            None => {
                if self.owes_gap {
                    page.gap();
                }
                page.write(if line.starts_with('|') { Tone::Muted } else { Tone::Normal }, line);
            }
        }
    }

    fn judge(&mut self, line: String, page: &mut Page) -> LineState {
        let start = LineStart::of(&line);
        let may_be_fence = start.rest.starts_with("```") || start.rest.starts_with("~~~");
        if self.code.is_some() || may_be_fence || start.is_table_row() || self.is_indented_code(&start) {
            return LineState::Held(line);
        }
        LineState::Prose(self.begin_prose(&start, page))
    }

    fn end_line(&mut self, page: &mut Page) {
        match std::mem::take(&mut self.line) {
            LineState::Prose(prose) => prose.end_line(page),
            LineState::Start(line) | LineState::Held(line) => self.whole_line(&line, page),
        }
    }

    fn whole_line(&mut self, line: &str, page: &mut Page) {
        if let Some(code) = &mut self.code {
            if code.write_line(line, page).is_break() {
                (self.code, self.owes_gap) = (None, page.style.has_colour());
            }
            return;
        }
        let start = LineStart::of(line);
        if line.trim().is_empty() {
            self.table.flush(page);
            self.owes_gap = true;
        } else if let Some((fence, language)) = Fence::opened_by(start.rest) {
            // The fence's own line is not shown, but the list item that it begins keeps its number.
            if page.style.has_colour() && !start.bullet.is_empty() {
                self.begin_prose(&LineStart { rest: "", ..start }, page).end_line(page);
            }
            self.owes_gap |= page.style.has_colour();
            self.begin_block(page);
            self.code = Some(CodeBlock::open(fence, language, &line[..line.len() - start.rest.len()], line, page));
        } else if self.is_indented_code(&start) {
            self.begin_block(page);
            page.line(Tone::Code, line);
        } else if start.is_table_row() {
            if self.table.is_empty() {
                self.begin_block(page);
            }
            self.table.push(start.rest, page);
        } else if is_rule(line) && page.style.has_colour() {
            self.begin_block(page);
            page.line(Tone::Muted, &"─".repeat(RULE_COLUMNS.min(page.width)));
        } else {
            self.begin_prose(&start, page).end_line(page);
        }
    }

    fn begin_prose(&mut self, start: &LineStart, page: &mut Page) -> ProseLine {
        self.begin_block(page);
        self.is_in_list = !start.bullet.is_empty() || (self.is_in_list && start.indent > 0);
        ProseLine::begin(start, page)
    }

    fn begin_block(&mut self, page: &mut Page) {
        self.table.flush(page);
        if std::mem::take(&mut self.owes_gap) & std::mem::replace(&mut self.has_begun, true) {
            page.gap();
        }
    }

    fn is_indented_code(&self, start: &LineStart) -> bool {
        start.indent >= 4 && start.quotes == 0 && start.bullet.is_empty() && !self.is_in_list
    }
}

fn is_rule(line: &str) -> bool {
    ['-', '*', '_'].into_iter().any(|mark| line.matches(mark).count() >= 3 && line.trim_matches([mark, ' ']).is_empty())
}
