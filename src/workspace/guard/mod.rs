//! Decides what the model may do without asking: modes, rules, and trust in a project.

mod copies;
mod destination;
mod imported;
mod judge;
mod masks;
mod rules;
mod script;
mod store;
mod temp_paths;
#[cfg(test)]
mod tests;
pub mod trust;
mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

pub use self::destination::Destination;
use self::imported::ImportedRules;
use self::judge::Judge;
use self::masks::SecretMasks;
pub use self::rules::net_rule;
use self::rules::{Access, MalformedRule, Rule, RuleEffect};
use crate::config::{Config, Paths};
use crate::protocol::{AlwaysScope, Mode};
use crate::util::sync::lock;
use crate::workspace::places::{Places, resolve};
use crate::workspace::sandbox::{Confinement, Quarantine, Sandbox, SandboxFit};

/// Something that a tool call wants to do, and that the guard rules on.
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
    /// A connection. Judge it before the name is looked up, and again as [`Destination::resolved_to`] says.
    Net(Destination),
}

/// The guard's decision about an action.
#[derive(Clone, Debug)]
pub enum Ruling {
    Allow(Confinement),
    /// `always` is what answering `a` would add, where that can be offered.
    Ask {
        reason: String,
        always: Option<Grant>,
        confinement: Confinement,
        /// An ask rule forces the question, so no hook may answer it.
        by_rule: bool,
    },
    Deny(String),
}

/// The lasting permission that the user gives by answering "always".
#[derive(Clone, Debug)]
pub struct Grant(GrantScope);

#[derive(Clone, Debug)]
enum GrantScope {
    Project(Vec<Rule>),
    /// One action, for cases that no rule can express safely.
    Conversation(Action),
}

impl Grant {
    pub fn scope(&self) -> AlwaysScope {
        match &self.0 {
            GrantScope::Project(rules) => AlwaysScope::Project(rules.iter().map(Rule::to_string).collect()),
            GrantScope::Conversation(_) => AlwaysScope::Conversation,
        }
    }
}

/// The error for permission rules that can't be loaded.
#[derive(Debug, thiserror::Error)]
pub enum GuardError {
    #[error(transparent)]
    Malformed(#[from] MalformedRule),
    #[error("the rules in {} can't be read: {source}", file.display())]
    Unreadable { file: PathBuf, source: io::Error },
}

/// Decides what one run may do in its workspace.
pub struct Guard {
    shared: Arc<SharedPolicy>,
    /// What the user allows the foreground now.
    current: Arc<Mutex<RunPolicy>>,
    /// Set when the run becomes a task, to what was allowed at that moment.
    at_task_start: OnceLock<RunPolicy>,
    /// A mode that this run never goes beyond, such as `read-only` for a turn that only plans.
    widest_mode: OnceLock<Mode>,
}

/// The rules and the sandbox, which all runs in one folder share.
struct SharedPolicy {
    places: Arc<Places>,
    deny: Vec<Rule>,
    /// The config's come first, and then the imported ones.
    ask: Vec<Rule>,
    masks: Arc<SecretMasks>,
    masks_secrets: bool,
    quarantine: Quarantine,
    may_deny_env_files: bool,
    /// What is wrong with the rules, short of stopping start-up.
    warnings: Vec<String>,
    network_is_open: bool,
    allow: RwLock<Vec<Rule>>,
    sandbox: Sandbox,
    /// For a task's copy, the policy of the workspace that it was made from.
    original: Option<Arc<SharedPolicy>>,
}

/// The mode, and the actions that the user has allowed for this conversation.
#[derive(Clone)]
struct RunPolicy {
    mode: Mode,
    approved: Vec<Action>,
}

impl Guard {
    /// May block.
    pub fn load(paths: &Arc<Paths>, config: &Config) -> Result<Self, GuardError> {
        let places = Arc::new(Places::new(paths.clone()).hiding(&config.sandbox.hidden));
        let mut warnings = Vec::new();
        let mut parse = |texts: &[String], effect, key| -> Result<Vec<Rule>, MalformedRule> {
            let mut rules = Vec::new();
            for text in texts {
                let forms = Rule::parse_written(text, effect, key, &places)?;
                let flaw = forms.first().and_then(Rule::flaw);
                warnings.extend(flaw.map(|flaw| format!("The rule `{text}` in {key} will never match: {flaw}.")));
                rules.extend(forms);
            }
            Ok(rules)
        };
        let mut deny = parse(&config.permissions.deny, RuleEffect::Restrict, "permissions.deny")?;
        let mut ask = parse(&config.permissions.ask, RuleEffect::Restrict, "permissions.ask")?;
        let mut allow = parse(&config.permissions.allow, RuleEffect::Allow, "permissions.allow")?;
        allow.extend(store::load_rules(&places)?);
        if config.permissions.import_claude {
            let imported = ImportedRules::load(&places);
            deny.extend(imported.deny);
            ask.extend(imported.ask);
            warnings.extend(imported.warnings);
        }
        let is_pattern = |path: &&PathBuf| path.to_string_lossy().contains(['*', '$']) && !places.expand(path).exists();
        for path in config.sandbox.hidden.iter().filter(is_pattern) {
            warnings.push(format!("sandbox.hidden takes plain paths, so `{}` hides nothing.", path.display()));
        }
        let masks = Arc::new(SecretMasks::default());
        if config.permissions.mask_secrets {
            masks.learn_environment();
        }
        let may_deny_env_files = config.permissions.mask_secrets
            && (deny.iter().any(Rule::is_about_reads) || !config.sandbox.hidden.is_empty());
        let sandbox = Sandbox::new(places.clone(), config.sandbox.clone());
        Ok(Self {
            shared: Arc::new(SharedPolicy {
                places,
                deny,
                ask,
                masks,
                masks_secrets: config.permissions.mask_secrets,
                may_deny_env_files,
                quarantine: Quarantine::new(&paths.workspace),
                warnings,
                network_is_open: config.sandbox.network,
                allow: RwLock::new(allow),
                original: None,
                sandbox,
            }),
            current: Arc::new(Mutex::new(RunPolicy { mode: config.permissions.mode, approved: Vec::new() })),
            at_task_start: OnceLock::new(),
            widest_mode: OnceLock::new(),
        })
    }

