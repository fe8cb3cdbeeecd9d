//! Wraps text at words. A word that is wider than the row, such as an address, stays whole for the terminal to wrap.

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::page::{OutputStyle, Page, Span, Tone};

const TAB_SPACES: usize = 4;

/// A word wrapper lays out one line of text that arrives in pieces. It holds each word until that word is complete, so the
/// result doesn't depend on the pieces, and a line that is printed meanwhile never lands inside a word.
#[derive(Clone, Default)]
pub struct WordWrapper {
    /// What goes before the first word, such as a bullet. `None` once it is written.
    lead: Option<Vec<Span>>,
    /// What goes before each later row.
    hang: Vec<Span>,
    spaces: usize,
    space_style: Style,
    word: Vec<Span>,
    /// Whether a row may end before the held word.
    may_break: bool,
}

impl WordWrapper {
    pub fn new(lead: Vec<Span>, hang: Vec<Span>) -> Self {
        Self { lead: Some(lead), hang, ..Self::default() }
    }

    /// Carries on the page's last row, and indents later rows by `indent` columns.
    pub fn continuing(indent: usize) -> Self {
        Self { hang: vec![Span::new(Tone::Normal, " ".repeat(indent))], ..Self::default() }
    }

    pub fn push(&mut self, tone: impl Into<Style>, text: &str, page: &mut Page) {
        let style = tone.into();
        for c in text.chars() {
            match c {
                ' ' => self.space(style, page),
                '\t' => (0..TAB_SPACES).for_each(|_| self.space(style, page)),
                _ => {
                    if is_ideograph(c) {
                        self.place_word(page);
                        self.may_break = true;
                    }
                    self.push_unbroken(style, c.encode_utf8(&mut [0; 4]));
                }
            }
        }
    }

    /// Adds a span. Inline code stays on one row if a row can hold it, so that it can be copied.
    pub fn push_span(&mut self, span: &Span, page: &mut Page) {
        let is_code = span.style.get_fg_color() == Style::from(Tone::Code).get_fg_color();
        if is_code && span.text.width() + Span::width_of(&self.hang) < page.width {
            self.push_unbroken(span.style, &span.text);
        } else {
            self.push(span.style, &span.text, page);
        }
    }

    pub fn push_unbroken(&mut self, style: Style, text: &str) {
        match self.word.last_mut() {
            Some(last) if last.style == style => last.text.push_str(text),
            _ => self.word.push(Span::new(style, text)),
        }
    }

    /// Writes the held word. Text that follows without a space stays on the same row.
    pub fn place_word(&mut self, page: &mut Page) {
        if self.word.is_empty() {
            return;
        }
        let spaces = std::mem::take(&mut self.spaces);
        if std::mem::take(&mut self.may_break) && spaces + Span::width_of(&self.word) > page.room() {
            page.end_line();
        }
        match self.lead.take() {
            Some(lead) => page.write_spans(&lead),
            None if page.is_mid_line() => page.write(self.space_style, &" ".repeat(spaces)),
            None if self.hang_fits(page.width) => page.write_spans(&self.hang),
            None => {}
        }
        page.write_spans(&self.word);
        self.word.clear();
    }

    /// Writes all that is held, as though more were to come.
    pub fn preview(mut self, page: &mut Page) {
        self.place_word(page);
        if page.is_mid_line() {
            page.write(self.space_style, &" ".repeat(self.spaces.min(page.room())));
        }
    }

    pub fn end_line(mut self, page: &mut Page) {
        self.place_word(page);
        page.write_spans(&self.lead.unwrap_or_default());
        page.end_line();
    }

    /// A deep indent would leave no room for words, and an address that fits only without the indent is better whole.
    fn hang_fits(&self, width: usize) -> bool {
        let (hang, word) = (Span::width_of(&self.hang), Span::width_of(&self.word));
        hang <= width / 3 * 2 && (hang + word <= width || word > width)
    }

    fn space(&mut self, style: Style, page: &mut Page) {
        self.place_word(page);
        (self.may_break, self.space_style) = (true, style);
        // A screen reader takes a word as complete only when its space has come.
        if page.style == OutputStyle::PlainScreen && page.is_mid_line() && page.room() > 0 {
            page.write(style, " ");
        } else {
            self.spaces += 1;
        }
    }
}

/// Whether `c` is of a script that has no spaces, in which a row may end before any letter.
pub fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{3096}' | '\u{30a1}'..='\u{30fa}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
}

/// Writes text of our own on lines of its own. The later rows of a long line hang under its text.
pub fn wrapped(tone: Tone, text: &str, page: &mut Page) {
    page.end_line();
    for line in text.lines() {
        if line.width() <= page.width {
            page.write(tone, line);
            page.write(Tone::Normal, "\n");
            continue;
        }
        let words = line.trim_start();
        let lead = Span::new(tone, &line[..line.len() - words.len()]);
        let hang = Span::new(Tone::Normal, " ".repeat(hanging_indent(line, page.width)));
        let mut wrapper = WordWrapper::new(vec![lead], vec![hang]);
        wrapper.push(tone, words, page);
        wrapper.end_line(page);
    }
}

/// The column of a line's second field, where two spaces set one off, or else of the text after its number.
fn hanging_indent(line: &str, width: usize) -> usize {
    let column_of = |rest: &str| line[..line.len() - rest.len()].width();
    let words = line.trim_start();
    let item = words.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(". ").unwrap_or(words);
    match item.split_once("  ").map(|(_, field)| column_of(field.trim_start())) {
        Some(column) if column <= width / 2 => column,
        Some(_) => column_of(item) + 2,
        None => column_of(item),
    }
}

/// The start of `text` that fits in `room` columns, with `mark` in place of the rest.
pub fn clipped(text: &str, room: usize, mark: &str) -> String {
    if text.width() <= room {
        return text.to_owned();
    }
    let mut used = mark.width();
    let kept = text.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used <= room
    });
    kept.chain([mark]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_20_columns(text: &str) -> String {
        let mut page = Page::new(OutputStyle::Screen { colour: false });
        page.width = 20;
        wrapped(Tone::Normal, text, &mut page);
        page.take()
    }

    #[test]
    fn later_rows_hang_under_the_text() {
        assert_eq!(at_20_columns("one two three four five\n\nsix"), "one two three four\nfive\n\nsix\n");
        assert_eq!(at_20_columns("  1. one two three four"), "  1. one two three\n     four\n");
        assert_eq!(at_20_columns("/new   one two three four"), "/new   one two three\n       four\n");
    }

    #[test]
    fn an_address_stays_whole_and_japanese_breaks_between_letters() {
        assert_eq!(at_20_columns("see https://example.com/a/b/c now"), "see\nhttps://example.com/a/b/c\nnow\n");
        assert_eq!(at_20_columns("日本語のテキストです。次"), "日本語のテキストで\nす。次\n");
    }
}
