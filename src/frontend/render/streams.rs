//! Renders the two kinds of text that stream from a model: its answer and its reasoning.

use super::answer::AnswerWriter;
use super::page::{OutputStyle, Tone};
use super::renderer::{OutputBlock, Renderer};
use super::wrap::WordWrapper;
use crate::util::text::safe::EscapeFilter;
use crate::util::text::tail;

/// How many characters of reasoning are shown without `--verbose`.
const FOLDED_CHARS: usize = 60;
/// A model that streams nothing but spaces has only this many of them kept.
const MAX_INDENT_BYTES: usize = 256;

/// The text that is streaming now, with what is held back of it.
pub(super) enum OpenStream {
    None,
    Answer(AnswerWriter),
    /// All of the reasoning, on a screen.
    WholeReasoning(WordWrapper),
    /// How many more characters may be shown; `None` once it has been folded.
    Reasoning(Option<usize>),
}

impl Renderer {
    pub(super) fn answer(&mut self, text: &str) {
        let text = std::mem::take(&mut self.indent) + &self.filter.pass(text);
        let mut text = text.as_str();
        if !matches!(self.stream, OpenStream::Answer(_)) {
            let blank = &text[..text.len() - text.trim_start().len()];
            text = &text[blank.rfind('\n').map_or(0, |newline| newline + 1)..];
            if text.trim().is_empty() {
                self.indent = tail(text, MAX_INDENT_BYTES).to_owned();
                return;
            }
            self.calls.end_lookups(&mut self.page);
            self.begin(OutputBlock::Answer);
            self.page.begin();
            if self.page.style == OutputStyle::PlainScreen {
                self.page.write(Tone::Normal, "assistant: ");
            }
            self.stream = OpenStream::Answer(AnswerWriter::new(self.page.style, self.markdown));
        }
        if let OpenStream::Answer(markdown) = &mut self.stream {
            markdown.write(text, &mut self.page);
        }
    }

    pub(super) fn reasoning(&mut self, text: &str) {
        let text = self.filter.pass(text);
        let mut text = text.as_str();
        if !matches!(self.stream, OpenStream::Reasoning(_) | OpenStream::WholeReasoning(_)) {
            text = text.trim_start();
            if text.is_empty() {
                return;
            }
            self.begin(OutputBlock::Work);
            self.interject();
            self.page.begin();
            self.page.write(Tone::Muted, "thinking: ");
            self.stream = if self.verbose && self.page.style != OutputStyle::File {
                OpenStream::WholeReasoning(WordWrapper::default())
            } else {
                OpenStream::Reasoning(Some(FOLDED_CHARS.min(self.page.room().saturating_sub("...".len()))))
            };
        }
        if let OpenStream::WholeReasoning(wrapper) = &mut self.stream {
            for piece in text.split_inclusive('\n') {
                wrapper.push(Tone::Muted, piece.trim_end_matches('\n'), &mut self.page);
                if piece.ends_with('\n') {
                    std::mem::take(wrapper).place_word(&mut self.page);
                    self.page.write(Tone::Normal, "\n");
                }
            }
        } else if self.verbose {
            self.page.write(Tone::Muted, text);
        } else if let OpenStream::Reasoning(Some(room)) = self.stream {
            let shown: String = text.chars().take(room).map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
            self.page.write(Tone::Muted, &shown);
            let room = room.checked_sub(text.chars().count());
            if room.is_none() {
                self.page.write(Tone::Muted, self.page.style.pick("…\n", "...\n"));
            }
            self.stream = OpenStream::Reasoning(room);
        }
    }

    pub(super) fn settle_answer(&mut self) {
        if let OpenStream::Answer(answer) = &mut self.stream {
            answer.settle(&mut self.page);
        }
    }

    pub(super) fn end_stream(&mut self) {
        self.indent.clear();
        match std::mem::replace(&mut self.stream, OpenStream::None) {
            OpenStream::None => return,
            OpenStream::Answer(answer) => answer.finish(&mut self.page),
            OpenStream::WholeReasoning(wrapper) => wrapper.end_line(&mut self.page),
            OpenStream::Reasoning(_) => {}
        }
        self.filter = EscapeFilter::default();
        self.page.end_line();
    }
}
