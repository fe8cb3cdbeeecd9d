//! Tracks the cursor's column on an unfinished line, for as long as all terminals would agree on it.

use unicode_width::UnicodeWidthChar;

const TAB_STOP: usize = 8;

/// The cursor's position on the last line of the conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorColumn {
    Start,
    Known { column: usize, last: char, wrapped: bool },
    Unknown,
}

impl CursorColumn {
    /// Advances over the longest prefix of `text` that keeps the column known, and returns that prefix's length. The
    /// prefix never ends while a text style is active.
    pub fn advance(&mut self, text: &str, columns: usize) -> usize {
        let (mut ahead, mut length, mut styled) = (*self, 0, false);
        let mut rest = text;
        while let Some(c) = rest.chars().next() {
            let end = if c == '\x1b' { rest.find('m').map_or(rest.len(), |at| at + 1) } else { c.len_utf8() };
            if c == '\x1b' {
                styled = &rest[..end] != "\x1b[0m";
            } else {
                ahead = ahead.after(c, columns);
            }
            rest = &rest[end..];
            if ahead == Self::Unknown {
                break;
            }
            if !styled {
                (*self, length) = (ahead, text.len() - rest.len());
            }
        }
        length
    }

    /// Returns the escape codes that move the cursor to this position on its row, and erase what follows it.
    pub fn return_codes(self, columns: usize) -> String {
        match self {
            Self::Start | Self::Unknown => "\r\x1b[K".into(),
            Self::Known { column, .. } if column < columns => format!("\x1b[{}G\x1b[K", column + 1),
            // The terminal was about to wrap. Only printing the last character again restores that state.
            Self::Known { last, .. } => format!("\x1b[{}G{last}", columns + 1 - last.width().unwrap_or(1)),
        }
    }

    /// How many more columns the row can take without filling its last one.
    pub fn room(self, columns: usize) -> usize {
        match self {
            Self::Start => columns.saturating_sub(1),
            Self::Known { column, .. } => columns.saturating_sub(column + 1),
            Self::Unknown => 0,
        }
    }

    /// Returns the position after a resize. A wrapped line's is unknown, because terminals reflow it differently.
    pub fn resized(self, columns: usize) -> Self {
        match self {
            Self::Known { column, wrapped, .. } if wrapped || column >= columns => Self::Unknown,
            _ => self,
        }
    }

    fn after(self, c: char, columns: usize) -> Self {
        let (column, wrapped) = match self {
            Self::Start => (0, false),
            Self::Known { column, wrapped, .. } => (column, wrapped),
            Self::Unknown => return self,
        };
        let next_stop = ((column / TAB_STOP + 1) * TAB_STOP).min(columns - 1);
        match agreed_width(c) {
            None if c == '\t' && column < columns => Self::Known { column: next_stop, last: ' ', wrapped },
            Some(width) if column + width <= columns => Self::Known { column: column + width, last: c, wrapped },
            Some(width) if width <= columns => Self::Known { column: width, last: c, wrapped: true },
            _ => Self::Unknown,
        }
    }
}

/// Returns the width of `c` if all terminals agree on it. They do for alphabets, punctuation, box drawing and CJK, but
/// not for emoji, joiners or combining marks.
fn agreed_width(c: char) -> Option<usize> {
    let agreed = matches!(c,
        ' '..='\u{52f}' | '\u{1e00}'..='\u{1eff}' | '\u{2010}'..='\u{2027}' | '\u{2190}'..='\u{22ff}'
        | '\u{2500}'..='\u{25fc}' | '\u{3000}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' | '\u{ff01}'..='\u{ff60}');
    c.width().filter(|width| agreed && *width > 0)
}
