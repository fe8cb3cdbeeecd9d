//! Parses allow, ask and deny rules, and decides what each one covers.

mod command;
mod host;
mod path;

use std::fmt;
use std::path::Path;

pub use command::Match;

use self::command::CommandPattern;
use self::host::HostPattern;
use self::path::PathPattern;
use super::Destination;
use super::script::ShellWord;
use super::script::words::quote;
use crate::workspace::places::Places;

const SYNTAX_HELP: &str = "rules look like bash(COMMAND *), read(PATH), write(PATH), net(HOST) or mcp__SERVER__TOOL";

/// Answering "always" allows these commands with any arguments, since their arguments make little difference. For any
/// other command, it allows only the exact words.
const ROUTINE_COMMANDS: [&[&str]; 10] = [
    &["cargo", "build"],
    &["cargo", "check"],
    &["cargo", "clippy"],
    &["cargo", "test"],
    &["git", "status"],
    &["go", "build"],
    &["go", "test"],
    &["go", "vet"],
    &["npm", "test"],
    &["pytest"],
];

/// Whether a rule allows what it matches, or restricts it as deny and ask rules do. A restriction matches more loosely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleEffect {
    Allow,
    Restrict,
}

/// The kind of file access that a rule or a request is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// One parsed rule, together with its original text.
#[derive(Clone, Debug)]
pub struct Rule {
    text: String,
    target: RuleTarget,
}

/// What a rule applies to: commands, paths, hosts or MCP tools.
#[derive(Clone, Debug)]
enum RuleTarget {
    /// With `unsandboxed`, the rule is about commands that ask to run outside the sandbox.
    Command {
        patterns: Vec<CommandPattern>,
        unsandboxed: bool,
    },
    Path(Access, PathPattern),
    Host(HostPattern),
    Mcp,
}

