//! Keeps secrets out of a call's result, and the masks that stand for them out of files and commands.

use super::RunContext;
use crate::protocol::ToolView;
use crate::session::conversation::ToolResult;
use crate::tools::{Refusal, Tool, ToolError};
use crate::util::disk::blocking;

impl RunContext {
    /// Reads the denied `.env` files again. Call it before a tool runs, so that its live output is masked too.
    pub(super) async fn learn_secrets(&self) {
        let guard = self.workspace.guard.clone();
        if guard.may_deny_env_files() {
            blocking(move || guard.learn_env_files()).await;
        }
    }

    pub(super) fn mask(&self, result: &mut ToolResult) {
        let masks = self.workspace.guard.masks();
        masks.apply(&mut result.text);
        if let Some(ToolView::Summary(text) | ToolView::Output(text) | ToolView::Diff(text)) = &mut result.view {
            masks.apply(text);
        }
    }

    /// Refuses a call that could write a mask in place of the real value.
    pub(super) fn refuse_masks<'t>(&self, tool: &'t dyn Tool, arguments: &str) -> Result<&'t dyn Tool, ToolError> {
        match self.workspace.guard.masks().find_in(arguments) {
            Some(mask) if !tool.only_reads() => Err(ToolError::Refused(
                Refusal::new(format!("Refused: `{mask}` only stands for a secret that the model is not shown."))
                    .advising("Use the variable's name in a command, and edit around the value in a file."),
            )),
            _ => Ok(tool),
        }
    }
}
