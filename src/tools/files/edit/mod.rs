//! The `edit` tool replaces a piece of a file and leaves every other byte alone.

mod explain;
mod locate;
mod splice;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use self::locate::{EditError, Leniency};
use super::change::{FileChange, FileWriter, NewContent, OldContent};
use super::path::ResolvedPath;
use super::suggest;
use super::text_file::{MAX_FILE_BYTES, Replacement, unescape_tags};
use super::write;
use crate::protocol::CallDetail;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{Consent, Parameter, Tool, ToolContext, ToolError, ToolInfo, lenient, parse, spec};
use crate::util::text::count;

const INFO: ToolInfo = ToolInfo {
    name: "edit",
    aliases: &["Edit", "MultiEdit", "NotebookEdit"],
    parameters: &[
        Parameter::FILE,
        Parameter::new("old_string", &["old_str", "old_text", "oldString", "oldText", "old"]),
        Parameter::new("new_string", &["new_str", "new_text", "newString", "newText", "new"]),
        Parameter::new("replace_all", &["replaceAll"]),
    ],
    describe: |call| CallDetail::Edit { path: call.text("path") },
};

/// This is the `edit` tool, which replaces a piece of a file.
pub struct Edit(pub FileWriter);

#[derive(Deserialize)]
struct EditArguments {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default, deserialize_with = "lenient::flag")]
    replace_all: bool,
}

#[async_trait]
impl Tool for Edit {
    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "Relative path of the file"},
            "old_string": {"type": "string", "description": "Exact text now in the file"},
            "new_string": {"type": "string"},
            "replace_all": {"type": "boolean"},
        });
        spec(
            INFO.name,
            "Replace text inside a file. old_string must occur once, unless replace_all is true.",
            json!({"type": "object", "properties": properties, "required": ["path", "old_string", "new_string"]}),
        )
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let arguments: EditArguments = parse(arguments)?;
        let target = ResolvedPath::resolve(&arguments.path, context).await?;
        // A failed edit shows lines of the file, so it needs permission to read.
        // If a hook demands approval, the user is asked only once, for the write.
        let consent = if context.consent == Consent::MustAsk { Consent::AsRuled } else { context.consent };
        target.authorize_read(&ToolContext { consent, ..context.clone() }).await?;
        self.0.apply(target, arguments, context).await
    }
}

impl FileChange for EditArguments {
    fn new_content(
        &self,
        target: &ResolvedPath,
        old: Option<&OldContent>,
        context: &ToolContext,
    ) -> Result<NewContent, ToolError> {
        let file = match old {
            _ if self.old_string.is_empty() && old.is_none_or(|old| old.file.bytes.is_empty()) => {
                return write::create(target, &self.new_string);
            }
            None => return Err(suggest::not_found(target, context)),
            Some(old) => &old.file,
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
        Ok(NewContent { bytes, report: format!("Edited {} at {at}.{how}", target.name), replacements })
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