    pub fn paths(&self) -> &Arc<Paths> {
        &self.shared.places.paths
    }

    /// What the user should be told at start-up about rules that have no effect.
    pub fn warnings(&self) -> &[String] {
        &self.shared.warnings
    }

    pub fn masks(&self) -> &SecretMasks {
        &self.shared.masks
    }

    /// Adds a provider's key that is in no variable to the masks.
    pub fn learn_key(&self, key: &str) {
        if self.shared.masks_secrets {
            self.shared.masks.learn("API_KEY", key);
        }
    }

    /// Whether [`Self::learn_env_files`] could find anything.
    pub fn may_deny_env_files(&self) -> bool {
        self.shared.may_deny_env_files
    }

    /// Adds the secrets of the denied and hidden `.env` files to the masks. Blocks.
    pub fn learn_env_files(&self) {
        let SharedPolicy { places, deny, masks, .. } = &*self.shared;
        masks.learn_env_files(&places.paths.workspace, |file| {
            places.is_secret(&resolve(file)) || judge::path_restriction(deny, Access::Read, file).is_some()
        });
    }

    /// A guard for a new run. It follows the user's changes of mode until the run becomes a task.
    pub fn for_run(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            current: self.current.clone(),
            at_task_start: OnceLock::new(),
            widest_mode: OnceLock::new(),
        }
    }

    /// From now on, a change of mode can restrict this run but never widen it.
    pub fn become_task(&self) {
        self.at_task_start.get_or_init(|| self.current().clone());
    }

    /// Keeps this run from ever being in a wider mode than this one.
    pub fn restrict(&self, mode: Mode) {
        self.widest_mode.get_or_init(|| mode);
    }

    pub fn mode(&self) -> Mode {
        let current = self.current().mode.min(*self.widest_mode.get().unwrap_or(&Mode::Full));
        self.at_task_start.get().map_or(current, |start| start.mode.min(current))
    }

    pub fn set_mode(&self, mode: Mode) {
        self.current().mode = mode;
    }

    fn is_approved(&self, action: &Action) -> bool {
        let includes = |approved: &Action| match (approved, action) {
            (Action::Net(approved), Action::Net(wanted)) => approved.includes(wanted),
            _ => approved == action,
        };
        match self.at_task_start.get() {
            Some(start) => start.approved.iter().any(includes),
            None => self.current().approved.iter().any(includes),
        }
    }

