//! Unified diffs, bounded in time and size.

use std::time::Duration;

use similar::TextDiff;

/// After this long the diff stops looking for the shortest form. It stays correct.
const PATIENCE: Duration = Duration::from_millis(100);

/// The hunks that lead from `old` to `new`, in at most about `max_bytes`. Empty if they are equal.
pub fn hunks(old: &str, new: &str, max_bytes: usize) -> String {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let hunks = diff.unified_diff().to_string().replace("\r\n", "\n");
    if hunks.len() <= max_bytes {
        return hunks;
    }
    let kept = super::head(&hunks, max_bytes);
    format!("{}\n[{} more of this diff]\n", kept.trim_end(), super::count(hunks[kept.len()..].lines().count(), "line"))
}
