//! The `write` tool creates a file, or replaces one that the model has read in full.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::change::{FileChange, FileWriter, NewContent, OldContent};
use super::path::ResolvedPath;
use super::read_tracker::ReadState;
use super::text_file::{MAX_FILE_BYTES, TextFile, has_tags, unescape_tags};
use crate::protocol::CallDetail;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{OnUnknown, Parameter, Tool, ToolContext, ToolError, ToolInfo, parse, spec};
use crate::util::text::count;

const INFO: ToolInfo = ToolInfo {
    name: "write",
    aliases: &["Write"],
    parameters: &[Parameter::FILE, Parameter::new("content", &["contents", "text", "file_text"])],
    on_unknown: OnUnknown::Refuse,
    splitter: None,
    describe: |call| CallDetail::Edit { path: call.text("path") },
};

/// This is the `write` tool, which creates or replaces a whole file.
pub struct Write(pub FileWriter);

#[derive(Deserialize)]
struct WriteArguments {
    path: String,
    content: String,
}

#[async_trait]
impl Tool for Write {
    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "Relative path"},
            "content": {"type": "string"},
        });
        spec(
            INFO.name,
            "Create a new file, or replace all of a file that you have read.",
            json!({"type": "object", "properties": properties, "required": ["path", "content"]}),
        )
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let arguments: WriteArguments = parse(arguments)?;
        let target = ResolvedPath::resolve(&arguments.path, context).await?;
        if arguments.path.ends_with('/') {
            return Err(target.cannot("write", "the path ends in `/`. Add the name of the file"));
        }
        self.0.apply_all(vec![(target, arguments)], context).await
    }
}

impl FileChange for WriteArguments {
    fn new_content(
        &self,
        target: &ResolvedPath,
        old: Option<&OldContent>,
        _: &ToolContext,
    ) -> Result<NewContent, ToolError> {
        let Some(old) = old else { return create(target, &self.content) };
        let text = in_the_style_of(&old.file, &self.content);
        let lines = count(text.lines().count(), "line");
        let bytes = old.file.encode(&text).map_err(|error| target.cannot("overwrite", error))?;
        let note = old.file.invalid().map(|invalid| format!(" It is now valid {}.", invalid.encoding));
        let note = note.unwrap_or_default();
        let objection = match old.read_state {
            _ if bytes.len() as u64 > MAX_FILE_BYTES => return Err(too_large(target)),
            _ if bytes == old.file.bytes => {
                return Ok(NewContent::whole(bytes, format!("{} already holds exactly that.", target.name)));
            }
            ReadState::Whole => {
                return Ok(NewContent::whole(bytes, format!("Wrote {} ({lines}).{note}", target.name)));
            }
            ReadState::Unread => "it exists, and you have not read it. Read it first".to_owned(),
            ReadState::Stale => "it has changed since you read it. Read it again first".to_owned(),
            ReadState::Partial(line) => format!("you have read only part of it. Read on with offset={line} first"),
        };
        Err(target.cannot("overwrite", format!("{objection}, or change a part of it with edit")))
    }
}

pub fn create(target: &ResolvedPath, content: &str) -> Result<NewContent, ToolError> {
    if content.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large(target));
    }
    let report = format!("Created {} ({}).", target.name, count(content.lines().count(), "line"));
    Ok(NewContent::whole(content.into(), report))
}

pub fn too_large(target: &ResolvedPath) -> ToolError {
    target.cannot("write", format!("it would be larger than {} MiB. Use bash", MAX_FILE_BYTES >> 20))
}

/// Puts back what `read` does not show the model: CRLF endings, and the `<` of steerline's own tag.
pub fn in_the_style_of(old: &TextFile, content: &str) -> String {
    let has_only_real_tags = has_tags(old.text()) && unescape_tags(old.text()) == old.text();
    let content = if has_only_real_tags { unescape_tags(content) } else { content.to_owned() };
    let mostly_crlf = old.text().matches("\r\n").count() * 2 > old.text().matches('\n').count();
    if mostly_crlf && !content.contains('\r') { content.replace('\n', "\r\n") } else { content }
}
