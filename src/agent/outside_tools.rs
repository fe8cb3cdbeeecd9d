//! Decides which of the tools that are not built in the model is told of, and in what form.

use std::collections::HashMap;

use super::schema::{self, RenamedProperties};
use crate::session::conversation::ToolSpec;
use crate::util::text::{count, some_of};
use crate::workspace::guard::{Action, Guard, Ruling};

/// The outside tools that a request lists.
#[derive(Default)]
pub(super) struct OutsideTools {
    pub specs: Vec<ToolSpec>,
    /// By the tool's name.
    pub renamed: HashMap<String, RenamedProperties>,
    pub warnings: Vec<String>,
}

impl OutsideTools {
    /// Takes up to `room` tools that no rule denies, and whose schemas can be mended. Blocks.
    pub fn choose(specs: Vec<ToolSpec>, guard: &Guard, room: usize) -> Self {
        let (mut chosen, mut over_limit) = (Self::default(), Vec::new());
        let is_denied = |spec: &ToolSpec| matches!(guard.judge(&Action::Mcp(spec.name.clone())), Ruling::Deny(_));
        for spec in specs.into_iter().filter(|spec| !is_denied(spec)) {
            match schema::mend(&spec.parameters) {
                Err(reason) => chosen.warnings.push(format!("The tool {} is left out: {reason}.", spec.name)),
                Ok(_) if chosen.specs.len() == room => over_limit.push(spec.name),
                Ok((parameters, renamed)) => {
                    chosen.renamed.insert(spec.name.clone(), renamed);
                    chosen.specs.push(ToolSpec { parameters, ..spec });
                }
            }
        }
        let left_out = count(over_limit.len(), "tool");
        chosen.warnings.extend(some_of(over_limit).map(|names| {
            format!(
                "The provider limits the number of tools, so the model is not told of {left_out}: {names}. A deny \
                 rule for a tool that you don't need makes room."
            )
        }));
        chosen
    }
}