    /// May block.
    pub fn judge(&self, action: &Action) -> Ruling {
        let placed = self.placed(action);
        let action = placed.as_ref().unwrap_or(action);
        match self.with_judge(|judge| judge.rule_on(action)) {
            // Where "always" is not on offer, as in `read-only`, only an earlier yes to a host counts.
            Ruling::Ask { always, confinement, .. }
                if (always.is_some() || matches!(action, Action::Net(_))) && self.is_approved(action) =>
            {
                Ruling::Allow(confinement)
            }
            Ruling::Ask { by_rule: false, confinement, .. } if matches!(action, Action::Write(path) if self.is_scratch_file(path)) => {
                Ruling::Allow(confinement)
            }
            ruling => ruling,
        }
    }

    /// Notes a plain yes. For a host it holds until the conversation ends, since one command connects many times.
    pub fn note_yes(&self, action: &Action) {
        if let Action::Net(_) = action {
            self.current().approved.push(action.clone());
        }
    }

    /// Whether any rule names this port of the machine's loopback.
    pub fn names_port(&self, port: u16) -> bool {
        self.with_judge(|judge| judge.local_ports().any(|named| named == port))
    }

    /// The ports of the machine's loopback that rules open to commands.
    pub fn opened_ports(&self) -> Vec<u16> {
        let named: std::collections::BTreeSet<u16> = self.with_judge(|judge| judge.local_ports().collect());
        let is_open = |port: &u16| {
            Destination::new("localhost", *port)
                .is_some_and(|to| matches!(self.judge(&Action::Net(to)), Ruling::Allow(_)))
        };
        named.into_iter().filter(is_open).collect()
    }

    /// May block. On an error the grant still holds for this session.
    pub fn grant(&self, grant: Grant) -> io::Result<()> {
        match grant.0 {
            GrantScope::Conversation(action) => {
                self.current().approved.push(action);
                Ok(())
            }
            GrantScope::Project(rules) => self.shared.allow_always(rules),
        }
    }

    /// Drops what was allowed for this conversation only.
    pub fn forget_approvals(&self) {
        self.current().approved.clear();
    }

    /// Whether a deny rule such as `bash` or `write` covers every call of this built-in tool.
    pub fn denies_tool(&self, tool: &str) -> bool {
        let names: &[&str] = match tool {
            "bash" => &["bash"],
            "write" | "edit" | "apply_patch" => &["write", "edit"],
            _ => &[],
        };
        let mut rules = self.shared.deny.iter().map(|rule| rule.to_string().to_lowercase());
        rules.any(|rule| names.contains(&rule.trim_end_matches("(*)")))
    }

    /// Whether searches and diffs must leave out this resolved path.
    pub fn hides(&self, path: &Path) -> bool {
        let in_copy = self.copy_view().map(|view| view.in_folder(path));
        self.with_judge(|judge| judge.hides(in_copy.as_deref().unwrap_or(path)))
    }

    /// Whether a run that nobody answers would be blocked at most steps. May block.
    pub fn much_would_ask(&self) -> bool {
        match self.mode() {
            Mode::Ask => true,
            Mode::Full => false,
            Mode::Auto => self.sandbox().fit(Confinement::Workspace) != SandboxFit::Tight,
            Mode::ReadOnly => self.sandbox().fit(Confinement::TempOnly) != SandboxFit::Tight,
        }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.shared.sandbox
    }

    /// Ends the sandbox and removes its temp folder. Blocks.
    pub fn close(&self) {
        self.quarantine().close();
        self.sandbox().close();
    }

    fn with_judge<T>(&self, consult: impl FnOnce(Judge) -> T) -> T {
        let SharedPolicy { places, deny, ask, network_is_open, allow, sandbox, .. } = &*self.shared;
        // Imported ask rules don't apply in `full`, so that scripts which never wrote them keep working.
        let mode = self.mode();
        let ask = if mode == Mode::Full { &ask[..ask.partition_point(|rule| !rule.is_imported())] } else { ask };
        let allow = allow.read().unwrap_or_else(PoisonError::into_inner);

        consult(Judge {
            mode,
            places,
            allow: &allow,
            deny,
            ask,
            network_is_open: *network_is_open,
            sandbox_fit: &|confinement| sandbox.fit(confinement),
            waive_sandbox: &|| sandbox.waive_for_script(),
        })
    }

    fn current(&self) -> MutexGuard<'_, RunPolicy> {
        lock(&self.current)
    }
}

/// Makes a sandbox to see whether that works: what it enforces, or what is missing. Blocks.
pub fn sandbox_report(paths: &Paths, config: &Config) -> Result<String, String> {
    Sandbox::new(Arc::new(Places::new(Arc::new(paths.clone()))), config.sandbox.clone()).report()
}
