//! This module asks a server what it offers: tools, prompts, resources and instructions.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{Prompt, Tool};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::json;
use tokio::time::timeout;

use super::listing::ListedTool;
use super::settings::ToolFilter;
use crate::util::json::JsonObject;
use crate::util::text;

const MAX_INSTRUCTION_BYTES: usize = 8 * 1024;
/// The tools wait for the other lists, so those get little time.
const PROMPT_LIST_WAIT: Duration = Duration::from_secs(10);
const RESOURCE_LIST_WAIT: Duration = Duration::from_secs(1);

/// This is all that one server offers at the moment.
#[derive(Default)]
pub struct McpOffer {
    pub tools: Vec<Arc<ListedTool>>,
    /// The name of the tool that steerline adds to `tools` for a server with resources.
    pub resource_tool: Option<String>,
    pub prompts: Vec<Prompt>,
    pub instructions: Option<String>,
    /// What the user should know about it.
    pub problems: Vec<String>,
}

impl McpOffer {
    pub async fn fetch(peer: &Peer<RoleClient>, filter: &ToolFilter) -> Result<Self, ServiceError> {
        let Some(info) = peer.peer_info() else { return Err(ServiceError::TransportClosed) };
        let prompts = async {
            match info.capabilities.prompts {
                Some(_) => timeout(PROMPT_LIST_WAIT, peer.list_all_prompts()).await.ok()?.ok(),
                None => Some(Vec::new()),
            }
        };
        let resources = async {
            info.capabilities.resources.is_some() && timeout(RESOURCE_LIST_WAIT, has_resources(peer)).await != Ok(false)
        };
        let (tools, prompts, has_resources) = tokio::join!(peer.list_all_tools(), prompts, resources);
        let mut tools = match tools {
            Err(error) if info.capabilities.tools.is_none() && error.auth_challenge().is_none() => Vec::new(),
            tools => tools?,
        };
        let is_free = |name: &String| tools.iter().all(|tool| tool.name != *name);
        let resource_tool = ["read_resource", "read_mcp_resource"].map(String::from).into_iter().find(is_free);
        let resource_tool = resource_tool.filter(|_| has_resources);
        tools.extend(resource_tool.clone().map(resource_reader));
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        tools.dedup_by(|a, b| a.name == b.name);

        let unmatched = filter.unmatched(&tools).map(|pattern| format!("`{pattern}` in its `tools` matches no tool"));
        let problems = unmatched.chain(prompts.is_none().then(|| "it did not list its prompts".into())).collect();
        tools.retain(|tool| filter.admits(&tool.name));
        let instructions = info.instructions.as_deref().map(str::trim).filter(|text| !text.is_empty());
        Ok(Self {
            tools: tools.into_iter().map(|tool| Arc::new(ListedTool::from(tool))).collect(),
            resource_tool,
            prompts: prompts.unwrap_or_default(),
            instructions: instructions.map(|text| text::cut_middle(text, MAX_INSTRUCTION_BYTES)),
            problems,
        })
    }
}

/// Many servers announce resources and have none. A tool for those would only lengthen every request.
async fn has_resources(peer: &Peer<RoleClient>) -> bool {
    peer.list_resources(None).await.is_ok_and(|page| !page.resources.is_empty())
        || peer.list_resource_templates(None).await.is_ok_and(|page| !page.resource_templates.is_empty())
}

fn resource_reader(name: String) -> Tool {
    let schema = JsonObject::from_iter([("properties".to_owned(), json!({"uri": {"type": "string"}}))]);
    Tool::new(name, "Read one of this server's resources. Without `uri`, list them.", schema)
}

/// Lists a server's resources and the templates for more, one on each line.
pub async fn list_resources(peer: &Peer<RoleClient>) -> Result<String, ServiceError> {
    let line = |uri: String, name: String, about: Option<String>| {
        text::one_line(format!("{uri} ({name}) {}", about.unwrap_or_default()).trim_end(), 1000)
    };
    let (fixed, templates) = match tokio::join!(peer.list_all_resources(), peer.list_all_resource_templates()) {
        (Err(error), Err(_)) => return Err(error),
        (fixed, templates) => (fixed.unwrap_or_default(), templates.unwrap_or_default()),
    };
    let fixed = fixed.into_iter().map(|it| line(it.uri, it.name, it.description));
    let templates = templates.into_iter().map(|it| line(it.uri_template, it.name, it.description));
    Ok(fixed.chain(templates).collect::<Vec<_>>().join("\n"))
}
