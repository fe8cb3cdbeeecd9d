//! The `read` tool returns a page of a text file or a web page, an image, or the names in a folder.

use std::fs::File;
use std::io::{self, BufReader, Read as _};

use async_trait::async_trait;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_json::json;
use url::{Position, Url};

use super::media::{self, FileKind, MAX_IMAGE_BYTES};
use super::page::{LinePage, MAX_LINES, PageRequest};
use super::path::ResolvedPath;
use super::search::CancellableReader;
use super::suggest::{self, list_folder};
use super::text_file::{MAX_FILE_BYTES, TextFile, invalid_bytes_note};
use super::web::{self, WebPage};
use crate::protocol::CallDetail;
use crate::protocol::ToolView;
use crate::session::conversation::{Attachment, ToolResult, ToolSpec};
use crate::tools::{OnUnknown, Parameter, Tool, ToolContext, ToolError, ToolInfo, lenient, parse, spec};
use crate::util::disk::{self, blocking};
use crate::util::text::{InvalidBytes, count, one_line};

const MAX_FOLDER_NAMES: usize = 200;
const MAX_ERROR_CHARS: usize = 300;

const INFO: ToolInfo = ToolInfo {
    name: "read",
    aliases: &["Read", "NotebookRead"],
    parameters: &[
        Parameter::FILE,
        Parameter::new("path", &["url"]),
        Parameter::new("offset", &["start_line"]),
        Parameter::new("end_line", &[]),
        Parameter::new("line_numbers", &["lineNumbers"]),
    ],
    on_unknown: OnUnknown::Mention,
    splitter: Some(web::SPLITTER),
    describe: |call| CallDetail::Read { path: call.text("path") },
};

/// This is the `read` tool, which shows the model a file or a folder.
pub struct Read;

#[derive(Deserialize)]
struct ReadArguments {
    path: String,
    #[serde(default, deserialize_with = "lenient::number")]
    offset: Option<usize>,
    #[serde(default, deserialize_with = "lenient::number")]
    limit: Option<usize>,
    #[serde(default, deserialize_with = "lenient::number")]
    end_line: Option<usize>,
    #[serde(default, deserialize_with = "lenient::flag")]
    line_numbers: bool,
}

#[async_trait]
impl Tool for Read {
    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "path": {"type": "string", "description": "Relative path, or http(s) URL"},
            "offset": {"type": "integer", "description": "First line, from 1"},
            "limit": {"type": "integer", "description": "Number of lines"},
            "line_numbers": {"type": "boolean"},
        });
        spec(
            INFO.name,
            "Read a text file, image or web page, or list a folder. Give offset and limit only for long files.",
            json!({"type": "object", "properties": properties, "required": ["path"]}),
        )
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let ReadArguments { path, offset, limit, end_line, line_numbers } = parse(arguments)?;
        let offset = offset.unwrap_or(1);
        let limit = limit.or(end_line.map(|end| end.saturating_sub(offset) + 1)).unwrap_or(MAX_LINES);
        let request = PageRequest { offset, limit, line_numbers, max_bytes: super::result_bytes(context) };
        if web::is_url(&path) {
            let page = web::fetch(&path, context).await?;
            let present = move || web_page(&page, &path, request).map_err(|error| web::cannot_read(&path, error));
            return context.cancel.run_until_cancelled(blocking(present)).await.ok_or(ToolError::Cancelled)?;
        }
        let target = ResolvedPath::resolve(&path, context).await?;
        target.authorize_read(context).await?;
        let context = context.clone();
        blocking(move || read(&target, request, &context)).await
    }
}

fn read(target: &ResolvedPath, request: PageRequest, context: &ToolContext) -> Result<ToolResult, ToolError> {
    let result = match disk::open_regular(&target.path) {
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => folder(target, context),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(suggest::not_found(target, context)),
        Err(error) => Err(error),
        Ok(file) => FileKind::of_file(&file).and_then(|kind| match kind {
            FileKind::Text => text(target, file, request, context),
            FileKind::Image(media_type) => {
                disk::read_limited(&target.path, MAX_IMAGE_BYTES).map(|bytes| image(&target.name, media_type, &bytes))
            }
            FileKind::Pdf => {
                Err(io::Error::other("it is a PDF. Convert it to text with bash, or ask the user to attach it"))
            }
            FileKind::Binary => Err(binary()),
        }),
    };
    result.map_err(
        |error| if context.cancel.is_cancelled() { ToolError::Cancelled } else { target.cannot("read", error) },
    )
}

