//! This module reads an `apply_patch` call in either of its forms, and presents it to hooks as edits and writes.

use serde::Deserialize;
use serde_json::{Value, json};

use super::syntax::{FileOperation, FilePatch, Hunk, LineChange, Patch, PatchSyntaxError};
use crate::tools::parts::{CallPart, CallSplitter};
use crate::tools::{ToolError, parse};

pub const SPLITTER: CallSplitter = CallSplitter { split, join };

#[derive(Deserialize)]
struct GivenPatch {
    /// A whole patch, as the function takes it.
    input: Option<String>,
    /// These three are one operation of the tool that is built into the Responses API.
    #[serde(rename = "type")]
    kind: Option<OperationKind>,
    path: Option<String>,
    diff: Option<String>,
}

#[derive(Deserialize)]
enum OperationKind {
    #[serde(rename = "create_file")]
    Create,
    #[serde(rename = "update_file")]
    Update,
    #[serde(rename = "delete_file")]
    Delete,
}

pub fn read(arguments: &str) -> Result<Patch, ToolError> {
    let patch = match parse(arguments)? {
        GivenPatch { input: Some(input), kind: None, path: None, diff: None } => Patch::parse(&input),
        GivenPatch { input: None, kind: Some(kind), path: Some(path), diff } => {
            operation(&kind, path, &diff.unwrap_or_default())
        }
        _ => return Err(ToolError::Failed("Invalid arguments: give the whole patch as `input`, and no more.".into())),
    };
    patch.map_err(|error| ToolError::Failed(format!("Nothing was changed, as the patch can't be read: {error}.")))
}

fn operation(kind: &OperationKind, path: String, diff: &str) -> Result<Patch, PatchSyntaxError> {
    let mut lines: Vec<_> = diff.lines().collect();
    lines.pop_if(|line| *line == "*** End Patch");
    let operation = match kind {
        OperationKind::Create => FileOperation::add(lines.strip_prefix(&["@@"]).unwrap_or(&lines))?,
        OperationKind::Update => FileOperation::update(&path, &lines)?,
        OperationKind::Delete => FileOperation::Delete,
    };
    Ok(Patch(vec![FilePatch { path, operation }]))
}

fn split(call: &Value) -> Option<Vec<CallPart>> {
    // A patch that can't be read changes nothing, so it has no parts.
    Some(read(&call.to_string()).map_or_else(|_| Vec::new(), |patch| patch.0.iter().flat_map(parts).collect()))
}

/// Each hunk is an edit. A new file is a write, a deletion is a write of nothing, and a move is both.
fn parts(FilePatch { path, operation }: &FilePatch) -> Vec<CallPart> {
    let write =
        |path: &str, content: &str| CallPart { tool: "write", arguments: json!({"path": path, "content": content}) };
    match operation {
        FileOperation::Add(content) => vec![write(path, content)],
        FileOperation::Delete => vec![write(path, "")],
        FileOperation::Update { move_to, hunks } => {
            let edit = |hunk: &Hunk| {
                let (old, new) = (hunk.old_lines().join("\n"), hunk.new_lines().join("\n"));
                let path = move_to.as_ref().unwrap_or(path);
                CallPart { tool: "edit", arguments: json!({"path": path, "old_string": old, "new_string": new}) }
            };
            let moved = move_to.iter().flat_map(|to| [write(path, ""), write(to, "")]);
            hunks.iter().filter(|hunk| hunk.is_change()).map(edit).chain(moved).collect()
        }
    }
}

/// A hook may rewrite the text of an edit or of a new file, and the path of a file that has only one part.
fn join(call: Value, rewritten: Vec<Value>) -> Option<Value> {
    let mut patch = read(&call.to_string()).ok()?;
    let mut rewritten = rewritten.iter();
    for file in &mut patch.0 {
        let original = parts(file);
        let wanted: Vec<_> = rewritten.by_ref().take(original.len()).collect();
        if let [only] = wanted[..] {
            file.path = only["path"].as_str().filter(|path| !path.contains('\n'))?.to_owned();
        }
        match &mut file.operation {
            FileOperation::Add(content) => *content = wanted.first()?["content"].as_str()?.to_owned(),
            FileOperation::Delete => {}
            FileOperation::Update { hunks, .. } => {
                let changes = hunks.iter_mut().filter(|hunk| hunk.is_change()).zip(original.iter().zip(&wanted));
                for (hunk, (_, edit)) in changes.filter(|(_, (part, edit))| part.arguments != ***edit) {
                    let lines = |name: &str, kind| {
                        let lines = edit[name].as_str()?.split('\n').filter(|_| edit[name] != "");
                        Some(lines.map(|line| (kind, line.to_owned())).collect::<Vec<_>>())
                    };
                    hunk.lines =
                        [lines("old_string", LineChange::Removed)?, lines("new_string", LineChange::Added)?].concat();
                }
            }
        }
        // Whatever else a hook asked for could not be carried over.
        let holds = |(part, wanted): (&CallPart, &&Value)| {
            ["path", "content", "old_string", "new_string"].iter().all(|name| part.arguments[name] == wanted[name])
        };
        parts(file).iter().zip(&wanted).all(holds).then_some(())?;
    }
    Some(json!({"input": patch.to_string()}))
}
