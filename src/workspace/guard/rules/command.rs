//! Matches commands against the pattern in a `bash(...)` rule, which is a list of words in which `*` matches any text.

use std::path::Path;

use super::RuleEffect;
use crate::workspace::guard::script::ShellWord;
use crate::workspace::guard::script::words::{self, QuotedChar, Quoting, base_name};

/// The parsed pattern of a `bash(...)` or `unsandboxed(...)` rule.
#[derive(Clone, Debug)]
pub struct CommandPattern {
    parts: Vec<PatternPart>,
    /// Whether it has an operator or a variable, and so describes a command line as written, not one call.
    is_about_text: bool,
    /// Whether a restriction leaves a command with further arguments alone, as an imported one does.
    is_whole: bool,
}

/// One element of a command pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
enum PatternPart {
    /// Any number of words.
    Rest,
    /// One word that consists of these pieces, with any text between them.
    ShellWord(Vec<String>),
}

/// How certainly a deny pattern matches a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    /// It depends on what is only known at run time.
    Maybe,
    Yes,
}

impl CommandPattern {
    pub fn parse(pattern: &str, effect: RuleEffect, home: &Path) -> Result<Self, &'static str> {
        let mut words = words::split(pattern).ok_or("a quote is left open")?;
        let has_operator = words.iter().flatten().any(|quoted| quoted.is_operator());
        if has_operator && effect == RuleEffect::Allow {
            return Err("it must be one command, so write a rule for each part, or put `|&;<>()` in quotes");
        }
        let has_variable =
            words.iter().flatten().any(|quoted| quoted.char == '$' && quoted.quoting != Quoting::Literal);
        let is_about_text = effect != RuleEffect::Allow && (has_operator || has_variable);
        if is_about_text {
            words = words::split_with_operators(pattern).unwrap_or_default();
        }
        let is_star = |quoted: Option<&QuotedChar>| quoted.is_some_and(|quoted| quoted.is_bare('*'));
        let is_imported = effect == RuleEffect::Imported;
        let mut parts = Vec::new();
        for (at, word) in words.iter().enumerate() {
            // In an imported rule, a `*` at the edge of a word also spans other words.
            parts.extend((is_imported && is_star(word.first())).then_some(PatternPart::Rest));
            parts.push(PatternPart::parse(word, (!is_about_text).then_some(home)));
            parts.extend(((is_imported || at + 1 == words.len()) && is_star(word.last())).then_some(PatternPart::Rest));
        }
        parts.dedup_by(|next, last| *next == PatternPart::Rest && *last == PatternPart::Rest);
        Ok(Self { parts, is_about_text, is_whole: is_imported })
    }

    pub fn is_everything(&self) -> bool {
        self.parts == [PatternPart::Rest]
    }

    /// Whether it takes any further arguments.
    pub fn is_open_ended(&self) -> bool {
        self.parts.last() == Some(&PatternPart::Rest)
    }

    /// Whether a pattern about text occurs in these words and operators.
    pub fn occurs_in(&self, tokens: &[ShellWord]) -> bool {
        let anywhere = vec![Match::Yes; tokens.len() + 1];
        self.is_about_text
            && self
                .parts
                .iter()
                .fold(anywhere, |reached, part| part.advance(&reached, tokens, false))
                .contains(&Match::Yes)
    }

    /// Matches strictly, for an allow rule: the program must be as written, every word must match, and nothing is
    /// guessed.
    pub fn allows(&self, words: &[ShellWord]) -> bool {
        let reached =
            self.parts.iter().fold(initial_state(words), |reached, part| part.advance(&reached, words, false));
        reached[words.len()] == Match::Yes
    }

    /// Matches loosely, for a deny rule: the program is compared by its base name, and further arguments or options in
    /// between are ignored.
    pub fn denies(&self, words: &[ShellWord]) -> Match {
        let (mut parts, mut words) = (self.parts.clone(), words.to_vec());
        if let (Some(PatternPart::ShellWord(pieces)), Some(ShellWord::Known(program))) =
            (parts.first_mut(), words.first_mut())
        {
            *program = base_name(program).to_owned();
            if let [name] = pieces.as_mut_slice() {
                *name = base_name(name).to_owned();
            }
        }
        let mut reached = initial_state(&words);
        let mut exactly = reached.clone();
        for part in &parts {
            // An option may come later than in the pattern: `git push --force` also matches `git push origin --force`.
            if matches!(part, PatternPart::ShellWord(pieces) if pieces[0].starts_with('-')) {
                reached = PatternPart::Rest.advance(&reached, &words, true);
            }
            exactly = part.advance(&reached, &words, true);
            reached = skip_options(exactly.clone(), &words);
        }
        if self.is_whole { exactly[words.len()] } else { reached.into_iter().max().unwrap_or(Match::No) }
    }
}

/// Returns the matcher's initial state. Element `n` says how certainly the parts so far match exactly `n` words.
fn initial_state(words: &[ShellWord]) -> Vec<Match> {
    let mut reached = vec![Match::No; words.len() + 1];
    reached[0] = Match::Yes;
    reached
}

/// Lets a match skip options, so that `git push` matches `git -C dir push`. `-C` and `-c` are known to take the next
/// word as their value; for any other option that is only a `Maybe`.
fn skip_options(mut reached: Vec<Match>, words: &[ShellWord]) -> Vec<Match> {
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

impl PatternPart {
    fn parse(quoted_chars: &[QuotedChar], home: Option<&Path>) -> Self {
        match quoted_chars {
            [only] if only.is_bare('*') => Self::Rest,
            _ => {
                let quoted_chars =
                    home.and_then(|home| words::with_home(quoted_chars, home)).unwrap_or_else(|| quoted_chars.to_vec());
                Self::ShellWord(quoted_chars.split(|quoted| quoted.is_bare('*')).map(words::text_of).collect())
            }
        }
    }

    /// Returns the matcher's state after this part. With `guess`, an unknown word may match this part and later ones.
    fn advance(&self, reached: &[Match], words: &[ShellWord], guess: bool) -> Vec<Match> {
        let mut next = vec![Match::No; reached.len()];
        for (at, &here) in reached.iter().enumerate() {
            match (self, words.get(at)) {
                (Self::Rest, _) => next[at] = here.max(next[at.saturating_sub(1)]),
                (Self::ShellWord(pieces), Some(ShellWord::Known(word))) if matches_pieces(pieces, word) => {
                    next[at + 1] = here
                }
                (Self::ShellWord(_), Some(ShellWord::Unknown)) if guess => {
                    next[at] = next[at].max(here.min(Match::Maybe))
                }
                _ => {}
            }
        }
        next
    }
}

/// Whether `text` consists of `pieces` in order, with anything between them.
pub fn matches_pieces(pieces: &[impl AsRef<str>], text: &str) -> bool {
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
