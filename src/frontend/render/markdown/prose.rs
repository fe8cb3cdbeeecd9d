//! Streams one line of prose: a paragraph, a heading, a list item or a quotation.

use anstyle::Style;

use super::super::page::{Page, Span, Tone};
use super::super::wrap::{WordWrapper, is_ideograph};
use super::inline::{self, InlineText};
use super::line_start::LineStart;

/// A marker that has not been closed after this many bytes is ordinary text.
const MAX_OPEN_BYTES: usize = 600;

/// A line of prose that is being written.
#[derive(Clone)]
pub struct ProseLine {
    style: Style,
    /// The unfinished word, or everything since a marker that may yet be closed.
    held: String,
    /// Where the last word of `held` begins.
    word_start: usize,
    wrapper: WordWrapper,
}

impl ProseLine {
    pub fn begin(start: &LineStart, page: &mut Page) -> Self {
        let is_styled = page.style.has_colour();
        let quote = Span::new(Tone::Muted, if is_styled { "│ " } else { "> " }.repeat(start.quotes));
        let bullet = match start.bullet {
            "" => String::new(),
            "-" | "*" if is_styled => "• ".into(),
            bullet => format!("{bullet} "),
        };
        let spaces = |count| Span::new(Tone::Normal, " ".repeat(count));
        let hang = vec![quote.clone(), spaces(start.indent + bullet.chars().count())];
        let wrapper = WordWrapper::new(vec![quote, spaces(start.indent), Span::new(Tone::Normal, bullet)], hang);
        let (style, text) = match start.heading().filter(|_| is_styled) {
            Some((1 | 2, text)) => (Style::new().bold().underline(), text),
            Some((_, text)) => (Style::new().bold(), text),
            None => (Style::new(), start.rest),
        };
        let mut line = Self { style, held: String::new(), word_start: 0, wrapper };
        text.chars().for_each(|c| line.push(c, page));
        line
    }

    pub fn push(&mut self, c: char, page: &mut Page) {
        if c == ' ' {
            self.end_word(page);
            if self.held.is_empty() {
                return self.wrapper.push(self.style, " ", page);
            }
        }
        self.held.push(c);
        if is_ideograph(c) {
            self.end_word(page);
        } else if self.held.len() - self.word_start > MAX_OPEN_BYTES {
            self.release(&self.parse(page), page);
            self.wrapper.place_word(page);
        }
    }

    pub fn end_line(mut self, page: &mut Page) {
        self.release(&self.parse(page), page);
        self.wrapper.end_line(page);
    }

    pub fn settle(&mut self, page: &mut Page) {
        if ends_sentence(&self.held) {
            self.end_word(page);
            self.wrapper.place_word(page);
        }
    }

    pub fn preview(mut self, page: &mut Page) {
        if self.parse(page).is_open {
            // These will most likely become a style, and the text would jump when they went.
            self.held.retain(|c| !matches!(c, '*' | '`'));
        }
        self.release(&self.parse(page), page);
        self.wrapper.preview(page);
    }

    fn end_word(&mut self, page: &mut Page) {
        let must_go = self.held.len() > MAX_OPEN_BYTES;
        // Only a marker can close what an earlier word has opened.
        if self.word_start == 0 || must_go || self.held[self.word_start..].contains(inline::MARKERS) {
            let text = self.parse(page);
            if must_go || !text.is_open {
                self.release(&text, page);
            }
        }
        self.word_start = self.held.len();
    }

    fn parse(&self, page: &Page) -> InlineText {
        InlineText::parse(&self.held, self.style, page.style)
    }

    fn release(&mut self, text: &InlineText, page: &mut Page) {
        text.spans.iter().for_each(|span| self.wrapper.push_span(span, page));
        self.held.clear();
        self.word_start = 0;
    }
}

/// Whether `text` is very likely to be followed by a space. A model sends the dot of `main.py` with what follows it.
pub fn ends_sentence(text: &str) -> bool {
    text.strip_suffix(['.', '!', '?', '…']).is_some_and(|rest| !rest.ends_with(|c: char| c.is_ascii_digit()))
}
