//! This module separates a leading `<think>…</think>` from a reply's text. Some servers pass a model's reasoning on in
//! that form.

use std::mem::take;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// This splits streamed text into reasoning and answer. A tag may be spread over several pieces.
#[derive(Default)]
pub struct ThinkTagSplitter {
    place: TagPlace,
    /// This text may be the start of a tag, so it waits for the next piece.
    held: String,
}

#[derive(Clone, Copy, Default)]
enum TagPlace {
    #[default]
    Before,
    Inside,
    JustAfter,
    Answer,
}

impl ThinkTagSplitter {
    /// Returns the reasoning and the answer that `piece` adds. After the last piece, nothing is held back.
    pub fn split(&mut self, piece: &str, is_last: bool) -> (String, String) {
        let mut text = take(&mut self.held) + piece;
        let mut reasoning = String::new();
        loop {
            match self.place {
                TagPlace::Before => match text.trim_start().strip_prefix(OPEN) {
                    Some(rest) => (text, self.place) = (rest.to_owned(), TagPlace::Inside),
                    None if !is_last && OPEN.starts_with(text.trim_start()) => break,
                    None => self.place = TagPlace::Answer,
                },
                TagPlace::Inside => match text.split_once(CLOSE) {
                    Some((thought, rest)) => {
                        (reasoning, text, self.place) = (thought.to_owned(), rest.to_owned(), TagPlace::JustAfter);
                    }
                    None => {
                        let maybe_tag = text.rfind('<').filter(|at| !is_last && CLOSE.starts_with(&text[*at..]));
                        self.held = text.split_off(maybe_tag.unwrap_or(text.len()));
                        return (text, String::new());
                    }
                },
                TagPlace::JustAfter if text.trim_start().is_empty() => return (reasoning, String::new()),
                TagPlace::JustAfter => (text, self.place) = (text.trim_start().to_owned(), TagPlace::Answer),
                TagPlace::Answer => return (reasoning, text),
            }
        }
        self.held = text;
        Default::default()
    }
}
