//! Named agents: a prompt, tools, a model and a round limit for a task.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::front_matter::{Document, Malformed};
use super::sources::{Sources, slug};
use super::tool_names;
use crate::agent::plugin::NamedAgent;
use crate::text;

const MAX_DESCRIPTION_CHARS: usize = 1024;
/// Besides `inherit`, one vendor's nicknames, which name no model of the user's providers.
const SESSION_MODEL: [&str; 5] = ["inherit", "default", "sonnet", "opus", "haiku"];

/// By name. The project beats the user.
pub fn load(sources: &mut Sources) -> Vec<NamedAgent> {
    let mut agents = BTreeMap::new();
    for (_, file) in sources.markdown_files("agents") {
        let stem = file.stem();
        if !stem.eq_ignore_ascii_case("readme")
            && let Some(agent) = sources.parse(&file, |text| parse(&stem, text))
        {
            agents.entry(agent.name.clone()).or_insert(agent);
        }
    }
    agents.into_values().collect()
}

fn parse(file_stem: &str, text: &str) -> Result<NamedAgent, Malformed> {
    let document = Document::parse(text)?;
    let name = slug(document.text("name").as_deref().unwrap_or(file_stem));
    if name.is_empty() || document.body.is_empty() {
        return Err(Malformed::Missing(if name.is_empty() { "name" } else { "prompt" }));
    }
    let max_rounds = document.text("maxTurns").or_else(|| document.text("maxRounds")).map(|value| {
        let rounds = value.parse().map(NonZeroU32::get);
        rounds.map_err(|_| Malformed::Value { key: "maxTurns", value, wanted: "a whole number above 0" })
    });
    Ok(NamedAgent {
        name,
        description: text::one_line(&document.description(), MAX_DESCRIPTION_CHARS),
        prompt: document.body.to_owned(),
        tools: tools(&document),
        model: document.text("model").filter(|model| !SESSION_MODEL.contains(&model.to_lowercase().as_str())),
        max_rounds: max_rounds.transpose()?,
    })
}

fn tools(document: &Document) -> Option<Vec<String>> {
    let listed = |key| document.list(key).map(|names| names.iter().flat_map(|name| translate(name)).collect());
    let allowed: Option<Vec<String>> = listed("tools").or_else(|| listed("allowed-tools"));
    let Some(barred): Option<Vec<String>> = listed("disallowedTools") else { return allowed };
    // A pattern can't have a hole in it, so one that covers a barred tool goes as a whole.
    let covers =
        |pattern: &str, name: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
    let mut allowed = allowed.unwrap_or_else(|| translate("*"));
    allowed.retain(|tool| !barred.iter().any(|barred| covers(barred, tool) || covers(tool, barred)));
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
        assert_eq!(tools_of("disallowedTools: Write, Edit, mcp__db").unwrap(), "grep read glob bash task ask_user");
    }
}
