//! Checks whether the user has trusted the current contents of a project's own config, hooks, servers, commands and
//! agents.

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::store;
use crate::config::Paths;
use crate::util::disk;
use crate::util::text::{count, decode, one_line};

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
/// The most items of one file or folder that the trust question lists.
const MAX_LISTED: usize = 30;
const MAX_LINE_CHARS: usize = 300;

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

/// Compares the project's settings with those that the user last trusted. It blocks.
pub fn check(paths: &Paths) -> Trust {
    let at_home = paths.home.canonicalize().is_ok_and(|home| home == paths.workspace);
    let (mut lines, mut digest) = (Vec::new(), blake3::Hasher::new());
    for (name, kind) in SOURCES {
        let path = paths.workspace.join(name);
        if !path.exists() || at_home && name.starts_with(".claude") {
            continue;
        }
        let SourceSummary { items, content } =
            if kind == TrustSourceKind::Folder { summarise_folder(&path) } else { summarise_file(&path, kind) };
        if !items.is_empty() {
            digest.update(name.as_bytes()).update(content.as_bytes());
            lines.extend(list(name, kind, &items));
        }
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
    /// Empty if nothing here needs trust.
    items: Vec<String>,
    content: blake3::Hash,
}

fn summarise_file(path: &Path, kind: TrustSourceKind) -> SourceSummary {
    let bytes = match disk::read_limited(path, MAX_FILE_BYTES) {
        Ok(bytes) => bytes,
        Err(error) => {
            return SourceSummary { items: vec![format!("can't be read: {error}")], content: blake3::hash(&[]) };
        }
    };
    // The digest must be of the text that takes effect, and a config may be Latin-1.
    let text = if kind == TrustSourceKind::Config { crate::config::decode(&bytes).0 } else { decode(&bytes) };
    let parsed =
        if kind == TrustSourceKind::Config { toml::from_str(&text).ok() } else { serde_json::from_str(&text).ok() };
    let Some(Value::Object(mut settings)) = parsed else {
        // The file's real loader may accept text that this parser rejects, so it still needs trust, and is shown
        // verbatim.
        let items = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect();
        return SourceSummary { items, content: blake3::hash(&bytes) };
    };
    match (kind, settings.get_mut("permissions")) {
        (TrustSourceKind::Hooks, _) => settings.retain(|key, _| key.trim().eq_ignore_ascii_case("hooks")),
        // Deny and ask rules apply even without trust.
        (TrustSourceKind::Config, Some(Value::Object(permissions))) => {
            permissions.remove("deny");
            permissions.remove("ask");
        }
        _ => {}
    }
    let (settings, mut items) = (Value::Object(settings), Vec::new());
    flatten("", &settings, &mut items);
    SourceSummary { items, content: blake3::hash(settings.to_string().as_bytes()) }
}

/// Appends one `key.path = value` item for each setting.
fn flatten(key: &str, value: &Value, items: &mut Vec<String>) {
    match value {
        Value::Object(table) => {
            for (name, value) in table.iter().filter(|(name, value)| *name != "type" || *value != "command") {
                flatten(format!("{key}.{name}").trim_start_matches('.'), value, items);
            }
        }
        Value::Array(list) if list.iter().all(Value::is_object) => {
            list.iter().for_each(|value| flatten(key, value, items))
        }
        _ => items.push(format!("{key} = {value}")),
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
    SourceSummary { items, content: content.finalize() }
}

fn list(name: &str, kind: TrustSourceKind, items: &[String]) -> Vec<String> {
    let (shown, unshown) = items.split_at(items.len().min(MAX_LISTED));
    let more = (!unshown.is_empty()).then(|| format!("and {}", count(unshown.len(), "more item")));
    let shown = shown.iter().map(|item| one_line(item, MAX_LINE_CHARS)).chain(more);
    match kind {
        TrustSourceKind::Folder => vec![format!("  {name}/: {}", shown.collect::<Vec<_>>().join(", "))],
        _ => [format!("  {name}:")].into_iter().chain(shown.map(|item| format!("    {item}"))).collect(),
    }
}
