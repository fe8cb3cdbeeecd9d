//! Reads the deny and ask rules of Claude Code's settings files. They only take away, so they need no trust.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::rules::Rule;
use crate::util::text::{nearest, one_line};
use crate::util::{disk, json};
use crate::workspace::places::{Places, resolve};

const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;
const MAX_RULE_CHARS: usize = 200;

/// The restrictions that another agent's settings hold.
#[derive(Default)]
pub struct ImportedRules {
    pub deny: Vec<Rule>,
    pub ask: Vec<Rule>,
    /// These name the restrictions that are not enforced.
    pub warnings: Vec<String>,
}

impl ImportedRules {
    /// Blocks.
    pub fn load(places: &Places) -> Self {
        let (home, workspace) = (&places.paths.home, &places.paths.workspace);
        let mut files: Vec<(PathBuf, &str)> = vec![
            (home.join(".claude/settings.json"), "~/.claude/settings.json"),
            (workspace.join(".claude/settings.json"), ".claude/settings.json"),
            (workspace.join(".claude/settings.local.json"), ".claude/settings.local.json"),
        ];
        files.dedup_by_key(|(path, _)| resolve(path));
        let mut imported = Self::default();
        for (path, label) in files {
            match read_settings(&path, label, &mut imported.warnings) {
                Ok(settings) => imported.add(&settings, label, places),
                Err(cause) => {
                    imported.warnings.push(format!("The deny and ask rules of {label} can't be read: {cause}"))
                }
            }
        }
        imported
    }

    fn add(&mut self, settings: &Value, label: &str, places: &Places) {
        let mut unusable = Vec::new();
        for (key, rules) in [("deny", &mut self.deny), ("ask", &mut self.ask)] {
            let lists = members(settings, "permissions").flat_map(|permissions| members(permissions, key));
            for entry in lists.flat_map(|list| list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice)) {
                let text = entry.as_str().map_or_else(|| entry.to_string(), Into::into);
                let problem = match Rule::import(&text, places) {
                    Ok(rule) => {
                        let flaw = rule.flaw();
                        rules.push(rule);
                        flaw.map(Into::into)
                    }
                    Err(problem) => Some(problem),
                };
                unusable.extend(problem.map(|problem| format!("{} ({problem})", one_line(&text, MAX_RULE_CHARS))));
            }
        }
        for key in ["deny", "ask"].into_iter().filter(|key| members(settings, key).next().is_some()) {
            unusable.push(format!("`{key}` (it belongs under `permissions`)"));
        }
        for key in members(settings, "permissions").filter_map(Value::as_object).flat_map(|table| table.keys()) {
            let meant = nearest(key, ["deny", "ask"]).filter(|meant| !key.trim().eq_ignore_ascii_case(meant));
            unusable.extend(meant.map(|meant| format!("`{}` (write `{meant}`)", one_line(key, MAX_RULE_CHARS))));
        }
        if !unusable.is_empty() {
            self.warnings.push(format!("These restrictions of {label} have no effect: {}.", unusable.join("; ")));
        }
    }
}

fn read_settings(path: &Path, label: &str, warnings: &mut Vec<String>) -> Result<Value, String> {
    let text = match disk::read_text(path, MAX_FILE_BYTES) {
        Err(error) if disk::is_missing(&error) => return Ok(Value::Null),
        text => text.map_err(|error| error.to_string())?,
    };
    warnings.extend(json::repeated_keys(&text, label));
    match json::object(&text).map(Value::Object) {
        Ok(settings) if members(&settings, "permissions").all(Value::is_object) => Ok(settings),
        Ok(_) => Err("`permissions` is not an object".into()),
        // A broken file without restrictions is named where its hooks are loaded.
        Err(_) if !text.to_lowercase().contains("permissions") => Ok(Value::Null),
        Err(error) => Err(error.to_string()),
    }
}

/// The values under `key`, in any case.
fn members<'a>(object: &'a Value, key: &'a str) -> impl Iterator<Item = &'a Value> {
    let all = object.as_object().into_iter().flatten();
    all.filter(move |(name, value)| name.trim().eq_ignore_ascii_case(key) && !value.is_null()).map(|(_, value)| value)
}
