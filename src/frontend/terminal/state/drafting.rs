//! Writing a message: pastes, completion, the search of the history, and entering the draft.

use std::io;

use super::input::KeyTarget;
use super::{Effect, InputState};
use crate::frontend::terminal::completion;
use crate::frontend::terminal::editing::SearchStep;
use crate::frontend::terminal::keys::{Key, MAX_PASTE_BYTES};
use crate::protocol::Event;
use crate::protocol::slash::first_word;

/// Words that people type out of habit from other programs, each with the command that they probably want.
const BARE_WORDS: [(&str, &str); 3] =
    [("exit", "/exit leaves"), ("quit", "/exit leaves"), ("help", "/help lists the commands")];

impl InputState {
    pub(super) fn edit(&mut self, key: &Key, target: KeyTarget) {
        if target != KeyTarget::Draft {
            self.buffer(target).edit(key);
        } else if !(self.may_delete_label(key) && self.pastes.delete_label(&mut self.draft)) {
            self.editor.apply(&mut self.draft, key);
        }
    }

    /// Whether this key might remove a paste's label, which rustyline would take apart letter by letter.
    pub fn may_delete_label(&self, key: &Key) -> bool {
        matches!(key, Key::Backspace | Key::Ctrl('w') | &Key::ALT_BACKSPACE) && self.pastes.are_in(&self.draft)
    }

    pub(super) fn paste(&mut self, mut text: String, target: KeyTarget) {
        let present = self.buffer(target).clone();
        if text.len() + self.pastes.unfold(present.text()).len() > MAX_PASTE_BYTES {
            let problem = format!("the paste was left out: a message can hold {} MiB", MAX_PASTE_BYTES >> 20);
            return self.effects.push(Effect::Show(Event::warning(problem)));
        }
        if target == KeyTarget::Draft {
            text = self.pastes.fold(text, &present);
        }
        self.edit(&Key::Paste(text), target);
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    /// Gives the key to the search of the history, if there is one. Returns whether that has used it up.
    pub(super) fn search_takes(&mut self, key: &Key) -> bool {
        let Some(search) = &mut self.search else { return false };
        let step = search.key(key, self.history.entries(), &mut self.draft);
        self.search.take_if(|_| step != SearchStep::GoesOn);
        step != SearchStep::Accepted
    }

    pub(super) fn complete(&mut self, target: KeyTarget) {
        let Some(folder) = self.info.as_ref().map(|info| info.folder.clone()) else { return };
        let before = self.buffer(target).before().to_owned();
        let words = match before.strip_prefix('/').filter(|line| line.contains(' ')).map(first_word) {
            None if before.contains(char::is_whitespace) => Vec::new(),
            None => self.commands.names(),
            // Choices come before any free text.
            Some((name, _)) => {
                let mut earlier = before.rsplit(' ').skip(1).filter(|word| !word.is_empty());
                let is_first = earlier.all(|word| word.starts_with("--") || word.strip_prefix('/') == Some(name));
                if is_first { self.commands.choices(name, self.tasks.iter().copied()) } else { Vec::new() }
            }
        };
        let choices = completion::complete(self.buffer(target), &words, &folder);
        self.effects.extend(choices.map(Effect::Choices));
    }

    pub(super) fn enter_draft(&mut self) {
        if let Some(paste) = self.pastes.take_damaged(self.draft.text()) {
            self.history.make_newest(&[paste]);
            let hint =
                "A paste's label was edited, so that paste is left out. Up recalls it, and Enter sends the rest.";
            return self.effects.push(Effect::Hint(hint.into()));
        }
        let line = self.pastes.unfold(&self.draft.take());
        let is_repeated = self.hinted_word.take().is_some_and(|word| word.eq_ignore_ascii_case(line.trim()));
        let meant = BARE_WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(line.trim()));
        let Some((word, command)) = meant.filter(|_| self.is_idle() && !is_repeated) else { return self.enter(line) };
        self.history.make_newest(std::slice::from_ref(&line));
        self.hinted_word = Some((*word).into());
        self.effects.push(Effect::Entered { line, is_message: false });
        self.effects.push(Effect::Hint(format!("{command}. To send \"{word}\" to the model, enter it again.")));
    }

    /// Adds the draft to the history, where Up will find it next time.
    pub fn save_draft(&mut self) -> io::Result<()> {
        let draft = self.search.take().map_or_else(|| self.draft.clone(), |search| search.into_original());
        self.history.add(&self.pastes.unfold(draft.text()))
    }
}
