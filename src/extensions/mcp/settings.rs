//! This module gathers MCP servers from our config and from `.mcp.json`, and fills in their `${VARIABLES}`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, bail};
use globset::{Glob, GlobMatcher};
use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::config::{Config, McpOAuthConfig, McpServerConfig, Paths};
use crate::extensions::sources::{SourceLoader, SourcePath, normalize_key};
use crate::extensions::unsupported;
use crate::util::json::{self, JsonObject};
use crate::util::text::expand;

const PROJECT_FILE: &str = ".mcp.json";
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
    /// Some agents write seconds here, and others milliseconds.
    timeout: Option<Value>,
    disabled: bool,
    enabled: Option<bool>,
    cwd: Option<String>,
    #[serde(alias = "includetools", alias = "enabled_tools")]
    tools: Option<Vec<String>>,
    oauth: Value,
    #[serde(flatten)]
    others: JsonObject,
}

/// Returns the servers that are turned on. The config wins, so that users can replace a project's server with their
/// own.
pub fn load(config: &Config, sources: &mut SourceLoader) -> BTreeMap<String, McpServerConfig> {
    let configured = config.mcp.iter().map(|(name, server)| (name.clone(), server.clone(), "the config"));
    let (mut servers, mut seen) = (BTreeMap::new(), Vec::new());
    let of_project = project_servers(sources).into_iter().map(|(name, server)| (name, server, PROJECT_FILE));
    for (name, server, origin) in configured.chain(of_project) {
        if seen.contains(&name) {
            sources.pass_over(format!("the MCP server {name} in {origin}: the config has one of that name"));
        } else if server.enabled == Some(false) {
            sources.pass_over(format!("the MCP server {name} in {origin}: it is turned off"));
        } else {
            sources.record("mcp", format!("{name} ({origin})"));
            servers.insert(name.clone(), server);
        }
        seen.push(name);
    }
    servers
}

fn project_servers(sources: &mut SourceLoader) -> Vec<(String, McpServerConfig)> {
    let mut servers = Vec::new();
    let Some(place) = sources.trusted(PROJECT_FILE).filter(SourcePath::exists) else { return servers };
    let read =
        |text: &str| json::parse::<McpSettingsFile>(text).map(|it| (it, json::repeated_keys(text, PROJECT_FILE)));
    let Some((file, repeats)) = sources.parse(&place, read) else { return servers };
    sources.warnings.extend(repeats);
    if file.servers.is_none() && !file.others.is_empty() {
        sources.skip(&place, "it has no `mcpServers` key");
    }
    let turned_off = unsupported::disabled_servers(sources);
    for (name, entry) in file.servers.unwrap_or_default() {
        match json::fields::<JsonMcpServer>(entry) {
            Ok(mut entry) => {
                let (oauth, unused) = oauth_settings(entry.oauth.take());
                unused.iter().for_each(|key| sources.ignore(format!("`{key}` in {PROJECT_FILE}"), &place));
                let timeout = entry.timeout.take().and_then(|timeout| {
                    let bad = format!("The `timeout` of the server {name} in {PROJECT_FILE} is not a number");
                    json::text(timeout).trim().parse().map_err(|_| sources.warnings.push(bad)).ok()
                });
                entry.timeout_secs = entry.timeout_secs.or(timeout.map(seconds));
                entry.disabled |= turned_off.contains(&name);
                for key in entry.others.keys().filter(|key| *key != "description") {
                    if key.contains("tool") {
                        let advice = "has no effect. List the tools that you want under `tools`";
                        sources.warnings.push(format!("`{key}` of the server {name} in {PROJECT_FILE} {advice}"));
                    } else {
                        sources.ignore(format!("`{key}` in {PROJECT_FILE}"), &place);
                    }
                }
                servers.push((name, McpServerConfig { oauth, ..entry.into() }));
            }
            Err(cause) => sources.warnings.push(format!("Skipped the server {name} in {PROJECT_FILE}: {cause}")),
        }
    }
    servers
}

impl From<JsonMcpServer> for McpServerConfig {
    fn from(entry: JsonMcpServer) -> Self {
        let texts = |object: JsonObject| {
            let set = object.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key, json::text(value))).collect()
        };
        Self {
            kind: entry.kind,
            command: entry.command,
            args: entry.args.into_iter().map(json::text).collect(),
            env: texts(entry.env),
            url: entry.url,
            headers: texts(entry.headers),
            timeout_secs: entry.timeout_secs,
            cwd: entry.cwd,
            enabled: Some(!entry.disabled && entry.enabled != Some(false)),
            tools: entry.tools,
            oauth: McpOAuthConfig::default(),
        }
    }
}

