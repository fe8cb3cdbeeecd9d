//! Decides what the model may do unasked: modes, rules, the sandbox's policy, and trust in a project.

mod git;
mod judge;
mod places;
mod planted;
mod rules;
mod sandbox;
mod script;
mod store;
#[cfg(test)]
mod tests;
pub mod trust;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::{fmt, io};

pub use places::resolve;
pub use planted::{Planted, Watch};
pub use sandbox::{Entry, Sandbox};

use self::judge::Judge;
use self::places::Places;
use self::rules::{Effect, MalformedRule, Rule};
use crate::config::{Config, Paths};
use crate::protocol::Mode;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Confinement {
    Unconfined,
    Workspace,
    TempOnly,
}

#[derive(Clone, Debug)]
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

#[derive(Clone, Debug)]
pub struct Grant(Scope);

#[derive(Clone, Debug)]
enum Scope {
    Project(Vec<Rule>),
    /// For what no rule can, or should, cover.
    Conversation(Action),
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Scope::Project(rules) => {
                write!(f, "{} in this project", rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(", "))
            }
            Scope::Conversation(Action::Run { .. }) => f.write_str("this exact command in this conversation"),
            Scope::Conversation(Action::Mcp(_)) => f.write_str("this tool in this conversation"),
            Scope::Conversation(_) => f.write_str("this file in this conversation"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum GuardError {
    #[error(transparent)]
    Malformed(#[from] MalformedRule),
    #[error("the rules in {} can't be read: {source}", file.display())]
    Unreadable { file: PathBuf, source: io::Error },
}

pub struct Guard {
    session: Arc<Session>,
    run: Mutex<Run>,
}

/// What a turn and its tasks have in common.
struct Session {
    places: Arc<Places>,
    deny: Vec<Rule>,
    allow: RwLock<Vec<Rule>>,
    sandbox: Sandbox,
}

#[derive(Clone)]
struct Run {
    mode: Mode,
    approved: Vec<Action>,
}

impl Guard {
    /// May block.
    pub fn load(paths: &Paths, config: &Config) -> Result<Self, GuardError> {
        let places = Arc::new(Places::new(paths.clone()));
        let parse = |rules: &[String], effect, key| -> Result<Vec<Rule>, MalformedRule> {
            rules.iter().map(|rule| Rule::parse(rule, effect, key, &places)).collect()
        };
        let deny = parse(&config.permissions.deny, Effect::Deny, "permissions.deny")?;
        let mut allow = parse(&config.permissions.allow, Effect::Allow, "permissions.allow")?;
        allow.extend(store::load_rules(&places)?);
        let sandbox = Sandbox::new(places.clone(), config.sandbox.clone());
        Ok(Self {
            session: Arc::new(Session { places, deny, allow: RwLock::new(allow), sandbox }),
            run: Mutex::new(Run { mode: config.permissions.mode, approved: Vec::new() }),
        })
    }

    /// A guard for a task, which keeps the mode of this moment.
    pub fn fork(&self) -> Self {
        Self { session: self.session.clone(), run: Mutex::new(self.run().clone()) }
    }

    pub fn mode(&self) -> Mode {
        self.run().mode
    }

    pub fn set_mode(&self, mode: Mode) {
        self.run().mode = mode;
    }

    /// May block.
    pub fn judge(&self, action: &Action) -> Ruling {
        match self.with_judge(|judge| judge.rule_on(action)) {
            // What was approved for a sandbox that can write is no consent in `read-only`, which offers no "always".
            Ruling::Ask { always: Some(_), confinement, .. } if self.run().approved.contains(action) => {
                Ruling::Allow(confinement)
            }
            ruling => ruling,
        }
    }

    /// May block. On an error the grant still holds for this session.
    pub fn grant(&self, grant: Grant) -> io::Result<()> {
        match grant.0 {
            Scope::Conversation(action) => {
                self.run().approved.push(action);
                Ok(())
            }
            Scope::Project(rules) => {
                self.session.allow.write().unwrap_or_else(PoisonError::into_inner).extend(rules.clone());
                store::save_rules(&self.session.places.paths, &rules)
            }
        }
    }

    /// Drops what was allowed for this conversation only.
    pub fn forget_approvals(&self) {
        self.run().approved.clear();
    }

    /// Whether searches and diffs must leave out this resolved path.
    pub fn hides(&self, path: &Path) -> bool {
        self.with_judge(|judge| judge.hides(path))
    }

    /// Whether a run that nobody answers would be blocked at most steps. May block.
    pub fn much_would_ask(&self) -> bool {
        match self.mode() {
            Mode::Ask => true,
            Mode::Full => false,
            Mode::Auto => self.sandbox().probe(Confinement::Workspace).is_err(),
            Mode::ReadOnly => self.sandbox().probe(Confinement::TempOnly).is_err(),
        }
    }

    /// Call before an authorized command runs, which has asked about what it plainly makes. Blocks.
    pub fn watch(&self, command: &str, confinement: Confinement) -> Watch {
        if confinement != Confinement::Workspace {
            return Watch::default();
        }
        let approved = self.with_judge(|judge| judge.plainly_made(command));
        Watch::new(self.sandbox().protected_in_reach().into_iter().filter(|path| !approved.contains(path)))
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.session.sandbox
    }

    /// Ends the sandbox and removes its temp folder. Blocks.
    pub fn close(&self) {
        self.sandbox().close();
    }

    fn with_judge<T>(&self, ask: impl FnOnce(Judge) -> T) -> T {
        let Session { places, deny, allow, sandbox } = &*self.session;
        let allow = allow.read().unwrap_or_else(PoisonError::into_inner);
        let probe = |confinement| sandbox.probe(confinement).is_ok();
        ask(Judge { mode: self.mode(), places, allow: &allow, deny, sandbox_works: &probe })
    }

    fn run(&self) -> MutexGuard<'_, Run> {
        self.run.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Makes a sandbox to see whether that works: what it enforces, or why there is none. Blocks.
pub fn sandbox_report(paths: &Paths, config: &Config) -> Result<String, String> {
    Sandbox::new(Arc::new(Places::new(paths.clone())), config.sandbox.clone()).probe(Confinement::TempOnly)?;
    let network = if config.sandbox.network { "the network is open" } else { "there is no outside network" };
    Ok(format!("Landlock, seccomp and namespaces are enforced; {network}"))
}
