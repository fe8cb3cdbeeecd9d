//! Snapshots of the workspace, for `/diff`, `/undo` and `/redo`. So far only the interface.

use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::config::Paths;
use crate::protocol::SessionId;

#[derive(Clone)]
pub struct Undo;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

#[derive(Debug, thiserror::Error)]
#[error("Changes are not recorded yet.")]
pub struct UndoError;

pub struct Plan(String);

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Undo {
    pub fn new(_: Arc<Paths>, _: &SessionId, _: Arc<dyn Fn(&Path) -> bool + Send + Sync>) -> Self {
        Self
    }

    pub fn will_change(&self, _: Option<&Path>, _: &CancellationToken) -> Vec<String> {
        Vec::new()
    }

    pub fn end_turn(&self) -> Vec<String> {
        Vec::new()
    }

    pub fn diff(&self, _: bool) -> Result<String, UndoError> {
        Err(UndoError)
    }

    pub fn plan(&self, _: Direction) -> Result<Plan, UndoError> {
        Err(UndoError)
    }

    pub fn apply(&self, _: Plan) -> Result<String, UndoError> {
        Err(UndoError)
    }
}
