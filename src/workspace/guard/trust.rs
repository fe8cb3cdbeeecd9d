//! Checks whether the user has trusted the current contents of a project's own config, hooks, servers, commands and
//! agents.

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::store;
use crate::config::Paths;
use crate::util::text::{count, decode, one_line};
use crate::util::{disk, json};

/// The kind of a project file or folder that needs trust, which decides how it is summarised.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TrustSourceKind {
    Config,
    /// Another agent's settings, of which only the hooks take effect.
    Hooks,
    Servers,
    Folder,
}

const SOURCES: [(&str, TrustSourceKind); 10] = [
    (".steerline/config.toml", TrustSourceKind::Config),
    (".claude/settings.json", TrustSourceKind::Hooks),
    (".claude/settings.local.json", TrustSourceKind::Hooks),
    (".mcp.json", TrustSourceKind::Servers),
    (".steerline/agents", TrustSourceKind::Folder),
    (".steerline/commands", TrustSourceKind::Folder),
    (".steerline/hooks", TrustSourceKind::Folder),
    (".claude/agents", TrustSourceKind::Folder),
    (".claude/commands", TrustSourceKind::Folder),
    (".claude/hooks", TrustSourceKind::Folder),
];

/// This exceeds the size limit of every loader of these files, so all that is loaded is also checked.
const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;
/// A folder with more entries can't be checked for changes, so the user is asked every time.
const MAX_ENTRIES: usize = 2_000;
/// The most items of one file or folder that the trust question lists, besides its hooks and servers.
const MAX_LISTED: usize = 30;
const MAX_LINE_CHARS: usize = 300;
const MAX_PROGRAM_CHARS: usize = 2_000;

/// Whether a project has settings that need the user's trust, and whether they have it.
pub enum Trust {
    NoSettings,
    Trusted,
    Untrusted(UntrustedSettings),
}

/// The settings that trusting the project would turn on. It displays as the list that the user is asked about.
pub struct UntrustedSettings {
    lines: Vec<String>,
    digest: String,
    record: PathBuf,
}

impl fmt::Display for UntrustedSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "This folder has settings of its own, which can run programs and allow more:\n{}",
            self.lines.join("\n")
        )
    }
}

impl UntrustedSettings {
    /// Remembers that the files are trusted as they were when listed. Blocks.
    pub fn accept(&self) -> io::Result<()> {
        disk::write_private(&self.record, self.digest.as_bytes())
    }
}

/// These are the hooks in the front matter of one of the project's agents or skills.
pub struct FrontMatterHooks {
    pub file: String,
    pub hooks: Value,
    /// A hash of the files beside it that the hooks run.
    pub scripts: blake3::Hash,
}

/// Compares the project's settings with those that the user last trusted. It blocks.
pub fn check(paths: &Paths, front_matter: Vec<FrontMatterHooks>) -> Trust {
    let at_home = paths.home.canonicalize().is_ok_and(|home| home == paths.workspace);
    let (mut lines, mut digest) = (Vec::new(), blake3::Hasher::new());
    for (name, kind) in SOURCES {
        let path = paths.workspace.join(name);
        if !path.exists() || at_home && name.starts_with(".claude") {
            continue;
        }
        let SourceSummary { programs, items, content } =
            if kind == TrustSourceKind::Folder { summarise_folder(&path) } else { summarise_file(&path, kind) };
        if !programs.is_empty() || !items.is_empty() {
            digest.update(name.as_bytes()).update(content.as_bytes());
            lines.extend(list(name, kind, &programs, &items));
        }
    }
    for FrontMatterHooks { file, hooks, scripts } in front_matter {
        let summary = summarise_settings(Map::from_iter([("hooks".into(), hooks)]), TrustSourceKind::Hooks);
        digest.update(file.as_bytes()).update(summary.content.as_bytes()).update(scripts.as_bytes());
        lines.extend(list(&one_line(&file, MAX_LINE_CHARS), TrustSourceKind::Hooks, &summary.programs, &summary.items));
    }
    if lines.is_empty() {
        return Trust::NoSettings;
    }
    let offer =
        UntrustedSettings { lines, digest: digest.finalize().to_string(), record: store::project_file(paths, "trust") };
    match disk::read_text(&offer.record, MAX_FILE_BYTES) {
        Ok(accepted) if accepted == offer.digest => Trust::Trusted,
        _ => Trust::Untrusted(offer),
    }
}

/// The settings that one file or folder contains, and a hash that detects changes to them.
struct SourceSummary {
    /// The hooks and servers, which are always listed in full.
    programs: Vec<String>,
    /// The other settings or files. If both lists are empty, nothing here needs trust.
    items: Vec<String>,
    content: blake3::Hash,
}