/// The error for a rule that can't be parsed.
#[derive(Debug, thiserror::Error)]
#[error("the rule `{rule}` in {origin} is malformed: {problem}")]
pub struct MalformedRule {
    rule: String,
    origin: String,
    problem: String,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Rule {
    /// Parses a rule. `origin` says where it was written, for the error message.
    pub fn parse(text: &str, effect: RuleEffect, origin: &str, places: &Places) -> Result<Self, MalformedRule> {
        let text = text.trim();
        let malformed = |problem| MalformedRule { rule: text.into(), origin: origin.into(), problem };
        Ok(Self { text: text.into(), target: RuleTarget::parse(text, effect, places).map_err(malformed)? })
    }

    pub fn is_about_commands(&self) -> bool {
        matches!(self.target, RuleTarget::Command { unsandboxed: false, .. })
    }

    pub fn is_about_writes(&self) -> bool {
        matches!(self.target, RuleTarget::Path(Access::Write, _))
    }

    pub fn allows_call(&self, words: &[ShellWord], unsandboxed: bool) -> bool {
        matches!(&self.target, RuleTarget::Command { patterns, unsandboxed: outside }
            if (*outside || !unsandboxed) && patterns.iter().any(|pattern| pattern.allows(words)))
    }

    pub fn denies_call(&self, words: &[ShellWord], unsandboxed: bool) -> Match {
        self.denied_commands(unsandboxed).iter().map(|pattern| pattern.denies(words)).max().unwrap_or(Match::No)
    }

    pub fn denies_every_command(&self, unsandboxed: bool) -> bool {
        self.denied_commands(unsandboxed).iter().any(CommandPattern::is_everything)
    }

    fn denied_commands(&self, unsandboxed: bool) -> &[CommandPattern] {
        match &self.target {
            RuleTarget::Command { patterns, unsandboxed: outside } if unsandboxed || !outside => patterns,
            _ => &[],
        }
    }

    pub fn covers_path(&self, access: Access, path: &Path) -> bool {
        matches!(&self.target, RuleTarget::Path(kind, pattern) if *kind == access && pattern.covers(path))
    }

    pub fn host(&self) -> Option<&HostPattern> {
        match &self.target {
            RuleTarget::Host(pattern) => Some(pattern),
            _ => None,
        }
    }

    pub fn covers_host(&self, destination: &Destination) -> bool {
        self.host().is_some_and(|pattern| pattern.covers(destination))
    }

    /// `mcp__SERVER` covers all of a server's tools.
    pub fn covers_mcp(&self, tool: &str) -> bool {
        let RuleTarget::Mcp = self.target else { return false };
        let is_server = self.text.matches("__").count() == 1;
        command::matches_pieces(&self.text.split('*').collect::<Vec<_>>(), tool)
            || is_server && tool.strip_prefix(&self.text).is_some_and(|rest| rest.starts_with("__"))
    }
}

impl RuleTarget {
    fn parse(text: &str, effect: RuleEffect, places: &Places) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("mcp__") {
            let is_name = !name.is_empty() && name.chars().all(|char| char.is_alphanumeric() || "_-.*".contains(char));
            return if is_name {
                Ok(Self::Mcp)
            } else {
                Err("write mcp__SERVER or mcp__SERVER__TOOL, with no brackets".into())
            };
        }
        let (tool, pattern) = match text.split_once('(') {
            Some((tool, rest)) => (tool, Some(rest.strip_suffix(')').ok_or("it must end with `)`")?.trim())),
            None => (text, None),
        };
        if pattern == Some("") {
            return Err("there is nothing between its brackets".into());
        }
        let command = |unsandboxed| {
            let pattern = pattern.unwrap_or("*");
            // Other agents write `npm test:*` for `npm test *`.
            let forms =
                [pattern.to_owned()].into_iter().chain(pattern.strip_suffix(":*").map(|start| format!("{start} *")));
            let patterns =
                forms.map(|form| CommandPattern::parse(&form, &places.paths.home)).collect::<Result<_, _>>()?;
            Ok(Self::Command { patterns, unsandboxed })
        };
        let path = |access| {
            let pattern = PathPattern::parse(pattern.unwrap_or("**"), effect, places);
            Ok(Self::Path(access, pattern.map_err(|error| error.kind().to_string())?))
        };
        match tool.trim().to_lowercase().as_str() {
            "bash" => command(false),
            "unsandboxed" => command(true),
            "read" => path(Access::Read),
            "write" | "edit" => path(Access::Write),
            "net" => Ok(Self::Host(HostPattern::parse(pattern.unwrap_or("*"), effect)?)),
            _ => Err(SYNTAX_HELP.into()),
        }
    }
}

/// Returns the rule that `--net HOST` stands for, or what is wrong with the host.
pub fn net_rule(host: &str) -> Result<String, &'static str> {
    HostPattern::parse(host.trim(), RuleEffect::Allow).map(|_| format!("net({})", host.trim()))
}

/// Returns the rule that answering "always" adds for a call, or `None` if no rule can describe it.
pub fn for_call(words: &[ShellWord], unsandboxed: bool) -> Option<String> {
    let starts_with =
        |start: &[&str]| words.iter().map(ShellWord::known).take(start.len()).eq(start.iter().copied().map(Some));
    let pattern = match ROUTINE_COMMANDS.into_iter().find(|start| !unsandboxed && starts_with(start)) {
        Some(start) => format!("{} *", start.join(" ")),
        None => words.iter().map(|word| word.known().map(quote)).collect::<Option<Vec<_>>>()?.join(" "),
    };
    Some(format!("{}({pattern})", if unsandboxed { "unsandboxed" } else { "bash" }))
}

/// Returns the rule that answering "always" adds for a resolved path.
pub fn for_path(access: Access, path: &Path, places: &Places) -> Option<String> {
    let path = path
        .strip_prefix(&places.paths.workspace)
        .map_or_else(|_| path.to_owned(), |inside| Path::new(".").join(inside));
    // Parsing a rule trims trailing spaces, so a rule for such a path would name a different file.
    let path = path.to_str().filter(|path| path.trim_end() == *path)?;
    Some(format!("{}({})", if access == Access::Read { "read" } else { "write" }, path::escape(path)))
}
