//! Draws on a dumb terminal or for a screen reader. Output is appended in whole words, and only the user's own typing
//! is ever erased.

use unicode_width::UnicodeWidthStr;

use super::{InputRow, LiveRows, StreamState, Surface};
use crate::frontend::terminal::completion::common_prefix;
use crate::frontend::terminal::prompt::PROMPT;
use crate::frontend::terminal::tty::WindowSize;

const ERASE_CHAR: &str = "\x08 \x08";

/// A [`Surface`] that uses no escape codes.
pub struct PlainSurface {
    columns: usize,
    /// Text that is held back: an unfinished word, or an unfinished line while the user is typing.
    held: String,
    /// Whether the conversation's last line is unfinished.
    mid_line: bool,
    /// The prompt and draft that are on the screen just before the cursor.
    typed: String,
    /// The prompt and draft as last shown, kept so that they are not repeated under every streamed line.
    last_entry: String,
    label: String,
}

impl PlainSurface {
    pub fn new(columns: usize) -> Self {
        let empty = String::new;
        Self { columns, held: empty(), mid_line: false, typed: empty(), last_entry: empty(), label: empty() }
    }

    fn print(&mut self, text: &str, out: &mut String) {
        if text.is_empty() {
            return;
        }
        // If `text` begins with the line that the user just typed, finish that line in place instead of repeating it.
        match text.trim_start_matches('\n').strip_prefix(self.typed.trim_end()).filter(|_| !self.typed.is_empty()) {
            Some(rest) => out.push_str(if self.typed.ends_with(' ') { rest.trim_start_matches(' ') } else { rest }),
            None => out.extend([if self.typed.is_empty() { "" } else { "\n" }, text]),
        }
        self.typed.clear();
        self.mid_line = !text.ends_with('\n');
    }

    /// Moves the line that was just entered to the front of the held text. Otherwise the words that were held back
    /// during typing would be printed first, and the line would then appear a second time.
    fn bring_entered_line_forward(&mut self) {
        let Some(before) = self.held.find(&format!("\n{}", self.typed)).filter(|at| *at > 0) else { return };
        let Some(length) = self.held[before + 1 + self.typed.len()..].find('\n') else { return };
        let line: String = self.held.drain(before + 1..=before + 1 + self.typed.len() + length).collect();
        self.held.insert_str(0, &line);
    }

    fn show_entry(&mut self, input: InputRow, stream: StreamState, out: &mut String) {
        let is_shown = input.is_shown() || self.typed.starts_with(input.prompt);
        let wanted = if is_shown { [input.prompt, input.draft.text()].concat() } else { String::new() };
        if wanted == self.typed || (wanted == self.last_entry && stream == StreamState::Streaming) {
            self.last_entry = wanted;
            return;
        }
        let kept = common_prefix(&wanted, &self.typed).len();
        let removed = &self.typed[kept..];
        let last_line = self.typed.rsplit('\n').next().unwrap_or_default();
        // A backspace can't reach the row above.
        let is_in_reach = removed.width() <= last_line.width() % self.columns && !removed.contains(['\n', '\t']);
        let can_erase = is_in_reach && kept >= input.prompt.len();
        if !self.mid_line && (removed.is_empty() || can_erase) {
            out.extend([ERASE_CHAR.repeat(removed.width()).as_str(), &wanted[kept..]]);
        } else {
            out.extend(["\n", &wanted]);
        }
        (self.mid_line, self.last_entry, self.typed) = (false, wanted.clone(), wanted);
    }
}

impl Surface for PlainSurface {
    fn update(&mut self, text: &str, live: LiveRows, stream: StreamState) -> String {
        self.held.push_str(text);
        let is_typing = live.input.is_some_and(|input| input.is_shown());
        let was_entered = self.typed.len() > PROMPT.len() && live.input.is_none_or(|input| input.draft.is_empty());
        if was_entered && stream != StreamState::Idle {
            self.bring_entered_line_forward();
        }
        let awaits_echo = was_entered && live.input.is_none() && stream != StreamState::Idle;
        let ready = match (is_typing || awaits_echo, stream) {
            (true, _) => self.held.trim_end_matches(|c| c != '\n').len(),
            (false, StreamState::Streaming) => self.held.trim_end_matches(|c: char| !c.is_whitespace()).len(),
            (false, StreamState::Stalled | StreamState::Idle) => self.held.len(),
        };
        let (text, mut out): (String, _) = (self.held.drain(..ready).collect(), String::new());
        self.print(&text, &mut out);

        let Some(input) = live.input else { return out };
        // A label is printed once, and never in the middle of a line.
        if live.label != self.label && !self.mid_line && (self.typed.is_empty() || !is_typing) {
            live.label.clone_into(&mut self.label);
            if !live.label.is_empty() {
                self.print(&format!("{}\n", live.label), &mut out);
            }
        }
        self.show_entry(input, stream, &mut out);
        out
    }

    fn release(&mut self) -> String {
        let mut out = self.update("", LiveRows::default(), StreamState::Idle);
        if std::mem::take(&mut self.mid_line) | !std::mem::take(&mut self.typed).is_empty() {
            out.push('\n');
        }
        out
    }

    fn release_for_pipe(&mut self) -> String {
        let is_one_row = self.typed.width() < self.columns && !self.typed.contains(['\n', '\t']);
        let erased = if is_one_row { std::mem::take(&mut self.typed).width() } else { 0 };
        ERASE_CHAR.repeat(erased) + &self.release()
    }

    fn resize(&mut self, size: WindowSize) {
        self.columns = size.columns;
    }
}
