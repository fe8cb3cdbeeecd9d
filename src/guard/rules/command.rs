//! The pattern in `bash(...)`: words, where `*` stands for any text.

use std::path::Path;

use crate::guard::script::Word;
use crate::guard::script::words::{self, Letter, base_name};

#[derive(Clone, Debug)]
pub struct CommandPattern(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    /// Any number of words.
    Rest,
    /// One word: these pieces, with any text between them.
    Word(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// It depends on what is only known at run time.
    Maybe,
    Yes,
}

impl CommandPattern {
    pub fn parse(pattern: &str, home: &Path) -> Result<Self, &'static str> {
        let words = words::split(pattern).ok_or("a quote is left open")?;
        if words.iter().flatten().any(|letter| letter.is_operator()) {
            return Err("it must be one command, so write a rule for each part, or put `|&;<>()` in quotes");
        }
        let open_ended = words.last().and_then(|word| word.last()).is_some_and(|letter| letter.is_bare('*'));
        let mut parts: Vec<Part> = words.iter().map(|word| Part::parse(word, home)).collect();
        parts.extend(open_ended.then_some(Part::Rest));
        parts.dedup_by(|next, last| *next == Part::Rest && *last == Part::Rest);
        Ok(Self(parts))
    }

    pub fn is_everything(&self) -> bool {
        self.0 == [Part::Rest]
    }

    /// Strict: the program as written, every word accounted for, and nothing guessed.
    pub fn allows(&self, words: &[Word]) -> bool {
        let reached = self.0.iter().fold(start(words), |reached, part| part.advance(&reached, words, false));
        reached[words.len()] == Match::Yes
    }

    /// Loose: the program by its base name, with any further arguments, and with options in between.
    pub fn denies(&self, words: &[Word]) -> Match {
        let (mut parts, mut words) = (self.0.clone(), words.to_vec());
        if let (Some(Part::Word(pieces)), Some(Word::Known(program))) = (parts.first_mut(), words.first_mut()) {
            *program = base_name(program).to_owned();
            if let [name] = pieces.as_mut_slice() {
                *name = base_name(name).to_owned();
            }
        }
        let mut reached = start(&words);
        for part in &parts {
            // `git push origin --force` is a `git push --force`.
            if matches!(part, Part::Word(pieces) if pieces[0].starts_with('-')) {
                reached = Part::Rest.advance(&reached, &words, true);
            }
            reached = skip_options(part.advance(&reached, &words, true), &words);
        }
        reached.into_iter().max().unwrap_or(Match::No)
    }
}

/// For each count of words, how surely the parts so far match exactly that many.
fn start(words: &[Word]) -> Vec<Match> {
    let mut reached = vec![Match::No; words.len() + 1];
    reached[0] = Match::Yes;
    reached
}

/// `git -C dir push` is a push. Whether an option takes the next word is a guess, but for `-C` and `-c`.
fn skip_options(mut reached: Vec<Match>, words: &[Word]) -> Vec<Match> {
    for (at, word) in words.iter().enumerate().skip(1) {
        let Some(option) = word.known().filter(|word| word.starts_with(['-', '+'])) else { continue };
        let here = reached[at];
        reached[at + 1] = reached[at + 1].max(here);
        if let Some(after_value) = reached.get_mut(at + 2).filter(|_| !option.contains('=')) {
            *after_value =
                (*after_value).max(if option.eq_ignore_ascii_case("-c") { here } else { here.min(Match::Maybe) });
        }
    }
    reached
}

impl Part {
    fn parse(letters: &[Letter], home: &Path) -> Self {
        match letters {
            [only] if only.is_bare('*') => Self::Rest,
            _ => {
                let letters = words::with_home(letters, home).unwrap_or_else(|| letters.to_vec());
                Self::Word(letters.split(|letter| letter.is_bare('*')).map(words::text_of).collect())
            }
        }
    }

    /// With `guess`, an unknown word may be this part and the following ones.
    fn advance(&self, reached: &[Match], words: &[Word], guess: bool) -> Vec<Match> {
        let mut next = vec![Match::No; reached.len()];
        for (at, &here) in reached.iter().enumerate() {
            match (self, words.get(at)) {
                (Self::Rest, _) => next[at] = here.max(next[at.saturating_sub(1)]),
                (Self::Word(pieces), Some(Word::Known(word))) if fits(pieces, word) => next[at + 1] = here,
                (Self::Word(_), Some(Word::Unknown)) if guess => next[at] = next[at].max(here.min(Match::Maybe)),
                _ => {}
            }
        }
        next
    }
}

/// Whether `text` is the pieces in order, with anything between them.
pub fn fits(pieces: &[impl AsRef<str>], text: &str) -> bool {
    match pieces {
        [] => false,
        [whole] => text == whole.as_ref(),
        [first, middle @ .., last] => {
            let inner = text.strip_prefix(first.as_ref()).and_then(|rest| rest.strip_suffix(last.as_ref()));
            inner
                .and_then(|inner| middle.iter().try_fold(inner, |rest, piece| Some(rest.split_once(piece.as_ref())?.1)))
                .is_some()
        }
    }
}
