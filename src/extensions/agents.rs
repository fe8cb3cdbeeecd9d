//! This module loads named agents. Each gives a task its prompt, tools, model and round limit.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::front_matter::{FrontMatterError, MarkdownFile};
use super::hooks::HookScope;
use super::sources::{SourceLoader, SourcePath, slug};
use super::tool_names;
use crate::agent::plugin::NamedAgent;
use crate::util::text;

const MAX_DESCRIPTION_CHARS: usize = 1024;
/// These values mean the session's own model. The last three are one vendor's nicknames, which no provider lists.
const SESSION_MODEL: [&str; 5] = ["inherit", "default", "sonnet", "opus", "haiku"];

const USED_KEYS: [&str; 7] =
    ["isolation", "tools", "allowed-tools", "disallowedTools", "model", "maxTurns", "maxRounds"];

/// Returns the agents in order of name. Where two share a name, the project's wins over the user's.
pub fn load(sources: &mut SourceLoader) -> Vec<NamedAgent> {
    let mut agents = BTreeMap::new();
    for (_, file) in sources.markdown_files("agents") {
        let stem = file.stem();
        if !stem.eq_ignore_ascii_case("readme")
            && let Some((agent, text)) =
                sources.parse(&file, |text| parse(&stem, text).map(|agent| (agent, text.to_owned())))
        {
            if agents.contains_key(&agent.name) {
                sources.shadowed(&agent.name, &file);
                continue;
            }
            sources.admit("agent", &file, &text, &USED_KEYS, Some(HookScope::Agent(agent.name.clone())));
            name_lost_limits(&text, &file, sources);
            agents.insert(agent.name.clone(), agent);
        }
    }
    agents.into_values().collect()
}

/// An agent that may do more than its file says is named at every start. A tool that it lacks is named once.
fn name_lost_limits(text: &str, file: &SourcePath, sources: &mut SourceLoader) {
    let Ok(document) = MarkdownFile::parse(text) else { return };
    let tools = document.list("tools").or_else(|| document.list("allowed-tools")).unwrap_or_default();
    for tool in tools.iter().filter(|tool| translate(tool).is_empty()) {
        sources.ignore(format!("the tool {tool} in agents"), file);
    }
    let label = sources.label(file);
    if let Some(tool) = tools.iter().find(|tool| tool.contains('(') && !translate(tool).is_empty()) {
        sources.warnings.push(format!("{label}: `{tool}` gives the agent the whole tool. Limit it with a deny rule"));
    }
    if document.text("permissionMode").is_some_and(|mode| mode.eq_ignore_ascii_case("plan")) {
        sources.warnings.push(format!("{label}: `permissionMode: plan` does not make it read-only. List its `tools`"));
    }
}

fn parse(file_stem: &str, text: &str) -> Result<NamedAgent, FrontMatterError> {
    let document = MarkdownFile::parse(text)?;
    let name = slug(document.text("name").as_deref().unwrap_or(file_stem));
    if name.is_empty() || document.body.is_empty() {
        return Err(FrontMatterError::Missing(if name.is_empty() { "name" } else { "prompt" }));
    }
    let max_rounds = document.text("maxTurns").or_else(|| document.text("maxRounds")).map(|value| {
        let rounds = value.parse().map(NonZeroU32::get);
        rounds.map_err(|_| FrontMatterError::Value { key: "maxTurns", value, wanted: "a whole number above 0" })
    });
    let is_isolated = match document.text("isolation") {
        Some(value) if value.eq_ignore_ascii_case("worktree") => true,
        Some(value) if !["", "none"].contains(&value.to_lowercase().as_str()) => {
            return Err(FrontMatterError::Value { key: "isolation", value, wanted: "`worktree` or `none`" });
        }
        _ => false,
    };
    Ok(NamedAgent {
        is_isolated,
        name,
        description: text::one_line(&document.description(), MAX_DESCRIPTION_CHARS),
        prompt: document.body.to_owned(),
        tools: tools(&document),
        model: document.text("model").filter(|model| !SESSION_MODEL.contains(&model.to_lowercase().as_str())),
        max_rounds: max_rounds.transpose()?,
    })
}

fn tools(document: &MarkdownFile) -> Option<Vec<String>> {
    let listed = |key| document.list(key).map(|names| names.iter().flat_map(|name| translate(name)).collect());
    let allowed: Option<Vec<String>> = listed("tools").or_else(|| listed("allowed-tools"));
    let Some(disallowed): Option<Vec<String>> = listed("disallowedTools") else { return allowed };
    // A pattern can't exclude one tool, so a pattern that covers a disallowed tool is removed entirely.
    let covers =
        |pattern: &str, name: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
    let mut allowed = allowed.unwrap_or_else(|| translate("*"));
    allowed.retain(|tool| !disallowed.iter().any(|disallowed| covers(disallowed, tool) || covers(tool, disallowed)));
    Some(allowed)
}

/// The tools of ours that one entry of a list stands for: none, where we have no such tool.
fn translate(entry: &str) -> Vec<String> {
    let name = entry.split('(').next().unwrap_or(entry);
    match name.strip_prefix("mcp__") {
        Some(server) if !server.contains("__") && !server.ends_with('*') => vec![format!("{name}__*")],
        Some(_) => vec![name.to_owned()],
        None if name == "*" || name.eq_ignore_ascii_case("all") => {
            tool_names::built_in().chain(["mcp__*".into()]).collect()
        }
        None => tool_names::built_in().filter(|known| known == tool_names::ours(name).unwrap_or(name)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tools_of(front_matter: &str) -> Option<String> {
        parse("a", &format!("---\n{front_matter}\n---\nPrompt")).unwrap().tools.map(|tools| tools.join(" "))
    }

    #[test]
    fn tool_lists_never_grow_in_translation() {
        assert_eq!(tools_of("model: inherit"), None);
        assert_eq!(tools_of("tools: WebFetch").unwrap(), "");
        assert_eq!(tools_of("tools: READ, MultiEdit, mcp__db, mcp__a__b").unwrap(), "read edit mcp__db__* mcp__a__b");
        assert_eq!(tools_of("tools: Read, Bash\ndisallowedTools: Bash").unwrap(), "read");
        assert_eq!(
            tools_of("disallowedTools: Write, Edit, mcp__db").unwrap(),
            "bash grep read glob apply_patch task ask_user"
        );
    }
}
