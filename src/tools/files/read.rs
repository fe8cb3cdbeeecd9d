//! The `read` tool: a page of a text file, an image, or a folder's names.

use std::fs::File;
use std::io::{self, BufReader, Read as _};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::document::{Document, Encoding, MAX_FILE_BYTES};
use super::media::{self, Kind, MAX_IMAGE_BYTES};
use super::near::{Near, listing};
use super::page::{MAX_LINES, Page};
use super::place::Place;
use super::search::Cancellable;
use crate::conversation::{Attachment, ToolResult, ToolSpec};
use crate::disk::{self, blocking};
use crate::protocol::ToolView;
use crate::text::count;
use crate::tools::{Context, Tool, ToolError, lenient, parse, spec};

const MAX_FOLDER_NAMES: usize = 200;
/// Weak models fill in every argument with 1, so a file this short is shown whole in place of its first line.
const SHORT_FILE_BYTES: usize = 4096;

pub struct Read;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    #[serde(default, deserialize_with = "lenient::number")]
    offset: Option<usize>,
    #[serde(default, deserialize_with = "lenient::number")]
    limit: Option<usize>,
    #[serde(default, deserialize_with = "lenient::number")]
    end_line: Option<usize>,
}

#[async_trait]
impl Tool for Read {
    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "Relative path of the file"},
            "offset": {"type": "integer", "description": "First line, from 1"},
            "limit": {"type": "integer", "description": "Number of lines"},
        });
        spec(
            "read",
            "Read a text file or an image, or list a folder. Give offset and limit only for long files.",
            json!({"type": "object", "properties": properties, "required": ["path"]}),
        )
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn run(&self, arguments: &str, context: &Context) -> Result<ToolResult, ToolError> {
        let Arguments { path, offset, limit, end_line } = parse(arguments)?;
        let offset = offset.unwrap_or(1);
        let limit = limit.or(end_line.map(|end| end.saturating_sub(offset) + 1)).unwrap_or(MAX_LINES);
        let asked = Place::find(&path, context).await?;
        asked.may_read(context).await?;
        let (place, context_) = (asked.clone(), context.clone());
        let namesake = match blocking(move || attempt(&place, offset, limit, &context_)).await? {
            Attempt::Read(result) => return Ok(result),
            Attempt::Namesake(path) => Place::find(&path, context).await?,
        };
        namesake.may_read(context).await?;
        let lead = format!("[This is {}, the only file of that name.]\n", namesake.name);
        let (name, context) = (namesake.name.clone(), context.clone());
        let mut result = blocking(move || read(&namesake, offset, limit, &context)).await?;
        result.text.insert_str(0, &lead);
        if let Some(ToolView::Summary(summary)) = &mut result.view {
            *summary = format!("found as {name}, {summary}");
        }
        Ok(result)
    }
}

enum Attempt {
    Read(ToolResult),
    /// The model made up the folder, or left it out, and only this file can be meant.
    Namesake(String),
}

fn attempt(place: &Place, offset: usize, limit: usize, context: &Context) -> Result<Attempt, ToolError> {
    if !place.is_missing() {
        return read(place, offset, limit, context).map(Attempt::Read);
    }
    let near = Near::find(place, context);
    let no_real_folder = place.path.parent().is_some_and(|folder| folder == context.paths.cwd || !folder.exists());
    match near.sole_namesake().and_then(|path| path.to_str()) {
        Some(path) if no_real_folder && !context.is_hooked => Ok(Attempt::Namesake(path.to_owned())),
        _ => Err(near.error(place, context)),
    }
}

fn read(place: &Place, offset: usize, limit: usize, context: &Context) -> Result<ToolResult, ToolError> {
    let result = match disk::open_regular(&place.path) {
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => folder(place, context),
        Err(error) => Err(error),
        Ok(file) => Kind::of_file(&file).and_then(|kind| match kind {
            Kind::Text => text(place, file, offset, limit, context),
            Kind::Image(media_type) => image(place, media_type),
            Kind::Pdf => {
                Err(io::Error::other("it is a PDF. Convert it to text with bash, or ask the user to attach it"))
            }
            Kind::Binary => Err(binary()),
        }),
    };
    result
        .map_err(|error| if context.cancel.is_cancelled() { ToolError::Cancelled } else { place.cannot("read", error) })
}

fn binary() -> io::Error {
    io::Error::other("it is a binary file. Inspect it with bash")
}

fn folder(place: &Place, context: &Context) -> io::Result<ToolResult> {
    let names = listing(&place.path, MAX_FOLDER_NAMES, context)?;
    let held = if names.is_empty() { " nothing.".to_owned() } else { format!(":\n{}", names.join("\n")) };
    let result = ToolResult::done(format!("{} is a folder. It holds{held}", place.name));
    Ok(result.shown_as(ToolView::Summary(format!("a folder, {}", count(names.len().min(MAX_FOLDER_NAMES), "name")))))
}

fn image(place: &Place, media_type: &str) -> io::Result<ToolResult> {
    let bytes = disk::read_limited(&place.path, MAX_IMAGE_BYTES)?;
    let summary = format!("{media_type}, {} KiB", bytes.len().div_ceil(1024));
    let mut result = ToolResult::done(format!("{} is an image ({summary}).", place.name));
    result.media.push(Attachment { name: place.name.clone(), content: media::image(media_type, &bytes) });
    Ok(result.shown_as(ToolView::Summary(summary)))
}

fn text(place: &Place, file: File, offset: usize, limit: usize, context: &Context) -> io::Result<ToolResult> {
    if file.metadata()?.len() > MAX_FILE_BYTES {
        let reader = BufReader::with_capacity(1 << 16, Cancellable(file, &context.cancel));
        return present(Page::take(reader, offset, limit)?, offset, None);
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    let document = Document::decode(&bytes).ok_or_else(binary)?;
    let total = document.text.lines().count();
    let is_widened = (offset, limit) == (1, 1) && total > 1 && bytes.len() <= SHORT_FILE_BYTES;
    let page = Page::take(document.text.as_bytes(), offset, if is_widened { MAX_LINES } else { limit })?;
    let is_whole = !page.more;
    context.seen.saw_lines(&place.path, &bytes, &page.whole, total);
    let mut result = present(page, offset, Some(total))?;
    if is_widened && is_whole {
        result.text += &format!("\n[The whole file is shown: {total} lines.]");
    }
    if document.encoding == Encoding::Latin1 {
        result.text += "\n[This file is not UTF-8. It is shown as Latin-1, and edits keep its other bytes.]";
    }
    Ok(result)
}

fn present(page: Page, offset: usize, total: Option<usize>) -> io::Result<ToolResult> {
    let (first, last) = (page.lines.start, page.lines.end - 1);
    let (text, summary) = if last == 0 {
        ("[The file is empty.]".to_owned(), "empty".to_owned())
    } else if page.lines.is_empty() {
        return Err(io::Error::other(format!("offset {offset} is past its end. It has {}", count(last, "line"))));
    } else if first == 1 && !page.more {
        (page.text, count(last, "line"))
    } else {
        let span = format!("lines {first}-{last}{}", total.map(|total| format!(" of {total}")).unwrap_or_default());
        let next = if page.more { format!(" Read on with offset={}.", last + 1) } else { String::new() };
        (format!("{}\n[Showing {span}.{next}]", page.text), span)
    };
    Ok(ToolResult::done(text).shown_as(ToolView::Summary(summary)))
}
