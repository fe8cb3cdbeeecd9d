//! Describes tool calls to an editor: their kinds, the files that they touch, and their results.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    ToolCall, ToolCallContent, ToolCallId, ToolCallLocation, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use serde_json::json;

use super::diff::{EditorDiff, absolute};
use crate::frontend::render::{safe, visible};
use crate::protocol::{Call, CallDetail, CallNumber, SurveyAnswer, SurveyItem, ToolStatus, ToolView};
use crate::util::text::fenced;

pub fn id(number: CallNumber) -> ToolCallId {
    ToolCallId::new(format!("call-{}", number.0))
}

pub fn title(call: &Call) -> String {
    visible(&call.to_string())
}

pub fn started(call: &Call, folder: &Path) -> ToolCall {
    let (kind, paths) = match &call.detail {
        CallDetail::Read { path } if path.contains("://") => (ToolKind::Fetch, Vec::new()),
        CallDetail::Read { path } => (ToolKind::Read, vec![path.as_str()]),
        // A patch lists all its files.
        CallDetail::Edit { path } if call.tool == "apply_patch" => (ToolKind::Edit, path.split(", ").collect()),
        CallDetail::Edit { path } => (ToolKind::Edit, vec![path.as_str()]),
        CallDetail::Search { .. } => (ToolKind::Search, Vec::new()),
        CallDetail::Command(_) | CallDetail::UserCommand(_) => (ToolKind::Execute, Vec::new()),
        CallDetail::Task { .. } | CallDetail::Survey | CallDetail::Other(_) => (ToolKind::Other, Vec::new()),
    };
    let input = match &call.detail {
        CallDetail::Read { path } | CallDetail::Edit { path } => Some(json!({ "path": path })),
        CallDetail::Search { pattern, path } => Some(json!({ "pattern": pattern, "path": path })),
        CallDetail::Command(command) | CallDetail::UserCommand(command) => Some(json!({ "command": command })),
        CallDetail::Task { .. } | CallDetail::Survey | CallDetail::Other(_) => None,
    };
    ToolCall::new(id(call.number), title(call))
        .name(call.tool.clone())
        .kind(kind)
        .status(ToolCallStatus::InProgress)
        .locations(paths.into_iter().map(|path| ToolCallLocation::new(absolute(path, folder))).collect())
        .raw_input(input)
}

pub fn ended(call: &Call, status: ToolStatus, view: &ToolView, folder: &Path) -> ToolCallUpdateFields {
    let status = if status == ToolStatus::Done { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
    let fields = ToolCallUpdateFields::new().status(status);
    match (view, &call.detail) {
        (ToolView::Diff(hunks), CallDetail::Edit { path }) => {
            let diff = EditorDiff::read(hunks, path, folder);
            fields.content(diff.content).locations(diff.locations)
        }
        (ToolView::Summary(text) | ToolView::Output(text) | ToolView::Diff(text), _) => fields.content(verbatim(text)),
        (ToolView::Survey(items), _) => fields.content(verbatim(&items.iter().map(answered).collect::<String>())),
    }
}

/// Editors read a call's text as Markdown, in which a program's output could lose its lines or load an image.
pub fn verbatim(text: &str) -> Vec<ToolCallContent> {
    Vec::from_iter((!text.trim().is_empty()).then(|| fenced("", &safe(text)).into()))
}

fn answered(SurveyItem { question, answer }: &SurveyItem) -> String {
    format!("{question} {}\n", if let SurveyAnswer::Given(text) = answer { text } else { "(not answered)" })
}
