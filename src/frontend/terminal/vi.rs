//! vi keys at the idle prompt. rustyline carries the commands out, but it is given only whole ones: in the middle of a
//! command such as `d2w` it would take one of our control keys for the rest.

use std::path::PathBuf;

use super::keys::Key;
use crate::protocol::EditMode;
use crate::util::disk;

const MAX_INPUTRC_BYTES: u64 = 1 << 20;

/// This follows rustyline's vi mode, and holds an unfinished command.
#[derive(Default)]
pub struct ViKeys {
    is_in_command_mode: bool,
    pending: String,
}

impl ViKeys {
    pub fn is_in_command_mode(&self) -> bool {
        self.is_in_command_mode
    }

    /// Splits input that is several vi keys into the first and the rest.
    pub fn split(&self, key: Key) -> (Key, Option<Key>) {
        match key {
            Key::ALT_BACKSPACE => (Key::Ctrl('w'), None),
            // Esc and a quick letter arrive as one Alt key.
            Key::Alt(c) => (Key::Esc, Some(Key::Text(c.into()))),
            Key::Text(mut text) if self.is_in_command_mode => {
                let rest = text.split_off(text.ceil_char_boundary(1));
                (Key::Text(text), (!rest.is_empty()).then_some(Key::Text(rest)))
            }
            key => (key, None),
        }
    }

    /// The key to act on in place of this one, if there is any yet.
    pub fn translate(&mut self, key: Key) -> Option<Key> {
        let pending = std::mem::take(&mut self.pending);
        match key {
            Key::Esc if self.is_in_command_mode => None,
            // A bare Esc would join the next key. This leaves insert mode and moves left, just as Esc does.
            Key::Esc => {
                self.is_in_command_mode = true;
                Some(Key::Alt('h'))
            }
            Key::Text(text) if self.is_in_command_mode => self.command(pending + &text),
            key => {
                self.is_in_command_mode &= !matches!(key, Key::Enter | Key::Ctrl('c' | 'r' | 's'));
                Some(key)
            }
        }
    }

    fn command(&mut self, keys: String) -> Option<Key> {
        let verb = without_count(&keys);
        let is_operator = verb.starts_with(['c', 'd', 'y', '<', '>']);
        let last = if is_operator { without_count(&verb[1..]) } else { verb };
        if matches!(last, "" | "f" | "F" | "t" | "T") || verb == "r" {
            self.pending = keys;
            return None;
        }
        self.is_in_command_mode = !verb.starts_with(['a', 'A', 'c', 'C', 'i', 'I', 'R', 's', 'S']);
        Some(match verb {
            "k" | "-" => Key::Up,
            "j" | "+" => Key::Down,
            "/" | "?" => return self.translate(Key::Ctrl('r')),
            _ => Key::Text(keys),
        })
    }
}

/// A count never starts with 0, which is a motion.
fn without_count(keys: &str) -> &str {
    if keys.starts_with('0') { keys } else { keys.trim_start_matches(|c: char| c.is_ascii_digit()) }
}

/// The mode that the user has chosen for readline, in `$INPUTRC` or `~/.inputrc`.
pub fn readline_mode() -> EditMode {
    let path = std::env::var_os("INPUTRC").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".inputrc")));
    mode_in(&path.and_then(|path| disk::read_text(&path, MAX_INPUTRC_BYTES).ok()).unwrap_or_default())
}

/// Lines under `$if` are for some other program or terminal, and are passed over.
fn mode_in(inputrc: &str) -> EditMode {
    let (mut mode, mut depth) = (EditMode::default(), 0usize);
    for line in inputrc.to_lowercase().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["$if", ..] => depth += 1,
            ["$endif", ..] => depth = depth.saturating_sub(1),
            ["set", "editing-mode", word, ..] if depth == 0 => mode = word.parse().unwrap_or(mode),
            _ => {}
        }
    }
    mode
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_commands_are_passed_on() {
        let mut vi = ViKeys::default();
        vi.translate(Key::Esc);
        let passed: Vec<_> = "02d3fxrdkcwk".chars().filter_map(|c| vi.translate(Key::Text(c.into()))).collect();
        let text = |keys: &str| Key::Text(keys.into());
        assert_eq!(passed, [text("0"), text("2d3fx"), text("rd"), Key::Up, text("cw"), text("k")]);
    }

    #[test]
    fn the_last_unconditional_line_of_an_inputrc_counts() {
        assert_eq!(mode_in("# set editing-mode emacs\r\n Set editing-mode VI\r\n"), EditMode::Vi);
        assert_eq!(mode_in("$if Python\nset editing-mode vi\n$endif"), EditMode::Emacs);
    }
}
