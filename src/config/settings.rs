//! These types hold every setting and its default. `config.toml.example` shows the same keys.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::protocol::{Api, Delivery, EditMode, MarkdownMode, Mode, OnHangup};

/// The config holds every setting, after all files and variables have been combined.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    /// `PROVIDER/MODEL`.
    pub model: Option<String>,
    pub providers: BTreeMap<String, Provider>,
    /// By `PROVIDER/MODEL`, or by the bare model name.
    pub prices: BTreeMap<String, Price>,
    /// By `PROVIDER/MODEL`, or by the bare model name.
    pub models: BTreeMap<String, ModelSettings>,
    pub local: LocalModelConfig,
    pub settings: Settings,
    pub survey: SurveyConfig,
    pub permissions: PermissionsConfig,
    pub sandbox: SandboxConfig,
    pub tasks: TasksConfig,
    pub until: UntilConfig,
    /// By event name.
    pub hooks: BTreeMap<String, Vec<HookGroupConfig>>,
    pub mcp: BTreeMap<String, McpServerConfig>,
}

/// A `[providers.NAME]` table says how to reach a model server.
/// A key left out keeps the value of the built-in provider of that name, if there is one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Provider {
    pub api: Option<Api>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub api_key_command: Option<String>,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub reasoning_effort: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub max_retries: Option<u32>,
    pub first_byte_timeout_secs: Option<u64>,
    pub stall_timeout_secs: Option<u64>,
    /// Fields to merge into each request's body.
    pub extra_body: Map<String, Value>,
    /// Dotted paths of fields to leave out of it.
    pub omit: Vec<String>,
}

/// A `[models.MODEL]` table holds the settings of one model. Each beats the same key of its provider's table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ModelSettings {
    /// The catalogue's name for a model that the server knows by another, such as a deployment's.
    pub same_as: Option<String>,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub reasoning_effort: Option<String>,
    pub edit_tool: Option<EditTool>,
    pub extra_body: Map<String, Value>,
    pub omit: Vec<String>,
}

/// This is the tool that a model is given for changing files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditTool {
    Edit,
    ApplyPatch,
}

/// A `[prices.MODEL]` table gives a model's price in US dollars per million tokens.
/// A cache price left out is the input price.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

/// The `[local]` table configures the model that steerline runs itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct LocalModelConfig {
    /// A Hugging Face repository or the path of a GGUF file.
    pub model: Option<String>,
    pub context_window: Option<u64>,
    /// More arguments for `llama-server`.
    pub server_args: Vec<String>,
}

/// The `[settings]` table configures the conversation and the terminal.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub followup_behavior: Delivery,
    pub on_hangup: OnHangup,
    pub esc_timeout_ms: Option<u64>,
    pub bell: bool,
    pub timestamps: bool,
    pub markdown: MarkdownMode,
    pub edit_mode: Option<EditMode>,
    /// How long an approval waits while no terminal is attached.
    pub detached_approval_secs: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            followup_behavior: Delivery::Steer,
            on_hangup: OnHangup::Auto,
            esc_timeout_ms: None,
            bell: true,
            timestamps: false,
            markdown: MarkdownMode::Render,
            edit_mode: None,
            detached_approval_secs: 300,
        }
    }
}

/// The `[survey]` table configures the model's questions to the user. The engine clamps the numbers.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default)]
pub struct SurveyConfig {
    pub enabled: bool,
    pub max_questions: i64,
    pub timeout_secs: i64,
}

impl Default for SurveyConfig {
    fn default() -> Self {
        Self { enabled: false, max_questions: 3, timeout_secs: 120 }
    }
}

/// The `[permissions]` table holds the mode, and the rules that allow, ask about or deny tool calls.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct PermissionsConfig {
    pub mode: Mode,
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    /// Whether the deny and ask rules of `.claude/settings.json` count too.
    pub import_claude: bool,
    pub mask_secrets: bool,
}

impl Default for PermissionsConfig {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            allow: Vec::new(),
            ask: Vec::new(),
            deny: Vec::new(),
            import_claude: true,
            mask_secrets: true,
        }
    }
}

/// The `[sandbox]` table says what a sandboxed command may reach beyond the workspace.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SandboxConfig {
    pub network: bool,
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

/// The `[tasks]` table limits background tasks.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default)]
pub struct TasksConfig {
    pub max_running: std::num::NonZeroUsize,
    pub max_rounds: std::num::NonZeroU32,
    /// Whether every agent task gets its own copy of the workspace.
    pub isolated: bool,
}

impl Default for TasksConfig {
    fn default() -> Self {
        Self {
            max_running: const { std::num::NonZeroUsize::new(8).unwrap() },
            max_rounds: const { std::num::NonZeroU32::new(100).unwrap() },
            isolated: false,
        }
    }
}

/// The `[until]` table limits work towards a finish line.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default)]
pub struct UntilConfig {
    pub max_attempts: std::num::NonZeroU32,
}

impl Default for UntilConfig {
    fn default() -> Self {
        Self { max_attempts: const { std::num::NonZeroU32::new(10).unwrap() } }
    }
}

/// A `[[hooks.EVENT]]` table holds the hooks that share a matcher.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HookGroupConfig {
    pub matcher: String,
    pub hooks: Vec<HookConfig>,
}

/// This is one hook as a config file gives it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HookConfig {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub command: String,
    /// Seconds.
    pub timeout: Option<f64>,
}

/// An `[mcp.NAME]` table describes an MCP server. It has a `command` for stdio, or a `url` for streamable HTTP.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct McpServerConfig {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// For one call.
    pub timeout_secs: Option<u64>,
    /// The folder that `command` runs in, from the workspace.
    pub cwd: Option<String>,
    pub enabled: Option<bool>,
    /// Names or patterns of the tools that the model gets. Without it, it gets all.
    pub tools: Option<Vec<String>>,
    pub oauth: McpOAuthConfig,
}

/// An `[mcp.NAME.oauth]` table says how to log in to a server. Most servers need none of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct McpOAuthConfig {
    #[serde(alias = "clientId")]
    pub client_id: Option<String>,
    #[serde(alias = "clientSecret")]
    pub client_secret: Option<String>,
    /// The address of a document that describes the client, for servers that take one as the client's id.
    #[serde(alias = "clientMetadataUrl")]
    pub client_metadata_url: Option<String>,
    #[serde(alias = "callbackPort")]
    pub callback_port: Option<u16>,
    pub scopes: Vec<String>,
    /// Whether the authorization server may have a private address.
    pub private_network: bool,
}
