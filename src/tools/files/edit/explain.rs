//! This module tells the model why an edit failed, and shows the lines that it needs for another try.
//! Its time is linear in the file's size.

use std::collections::HashMap;

use super::locate::EditError;
use crate::tools::files::text_file::MAX_FILE_BYTES;
use crate::util::text::head;

const MAX_MATCHES_SHOWN: usize = 5;
const MAX_LINE_BYTES: usize = 300;
/// How many lines are shown on each side of the nearest one.
const CONTEXT_LINES: usize = 6;

pub fn explain(failure: &EditError, text: &str, old: &str, new: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    match failure {
        EditError::Empty => format!(
            "old_string is empty. To add text, give a line next to it as old_string, and that line with the addition \
             as new_string. The file ends with {}",
            excerpt(&lines, lines.len().saturating_sub(1), 2)
        ),
        EditError::NoChange => "new_string is the same as the text that it would replace.".to_owned(),
        EditError::TooLarge => format!("it would be larger than {} MiB.", MAX_FILE_BYTES >> 20),
        EditError::Ambiguous(starts) => {
            let mut shown: Vec<_> = starts.iter().take(MAX_MATCHES_SHOWN).map(|at| line_at(text, *at)).collect();
            shown.dedup();
            let shown: Vec<_> =
                shown.iter().map(|line| format!("At line {}; {}", line + 1, excerpt(&lines, *line, 1))).collect();
            format!(
                "old_string occurs {} times.\nAdd a neighbouring line to single one out, or set replace_all to true.\n{}",
                starts.len(),
                shown.join("\n")
            )
        }
        EditError::Missing if lines.is_empty() => "the file is empty. Use write.".to_owned(),
        EditError::Missing => {
            format!(
                "old_string was not found.{}\nCopy it exactly from the file. Nearest are {}",
                likely_cause(text, old, new),
                nearest_lines(text, &old.lines().collect::<Vec<_>>())
            )
        }
    }
}

/// Shows the part of the text that is most like `wanted`.
pub fn nearest_lines(text: &str, wanted: &[&str]) -> String {
    let lines: Vec<_> = text.lines().collect();
    excerpt(&lines, by_shared_lines(&lines, wanted).unwrap_or_else(|| by_spelling(&lines, wanted)), CONTEXT_LINES)
}

/// The line, from 0, that holds this offset.
pub fn line_at(text: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count()
}

fn likely_cause(text: &str, old: &str, new: &str) -> &'static str {
    let text = text.replace("\r\n", "\n");
    if new.trim().len() > 3 && text.contains(new) && !old.contains(new) {
        " new_string is already there, so the edit may have been made."
    } else if old.contains("\\n") && text.contains(&old.replace("\\n", "\n")) {
        " It has a backslash and an n where the file has a line break."
    } else if old.contains("  ") && !old.contains('\t') && text.contains("\n\t") {
        " The file is indented with tabs."
    } else {
        ""
    }
}

fn excerpt(lines: &[&str], middle: usize, around: usize) -> String {
    let end = lines.len().min(middle + around + 1);
    let start = middle.saturating_sub(around).min(end);
    let cut = |line: &&str| {
        format!("\n{}{}", head(line, MAX_LINE_BYTES), if line.len() > MAX_LINE_BYTES { " [cut]" } else { "" })
    };
    format!("lines {}-{end}:{}", start + 1, lines[start..end].iter().map(cut).collect::<String>())
}

/// Finds where most lines of `old` line up with the file, and returns the first line that differs there.
fn by_shared_lines(lines: &[&str], old: &[&str]) -> Option<usize> {
    let telling = old.iter().map(|line| line.trim()).zip(0..old.len()).filter(|(line, _)| line.len() > 3);
    let index: HashMap<_, _> = telling.rev().collect();
    let mut votes = vec![0; lines.len()];
    for (at, line) in lines.iter().map(|line| line.trim()).enumerate() {
        if let Some(offset) = index.get(line) {
            votes[at.saturating_sub(*offset)] += line.len();
        }
    }
    let (start, _) =
        votes.iter().enumerate().rev().filter(|(_, votes)| **votes > 0).max_by_key(|(_, votes)| **votes)?;
    let differs = lines[start..].iter().zip(old).position(|(line, old)| line.trim() != old.trim());
    Some(start + differs.unwrap_or(0))
}

/// The line that shares most pairs of letters with the longest line of `old`, for its length.
fn by_spelling(lines: &[&str], old: &[&str]) -> usize {
    fn pairs(line: &str) -> impl Iterator<Item = usize> {
        let fold = |byte: u8| usize::from(byte.to_ascii_lowercase());
        line.trim().as_bytes().windows(2).map(move |pair| fold(pair[0]) << 8 | fold(pair[1]))
    }
    let wanted = old.iter().map(|line| line.trim()).max_by_key(|line| line.len()).unwrap_or_default();
    // For each pair of `wanted`, the last line that was credited with it, so that it counts once a line.
    let mut credited = vec![None; 1 << 16];
    pairs(wanted).for_each(|pair| credited[pair] = Some(usize::MAX));
    let mut best = (0.0, 0);
    for (at, line) in lines.iter().enumerate() {
        let shared =
            pairs(line).filter(|pair| credited[*pair].as_mut().is_some_and(|by| std::mem::replace(by, at) != at));
        let score = shared.count() as f64 / (3 * wanted.len() + line.trim().len() + 1) as f64;
        if score > best.0 {
            best = (score, at);
        }
    }
    best.1
}
