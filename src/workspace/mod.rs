//! Where a run works: a folder, with the guard, sandbox, undo recorder and process supervisor that go with it.

mod coverage;
mod git;
pub mod git_status;
pub mod guard;
pub mod isolation;
pub mod places;
pub mod process;
pub mod sandbox;
pub mod undo;

use std::sync::Arc;

use crate::config::Paths;
use crate::protocol::SessionId;
use crate::workspace::guard::Guard;
use crate::workspace::process::Supervisor;
use crate::workspace::undo::Undo;

/// Everything that ties a run to its folder. Tools and hooks take all of it from here, and keep no copy.
#[derive(Clone)]
pub struct Workspace {
    pub paths: Arc<Paths>,
    /// Judges what the run may do, and holds the sandbox.
    pub guard: Arc<Guard>,
    pub undo: Undo,
    pub supervisor: Supervisor,
}

impl Workspace {
    /// The workspace of a conversation, in the guard's folder.
    pub fn new(guard: Arc<Guard>, supervisor: Supervisor, session: &SessionId) -> Self {
        let (paths, judge) = (guard.paths().clone(), guard.clone());
        let undo = Undo::new(paths.clone(), session, Arc::new(move |path| judge.hides(path)));
        Self { paths, guard, undo, supervisor }
    }

    /// The same folder for one run, with a guard and an undo handle that are that run's own.
    pub fn for_run(&self) -> Self {
        Self { guard: Arc::new(self.guard.for_run()), undo: self.undo.for_run(), ..self.clone() }
    }
}
