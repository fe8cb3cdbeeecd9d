//! Keeps the control codes of a model, a tool or a file away from the terminal.

/// `text` without escape sequences or control characters. Tabs stay, and every line ending becomes `\n`.
pub fn safe(text: &str) -> String {
    EscapeFilter::default().pass(text)
}

/// `text` with its control characters spelled out. For what the user must judge, where nothing may be hidden.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_harmless(c) { shown.push(c) } else { shown.extend(c.escape_default()) }
    }
    shown
}

fn is_harmless(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    matches!(c, '\n' | '\t') || !(c.is_control() || reorders_text)
}

/// [`safe`] for a stream, in which a sequence may be split between pieces.
#[derive(Clone, Copy, Default)]
pub enum EscapeFilter {
    #[default]
    Text,
    AfterReturn,
    Escape,
    /// `ESC [`, up to its final letter.
    Control,
    /// A title, link or the like, up to its terminator or the end of the line.
    Payload,
}

impl EscapeFilter {
    pub fn pass(&mut self, text: &str) -> String {
        let mut kept = String::with_capacity(text.len());
        kept.extend(text.chars().filter_map(|c| self.step(c)));
        kept
    }

    fn step(&mut self, c: char) -> Option<char> {
        let (next, kept) = match (*self, c) {
            (_, '\x1b') => (Self::Escape, None),
            (_, '\r') => (Self::AfterReturn, Some('\n')),
            (Self::AfterReturn, '\n') => (Self::Text, None),
            (_, '\n') => (Self::Text, Some('\n')),
            (Self::Escape, '[') => (Self::Control, None),
            (Self::Escape, ']' | 'P' | 'X' | '^' | '_') => (Self::Payload, None),
            (Self::Escape, ' '..='/') | (Self::Control, ' '..='?') => (*self, None),
            (Self::Escape | Self::Control, '0'..='~') | (Self::Payload, '\x07' | '\u{9c}') => (Self::Text, None),
            (Self::Payload, _) => (Self::Payload, None),
            _ => (Self::Text, is_harmless(c).then_some(c)),
        };
        *self = next;
        kept
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sequences_go_and_text_stays() {
        assert_eq!(safe("\x1b[1;31mred\x1b[0m\x1b]0;title\x07\x1b(B\ta\r\nb\rc\x08\u{9b}\u{202e}"), "red\ta\nb\nc");
        assert_eq!(safe("\x1b]52;never ended\nnext line"), "\nnext line");
    }

    #[test]
    fn nothing_is_hidden_in_what_must_be_judged() {
        assert_eq!(visible("ls \x1b]; rm x\x07\r"), r"ls \u{1b}]; rm x\u{7}\r");
    }

    proptest! {
        #[test]
        fn a_split_stream_is_filtered_like_a_whole_one(a in "[\x00-\x20\\[\\]0;mé]*", b in "[\x00-\x20\\[\\]0;mé]*") {
            let mut filter = EscapeFilter::default();
            let pieces = filter.pass(&a) + &filter.pass(&b);
            prop_assert!(pieces.chars().all(is_harmless));
            prop_assert_eq!(pieces, safe(&(a + &b)));
        }
    }
}
