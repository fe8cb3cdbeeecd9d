//! What other agents call our tools.

use super::sources::fold;

/// Our name, then theirs. Hooks are told the first of theirs. A tool that others lack needs no row.
const NAMES: [(&str, &[&str]); 8] = [
    ("read", &["Read", "NotebookRead"]),
    ("write", &["Write"]),
    ("edit", &["Edit", "MultiEdit", "NotebookEdit"]),
    ("grep", &["Grep"]),
    ("glob", &["Glob", "LS"]),
    ("bash", &["Bash", "Shell"]),
    ("task", &["Task", "Agent"]),
    ("ask_user", &["AskUserQuestion"]),
];

pub fn built_in() -> impl Iterator<Item = String> {
    let listed = crate::tools::all().into_iter().map(|tool| tool.spec().name);
    listed.chain(["bash", "task", "ask_user"].map(String::from))
}

/// Our name for a built-in tool, given in anyone's words and any case.
pub fn ours(name: &str) -> Option<&'static str> {
    let name = fold(name);
    let row = NAMES.iter().find(|(ours, theirs)| theirs.iter().chain([ours]).any(|known| fold(known) == name));
    row.map(|(ours, _)| *ours)
}

/// The name that hooks know a tool by.
pub fn theirs(name: &str) -> &str {
    NAMES.iter().find(|(ours, _)| *ours == name).map_or(name, |(_, theirs)| theirs[0])
}