fn binary() -> io::Error {
    io::Error::other("it is a binary file. Inspect it with bash")
}

fn folder(target: &ResolvedPath, context: &ToolContext) -> io::Result<ToolResult> {
    let names = list_folder(&target.path, MAX_FOLDER_NAMES, context)?;
    let held = if names.is_empty() { " nothing.".to_owned() } else { format!(":\n{}", names.join("\n")) };
    let result = ToolResult::done(format!("{} is a folder. It holds{held}", target.name));
    Ok(result.shown_as(ToolView::Summary(format!("a folder, {}", count(names.len().min(MAX_FOLDER_NAMES), "name")))))
}

fn image(name: &str, media_type: &str, bytes: &[u8]) -> ToolResult {
    let summary = format!("{media_type}, {} KiB", bytes.len().div_ceil(1024));
    let mut result = ToolResult::done(format!("{name} is an image ({summary})."));
    result.media.push(Attachment { name: name.to_owned(), content: media::image(media_type, bytes) });
    result.shown_as(ToolView::Summary(summary))
}

fn web_page(page: &WebPage, asked_for: &str, request: PageRequest) -> io::Result<ToolResult> {
    let kind = FileKind::of(&page.body);
    if !page.status.is_success() {
        let words = if kind == FileKind::Text { one_line(&page.text()?, MAX_ERROR_CHARS) } else { String::new() };
        let answer = format!("the server answered {}. {words}", page.status);
        return Err(io::Error::other(answer.trim_end_matches(['.', ' '])));
    }
    let mut result = match kind {
        FileKind::Text => {
            let text = page.text()?;
            present(LinePage::take(text.as_bytes(), request)?, request.offset, Some(text.lines().count()))?
        }
        FileKind::Image(media_type) if page.body.len() as u64 <= MAX_IMAGE_BYTES => {
            image(asked_for, media_type, &page.body)
        }
        _ => return Err(io::Error::other("it is neither text nor a small image. Download it with bash")),
    };
    if Url::parse(asked_for)
        .is_ok_and(|asked_for| asked_for[..Position::AfterQuery] != page.url[..Position::AfterQuery])
    {
        result.text.insert_str(0, &format!("[Redirected to {}]\n", page.url));
    }
    Ok(result)
}

fn text(target: &ResolvedPath, file: File, request: PageRequest, context: &ToolContext) -> io::Result<ToolResult> {
    if file.metadata()?.len() > MAX_FILE_BYTES {
        // This reader honours a BOM as `DecodedText` does, without holding the whole file.
        let mut decoder = DecodeReaderBytesBuilder::new();
        let reader = decoder.utf8_passthru(true).strip_bom(true).build(CancellableReader(file, &context.cancel));
        let page = LinePage::take(BufReader::with_capacity(1 << 16, reader), request)?;
        let invalid = page.invalid;
        return Ok(with_invalid_note(present(page, request.offset, None)?, target, invalid));
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    let text_file = TextFile::decode(bytes).ok_or_else(binary)?;
    let total = text_file.text().lines().count();
    let page = LinePage::take(text_file.text().as_bytes(), request)?;
    context.read_tracker.record_lines(&target.path, &text_file.bytes, &page.whole, total);
    Ok(with_invalid_note(present(page, request.offset, Some(total))?, target, text_file.invalid()))
}

/// Tells both the model and the user that some bytes could not be read.
fn with_invalid_note(mut result: ToolResult, target: &ResolvedPath, invalid: Option<InvalidBytes>) -> ToolResult {
    let Some(invalid) = invalid else { return result };
    result.text += &invalid_bytes_note(&target.name, invalid);
    if let Some(ToolView::Summary(summary)) = &mut result.view {
        *summary += &format!("; {invalid}");
    }
    result
}

fn present(page: LinePage, offset: usize, total: Option<usize>) -> io::Result<ToolResult> {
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
