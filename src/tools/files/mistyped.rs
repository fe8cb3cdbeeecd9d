//! This module points out an `@PATH` that attaches nothing although it looks meant to.

use std::path::Path;

use super::suggest::{MAX_VISITED, resemblance};
use crate::config::Paths;
use crate::util::disk::ignores::walker;
use crate::util::text::one_line;

/// The project is searched for each of this many mentions.
const MAX_CHECKED: usize = 3;
const MIN_SCORE: f64 = 0.7;

/// Returns a warning for each of these mentions, none of which names a file, that looks like a path. A handle, a
/// decorator or a package, such as `@ada`, `@app.route` or `@types/node`, gets none. Blocks.
pub fn warnings<'a>(names: impl Iterator<Item = &'a str>, paths: &Paths) -> Vec<String> {
    let is_in_a_folder = |name: &str| name.contains('/') && paths.expand(name).parent().is_some_and(Path::is_dir);
    let may_be_path = |name: &&str| Path::new(name).extension().is_some() || is_in_a_folder(name);
    let warning = |name: &str| {
        let wanted = paths.expand(name);
        let entries = walker(&paths.cwd).build().flatten().skip(1).take(MAX_VISITED);
        let of_its_kind = entries.map(|entry| entry.into_path()).filter(|path| path.extension() == wanted.extension());
        let nearest = of_its_kind.map(|path| (resemblance(&wanted, &path), path)).max_by(|a, b| a.0.total_cmp(&b.0));
        let advice = match nearest {
            Some((MIN_SCORE.., path)) => format!(" Did you mean @{}?", path.strip_prefix(&paths.cwd).ok()?.display()),
            None if !is_in_a_folder(name) => return None,
            _ => String::new(),
        };
        Some(format!("@{} names no file, so it is sent only as text.{advice}", one_line(name, 200)))
    };
    names
        .filter(may_be_path)
        .filter(|name| !paths.expand(name).exists())
        .take(MAX_CHECKED)
        .filter_map(warning)
        .collect()
}
