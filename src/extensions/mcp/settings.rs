//! This module gathers MCP servers from our config and from `.mcp.json`, and fills in their `${VARIABLES}`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::bail;
use serde::Deserialize;
use serde_json::Value;

use crate::config::{Config, McpServerConfig, Paths};
use crate::extensions::json::{self, JsonObject};
use crate::extensions::sources::{SourceLoader, SourcePath, normalize_key};
use crate::util::text::expand;

const DEFAULT_CALL_TIMEOUT_SECS: u64 = 120;

#[derive(Deserialize)]
struct McpSettingsFile {
    #[serde(rename = "mcpservers", alias = "mcp_servers", alias = "servers")]
    servers: Option<JsonObject>,
    #[serde(flatten)]
    others: JsonObject,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonMcpServer {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Vec<Value>,
    env: JsonObject,
    url: Option<String>,
    headers: JsonObject,
    #[serde(alias = "timeoutsecs")]
    timeout_secs: Option<u64>,
    disabled: bool,
}

/// The config wins, so that users can replace a project's server with their own.
pub fn load(config: &Config, sources: &mut SourceLoader) -> BTreeMap<String, McpServerConfig> {
    let mut servers = config.mcp.clone();
    let Some(place) = sources.trusted(".mcp.json").filter(SourcePath::exists) else { return servers };
    let Some(file) = sources.parse(&place, json::parse::<McpSettingsFile>) else { return servers };
    if file.servers.is_none() && !file.others.is_empty() {
        sources.skip(&place, "it has no `mcpServers` key");
    }
    for (name, entry) in file.servers.unwrap_or_default() {
        match json::fields::<JsonMcpServer>(entry) {
            Ok(entry) if entry.disabled => {}
            Ok(entry) => drop(servers.entry(name).or_insert(entry.into())),
            Err(cause) => sources.warnings.push(format!("Skipped the server {name} in .mcp.json: {cause}")),
        }
    }
    servers
}

impl From<JsonMcpServer> for McpServerConfig {
    fn from(entry: JsonMcpServer) -> Self {
        let texts = |object: JsonObject| object.into_iter().map(|(key, value)| (key, json::text(value))).collect();
        Self {
            kind: entry.kind,
            command: entry.command,
            args: entry.args.into_iter().map(json::text).collect(),
            env: texts(entry.env),
            url: entry.url,
            headers: texts(entry.headers),
            timeout_secs: entry.timeout_secs,
        }
    }
}

pub fn call_timeout(server: &McpServerConfig) -> Duration {
    Duration::from_secs(server.timeout_secs.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_CALL_TIMEOUT_SECS))
}

/// An address says how to reach a server, with all variables filled in.
pub enum McpAddress {
    Stdio { program: String, args: Vec<String>, env: Vec<(String, String)> },
    Http { url: String, headers: Vec<(String, String)> },
}

impl McpAddress {
    pub fn of(server: &McpServerConfig, paths: &Paths) -> anyhow::Result<Self> {
        let variable = |name: &str| match name {
            "CLAUDE_PROJECT_DIR" | "workspaceFolder" => Some(paths.workspace.to_string_lossy().into_owned()),
            _ => std::env::var(name).ok(),
        };
        let fill = |text: &str| expand(text, variable);
        let fill_values = |pairs: &BTreeMap<String, String>| {
            pairs.iter().map(|(key, value)| Ok((key.clone(), fill(value)?))).collect::<anyhow::Result<_>>()
        };
        match (normalize_key(server.kind.as_deref().unwrap_or_default()).as_str(), &server.command, &server.url) {
            ("" | "stdio", Some(command), _) => Ok(Self::Stdio {
                program: fill(command.trim())?,
                args: server.args.iter().map(|argument| fill(argument)).collect::<Result<_, _>>()?,
                env: fill_values(&server.env)?,
            }),
            ("" | "http" | "streamablehttp", _, Some(url)) => {
                Ok(Self::Http { url: fill(url.trim())?, headers: fill_values(&server.headers)? })
            }
            ("" | "stdio" | "http" | "streamablehttp", ..) => bail!("it needs a `command` (stdio) or a `url` (http)"),
            ("sse", ..) => {
                bail!("the old SSE transport is not supported; use type `http` and the server's /mcp address")
            }
            (other, ..) => bail!("its type is `{other}`, but must be `stdio` or `http`"),
        }
    }
}
