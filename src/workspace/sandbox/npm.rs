//! Gives sandboxed commands the settings of `~/.npmrc` that are no secret.
//!
//! That file is hidden, because it holds tokens. Without its `registry`, npm would take a package of the same name from
//! the public registry, and without `ignore-scripts` it would run what the user has turned off.

use std::path::{Path, PathBuf};

use crate::util::disk;

pub const CONFIG_VARIABLE: &str = "npm_config_userconfig";
const MAX_BYTES: u64 = 1 << 20;
/// A part of a registry's path that is this long and has a digit is taken for a token.
const TOKEN_BYTES: usize = 20;
const SHOWN_KEYS: [&str; 11] = [
    "audit",
    "before",
    "cafile",
    "engine-strict",
    "fund",
    "ignore-scripts",
    "legacy-peer-deps",
    "min-release-age",
    "save-exact",
    "save-prefix",
    "strict-ssl",
];

/// Writes the settings to a file in `tmpdir`, and returns that. There is none if the user names a file of their own,
/// or has no such settings. Blocks.
pub fn write_shown_config(home: &Path, tmpdir: &Path) -> Option<PathBuf> {
    let is_named = [CONFIG_VARIABLE, "NPM_CONFIG_USERCONFIG"].iter().any(|name| std::env::var_os(name).is_some());
    let config = disk::read_text(&home.join(".npmrc"), MAX_BYTES).ok().filter(|_| !is_named)?;
    let shown = Some(without_secrets(&config)).filter(|shown| !shown.is_empty())?;
    // What a command changes with `npm config set` then lasts, until the user changes their own file.
    let file = tmpdir.join(format!(".npmrc-{}", &blake3::hash(shown.as_bytes()).to_hex()[..8]));
    let log = |error: &std::io::Error| tracing::warn!(%error, "can't give npm its settings");
    (file.exists() || disk::write_private(&file, shown.as_bytes()).inspect_err(log).is_ok()).then_some(file)
}

fn without_secrets(config: &str) -> String {
    let shown = |line: &str| {
        let words = line.split_inclusive(char::is_whitespace).take_while(|word| !word.starts_with([';', '#']));
        let line = &String::from_iter(words);
        let (key, value) = line.split_once('=').unwrap_or((line, "true"));
        let [key, value] = [key, value].map(|text| text.trim().trim_matches(['"', '\'']));
        if key == "registry" || key.starts_with('@') && key.ends_with(":registry") {
            return Some(format!("{key}={}\n", without_credentials(value)));
        }
        SHOWN_KEYS.contains(&key).then(|| format!("{key}={value}\n"))
    };
    config.lines().filter_map(shown).collect()
}

/// It works on the text, since the address is no URL until npm has filled in each `${VARIABLE}`.
fn without_credentials(registry: &str) -> String {
    let (scheme, rest) = registry.split_at(registry.find("://").map_or(0, |at| at + "://".len()));
    let authority = rest.split('/').next().unwrap_or_default();
    let address = &rest[authority.rfind('@').map_or(0, |at| at + 1)..];
    let mut parts = address.split('?').next().unwrap_or_default().split('/');
    let host = parts.next().unwrap_or_default();
    let is_token = |part: &str| part.len() >= TOKEN_BYTES && part.contains(|c: char| c.is_ascii_digit());
    let path = String::from_iter(parts.map(|part| format!("/{}", if is_token(part) { "hidden" } else { part })));
    format!("{scheme}{host}{path}")
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn registries_and_policies_stay_and_credentials_go() {
        for (line, shown) in [
            ("registry = \"https://me:plum;@one.test/@npm/\" ; ours", "registry=https://one.test/@npm/\n"),
            ("registry=https://me:plum@${HOST}:${PORT}/${Org}/", "registry=https://${HOST}:${PORT}/${Org}/\n"),
            ("registry=https://one.test/plum1plum2plum3plum4/me/?key=plum", "registry=https://one.test/hidden/me/\n"),
            ("\"@team:registry\"=${TEAM}", "@team:registry=${TEAM}\n"),
            ("ignore-scripts ; safe", "ignore-scripts=true\n"),
            ("//one.test/npm/:_authToken=plum\n_auth=plum\nproxy=http://me:plum@two.test\n#registry=x", ""),
        ] {
            assert_eq!(without_secrets(line), shown);
        }
    }
}
