//! Hooks: the user's own commands, run on fixed events, in the format that Claude Code made common.

mod answer;
mod arguments;
mod declared;
mod event;
mod matcher;
mod run;
mod settings;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use self::declared::UsedSkills;
pub use self::declared::{DeclaredHooks, HookScope};
use self::event::HookEventName;
use self::settings::Hook;
use super::sources::SourceLoader;
use crate::agent::plugin::{HookContext, HookEvent, HookResult, Hooks};
use crate::config::Config;
use crate::session::conversation::ToolResult;

/// Every hook that the user and the project have set up. Each runs in the workspace of the run that fires it.
pub struct HookSet {
    hooks: Vec<Arc<Hook>>,
    /// The skills that have hooks.
    skills: Vec<HookScope>,
    used_skills: UsedSkills,
}

impl HookSet {
    pub fn load(config: &Config, sources: &mut SourceLoader) -> Self {
        let hooks: Vec<_> = settings::load(config, sources).into_iter().map(Arc::new).collect();
        let skills = hooks.iter().map(|hook| hook.scope.clone()).filter(|scope| scope.folder().is_some()).collect();
        Self { hooks, skills, used_skills: UsedSkills::default() }
    }

    pub fn count(&self) -> usize {
        self.hooks.len()
    }

    /// A command that several files name runs once.
    fn matching(&self, name: HookEventName, event: &HookEvent, context: &HookContext) -> Vec<Arc<Hook>> {
        let mut chosen: Vec<Arc<Hook>> = Vec::new();
        for hook in &self.hooks {
            if hook.event == name
                && self.used_skills.counts(&hook.scope, context)
                && hook.matcher.matches(event, context.workspace.shown_paths())
                && !chosen.iter().any(|earlier| {
                    (&earlier.command, &earlier.args, earlier.scope.folder())
                        == (&hook.command, &hook.args, hook.scope.folder())
                })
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
        let mut hooks = self.matching(name, &event, context);
        hooks.retain(|hook| hook.has_run.as_ref().is_none_or(|has_run| !has_run.swap(true, Ordering::Relaxed)));
        self.used_skills.observe(&self.skills, &event, context).await;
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
        for (hook, mut outcome) in hooks.iter().zip(join_all(runs).await) {
            // Each hook saw the first output. A second replacement is made anew, or it would undo the one before.
            if let (HookEvent::AfterTool(call, first), Some(text)) = (&event, &result.output)
                && answer::replaces_output(hook, &outcome, &event)
            {
                let replaced = ToolResult::new(first.status, text.clone());
                let input = name.input(&HookEvent::AfterTool(call, &replaced), context);
                outcome = run::run(hook, &input, context.workspace, cancel).await;
            }
            answer::apply_outcome(hook, &outcome, &event, &mut result);
        }
        result
    }

    fn waits_for(&self, event: &HookEvent<'_>, context: &HookContext<'_>) -> bool {
        let hooks = HookEventName::of(event).map(|name| self.matching(name, event, context));
        hooks.iter().flatten().any(|hook| !hook.background)
    }
}
