//! Which tools a run has.

use std::collections::HashMap;
use std::sync::Arc;

use super::lists::{ListEntry, skills_prompt};
use super::outside_tools::OutsideTools;
use super::plugin::ToolSource;
use super::schema::RenamedProperties;
use super::{Run, Step};
use crate::config::EditTool;
use crate::session::conversation::{ToolCall, ToolSpec};
use crate::tools::task::TaskTool;
use crate::tools::{Tool, ToolError};
use crate::util::disk::blocking;
use crate::util::text::nearest;

/// All the tools that a run may use.
#[derive(Clone)]
pub struct Toolbox {
    pub offered: Vec<Arc<dyn Tool>>,
    /// Not shown to the model, but a call that comes anyway is told why it can't work.
    pub withheld: Vec<Arc<dyn Tool>>,
    pub source: Option<Arc<dyn ToolSource>>,
    /// A named agent's list.
    pub only: Option<Vec<String>>,
    pub skills: Vec<ListEntry>,
    /// The `task` tool, if it is among those offered. Its list of agents may have to be shortened.
    pub task: Option<Arc<TaskTool>>,
}

/// The tools of one round.
#[derive(Default)]
pub(super) struct RoundTools {
    pub specs: Vec<ToolSpec>,
    /// The part of the system prompt that lists the skills.
    pub skills: String,
    /// Warnings about what had to be left out. They are the same each round, so they are shown once an epoch.
    pub losses: Vec<String>,
    /// Tools that the model is not told of are here too, so that a call of one gets its ruling.
    by_name: Vec<(String, Arc<dyn Tool>)>,
    renamed: HashMap<String, RenamedProperties>,
}

impl Toolbox {
    /// A patch can do all that `edit` and `write` can, so it goes only to a run that may use both.
    fn admits(&self, name: &str) -> bool {
        if name == "apply_patch" {
            return self.admits("edit") && self.admits("write");
        }
        let matches =
            |pattern: &String| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
        self.only.as_ref().is_none_or(|patterns| patterns.iter().any(matches))
    }
}

impl RoundTools {
    /// The call with its arguments under the names that its tool knows.
    pub fn with_own_names(&self, call: &ToolCall) -> ToolCall {
        let restored = self.renamed.get(&call.name).and_then(|renamed| renamed.restore(&call.arguments));
        ToolCall { arguments: restored.unwrap_or_else(|| call.arguments.clone()), ..call.clone() }
    }

    /// Makes the tools that `toolbox` admits callable, and returns their specs.
    fn admit(&mut self, tools: Vec<Arc<dyn Tool>>, toolbox: &Toolbox) -> Vec<ToolSpec> {
        let admitted = tools.into_iter().map(|tool| (tool.spec(), tool)).filter(|(spec, _)| toolbox.admits(&spec.name));
        let (specs, tools): (Vec<_>, Vec<_>) = admitted.unzip();
        self.by_name.extend(specs.iter().map(|spec| spec.name.clone()).zip(tools));
        specs
    }

    pub fn find(&self, name: &str) -> Result<&dyn Tool, ToolError> {
        self.by_name.iter().find(|(known, _)| known == name).map(|(_, tool)| &**tool).ok_or_else(|| {
            let names: Vec<_> = self.specs.iter().map(|spec| spec.name.as_str()).collect();
            let hint = nearest(name, names.clone()).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
            ToolError::Failed(format!("There is no tool `{name}`.{hint} The tools are: {}.", names.join(", ")))
        })
    }
}

impl Run {
    pub(super) async fn gather_tools(&self) -> Step<RoundTools> {
        let mut tools = RoundTools::default();
        tools.specs = tools.admit(self.toolbox.offered.clone(), &self.toolbox);
        tools.specs.retain(|spec| !self.context.workspace.guard.denies_tool(&spec.name));
        self.add_lists(&mut tools).await?;
        // The form that is not offered still works, since a model may copy the calls of the one before it.
        let patches = self.model.edit_tool() == EditTool::ApplyPatch && self.toolbox.admits("apply_patch");
        let other_form: &[&str] = if patches { &["edit", "write"] } else { &["apply_patch"] };
        tools.specs.retain(|spec| !other_form.contains(&spec.name.as_str()));
        if let Some(source) = &self.toolbox.source {
            self.add_outside_tools(&mut tools, &**source).await?;
        }
        tools.by_name.extend(self.toolbox.withheld.iter().map(|tool| (tool.spec().name, tool.clone())));
        Ok(tools)
    }

    async fn add_lists(&self, tools: &mut RoundTools) -> Step {
        tools.skills = skills_prompt(&self.fit_list(&self.toolbox.skills, "skill", &mut tools.losses).await?);
        let Some(task) = &self.toolbox.task else { return Ok(()) };
        let agents = task.agents.iter().cloned().map(|(label, description)| ListEntry { label, description });
        let agents = self.fit_list(&agents.collect::<Vec<_>>(), "agent", &mut tools.losses).await?;
        let agents = agents.into_iter().map(|agent| (agent.label, agent.description)).collect();
        let fitted = TaskTool { agents, shell: task.shell.clone() }.spec();
        if let Some(spec) = tools.specs.iter_mut().find(|spec| spec.name == fitted.name) {
            *spec = fitted;
        }
        Ok(())
    }

    async fn add_outside_tools(&self, tools: &mut RoundTools, source: &dyn ToolSource) -> Step {
        let (offered, warnings) = self.unless_cancelled(source.tools()).await?;
        self.context.warn_all(warnings);
        let (specs, guard) = (tools.admit(offered, &self.toolbox), self.context.workspace.guard.clone());
        let room = self.model.max_tools().unwrap_or(usize::MAX).saturating_sub(tools.specs.len());
        let chosen = blocking(move || OutsideTools::choose(specs, &guard, room)).await;
        tools.specs.extend(chosen.specs);
        tools.losses.extend(chosen.warnings);
        tools.renamed = chosen.renamed;
        Ok(())
    }
}
