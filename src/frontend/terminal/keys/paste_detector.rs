//! Detects a paste on a terminal without bracketed paste, by text that follows a line break faster than anyone types.

use std::time::Duration;

use super::decoder::KeyToken;
use super::{Key, MAX_PASTE_BYTES};

/// Input that arrives within this time of earlier input is too fast to have been typed.
const MIN_TYPING_GAP: Duration = Duration::from_millis(10);
/// The silence that ends a paste.
const PASTE_END_SILENCE: Duration = Duration::from_millis(50);
/// The silence that ends a long paste. It arrives in several packets, and a slow network or a busy machine may pause
/// between them.
const LONG_PASTE_END_SILENCE: Duration = Duration::from_millis(250);
const LONG_PASTE_BYTES: usize = 1000;

/// A buffer that holds input back until its timing shows whether it was typed or pasted.
#[derive(Default)]
pub struct PasteDetector {
    /// Text, tabs and line breaks that are not yet known to be typed or pasted.
    pending: String,
    is_paste: bool,
}

impl PasteDetector {
    /// `silence` is how long the keyboard was quiet before these tokens.
    pub fn feed(&mut self, tokens: Vec<KeyToken>, silence: Duration) -> Vec<Key> {
        if self.pending.is_empty() && silence > MIN_TYPING_GAP && tokens == [KeyToken::LineBreak] {
            return vec![Key::Enter];
        }
        let mut keys = Vec::new();
        for token in tokens {
            match token {
                KeyToken::LineBreak | KeyToken::Key(Key::Text(_) | Key::Tab)
                    if self.pending.len() > MAX_PASTE_BYTES =>
                {
                    self.is_paste = true;
                }
                KeyToken::LineBreak => self.pending.push('\n'),
                KeyToken::Key(Key::Text(text)) => self.add(&text),
                KeyToken::Key(Key::Tab) => self.add("\t"),
                KeyToken::Key(key) => {
                    keys.extend(self.flush());
                    keys.push(key);
                }
            }
        }
        if !self.is_paste && !self.pending.ends_with('\n') && self.pending.len() < LONG_PASTE_BYTES {
            keys.extend(self.flush());
        }
        keys
    }

    /// How long to wait for more input before calling [`Self::flush`]. `None` if nothing is buffered.
    pub fn timeout(&self) -> Option<Duration> {
        match (self.pending.len(), self.is_paste) {
            (0, _) => None,
            (_, false) => Some(MIN_TYPING_GAP),
            (..LONG_PASTE_BYTES, true) => Some(PASTE_END_SILENCE),
            (_, true) => Some(LONG_PASTE_END_SILENCE),
        }
    }

    pub fn flush(&mut self) -> Vec<Key> {
        let pending = std::mem::take(&mut self.pending);
        if std::mem::take(&mut self.is_paste) {
            return vec![Key::Paste(pending)];
        }
        let line = pending.trim_end_matches('\n');
        let mut keys = Vec::new();
        if line.len() >= LONG_PASTE_BYTES {
            keys.push(Key::Paste(line.to_owned()));
        } else {
            for piece in line.split_inclusive('\t') {
                let text = piece.trim_end_matches('\t');
                keys.extend((!text.is_empty()).then(|| Key::Text(text.to_owned())));
                keys.extend(piece.ends_with('\t').then_some(Key::Tab));
            }
        }
        keys.extend(std::iter::repeat_n(Key::Enter, pending.len() - line.len()));
        keys
    }

    fn add(&mut self, text: &str) {
        self.is_paste |= self.pending.ends_with('\n');
        self.pending.push_str(text);
    }
}
