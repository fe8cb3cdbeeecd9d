//! Matches paths against the pattern in a `read(...)` or `write(...)` rule.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};

use super::RuleEffect;
use crate::workspace::places::{Places, resolve};

const WILDCARDS: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

/// A glob that covers the paths that it matches and everything below them.
#[derive(Clone, Debug)]
pub struct PathPattern {
    anchored: GlobSet,
    /// A pattern without a slash also matches by name, at any depth.
    name: Option<GlobSet>,
    effect: RuleEffect,
    workspace: PathBuf,
}

impl PathPattern {
    pub fn parse(pattern: &str, effect: RuleEffect, places: &Places) -> Result<Self, globset::Error> {
        let workspace = places.paths.workspace.clone();
        let path = Path::new(pattern);
        let mut anchored = vec![anchor(path, places)?];
        // In an ignore file a leading slash means the project's root. A deny rule may mean either.
        if let Ok(inside) = path.strip_prefix("/")
            && effect != RuleEffect::Allow
            && !pattern.starts_with("//")
        {
            anchored.push(anchor(inside, places)?);
        }
        let name = pattern.trim_start_matches("**/").trim_end_matches('/');
        let is_name = !name.contains('/') && !matches!(name, "" | "~" | "." | "..");
        let name = is_name.then(|| GlobSet::new([glob(name)?])).transpose()?;
        Ok(Self { anchored: GlobSet::new(anchored)?, name, effect, workspace })
    }

    pub fn covers(&self, path: &Path) -> bool {
        let by_name = |name: &GlobSet| {
            // Skip the components shared with the workspace's path, or a parent folder's name would match every file.
            let shared = path.iter().zip(&self.workspace).take_while(|(ours, theirs)| ours == theirs).count();
            (self.effect != RuleEffect::Allow || path.starts_with(&self.workspace))
                && path.iter().skip(shared).any(|part| name.is_match(part))
        };
        self.name.as_ref().is_some_and(by_name) || path.ancestors().any(|folder| self.anchored.is_match(folder))
    }
}

/// Makes the pattern absolute. Paths are matched with their symlinks resolved, so the part of the pattern before its
/// first wildcard is resolved too.
fn anchor(pattern: &Path, places: &Places) -> Result<Glob, globset::Error> {
    let plain = pattern.iter().take_while(|part| !part.to_string_lossy().contains(WILDCARDS)).count();
    let start = resolve(&places.expand(&pattern.iter().take(plain).collect::<PathBuf>()));
    let mut whole = PathBuf::from(escape(&start.to_string_lossy()));
    whole.extend(pattern.iter().skip(plain));
    if whole.ends_with("**") {
        whole.pop();
    }
    glob(&whole.to_string_lossy())
}

fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).backslash_escape(true).build()
}

/// The pattern that matches exactly this text.
pub fn escape(text: &str) -> String {
    text.chars().flat_map(|char| WILDCARDS.contains(&char).then_some('\\').into_iter().chain([char])).collect()
}
