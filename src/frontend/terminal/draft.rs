//! The text that the user is typing, and the editing keys that apply to it when rustyline is not active.

use unicode_segmentation::UnicodeSegmentation;

use super::keys::Key;
use crate::frontend::render::safe;

/// A draft is unsent text with a cursor. It holds no control codes except tabs and newlines, so it is safe to print.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Draft {
    text: String,
    cursor: usize,
}

impl Draft {
    /// Makes a draft with the cursor at its end.
    pub fn new(text: &str) -> Self {
        Self::around_cursor(text, "")
    }

    pub fn around_cursor(before: &str, after: &str) -> Self {
        let before = safe(before);
        Self { cursor: before.len(), text: before + &safe(after) }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn after(&self) -> &str {
        &self.text[self.cursor..]
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text
    }

    /// Puts `text` in place of everything between `other_end` and the cursor.
    pub fn replace(&mut self, other_end: usize, text: &str) {
        let (start, text) = (self.cursor.min(other_end), safe(text));
        self.text.replace_range(start..self.cursor.max(other_end), &text);
        self.cursor = start + text.len();
    }

    /// Replaces a backslash just before the cursor with a newline. Returns false if there is no such backslash.
    pub fn continue_line(&mut self) -> bool {
        let continues = self.before().ends_with('\\');
        if continues {
            self.replace(self.cursor - 1, "\n");
        }
        continues
    }

    pub fn edit(&mut self, key: &Key) {
        match key {
            Key::Text(text) | Key::Paste(text) => self.replace(self.cursor, text),
            Key::NewLine => self.replace(self.cursor, "\n"),
            Key::Left => self.cursor = self.previous(),
            Key::Right | Key::Ctrl('f') => self.cursor = self.next(),
            Key::Home | Key::Ctrl('a') => self.cursor = self.line_start(self.cursor),
            Key::End | Key::Ctrl('e') => self.cursor = self.line_end(self.cursor),
            Key::Alt('b') => self.cursor = self.word_start(char::is_alphanumeric),
            Key::Alt('f') => self.cursor = self.word_end(),
            Key::Ctrl('t') => self.transpose(),
            Key::Alt('u') => self.change_word(str::to_uppercase),
            Key::Alt('l') => self.change_word(str::to_lowercase),
            Key::Backspace => self.replace(self.previous(), ""),
            Key::Delete | Key::Ctrl('d') => self.replace(self.next(), ""),
            Key::Ctrl('w') => self.replace(self.word_start(|c| !c.is_whitespace()), ""),
            &Key::ALT_BACKSPACE => self.replace(self.word_start(char::is_alphanumeric), ""),
            Key::Alt('d') => self.replace(self.word_end(), ""),
            // At the edge of a line these take the newline, so that repeating them empties the draft.
            Key::Ctrl('u') => self.replace(self.line_start(self.cursor).min(self.previous()), ""),
            Key::Ctrl('k') => self.replace(self.line_end(self.cursor).max(self.next()), ""),
            _ => {}
        }
    }

    /// Moves the cursor up a line. Returns false if it was on the first line.
    pub fn line_up(&mut self) -> bool {
        let above = self.line_start(self.cursor).checked_sub(1);
        above.map(|end| self.move_to_line(self.line_start(end))).is_some()
    }

    /// Moves the cursor down a line. Returns false if it was on the last line.
    pub fn line_down(&mut self) -> bool {
        let below = Some(self.line_end(self.cursor) + 1).filter(|start| *start <= self.text.len());
        below.map(|start| self.move_to_line(start)).is_some()
    }

    /// Swaps the characters around the cursor, or at the end, the two before it.
    fn transpose(&mut self) {
        let end = self.next();
        let mut last = self.text[..end].graphemes(true).rev();
        if let (Some(second), Some(first)) = (last.next(), last.next()) {
            let swapped = [second, first].concat();
            self.cursor = end;
            self.replace(end - swapped.len(), &swapped);
        }
    }

    fn change_word(&mut self, change: fn(&str) -> String) {
        self.replace(self.word_end(), &change(&self.text[self.cursor..self.word_end()]));
    }

    fn move_to_line(&mut self, start: usize) {
        let column = self.text[self.line_start(self.cursor)..self.cursor].graphemes(true).count();
        let line = &self.text[start..self.line_end(start)];
        self.cursor = start + line.graphemes(true).take(column).map(str::len).sum::<usize>();
    }

    fn previous(&self) -> usize {
        self.cursor - self.before().graphemes(true).next_back().map_or(0, str::len)
    }

    fn next(&self) -> usize {
        self.cursor + self.after().graphemes(true).next().map_or(0, str::len)
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |newline| newline + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |offset| at + offset)
    }

    fn word_start(&self, in_word: fn(char) -> bool) -> usize {
        self.before().trim_end_matches(|c| !in_word(c)).trim_end_matches(in_word).len()
    }

    fn word_end(&self) -> usize {
        let word = self.after().trim_start_matches(|c: char| !c.is_alphanumeric());
        self.text.len() - word.trim_start_matches(char::is_alphanumeric).len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `|` marks the cursor.
    fn after(start: &str, key: Key) -> String {
        let (before, after) = start.split_once('|').unwrap();
        let mut draft = Draft::around_cursor(before, after);
        match key {
            Key::Up => assert!(draft.line_up()),
            Key::Down => assert!(draft.line_down()),
            key => draft.edit(&key),
        }
        format!("{}|{}", draft.before(), draft.after())
    }

    #[test]
    fn keys_work_on_whole_characters_words_and_lines() {
        assert_eq!(after("a👩‍💻|b", Key::Backspace), "a|b");
        assert_eq!(after("see src/a.rs |x", Key::Ctrl('w')), "see |x");
        assert_eq!(after("see src/a.rs|", Key::ALT_BACKSPACE), "see src/a.|");
        assert_eq!(after("a| été b", Key::Alt('f')), "a été| b");
        assert_eq!(after("té|h", Key::Ctrl('t')), "thé|");
        assert_eq!(after("a| été b", Key::Alt('u')), "a ÉTÉ| b");
        assert_eq!(after("a\nb|c", Key::Ctrl('u')), "a\n|c");
        assert_eq!(after("a\n|c", Key::Ctrl('u')), "a|c");
        assert_eq!(after("日本語\nab|c", Key::Up), "日本|語\nabc");
        assert_eq!(after("abc|\nd", Key::Down), "abc\nd|");
    }

    #[test]
    fn a_paste_loses_its_control_codes() {
        assert_eq!(after("|", Key::Paste("a\r\n\x1b[2J\tb\x03".into())), "a\n\tb|");
    }
}
