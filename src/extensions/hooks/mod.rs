//! Hooks: the user's own commands, run at fixed moments, in the format that Claude Code made common.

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

use self::event::Event;
use self::settings::Hook;
use super::sources::Sources;
use crate::agent::plugin::{Hooks, Moment, Scene, Verdict};
use crate::config::{Config, Paths};
use crate::process::Supervisor;

pub struct HookSet {
    paths: Arc<Paths>,
    supervisor: Supervisor,
    hooks: Vec<Arc<Hook>>,
}

impl HookSet {
    pub fn load(paths: &Arc<Paths>, config: &Config, supervisor: &Supervisor, sources: &mut Sources) -> Self {
        let hooks = settings::load(config, sources).into_iter().map(Arc::new).collect();
        Self { paths: paths.clone(), supervisor: supervisor.clone(), hooks }
    }

    pub fn count(&self) -> usize {
        self.hooks.len()
    }

    /// A command that several files name runs once.
    fn matching(&self, event: Event, moment: &Moment) -> Vec<Arc<Hook>> {
        let mut chosen: Vec<Arc<Hook>> = Vec::new();
        for hook in &self.hooks {
            if hook.event == event
                && hook.matcher.matches(moment, &self.paths)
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
    async fn fire(&self, moment: Moment<'_>, scene: &Scene, cancel: &CancellationToken) -> Verdict {
        let mut verdict = Verdict::default();
        let Some(event) = Event::of(&moment) else { return verdict };
        let hooks = self.matching(event, &moment);
        if hooks.is_empty() || cancel.is_cancelled() {
            return verdict;
        }
        let input = event.input(&moment, scene, &self.paths);
        let (background, hooks): (Vec<_>, Vec<_>) = hooks.into_iter().partition(|hook| hook.background);
        for hook in background {
            let (input, paths, supervisor) = (input.clone(), self.paths.clone(), self.supervisor.clone());
            let cancel = cancel.clone();
            tokio::spawn(async move { run::run(&hook, &input, &paths, &supervisor, &cancel).await });
        }
        let runs = hooks.iter().map(|hook| run::run(hook, &input, &self.paths, &self.supervisor, cancel));
        for (hook, ending) in hooks.iter().zip(join_all(runs).await) {
            answer::heed(hook, ending, &moment, &mut verdict);
        }
        verdict
    }
}
