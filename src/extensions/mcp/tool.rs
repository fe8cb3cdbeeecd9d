//! This module calls one tool of an MCP server, and asks the user what the server wants to know meanwhile.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ReadResourceRequestParams};
use rmcp::{Peer, RoleClient, ServiceError};

use super::listing::ListedTool;
use super::server::McpServer;
use super::{content, elicitation, offer};
use crate::protocol::ToolStatus;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{self, Tool, ToolContext, ToolError};
use crate::util::disk::blocking;
use crate::util::json::JsonObject;
use crate::workspace::guard::{Action, Ruling};

const UNANSWERED_NOTE: &str = "\n[The server had a question for the user, and nobody can be asked here.]";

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
        let mut call = std::pin::pin!(self.call(&peer, arguments));
        let (timeout, mut questions) = (server.call_timeout(), server.client.take_questions());
        let mut was_unanswered = false;
        // The time limit starts again after each question, since the user's time is not the server's.
        let cause = loop {
            tokio::select! {
                biased;
                () = context.cancel.cancelled() => {
                    return Ok(ToolResult::new(ToolStatus::Interrupted, "Interrupted. The server was told to stop."));
                }
                excess = server.overflow.next() => break excess.to_string(),
                outcome = tokio::time::timeout(timeout, &mut call) => match outcome {
                    Ok(Ok(result)) => {
                        let mut result = content::convert(result);
                        result.text.extend(was_unanswered.then_some(UNANSWERED_NOTE));
                        return Ok(result);
                    }
                    Ok(Err(error)) => break server.explain(&error),
                    Err(_) => break format!("timed out after {} s", timeout.as_secs()),
                },
                Some((request, reply)) = questions.recv() => {
                    match elicitation::ask(&server.name, &request, &*context.host).await {
                        Some(answer) => drop(reply.send(answer)),
                        None => was_unanswered = true,
                    }
                }
            }
        };
        server.record_error(format!("{}: {cause}", self.listed.name));
        Ok(ToolResult::new(ToolStatus::Failed, format!("The call to the MCP server {} failed: {cause}", server.name)))
    }
}

impl McpTool {
    async fn call(&self, peer: &Peer<RoleClient>, arguments: JsonObject) -> Result<CallToolResult, ServiceError> {
        if self.server.offer().resource_tool.as_ref() != Some(&self.listed.name) {
            return peer
                .call_tool(CallToolRequestParams::new(self.listed.name.clone()).with_arguments(arguments))
                .await;
        }
        let blocks = match arguments.get("uri").and_then(|uri| uri.as_str()).filter(|uri| !uri.is_empty()) {
            Some(uri) => {
                let contents = peer.read_resource(ReadResourceRequestParams::new(uri)).await?.contents;
                contents.into_iter().map(ContentBlock::resource).collect()
            }
            None => vec![ContentBlock::text(offer::list_resources(peer).await?)],
        };
        Ok(CallToolResult::success(blocks))
    }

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
