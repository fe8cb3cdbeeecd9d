//! The editing keys that need a memory, for when rustyline is not active: yank, undo, and the search of the history.

use super::draft::Draft;
use super::keys::Key;

const MAX_UNDO_STEPS: usize = 100;
/// A longer entry is not searched, as at the idle prompt.
pub const MAX_SEARCHED_BYTES: usize = 4096;

/// This editor applies keys to a draft, and remembers what they removed and changed.
#[derive(Default)]
pub struct DraftEditor {
    killed: String,
    /// The draft before each change, oldest first.
    earlier: Vec<Draft>,
    /// The draft as the last key left it. If it has changed since, it is another draft, with nothing to undo.
    latest: Draft,
    last: EditKind,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum EditKind {
    /// Typing within a word, which is undone as one step.
    Typing,
    /// Removing words or lines, which Ctrl+Y puts back.
    Kill,
    #[default]
    Other,
}

impl DraftEditor {
    pub fn apply(&mut self, draft: &mut Draft, key: &Key) {
        if draft.text() != self.latest.text() {
            (self.earlier, self.last) = Default::default();
        }
        let before = draft.clone();
        let kind = match key {
            Key::Text(text) if !text.contains(' ') => EditKind::Typing,
            Key::Ctrl('w' | 'u' | 'k') | Key::Alt('d') | &Key::ALT_BACKSPACE => EditKind::Kill,
            _ => EditKind::Other,
        };
        let goes_on = std::mem::replace(&mut self.last, kind) == kind && kind != EditKind::Other;
        match key {
            Key::Ctrl('_') => *draft = self.earlier.pop().unwrap_or_else(|| before.clone()),
            Key::Ctrl('y') => draft.edit(&Key::Text(self.killed.clone())),
            key => draft.edit(key),
        }
        if kind == EditKind::Kill {
            self.keep_killed(&before, draft, goes_on);
        }
        if draft.text() != before.text() && *key != Key::Ctrl('_') && !(goes_on && kind == EditKind::Typing) {
            self.earlier.drain(..self.earlier.len().saturating_sub(MAX_UNDO_STEPS));
            self.earlier.push(before);
        }
        self.latest = draft.clone();
    }

    /// Kills that follow each other are yanked as one.
    fn keep_killed(&mut self, before: &Draft, after: &Draft, goes_on: bool) {
        let backward = &before.before()[after.before().len()..];
        let forward = &before.after()[..before.after().len() - after.after().len()];
        if before != after {
            self.killed = [backward, if goes_on { &self.killed } else { "" }, forward].concat();
        }
    }
}

/// A search of the history with Ctrl+R. The draft shows its latest match.
pub struct HistorySearch {
    query: String,
    /// The index of the entry that matched last.
    found: usize,
    has_failed: bool,
    /// The draft from before the search.
    original: Draft,
}

/// What a key did to a search.
#[derive(PartialEq, Eq)]
pub enum SearchStep {
    GoesOn,
    Abandoned,
    /// The match stays as the draft, and the key has its usual meaning.
    Accepted,
}

impl HistorySearch {
    pub fn new(draft: &Draft) -> Self {
        Self { query: String::new(), found: usize::MAX, has_failed: false, original: draft.clone() }
    }

    pub fn prompt(&self) -> String {
        format!("({}reverse-i-search)`{}': ", if self.has_failed { "failed " } else { "" }, self.query)
    }

    pub fn key(&mut self, key: &Key, entries: &[String], draft: &mut Draft) -> SearchStep {
        let end = match key {
            Key::Text(text) => {
                self.query.push_str(text);
                self.found.saturating_add(1)
            }
            Key::Backspace => {
                self.query.pop();
                usize::MAX
            }
            Key::Ctrl('r') => self.found,
            Key::Ctrl('g') => {
                *draft = std::mem::take(&mut self.original);
                return SearchStep::Abandoned;
            }
            _ => return SearchStep::Accepted,
        };
        let matches = |entry: &String| entry.len() <= MAX_SEARCHED_BYTES && entry.contains(&self.query);
        let found = entries[..end.min(entries.len())].iter().rposition(matches);
        self.has_failed = found.is_none();
        if let Some(index) = found {
            (self.found, *draft) = (index, Draft::new(&entries[index]));
        }
        SearchStep::GoesOn
    }

    /// Gives back the draft from before the search.
    pub fn into_original(self) -> Draft {
        self.original
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(keys: &[Key]) -> String {
        let (mut editor, mut draft) = (DraftEditor::default(), Draft::new("one two three"));
        keys.iter().for_each(|key| editor.apply(&mut draft, key));
        draft.take()
    }

    #[test]
    fn kills_in_a_row_are_yanked_as_one() {
        assert_eq!(after(&[Key::Ctrl('w'), Key::Ctrl('w'), Key::Home, Key::Ctrl('y')]), "two threeone ");
        assert_eq!(after(&[Key::Home, Key::Alt('d'), Key::Alt('d'), Key::End, Key::Ctrl('y')]), " threeone two");
    }

    #[test]
    fn undo_takes_back_a_word_of_typing_or_one_other_change() {
        let [a, b, undo] = [Key::Text("a".into()), Key::Text("b".into()), Key::Ctrl('_')];
        assert_eq!(after(&[Key::Ctrl('u'), a.clone(), b.clone(), undo.clone()]), "");
        assert_eq!(after(&[Key::Ctrl('u'), a, b, undo.clone(), undo.clone(), undo]), "one two three");
    }
}
