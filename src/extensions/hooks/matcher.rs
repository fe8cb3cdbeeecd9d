//! Decides whether a hook applies to an event, by its group's `matcher` and its own `if`.

use std::path::Path;

use globset::{Glob, GlobMatcher};
use grep_matcher::Matcher as _;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::event::HookEventName;
use super::{arguments, event};
use crate::agent::plugin::HookEvent;
use crate::config::Paths;
use crate::extensions::tool_names;
use crate::protocol::{CallDetail, CallNumber};
use crate::session::conversation::ToolCall;
use crate::tools;

/// The error for a `matcher` or an `if` that can't be read.
#[derive(Debug, thiserror::Error)]
pub enum BadMatcher {
    #[error("the matcher `{0}` is not a regular expression")]
    Pattern(String),
    #[error("`{0}` is not a condition such as `Bash(git *)`")]
    Condition(String),
}

/// The conditions under which one hook runs.
pub struct Matcher {
    pattern: Pattern,
    condition: Option<Condition>,
}

enum Pattern {
    Any,
    Names(Vec<String>),
    Regex(Box<RegexMatcher>),
}

/// `Bash(git *)` or `Edit(*.ts)`.
struct Condition {
    tool: String,
    glob: GlobMatcher,
}

impl Matcher {
    pub fn new(pattern: &str, condition: Option<&str>) -> Result<Self, BadMatcher> {
        let condition = condition.map(|text| Condition::new(text).ok_or_else(|| BadMatcher::Condition(text.into())));
        Ok(Self { pattern: Pattern::new(pattern.trim())?, condition: condition.transpose()? })
    }

    /// Says why the hook, or a part of its matcher, can never run for this event.
    pub fn never_matches(&self, event: HookEventName, text: &str) -> Option<String> {
        let tools: Vec<_> = tool_names::built_in().map(|name| their_name(&name)).collect();
        let subjects = match event {
            HookEventName::PreToolUse | HookEventName::PostToolUse | HookEventName::PostToolUseFailure => {
                // `Bash(git *)` is a rule of the permissions. As a regular expression it looks for `Bashgit`.
                let is_rule = |part: &&str| {
                    let tool = part.trim().split_once('(').and_then(|(tool, _)| tool_names::ours(tool));
                    tool.is_some() && Pattern::new(part).is_ok_and(|it| !tools.iter().any(|tool| it.matches(tool)))
                };
                if let Some(rule) = text.split('|').chain([text]).find(is_rule) {
                    return Some(format!(
                        "a matcher is compared only with the tool's name. Put `{rule}` under the hook's `if`"
                    ));
                }
                let may_be_mcp = matches!(self.pattern, Pattern::Regex(_)) || text.to_lowercase().contains("mcp__");
                if may_be_mcp {
                    return None;
                }
                tools.iter().map(String::as_str).collect()
            }
            _ if self.condition.is_some() => return Some("`if` works only for tool calls".into()),
            HookEventName::SessionStart => vec!["startup", "resume", "clear", "compact"],
            HookEventName::SessionEnd => vec!["clear", "prompt_input_exit"],
            HookEventName::PreCompact => vec!["manual", "auto"],
            HookEventName::Notification => vec!["permission_prompt"],
            HookEventName::UserPromptSubmit | HookEventName::Stop | HookEventName::SubagentStop => return None,
        };
        let matches_one = subjects.iter().any(|subject| self.pattern.matches(subject));
        (!matches_one).then(|| format!("it is tried on {}", subjects.join(", ")))
    }

    pub fn matches(&self, event: &HookEvent, paths: &Paths) -> bool {
        event::subject(event).is_none_or(|subject| self.pattern.matches(subject))
            && self.condition.as_ref().is_none_or(|condition| match event {
                HookEvent::BeforeTool(call) | HookEvent::AfterTool(call, _) => condition.holds(call, paths),
                _ => false,
            })
    }
}

impl Pattern {
    fn new(text: &str) -> Result<Self, BadMatcher> {
        if matches!(text, "" | "*") {
            Ok(Self::Any)
        } else if text.chars().all(|letter| letter.is_alphanumeric() || "_-|, ".contains(letter)) {
            Ok(Self::Names(text.split(['|', ',']).map(|name| their_name(name.trim())).collect()))
        } else {
            let regex = RegexMatcherBuilder::new().case_insensitive(true).build(text);
            regex.map(|regex| Self::Regex(Box::new(regex))).map_err(|_| BadMatcher::Pattern(text.into()))
        }
    }

    fn matches(&self, subject: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Names(names) => names.iter().any(|name| name.eq_ignore_ascii_case(subject)),
            Self::Regex(regex) => regex.is_match(subject.as_bytes()).unwrap_or(false),
        }
    }
}

impl Condition {
    fn new(text: &str) -> Option<Self> {
        let (tool, pattern) = match text.trim().split_once('(') {
            Some((tool, rest)) => (tool, rest.strip_suffix(')')?),
            None => (text, "*"),
        };
        let pattern = match pattern.strip_suffix(" *").or_else(|| pattern.strip_suffix(":*")) {
            Some(words) => format!("{{{words},{words} *}}"),
            None => pattern.to_owned(),
        };
        Some(Self { tool: their_name(tool.trim()), glob: Glob::new(&pattern).ok()?.compile_matcher() })
    }

    fn holds(&self, call: &ToolCall, paths: &Paths) -> bool {
        let path_fits = |path: &str| {
            let path = Path::new(path);
            self.glob.is_match(path) || path.strip_prefix(&paths.workspace).is_ok_and(|path| self.glob.is_match(path))
        };
        let command_fits = |command: &str| {
            let parts = command.split([';', '&', '|', '\n', '(', ')', '`']);
            parts.chain([command]).any(|part| self.glob.is_match(part.trim()))
        };
        let fits = match tools::describe(call, CallNumber(0)).detail {
            CallDetail::Command(command) => command_fits(&command),
            CallDetail::Read { path } | CallDetail::Edit { path } => path_fits(&arguments::absolute(&path, paths)),
            CallDetail::Search { path, .. } => path_fits(&path),
            // An MCP tool does not describe its calls, so the pattern is tried on each of its text arguments.
            _ => {
                let arguments = arguments::theirs(call, paths);
                let mut texts = arguments.values().filter_map(|value| value.as_str());
                path_fits("") || texts.any(|text| command_fits(text) || path_fits(text))
            }
        };
        fits && self.tool.eq_ignore_ascii_case(tool_names::theirs(&call.name))
    }
}

fn their_name(name: &str) -> String {
    tool_names::ours(name).map_or(name, tool_names::theirs).to_owned()
}
