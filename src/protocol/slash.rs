//! The engine's slash commands as front ends know them, and the types that their arguments are read as.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::{Delivery, Mode, UnknownWord};

/// A built-in slash command: its names, its line of help, and a check of its argument.
#[derive(Clone, Copy)]
pub struct SlashCommand {
    /// The name, then its aliases.
    pub names: &'static [&'static str],
    pub arguments: &'static str,
    pub about: &'static str,
    /// Lets a front end catch a typo without asking the engine.
    pub check: fn(&str) -> Result<(), Misuse>,
    /// Whether a user's command or skill of the same name wins. This one is then called `/steerline:NAME`.
    pub yields: bool,
}

impl SlashCommand {
    pub const fn new<A: Argument>(
        names: &'static [&'static str],
        arguments: &'static str,
        about: &'static str,
    ) -> Self {
        Self { names, arguments, about, check: |text| A::read(text).map(drop), yields: false }
    }

    pub fn usage(&self) -> String {
        format!("/{} {}", self.names[0], self.arguments).trim_end().to_owned()
    }

    pub fn explain(&self, misuse: Misuse) -> String {
        match misuse {
            Misuse::Usage => format!("Usage: {}", self.usage()),
            Misuse::Word(unknown) => unknown.to_string(),
        }
    }
}

/// A type that the text after a command's name can be read as.
pub trait Argument: Sized {
    /// Whether quotes around it are dropped, so that `""` is none.
    const MAY_BE_QUOTED: bool = false;

    /// `text` is trimmed, and may be empty.
    fn read(text: &str) -> Result<Self, Misuse>;
}

/// Why a command's argument could not be read.
#[derive(Debug)]
pub enum Misuse {
    /// The command's usage says what would work.
    Usage,
    Word(UnknownWord),
}

/// A number from a listing, counted from 1.
pub struct Number(pub usize);

/// The word `all`.
pub struct All;

/// `[--agent NAME] PROMPT`.
#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub agent: Option<String>,
    pub prompt: String,
}

impl Argument for () {
    fn read(text: &str) -> Result<Self, Misuse> {
        text.is_empty().then_some(()).ok_or(Misuse::Usage)
    }
}

impl<A: Argument> Argument for Option<A> {
    fn read(text: &str) -> Result<Self, Misuse> {
        let inner = if A::MAY_BE_QUOTED { unquoted(text) } else { text };
        if inner.is_empty() { Ok(None) } else { A::read(text).map(Some) }
    }
}

impl Argument for String {
    fn read(text: &str) -> Result<Self, Misuse> {
        (!text.is_empty()).then(|| text.to_owned()).ok_or(Misuse::Usage)
    }
}

impl Argument for PathBuf {
    const MAY_BE_QUOTED: bool = true;

    fn read(text: &str) -> Result<Self, Misuse> {
        String::read(unquoted(text)).map(Self::from)
    }
}

impl Argument for bool {
    fn read(text: &str) -> Result<Self, Misuse> {
        match text.to_lowercase().as_str() {
            "on" => Ok(true),
            "off" => Ok(false),
            _ => Err(Misuse::Usage),
        }
    }
}

impl Argument for Mode {
    const MAY_BE_QUOTED: bool = true;

    fn read(text: &str) -> Result<Self, Misuse> {
        unquoted(text).parse().map_err(Misuse::Word)
    }
}

impl Argument for Delivery {
    const MAY_BE_QUOTED: bool = true;

    fn read(text: &str) -> Result<Self, Misuse> {
        unquoted(text).parse().map_err(Misuse::Word)
    }
}

impl Argument for Number {
    fn read(text: &str) -> Result<Self, Misuse> {
        text.trim_start_matches('#').parse().map(NonZeroUsize::get).map(Self).map_err(|_| Misuse::Usage)
    }
}

impl Argument for All {
    fn read(text: &str) -> Result<Self, Misuse> {
        text.eq_ignore_ascii_case("all").then_some(Self).ok_or(Misuse::Usage)
    }
}

impl Argument for Assignment {
    fn read(text: &str) -> Result<Self, Misuse> {
        let (agent, prompt) = match first_word(text) {
            ("--agent", rest) => {
                let (agent, prompt) = first_word(rest);
                (Some(agent), prompt)
            }
            (first, rest) => first.strip_prefix("--agent=").map_or((None, text), |agent| (Some(agent), rest)),
        };
        Ok(Self { agent: agent.map(str::to_owned), prompt: String::read(prompt)? })
    }
}

/// Splits off the first word, and trims the rest.
pub fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<A: Argument>(text: &str) -> A {
        A::read(text).unwrap()
    }

    #[test]
    fn case_and_quotes_are_forgiven() {
        assert_eq!(read::<Option<Mode>>("'Full'"), Some(Mode::Full));
        assert_eq!(read::<Option<PathBuf>>("'my list'"), Some("my list".into()));
        assert_eq!(read::<Option<bool>>(""), None);
        assert_eq!((read::<Option<Mode>>("''"), read::<Option<String>>("''")), (None, Some("''".into())));
        assert_eq!(read::<Number>("#2").0, 2);
    }

    #[test]
    fn an_agent_is_named_in_either_way() {
        for text in ["--agent tester run it", "--agent=tester run it"] {
            assert_eq!(read::<Assignment>(text), Assignment { agent: Some("tester".into()), prompt: "run it".into() });
        }
    }
}
