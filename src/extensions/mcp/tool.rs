//! One tool of an MCP server: permission, the call, and its result within bounds.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents};

use super::listing::ListedTool;
use super::server::McpServer;
use crate::extensions::json::JsonObject;
use crate::protocol::ToolStatus;
use crate::session::conversation::{Attachment, Content, ToolResult, ToolSpec};
use crate::tools::{self, Tool, ToolContext, ToolError};
use crate::util::disk::blocking;
use crate::util::text;
use crate::workspace::guard::{Action, Ruling};

const MAX_TEXT_BYTES: usize = 50 * 1024;
const MAX_IMAGES: usize = 8;
/// Encoded, which is how providers count.
const MAX_IMAGE_BYTES: usize = 5 * 1024 * 1024;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// One tool of an MCP server, offered to the model like a built-in one.
pub struct McpTool {
    /// What the model calls it.
    pub name: String,
    pub server: Arc<McpServer>,
    pub listed: Arc<ListedTool>,
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> ToolSpec {
        let ListedTool { description, parameters, .. } = &*self.listed;
        ToolSpec { name: self.name.clone(), description: description.clone(), parameters: parameters.clone() }
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let arguments: JsonObject = tools::parse(arguments)?;
        context.authorize(self.action(context).await, None).await?;
        let server = &self.server;
        let not_running = || ToolError::Failed(format!("The MCP server {} is not running.", server.name));
        let peer = server.peer().ok_or_else(not_running)?;

        // Dropping the call is what sends the server `notifications/cancelled`.
        let call = peer.call_tool(CallToolRequestParams::new(self.listed.name.clone()).with_arguments(arguments));
        let timeout = server.call_timeout();
        let cause = tokio::select! {
            biased;
            () = context.cancel.cancelled() => {
                return Ok(ToolResult::new(ToolStatus::Interrupted, "Interrupted. The server was told to stop."));
            }
            excess = server.overflow.next() => excess.to_string(),
            outcome = tokio::time::timeout(timeout, call) => match outcome {
                Ok(Ok(result)) => return Ok(convert(result)),
                Ok(Err(error)) => server.explain(&error),
                Err(_) => format!("timed out after {} s", timeout.as_secs()),
            },
        };
        server.record_error(format!("{}: {cause}", self.listed.name));
        Ok(ToolResult::new(ToolStatus::Failed, format!("The call to the MCP server {} failed: {cause}", server.name)))
    }
}

impl McpTool {
    /// Rules go by the real name, but a deny rule may also give the altered one that the screen shows.
    async fn action(&self, context: &ToolContext) -> Action {
        let real = Action::Mcp(format!("mcp__{}__{}", self.server.name, self.listed.name));
        let (shown, guard) = (Action::Mcp(self.name.clone()), context.workspace.guard.clone());
        if shown == real {
            return real;
        }
        blocking(move || if matches!(guard.judge(&shown), Ruling::Deny(_)) { shown } else { real }).await
    }
}

fn convert(result: CallToolResult) -> ToolResult {
    let mut media = Vec::new();
    let has_text = result.content.iter().any(|block| matches!(block, ContentBlock::Text(_)));
    let mut parts: Vec<_> = result.content.into_iter().map(|block| describe(block, &mut media)).collect();
    // A server that sends both repeats the structured result as text.
    parts.extend(result.structured_content.filter(|_| !has_text).map(|value| value.to_string()));
    let status = if result.is_error == Some(true) { ToolStatus::Failed } else { ToolStatus::Done };
    ToolResult { media, ..ToolResult::new(status, text::cut_middle(&parts.join("\n"), MAX_TEXT_BYTES)) }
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
