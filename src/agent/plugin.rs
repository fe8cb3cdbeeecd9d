//! Where extensions plug into a run: prompt text, named agents, commands, tools and hooks.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::protocol::{CustomCommand, SessionId, TaskId};
use crate::session::conversation::{ToolCall, ToolResult, ToolSpec};
use crate::tools::{Consent, Tool};
use crate::workspace::Workspace;

/// What the user's and the project's files add. The default adds nothing.
#[derive(Clone, Default)]
pub struct Plugins {
    /// Follows the system prompt, for turns and tasks.
    pub instructions: String,
    pub path_instructions: Option<Arc<dyn PathInstructions>>,
    /// Named at start-up, such as `AGENTS.md` or `3 skills`.
    pub loaded: Vec<String>,
    /// The skills that the model is told of, as far as they fit its window.
    pub skills: Vec<super::ListEntry>,
    pub agents: Vec<NamedAgent>,
    pub commands: Option<Arc<dyn CustomCommands>>,
    pub tools: Option<Arc<dyn ToolSource>>,
    pub hooks: Option<Arc<dyn Hooks>>,
}

/// A sub-agent that the user has defined in a file, with its own prompt, tools and model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedAgent {
    pub name: String,
    pub description: String,
    pub prompt: String,
    /// By our names; a trailing `*` matches any ending. `None` is every tool that a task can have.
    pub tools: Option<Vec<String>>,
    /// `None` inherits the session's.
    pub model: Option<String>,
    pub max_rounds: Option<u32>,
    /// Whether its tasks work in their own copy of the workspace.
    pub is_isolated: bool,
}

/// These are the instructions that hold only in a part of the workspace.
pub trait PathInstructions: Send + Sync {
    /// Returns all that hold where these calls worked, and warnings for the user. Blocks.
    fn for_calls(&self, calls: &[ToolCall], workspace: &Workspace) -> (Vec<FoundInstructions>, Vec<String>);
}

/// This is one file of instructions for a part of the workspace.
pub struct FoundInstructions {
    /// The file, as the user is told of it.
    pub label: String,
    /// This tells the model where the instructions hold.
    pub preamble: String,
    pub text: String,
}

/// This is something that has happened at an MCP server while nobody was waiting for it.
pub enum SourceNews {
    CommandsChanged,
    Notice(String),
}

/// The slash commands that the user has defined in files.
pub trait CustomCommands: Send + Sync {
    fn list(&self) -> Vec<CustomCommand>;

    /// The prompt that `/NAME ARGUMENTS` stands for, or `None` for any other text. May block.
    fn expand(&self, line: &str) -> Option<Result<String, String>>;
}

/// Tools that come and go while steerline runs, such as those of MCP servers.
#[async_trait]
pub trait ToolSource: Send + Sync {
    /// The tools of this moment in a stable order, and warnings for the user. Called before every
    /// request, so it is quick, but for a short wait the first time. Safe to drop.
    async fn tools(&self) -> (Vec<Arc<dyn Tool>>, Vec<String>);

    /// Does what `/mcp ARGUMENTS` says, and returns the lines to show. Safe to drop.
    async fn control(&self, arguments: &str) -> String;

    /// Returns what the servers of these tools add to the system prompt.
    fn instructions(&self, tools: &[ToolSpec]) -> String;

    /// Whether a typed line is for [`Self::control`] and not for the model, as the address that ends a login is.
    fn takes(&self, line: &str) -> bool;

    /// Waits for the next piece of news. Safe to drop.
    async fn news(&self) -> Option<SourceNews>;

    /// Ends every server, and waits for that.
    async fn shut_down(&self);
}

/// The user's hooks, as a run calls them.
#[async_trait]
pub trait Hooks: Send + Sync {
    /// Never dropped half-way: on a cancel it ends its processes, and only then returns.
    async fn fire(&self, event: HookEvent<'_>, context: &HookContext<'_>, cancel: &CancellationToken) -> HookResult;

    /// Whether [`Self::fire`] would wait for the answer of a hook.
    fn waits_for(&self, event: &HookEvent<'_>, context: &HookContext<'_>) -> bool;
}

/// Something that has happened, or is about to, and that hooks may react to.
pub enum HookEvent<'a> {
    /// `source` is `startup`, `resume`, `clear` or `compact`.
    SessionStart {
        source: &'a str,
    },
    /// `reason` is `clear` or `exit`.
    SessionEnd {
        reason: &'a str,
    },
    Prompt(&'a str),
    BeforeTool(&'a ToolCall),
    AfterTool(&'a ToolCall, &'a ToolResult),
    /// `task` is set for a sub-agent. `repeated` says that a hook has already sent this run back to work.
    Stop {
        task: Option<TaskId>,
        agent: Option<&'a str>,
        answer: &'a str,
        repeated: bool,
    },
    BeforeCompaction {
        manual: bool,
        keep: &'a str,
    },
    /// A question waits for the user.
    Notification(&'a str),
}

/// What hooks need to know about the run that fires them.
pub struct HookContext<'a> {
    pub session: &'a SessionId,
    pub log: &'a Path,
    pub workspace: &'a Workspace,
    /// The named agent that the run plays.
    pub agent: Option<&'a str>,
}

/// What all the hooks of one event have decided.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HookResult {
    /// Refuses the prompt or the call, or sends a run that would stop back to work, with this reason.
    pub block: Option<String>,
    /// Ends the turn, with this reason.
    pub halt: Option<String>,
    pub consent: Consent,
    /// The call's new arguments, under our names.
    pub arguments: Option<String>,
    /// What the model gets in place of the call's output.
    pub output: Option<String>,
    /// For the model.
    pub context: Vec<String>,
    /// For the user.
    pub warnings: Vec<String>,
}
