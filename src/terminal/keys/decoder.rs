//! UTF-8, escape sequences and marked pastes. Only a lone ESC is ever given up on; all else waits for its end.

use std::time::Duration;

use super::{Key, MAX_PASTE_BYTES};

const ESC: u8 = 0x1b;
const CTRL_C: u8 = 0x03;
const PASTE_START: &[u8] = b"200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// A control sequence longer than this is noise.
const MAX_SEQUENCE_BYTES: usize = 32;
/// After this long, Ctrl+C gets the user out of a paste whose end was lost.
const STALLED_PASTE: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub enum Token {
    Key(Key),
    /// CR, LF or both: Enter, unless it turns out to be part of a paste.
    LineBreak,
}

#[derive(Default)]
pub struct Decoder {
    /// The start of something unfinished.
    held: Vec<u8>,
    pasting: bool,
    after_return: bool,
}

enum Step {
    Key(Key),
    Char(char),
    Return,
    LineFeed,
    PasteStart,
    Nothing,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8], silence: Duration) -> Vec<Token> {
        // What was searched before is not searched again, so a paste takes linear time.
        let mut searched = self.held.len().saturating_sub(PASTE_END.len());
        let mut buffer = std::mem::take(&mut self.held);
        if self.pasting && bytes == [CTRL_C] && silence >= STALLED_PASTE {
            buffer.extend(PASTE_END);
        }
        buffer.extend(bytes);

        let (mut tokens, mut at) = (Vec::new(), 0);
        loop {
            if self.pasting {
                searched = searched.max(at);
                let Some(offset) = memchr::memmem::find(&buffer[searched..], PASTE_END) else { break };
                let end = searched + offset;
                tokens.push(Token::Key(Key::Paste(String::from_utf8_lossy(&buffer[at..end]).into_owned())));
                (at, self.pasting) = (end + PASTE_END.len(), false);
            } else {
                let Some((step, length)) = step(&buffer[at..]) else { break };
                self.take(step, &mut tokens);
                at += length;
            }
        }
        buffer.drain(..at);
        // The last bytes stay, as they may begin the end marker.
        if buffer.len() > MAX_PASTE_BYTES + 1 + PASTE_END.len() {
            buffer.drain(MAX_PASTE_BYTES + 1..buffer.len() - PASTE_END.len());
        }
        self.held = buffer;
        tokens
    }

    pub fn holds_escape(&self) -> bool {
        !self.pasting && matches!(self.held[..], [ESC] | [ESC, ESC])
    }

    pub fn expire(&mut self) -> Option<Key> {
        self.holds_escape().then(|| {
            self.held.clear();
            Key::Esc
        })
    }

    fn take(&mut self, step: Step, tokens: &mut Vec<Token>) {
        let after_return = std::mem::replace(&mut self.after_return, matches!(step, Step::Return));
        match (step, tokens.last_mut()) {
            (Step::Char(c), Some(Token::Key(Key::Text(text)))) => text.push(c),
            (Step::Char(c), _) => tokens.push(Token::Key(Key::Text(c.into()))),
            (Step::Key(key), _) => tokens.push(Token::Key(key)),
            (Step::LineFeed, _) if after_return => {}
            (Step::Return | Step::LineFeed, _) => tokens.push(Token::LineBreak),
            (Step::PasteStart, _) => self.pasting = true,
            (Step::Nothing, _) => {}
        }
    }
}

/// What `bytes` start with, and its length. `None` if that can't be told yet.
fn step(bytes: &[u8]) -> Option<(Step, usize)> {
    let key = match *bytes {
        [] | [ESC] | [ESC, ESC] => return None,
        [ESC, b'[' | b'O', ..] => return sequence(bytes),
        // How some terminals send Alt with an arrow.
        [ESC, ESC, b'[' | b'O', ..] => return Some((Step::Nothing, 1)),
        [ESC, b'\r' | b'\n', ..] => return Some((Step::Key(Key::NewLine), 2)),
        [ESC, 0x7f | 0x08, ..] => return Some((Step::Key(Key::ALT_BACKSPACE), 2)),
        [ESC, ESC | CTRL_C, ..] => Key::Esc,
        [ESC, ..] => {
            let (next, length) = step(&bytes[1..])?;
            return Some((Step::Key(if let Step::Char(c) = next { Key::Alt(c) } else { Key::Other }), 1 + length));
        }
        [b'\r', ..] => return Some((Step::Return, 1)),
        [b'\n', ..] => return Some((Step::LineFeed, 1)),
        [b'\t', ..] => Key::Tab,
        [0x7f | 0x08, ..] => Key::Backspace,
        [code @ 0x01..=0x1a, ..] => Key::Ctrl(char::from(b'a' + code - 1)),
        [0x1f, ..] => Key::Ctrl('_'),
        _ => return character(bytes),
    };
    Some((Step::Key(key), 1))
}

fn character(bytes: &[u8]) -> Option<(Step, usize)> {
    let start = &bytes[..bytes.len().min(4)];
    match start.utf8_chunks().next()?.valid().chars().next() {
        Some(c) => Some((if c.is_control() { Step::Nothing } else { Step::Char(c) }, c.len_utf8())),
        None => Some((Step::Char(char::REPLACEMENT_CHARACTER), std::str::from_utf8(start).err()?.error_len()?)),
    }
}

/// `ESC [` or `ESC O`, parameters, and a final byte.
fn sequence(bytes: &[u8]) -> Option<(Step, usize)> {
    let is_parameter = |at: usize| matches!(bytes[at], 0x20..=0x3f) && at < MAX_SEQUENCE_BYTES;
    let last = (2..bytes.len()).find(|at| !is_parameter(*at))?;
    let by_word = last > 2;
    let key = match &bytes[2..=last] {
        PASTE_START => return Some((Step::PasteStart, last + 1)),
        // A colour inside an unmarked paste, or the end of a paste that was given up on.
        [.., b'm'] | b"201~" => return Some((Step::Nothing, last + 1)),
        // The keypad's Enter, which no paste can hold.
        b"M" if bytes[1] == b'O' => Key::Enter,
        b"13;2u" | b"13;3u" | b"27;2;13~" | b"27;3;13~" => Key::NewLine,
        [.., b'A'] => Key::Up,
        [.., b'B'] => Key::Down,
        [.., b'C'] if by_word => Key::Alt('f'),
        [.., b'D'] if by_word => Key::Alt('b'),
        b"C" => Key::Right,
        b"D" => Key::Left,
        [.., b'H'] | b"1~" | b"7~" => Key::Home,
        [.., b'F'] | b"4~" | b"8~" => Key::End,
        b"3~" => Key::Delete,
        [.., 0x40..=0x7e] => Key::Other,
        // Cut short by another key, which keeps its meaning.
        _ => return Some((Step::Nothing, last)),
    };
    Some((Step::Key(key), last + 1))
}
