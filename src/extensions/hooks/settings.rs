//! This module gathers hooks from our config and from `.claude/settings.json`.

use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::event::HookEventName;
use super::matcher::Matcher;
use crate::config::Config;
use crate::extensions::json::{self, JsonObject};
use crate::extensions::sources::{SourceLoader, SourcePath};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// A hook is a validated command of the user, with the event and the matcher that make it run.
pub struct Hook {
    pub event: HookEventName,
    pub matcher: Matcher,
    pub command: String,
    /// With these, `command` is a program and no shell is used.
    pub args: Option<Vec<String>>,
    pub timeout: Duration,
    /// Nothing waits for a background hook, and its output is ignored.
    pub background: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookSettingsFile {
    hooks: JsonObject,
    #[serde(rename = "disableallhooks")]
    disabled: bool,
}

#[derive(Deserialize)]
struct JsonHookGroup {
    #[serde(default)]
    matcher: String,
    hooks: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonHook {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: String,
    args: Option<Vec<String>>,
    timeout: Option<Value>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "async")]
    background: bool,
}

pub fn load(config: &Config, sources: &mut SourceLoader) -> Vec<Hook> {
    let mut hooks = Vec::new();
    let mut add = |origin: &str, event: &str, hook: anyhow::Result<Hook>, warnings: &mut Vec<String>| match hook {
        Ok(hook) => hooks.push(hook),
        Err(cause) => warnings.push(format!("Skipped a {event} hook in {origin}: {cause:#}")),
    };
    for (event, groups) in &config.hooks {
        for (matcher, hook) in groups.iter().flat_map(|group| group.hooks.iter().map(|hook| (&group.matcher, hook))) {
            let (kind, command, timeout) = (hook.kind.clone(), hook.command.clone(), hook.timeout.map(Value::from));
            let entry = JsonHook { kind, command, timeout, ..JsonHook::default() };
            add("the config", event, check(event, matcher, entry), &mut sources.warnings);
        }
    }
    for (origin, file) in settings_files(sources) {
        for (event, groups) in file.hooks {
            for hook in list(groups).into_iter().flat_map(|group| read_group(&event, group)) {
                add(&origin, &event, hook, &mut sources.warnings);
            }
        }
    }
    hooks
}

/// Returns each settings file with its label. `disableAllHooks` in a project file turns off the project's files.
/// In the user's file, it turns off that one too.
fn settings_files(sources: &mut SourceLoader) -> Vec<(String, HookSettingsFile)> {
    let user = Some(SourcePath::user(sources.paths.home.join(".claude/settings.json")));
    let project = [".claude/settings.json", ".claude/settings.local.json"].map(|name| sources.trusted(name));
    let mut files = Vec::new();
    for places in [&[user][..], &project] {
        let places = places.iter().flatten().filter(|place| place.exists());
        let read: Vec<(String, HookSettingsFile)> =
            places.filter_map(|place| Some((sources.label(place), sources.parse(place, json::parse)?))).collect();
        if read.iter().any(|(_, file)| file.disabled) {
            break;
        }
        files.extend(read);
    }
    files
}

fn read_group(event: &str, value: Value) -> Vec<anyhow::Result<Hook>> {
    match json::fields::<JsonHookGroup>(value.clone()) {
        // People often leave out the inner list, and put the command beside the matcher.
        Ok(JsonHookGroup { matcher, hooks }) => {
            list(hooks.unwrap_or(value)).into_iter().map(|entry| check(event, &matcher, json::fields(entry)?)).collect()
        }
        Err(error) => vec![Err(error.into())],
    }
}

fn list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    }
}

fn check(event: &str, matcher: &str, entry: JsonHook) -> anyhow::Result<Hook> {
    let event = HookEventName::named(event).context("steerline has no such event")?;
    if let Some(kind) = entry.kind.filter(|kind| !kind.trim().eq_ignore_ascii_case("command")) {
        bail!("its type is `{kind}`, and only `command` hooks run");
    }
    ensure!(!entry.command.trim().is_empty(), "it has no command");
    let timeout = match entry.timeout.map(json::text) {
        Some(seconds) => {
            let timeout = seconds.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let timeout = timeout.filter(|timeout| !timeout.is_zero());
            timeout.with_context(|| format!("its timeout `{seconds}` is not a number of seconds above 0"))?
        }
        None => DEFAULT_TIMEOUT,
    };
    let matcher = Matcher::new(matcher, entry.condition.as_deref())?;
    Ok(Hook { event, matcher, command: entry.command, args: entry.args, timeout, background: entry.background })
}