fn summarise_file(path: &Path, kind: TrustSourceKind) -> SourceSummary {
    let bytes = match disk::read_limited(path, MAX_FILE_BYTES) {
        Ok(bytes) => bytes,
        Err(error) => {
            return SourceSummary {
                programs: Vec::new(),
                items: vec![format!("can't be read: {error}")],
                content: blake3::hash(&[]),
            };
        }
    };
    // The digest must be of the text that takes effect, and a config may be Latin-1.
    let text = if kind == TrustSourceKind::Config { crate::config::decode(&bytes).0 } else { decode(&bytes) };
    let parsed = if kind == TrustSourceKind::Config { toml::from_str(&text).ok() } else { json::object(&text).ok() };
    if let Some(settings) = parsed {
        return summarise_settings(settings, kind);
    }
    // Nobody can tell what a broken file would set, so all of it is shown.
    let items = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect();
    SourceSummary { programs: Vec::new(), items, content: blake3::hash(&bytes) }
}

fn summarise_settings(mut settings: Map<String, Value>, kind: TrustSourceKind) -> SourceSummary {
    match (kind, settings.get_mut("permissions")) {
        (TrustSourceKind::Hooks, _) => settings.retain(|key, _| key.trim().eq_ignore_ascii_case("hooks")),
        // Deny and ask rules apply even without trust.
        (TrustSourceKind::Config, Some(Value::Object(permissions))) => {
            permissions.remove("deny");
            permissions.remove("ask");
        }
        _ => {}
    }
    let settings = Value::Object(settings);
    let content = blake3::hash(settings.to_string().as_bytes());
    let mut summary = SourceSummary { programs: Vec::new(), items: Vec::new(), content };
    summary.add("", &settings);
    summary
}

impl SourceSummary {
    /// Adds one line for each hook or server in `value`, and one `key.path = value` item for each other setting.
    fn add(&mut self, key: &str, value: &Value) {
        let starts_program = |(name, value): (&String, &Value)| {
            ["command", "url"].contains(&name.trim().to_lowercase().as_str()) && value.is_string()
        };
        match value {
            Value::Object(table) if table.iter().any(starts_program) => {
                let is_default = |(name, value): &(&String, &Value)| *name == "type" && *value == "command";
                let (mut fields, rest): (Vec<_>, Vec<_>) = table
                    .iter()
                    .filter(|field| !is_default(field))
                    .partition(|field| starts_program(*field) || field.0 == "args");
                fields.extend(rest);
                let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name} = {value}")).collect();
                self.programs.push(format!("{key}: {}", fields.join(", ")));
            }
            Value::Object(table) => {
                for (name, value) in table.iter().filter(|(name, value)| *name != "type" || *value != "command") {
                    self.add(format!("{key}.{name}").trim_start_matches('.'), value);
                }
            }
            Value::Array(list) if list.iter().all(Value::is_object) => {
                list.iter().for_each(|value| self.add(key, value))
            }
            _ => self.items.push(format!("{key} = {value}")),
        }
    }
}

fn summarise_folder(path: &Path) -> SourceSummary {
    let mut walk = ignore::WalkBuilder::new(path);
    let mut entries = walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).build();
    let (mut items, mut content) = (Vec::new(), blake3::Hasher::new());
    for entry in entries.by_ref().take(MAX_ENTRIES).flatten() {
        let Ok(file) = disk::open_regular(entry.path()) else { continue };
        let name = entry.path().strip_prefix(path).unwrap_or(entry.path());
        let mut bytes = blake3::Hasher::new();
        if let Err(error) = bytes.update_reader(file.take(MAX_FILE_BYTES)) {
            tracing::warn!(path = ?entry.path(), %error, "can't read a file to check its trust");
        }
        content.update(name.as_os_str().as_encoded_bytes()).update(&[0]).update(bytes.finalize().as_bytes());
        items.push(name.to_string_lossy().into_owned());
    }
    if entries.next().is_some() {
        items.insert(0, format!("over {MAX_ENTRIES} files and folders"));
        content.update(&fastrand::u128(..).to_le_bytes());
    }
    SourceSummary { programs: Vec::new(), items, content: content.finalize() }
}

fn list(name: &str, kind: TrustSourceKind, programs: &[String], items: &[String]) -> Vec<String> {
    let (shown, unshown) = items.split_at(items.len().min(MAX_LISTED));
    let more = (!unshown.is_empty()).then(|| format!("and {}", count(unshown.len(), "more item")));
    let programs = programs.iter().map(|program| one_line(program, MAX_PROGRAM_CHARS));
    let shown = programs.chain(shown.iter().map(|item| one_line(item, MAX_LINE_CHARS))).chain(more);
    match kind {
        TrustSourceKind::Folder => vec![format!("  {name}/: {}", shown.collect::<Vec<_>>().join(", "))],
        _ => [format!("  {name}:")].into_iter().chain(shown.map(|item| format!("    {item}"))).collect(),
    }
}
