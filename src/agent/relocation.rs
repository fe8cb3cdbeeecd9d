//! Lets the engine move a run to a task's copy of the workspace, which is made only after the run is.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{EngineLink, Run};
use crate::workspace::Workspace;

impl Run {
    /// The run's link, cancel token and workspace, for work that goes before and after it.
    pub fn surroundings(&self) -> (EngineLink, CancellationToken, Workspace) {
        (self.context.link.clone(), self.context.cancel.clone(), self.context.workspace.clone())
    }

    /// Moves a run that has not begun to another workspace, and adds what the model must know of that.
    pub fn relocate(&mut self, workspace: Workspace, instructions: &str) {
        Arc::get_mut(&mut self.context).expect("no call has shared the context yet").workspace = workspace;
        self.instructions += &format!("\n\n{instructions}");
    }
}
