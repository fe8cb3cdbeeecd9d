//! Shell quoting: which characters of a word are only text, and which the shell acts on.

use std::path::Path;

/// A word as the program will get it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Known(String),
    /// Made at run time. It may become any number of words.
    Unknown,
}

impl Word {
    pub fn parse(source: &str, home: &Path) -> Self {
        let Some([letters]) = split(source).and_then(|words| <[_; 1]>::try_from(words).ok()) else {
            return Self::Unknown;
        };
        let bare = |wanted| letters.iter().position(|letter| letter.is_bare(wanted));
        let substitutes = letters.iter().enumerate().any(|(index, letter)| {
            let ends_word = index + 1 == letters.len() && !source.ends_with("$''") && !source.ends_with("$\"\"");
            letter.quoting != Quoting::Literal && (letter.char == '`' || letter.char == '$' && !ends_word)
        });
        let matches_files =
            "*?(".chars().any(|special| bare(special).is_some()) || bare('[').is_some() && letters.len() > 1;
        let multiplies = bare('{').is_some_and(|open| letters[open..].iter().any(|letter| ",.".contains(letter.char)));
        match with_home(&letters, home) {
            Some(letters) if !substitutes && !matches_files && !multiplies => Self::Known(text_of(&letters)),
            _ => Self::Unknown,
        }
    }

    pub fn known(&self) -> Option<&str> {
        match self {
            Self::Known(text) => Some(text),
            Self::Unknown => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    Double,
    /// In single quotes, or after a backslash.
    Literal,
}

#[derive(Clone, Copy, Debug)]
pub struct Letter {
    pub char: char,
    pub quoting: Quoting,
}

impl Letter {
    pub fn is_bare(self, char: char) -> bool {
        self.char == char && self.quoting == Quoting::Bare
    }

    /// Ends a word or a command.
    pub fn is_operator(self) -> bool {
        self.quoting == Quoting::Bare && "|&;<>()".contains(self.char)
    }
}

/// Splits at unquoted blanks and takes the quotes off. `None` if a quote is left open.
pub fn split(source: &str) -> Option<Vec<Vec<Letter>>> {
    let (mut words, mut word) = (Vec::new(), None::<Vec<Letter>>);
    let mut quoting = Quoting::Bare;
    let mut chars = source.chars().peekable();
    while let Some(char) = chars.next() {
        if quoting == Quoting::Bare && " \t\n".contains(char) {
            words.extend(word.take());
            continue;
        }
        let letters = word.get_or_insert_default();
        match (quoting, char) {
            (Quoting::Bare, '\'') => quoting = Quoting::Literal,
            (Quoting::Bare, '"') => quoting = Quoting::Double,
            (Quoting::Literal, '\'') | (Quoting::Double, '"') => quoting = Quoting::Bare,
            (Quoting::Bare | Quoting::Double, '\\') => {
                match chars.next_if(|next| quoting == Quoting::Bare || "$`\"\\\n".contains(*next)) {
                    Some('\n') => {}
                    escaped => letters.push(Letter { char: escaped.unwrap_or('\\'), quoting: Quoting::Literal }),
                }
            }
            _ => letters.push(Letter { char, quoting }),
        }
    }
    words.extend(word);
    (quoting == Quoting::Bare).then_some(words)
}

/// Expands a leading `~`. `None` for `~user` and the like.
pub fn with_home(letters: &[Letter], home: &Path) -> Option<Vec<Letter>> {
    match letters {
        [tilde, rest @ ..] if tilde.is_bare('~') => {
            let home = home.to_str()?.chars().map(|char| Letter { char, quoting: Quoting::Literal });
            rest.first().is_none_or(|next| next.char == '/').then(|| home.chain(rest.iter().copied()).collect())
        }
        _ => Some(letters.to_vec()),
    }
}

pub fn text_of(letters: &[Letter]) -> String {
    letters.iter().map(|letter| letter.char).collect()
}

/// The word as a shell, or a rule, would read it back.
pub fn quote(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|char| char.is_alphanumeric() || "_-+=/.,:@%^".contains(char)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
