//! Which tools a run has.

use std::sync::Arc;

use super::plugin::ToolSource;
use super::{Run, Step};
use crate::config::EditTool;
use crate::session::conversation::ToolSpec;
use crate::tools::{Tool, ToolError};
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
}

/// The tools of one round.
pub(super) struct RoundTools {
    pub specs: Vec<ToolSpec>,
    by_name: Vec<(String, Arc<dyn Tool>)>,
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
        let mut offered = self.toolbox.offered.clone();
        if let Some(source) = &self.toolbox.source {
            let (tools, warnings) = self.unless_cancelled(source.tools()).await?;
            offered.extend(tools);
            self.context.warn_all(warnings);
        }
        let mut tools = RoundTools { specs: Vec::new(), by_name: Vec::new() };
        for (spec, tool) in offered.into_iter().map(|tool| (tool.spec(), tool)) {
            if self.toolbox.admits(&spec.name) {
                tools.by_name.push((spec.name.clone(), tool));
                tools.specs.push(spec);
            }
        }
        // The form that is not offered still works, since a model may copy the calls of the one before it.
        let patches = self.model.edit_tool() == EditTool::ApplyPatch && self.toolbox.admits("apply_patch");
        let other_form: &[&str] = if patches { &["edit", "write"] } else { &["apply_patch"] };
        tools.specs.retain(|spec| !other_form.contains(&spec.name.as_str()));
        tools.by_name.extend(self.toolbox.withheld.iter().map(|tool| (tool.spec().name, tool.clone())));
        Ok(tools)
    }
}
