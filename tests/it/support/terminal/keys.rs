//! This module knows which bytes a terminal sends for each key.

/// This is a key that a test can press.
#[derive(Clone, Copy, Debug)]
pub enum Key {
    Enter,
    AltEnter,
    Esc,
    Tab,
    Backspace,
    Up,
    Down,
    Left,
    Right,
    Ctrl(char),
    Alt(char),
}

impl Key {
    pub fn bytes(self) -> Vec<u8> {
        match self {
            // The keypad's, since a CR with more text straight after it is a paste.
            Self::Enter => b"\x1bOM".into(),
            Self::AltEnter => b"\x1b\r".into(),
            Self::Esc => b"\x1b".into(),
            Self::Tab => b"\t".into(),
            Self::Backspace => b"\x7f".into(),
            Self::Up => b"\x1b[A".into(),
            Self::Down => b"\x1b[B".into(),
            Self::Right => b"\x1b[C".into(),
            Self::Left => b"\x1b[D".into(),
            Self::Ctrl(letter) => vec![letter as u8 & 0x1f],
            Self::Alt(letter) => vec![0x1b, letter as u8],
        }
    }
}
