//! Turns the keyboard's bytes into keys. The current time is passed in, so nothing here waits or reads a clock.

mod decoder;
mod paste_detector;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use self::decoder::KeyDecoder;
use self::paste_detector::PasteDetector;
use crate::protocol::StopKey;

/// The largest draft that a paste may produce. A larger paste is truncated to just over this size, so that it can still
/// be recognised as too large.
pub const MAX_PASTE_BYTES: usize = 10 << 20;

/// A key press, or a run of typed or pasted text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    /// Printable characters that arrived together.
    Text(String),
    Paste(String),
    Enter,
    /// Alt+Enter.
    NewLine,
    Tab,
    Esc,
    /// With a lower-case letter, or `_`.
    Ctrl(char),
    Alt(char),
    Backspace,
    Delete,
    Left,
    Right,
    Up,
    Down,
    Home,
    End,
    /// A key with no meaning here.
    Other,
}

impl Key {
    pub const ALT_BACKSPACE: Self = Self::Alt('\x7f');

    pub fn stop(&self) -> Option<StopKey> {
        match self {
            Self::Esc => Some(StopKey::Esc),
            Self::Ctrl('c') => Some(StopKey::CtrlC),
            _ => None,
        }
    }
}

/// A key together with the time at which the key reader received it.
#[derive(Debug)]
pub struct KeyPress {
    pub key: Key,
    pub at: Instant,
    /// Whether the key reader has already sent the engine a cancel for this key.
    pub cancel_sent: bool,
}

/// An incremental parser from the keyboard's bytes to [`Key`]s.
pub struct KeyParser {
    decoder: KeyDecoder,
    paste_detector: PasteDetector,
    last_byte: Option<Instant>,
    /// How long a lone ESC waits for the rest of a sequence.
    pub esc_timeout: Duration,
}

impl KeyParser {
    pub fn new(esc_timeout: Duration) -> Self {
        Self { decoder: KeyDecoder::default(), paste_detector: PasteDetector::default(), last_byte: None, esc_timeout }
    }

    pub fn feed(&mut self, bytes: &[u8], now: Instant) -> Vec<Key> {
        let silence = self.last_byte.replace(now).map_or(Duration::MAX, |last| now - last);
        self.paste_detector.feed(self.decoder.feed(bytes, silence), silence)
    }

    /// When to call [`Self::expire`], if no more bytes come.
    pub fn deadline(&self) -> Option<Instant> {
        let wait = if self.decoder.holds_escape() { self.esc_timeout } else { self.paste_detector.timeout()? };
        Some(self.last_byte? + wait)
    }

    pub fn expire(&mut self) -> Vec<Key> {
        let mut keys = self.paste_detector.flush();
        keys.extend(self.decoder.expire());
        keys
    }
}
