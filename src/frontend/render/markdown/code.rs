//! Writes fenced code. Its lines get no margin, frame or added newline, so that they can be copied whole.

use std::ops::ControlFlow;

use super::super::page::{Page, Tone};
use super::highlight::Highlighter;

/// The run of backticks or tildes that opened a code block.
#[derive(Clone, Copy)]
pub struct Fence {
    mark: char,
    length: usize,
}

impl Fence {
    /// The fence that `text` starts with, and the words after it.
    pub fn opened_by(text: &str) -> Option<(Self, &str)> {
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = text.trim_start_matches(mark);
        let length = text.len() - info.len();
        (length >= 3 && !info.contains('`')).then(|| (Self { mark, length }, info.trim()))
    }

    pub fn is_closed_by(self, line: &str) -> bool {
        line.trim().len() >= self.length && line.trim().chars().all(|c| c == self.mark)
    }
}

/// A code block that is being written.
pub struct CodeBlock {
    fence: Fence,
    /// What stood before the fence, in a list or a quotation. It is no part of the code.
    margin: String,
    highlighter: Option<Highlighter>,
}

impl CodeBlock {
    pub fn open(fence: Fence, info: &str, margin: &str, line: &str, page: &mut Page) -> Self {
        let has_colour = page.style.has_colour();
        page.line(Tone::Muted, if has_colour { info } else { line.trim() });
        let margin = margin.replace(|c: char| c != '>' && c != '\t', " ");
        Self { fence, margin, highlighter: has_colour.then(|| Highlighter::new(info)).flatten() }
    }

    /// Breaks at the line that closes the block.
    pub fn write_line(&mut self, line: &str, page: &mut Page) -> ControlFlow<()> {
        let code = self.without_margin(line);
        if self.fence.is_closed_by(code) && !code.starts_with("    ") {
            page.line(Tone::Muted, if page.style.has_colour() { "" } else { code });
            return ControlFlow::Break(());
        }
        match &mut self.highlighter {
            Some(highlighter) => page.write_spans(&highlighter.line(code)),
            None => page.write(Tone::Code, code),
        }
        page.write(Tone::Normal, "\n");
        ControlFlow::Continue(())
    }

    pub fn without_margin<'a>(&self, line: &'a str) -> &'a str {
        &line[line.bytes().zip(self.margin.bytes()).take_while(|(a, b)| a == b).count()..]
    }
}
