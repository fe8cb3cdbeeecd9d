//! Folds a long paste to a label in the draft, and puts the text back when the draft is used.

use super::draft::Draft;
use crate::frontend::render::safe;
use crate::util::text::count;

/// A paste is folded if it has more lines or more bytes than this.
const MAX_SHOWN_LINES: usize = 10;
const MAX_SHOWN_BYTES: usize = 2000;
const LABEL_START: &str = "[paste ";

/// The pastes that labels stand for. They are kept after use, because a yank or an undo can bring a label back.
#[derive(Default)]
pub struct FoldedPastes {
    pastes: Vec<FoldedPaste>,
    count: usize,
}

struct FoldedPaste {
    label: String,
    text: String,
}

impl FoldedPastes {
    /// What to put in the draft for this paste: the text itself, or a label.
    pub fn fold(&mut self, text: String, draft: &Draft) -> String {
        let text = safe(&text);
        let lines = text.lines().count();
        // A label must not hide that the line would run a command.
        let start = draft.before().trim_start();
        let is_command = start.starts_with('!') || (start.is_empty() && text.trim_start().starts_with(['!', '/']));
        if is_command || (lines <= MAX_SHOWN_LINES && text.len() <= MAX_SHOWN_BYTES) {
            return text;
        }
        self.count += 1;
        let size = if lines > 1 { count(lines, "line") } else { count(text.chars().count(), "character") };
        let label = format!("{LABEL_START}{}: {size}]", self.count);
        self.pastes.push(FoldedPaste { label: label.clone(), text });
        label
    }

    /// `line` with each label replaced by its paste.
    pub fn unfold(&self, line: &str) -> String {
        let (mut whole, mut done) = (String::new(), 0);
        for (at, _) in line.match_indices(LABEL_START) {
            if let Some(paste) = self.pastes.iter().find(|paste| line[at..].starts_with(&paste.label)) {
                whole.extend([&line[done..at], &paste.text]);
                done = at + paste.label.len();
            }
        }
        whole + &line[done..]
    }

    pub fn are_in(&self, draft: &Draft) -> bool {
        self.pastes.iter().any(|paste| draft.text().contains(&paste.label))
    }

    /// Removes the label that ends at the cursor, and says whether there was one.
    pub fn delete_label(&self, draft: &mut Draft) -> bool {
        let label = self.pastes.iter().find(|paste| draft.before().ends_with(&paste.label));
        label.inspect(|paste| draft.replace(draft.before().len() - paste.label.len(), "")).is_some()
    }

    /// Gives up a paste of whose label `line` has only a part, and returns its text.
    pub fn take_damaged(&mut self, line: &str) -> Option<String> {
        let is_damaged = |paste: &FoldedPaste| {
            let start = paste.label.split_inclusive(':').next().unwrap_or_default();
            line.contains(&start[1..]) && !line.contains(&paste.label)
        };
        let index = self.pastes.iter().position(is_damaged)?;
        Some(self.pastes.remove(index).text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_within_a_paste_is_only_text() {
        let (mut pastes, draft) = (FoldedPastes::default(), Draft::default());
        let first = pastes.fold("a\n".repeat(11), &draft);
        let quoting = format!("{first}\n").repeat(11);
        let second = pastes.fold(quoting.clone(), &draft);
        assert_eq!([&first, &second], ["[paste 1: 11 lines]", "[paste 2: 11 lines]"]);
        assert_eq!(pastes.unfold(&format!("{second} [paste 3]")), format!("{quoting} [paste 3]"));
    }

    #[test]
    fn a_command_is_not_folded() {
        let (mut pastes, lines) = (FoldedPastes::default(), "rm a\n".repeat(11));
        assert_eq!(pastes.fold(lines.clone(), &Draft::new("!")), lines);
        assert!(pastes.fold(format!("!{lines}"), &Draft::default()).starts_with("!rm"));
        assert!(pastes.fold(lines, &Draft::new("/queue ")).starts_with("[paste"));
    }
}
