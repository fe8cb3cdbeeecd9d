//! Gives sandboxed commands the settings of `~/.npmrc` that are no secret.
//!
//! That file is hidden, because it holds tokens. Without its `registry`, npm would take a package of the same name from
//! the public registry, and without `ignore-scripts` it would run what the user has turned off.

use std::path::{Path, PathBuf};

use url::Url;

use crate::util::disk;

pub const CONFIG_VARIABLE: &str = "npm_config_userconfig";
const MAX_BYTES: u64 = 1 << 20;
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
    let file = tmpdir.join(".npmrc");
    let log = |error: &std::io::Error| tracing::warn!(%error, "can't give npm its settings");
    disk::write_private(&file, shown.as_bytes()).inspect_err(log).ok().map(|()| file)
}

fn without_secrets(config: &str) -> String {
    let shown = |line: &str| {
        let (key, value) =
            line.split_once('=').map_or((line.trim(), "true"), |(key, value)| (key.trim(), value.trim()));
        if key == "registry" || key.starts_with('@') && key.ends_with(":registry") {
            return Some(format!("{key}={}\n", without_password(value)));
        }
        SHOWN_KEYS.contains(&key).then(|| format!("{key}={value}\n"))
    };
    config.lines().filter_map(shown).collect()
}

/// What is no URL, such as `${REGISTRY}`, is left for npm to read.
fn without_password(registry: &str) -> String {
    let registry = registry.split_whitespace().next().unwrap_or_default().trim_matches(['"', '\'']);
    match Url::parse(registry) {
        Ok(url) if url.has_host() => format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..]),
        _ => registry.rsplit('@').next().unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn registries_and_policies_stay_and_credentials_go() {
        let config = "; work\nregistry = \"https://me:plum@one.test/npm/\" ; ours\n@team:registry=${TEAM}\n\
            //one.test/npm/:_authToken=plum\n_auth=plum\nproxy=http://me:plum@two.test\nignore-scripts\n#registry=x";
        assert_eq!(
            without_secrets(config),
            "registry=https://one.test/npm/\n@team:registry=${TEAM}\nignore-scripts=true\n"
        );
    }
}
