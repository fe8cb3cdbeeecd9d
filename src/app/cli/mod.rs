//! This module defines the command line. One table feeds the parser, `--help`, the completions and the manual page.

mod manual;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, ValueHint};
use clap_complete::Shell;

pub use manual::{print_completions, print_man};

use crate::frontend::headless::{self, InputSource, OutputFormat, Stdin};
use crate::protocol::{Api, Delivery, Mode, UnknownWord};

const USAGE: &str = "steerline [OPTIONS] [MESSAGE]\n       steerline [OPTIONS] COMMAND";

const EXAMPLES: &str = "\
Examples:
  steerline                                  start a conversation
  steerline -c                               continue the latest one
  steerline -p 'what does main.rs do?'       print only the answer, then exit
  git diff | steerline -p 'review this'      add piped input to the message
  steerline < steps.txt                      run each line of a file in turn
  steerline --base-url http://127.0.0.1:8080/v1 -m NAME

Exit codes:
  0 done; 1 a turn failed; 2 bad usage or config; 3 stopped by a limit;
  128 + N ended by signal N";

/// This is the parsed command line. The comments on its fields are the text of `--help`.
#[derive(Clone, Debug, Parser)]
#[command(about = "A line-oriented coding agent that really stops on Esc", long_about = None)]
#[command(name = "steerline", version, override_usage = USAGE, after_help = EXAMPLES, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Subcommand>,

    /// The first message
    #[arg(value_name = "MESSAGE")]
    first_message: Option<String>,
    // Extra words are collected so that the error can advise quotes.
    // Otherwise clap takes the second word for a misspelt subcommand.
    #[arg(hide = true)]
    extra_words: Vec<String>,

    /// Run one turn and print only its answer
    // It takes the message as its value, so that `-p sessions` is a message and not the subcommand.
    #[arg(short, long, value_name = "MESSAGE", help_heading = "Scripts")]
    print: Option<Option<String>>,
    /// Print events as JSON, one object a line
    #[arg(long, help_heading = "Scripts")]
    pub json: bool,
    /// Wait for piped input, even if it is slow to come
    #[arg(long, help_heading = "Scripts")]
    pub stdin: bool,
    /// Keep the model working until COMMAND passes
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new(), help_heading = "Scripts")]
    pub until: Option<String>,
    /// Stop a turn after N requests to the model
    #[arg(long, value_name = "N", help_heading = "Scripts")]
    pub max_rounds: Option<NonZeroU32>,
    /// Stop once this many US dollars are spent
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Scripts")]
    pub max_cost: Option<f64>,

    /// The model; a well-known one needs no PROVIDER/
    #[arg(short, long, global = true, value_name = "PROVIDER/MODEL", help_heading = "Model")]
    pub model: Option<String>,
    /// How hard the model thinks, such as low or high
    #[arg(long, global = true, value_name = "LEVEL", help_heading = "Model")]
    pub effort: Option<String>,
    /// Use this server, with STEERLINE_API_KEY if set
    #[arg(long, global = true, value_name = "URL", value_parser = http_url, help_heading = "Model")]
    pub base_url: Option<String>,
    /// That server's API: chat, messages or responses
    #[arg(long, global = true, value_parser = word::<Api>(Api::WORDS), ignore_case = true, hide_possible_values = true, help_heading = "Model")]
    pub api: Option<Api>,
    /// Download a model, and run it on this machine
    #[arg(long, global = true, help_heading = "Model")]
    pub local: bool,

    /// Continue this folder's latest session
    #[arg(short = 'c', long = "continue", conflicts_with = "resume", help_heading = "Sessions")]
    pub continue_latest: bool,
    /// Continue the session ID, or pick one from a list
    #[arg(long, value_name = "ID", help_heading = "Sessions")]
    pub resume: Option<Option<String>>,
    /// With -c or --resume: work in a copy of the session
    #[arg(long, help_heading = "Sessions")]
    pub fork: bool,

    /// What needs approval: read-only, ask, auto, full
    #[arg(long, global = true, value_parser = word::<Mode>(Mode::WORDS), ignore_case = true, hide_possible_values = true, help_heading = "Safety")]
    pub mode: Option<Mode>,
    /// Let commands reach HOST; '*' is any public host
    #[arg(long = "net", global = true, value_name = "HOST", value_parser = crate::workspace::guard::net_rule, help_heading = "Safety")]
    pub net_rules: Vec<String>,
    /// For this run, trust the project's config and hooks
    #[arg(long, global = true, help_heading = "Safety")]
    pub trust: bool,

    /// Let the model ask you questions
    #[arg(long)]
    pub survey: bool,
    /// Also write the conversation to FILE, as plain text
    #[arg(long, global = true, value_name = "FILE", value_parser = absolute(), value_hint = ValueHint::FilePath)]
    pub transcript: Option<PathBuf>,
    /// Append a diagnostic log to FILE; it holds no API key
    #[arg(long, global = true, value_name = "FILE", value_parser = absolute(), value_hint = ValueHint::FilePath)]
    pub log: Option<PathBuf>,
    /// Print plain text and never redraw, for screen readers
    #[arg(long, global = true)]
    pub plain: bool,
    /// Show reasoning in full, and each read on its own line
    #[arg(long, global = true)]
    pub verbose: bool,
    /// Read and save your settings in FILE
    #[arg(long, global = true, value_name = "FILE", value_parser = absolute(), value_hint = ValueHint::FilePath)]
    pub config: Option<PathBuf>,
    /// Work in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
}

