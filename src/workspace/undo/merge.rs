//! Merges two authors' changes to one file, line by line.
//!
//! Changes to neighbouring lines do not conflict here, as they do in git and in the crates that follow it. Tasks that
//! each edit their own line of a list have to come apart again.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use super::objects::ObjectStore;
use super::tree::PathState;

/// After this long a diff stops looking for the shortest form. It stays correct.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

/// A range of the base's lines, and the lines that take its place.
type LineEdit<'a> = (Range<usize>, &'a [&'a [u8]]);

pub fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

pub fn diff_lines(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIMEOUT))
}

/// Makes the change from `base` to `ours` in `theirs`. It gives `None` unless all three are files and the changes
/// are to different lines.
pub fn merge_files(states: [PathState; 3], objects: &ObjectStore) -> io::Result<Option<PathState>> {
    let file = |state| if let PathState::File { mode, content } = state { Some((mode, content)) } else { None };
    let [Some(base), Some(ours), Some(theirs)] = states.map(file) else { return Ok(None) };
    let mode = if theirs.0 == base.0 { ours.0 } else { theirs.0 };
    let content = if ours.1 == base.1 || ours.1 == theirs.1 {
        theirs.1
    } else if theirs.1 == base.1 {
        ours.1
    } else {
        match merge(&objects.get(base.1)?, &objects.get(ours.1)?, &objects.get(theirs.1)?) {
            Some(merged) => objects.put(&merged)?,
            None => return Ok(None),
        }
    };
    Ok(Some(PathState::File { mode, content }))
}

/// Returns `base` with both sets of changes, or `None` if they touch the same lines or the content is binary.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    let (base, ours, theirs) = (lines(base), lines(ours), lines(theirs));
    let mut edits = [line_edits(&base, &ours), line_edits(&base, &theirs)].concat();
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    edits.dedup();
    // The order of two insertions at one place can't be known.
    if edits.windows(2).any(|pair| pair[1].0.start < pair[0].0.end || pair[0].0 == pair[1].0) {
        return None;
    }
    let (mut merged, mut done) = (Vec::new(), 0);
    for (range, replacement) in edits {
        merged.extend(base[done..range.start].iter().chain(replacement));
        done = range.end;
    }
    merged.extend(&base[done..]);
    // A last line without its newline would run into lines that the other side added after it.
    merged.iter().rev().skip(1).all(|line: &&[u8]| line.ends_with(b"\n")).then(|| merged.concat())
}

fn line_edits<'a>(base: &[&[u8]], new: &'a [&'a [u8]]) -> Vec<LineEdit<'a>> {
    let (mut edits, mut at) = (Vec::new(), (0, 0));
    let ops = diff_lines(base, new);
    for run in ops.chunk_by(|a, b| (a.tag() == DiffTag::Equal) == (b.tag() == DiffTag::Equal)) {
        let length = |range: fn(&DiffOp) -> Range<usize>| run.iter().map(|op| range(op).len()).sum::<usize>();
        let end = (at.0 + length(DiffOp::old_range), at.1 + length(DiffOp::new_range));
        if run[0].tag() != DiffTag::Equal {
            edits.push((at.0..end.0, &new[at.1..end.1]));
        }
        at = end;
    }
    edits
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_changes_to_the_same_lines_conflict() {
        for (base, ours, theirs, merged) in [
            ("a\nb\n", "A\nb\n", "a\nB\n", Some("A\nB\n")),
            ("a\nb\n", "a\n", "a\nb\nc\n", Some("a\nc\n")),
            ("a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", Some("A\nb\nC\n")),
            ("a\nb\n", "A\nb\n", "x\nb\n", None),
            ("a\n", "a\nb\n", "a\nc\n", None),
            ("a\n", "A", "a\nb\n", None),
            ("a\n\0\nb\n", "A\n\0\nb\n", "a\n\0\nB\n", None),
        ] {
            let got = super::merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes());
            assert_eq!(got.as_deref(), merged.map(str::as_bytes), "{ours:?} and {theirs:?}");
        }
    }
}
