//! What may follow a command's name. The type that a handler takes decides how the text is read.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::first_word;
use crate::protocol::{Delivery, Mode, UnknownWord};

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