/// This is what steerline is asked to do in place of a conversation.
#[derive(Clone, Debug, clap::Subcommand)]
pub enum Subcommand {
    /// List this folder's sessions
    Sessions,
    /// Print a session as Markdown
    Export {
        /// The session's id, or its first letters [default: this folder's latest]
        id: Option<String>,
    },
    /// Go back into a session that is still running
    Attach {
        /// The session's id, or its first letters [default: the one in this folder]
        id: Option<String>,
    },
    /// Send a message to a session that is running
    Send(SendArgs),
    /// Serve an editor over the Agent Client Protocol
    Acp,
    /// Check the set-up, and say how to fix what is wrong
    Doctor {
        /// Also try every kind of request, which costs tokens
        #[arg(long)]
        full: bool,
    },
    /// Print completions for a shell
    Completions { shell: Shell },
    /// Print the manual page
    Man,
}

/// These are the arguments of `steerline send`.
#[derive(Clone, Debug, clap::Args)]
pub struct SendArgs {
    /// The start of the session's id [default: the one in this folder]
    #[arg(long, value_name = "ID")]
    pub to: Option<String>,
    /// Send the message to this background task
    #[arg(long, value_name = "ID", conflicts_with = "queue")]
    pub task: Option<String>,
    /// Add the message to the running turn
    #[arg(long, conflicts_with = "queue")]
    steer: bool,
    /// Send the message after the running turn has ended
    #[arg(long)]
    queue: bool,
    /// The message [default: standard input]
    pub text: Option<String>,
}

impl SendArgs {
    /// `None` leaves it to the session's setting.
    pub fn delivery(&self) -> Option<Delivery> {
        self.steer.then_some(Delivery::Steer).or(self.queue.then_some(Delivery::FollowUp))
    }
}

impl Cli {
    /// Parses the arguments. Exits after `--help` or `--version`, and with code 2 on bad usage.
    pub fn from_args() -> Self {
        let cli = Self::parse();
        match cli.conflict() {
            Some(conflict) => Self::command().error(ErrorKind::ArgumentConflict, conflict).exit(),
            None => cli,
        }
    }

    /// MESSAGE, with or without `-p`.
    pub fn message(&self) -> Option<&str> {
        self.print.as_ref().and_then(Option::as_deref).or(self.first_message.as_deref())
    }

