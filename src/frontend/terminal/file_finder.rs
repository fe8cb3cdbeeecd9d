//! Finds a file anywhere in the project by a part of its name.

use std::path::Path;
use std::time::{Duration, Instant};

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};

use crate::frontend::render::safe;
use crate::util::disk::ignores::walker;

/// The keyboard waits for the search, so in a huge project it covers only what it reaches in this time.
const MAX_TIME: Duration = Duration::from_millis(500);

/// The files under `folder` that `typed` may stand for, best first. Ignored files are left out.
pub fn find(typed: &str, folder: &Path) -> Vec<String> {
    let deadline = Instant::now() + MAX_TIME;
    let entries = walker(folder).build().flatten().take_while(|_| Instant::now() < deadline);
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let paths = files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));

    let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let mut found = pattern.match_list(paths, &mut Matcher::new(Config::DEFAULT.match_paths()));
    found.retain(|(path, _)| safe(path) == *path);
    found.sort_by(|(a, a_score), (b, b_score)| (b_score, a.len(), a).cmp(&(a_score, b.len(), b)));

    // Scattered letters match many files, so those count only where no name starts as typed.
    let start = format!("/{}", typed.to_lowercase());
    let starts_name = |path: &str| {
        let path = format!("/{}", path.to_lowercase());
        path.rfind(&start).is_some_and(|at| !path[at + start.len()..].contains('/'))
    };
    let has_named = found.iter().any(|(path, _)| starts_name(path));
    found.into_iter().map(|(path, _)| path).filter(|path| !has_named || starts_name(path)).collect()
}
