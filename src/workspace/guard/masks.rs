//! Replaces the values of secret-looking variables in tool output, so that they reach neither the model nor the log.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};

use crate::util::disk;

/// A shorter value is too likely to occur in ordinary text.
const MIN_SECRET_CHARS: usize = 12;
/// A name looks secret if one of its words ends with one of these.
const SECRET_ENDINGS: [&str; 9] =
    ["APIKEY", "CREDENTIAL", "CREDENTIALS", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "SECRETS", "TOKEN"];
/// It also does if it has one of these as a whole word.
const SECRET_WORDS: [&str; 6] = ["AUTH", "COOKIE", "KEY", "PASS", "PAT", "PWD"];
/// A name that ends with one of these words says where a secret is or what it is for.
const PLAIN_LAST_WORDS: [&str; 15] = [
    "CMD", "COMMAND", "DIR", "DOMAIN", "ENDPOINT", "ENV", "FILE", "HOST", "NAME", "PATH", "SOCK", "TYPE", "URI", "URL",
    "USER",
];
const TEMPLATE_ENDINGS: [&str; 3] = [".example", ".sample", ".template"];
const MAX_ENV_FILE_BYTES: u64 = 1024 * 1024;
/// The limits of the search for folders that hold `.env` files.
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 20_000;

/// The secrets that are known in this session, each with the text that stands for it.
#[derive(Default)]
pub struct SecretMasks {
    /// The longest value comes first, so that no part of it is left when it contains another.
    known: RwLock<Vec<MaskedValue>>,
    env_folders: OnceLock<Vec<PathBuf>>,
}

struct MaskedValue {
    value: String,
    mask: String,
}

impl SecretMasks {
    pub fn learn_environment(&self) {
        for (name, value) in std::env::vars_os() {
            self.learn(&name.to_string_lossy(), &value.to_string_lossy());
        }
    }

    /// Reads the workspace's `.env` files that `is_denied` picks. Blocks.
    pub fn learn_env_files(&self, workspace: &Path, is_denied: impl Fn(&Path) -> bool) {
        let folders = self.env_folders.get_or_init(|| {
            let walk = ignore::WalkBuilder::new(workspace).max_depth(Some(MAX_DEPTH)).require_git(false).build();
            let all =
                walk.take(MAX_ENTRIES).flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
            all.map(ignore::DirEntry::into_path)
                .filter(|folder| folder == workspace || !env_files(folder).is_empty())
                .collect()
        });
        for file in folders.iter().flat_map(|folder| env_files(folder)).filter(|file| is_denied(file)) {
            let text = disk::read_text(&file, MAX_ENV_FILE_BYTES).unwrap_or_default();
            assignments(&text).into_iter().for_each(|(name, value)| self.learn(name, value));
        }
    }

    pub fn apply(&self, text: &mut String) {
        for MaskedValue { value, mask } in self.known().iter() {
            if text.contains(value) {
                *text = text.replace(value, mask);
            }
        }
    }

    /// Returns the first mask that `text` holds.
    pub fn find_in(&self, text: &str) -> Option<String> {
        self.known().iter().map(|known| &known.mask).find(|mask| text.contains(*mask)).cloned()
    }

    pub(super) fn learn(&self, name: &str, value: &str) {
        let is_path = value.starts_with('/') && Path::new(value).exists();
        // Output may show a value of several lines with a prefix on each, as `grep` does.
        let lines = value.lines().filter(|line| looks_secret(name) && !is_path && !line.trim_end().ends_with("-----"));
        let values = lines.chain(url_password(value)).map(str::trim);
        for value in values.filter(|value| value.chars().count() >= MIN_SECRET_CHARS) {
            let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
            if known.iter().all(|known| known.value != value) {
                known.push(MaskedValue { value: value.into(), mask: format!("[masked: {name}]") });
                known.sort_by_key(|known| Reverse(known.value.len()));
            }
        }
    }

    fn known(&self) -> RwLockReadGuard<'_, Vec<MaskedValue>> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let is_secret = |word: &&str| SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end));
    // Git takes the names of its settings from `GIT_CONFIG_KEY_0` and so on.
    let is_plain = name == "PWD" || name.starts_with("GIT_CONFIG_KEY_");
    !is_plain && words.iter().any(is_secret) && words.last().is_some_and(|last| !PLAIN_LAST_WORDS.contains(last))
}

/// The password in `scheme://user:password@host`, as it is written there.
fn url_password(value: &str) -> Option<&str> {
    let address = value.split_once("://")?.1.split_whitespace().next()?;
    let (user, password) = address.rsplit_once('@')?.0.split_once(':')?;
    // In `host:8080/@name`, the colon belongs to a port.
    let is_port = password.split_once('/').is_some_and(|(start, _)| start.parse::<u16>().is_ok());
    (!user.contains('/') && !is_port).then_some(password)
}

fn env_files(folder: &Path) -> Vec<PathBuf> {
    let is_env_file = |name: &str| {
        (name.starts_with(".env") || name.ends_with(".env")) && !TEMPLATE_ENDINGS.iter().any(|end| name.ends_with(end))
    };
    let entries = disk::entries(folder);
    entries.filter(|entry| entry.file_name().to_str().is_some_and(is_env_file)).map(|entry| entry.path()).collect()
}

/// The names and values of a `.env` file. The values are as the file spells them, which is how output shows them.
fn assignments(mut text: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    while !text.is_empty() {
        let (line, mut after) = text.split_once('\n').unwrap_or((text, ""));
        if let Some((start, value)) = line.split_once('=')
            && let Some(name) = start.rsplit([' ', '\t', '#']).find(|word| !word.is_empty())
        {
            let value = value.trim_start();
            let rest = &text[line.len() - value.len()..];
            let quoted = ['"', '\'', '`'].into_iter().find_map(|quote| {
                let inside = rest.strip_prefix(quote)?;
                let (end, _) = inside.match_indices(quote).find(|(at, _)| !inside[..*at].ends_with('\\'))?;
                Some((&inside[..end], &inside[end + 1..]))
            });
            after = quoted.map_or(after, |(_, after)| after);
            found.push((name, quoted.map_or_else(|| value.split(" #").next().unwrap_or(value), |(inside, _)| inside)));
        }
        text = after;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_secrets_look_secret() {
        for name in ["GITHUB_TOKEN", "PGPASSWORD", "aws_secret_access_key", "DB_PWD", "npm_config__auth"] {
            assert!(looks_secret(name), "{name}");
        }
        for name in ["PWD", "PATH", "SSH_AUTH_SOCK", "GIT_AUTHOR_EMAIL", "TOKENIZERS_CACHE", "KEY_FILE", "KEYBOARD"] {
            assert!(!looks_secret(name), "{name}");
        }
    }

    #[test]
    fn an_env_file_is_read_as_people_write_it() {
        let text = "export A=one # why\n#B = 'two # too'\nC=\"x\ny\\\"z\"\nD=\nnothing\nE=a=b";
        assert_eq!(assignments(text), [("A", "one"), ("B", "two # too"), ("C", "x\ny\\\"z"), ("D", ""), ("E", "a=b")]);
    }
}