/// Reads the `oauth` of `.mcp.json`, which each agent writes in its own way. Also returns the keys that it can't use.
fn oauth_settings(value: Value) -> (McpOAuthConfig, Vec<String>) {
    let (mut oauth, mut unused) = (McpOAuthConfig::default(), Vec::new());
    for (key, value) in serde_json::from_value::<JsonObject>(value).unwrap_or_default() {
        let text = json::text(value.clone());
        match normalize_key(&key).as_str() {
            _ if value.is_null() => {}
            "clientid" => oauth.client_id = Some(text),
            "clientsecret" => oauth.client_secret = Some(text),
            "clientmetadataurl" => oauth.client_metadata_url = Some(text),
            "callbackport" if let Ok(port) = text.parse() => oauth.callback_port = Some(port),
            "privatenetwork" if let Ok(is_private) = text.parse() => oauth.private_network = is_private,
            "scope" | "scopes" => {
                let scopes = json::list(value).into_iter().map(json::text).collect::<Vec<_>>().join(" ");
                oauth.scopes = scopes.split_whitespace().map(Into::into).collect();
            }
            _ => unused.push(format!("oauth.{key}")),
        }
    }
    (oauth, unused)
}

/// Nobody limits a call to under 1,000 ms, so a smaller number is in seconds.
fn seconds(timeout: f64) -> u64 {
    (if timeout < 1000.0 { timeout } else { timeout / 1000.0 }).ceil() as u64
}

/// This is a server's `tools` setting, which lists the tools that the model gets. Without it, all are admitted.
pub struct ToolFilter(Option<Vec<GlobMatcher>>);

impl ToolFilter {
    pub fn of(server: &McpServerConfig) -> anyhow::Result<Self> {
        let compile = |pattern: &String| match Glob::new(pattern.trim()) {
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(_) => bail!("`{pattern}` in its `tools` is not a name or a pattern such as `search*`"),
        };
        Ok(Self(server.tools.as_ref().map(|patterns| patterns.iter().map(compile).collect()).transpose()?))
    }

    pub fn admits(&self, tool: &str) -> bool {
        self.0.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.is_match(tool)))
    }

    pub fn unmatched(&self, tools: &[Tool]) -> impl Iterator<Item = &str> {
        let unmatched =
            self.0.iter().flatten().filter(|pattern| !tools.iter().any(|tool| pattern.is_match(&*tool.name)));
        unmatched.map(|pattern| pattern.glob().glob())
    }
}

pub fn call_timeout(server: &McpServerConfig) -> Duration {
    Duration::from_secs(server.timeout_secs.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_CALL_TIMEOUT_SECS))
}

/// An address says how to reach a server, with all variables filled in.
pub enum McpAddress {
    Stdio(StdioAddress),
    Http(Box<HttpAddress>),
}

/// This says how to start a server that talks over its standard streams.
pub struct StdioAddress {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
}

/// This says how to reach a server over HTTP, and how to log in to it.
pub struct HttpAddress {
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub oauth: McpOAuthConfig,
}

impl HttpAddress {
    pub fn has_own_authorization(&self) -> bool {
        self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    }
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
            ("" | "stdio", Some(command), _) => Ok(Self::Stdio(StdioAddress {
                program: fill(command.trim())?,
                args: server.args.iter().map(|argument| fill(argument)).collect::<Result<_, _>>()?,
                env: fill_values(&server.env)?,
                cwd: match server.cwd.as_deref().map(fill).transpose()? {
                    Some(cwd) if cwd.starts_with('~') => paths.expand(cwd),
                    Some(cwd) => paths.workspace.join(cwd),
                    None => paths.workspace.clone(),
                },
            })),
            ("" | "http" | "streamablehttp", _, Some(url)) => {
                let url = Url::parse(&fill(url.trim())?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.context("its `url` is not an address that starts with http:// or https://")?;
                let mut oauth = server.oauth.clone();
                for text in [&mut oauth.client_id, &mut oauth.client_secret].into_iter().flatten() {
                    *text = fill(text)?;
                }
                Ok(Self::Http(Box::new(HttpAddress { url, headers: fill_values(&server.headers)?, oauth })))
            }
            ("" | "stdio" | "http" | "streamablehttp", ..) => bail!("it needs a `command` (stdio) or a `url` (http)"),
            ("sse", ..) => {
                bail!("the old SSE transport is not supported; use type `http` and the server's /mcp address")
            }
            (other, ..) => bail!("its type is `{other}`, but must be `stdio` or `http`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_null_variable_is_not_set() {
        let server: JsonMcpServer = json::parse(r#"{"env": {"LEVEL": null, "PORT": 80}}"#).unwrap();
        assert_eq!(McpServerConfig::from(server).env, BTreeMap::from([("PORT".to_owned(), "80".to_owned())]));
    }
}
