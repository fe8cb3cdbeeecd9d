//! The `apply_patch` tool takes the place of `edit` and `write` for the models that were trained on it. It changes
//! all of a patch's files, or none.

mod arguments;
mod hunks;
mod plan;
mod syntax;

use async_trait::async_trait;
use serde_json::json;

use self::plan::{PatchPlan, PatchStep};
use self::syntax::{FileOperation, FilePatch};
use super::change::FileWriter;
use super::path::ResolvedPath;
use crate::protocol::CallDetail;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{OnUnknown, Parameter, Tool, ToolContext, ToolError, ToolInfo, spec};
use crate::util::disk::blocking;

const INFO: ToolInfo = ToolInfo {
    name: "apply_patch",
    aliases: &[],
    parameters: &[
        Parameter::new("input", &["patch", "patch_text", "patchText"]),
        Parameter::new("type", &[]),
        Parameter::new("path", &[]),
        Parameter::new("diff", &[]),
    ],
    on_unknown: OnUnknown::Refuse,
    splitter: Some(arguments::SPLITTER),
    describe: |call| {
        let files = arguments::read(&call.to_json()).map(|patch| patch.0).unwrap_or_default();
        let mut paths: Vec<_> = files.into_iter().map(|file| file.path).collect();
        paths.dedup();
        CallDetail::Edit { path: paths.join(", ") }
    },
};

/// This is the `apply_patch` tool, which creates, changes, moves and deletes files.
pub struct ApplyPatch(pub FileWriter);

#[async_trait]
impl Tool for ApplyPatch {
    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    fn spec(&self) -> ToolSpec {
        spec(
            INFO.name,
            "Create, change, move or delete files with a patch. Give about 3 lines of context around each change.\n\
             *** Begin Patch\n*** Update File: a.py\n*** Move to: optional.py\n@@ def enclosing():\n kept\n-old\n+new\n\
             *** Add File: b.txt\n+line\n*** Delete File: c.txt\n*** End Patch",
            json!({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}),
        )
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let mut steps = Vec::new();
        for FilePatch { path, operation } in arguments::read(arguments)?.0 {
            let target = ResolvedPath::resolve(&path, context).await?;
            if !matches!(operation, FileOperation::Add(_)) {
                target.authorize_read_for_change(context).await?;
            }
            let destination = match &operation {
                FileOperation::Update { move_to: Some(to), .. } => Some(ResolvedPath::resolve(to, context).await?),
                _ => None,
            };
            let destination = destination.filter(|destination| *destination != target);
            steps.push(PatchStep { named: context.workspace.paths.expand(&path), target, destination, operation });
        }
        let planning = context.clone();
        // Planning writes nothing, so a cancel need not wait for it.
        let planned = context.cancel.run_until_cancelled(blocking(move || PatchPlan::make(steps, &planning))).await;
        let changes = planned.ok_or(ToolError::Cancelled)?.map_err(|error| match error {
            ToolError::Failed(why) => ToolError::Failed(format!("No file was changed. {why}")),
            error => error,
        })?;
        self.0.apply_all(changes, context).await
    }
}
