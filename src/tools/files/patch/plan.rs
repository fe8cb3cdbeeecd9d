//! This module works out in memory what each file will hold after a patch, since one step may build on another.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::hunks;
use super::syntax::{FileOperation, Hunk};
use crate::tools::files::change::{FileChange, NewContent, OldContent};
use crate::tools::files::path::ResolvedPath;
use crate::tools::files::read_tracker::ReadState;
use crate::tools::files::text_file::{MAX_FILE_BYTES, TextFile};
use crate::tools::files::{suggest, write};
use crate::tools::{ToolContext, ToolError};

/// A step is one file's part of a patch, with its paths resolved.
pub struct PatchStep {
    /// The path before its symlinks were followed.
    pub named: PathBuf,
    pub target: ResolvedPath,
    pub destination: Option<ResolvedPath>,
    pub operation: FileOperation,
}

/// This is one file's content before a patch and after it. `None` means that there is no file.
pub struct PlannedFile {
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    read_state: ReadState,
    /// A moved file keeps its mode.
    mode: Option<u32>,
    report: String,
}

/// A plan holds every file that a patch has touched so far.
pub struct PatchPlan<'a> {
    files: Vec<(ResolvedPath, PlannedFile)>,
    context: &'a ToolContext,
}

impl<'a> PatchPlan<'a> {
    /// Blocks.
    pub fn make(
        steps: Vec<PatchStep>,
        context: &'a ToolContext,
    ) -> Result<Vec<(ResolvedPath, PlannedFile)>, ToolError> {
        let mut plan = Self { files: Vec::new(), context };
        steps.into_iter().try_for_each(|step| plan.take(step))?;
        Ok(plan.files)
    }

    fn take(&mut self, PatchStep { named, target, destination, operation }: PatchStep) -> Result<(), ToolError> {
        let removes = destination.is_some() || matches!(operation, FileOperation::Delete);
        if removes && named.is_symlink() {
            return Err(ToolError::Failed(format!(
                "{} is a symbolic link. Remove or move it with bash.",
                named.display()
            )));
        }
        let (context, name) = (self.context, &target.name);
        let file = self.file(&target)?;
        match (operation, &file.after) {
            (FileOperation::Add(_), Some(_)) if file.read_state != ReadState::Whole => {
                return Err(
                    target.cannot("create", "it exists, and you have not read all that it holds now. Update it")
                );
            }
            (FileOperation::Add(content), _) => {
                let bytes = match file.before.clone().and_then(TextFile::decode) {
                    Some(old) => old.encode(&write::in_the_style_of(&old, &content)),
                    None => Ok(content.into_bytes()),
                };
                file.report = format!("{} {name}.", if file.before.is_some() { "Replaced" } else { "Created" });
                file.after = Some(bytes.map_err(|error| target.cannot("overwrite", error))?);
            }
            (_, None) => return Err(suggest::not_found(&target, context)),
            (FileOperation::Delete, Some(_)) => (file.after, file.report) = (None, format!("Deleted {name}.")),
            (FileOperation::Update { hunks, .. }, Some(bytes)) => {
                file.after = Some(patched(&target, bytes, &hunks)?);
                file.report = format!("Updated {name}.");
            }
        }
        if let Some(destination) = destination {
            file.report = format!("Moved {name} to {}.", destination.name);
            let content = file.after.take();
            let moved = self.file(&destination)?;
            if moved.after.is_some() {
                return Err(destination.cannot("move a file to", "it exists. Delete it first"));
            }
            moved.after = content;
            moved.mode = target.path.metadata().ok().map(|metadata| metadata.permissions().mode());
        }
        Ok(())
    }

    fn file(&mut self, target: &ResolvedPath) -> Result<&mut PlannedFile, ToolError> {
        let index = self.files.iter().position(|(known, _)| known == target).unwrap_or(self.files.len());
        if index == self.files.len() {
            let (before, read_state) = match OldContent::load(target, self.context)? {
                Some(old) => (Some(old.file.bytes), old.read_state),
                None => (None, ReadState::Whole),
            };
            let file = PlannedFile { after: before.clone(), before, read_state, mode: None, report: String::new() };
            self.files.push((target.clone(), file));
        }
        Ok(&mut self.files[index].1)
    }
}

fn patched(target: &ResolvedPath, bytes: &[u8], hunks: &[Hunk]) -> Result<Vec<u8>, ToolError> {
    let file = TextFile::decode(bytes.to_vec()).ok_or_else(|| target.cannot("change", "it is a binary file"))?;
    let (text, replacements) =
        hunks::apply(file.text(), hunks).map_err(|error| ToolError::Failed(format!("In {}, {error}", target.name)))?;
    file.encode_edit(&text, &replacements).map_err(|error| target.cannot("edit", error))
}

impl FileChange for PlannedFile {
    fn new_content(
        &self,
        target: &ResolvedPath,
        old: Option<&OldContent>,
        _: &ToolContext,
    ) -> Result<NewContent, ToolError> {
        if old.map(|old| &old.file.bytes) != self.before.as_ref() {
            return Err(target.changed_meanwhile());
        }
        if self.after.as_ref().is_some_and(|bytes| bytes.len() as u64 > MAX_FILE_BYTES) {
            return Err(write::too_large(target));
        }
        Ok(NewContent { bytes: self.after.clone(), mode: self.mode, report: self.report.clone(), replacements: 1 })
    }
}
