//! This module looks for the files and settings of other agents that steerline does not use, so that it can name them.

use serde_json::Value;

use super::sources::{SourceLoader, SourcePath};
use crate::util::json::{self, JsonObject};

const PROJECT_FILES: [&str; 10] = [
    ".cursorrules",
    ".cursor/rules",
    ".cursor/mcp.json",
    ".windsurfrules",
    ".github/copilot-instructions.md",
    ".github/instructions",
    ".vscode/mcp.json",
    ".codex/config.toml",
    ".claude/output-styles",
    "GEMINI.md",
];
/// These count only at the root of the workspace. Claude Code reads its own in the folder where it is started.
const ROOT_SETTINGS: [&str; 3] = [".steerline/config.toml", ".claude/settings.json", ".claude/settings.local.json"];
const ROOT_FILES: [&str; 5] =
    [".mcp.json", ".claude/agents", ".claude/commands", ".steerline/agents", ".steerline/commands"];
const USER_FILES: [&str; 2] = [".claude/output-styles", ".codex/prompts"];
/// The keys of `.claude/settings.json` that are used, in lower case. The last two ask for what steerline does anyway.
const USED_SETTINGS: [&str; 7] = [
    "$schema",
    "hooks",
    "disableallhooks",
    "permissions",
    "disabledmcpjsonservers",
    "enableallprojectmcpservers",
    "enabledmcpjsonservers",
];

pub fn find(sources: &mut SourceLoader) {
    find_below_root(sources);
    let (paths, home) = (sources.paths, &sources.paths.home);
    let user = USER_FILES.map(|name| SourcePath::user(home.join(name)));
    let places: Vec<_> = PROJECT_FILES.iter().filter_map(|name| sources.project(name)).chain(user).collect();
    // A file that is a link to `AGENTS.md` or `CLAUDE.md`, or the target of one, has been loaded under that name.
    let loaded = ["AGENTS.md", "CLAUDE.md"].map(|name| paths.workspace.join(name).canonicalize().ok());
    for place in places.iter().filter(|place| place.exists() && !loaded.contains(&place.path.canonicalize().ok())) {
        sources.ignore(sources.label(place), place);
    }
    for (place, settings) in settings_files(sources) {
        let unused = settings.iter().filter(|(key, _)| !is_among(key, &USED_SETTINGS));
        let unused = unused.filter(|(_, value)| !is_empty(value)).map(|(key, _)| key.clone());
        let permissions = member(&settings, "permissions").and_then(Value::as_object).into_iter().flatten();
        let permissions = permissions.filter(|(key, value)| !is_among(key, &["deny", "ask"]) && !is_empty(value));
        for key in unused.chain(permissions.map(|(key, _)| format!("permissions.{key}"))) {
            sources.ignore(format!("`{key}` in {}", sources.label(&place)), &place);
        }
    }
    let state = SourcePath::user(home.join(".claude.json"));
    if let Some(state_object) = read(&state, sources) {
        let of_project = state_object.get("projects").and_then(|all| all.get(&*paths.workspace.to_string_lossy()));
        let lists = [state_object.get("mcpServers"), of_project.and_then(|project| project.get("mcpServers"))];
        if lists.into_iter().flatten().any(|servers| !is_empty(servers)) {
            sources.ignore("the MCP servers in ~/.claude.json".into(), &state);
        }
    }
}

/// Names the files between the workspace and the current folder that would count only at the root.
fn find_below_root(sources: &mut SourceLoader) {
    let paths = sources.paths;
    for folder in sources.project_folders().into_iter().skip(1).filter(|folder| folder.path != paths.home) {
        // Settings may hold restrictions, so they are named at every start.
        for place in ROOT_SETTINGS.map(|name| folder.join(name)).iter().filter(|place| place.exists()) {
            sources.skip(place, format!("rules and hooks are read only from the root, {}", paths.workspace.display()));
        }
        for place in ROOT_FILES.map(|name| folder.join(name)).iter().filter(|place| place.exists()) {
            sources.ignore(format!("{} (not at the root)", sources.label(place)), place);
        }
    }
}

/// Returns the servers of `.mcp.json` that a settings file turns off. That only takes away, so it needs no trust.
pub fn disabled_servers(sources: &SourceLoader) -> Vec<String> {
    let lists = settings_files(sources).into_iter();
    let lists = lists.filter_map(|(_, settings)| member(&settings, "disabledMcpjsonServers").cloned());
    lists.flat_map(json::list).map(json::text).collect()
}

fn settings_files(sources: &SourceLoader) -> Vec<(SourcePath, JsonObject)> {
    let user = SourcePath::user(sources.paths.home.join(".claude/settings.json"));
    let project = [".claude/settings.json", ".claude/settings.local.json"].map(|name| sources.project(name));
    let places = [user].into_iter().chain(project.into_iter().flatten());
    places.filter_map(|place| read(&place, sources).map(|settings| (place, settings))).collect()
}

/// A settings file that can't be read is named where its hooks are loaded.
fn read(place: &SourcePath, sources: &SourceLoader) -> Option<JsonObject> {
    json::object(&place.read(sources.paths).ok()?).ok()
}

fn member<'a>(object: &'a JsonObject, name: &str) -> Option<&'a Value> {
    object.iter().find(|(key, _)| is_among(key, &[name])).map(|(_, value)| value)
}

fn is_among(key: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(key.trim()))
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(JsonObject::is_empty)
}
