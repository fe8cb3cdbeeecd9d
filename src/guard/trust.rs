//! Whether the user has agreed to a project's own config, hooks, servers, commands and agents, as they are now.

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::store;
use crate::config::Paths;
use crate::disk;
use crate::text::{count, decode, one_line};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Config,
    /// Another agent's settings, of which only the hooks take effect.
    Hooks,
    Servers,
    Folder,
}

const SOURCES: [(&str, Kind); 10] = [
    (".steerline/config.toml", Kind::Config),
    (".claude/settings.json", Kind::Hooks),
    (".claude/settings.local.json", Kind::Hooks),
    (".mcp.json", Kind::Servers),
    (".steerline/agents", Kind::Folder),
    (".steerline/commands", Kind::Folder),
    (".steerline/hooks", Kind::Folder),
    (".claude/agents", Kind::Folder),
    (".claude/commands", Kind::Folder),
    (".claude/hooks", Kind::Folder),
];

/// More than any of these files is loaded with.
const FILE_LIMIT: u64 = 4 * 1024 * 1024;
/// A folder with more can't be checked for changes, so it asks every time.
const MOST_ENTRIES: usize = 2_000;
/// Of one source, in the question.
const MOST_LINES: usize = 30;
const LONGEST_LINE: usize = 300;

pub enum Trust {
    Nothing,
    Trusted,
    Untrusted(Offer),
}

/// What would take effect, a line or a few for each file.
pub struct Offer {
    lines: Vec<String>,
    digest: String,
    record: PathBuf,
}

impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "This folder has settings of its own, which can run programs and allow more:\n{}",
            self.lines.join("\n")
        )
    }
}

impl Offer {
    /// Remembers that the files are trusted as they were when listed. Blocks.
    pub fn accept(&self) -> io::Result<()> {
        disk::write_private(&self.record, self.digest.as_bytes())
    }
}

/// Blocks.
pub fn check(paths: &Paths) -> Trust {
    let at_home = paths.home.canonicalize().is_ok_and(|home| home == paths.workspace);
    let (mut lines, mut digest) = (Vec::new(), blake3::Hasher::new());
    for (name, kind) in SOURCES {
        let path = paths.workspace.join(name);
        if !path.exists() || at_home && name.starts_with(".claude") {
            continue;
        }
        let Finding { items, content } = if kind == Kind::Folder { folder(&path) } else { file(&path, kind) };
        if !items.is_empty() {
            digest.update(name.as_bytes()).update(content.as_bytes());
            lines.extend(list(name, kind, &items));
        }
    }
    if lines.is_empty() {
        return Trust::Nothing;
    }
    let offer = Offer { lines, digest: digest.finalize().to_string(), record: store::project_file(paths, "trust") };
    match disk::read_text(&offer.record, FILE_LIMIT) {
        Ok(accepted) if accepted == offer.digest => Trust::Trusted,
        _ => Trust::Untrusted(offer),
    }
}

struct Finding {
    /// Empty if nothing here needs trust.
    items: Vec<String>,
    content: blake3::Hash,
}

fn file(path: &Path, kind: Kind) -> Finding {
    let bytes = match disk::read_limited(path, FILE_LIMIT) {
        Ok(bytes) => bytes,
        Err(error) => return Finding { items: vec![format!("can't be read: {error}")], content: blake3::hash(&[]) },
    };
    let text = decode(&bytes);
    let parsed = if kind == Kind::Config { toml::from_str(&text).ok() } else { serde_json::from_str(&text).ok() };
    let Some(Value::Object(mut settings)) = parsed else {
        // Its reader may forgive more than we do, so it counts, and is shown as it is.
        let items = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect();
        return Finding { items, content: blake3::hash(&bytes) };
    };
    match (kind, settings.get_mut("permissions")) {
        (Kind::Hooks, _) => settings.retain(|key, _| key.trim().eq_ignore_ascii_case("hooks")),
        // Deny rules count without trust.
        (Kind::Config, Some(Value::Object(permissions))) => drop(permissions.remove("deny")),
        _ => {}
    }
    let (settings, mut items) = (Value::Object(settings), Vec::new());
    flatten("", &settings, &mut items);
    Finding { items, content: blake3::hash(settings.to_string().as_bytes()) }
}

/// One `key.path = value` for each setting.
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

fn folder(path: &Path) -> Finding {
    let mut walk = ignore::WalkBuilder::new(path);
    let mut entries = walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).build();
    let (mut items, mut content) = (Vec::new(), blake3::Hasher::new());
    for entry in entries.by_ref().take(MOST_ENTRIES).flatten() {
        let Ok(file) = disk::open_regular(entry.path()) else { continue };
        let name = entry.path().strip_prefix(path).unwrap_or(entry.path());
        let mut bytes = blake3::Hasher::new();
        bytes.update_reader(file.take(FILE_LIMIT)).ok();
        content.update(name.as_os_str().as_encoded_bytes()).update(&[0]).update(bytes.finalize().as_bytes());
        items.push(name.to_string_lossy().into_owned());
    }
    if entries.next().is_some() {
        items.insert(0, format!("over {MOST_ENTRIES} files and folders"));
        content.update(&fastrand::u128(..).to_le_bytes());
    }
    Finding { items, content: content.finalize() }
}

fn list(name: &str, kind: Kind, items: &[String]) -> Vec<String> {
    let (shown, unshown) = items.split_at(items.len().min(MOST_LINES));
    let more = (!unshown.is_empty()).then(|| format!("and {}", count(unshown.len(), "more item")));
    let shown = shown.iter().map(|item| one_line(item, LONGEST_LINE)).chain(more);
    match kind {
        Kind::Folder => vec![format!("  {name}/: {}", shown.collect::<Vec<_>>().join(", "))],
        _ => [format!("  {name}:")].into_iter().chain(shown.map(|item| format!("    {item}"))).collect(),
    }
}
