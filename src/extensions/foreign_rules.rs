//! Deny rules in `.claude/settings.json` don't count here. Someone who relies on them has to be told.

use serde::Deserialize;

use super::json;
use super::sources::{SourceLoader, SourcePath};
use crate::config::Config;
use crate::util::text;

const MAX_LIST_CHARS: usize = 300;

#[derive(Deserialize)]
struct File {
    permissions: serde_json::Value,
}

#[derive(Deserialize)]
struct Permissions {
    deny: Vec<String>,
}

/// Names the rules that the config lacks. It needs no trust, since nothing takes effect.
pub fn warn(config: &Config, sources: &mut SourceLoader) {
    let paths = sources.paths;
    let project = [".claude/settings.json", ".claude/settings.local.json"].map(|name| sources.project(name));
    let user = SourcePath::user(paths.home.join(".claude/settings.json"));
    for place in [user].into_iter().chain(project.into_iter().flatten()) {
        // A file that can't be read is named where its hooks are loaded.
        let mut rules = place.read(paths).ok().and_then(|text| deny_rules(&text)).unwrap_or_default();
        rules.retain(|rule| is_about_our_tools(rule) && !config.permissions.deny.iter().any(|ours| same(ours, rule)));
        if !rules.is_empty() {
            sources.warnings.push(format!(
                "The deny rules of {} are not enforced. Copy them to `deny` under [permissions] in the config: {}",
                sources.label(&place),
                text::one_line(&format!("{rules:?}"), MAX_LIST_CHARS)
            ));
        }
    }
}

fn deny_rules(text: &str) -> Option<Vec<String>> {
    Some(json::fields::<Permissions>(json::parse::<File>(text).ok()?.permissions).ok()?.deny)
}

fn is_about_our_tools(rule: &str) -> bool {
    let tool = rule.split('(').next().unwrap_or(rule).trim().to_lowercase();
    tool.starts_with("mcp__") || matches!(tool.as_str(), "bash" | "read" | "write" | "edit")
}

fn same(one: &str, other: &str) -> bool {
    let plain = |rule: &str| rule.trim().to_lowercase().replace(":*)", " *)").replace("(./", "(");
    plain(one) == plain(other)
}
