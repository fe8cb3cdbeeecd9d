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
    pub group: CommandGroup,
    /// Whether a bare `/help` names it. The help on its group always does.
    pub is_in_overview: bool,
    /// The values of its argument, if there are only a few.
    pub words: &'static [&'static str],
}

/// The heading under which `/help` lists a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandGroup {
    Conversation,
    Steering,
    Changes,
    Tasks,
    Surveys,
    Settings,
}

impl CommandGroup {
    pub const ALL: [Self; 6] =
        [Self::Conversation, Self::Steering, Self::Changes, Self::Tasks, Self::Surveys, Self::Settings];

    pub fn name(self) -> &'static str {
        match self {
            Self::Conversation => "conversation",
            Self::Steering => "steering",
            Self::Changes => "changes",
            Self::Tasks => "tasks",
            Self::Surveys => "surveys",
            Self::Settings => "settings",
        }
    }
}

impl SlashCommand {
    pub const fn new<A: Argument>(
        names: &'static [&'static str],
        arguments: &'static str,
        about: &'static str,
    ) -> Self {
        Self {
            names,
            arguments,
            about,
            check: |text| A::read(text).map(drop),
            yields: false,
            group: CommandGroup::Conversation,
            is_in_overview: true,
            words: A::WORDS,
        }
    }

    pub const fn in_group(self, group: CommandGroup) -> Self {
        Self { group, ..self }
    }

    /// What its argument can start with: its values, and the words in lower case in its usage.
    pub fn choices(&self) -> impl Iterator<Item = &'static str> {
        let literals = self.arguments.split(['[', ']', '|', ' ']).filter(|word| word.contains(char::is_lowercase));
        self.words.iter().copied().chain(literals)
    }

    /// Whether it takes the id of a task. The `ID` of a command about conversations is that of a session.
    pub fn takes_task(&self) -> bool {
        self.group != CommandGroup::Conversation && self.arguments.split(['[', ']', '|', ' ']).any(|word| word == "ID")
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
    /// Its values, if there are only a few.
    const WORDS: &[&str] = &[];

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

/// `[OPTIONS] PROMPT`.
#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub options: TaskOptions,
    pub prompt: String,
}

/// `[OPTIONS] [FILE]`.
pub struct BatchSource {
    pub options: TaskOptions,
    pub file: Option<PathBuf>,
}

/// How a task is to run: `--isolated`, `--until 'COMMAND'` and `--agent NAME`, in any order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskOptions {
    pub isolated: bool,
    pub until: Option<String>,
    pub agent: Option<String>,
}

impl TaskOptions {
    /// Reads the options at the start of `text`, and returns the rest too.
    fn read(mut text: &str) -> Result<(Self, &str), Misuse> {
        let mut options = Self::default();
        loop {
            let (name, rest) = text.split_at(text.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(text.len()));
            let slot = match name {
                "--isolated" => {
                    (options.isolated, text) = (true, rest.trim_start());
                    continue;
                }
                "--until" => &mut options.until,
                "--agent" => &mut options.agent,
                _ => return Ok((options, text)),
            };
            let (value, rest) = first_value(rest.trim_start_matches('=').trim_start())?;
            (*slot, text) = (Some(String::read(value.trim())?), rest);
        }
    }
}

/// The options as they are typed, each with a space after it.
impl std::fmt::Display for TaskOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.isolated { "--isolated " } else { "" })?;
        for command in self.until.iter() {
            let quote = if command.contains('\'') { '"' } else { '\'' };
            write!(f, "--until {quote}{command}{quote} ")?;
        }
        self.agent.iter().try_for_each(|agent| write!(f, "--agent {agent} "))
    }
}

/// Splits off a word, or a text in quotes. The closing quote is the first one that ends a word.
fn first_value(text: &str) -> Result<(&str, &str), Misuse> {
    let pairs = [('\'', '\''), ('"', '"'), ('‘', '’'), ('“', '”')];
    let Some((inside, close)) = pairs.iter().find_map(|(open, close)| Some((text.strip_prefix(*open)?, *close))) else {
        return Ok(first_word(text));
    };
    let mut ends = inside.match_indices(close).map(|(at, quote)| (&inside[..at], &inside[at + quote.len()..]));
    let end = ends.find(|(_, rest)| rest.is_empty() || rest.starts_with(char::is_whitespace));
    end.map(|(value, rest)| (value, rest.trim_start())).ok_or(Misuse::Usage)
}

/// The command of `/until`, with or without quotes around the whole of it.
pub struct CheckCommand(pub String);

impl Argument for CheckCommand {
    fn read(text: &str) -> Result<Self, Misuse> {
        let command = if let Ok((command, "")) = first_value(text) { command } else { text };
        String::read(command.trim()).map(Self)
    }
}

impl Argument for BatchSource {
    fn read(text: &str) -> Result<Self, Misuse> {
        let (options, file) = TaskOptions::read(text)?;
        Ok(Self { options, file: Option::read(file)? })
    }
}

/// `ID TEXT`.
pub struct TaskMessage {
    pub task: String,
    pub text: String,
}

impl Argument for TaskMessage {
    fn read(text: &str) -> Result<Self, Misuse> {
        let (task, text) = first_word(text);
        Ok(Self { task: task.into(), text: String::read(text)? })
    }
}

impl Argument for () {
    fn read(text: &str) -> Result<Self, Misuse> {
        text.is_empty().then_some(()).ok_or(Misuse::Usage)
    }
}

impl<A: Argument> Argument for Option<A> {
    const WORDS: &[&str] = A::WORDS;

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
    const WORDS: &[&str] = Mode::WORDS;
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

impl Argument for Assignment {
    fn read(text: &str) -> Result<Self, Misuse> {
        let (options, prompt) = TaskOptions::read(text)?;
        Ok(Self { options, prompt: String::read(prompt)? })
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
    fn a_tasks_options_come_in_any_order_and_form() {
        let options = TaskOptions { isolated: true, until: Some("make test".into()), agent: Some("tester".into()) };
        for text in ["--agent tester --isolated --until 'make test'", "--until=“make test” --agent=tester --isolated"]
        {
            assert_eq!(
                read::<Assignment>(&format!("{text} run it")),
                Assignment { options: options.clone(), prompt: "run it".into() }
            );
        }
        assert!(Assignment::read("--until 'make test run it").is_err());
        assert_eq!(read::<CheckCommand>("'a b' | grep 'c'").0, "'a b' | grep 'c'");
    }
}
