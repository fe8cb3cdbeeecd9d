//! The `write` tool: makes a file, or replaces one that the model has seen whole.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::change::{Change, Draft, Old, Writer};
use super::document::{Document, MAX_FILE_BYTES, has_tags, unescape_tags};
use super::place::Place;
use super::seen::Knowledge;
use crate::conversation::{ToolResult, ToolSpec};
use crate::text::count;
use crate::tools::{Context, Tool, ToolError, parse, spec};

pub struct Write(pub Writer);

#[derive(Deserialize)]
struct Arguments {
    path: String,
    content: String,
}

#[async_trait]
impl Tool for Write {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "Relative path of the file"},
            "content": {"type": "string"},
        });
        spec(
            "write",
            "Create a new file, or replace all of a file that you have read.",
            json!({"type": "object", "properties": properties, "required": ["path", "content"]}),
        )
    }

    async fn run(&self, arguments: &str, context: &Context) -> Result<ToolResult, ToolError> {
        let arguments: Arguments = parse(arguments)?;
        let place = Place::find(&arguments.path, context).await?;
        if arguments.path.ends_with('/') {
            return Err(place.cannot("write", "the path ends in `/`. Add the name of the file"));
        }
        self.0.apply(place, arguments, context).await
    }
}

impl Change for Arguments {
    fn draft(&self, place: &Place, old: Option<&Old>, _: &Context) -> Result<Draft, ToolError> {
        let Some(old) = old else { return create(place, &self.content) };
        let text = in_the_style_of(&old.document, &self.content);
        let lines = count(text.lines().count(), "line");
        let (bytes, note) = match old.document.encoding.encode(&text) {
            Ok(bytes) => (bytes, ""),
            Err(_) => (text.into_bytes(), " It is now UTF-8, as its old encoding lacks some of the characters."),
        };
        let objection = match old.knowledge {
            _ if bytes.len() as u64 > MAX_FILE_BYTES => return Err(too_large(place)),
            _ if bytes == old.bytes => {
                return Ok(Draft { bytes, report: format!("{} already holds exactly that.", place.name), places: 1 });
            }
            Knowledge::Whole => {
                return Ok(Draft { bytes, report: format!("Wrote {} ({lines}).{note}", place.name), places: 1 });
            }
            Knowledge::Unread => "it exists, and you have not read it. Read it first".to_owned(),
            Knowledge::Stale => "it has changed since you read it. Read it again first".to_owned(),
            Knowledge::Partial(line) => format!("you have read only part of it. Read on with offset={line} first"),
        };
        Err(place.cannot("overwrite", format!("{objection}, or change a part of it with edit")))
    }
}

pub fn create(place: &Place, content: &str) -> Result<Draft, ToolError> {
    if content.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large(place));
    }
    let report = format!("Created {} ({}).", place.name, count(content.lines().count(), "line"));
    Ok(Draft { bytes: content.into(), report, places: 1 })
}

fn too_large(place: &Place) -> ToolError {
    place.cannot("write", format!("it would be larger than {} MiB. Use bash", MAX_FILE_BYTES >> 20))
}

/// Puts back what `read` does not show the model: CRLF endings, and the `<` of steerline's own tag.
fn in_the_style_of(old: &Document, content: &str) -> String {
    let has_only_real_tags = has_tags(&old.text) && unescape_tags(&old.text) == old.text;
    let content = if has_only_real_tags { unescape_tags(content) } else { content.to_owned() };
    let mostly_crlf = old.text.matches("\r\n").count() * 2 > old.text.matches('\n').count();
    if mostly_crlf && !content.contains('\r') { content.replace('\n', "\r\n") } else { content }
}
