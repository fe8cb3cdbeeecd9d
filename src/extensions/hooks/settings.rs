//! This module gathers hooks from our config, from `.claude/settings.json`, and from agents and skills.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::declared::HookScope;
use super::event::HookEventName;
use super::matcher::Matcher;
use crate::config::Config;
use crate::extensions::sources::{SourceLoader, SourceOwner, SourcePath};
use crate::util::json::{self, JsonObject, list};
use crate::util::text;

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
    pub scope: HookScope,
    /// For a hook with `once`, whether it has run.
    pub has_run: Option<AtomicBool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HookSettingsFile {
    hooks: Value,
    #[serde(rename = "disableallhooks")]
    disabled: Value,
}

#[derive(Deserialize)]
struct JsonHookGroup {
    #[serde(default)]
    matcher: Value,
    hooks: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonHook {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: String,
    args: Option<Vec<Value>>,
    timeout: Option<Value>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "async")]
    background: bool,
    once: bool,
    #[serde(flatten)]
    others: JsonObject,
}

/// This is a hook as its file gives it, or the reason why it can't be read.
struct WrittenHook {
    event: String,
    matcher: String,
    entry: anyhow::Result<JsonHook>,
}

pub fn load(config: &Config, sources: &mut SourceLoader) -> Vec<Hook> {
    let mut written = Vec::new();
    for (event, groups) in &config.hooks {
        for (matcher, hook) in groups.iter().flat_map(|group| group.hooks.iter().map(|hook| (&group.matcher, hook))) {
            let (kind, command, timeout) = (hook.kind.clone(), hook.command.clone(), hook.timeout.map(Value::from));
            let entry = Ok(JsonHook { kind, command, timeout, ..JsonHook::default() });
            written.push(WrittenHook { event: event.clone(), matcher: matcher.clone(), entry });
        }
    }
    let mut hooks = admit(written, "the config", &HookScope::Always, sources);
    let (files, disabled_by) = settings_files(sources);
    let mut tables: Vec<_> = files.into_iter().map(|(label, file)| (label, file.hooks, HookScope::Always)).collect();
    for declared in std::mem::take(&mut sources.declared_hooks) {
        let (label, owner) = (sources.label(&declared.file), declared.file.owner);
        if disabled_by.is_some_and(|by| by == SourceOwner::User || by == owner) {
            sources.pass_over(format!("the hooks of {label}: `disableAllHooks` is set"));
        } else if owner == SourceOwner::User || sources.project_trusted {
            tables.push((label, declared.hooks, declared.scope));
        }
    }
    for (origin, table, scope) in tables {
        match serde_json::from_value::<Option<JsonObject>>(table) {
            Ok(events) => {
                let groups = events.into_iter().flatten();
                let groups =
                    groups.flat_map(|(event, groups)| list(groups).into_iter().map(move |it| (event.clone(), it)));
                let written = groups.flat_map(|(event, group)| read_group(&event, group)).collect();
                hooks.extend(admit(written, &origin, &scope, sources));
            }
            Err(_) => sources.warnings.push(format!("Skipped the hooks of {origin}: they are not listed by event")),
        }
    }
    hooks
}

/// Returns the hooks that can run, and names each of the others.
fn admit(written: Vec<WrittenHook>, origin: &str, scope: &HookScope, sources: &mut SourceLoader) -> Vec<Hook> {
    let mut hooks = Vec::new();
    for WrittenHook { event, matcher, entry } in written {
        let unused = Vec::from_iter(
            entry
                .iter()
                .flat_map(|entry| entry.others.keys())
                .filter(|key| !matches!(key.as_str(), "matcher" | "description"))
                .cloned(),
        );
        match entry.and_then(|entry| check(&event, &matcher, entry, scope)) {
            Ok(hook) => {
                for key in unused {
                    sources.inventory.add_unsupported(format!("`{key}` in hooks"), origin.into());
                }
                let why = hook.matcher.never_matches(hook.event, &matcher);
                let warning = why.map(|why| format!("`{matcher}` of a {event} hook in {origin} never matches: {why}"));
                sources.warnings.extend(warning.filter(|warning| !sources.warnings.contains(warning)));
                sources.record("hook", format!("{event} `{}` ({origin})", text::one_line(&hook.command, 60)));
                hooks.push(hook);
            }
            Err(cause) => sources.warnings.push(format!("Skipped a {event} hook in {origin}: {cause:#}")),
        }
    }
    hooks
}

/// Returns each settings file with its label. `disableAllHooks` in a project file turns off the project's files.
/// In the user's file, it turns off that one too. Also returns whose file has set it.
fn settings_files(sources: &mut SourceLoader) -> (Vec<(String, HookSettingsFile)>, Option<SourceOwner>) {
    let user = Some(SourcePath::user(sources.paths.home.join(".claude/settings.json")));
    let project = [".claude/settings.json", ".claude/settings.local.json"].map(|name| sources.trusted(name));
    let mut files = Vec::new();
    for (owner, places) in [(SourceOwner::User, &[user][..]), (SourceOwner::Project, &project)] {
        let places = places.iter().flatten().filter(|place| place.exists());
        let read: Vec<(String, HookSettingsFile)> =
            places.filter_map(|place| Some((sources.label(place), sources.parse(place, json::parse)?))).collect();
        if let Some((label, _)) = read.iter().find(|(_, file)| json::text(file.disabled.clone()) == "true") {
            sources.pass_over(format!("the hooks that `disableAllHooks` in {label} turns off"));
            return (files, Some(owner));
        }
        files.extend(read);
    }
    (files, None)
}

fn read_group(event: &str, value: Value) -> Vec<WrittenHook> {
    let written = |matcher: &str, entry| WrittenHook { event: event.into(), matcher: matcher.into(), entry };
    match json::fields::<JsonHookGroup>(value.clone()) {
        // People often leave out the inner list, and put the command beside the matcher.
        Ok(JsonHookGroup { matcher, hooks }) => {
            let matcher = list(matcher).into_iter().map(json::text).collect::<Vec<_>>().join("|");
            let entries = list(hooks.unwrap_or(value)).into_iter();
            entries.map(|entry| written(&matcher, json::fields(entry).map_err(Into::into))).collect()
        }
        Err(error) => vec![written("", Err(error.into()))],
    }
}

fn check(event: &str, matcher: &str, entry: JsonHook, scope: &HookScope) -> anyhow::Result<Hook> {
    let event = match (HookEventName::named(event).context("steerline has no such event")?, scope) {
        // An agent runs as a task, so that is how it stops.
        (HookEventName::Stop, HookScope::Agent(_)) => HookEventName::SubagentStop,
        (event, _) => event,
    };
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
    Ok(Hook {
        event,
        matcher,
        command: entry.command,
        args: entry.args.map(|args| args.into_iter().map(json::text).collect()),
        timeout,
        background: entry.background,
        scope: scope.clone(),
        has_run: entry.once.then(AtomicBool::default),
    })
}
