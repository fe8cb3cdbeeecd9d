//! Bytes from the keyboard, turned into keys. The clock is an argument, so nothing here waits.

mod burst;
mod decoder;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use self::burst::Burst;
use self::decoder::Decoder;
use crate::protocol::StopKey;

/// The most that pasting may bring a draft to. Of a larger paste, only enough is kept to tell that it is larger.
pub const MAX_PASTE_BYTES: usize = 10 << 20;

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

/// A key as the watcher saw it.
#[derive(Debug)]
pub struct Stroke {
    pub key: Key,
    pub at: Instant,
    /// The watcher has already sent the cancel that this key stands for.
    pub cancelled: bool,
}

pub struct Parser {
    decoder: Decoder,
    burst: Burst,
    last_byte: Option<Instant>,
    /// How long a lone ESC waits for the rest of a sequence.
    pub esc_timeout: Duration,
}

impl Parser {
    pub fn new(esc_timeout: Duration) -> Self {
        Self { decoder: Decoder::default(), burst: Burst::default(), last_byte: None, esc_timeout }
    }

    pub fn feed(&mut self, bytes: &[u8], now: Instant) -> Vec<Key> {
        let silence = self.last_byte.replace(now).map_or(Duration::MAX, |last| now - last);
        self.burst.feed(self.decoder.feed(bytes, silence), silence)
    }

    /// When to call [`Self::expire`], if no more bytes come.
    pub fn deadline(&self) -> Option<Instant> {
        let wait = if self.decoder.holds_escape() { self.esc_timeout } else { self.burst.patience()? };
        Some(self.last_byte? + wait)
    }

    pub fn expire(&mut self) -> Vec<Key> {
        let mut keys = self.burst.flush();
        keys.extend(self.decoder.expire());
        keys
    }
}