    /// Whether this is `steerline acp`.
    pub fn serves_editor(&self) -> bool {
        matches!(self.command, Some(Subcommand::Acp))
    }

    /// Whether `-p` was given.
    pub fn prints(&self) -> bool {
        self.print.is_some()
    }

    /// How to run without the terminal front end, if that is called for.
    pub fn headless(&self, stdin_is_terminal: bool) -> Option<headless::HeadlessOptions> {
        if stdin_is_terminal && !(self.prints() || self.json || self.stdin) {
            return None;
        }
        let format = match (self.json, self.prints()) {
            (true, _) => OutputFormat::Json,
            (false, true) => OutputFormat::Answer,
            (false, false) => OutputFormat::Transcript,
        };
        // With a message, stdin is never a script: in `git diff | steerline "review"`, no line may run as a command.
        let input = match (self.message(), self.prints()) {
            (None, false) => InputSource::Script,
            (text, _) => {
                let stdin = match text {
                    _ if self.stdin => Stdin::Awaited,
                    _ if stdin_is_terminal => Stdin::Ignored,
                    Some(_) => Stdin::IfReady,
                    None => Stdin::Awaited,
                };
                InputSource::Message { text: text.unwrap_or_default().to_owned(), stdin }
            }
        };
        Some(headless::HeadlessOptions { input, format, verbose: self.verbose, until: self.until.clone() })
    }

    /// Finds flags that can't be combined. clap can't, since global flags may stand on either side of a subcommand.
    fn conflict(&self) -> Option<&'static str> {
        let resumes = self.continue_latest || self.resume.is_some();
        let limited = self.max_rounds.is_some() || self.max_cost.is_some();
        let has_message = self.prints() || self.first_message.is_some();
        let starts_conversation = has_message || resumes || limited || self.json || self.stdin || self.survey;
        let is_split =
            !self.extra_words.is_empty() || matches!((&self.print, &self.first_message), (Some(Some(_)), Some(_)));
        let conflicts = [
            (
                self.command.is_some() && starts_conversation,
                "a subcommand takes no message, and no flag such as -p, -c or --json",
            ),
            (is_split, "give one message, in quotes"),
            (self.api.is_some() && self.base_url.is_none(), "--api needs --base-url"),
            (self.local && self.base_url.is_some(), "--local can't be used with --base-url"),
            (self.local && self.model.is_some(), "--local can't be used with --model; set [local] model in the config"),
            (self.fork && !resumes, "--fork needs -c or --resume"),
            (self.stdin && !has_message, "--stdin needs -p or a message"),
        ];
        conflicts.into_iter().find_map(|(found, conflict)| found.then_some(conflict))
    }
}

fn word<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err = UnknownWord> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| word.parse::<T>())
}

/// Resolves a path against the folder where the command was typed, whatever `-C` says.
fn absolute() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(std::path::absolute)
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|amount| amount.is_finite() && *amount > 0.0).ok_or("expected an amount above zero, such as 2.50")
}

fn http_url(text: &str) -> Result<String, &'static str> {
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(text.trim().to_owned()),
        _ => Err("expected a URL such as http://127.0.0.1:8080/v1"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Cli {
        Cli::try_parse_from(line.split(' ')).unwrap()
    }

    #[test]
    fn the_message_may_stand_anywhere() {
        for line in ["s -p hi -c", "s -p -c hi", "s hi -cp", "s -p -- hi"] {
            let cli = parse(line);
            assert_eq!((cli.message(), cli.prints(), cli.conflict()), (Some("hi"), true, None), "{line}");
        }
        assert_eq!(parse("s -p sessions").message(), Some("sessions"));
    }

    #[test]
    fn global_flags_stand_on_either_side_of_a_subcommand() {
        let cli = parse("s --base-url http://x/v1 doctor --api Messages");
        assert_eq!((cli.api, cli.conflict()), (Some(Api::Messages), None));
    }
}
