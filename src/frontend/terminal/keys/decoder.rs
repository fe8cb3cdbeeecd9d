//! Decodes UTF-8, escape sequences and bracketed pastes from the keyboard's bytes. Only a lone ESC times out; any other
//! unfinished sequence waits for its remaining bytes.

use std::time::Duration;

use super::{Key, MAX_PASTE_BYTES};
use crate::util::text::lossy;

const ESC: u8 = 0x1b;
const CTRL_C: u8 = 0x03;
const PASTE_START: &[u8] = b"200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// A control sequence longer than this is noise.
const MAX_SEQUENCE_BYTES: usize = 32;
/// After this long, Ctrl+C gets the user out of a paste whose end was lost.
const STALLED_PASTE: Duration = Duration::from_secs(1);

/// A decoded piece of input, before unbracketed pastes have been detected.
#[derive(Debug, PartialEq, Eq)]
pub enum KeyToken {
    Key(Key),
    /// CR, LF or both: Enter, unless it turns out to be part of a paste.
    LineBreak,
}

/// An incremental decoder from bytes to [`KeyToken`]s.
#[derive(Default)]
pub struct KeyDecoder {
    /// The bytes of an unfinished character, escape sequence or paste.
    held: Vec<u8>,
    pasting: bool,
    after_return: bool,
}

/// What one character or escape sequence means.
enum Decoded {
    Key(Key),
    Char(char),
    Return,
    LineFeed,
    PasteStart,
    Nothing,
}

impl KeyDecoder {
    pub fn feed(&mut self, bytes: &[u8], silence: Duration) -> Vec<KeyToken> {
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
                tokens.push(KeyToken::Key(Key::Paste(lossy(&buffer[at..end]).into_owned())));
                (at, self.pasting) = (end + PASTE_END.len(), false);
            } else {
                let Some((decoded, length)) = decode(&buffer[at..]) else { break };
                self.push_token(decoded, &mut tokens);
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

    fn push_token(&mut self, decoded: Decoded, tokens: &mut Vec<KeyToken>) {
        let after_return = std::mem::replace(&mut self.after_return, matches!(decoded, Decoded::Return));
        match (decoded, tokens.last_mut()) {
            (Decoded::Char(c), Some(KeyToken::Key(Key::Text(text)))) => text.push(c),
            (Decoded::Char(c), _) => tokens.push(KeyToken::Key(Key::Text(c.into()))),
            (Decoded::Key(key), _) => tokens.push(KeyToken::Key(key)),
            (Decoded::LineFeed, _) if after_return => {}
            (Decoded::Return | Decoded::LineFeed, _) => tokens.push(KeyToken::LineBreak),
            (Decoded::PasteStart, _) => self.pasting = true,
            (Decoded::Nothing, _) => {}
        }
    }
}

/// Decodes the first item in `bytes` and returns it with its length. Returns `None` if more bytes are needed.
fn decode(bytes: &[u8]) -> Option<(Decoded, usize)> {
    let key = match *bytes {
        [] | [ESC] | [ESC, ESC] => return None,
        [ESC, b'[' | b'O', ..] => return sequence(bytes),
        // How some terminals send Alt with an arrow.
        [ESC, ESC, b'[' | b'O', ..] => return Some((Decoded::Nothing, 1)),
        [ESC, b'\r' | b'\n', ..] => return Some((Decoded::Key(Key::NewLine), 2)),
        [ESC, 0x7f | 0x08, ..] => return Some((Decoded::Key(Key::ALT_BACKSPACE), 2)),
        [ESC, ESC | CTRL_C, ..] => Key::Esc,
        [ESC, ..] => {
            let (next, length) = decode(&bytes[1..])?;
            return Some((
                Decoded::Key(if let Decoded::Char(c) = next { Key::Alt(c) } else { Key::Other }),
                1 + length,
            ));
        }
        [b'\r', ..] => return Some((Decoded::Return, 1)),
        [b'\n', ..] => return Some((Decoded::LineFeed, 1)),
        [b'\t', ..] => Key::Tab,
        [0x7f | 0x08, ..] => Key::Backspace,
        [code @ 0x01..=0x1a, ..] => Key::Ctrl(char::from(b'a' + code - 1)),
        [0x1f, ..] => Key::Ctrl('_'),
        _ => return character(bytes),
    };
    Some((Decoded::Key(key), 1))
}

fn character(bytes: &[u8]) -> Option<(Decoded, usize)> {
    let start = &bytes[..bytes.len().min(4)];
    match start.utf8_chunks().next()?.valid().chars().next() {
        Some(c) => Some((if c.is_control() { Decoded::Nothing } else { Decoded::Char(c) }, c.len_utf8())),
        None => Some((Decoded::Char(char::REPLACEMENT_CHARACTER), std::str::from_utf8(start).err()?.error_len()?)),
    }
}

/// Decodes an escape sequence: `ESC [` or `ESC O`, then parameters, then a final byte.
fn sequence(bytes: &[u8]) -> Option<(Decoded, usize)> {
    let is_parameter = |at: usize| matches!(bytes[at], 0x20..=0x3f) && at < MAX_SEQUENCE_BYTES;
    let last = (2..bytes.len()).find(|at| !is_parameter(*at))?;
    let by_word = last > 2;
    let key = match &bytes[2..=last] {
        PASTE_START => return Some((Decoded::PasteStart, last + 1)),
        // A colour code inside an unbracketed paste, or the late end marker of a paste that Ctrl+C abandoned.
        [.., b'm'] | b"201~" => return Some((Decoded::Nothing, last + 1)),
        // This is the keypad's Enter. It can't be part of a paste, so it is not treated as a line break.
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
        // Another key interrupted the sequence. Drop the sequence, and decode that key normally.
        _ => return Some((Decoded::Nothing, last)),
    };
    Some((Decoded::Key(key), last + 1))
}
