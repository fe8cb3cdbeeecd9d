//! Streams a model's answer in the way that suits its reader.

use super::markdown::MarkdownWriter;
use super::page::{OutputStyle, Page, Tone};
use super::raw::RawWriter;
use crate::protocol::MarkdownMode;
use crate::util::text::head;

/// This writer lays an answer out for a screen, or passes it on as the model wrote it.
pub enum AnswerWriter {
    LaidOut(Box<MarkdownWriter>),
    Raw(RawWriter),
}

impl AnswerWriter {
    pub fn new(style: OutputStyle, mode: MarkdownMode) -> Self {
        match (style, mode) {
            (OutputStyle::File, _) | (_, MarkdownMode::Raw) => Self::Raw(RawWriter::default()),
            _ => Self::LaidOut(Box::default()),
        }
    }

    pub fn write(&mut self, text: &str, page: &mut Page) {
        match self {
            Self::LaidOut(writer) => writer.write(text, page),
            Self::Raw(writer) => writer.write(text, page),
        }
    }

    /// Writes the held word if it ends a sentence, so that it is not parted from that sentence.
    pub fn settle(&mut self, page: &mut Page) {
        match self {
            Self::LaidOut(writer) => writer.settle(page),
            Self::Raw(writer) => writer.settle(page),
        }
    }

    pub fn preview(&self, page: &mut Page) {
        match self {
            Self::LaidOut(writer) => writer.preview(page),
            Self::Raw(writer) => page.write(Tone::Normal, head(writer.held(), page.width.saturating_mul(4))),
        }
    }

    pub fn finish(self, page: &mut Page) {
        match self {
            Self::LaidOut(writer) => writer.finish(page),
            Self::Raw(mut writer) => writer.write_held(page),
        }
    }
}
