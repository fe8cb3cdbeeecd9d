//! Splits shell text into words, tracking which characters are quoted and which the shell would interpret.

use std::path::Path;

/// A shell word after quote removal and expansion, as the program will receive it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShellWord {
    Known(String),
    /// Its value is only known at run time, and it may expand to any number of words.
    Unknown,
}

impl ShellWord {
    pub fn parse(source: &str, home: &Path) -> Self {
        let Some([quoted_chars]) = split(source).and_then(|words| <[_; 1]>::try_from(words).ok()) else {
            return Self::Unknown;
        };
        let bare = |wanted| quoted_chars.iter().position(|quoted| quoted.is_bare(wanted));
        let substitutes = quoted_chars.iter().enumerate().any(|(index, quoted)| {
            let ends_word = index + 1 == quoted_chars.len() && !source.ends_with("$''") && !source.ends_with("$\"\"");
            quoted.quoting != Quoting::Literal && (quoted.char == '`' || quoted.char == '$' && !ends_word)
        });
        let has_glob =
            "*?(".chars().any(|special| bare(special).is_some()) || bare('[').is_some() && quoted_chars.len() > 1;
        let has_brace_expansion =
            bare('{').is_some_and(|open| quoted_chars[open..].iter().any(|quoted| ",.".contains(quoted.char)));
        match with_home(&quoted_chars, home) {
            Some(quoted_chars) if !substitutes && !has_glob && !has_brace_expansion => {
                Self::Known(text_of(&quoted_chars))
            }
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

/// How a character of a shell word is quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    Double,
    /// In single quotes, or after a backslash.
    Literal,
}

/// One character of a shell word, together with its quoting.
#[derive(Clone, Copy, Debug)]
pub struct QuotedChar {
    pub char: char,
    pub quoting: Quoting,
}

impl QuotedChar {
    pub fn is_bare(self, char: char) -> bool {
        self.char == char && self.quoting == Quoting::Bare
    }

    /// Whether it is an unquoted operator character, which ends a word or a command.
    pub fn is_operator(self) -> bool {
        self.quoting == Quoting::Bare && "|&;<>()".contains(self.char)
    }
}

/// Splits at unquoted blanks and takes the quotes off. `None` if a quote is left open.
pub fn split(source: &str) -> Option<Vec<Vec<QuotedChar>>> {
    let (mut words, mut word) = (Vec::new(), None::<Vec<QuotedChar>>);
    let mut quoting = Quoting::Bare;
    let mut chars = source.chars().peekable();
    while let Some(char) = chars.next() {
        if quoting == Quoting::Bare && " \t\n".contains(char) {
            words.extend(word.take());
            continue;
        }
        let quoted_chars = word.get_or_insert_default();
        match (quoting, char) {
            (Quoting::Bare, '\'') => quoting = Quoting::Literal,
            (Quoting::Bare, '"') => quoting = Quoting::Double,
            (Quoting::Literal, '\'') | (Quoting::Double, '"') => quoting = Quoting::Bare,
            (Quoting::Bare | Quoting::Double, '\\') => {
                match chars.next_if(|next| quoting == Quoting::Bare || "$`\"\\\n".contains(*next)) {
                    Some('\n') => {}
                    escaped => {
                        quoted_chars.push(QuotedChar { char: escaped.unwrap_or('\\'), quoting: Quoting::Literal })
                    }
                }
            }
            _ => quoted_chars.push(QuotedChar { char, quoting }),
        }
    }
    words.extend(word);
    (quoting == Quoting::Bare).then_some(words)
}

/// Like [`split`], but each operator becomes a word too. It starts with a NUL, so that no quoted word equals it.
pub fn split_with_operators(source: &str) -> Option<Vec<Vec<QuotedChar>>> {
    let nul = QuotedChar { char: '\0', quoting: Quoting::Literal };
    let words = split(source)?;
    let belong_together =
        |a: &QuotedChar, b: &QuotedChar| a.is_operator() == b.is_operator() && (!a.is_operator() || a.char == b.char);
    let runs = words.iter().flat_map(|word| word.chunk_by(belong_together));
    Some(runs.map(|run| run[0].is_operator().then_some(nul).into_iter().chain(run.iter().copied()).collect()).collect())
}

/// The words and operators of `source` as they are written, with nothing expanded.
pub fn tokens(source: &str) -> Option<Vec<ShellWord>> {
    Some(split_with_operators(source)?.iter().map(|token| ShellWord::Known(text_of(token))).collect())
}

/// Expands a leading `~`. `None` for `~user` and the like.
pub fn with_home(quoted_chars: &[QuotedChar], home: &Path) -> Option<Vec<QuotedChar>> {
    match quoted_chars {
        [tilde, rest @ ..] if tilde.is_bare('~') => {
            let home = home.to_str()?.chars().map(|char| QuotedChar { char, quoting: Quoting::Literal });
            rest.first().is_none_or(|next| next.char == '/').then(|| home.chain(rest.iter().copied()).collect())
        }
        _ => Some(quoted_chars.to_vec()),
    }
}

pub fn text_of(quoted_chars: &[QuotedChar]) -> String {
    quoted_chars.iter().map(|quoted| quoted.char).collect()
}

/// Quotes `text` so that a shell, or a rule, reads it back as the same single word.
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
