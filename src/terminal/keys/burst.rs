//! Recognises a paste on a terminal that doesn't mark one: more text follows a line break at once.

use std::time::Duration;

use super::decoder::Token;
use super::{Key, MAX_PASTE_BYTES};

/// Nobody types this fast.
const GAP: Duration = Duration::from_millis(10);
/// The silence that ends a paste.
const END: Duration = Duration::from_millis(50);
/// The same for a paste that needs several packets, between which a link or a busy machine may pause.
const LONG_END: Duration = Duration::from_millis(250);
const LONG_BYTES: usize = 1000;

#[derive(Default)]
pub struct Burst {
    /// Text, tabs and line breaks that are not yet known to be typed or pasted.
    run: String,
    is_paste: bool,
}

impl Burst {
    /// `silence` is how long the keyboard was quiet before these tokens.
    pub fn feed(&mut self, tokens: Vec<Token>, silence: Duration) -> Vec<Key> {
        if self.run.is_empty() && silence > GAP && tokens == [Token::LineBreak] {
            return vec![Key::Enter];
        }
        let mut keys = Vec::new();
        for token in tokens {
            match token {
                Token::LineBreak | Token::Key(Key::Text(_) | Key::Tab) if self.run.len() > MAX_PASTE_BYTES => {
                    self.is_paste = true;
                }
                Token::LineBreak => self.run.push('\n'),
                Token::Key(Key::Text(text)) => self.add(&text),
                Token::Key(Key::Tab) => self.add("\t"),
                Token::Key(key) => {
                    keys.extend(self.flush());
                    keys.push(key);
                }
            }
        }
        if !self.is_paste && !self.run.ends_with('\n') && self.run.len() < LONG_BYTES {
            keys.extend(self.flush());
        }
        keys
    }

    /// How much silence settles what is held.
    pub fn patience(&self) -> Option<Duration> {
        match (self.run.len(), self.is_paste) {
            (0, _) => None,
            (_, false) => Some(GAP),
            (..LONG_BYTES, true) => Some(END),
            (_, true) => Some(LONG_END),
        }
    }

    pub fn flush(&mut self) -> Vec<Key> {
        let run = std::mem::take(&mut self.run);
        if std::mem::take(&mut self.is_paste) {
            return vec![Key::Paste(run)];
        }
        let line = run.trim_end_matches('\n');
        let mut keys = Vec::new();
        if line.len() >= LONG_BYTES {
            keys.push(Key::Paste(line.to_owned()));
        } else {
            for piece in line.split_inclusive('\t') {
                let text = piece.trim_end_matches('\t');
                keys.extend((!text.is_empty()).then(|| Key::Text(text.to_owned())));
                keys.extend(piece.ends_with('\t').then_some(Key::Tab));
            }
        }
        keys.extend(std::iter::repeat_n(Key::Enter, run.len() - line.len()));
        keys
    }

    fn add(&mut self, text: &str) {
        self.is_paste |= self.run.ends_with('\n');
        self.run.push_str(text);
    }
}
