//! Turns the markers within a line into styles. The parser only says where the spans are. The text comes from the
//! source, so that whatever is not a style, such as `Vec<T>` or `\d`, stays as the model wrote it.

use std::ops::Range;

use anstyle::Style;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use super::super::page::{OutputStyle, Span, Tone};

/// The characters that can open or close a span.
pub const MARKERS: [char; 7] = ['*', '_', '`', '~', '[', ']', ')'];
/// Goes before the source, so that the parser takes it for the middle of a paragraph.
const LEAD: &str = "a ";

/// A piece of a line, as styled spans.
pub struct InlineText {
    pub spans: Vec<Span>,
    /// Whether it has a marker that later text could close.
    pub is_open: bool,
}

impl InlineText {
    pub fn parse(source: &str, style: Style, output: OutputStyle) -> Self {
        if !output.has_colour() || !source.contains(MARKERS) {
            return Self { spans: vec![Span::new(style, source)], is_open: false };
        }
        let source = format!("{LEAD}{source}");
        let text = Self { spans: Vec::new(), is_open: false };
        let mut reader = SpanReader { source: &source, at: LEAD.len(), last_end: 0, style, open: Vec::new(), text };
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter() {
            reader.read(event, range);
        }
        reader.copy_to(source.len());
        reader.text
    }
}

struct SpanReader<'a> {
    source: &'a str,
    /// How much of the source has been dealt with.
    at: usize,
    /// Where the last event ended, which at the end of a link is where its text ends.
    last_end: usize,
    style: Style,
    /// The tags that have started, each with the style around it.
    open: Vec<(OpenTag, Style)>,
    text: InlineText,
}

enum OpenTag {
    /// Its markers are ordinary text.
    Literal,
    /// Its markers have this length.
    Emphasis(usize),
    Link,
}

impl SpanReader<'_> {
    fn read(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(tag) => {
                self.start(&tag, range);
                self.last_end = self.at;
                return;
            }
            Event::End(_) => self.end(range.clone()),
            Event::Code(code) => {
                self.copy_to(range.start);
                let colour = Style::from(Tone::Code).get_fg_color();
                self.text.spans.push(Span::new(self.style.fg_color(colour), &*code));
                self.at = range.end;
            }
            _ => {}
        }
        self.last_end = range.end;
    }

    fn start(&mut self, tag: &Tag, range: Range<usize>) {
        // `2*3*4`, `items[0](x)` and `src/**/a/**` are not Markdown.
        let is_in_word = self.source[..range.start].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        let emphasis = |length, style| {
            (!self.is_code_like(range.clone(), length)).then_some((OpenTag::Emphasis(length), length, style))
        };
        let opened = match tag {
            _ if is_in_word => None,
            Tag::Emphasis => emphasis(1, self.style.italic()),
            Tag::Strong => emphasis(2, self.style.bold()),
            Tag::Strikethrough if self.source[range.clone()].starts_with("~~") => {
                emphasis(2, self.style.strikethrough())
            }
            Tag::Link { link_type: LinkType::Inline, .. } => Some((OpenTag::Link, 1, self.style.underline())),
            Tag::Image { link_type: LinkType::Inline, .. } => Some((OpenTag::Link, 2, self.style.underline())),
            _ => None,
        };
        let Some((tag, length, style)) = opened else { return self.open.push((OpenTag::Literal, self.style)) };
        self.copy_to(range.start);
        self.at += length;
        self.open.push((tag, std::mem::replace(&mut self.style, style)));
    }

    /// Whether this emphasis is more likely a glob, or a name such as `__init__`.
    fn is_code_like(&self, range: Range<usize>, length: usize) -> bool {
        let inner = &self.source[range.start + length..range.end - length];
        let is_name = self.source[range.clone()].starts_with("__") && !inner.contains(' ');
        is_name || inner.chars().all(|c| c.is_ascii_punctuation()) || (length == 1 && inner.ends_with('/'))
    }

    fn end(&mut self, range: Range<usize>) {
        let Some((tag, outer)) = self.open.pop() else { return };
        match tag {
            OpenTag::Literal => return,
            OpenTag::Emphasis(length) => self.copy_to(range.end - length),
            OpenTag::Link => {
                let text_end = self.last_end.max(self.at);
                let address = self.source[text_end..range.end].trim_start().trim_start_matches(']');
                let is_its_own_text = address.trim_matches(['(', ')']) == &self.source[self.at..text_end];
                self.copy_to(text_end);
                if !is_its_own_text {
                    self.text.spans.push(Span::new(Tone::Muted, format!(" {address}")));
                }
            }
        }
        (self.at, self.style) = (range.end, outer);
    }

    fn copy_to(&mut self, end: usize) {
        let mut plain = String::new();
        for (offset, c) in self.source[self.at..end.max(self.at)].char_indices() {
            let (before, rest) = self.source.split_at(self.at + offset);
            self.text.is_open |= may_open(before, c, &rest[c.len_utf8()..]);
            if c != '\\' || !rest[1..].starts_with(['*', '_', '`']) {
                plain.push(c);
            }
        }
        self.text.spans.push(Span::new(self.style, plain));
        self.at = end.max(self.at);
    }
}

/// Whether `c`, which so far is ordinary text, would open a span if the right text followed.
fn may_open(before: &str, c: char, after: &str) -> bool {
    let starts_word = !before.ends_with(|last: char| last.is_ascii_alphanumeric() || last == '/' || last == c);
    let word = after.trim_start_matches(c).split(' ').next().unwrap_or_default();
    match c {
        _ if before.ends_with('\\') => false,
        '`' => true,
        '*' => starts_word && !word.is_empty(),
        '_' => starts_word && !word.is_empty() && !word.ends_with('_'),
        '~' => starts_word && after.starts_with('~') && !word.is_empty(),
        '[' => !after.contains(']'),
        ']' => after.starts_with('(') && !after.contains(')'),
        _ => false,
    }
}
