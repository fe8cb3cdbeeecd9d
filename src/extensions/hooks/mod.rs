//! Hooks: the user's own commands, run on fixed events, in the format that Claude Code made common.

mod answer;
mod arguments;
mod event;
mod matcher;
mod run;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use self::event::HookEventName;
use self::settings::Hook;
use super::sources::SourceLoader;
use crate::agent::plugin::{HookContext, HookEvent, HookResult, Hooks};
use crate::config::{Config, Paths};

/// Every hook that the user and the project have set up. Each runs in the workspace of the run that fires it.
pub struct HookSet {
    hooks: Vec<Arc<Hook>>,
}

impl HookSet {
    pub fn load(config: &Config, sources: &mut SourceLoader) -> Self {
        Self { hooks: settings::load(config, sources).into_iter().map(Arc::new).collect() }
    }

    pub fn count(&self) -> usize {
        self.hooks.len()
    }

    /// A command that several files name runs once.
    fn matching(&self, name: HookEventName, event: &HookEvent, paths: &Paths) -> Vec<Arc<Hook>> {
        let mut chosen: Vec<Arc<Hook>> = Vec::new();
        for hook in &self.hooks {
            if hook.event == name
                && hook.matcher.matches(event, paths)
                && !chosen.iter().any(|earlier| (&earlier.command, &earlier.args) == (&hook.command, &hook.args))
            {
                chosen.push(hook.clone());
            }
        }
        chosen
    }
}

#[async_trait]
impl Hooks for HookSet {
    async fn fire(&self, event: HookEvent<'_>, context: &HookContext<'_>, cancel: &CancellationToken) -> HookResult {
        let mut result = HookResult::default();
        let Some(name) = HookEventName::of(&event) else { return result };
        let hooks = self.matching(name, &event, &context.workspace.paths);
        if hooks.is_empty() || cancel.is_cancelled() {
            return result;
        }
        let input = name.input(&event, context);
        let (background, hooks): (Vec<_>, Vec<_>) = hooks.into_iter().partition(|hook| hook.background);
        for hook in background {
            let (input, workspace, cancel) = (input.clone(), context.workspace.clone(), cancel.clone());
            tokio::spawn(async move { run::run(&hook, &input, &workspace, &cancel).await });
        }
        let runs = hooks.iter().map(|hook| run::run(hook, &input, context.workspace, cancel));
        for (hook, outcome) in hooks.iter().zip(join_all(runs).await) {
            answer::apply_outcome(hook, outcome, &event, &mut result);
        }
        result
    }
}
