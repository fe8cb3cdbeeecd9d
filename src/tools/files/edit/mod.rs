//! The `edit` tool replaces pieces of a file and leaves every other byte alone.

mod arguments;
mod explain;
mod locate;
mod splice;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use async_trait::async_trait;

use serde_json::json;

use self::arguments::{EditArguments, TextEdit};
pub(super) use self::explain::nearest_lines;
pub(super) use self::locate::to_plain_punctuation;
use self::locate::{EditError, Leniency};
use super::change::{FileChange, FileWriter, NewContent, OldContent};
use super::path::ResolvedPath;
use super::suggest;
use super::text_file::{MAX_FILE_BYTES, Replacement, TextFile, unescape_tags};
use super::write;
use crate::protocol::CallDetail;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{OnUnknown, Parameter, Tool, ToolContext, ToolError, ToolInfo, spec};
use crate::util::text::count;

const INFO: ToolInfo = ToolInfo {
    name: "edit",
    aliases: &["Edit", "MultiEdit", "NotebookEdit", "apply_patch"],
    parameters: &[
        Parameter::FILE,
        Parameter::new("old_string", &["old_str", "old_text", "oldString", "oldText", "old"]),
        Parameter::new("new_string", &["new_str", "new_text", "newString", "newText", "new"]),
        Parameter::new("replace_all", &["replaceAll"]),
    ],
    on_unknown: OnUnknown::Refuse,
    splitter: Some(arguments::SPLITTER),
    describe: |call| CallDetail::Edit { path: call.text("path") },
};

/// This is the `edit` tool, which replaces a piece of a file.
pub struct Edit(pub FileWriter);

#[async_trait]
impl Tool for Edit {
    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    fn spec(&self) -> ToolSpec {
        let (string, boolean) = (json!({"type": "string"}), json!({"type": "boolean"}));
        let edit = json!({"old_string": string, "new_string": string, "replace_all": boolean});
        let properties = json!({
            "path": {"type": "string", "description": "Relative path"},
            "old_string": {"type": "string", "description": "Exact text now in the file"},
            "new_string": string,
            "replace_all": boolean,
            "edits": {"type": "array", "items": {"type": "object", "properties": edit}},
        });
        spec(
            INFO.name,
            "Replace text inside a file. old_string must occur once, unless replace_all is true. For several changes \
             give edits instead: made in order, all or none.",
            json!({"type": "object", "properties": properties, "required": ["path"]}),
        )
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let arguments = EditArguments::parse(arguments)?;
        let target = ResolvedPath::resolve(&arguments.path, context).await?;
        target.authorize_read_for_change(context).await?;
        self.0.apply_all(vec![(target, arguments)], context).await
    }
}

impl FileChange for EditArguments {
    fn new_content(
        &self,
        target: &ResolvedPath,
        old: Option<&OldContent>,
        context: &ToolContext,
    ) -> Result<NewContent, ToolError> {
        let old = old.map(|old| &old.file);
        if let [edit] = &self.edits[..] {
            return edit.make(target, old, context);
        }
        let (mut edited, mut reports, mut replacements) = (None, Vec::new(), 0);
        for (edit, number) in self.edits.iter().zip(1..) {
            if context.cancel.is_cancelled() {
                return Err(ToolError::Cancelled);
            }
            let failure = |why| {
                ToolError::Failed(format!("Edit {number} of {} failed, so none was made. {why}", self.edits.len()))
            };
            let new = edit.make(target, edited.as_ref().or(old), context).map_err(failure)?;
            let file = new.bytes.and_then(TextFile::decode);
            edited = Some(file.ok_or_else(|| failure(target.cannot("edit", "it would become a binary file")))?);
            reports.push(new.report);
            replacements += new.replacements;
        }
        Ok(NewContent { bytes: edited.map(|file| file.bytes), mode: None, report: reports.join("\n"), replacements })
    }
}

impl TextEdit {
    fn make(
        &self,
        target: &ResolvedPath,
        old: Option<&TextFile>,
        context: &ToolContext,
    ) -> Result<NewContent, ToolError> {
        let file = match old {
            _ if self.old_string.is_empty() && old.is_none_or(|old| old.bytes.is_empty()) => {
                return write::create(target, &self.new_string);
            }
            None => return Err(suggest::not_found(target, context)),
            Some(old) => old,
        };
        // A file whose lines end in CR alone is edited as if they ended in LF.
        let ends_in_cr = file.text().contains('\r') && !file.text().contains('\n');
        let [text, old, new] = [file.text(), &self.old_string, &self.new_string].map(|text| -> Cow<str> {
            if ends_in_cr { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
        });
        let edited = replace(&text, &old, &new, self.replace_all).map_err(|failure| {
            let why = explain::explain(&failure, &text, &old, &new);
            ToolError::Failed(format!("{} was not changed: {why}", target.name))
        })?;
        let text = if ends_in_cr { edited.text.replace('\n', "\r") } else { edited.text };
        let bytes = file.encode_edit(&text, &edited.replacements).map_err(|error| target.cannot("edit", error))?;
        let how = match edited.leniency {
            Leniency::Exact => "",
            Leniency::Punctuation => " old_string differed from the file in trailing spaces or punctuation.",
            Leniency::Spacing => " old_string had other spaces between its words, and the file's were kept.",
            Leniency::Indentation => " old_string was indented differently, and new_string was shifted to fit.",
        };
        let replacements = edited.replacements.len();
        let at = if replacements == 1 { format!("line {}", edited.line) } else { count(replacements, "place") };
        Ok(NewContent { replacements, ..NewContent::whole(bytes, format!("Edited {} at {at}.{how}", target.name)) })
    }
}

#[derive(Debug)]
struct EditedText {
    text: String,
    replacements: Vec<Replacement>,
    /// This is the line of the first replacement, counted from 1.
    line: usize,
    leniency: Leniency,
}

fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<EditedText, EditError> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    match replace_as_given(text, &old, &new, all) {
        Err(EditError::Missing) if old.contains("&lt;") => {
            replace_as_given(text, &unescape_tags(&old), &unescape_tags(&new), all)
        }
        result => result,
    }
}

fn replace_as_given(text: &str, old: &str, new: &str, all: bool) -> Result<EditedText, EditError> {
    let (leniency, ranges) = locate::locate(text, old, new, all)?;
    let removed: usize = ranges.iter().map(|range| range.len()).sum();
    if (text.len() - removed).saturating_add(ranges.len().saturating_mul(new.len())) as u64 > MAX_FILE_BYTES {
        return Err(EditError::TooLarge);
    }
    let (edited, replacements) = splice::splice(text, &ranges, old, new, leniency).ok_or(EditError::Missing)?;
    if edited == text {
        return Err(EditError::NoChange);
    }
    Ok(EditedText { text: edited, replacements, line: explain::line_at(text, ranges[0].start) + 1, leniency })
}
