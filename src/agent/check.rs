//! Runs the command of a finish line, which decides whether the model's work is done.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::{CANCELLED, Run, RunReport, Step};
use crate::session::conversation::ToolResult;
use crate::tools::shell::Shell;
use crate::tools::{Consent, Tool};

/// A check that takes longer than this is stopped, and counts as failed.
const CHECK_TIMEOUT_SECS: u64 = 30 * 60;

/// What came of one check.
pub struct CheckResult {
    pub result: ToolResult,
    /// What the run had changed when the check began, and when it had ended. A check may write files itself.
    pub before: ChangesSoFar,
    pub after: ChangesSoFar,
}

/// The files that a run has changed so far, with a hash of their contents.
#[derive(Clone, Default, PartialEq)]
pub struct ChangesSoFar {
    pub files: Vec<PathBuf>,
    digest: Option<blake3::Hash>,
}

impl Run {
    /// The command is confined as the model's are. The user named it, so it needs no approval.
    pub(super) async fn check(&mut self, shell: Arc<Shell>, command: &str) -> Step {
        let before = self.changes_so_far();
        self.link().report(RunReport::CallStarted(0));
        self.context.learn_secrets().await;
        let arguments = json!({"command": command, "timeout": CHECK_TIMEOUT_SECS}).to_string();
        let result = shell.run(&arguments, &self.context.for_call(0, Consent::Given, usize::MAX).0).await;
        if self.context.cancel.is_cancelled() {
            return Err(CANCELLED);
        }
        let (mut result, after) = (result.unwrap_or_else(ToolResult::from), self.changes_so_far());
        self.context.mask(&mut result);
        self.loop_guard = Default::default();
        self.link().report(RunReport::Checked(Box::new(CheckResult { result, before, after })));
        Ok(())
    }

    fn changes_so_far(&self) -> ChangesSoFar {
        let (digest, files) = self.context.workspace.undo.changes_so_far();
        ChangesSoFar { digest: (!files.is_empty()).then_some(digest), files }
    }
}
