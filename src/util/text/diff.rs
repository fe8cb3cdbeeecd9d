//! This module makes unified diffs, within limits on time and size.

use std::time::Duration;

use memchr::{memchr_iter, memrchr_iter};
use similar::udiff::UnifiedHunkHeader;
use similar::{DiffOp, TextDiff};

/// After this long the diff stops looking for the shortest form. It stays correct.
const DIFF_TIMEOUT: Duration = Duration::from_millis(100);
const CONTEXT_LINES: usize = 3;

/// How much `/diff` shows in all, and of one file.
pub const MAX_SHOWN_BYTES: usize = 1 << 20;
const MAX_FILE_BYTES: usize = 128 << 10;

/// The two lines that open a file's diff. `exists` is about the file before and after.
pub fn file_header(name: &str, exists: [bool; 2]) -> [String; 2] {
    let label = |exists: bool, side| match exists {
        false => "/dev/null".to_owned(),
        true if name.starts_with('/') => name.to_owned(),
        true => format!("{side}/{name}"),
    };
    [format!("--- {}", label(exists[0], "a")), format!("+++ {}", label(exists[1], "b"))]
}

/// The hunks between two contents of a file, or a line that says why there are none.
pub fn of_contents(old: &[u8], new: &[u8]) -> String {
    match (super::decode(old), super::decode(new)) {
        (old, new) if old.contains('\0') || new.contains('\0') => "[binary file]\n".to_owned(),
        _ if old.is_empty() && new.is_empty() => "[empty file]\n".to_owned(),
        (old, new) if old == new => "[only line endings or encoding differ]\n".to_owned(),
        (old, new) => hunks(&old, &new, MAX_FILE_BYTES),
    }
}

/// The hunks that lead from `old` to `new`, in at most about `max_bytes`. Empty if they are equal.
pub fn hunks(old: &str, new: &str, max_bytes: usize) -> String {
    let (start, end) = shared_edges(old.as_bytes(), new.as_bytes());
    let lines_above = memchr_iter(b'\n', &old.as_bytes()[..start]).count();
    let (old, new) = (&old[start..old.len() - end], &new[start..new.len() - end]);
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);

    let mut hunks = String::new();
    for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        let text = hunk.to_string();
        let body = text.split_once('\n').map_or("", |(_, body)| body);
        hunks += &format!("{}\n{}", header(hunk.ops(), lines_above), body.replace("\r\n", "\n"));
    }
    if hunks.len() <= max_bytes {
        return hunks;
    }
    let kept = super::head(&hunks, max_bytes);
    format!("{}\n[{} more of this diff]\n", kept.trim_end(), super::count(hunks[kept.len()..].lines().count(), "line"))
}

/// How many bytes of whole lines at the start, and at the end, are the same and too far from a change to be shown.
/// They are left out, since `similar` takes several times the size of what it is given.
fn shared_edges(old: &[u8], new: &[u8]) -> (usize, usize) {
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let rests = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
    let same_end = rests.take_while(|(a, b)| a == b).count();
    let start = memrchr_iter(b'\n', &old[..same_start]).nth(CONTEXT_LINES).map_or(0, |at| at + 1);
    let end = memchr_iter(b'\n', &old[old.len() - same_end..]).nth(CONTEXT_LINES).map_or(0, |at| same_end - at - 1);
    (start, end)
}

fn header(ops: &[DiffOp], lines_above: usize) -> UnifiedHunkHeader {
    let (old_start, new_start) = ops.first().map_or((0, 0), |op| (op.old_range().start, op.new_range().start));
    UnifiedHunkHeader::new(&[DiffOp::Replace {
        old_index: lines_above + old_start,
        old_len: ops.iter().map(|op| op.old_range().len()).sum(),
        new_index: lines_above + new_start,
        new_len: ops.iter().map(|op| op.new_range().len()).sum(),
    }])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_out_the_shared_edges_changes_no_diff() {
        let old: String = (1..=30).map(|number| format!("é {number}.\n")).collect();
        for number in 1..=30 {
            let line = format!("é {number}.\n");
            for instead in ["".to_owned(), "è\n".to_owned(), format!("{line}more\n"), line.trim_end().to_owned()] {
                let once = old.replace(&line, &instead);
                for new in [once.replace("é 20.", "twenty"), once] {
                    let whole = TextDiff::from_lines(&old, &new).unified_diff().to_string();
                    assert_eq!(hunks(&old, &new, usize::MAX), whole);
                }
            }
        }
        assert_eq!(hunks(&old, &old, usize::MAX), "");
        assert_eq!(hunks("", "a\n", usize::MAX), "@@ -0,0 +1 @@\n+a\n");
    }
}
