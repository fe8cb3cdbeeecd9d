//! Tells undo what a tool is about to change, so that the change has an author and can be taken back.

use std::path::Path;

use super::ToolContext;
use crate::protocol::ToolStatus;
use crate::util::disk::blocking;

impl ToolContext {
    /// What changes from now until [`Self::end_command`] is this run's work.
    pub async fn begin_command(&self, command: &str) {
        let (undo, command, cancel) = (self.workspace.undo.clone(), command.to_owned(), self.cancel.clone());
        self.warn_of_undo(blocking(move || undo.begin_command(&command, &cancel)).await);
    }

    /// It does nothing unless a command has begun. Call it before any question, as the user may edit files meanwhile.
    pub async fn end_command(&self, status: ToolStatus) {
        let undo = self.workspace.undo.clone();
        if undo.is_in_command() {
            self.warn_of_undo(blocking(move || undo.end_command(status == ToolStatus::Failed)).await);
        }
    }

    /// Runs `write`, which changes only these resolved files. It blocks.
    pub fn record_write<T>(&self, files: &[&Path], write: impl FnOnce() -> T) -> T {
        let (result, warnings) = self.workspace.undo.record_write(files, &self.cancel, write);
        self.warn_of_undo(warnings);
        result
    }

    /// Counts what hooks have done to the files that this call wrote as part of the call.
    pub async fn adopt_hook_edits(&self) {
        let undo = self.workspace.undo.clone();
        if undo.has_step() {
            self.warn_of_undo(blocking(move || undo.adopt_hook_edits()).await);
        }
    }

    fn warn_of_undo(&self, warnings: Vec<String>) {
        warnings.iter().for_each(|warning| self.host.warn(warning));
    }
}
