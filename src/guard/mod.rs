//! Decides what the model may do unasked.

pub mod trust;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::config::{Config, Paths};
use crate::protocol::Mode;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct GuardError(String);

/// Tries the sandbox for real: what it enforces, or why there is none. Blocks.
pub fn sandbox_report(_paths: &Paths, _config: &Config) -> Result<String, String> {
    Err("it is not built yet".into())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Read(PathBuf),
    Write(PathBuf),
    Run {
        command: String,
        unsandboxed: bool,
    },
    /// By the tool's full name, `mcp__SERVER__TOOL`.
    Mcp(String),
}

/// What a command may write to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    Unconfined,
    Workspace,
    TempOnly,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow(Confinement),
    /// `always` is what answering `a` would add, where that can be offered.
    Ask {
        reason: String,
        always: Option<Grant>,
        confinement: Confinement,
    },
    Deny(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant(Action);

impl std::fmt::Display for Grant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Action::Read(path) | Action::Write(path) => path.display().fmt(f),
            Action::Run { command: text, .. } | Action::Mcp(text) => text.fmt(f),
        }
    }
}

pub struct Guard {
    workspace: PathBuf,
    state: Mutex<State>,
}

#[derive(Clone)]
struct State {
    mode: Mode,
    granted: Vec<Grant>,
}

impl Guard {
    pub fn new(workspace: PathBuf, mode: Mode) -> Self {
        Self { workspace, state: Mutex::new(State { mode, granted: Vec::new() }) }
    }

    /// May block.
    pub fn load(paths: &Paths, config: &Config) -> Result<Self, GuardError> {
        Ok(Self::new(paths.workspace.clone(), config.permissions.mode))
    }

    /// Drops what was allowed for this conversation only.
    pub fn forget_approvals(&self) {
        self.state().granted.clear();
    }

    /// Whether a run that nobody answers would be blocked at most steps. May block.
    pub fn much_would_ask(&self) -> bool {
        self.mode() != Mode::Full
    }

    /// Ends the sandbox and removes its temp folder. Blocks.
    pub fn close(&self) {}

    /// A guard for a task, which keeps the mode of this moment.
    pub fn fork(&self) -> Self {
        Self { workspace: self.workspace.clone(), state: Mutex::new(self.state().clone()) }
    }

    pub fn mode(&self) -> Mode {
        self.state().mode
    }

    pub fn set_mode(&self, mode: Mode) {
        self.state().mode = mode;
    }

    /// May block.
    pub fn judge(&self, action: &Action) -> Ruling {
        let state = self.state();
        let grant = Grant(action.clone());
        match (action, state.mode) {
            (Action::Read(_), _) | (_, Mode::Full) => Ruling::Allow(Confinement::Unconfined),
            (Action::Write(_), Mode::ReadOnly) => Ruling::Deny("the mode is read-only".into()),
            (Action::Write(path), Mode::Auto) if path.starts_with(&self.workspace) => {
                Ruling::Allow(Confinement::Unconfined)
            }
            _ if state.granted.contains(&grant) => Ruling::Allow(Confinement::Unconfined),
            _ => Ruling::Ask { reason: String::new(), always: Some(grant), confinement: Confinement::Unconfined },
        }
    }

    /// May block. On an error the grant still holds for this run.
    pub fn grant(&self, grant: Grant) -> std::io::Result<()> {
        self.state().granted.push(grant);
        Ok(())
    }

    /// Whether searches and diffs must leave out this resolved path.
    pub fn hides(&self, path: &Path) -> bool {
        matches!(self.judge(&Action::Read(path.to_owned())), Ruling::Deny(_))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
