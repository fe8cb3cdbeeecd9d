//! Turns the hunks of a tool's diff into the pairs of old and new text that an editor shows.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{Diff, ToolCallContent, ToolCallLocation};

/// The changes of one call, with the line at which each begins.
#[derive(Default)]
pub struct EditorDiff {
    pub content: Vec<ToolCallContent>,
    pub locations: Vec<ToolCallLocation>,
}

impl EditorDiff {
    /// The hunks belong to `path`, until a line between them names another file.
    pub fn read(hunks: &str, path: &str, folder: &Path) -> Self {
        let mut diff = Self::default();
        let mut file = absolute(path, folder);
        let mut last_sign = ' ';
        for line in hunks.split_inclusive('\n') {
            let sign = line.chars().next().unwrap_or('\n');
            match (sign, diff.content.last_mut()) {
                _ if line.starts_with("@@ -") => {
                    let first_line =
                        line.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse::<u32>().ok());
                    let old_text = (!line.starts_with("@@ -0,0 ")).then(String::new);
                    diff.content.push(Diff::new(&file, "").old_text(old_text).into());
                    diff.locations.push(ToolCallLocation::new(&file).line(first_line));
                }
                (' ' | '-' | '+', Some(ToolCallContent::Diff(hunk))) => {
                    sides(hunk, sign).for_each(|side| side.push_str(&line[1..]));
                    last_sign = sign;
                }
                // `\ No newline at end of file`
                ('\\', Some(ToolCallContent::Diff(hunk))) => {
                    sides(hunk, last_sign).for_each(|side| side.truncate(side.trim_end_matches('\n').len()));
                }
                ('[', _) if line.trim_end().ends_with("of this diff]") => diff.content.push(line.trim_end().into()),
                _ => file = absolute(line.trim_end_matches('\n'), folder),
            }
        }
        diff
    }
}

/// The texts that a line with this sign is part of.
fn sides(hunk: &mut Diff, sign: char) -> impl Iterator<Item = &mut String> {
    let old = hunk.old_text.as_mut().filter(|_| sign != '+');
    old.into_iter().chain((sign != '-').then_some(&mut hunk.new_text))
}

/// A path as the model wrote it, in the form that the protocol asks for.
pub fn absolute(path: &str, folder: &Path) -> PathBuf {
    crate::util::disk::expand(path, folder, &dirs::home_dir().unwrap_or_default()).components().collect()
}
