//! The diff that `/diff edit` opens in the user's editor, and what the edited text asks for.

use std::ops::Range;
use std::path::Path;

use similar::udiff::UnifiedHunkHeader;
use similar::{DiffOp, DiffTag};

use super::capture::FileCapture;
use super::describe::name;
use super::diff::{file_header, texts};
use super::merge::{diff_lines, lines};
use super::objects::ObjectStore;
use super::step::PathChange;
use super::tree::{Node, PathState};
use crate::util::text::{lossy, one_line};

const PREAMBLE: [&str; 2] = [
    "# Delete a hunk, from its @@ line to its last line, to undo it.",
    "# Type a line under any line to comment on it. The comments become your draft.",
];
const CONTEXT_LINES: usize = 3;

/// The text files that a step changed, as hunks that can be taken back one by one.
pub struct ReviewDiff(Vec<ReviewedFile>);

struct ReviewedFile {
    change: PathChange,
    name: String,
    header: [String; 2],
    texts: [Vec<u8>; 2],
    hunks: Vec<ReviewedHunk>,
}

struct ReviewedHunk {
    header: String,
    /// Each line as it is shown, with its number in the new file.
    lines: Vec<(String, usize)>,
    old: Range<usize>,
    new: Range<usize>,
}

/// What the user did in the editor.
#[derive(Default)]
pub struct ReviewVerdict {
    /// For each file and each of its hunks, how many lines of the hunk are still there.
    found: Vec<Vec<usize>>,
    /// Each names its file and line.
    pub comments: Vec<String>,
}

/// Why an edited diff can't be read.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ReviewError {
    #[error("line {0} is not under a line of the diff")]
    Stray(usize),
    #[error("line {0} belongs to a hunk or a file whose first line is gone")]
    Orphan(usize),
    #[error("the hunk `{1}` of {0} was changed, or deleted only in part")]
    Partial(String, String),
}

impl ReviewDiff {
    /// Gives `None` if no text file changed.
    pub fn new(changes: &[PathChange], capture: &FileCapture, cwd: &Path) -> Option<Self> {
        let is_single = |change: &&PathChange| changes.iter().filter(|other| other.path == change.path).count() == 1;
        let files =
            changes.iter().filter(|change| !(capture.hides)(&change.path)).filter(is_single).filter_map(|change| {
                let (texts, name) = (texts(change, capture.objects)?, name(&change.path, cwd));
                let (old, new) = (lines(&texts[0]), lines(&texts[1]));
                let groups = similar::group_diff_ops(diff_lines(&old, &new), CONTEXT_LINES);
                let hunks = Vec::from_iter(groups.iter().filter_map(|ops| ReviewedHunk::new(ops, &old, &new)));
                let header = file_header(change, &name);
                (!hunks.is_empty()).then(|| ReviewedFile { change: change.clone(), name, header, texts, hunks })
            });
        Some(Self(files.collect())).filter(|diff| !diff.0.is_empty())
    }

    pub fn text(&self) -> String {
        let mut all = Vec::from(PREAMBLE);
        for file in &self.0 {
            all.extend(file.header.iter().map(String::as_str));
            for hunk in &file.hunks {
                all.push(&hunk.header);
                all.extend(hunk.lines.iter().map(|(line, _)| line.as_str()));
            }
        }
        all.join("\n") + "\n"
    }

