//! Applies a workspace's rules to a task's copy of it. What the user has saved stays with the original.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use super::rules::{MalformedRule, Rule};
use super::{Action, Guard, SharedPolicy, store};
use crate::config::Paths;
use crate::workspace::process::CopyView;
use crate::workspace::sandbox::Quarantine;

impl Guard {
    /// The guard for this run once it works in a copy, which has its own sandbox. Blocks.
    pub fn for_copy(&self, paths: Arc<Paths>, view: Arc<CopyView>) -> Result<Self, MalformedRule> {
        let original = &self.shared;
        let places = Arc::new(original.places.for_copy(paths, view));
        let moved = |rules: &[Rule]| rules.iter().map(|rule| rule.anchored_in(&places)).collect::<Result<Vec<_>, _>>();
        // A restriction goes on covering the original too, which a command in a separate folder can name.
        let with_moved = |rules: &[Rule]| -> Result<Vec<Rule>, MalformedRule> {
            Ok(rules.iter().cloned().zip(moved(rules)?).flat_map(<[Rule; 2]>::from).collect())
        };
        let shared = SharedPolicy {
            deny: with_moved(&original.deny)?,
            ask: with_moved(&original.ask)?,
            allow: RwLock::new(moved(&original.allow.read().unwrap_or_else(PoisonError::into_inner))?),
            masks: original.masks.clone(),
            masks_secrets: original.masks_secrets,
            quarantine: Quarantine::new(&places.paths.workspace),
            may_deny_env_files: original.may_deny_env_files,
            warnings: Vec::new(),
            network_is_open: original.network_is_open,
            sandbox: original.sandbox.for_copy(places.clone()),
            original: Some(original.clone()),
            places: places.clone(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            current: self.current.clone(),
            at_task_start: self.at_task_start.clone(),
            widest_mode: self.widest_mode.clone(),
        })
    }

    /// How the run's programs see its copy, if it works in one.
    pub fn copy_view(&self) -> Option<&CopyView> {
        self.shared.places.copy.as_deref()
    }

    /// The paths as the run's programs know them.
    pub fn shown_paths(&self) -> &Arc<Paths> {
        let original = self.shared.original.as_ref().filter(|_| self.copy_view().is_some_and(CopyView::is_mounted));
        &original.unwrap_or(&self.shared).places.paths
    }

    /// The resolved paths that no command may read. Blocks.
    pub fn secrets(&self) -> &[PathBuf] {
        self.shared.places.secrets()
    }

    /// Whether a change to this resolved path could make a program run later. Blocks.
    pub fn protects(&self, path: &Path) -> bool {
        self.shared.places.is_protected(path)
    }

    /// An action on a file in a copy-on-write folder is judged by that file's place in the copy.
    pub(super) fn placed(&self, action: &Action) -> Option<Action> {
        match (action, self.copy_view()?) {
            (Action::Read(path), view) => Some(Action::Read(view.in_folder(path))),
            (Action::Write(path), view) => Some(Action::Write(view.in_folder(path))),
            _ => None,
        }
    }
}

impl SharedPolicy {
    /// Adds rules that the user has answered "always" to, and saves them for the project.
    pub(super) fn allow_always(&self, rules: Vec<Rule>) -> io::Result<()> {
        self.allow.write().unwrap_or_else(PoisonError::into_inner).extend(rules.clone());
        let Some(original) = &self.original else { return store::save_rules(&self.places.paths, &rules) };
        let rules = rules.iter().map(|rule| rule.anchored_in(&original.places));
        original.allow_always(rules.collect::<Result<_, _>>().map_err(io::Error::other)?)
    }
}
