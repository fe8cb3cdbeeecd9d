//! Translates between our names for tools and the names that other agents' files use.

use super::sources::normalize_key;
use crate::tools;

pub fn built_in() -> impl Iterator<Item = String> {
    tools::built_in().map(|tool| tool.name.to_owned())
}

/// Our name for a built-in tool, given any of its names in any case.
pub fn ours(name: &str) -> Option<&'static str> {
    let name = normalize_key(name);
    let tool = tools::built_in()
        .find(|tool| tool.aliases.iter().chain([&tool.name]).any(|known| normalize_key(known) == name));
    tool.map(|tool| tool.name)
}

/// The name that hooks know a tool by.
pub fn theirs(name: &str) -> &str {
    tools::info(name).and_then(|tool| tool.aliases.first()).unwrap_or(&name)
}
