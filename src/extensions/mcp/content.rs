//! This module turns what an MCP server returns into text and images for the model, within bounds.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::protocol::ToolStatus;
use crate::session::conversation::{Attachment, Content, ToolResult};
use crate::util::text;

const MAX_TEXT_BYTES: usize = 50 * 1024;
const MAX_IMAGES: usize = 8;
/// Encoded, which is how providers count.
const MAX_IMAGE_BYTES: usize = 20 * 1024 * 1024;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub fn convert(result: CallToolResult) -> ToolResult {
    let mut media = Vec::new();
    let mut parts: Vec<_> = result.content.into_iter().map(|block| describe(block, &mut media)).collect();
    let structured = result.structured_content.filter(|value| !is_repeated(value, &parts));
    parts.extend(structured.map(|value| value.to_string()));
    let status = if result.is_error == Some(true) { ToolStatus::Failed } else { ToolStatus::Done };
    ToolResult { media, ..ToolResult::new(status, text::cut_middle(&parts.join("\n"), MAX_TEXT_BYTES)) }
}

/// Many servers send the structured result as text too. Python's wrap a plain value in `{"result": ...}`.
fn is_repeated(structured: &Value, parts: &[String]) -> bool {
    let says =
        |part: &String, value: &Value| value == part || serde_json::from_str(part).is_ok_and(|v: Value| v == *value);
    let is_said = |value: &Value| parts.iter().any(|part| says(part, value));
    let wrapped = structured.as_object().filter(|object| object.len() == 1).and_then(|object| object.values().next());
    is_said(structured)
        || wrapped.is_some_and(|value| {
            is_said(value) || value.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_said))
        })
}

/// Returns the text of a block, where there is no way to pass an image on.
pub fn text_only(block: ContentBlock) -> String {
    let mut media = Vec::new();
    let text = describe(block, &mut media);
    if media.is_empty() { text } else { "[an image was left out]".into() }
}

fn describe(block: ContentBlock, media: &mut Vec<Attachment>) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => attach(image.mime_type, image.data, media),
        ContentBlock::Audio(audio) => attach(audio.mime_type, audio.data, media),
        ContentBlock::ResourceLink(link) => format!("[resource {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[resource {uri}]\n{text}"),
            ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
                format!("[resource {uri}]\n{}", attach(mime_type.unwrap_or_else(|| "data".into()), blob, media))
            }
            _ => "[a resource of an unknown kind was left out]".into(),
        },
        _ => "[content of an unknown kind was left out]".into(),
    }
}

/// Returns what stands for it in the text.
fn attach(media_type: String, base64: String, media: &mut Vec<Attachment>) -> String {
    if !IMAGE_TYPES.contains(&media_type.as_str()) {
        format!("[{media_type} left out: only PNG, JPEG, GIF and WebP images are passed on]")
    } else if base64.len() > MAX_IMAGE_BYTES || media.len() == MAX_IMAGES {
        format!("[image left out: the limit is {MAX_IMAGES} images of {} MiB]", MAX_IMAGE_BYTES >> 20)
    } else {
        let name = format!("image {}", media.len() + 1);
        let placeholder = format!("[{name}]");
        media.push(Attachment { name, content: Content::Image { media_type, base64 } });
        placeholder
    }
}
