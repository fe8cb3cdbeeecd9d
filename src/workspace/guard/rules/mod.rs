//! Parses allow, ask and deny rules, and decides what each one covers.

mod command;
mod host;
mod path;
mod text;

use std::fmt;
use std::path::Path;

pub use command::Match;

use self::command::CommandPattern;
use self::host::HostPattern;
use self::path::PathPattern;
use super::Destination;
use super::script::words::quote;
use super::script::{ShellScript, ShellWord, SimpleCommand};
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

/// Outside the sandbox, only these get a final `*`. They run no code from the workspace or from their arguments.
const ROUTINE_UNSANDBOXED_COMMANDS: [&[&str]; 14] = [
    &["gh", "issue", "list"],
    &["gh", "issue", "status"],
    &["gh", "issue", "view"],
    &["gh", "pr", "checks"],
    &["gh", "pr", "diff"],
    &["gh", "pr", "list"],
    &["gh", "pr", "status"],
    &["gh", "pr", "view"],
    &["gh", "release", "list"],
    &["gh", "release", "view"],
    &["gh", "repo", "view"],
    &["gh", "run", "list"],
    &["gh", "run", "view"],
    &["gh", "workflow", "list"],
];

/// What a rule does with what it matches, which decides how it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleEffect {
    Allow,
    /// A deny or ask rule of our own config. It matches loosely, and asks where it might match.
    Restrict,
    /// A deny or ask rule of another agent's settings. It acts only on a definite match.
    Imported,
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
    effect: RuleEffect,
    /// Whether it came from answering "always". The user saw only its words then, and not the command's input.
    is_from_answer: bool,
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
        let target = RuleTarget::parse(text, effect, places).map_err(malformed)?;
        Ok(Self { text: text.into(), target, effect, is_from_answer: false })
    }

    /// Parses a rule of the config. If it has odd spaces, the result is both the mended rule and the one as written,
    /// since a file's name may really have them.
    pub fn parse_written(
        text: &str,
        effect: RuleEffect,
        origin: &str,
        places: &Places,
    ) -> Result<Vec<Self>, MalformedRule> {
        let mended = Self::parse(&text::mend(text), effect, origin, places)?;
        let as_written = Self::parse(text, effect, origin, places).ok().filter(|rule| rule.text != mended.text);
        Ok([mended].into_iter().chain(as_written).collect())
    }

    /// Parses a rule that answering "always" offers or has saved.
    pub fn parse_answered(text: &str, origin: &str, places: &Places) -> Result<Self, MalformedRule> {
        Ok(Self { is_from_answer: true, ..Self::parse(text, RuleEffect::Allow, origin, places)? })
    }

    /// Parses a restriction of Claude Code's, or says what is wrong with it.
    pub fn import(text: &str, places: &Places) -> Result<Self, String> {
        let text = text::mend(text);
        let target = RuleTarget::parse(text.trim(), RuleEffect::Imported, places);
        let target = target
            .map_err(|problem| if problem == SYNTAX_HELP { "no rule here covers that tool".into() } else { problem })?;
        Ok(Self { text: text.trim().into(), target, effect: RuleEffect::Imported, is_from_answer: false })
    }

    /// The same rule for another workspace.
    pub fn anchored_in(&self, places: &Places) -> Result<Self, MalformedRule> {
        Ok(Self {
            is_from_answer: self.is_from_answer,
            ..Self::parse(&self.text, self.effect, "the settings", places)?
        })
    }

    pub fn is_imported(&self) -> bool {
        self.effect == RuleEffect::Imported
    }

    /// Why the rule would never match, if that is plain from its text.
    pub fn flaw(&self) -> Option<&'static str> {
        let pattern = self.text.split_once('(')?.1.trim();
        match self.target {
            _ if pattern.contains(char::REPLACEMENT_CHARACTER) => Some("it has bytes that are not valid UTF-8"),
            RuleTarget::Command { .. } => text::command_flaw(pattern),
            RuleTarget::Path(..) => text::path_flaw(pattern),
            RuleTarget::Host(_) | RuleTarget::Mcp => None,
        }
    }

    pub fn is_about_commands(&self) -> bool {
        matches!(self.target, RuleTarget::Command { unsandboxed: false, .. })
    }

    pub fn is_about_reads(&self) -> bool {
        matches!(self.target, RuleTarget::Path(Access::Read, _))
    }

    pub fn is_about_writes(&self) -> bool {
        matches!(self.target, RuleTarget::Path(Access::Write, _))
    }

    /// Input that may be a program is part of the command, so only a rule with a final `*` covers it.
    pub fn allows_call(&self, call: &SimpleCommand, has_input: bool, unsandboxed: bool) -> bool {
        let input_matters =
            has_input && if self.is_from_answer { !call.reads_input_as_data() } else { call.may_run_input() };
        let allows =
            |pattern: &CommandPattern| pattern.allows(&call.words) && (!input_matters || pattern.is_open_ended());
        matches!(&self.target, RuleTarget::Command { patterns, unsandboxed: outside }
            if (*outside || !unsandboxed) && patterns.iter().any(allows))
    }

    pub fn denies_call(&self, words: &[ShellWord], unsandboxed: bool) -> Match {
        self.denied_commands(unsandboxed).iter().map(|pattern| pattern.denies(words)).max().unwrap_or(Match::No)
    }

    /// Whether it covers the command line as a whole, whatever its calls are.
    pub fn denies_script(&self, script: &ShellScript, unsandboxed: bool) -> bool {
        let covers = |pattern: &CommandPattern| {
            pattern.is_everything() || script.texts.iter().any(|text| pattern.occurs_in(text))
        };
        self.denied_commands(unsandboxed).iter().any(covers)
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
                forms.map(|form| CommandPattern::parse(&form, effect, &places.paths.home)).collect::<Result<_, _>>()?;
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
            "multiedit" | "notebookedit" if effect != RuleEffect::Allow && pattern.is_some() => path(Access::Write),
            "glob" | "grep" if effect != RuleEffect::Allow && pattern.is_some() => path(Access::Read),
            "webfetch" if effect != RuleEffect::Allow => {
                let host = pattern.map_or("*", |pattern| pattern.trim_start_matches("domain:").trim());
                Ok(Self::Host(HostPattern::parse(host, effect)?.only_pages()))
            }
            _ => Err(SYNTAX_HELP.into()),
        }
    }
}

/// Returns the rule that `--net HOST` stands for, or what is wrong with the host.
pub fn net_rule(host: &str) -> Result<String, &'static str> {
    HostPattern::parse(host.trim(), RuleEffect::Allow).map(|_| format!("net({})", host.trim()))
}

/// Returns the rule that answering "always" adds for a call, or `None` if no rule can describe it.
pub fn for_call(call: &SimpleCommand, has_input: bool, unsandboxed: bool) -> Option<String> {
    let words = &call.words;
    let routine: &[&[&str]] = if unsandboxed { &ROUTINE_UNSANDBOXED_COMMANDS } else { &ROUTINE_COMMANDS };
    let starts_with =
        |start: &[&str]| words.iter().map(ShellWord::known).take(start.len()).eq(start.iter().copied().map(Some));
    let pattern = match routine.iter().find(|start| starts_with(start)) {
        Some(start) => format!("{} *", start.join(" ")),
        None if has_input && !call.reads_input_as_data() => return None,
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