    /// White space at the end of a line or of the text does not count, since editors remove it.
    pub fn read(&self, edited: &str) -> Result<ReviewVerdict, ReviewError> {
        let edited = Vec::from_iter(edited.lines().map(str::trim_end).chain([""; CONTEXT_LINES]));
        let found = self.0.iter().map(|file| vec![0; file.hunks.len()]).collect();
        let mut verdict = ReviewVerdict { found, comments: Vec::new() };
        let (mut file, mut hunk, mut typed, mut at) = (None::<usize>, None::<usize>, Vec::new(), 0);
        while let Some(line) = edited.get(at).copied() {
            at += 1;
            let place = file.zip(hunk);
            let expected = place.and_then(|(file, hunk)| self.0[file].hunks[hunk].lines.get(verdict.found[file][hunk]));
            let opens =
                |it: &ReviewedFile| it.header[0].trim_end() == line && edited.get(at) == Some(&it.header[1].trim_end());
            if let Some((file, hunk)) = place.filter(|_| expected.is_some_and(|(text, _)| text.trim_end() == line)) {
                verdict.found[file][hunk] += 1;
            } else if let Some(opened) = self.0.iter().position(opens) {
                (file, hunk, at) = (Some(opened), None, at + 1);
            } else if let Some(opened) =
                file.and_then(|file| self.0[file].hunks.iter().position(|it| it.header == line))
            {
                hunk = Some(opened);
            } else if !line.is_empty() && !PREAMBLE.contains(&line) {
                let file = file.ok_or(ReviewError::Stray(at))?;
                let above = hunk
                    .and_then(|hunk| self.0[file].hunks[hunk].lines.get(verdict.found[file][hunk].saturating_sub(1)));
                verdict.comments.push(self.0[file].comment(above, line));
                typed.push((at, line));
            }
        }

        let hunks = self
            .0
            .iter()
            .zip(&verdict.found)
            .flat_map(|(file, found)| file.hunks.iter().zip(found).map(move |it| (file, it)));
        for (file, (hunk, found)) in hunks.filter(|(_, (hunk, found))| **found < hunk.lines.len()) {
            if *found > 0 {
                return Err(ReviewError::Partial(file.name.clone(), hunk.header.clone()));
            }
            let own = hunk.lines.iter().map(|(line, _)| line).chain(&file.header).chain([&hunk.header]);
            let own = Vec::from_iter(own.map(|line| line.trim_end()));
            if let Some((at, _)) = typed.iter().find(|(_, line)| own.contains(line)) {
                return Err(ReviewError::Orphan(*at));
            }
        }
        Ok(verdict)
    }

    /// For each file that lost a hunk: its whole change, and the state with those hunks taken back.
    pub fn reverted(&self, verdict: &ReviewVerdict, objects: &ObjectStore) -> std::io::Result<Vec<(PathChange, Node)>> {
        let touched = self.0.iter().zip(&verdict.found).filter(|(_, found)| found.contains(&0));
        let revert = |(file, found): (&ReviewedFile, &Vec<usize>)| {
            let node = match file.change.after.state {
                PathState::File { mode, .. } if found.iter().any(|lines| *lines > 0) => {
                    let (old, mut new) = (lines(&file.texts[0]), lines(&file.texts[1]));
                    for (hunk, _) in file.hunks.iter().zip(found).rev().filter(|(_, found)| **found == 0) {
                        new.splice(hunk.new.clone(), old[hunk.old.clone()].iter().copied());
                    }
                    Node { state: PathState::File { mode, content: objects.put(&new.concat())? }, ..file.change.after }
                }
                _ => file.change.before,
            };
            Ok((file.change.clone(), node))
        };
        touched.map(revert).collect()
    }
}

impl ReviewedFile {
    fn comment(&self, above: Option<&(String, usize)>, text: &str) -> String {
        let (name, text) = (&self.name, text.trim());
        match above {
            Some((line, number)) if line.starts_with('-') => {
                format!("{name}:{number} (the removed `{}`): {text}", one_line(&line[1..], 60))
            }
            Some((_, number)) => format!("{name}:{number}: {text}"),
            None => format!("{name}: {text}"),
        }
    }
}

impl ReviewedHunk {
    fn new(ops: &[DiffOp], old: &[&[u8]], new: &[&[u8]]) -> Option<Self> {
        let (first, mut lines) = (ops.first()?, Vec::new());
        let (old_start, new_start) = (first.old_range().start, first.new_range().start);
        let (mut old_end, mut new_end) = (old_start, new_start);
        let shown = |mark: char, line: &[u8]| format!("{mark}{}", lossy(line).trim_end_matches(['\n', '\r']));
        for op in ops {
            let is_context = op.tag() == DiffTag::Equal;
            let removed = old[old_end..][..op.old_range().len()].iter().filter(|_| !is_context);
            lines.extend(removed.map(|line| (shown('-', line), new_end + 1)));
            let kept = new[new_end..][..op.new_range().len()].iter().zip(new_end + 1..);
            lines.extend(kept.map(|(line, number)| (shown(if is_context { ' ' } else { '+' }, line), number)));
            (old_end, new_end) = (old_end + op.old_range().len(), new_end + op.new_range().len());
        }
        let (old_len, new_len) = (old_end - old_start, new_end - new_start);
        let header =
            UnifiedHunkHeader::new(&[DiffOp::Replace { old_index: old_start, old_len, new_index: new_start, new_len }]);
        Some(Self { header: header.to_string(), lines, old: old_start..old_end, new: new_start..new_end })
    }
}
